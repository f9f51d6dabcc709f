"""What a plan costs: the distance that it goes, and the effort of its steps in their order."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray, none_between, row_blocks
from xaikit.checks import one_of
from xaikit.counterfactual.constraints import changed
from xaikit.model import Model

WEIGHTS = ("standard", "mad", "range", "uniform")
COSTS = ("tlps", *WEIGHTS, "dace", "scm")
_FLOOR = 1e-6  # keeps a percentile away from 0 and 1
_MANY_ROWS, _CELLS_PER_WIDTH = 20_000, 256  # in a longer column, values that close share one kernel


class Costs:
    """The distance is a sum of one term per feature (`separate`), plus |`rows` @ changes|_1 for dace and scm."""

    def __init__(self, model: Model, effects: FloatArray, cost: Any, ordering_weights: Any) -> None:
        self.effects = effects
        self.categorical = model.encoding.categorical
        self.weights = _weights(model, ordering_weights, "ordering_weights")
        self.rows = np.zeros((0, len(effects)))
        self._percentiles: dict[int, tuple[FloatArray, FloatArray]] = {}
        name = cost if isinstance(cost, str) else "uniform"
        one_of("cost", name, COSTS)
        self._per_unit = _weights(model, cost if name in WEIGHTS else "standard", "cost")
        ordered = np.flatnonzero(~self.categorical)
        if name == "tlps":
            self._percentiles = model.prepared(_all_percentiles)
        elif name in ("dace", "scm"):
            self.rows = np.zeros((len(ordered), len(effects)))
            scale = self._per_unit[ordered]
            if name == "dace":
                self.rows[:, ordered] = _whitening(model.encoded_reference, ordered, scale)
            else:
                self.rows[:, ordered] = scale[:, None] * _without_effects(effects[np.ix_(ordered, ordered)])
            self._per_unit = np.zeros(len(effects))

    def separate(self, j: int, start: float, values: FloatArray) -> FloatArray:
        """Feature `j`'s own term, for a move from `start` to each of `values`."""
        if self.categorical[j]:
            return np.ones(len(values))
        if j not in self._percentiles:
            return self._per_unit[j] * np.abs(values - start)
        grid, percentile = self._percentiles[j]
        shift = np.log2((1 - np.interp(values, grid, percentile)) / (1 - np.interp(start, grid, percentile)))
        inside = np.abs(values.clip(grid[0], grid[-1]) - min(max(start, grid[0]), grid[-1]))
        return np.abs(shift) + self._per_unit[j] * (np.abs(values - start) - inside)

    def changes(self, x: FloatArray, z: FloatArray) -> FloatArray:
        return np.where(self.categorical | ~changed(x, z), 0, z - x)

    def distance(self, x: FloatArray, z: FloatArray) -> float:
        own = sum(self.separate(j, x[j], z[j : j + 1])[0] for j in np.flatnonzero(changed(x, z)).tolist())
        return float(own + np.abs(self.rows @ self.changes(x, z)).sum())

    def efforts(self, changes: FloatArray, order: Sequence[int]) -> FloatArray:
        """Per step, its change net of what earlier steps caused. A change of category counts 1."""
        caused, efforts = np.zeros_like(changes), np.ones(len(order))
        for step, j in enumerate(order):
            if not self.categorical[j]:
                efforts[step] = changes[j] - caused[j]
                caused += self.effects[:, j] * efforts[step]
        return efforts

    def ordering_cost(self, changes: FloatArray, order: Sequence[int]) -> float:
        return float(self.weights[list(order)] @ np.abs(self.efforts(changes, order)))

    def greedy_order(self, changes: FloatArray, features: Sequence[int]) -> list[int]:
        """The cheapest remaining step first."""
        order: list[int] = []
        while rest := [j for j in features if j not in order]:
            order.append(min(rest, key=lambda j: self.ordering_cost(changes, [*order, j])))
        return order


def _weights(model: Model, kind: Any, argument: str) -> FloatArray:
    """A weight per feature: by name, or the user's own. A category always weighs 1."""
    names, categorical = list(model.schema.names), model.encoding.categorical
    if isinstance(kind, str):
        one_of(argument, kind, WEIGHTS)
        return np.where(categorical, 1.0, 1 / model.prepared(spreads, kind))
    given = pd.Series(kind, dtype=float)
    for name in given.index:
        one_of(f"feature in {argument}:", name, names)
    weights = np.where(categorical, 1.0, given.reindex(names))
    if (bad := ~((weights > 0) & np.isfinite(weights))).any():
        raise ValueError(f"{argument} must give {names[bad.argmax()]!r} a positive weight.")
    return weights


