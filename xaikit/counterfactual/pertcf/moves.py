"""The ways in which the refined search makes new points from those that it has tried."""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.compiled import compiled
from xaikit.counterfactual.pertcf.ladders import Ladders
from xaikit.counterfactual.pertcf.pool import Pool, admit

_SHORT_LADDER = 16  # a scan tries every rung of a ladder this short
_STRIDES = np.array([1, 2, 3, 4, 6, 8, 11, 16, 23, 32, 45, 64, 90, 128, 180, 256])
_SCALES = np.array([0.15, 0.3, 0.45, 0.6, 0.7, 0.8, 0.9, 0.95, 1.05, 1.1, 1.2, 1.4, 1.8])
_MOVES_PER_POINT = 40


class Moves(NamedTuple):
    """Changes of one feature, the best gain in odds per cost first."""

    features: IntArray
    rungs: IntArray
    costs: FloatArray
    gains: FloatArray


@compiled
def scan(ladders: Ladders, pool: Pool, even_stride: int) -> tuple[IntArray, IntArray]:
    """Add changes of one feature, and return each one's feature and place in the pool.

    Levels are all tried. Numbers are tried at ever longer strides from home, or at `even_stride` if that is not 0.
    """
    home, first = ladders.home, pool.size[0]
    features = np.empty(ladders.sizes.sum(), np.int64)
    point, moved = home.copy().reshape(1, -1), np.zeros(1, np.int64)
    for j in range(len(home)):
        size = ladders.sizes[j]
        missing = np.isnan(ladders.values[j, home[j]])
        dense = size <= _SHORT_LADDER or not (ladders.ordered[j] or missing)
        for end in (0, size - 1):
            way, length, offset = np.sign(end - home[j]), abs(end - home[j]), 0
            while offset < length:
                stride = even_stride or (size // _SHORT_LADDER if missing else max(size // 50, offset // 2))
                offset = min(length, offset + (1 if dense else max(1, stride)))
                point[0, j], moved[0] = home[j] + way * offset, j
                features[pool.size[0] - first] = j
                admit(ladders, pool, point, moved, np.inf)
                for k in range(len(home)):  # mending a rule moves others too
                    point[0, k] = home[k]
    return features[: pool.size[0] - first], np.arange(first, pool.size[0])


def rank_moves(pool: Pool, features: IntArray, places: IntArray) -> Moves:
    """The scanned changes as moves. The query is the pool's first point."""
    gains, costs = pool.odds[places] - pool.odds[0], pool.cost[places]
    order = np.lexsort((costs, -gains / (costs + 1e-12)))
    return Moves(features[order], pool.points[places, features][order], costs[order], gains[order])


@compiled
def greedy_walk(ladders: Ladders, moves: Moves) -> IntArray:
    """The points of a walk that takes the gains of single changes to add up."""
    features, costs, gains = moves.features, moves.costs, moves.gains
    point, steps = ladders.home.copy(), 0
    gained, spent = np.zeros(len(point)), np.zeros(len(point))
    walk = np.empty((3 * len(point), len(point)), np.int64)
    while steps < len(walk):
        best, best_rate = -1, 0.0
        for m in range(len(features)):
            rate = (gains[m] - gained[features[m]]) / max(costs[m] - spent[features[m]], 1e-12)
            if rate > best_rate:
                best, best_rate = m, rate
        if best < 0:
            break
        j = features[best]
        point[j], gained[j], spent[j] = moves.rungs[best], gains[best], costs[best]
        for k in range(len(point)):
            walk[steps, k] = point[k]
        steps += 1
    return walk[:steps]


@compiled
def expand(ladders: Ladders, pool: Pool, moves: Moves, parents: IntArray, cap: float) -> None:
    """Add each parent's variations that cost less than `cap`, or less than the parent if it is a hit."""
    home, sizes, ordered = ladders.home, ladders.sizes, ladders.ordered
    # What a feature did for the odds by itself. Where that is unknown, its weight tells how much it matters.
    merit = 1e-6 * ladders.weights[0]
    for m in range(len(moves.features)):
        merit[moves.features[m]] = max(merit[moves.features[m]], moves.gains[m] / (moves.costs[m] + 1e-12))
    by_merit = np.argsort(merit)

    for parent in parents:
        if pool.expanded[parent]:
            continue
        pool.expanded[parent] = True
        point, hit = pool.points[parent], pool.reached[parent] >= 0
        away = by_merit[point[by_merit] != home[by_merit]]
        room = len(away) * (2 * len(_STRIDES) + 2) + len(_SCALES) + _MOVES_PER_POINT
        features, rungs = np.full(room, -1), np.empty(room, np.int64)

        # One feature differs: it goes home, some rungs down or up, or makes one of the best affordable moves.
        n, thinning = 0, 1 + len(away) // 3
        for j in away:
            features[n], rungs[n] = j, home[j]
            n += 1
            way = np.sign(point[j] - home[j])
            for stride in _STRIDES[thinning - 1 :: thinning] if ordered[j] else _STRIDES[:0]:
                if hit and stride < abs(point[j] - home[j]):
                    features[n], rungs[n] = j, point[j] - way * stride
                    n += 1
                if 0 <= point[j] + way * stride < sizes[j]:
                    features[n], rungs[n] = j, point[j] + way * stride
                    n += 1
        last = n + _MOVES_PER_POINT
        for m in range(len(moves.features)):
            j = moves.features[m]
            if n < last and (pool.cost[parent] + moves.costs[m] < cap if point[j] == home[j] else not ordered[j]):
                features[n], rungs[n] = j, moves.rungs[m]
                n += 1

        children = np.empty((n + len(away) + len(_SCALES), len(home)), np.int64)
        for i in range(len(children)):
            for j in range(len(home)):
                children[i, j] = point[j]
            if i < n:
                children[i, features[i]] = rungs[i]
        # Several differ: the features of least merit go home together, or all numbers scale at once.
        for k, j in enumerate(away):
            children[n + k : n + len(away), j] = home[j]
            if ordered[j]:
                for s, scale in enumerate(_SCALES):
                    rung = home[j] + int(np.rint(scale * (point[j] - home[j])))
                    children[n + len(away) + s, j] = min(max(rung, 0), sizes[j] - 1)
        admit(ladders, pool, children, features, max(cap, pool.cost[parent]) if hit else cap)
