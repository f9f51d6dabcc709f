"""One query's choices: per feature a sorted ladder of allowed values. A point is one rung on each ladder."""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.compiled import compiled
from xaikit.counterfactual.pertcf.space import Query, Space

_NEIGHBOURS = 10


class Ladders(NamedTuple):
    values: FloatArray  # features x rungs
    gaps: FloatArray  # from the query's value to each rung's
    sizes: IntArray
    home: IntArray  # the query's own rungs
    ordered: BoolArray  # whether rungs nearer to home are cheaper
    targets: IntArray
    weights: FloatArray  # targets x features
    change_cost: float
    coefficients: FloatArray  # the rules: coefficients @ values <= limits
    limits: FloatArray


def build_ladders(space: Space, query: Query, change_cost: float) -> tuple[Ladders, FloatArray]:
    """Ladders of the grid's allowed values, the query's own, and those of its nearest neighbours; and those rows."""
    x, constraints = query.x, space.constraints
    starts = space.neighbours(query, _NEIGHBOURS)
    low, high = constraints.interval(x)
    extra = np.sort(np.vstack([starts, x, *space.offsets(x, low < high)]), axis=0)
    values, sizes, home = _merge(space.grid, extra, x, low, high, query.held)
    gaps = np.ascontiguousarray(space.distance.gaps(x, values.T).T)
    ordered = ~space.encoding.categorical & ~np.isnan(x)
    limits = constraints.rule_limits(x) if len(constraints.limits) else constraints.limits
    weights = space.distance.weights[query.targets]
    ladders = Ladders(
        values, gaps, sizes, home, ordered, query.targets, weights, change_cost, constraints.coefficients, limits
    )
    return ladders, starts


@compiled
def _merge(
    grid: FloatArray, extra: FloatArray, x: FloatArray, low: FloatArray, high: FloatArray, held: BoolArray
) -> tuple[FloatArray, IntArray, IntArray]:
    """Both sources are sorted, with NaN last. A missing query value is the top rung."""
    values = np.zeros((len(x), grid.shape[1] + len(extra)))
    sizes, home = np.zeros(len(x), np.int64), np.zeros(len(x), np.int64)
    for j in range(len(x)):
        g = e = size = 0
        while True:
            a = grid[j, g] if g < grid.shape[1] else np.nan
            b = extra[e, j] if e < len(extra) else np.nan
            if np.isnan(a) and np.isnan(b):
                break
            if a <= b or np.isnan(b):
                value, g = a, g + 1
            else:
                value, e = b, e + 1
            allowed = value == x[j] or (not held[j] and low[j] <= value <= high[j])
            if allowed and (size == 0 or value != values[j, size - 1]):
                values[j, size] = value
                if value == x[j]:
                    home[j] = size
                size += 1
        if np.isnan(x[j]):
            values[j, size], home[j] = np.nan, size
            size += 1
        sizes[j] = size
    return values, sizes, home


@compiled
def rungs_of(ladders: Ladders, rows: FloatArray) -> IntArray:
    """The points at `rows`, or just above where a ladder lacks the value."""
    points = np.empty(rows.shape, np.int64)
    for j in range(rows.shape[1]):
        values = ladders.values[j, : ladders.sizes[j]]
        for i in range(len(rows)):
            points[i, j] = min(np.searchsorted(values, rows[i, j]), len(values) - 1)
    return points


@compiled
def repair(ladders: Ladders, point: IntArray, kept: int) -> bool:
    """Mend broken rules in place, each by the cheapest move of one feature other than `kept`. False if that fails."""
    values, coefficients, limits = ladders.values, ladders.coefficients, ladders.limits
    for _ in range(4):
        intact = True
        for r in range(len(limits)):
            excess = -limits[r]
            for j in range(len(point)):
                if coefficients[r, j]:
                    excess += coefficients[r, j] * values[j, point[j]]
            if not excess > 0:  # NaN too: no rule judges a missing value
                continue
            intact = False
            least, feature, rung = np.inf, -1, -1
            for j in range(len(point)):
                if j == kept or not coefficients[r, j]:
                    continue
                way = -1 if coefficients[r, j] > 0 else 1
                for k in range(point[j] + way, -1 if way < 0 else ladders.sizes[j], way):
                    if excess + coefficients[r, j] * (values[j, k] - values[j, point[j]]) <= 0:
                        price = ladders.weights[0, j] * (ladders.gaps[j, k] - ladders.gaps[j, point[j]])
                        if price < least:
                            least, feature, rung = price, j, k
                        break
            if feature < 0:
                return False
            point[feature] = rung
        if intact:
            return True
    return False