def spreads(model: Model, kind: str) -> FloatArray:
    """Per feature, its spread of one of the kinds in `WEIGHTS`; 1 for a constant."""

    def spread(column: FloatArray, low: float, high: float) -> float:
        if kind == "uniform" or low == high:
            return 1.0
        if kind == "range":
            return high - low
        column = column[~np.isnan(column)]
        # Where most rows share one value the median deviation is 0, which would forbid every change.
        return float((kind == "mad" and np.median(np.abs(column - np.median(column)))) or column.std())

    return np.array(list(map(spread, model.encoded_reference.T, *model.reference_range, strict=True)))


def _all_percentiles(model: Model) -> dict[int, tuple[FloatArray, FloatArray]]:
    ordered, whole = np.flatnonzero(~model.encoding.categorical).tolist(), model.encoding.whole
    return {j: _percentiles(model.encoded_reference[:, j], whole[j], not model.encoding.numeric[j]) for j in ordered}


def _percentiles(column: FloatArray, whole: bool, ranks: bool) -> tuple[FloatArray, FloatArray]:
    """A grid over the column, and the share of a Gaussian kernel density (Scott's rule) up to each point.

    No row lies above the top, which puts it out of reach. For a flag or for `ranks`, the step to it costs 1 instead.
    """
    column = column[~np.isnan(column)]
    if not len(column) or (low := column.min()) == (high := column.max()):
        return np.resize(column, 1), np.zeros(1)
    if not ranks and none_between(column, low, high):
        return np.array([low, high]), np.array([0, 0.5])
    grid = np.linspace(low, high, max(2, int(min(high - low, 1000)) + 1) if whole else 101)
    width = column.std(ddof=1) * len(column) ** -0.2
    values, counts = _kernel_centres(column, low, width)
    # Beyond 8 widths a kernel adds less than a float can hold.
    starts, stops = np.searchsorted(values, [grid - 8 * width, grid + 8 * width])
    density = np.array(
        [
            counts[start:stop] @ np.exp(-0.5 * ((values[start:stop] - point) / width) ** 2)
            for point, start, stop in zip(grid, starts, stops, strict=True)
        ]
    )
    mass = density * (grid[1] - grid[0]) / (len(column) * width * np.sqrt(2 * np.pi))
    shares = (_FLOOR + mass.cumsum()) / (mass.sum() + 2 * _FLOOR)
    if ranks:
        shares[-1] = (1 + shares[-2]) / 2
    return grid, shares


def _kernel_centres(column: FloatArray, low: float, width: float) -> tuple[FloatArray, IntArray]:
    """In rising order, with their counts. Close values stand at their mean, which cancels the first-order error."""
    if len(column) <= _MANY_ROWS or not width:
        return np.unique(column, return_counts=True)
    above = column - low
    cells = (above * (_CELLS_PER_WIDTH / width)).astype(np.intp)
    counts = np.bincount(cells)
    return low + np.bincount(cells, above)[counts > 0] / counts[counts > 0], counts[counts > 0]


def _whitening(reference: FloatArray, columns: IntArray, scale: FloatArray) -> FloatArray:
    """U with U'U the inverse covariance: its eigenvectors, each scaled by the root of its eigenvalue."""
    means = np.array([pd.Series(reference[:, j], copy=False).mean() for j in columns])
    centred = (np.nan_to_num((reference[block, columns] - means) * scale) for block in row_blocks(reference.shape))
    correlation = np.asarray(sum(part.T @ part for part in centred)) / max(1, len(reference) - 1)
    constant = np.flatnonzero(np.diag(correlation) < 1e-12)
    correlation[constant, constant] = 1
    # A column that others determine would cost without limit. Working in standard units keeps odd scales accurate.
    variances, axes = np.linalg.eigh(correlation)
    _, roots, vectors = np.linalg.svd((axes / np.sqrt(np.maximum(variances, 1e-6))).T * scale)
    return roots[:, None] * vectors


def _without_effects(effects: FloatArray) -> FloatArray:
    """I - B, for the direct effects B behind the total effects."""
    try:
        return np.linalg.inv(np.eye(len(effects)) + effects).astype(float)
    except np.linalg.LinAlgError:
        raise ValueError("cost='scm' needs the interactions of a causal graph, and these come from none.") from None
