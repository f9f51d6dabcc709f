"""What all searches on one model share: its distance, constraints, neighbours and candidate values."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray, nearest_of
from xaikit.checks import number, one_of, prediction_budget, whole_number
from xaikit.counterfactual.columns import few_values, recorded_precisions, robust_spread, without_spike
from xaikit.counterfactual.constraints import Constraints
from xaikit.counterfactual.pertcf.distance import Distance
from xaikit.model import Model

_GRID_STEPS = 200  # at least this many over a number's range
_QUANTILES = np.linspace(0, 1, 41)  # keep the grid fine where a skewed column has its rows
_BEYOND = np.geomspace(0.01, 100, 40)  # ranges past the reference rows
_PROBES = 24


class Query(NamedTuple):
    x: FloatArray
    targets: IntArray  # the positions of the classes that would do
    held: BoolArray  # features that must stay, beyond those that the schema fixes


@dataclass(frozen=True)
class Settings:
    """The arguments of `PertCF.explain`, checked."""

    coef: float = 5
    num_iter: int = 10
    refine: bool = True
    margin: float = 0.0
    noise: float = 0.01
    change_cost: float = 0.01
    max_predictions: int | None = None

    def __post_init__(self) -> None:
        one_of("refine", self.refine, [True, False])
        if self.max_predictions is not None and not self.refine:
            raise ValueError("max_predictions chooses a search of its own, so it can't be combined with refine=False.")
        # Plain types, since they are saved with the answer and each new type would compile the kernels again.
        vars(self).update(
            coef=number("coef", self.coef, 1),
            num_iter=whole_number("num_iter", self.num_iter),
            refine=bool(self.refine),
            margin=number("margin", self.margin, 0, 1),
            noise=number("noise", self.noise, 0, 1),
            change_cost=number("change_cost", self.change_cost),
            max_predictions=prediction_budget(self.max_predictions),
        )


class Space:
    def __init__(self, model: Model, distance: Distance, seed: int) -> None:
        self.model, self.distance, self.seed = model, distance, seed
        self.encoding = model.encoding
        self.constraints = Constraints(model)
        self._listed = few_values(model) | self.encoding.codes
        self._precisions = model.prepared(recorded_precisions)
        self._scales = np.full(len(model.schema), np.nan)
        self._scales[list(self._precisions)] = [10**precision.decimals for precision in self._precisions.values()]
        columns = [self._candidates(j, column) for j, column in enumerate(model.sampled_columns)]
        grid = np.full((max(map(len, columns)), len(columns)), np.nan)
        for j, column in enumerate(columns):
            grid[: len(column), j] = column
        self.grid = np.ascontiguousarray(self.encoding.snap(grid).T)  # features x values, padded with NaN
        # Equations among flags are met without help, since a flag's ladder has every value.
        several = np.array([len(column) > 2 for column in columns])
        self._equations = [
            (side, width)
            for side, width in zip(self.constraints.coefficients, self.constraints.widths, strict=True)
            if width < np.inf and side[several].any() and side[side != 0][0] > 0  # one of each pair of inequalities
        ]
        # A Latin hypercube and its mirror image cover each feature's noise evenly with few rows.
        rng, half = np.random.default_rng(seed), _PROBES // 2
        sizes = rng.permuted(np.tile(np.arange(1, half + 1)[:, None] / half, len(columns)), axis=0)
        sizes *= rng.choice([-1, 1], sizes.shape)
        # A few outliers would make the noise, and so the answer's room for it, far too wide.
        spread = robust_spread(model.sampled_columns)
        self.probes = np.vstack([sizes, -sizes]) * np.minimum(distance.ranges, spread)

    def neighbours(self, query: Query, count: int) -> FloatArray:
        """The reference rows of the target classes nearest to the query, brought within its bounds."""
        near, _ = self.distance.nearest(query.x, query.targets, count)
        rows = self.project(query, self.model.encoded_reference[near])
        return np.where(rows == query.x, rows, self._recorded(rows))

    def _recorded(self, Z: FloatArray) -> FloatArray:
        """In each feature's own decimals, where it has few."""
        return np.where(np.isnan(self._scales), Z, self.encoding.snap((Z * self._scales).round() / self._scales + 0.0))

    def project(self, query: Query, Z: FloatArray) -> FloatArray:
        Z = Z.copy()
        for j, values in self._listed.items():
            Z[..., j] = np.where(Z[..., j] == query.x[j], query.x[j], nearest_of(values, Z[..., j]))
        return np.where(query.held, query.x, self.constraints.project(query.x, Z))

    def offsets(self, x: FloatArray, movable: BoolArray) -> list[FloatArray]:
        """Rows with the values that make up for another feature's steps in an equation. Ladders seldom meet one."""
        rows = []
        for side, width in self._equations:
            free = np.flatnonzero((side != 0) & movable).tolist()
            unlisted, rates = [j for j in free if j not in self._listed], np.zeros(len(x))
            rates[unlisted] = 1 / side[unlisted]
            # Among more terms, a listed one is the only one that needs help.
            for j in (j for j in free if unlisted and (len(free) == 2 or j in self._listed)):
                moves = np.outer(side[j] * (self.grid[j] - x[j]), np.where(np.arange(len(x)) == j, 0, rates))
                exact = x - moves
                values = np.where(np.abs(side) <= width * self._scales, self._recorded(exact), exact.round(10))
                rows.append(self.constraints.project(x, np.where(moves != 0, values, x)))
        return rows

    def _candidates(self, j: int, column: FloatArray) -> FloatArray:
        """Every level, or round numbers over the reference range with ever longer steps from there to the bounds."""
        low, high = self.constraints.low[j], self.constraints.high[j]
        if (listed := self._listed.get(j)) is not None:
            return listed[(low <= listed) & (listed <= high)]
        if not self.encoding.numeric[j]:
            return np.arange(low, high + 1)
        least, greatest = self.distance.least[j], self.distance.greatest[j]
        span = greatest - least or abs(least) or 1.0
        digits = -int(np.floor(np.log10(span / _GRID_STEPS)))
        step = max(m * 10.0**-digits for m in (1, 2, 2.5, 5) if m == 1 or m * 10.0**-digits <= span / _GRID_STEPS)
        beyond = span * _BEYOND
        values = np.concatenate([np.arange(least, greatest, step), least - beyond, greatest + beyond])
        values = np.round(np.round(values / step) * step, digits + 1)
        column = without_spike(column)
        seen = column[np.rint(_QUANTILES * (len(column) - 1)).astype(np.intp)] if len(column) else column
        near_bounds = [bound for bound in (low, high) if abs(bound - least) <= 1e6 * span]
        values = np.concatenate([values, seen, near_bounds])
        if precision := self._precisions.get(j):
            values = np.clip(precision.round(values), *precision.within(low, high))
        values = np.unique(values.round() if self.encoding.whole[j] else values) + 0.0  # no -0.0
        return values[(low <= values) & (values <= high)]
