"""The values that each feature may be changed to. "Optimal" means over these."""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray, sorted_quantiles
from xaikit.counterfactual.columns import Precision, few_values, recorded_precisions, robust_spread, without_spike
from xaikit.counterfactual.constraints import Constraints
from xaikit.counterfactual.ordce.costs import Costs
from xaikit.model import Model
from xaikit.structure import Trees

_MOST_INTEGERS = 1000
# Where there are more, these offsets from the query are kept: every near one, then ever wider gaps.
_NEAR = np.unique(np.concatenate([np.arange(1, 101), np.geomspace(100, 1e15, 600).round()]))


class Candidates(NamedTuple):
    """One query's candidates, grouped in moves: a feature raised, a feature lowered, or a category changed.

    The candidates of a move are adjacent, and run outward from the query.
    """

    feature: IntArray  # per move
    sign: FloatArray  # per move: 1, -1, or 0 for a category
    start: IntArray  # per move, its first candidate; then the number of candidates
    move: IntArray
    value: FloatArray
    shift: FloatArray  # value - the query's; 0 from a missing value
    distance: FloatArray  # the feature's own term of the distance


class Grids:
    """What the candidates of all queries have in common."""

    def __init__(self, model: Model, costs: Costs) -> None:
        self.model, self.costs = model, costs
        self.low, self.high = model.reference_range
        self.listed = few_values(model) | (model.structure.listed if model.structure else {}) | model.encoding.codes
        # Decimals that resolve a ten-millionth of the range: fine enough to cost nothing, short enough to read.
        self.decimals = 7 - np.floor(np.log10(np.where(self.high > self.low, self.high - self.low, 1))).astype(int)
        self.recorded = model.prepared(recorded_precisions)
        # An even grid over a long tail would step over most rows, so such a column gets its percentiles too.
        sample = model.sampled_columns
        long_tailed = ~model.encoding.whole & (self.high - self.low > robust_spread(sample))
        self.percentiles = {
            j: sorted_quantiles(without_spike(sample[j]), np.linspace(0, 1, 101)).round(self.decimals[j])
            for j in np.flatnonzero(long_tailed).tolist()
        }
        # Per number that trees split on, the nearest value below and above each split.
        self.sides: dict[int, tuple[FloatArray, FloatArray]] = {}
        if model.structure and isinstance(trees := model.structure.form, Trees):
            for j in set(range(len(self.low))) - set(self.listed):
                cuts = np.unique(trees.threshold[trees.feature == j])
                self.sides[j] = self._across(j, cuts[np.abs(cuts) < 1e38])

    def candidates(self, x: FloatArray, constraints: Constraints, splits_only: BoolArray) -> Candidates:
        """For a feature in `splits_only`, nothing is gained by going further than just across a tree's split."""
        lows, highs = constraints.interval(x)
        # From a missing number no move has a length, and no rule can judge it.
        held = np.isnan(x) & (~self.costs.categorical | constraints.coefficients.any(axis=0))
        grids = {
            j: self._values(j, x[j], lows[j], highs[j], constraints, splits_only[j])
            for j in np.flatnonzero((lows <= highs) & ~held).tolist()
        }
        moves = []
        for j, values in grids.items():
            if constraints.coefficients[:, j].any() and self.model.encoding.numeric[j] and j not in self.listed:
                values = np.union1d(values, self._on_rules(j, x, grids, constraints))
            values = values[(lows[j] <= values) & (values <= highs[j])]
            if self.costs.categorical[j]:
                moves.append((j, 0.0, values[values != x[j]]))
            else:
                moves += [(j, 1.0, values[values > x[j]]), (j, -1.0, values[values < x[j]][::-1])]
        moves = [move for move in moves if len(move[2])]
        feature = np.array([j for j, _, _ in moves], dtype=np.int64)
        counts = np.array([len(values) for _, _, values in moves], dtype=np.int64)
        move = np.repeat(np.arange(len(moves)), counts)
        value = np.concatenate([[], *(values for _, _, values in moves)])
        distance = np.concatenate([[], *(self.costs.separate(j, x[j], values) for j, _, values in moves)])
        sign, shift = np.array([sign for _, sign, _ in moves]), np.nan_to_num(value - x[feature[move]])
        return Candidates(feature, sign, np.append(0, counts.cumsum()), move, value, shift, distance)

    def _values(
        self, j: int, start: float, low: float, high: float, constraints: Constraints, splits_only: bool
    ) -> FloatArray:
        encoding = self.model.encoding
        if j in self.listed:
            return self.listed[j]
        if not encoding.numeric[j]:
            return np.arange(low, high + 1)
        # The grid spans the bounds; without bounds, the reference rows and the query.
        has_low, has_high = np.isfinite(self.model.schema.features[j].limits)
        first = constraints.low[j] if has_low else min(self.low[j], start, high)
        last = constraints.high[j] if has_high else max(self.high[j], start, low)
        if encoding.whole[j]:
            first, last = np.ceil(first), np.floor(last)
        elif j in self.recorded:
            first, last = self.recorded[j].within(first, last)
        parts = [np.array([first, last])]
        if j in self.sides:
            below, above = self.sides[j]
            # A split may lie closer to a bound than a rounded value does: XGBoost splits at a column's maximum.
            parts += [below[below < start].clip(min=first), above[above > start].clip(max=last)]
        if splits_only and j in self.sides:
            parts[0] = parts[0][[start < first, start > last]]
        elif encoding.whole[j] and last - first <= _MOST_INTEGERS:
            parts.append(np.arange(first, last + 1))
        elif encoding.whole[j]:
            nearest = round(min(max(start, first), last))
            parts += [nearest + _NEAR, nearest - _NEAR, np.array([nearest]), np.linspace(first, last, 101).round()]
        else:
            decimals = max(self.decimals[j], 7 - int(np.log10(last - first or 1)))
            grid = np.append(np.linspace(first, last, 101).round(decimals), self.percentiles.get(j, []))
            if j in self.recorded:
                grid = self.recorded[j].round(grid)
                grid = grid[np.abs(grid - start) > 10.0**-decimals]  # 0.3 is no change from 0.1 + 0.2
            parts.append(grid)
        values = np.concatenate(parts)
        values = values[(first <= values) & (values <= last)]
        return np.unique(values.astype(np.float32).astype(float) if encoding.single[j] else values)

    def _on_rules(self, j: int, x: FloatArray, grids: dict[int, FloatArray], constraints: Constraints) -> FloatArray:
        """The values at which a rule just holds: if `j` moves alone, or if it offsets another term of an equation."""
        encoding, parts, rules = self.model.encoding, [np.zeros(0)], constraints.coefficients
        for r, side in enumerate(constraints.rule_values(x)):
            if not rules[r, j] or np.isnan(side):
                continue
            offset = [k for k in grids if k != j and rules[r, k]] if constraints.widths[r] < np.inf else []
            shifts = np.concatenate([[0], *(rules[r, k] * (grids[k] - x[k]) for k in offset)])
            values = (x[j] + (max(constraints.limits[r] - side, 0) - shifts) / rules[r, j]).round(self.decimals[j] + 4)
            values = values[np.abs(values - x[j]) > 10.0 ** -self.decimals[j]]
            # The nearest value that the column holds may be the one that breaks the rule.
            if j in self.recorded and abs(rules[r, j]) * self.recorded[j].step <= constraints.widths[r]:
                parts += self._across(j, values)
            else:
                parts += self._nearest(j, values) if encoding.whole[j] or encoding.single[j] else [values]
        return np.concatenate(parts)

    def _nearest(self, j: int, cuts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The nearest values up to and above each cut that the feature can take."""
        if self.model.encoding.whole[j]:
            return np.floor(cuts), np.floor(cuts) + 1
        below = self.model.encoding.at_most(j, cuts)
        stored = below.astype(np.float32) if self.model.encoding.single[j] else below
        return below, np.nextafter(stored, np.inf).astype(float)

    def _across(self, j: int, cuts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """`_nearest`, in the recorded decimals; else in the six that pandas prints, if those resolve the range."""
        below, above = self._nearest(j, cuts)
        if self.model.encoding.whole[j]:
            return below, above
        printed = Precision(int(np.clip(6, self.decimals[j] - 3, self.decimals[j])), self.model.encoding.single[j])
        down, up = self.recorded.get(j, printed).around(cuts)
        # Keep every digit where the short value would miss its side, or jump a split that a finer one could meet.
        ends = np.concatenate([[-np.inf], cuts, [np.inf]])
        least, most = (-np.inf, np.inf) if j in self.recorded else (ends[:-2], ends[2:])
        return np.where((least < down) & (down <= cuts), down, below), np.where((cuts < up) & (up <= most), up, above)
