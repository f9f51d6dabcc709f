"""The points that one search has tried, and the choice of those that deserve more work."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray, row_blocks
from xaikit.compiled import compiled
from xaikit.counterfactual.pertcf.judge import Verdict
from xaikit.counterfactual.pertcf.ladders import Ladders, repair

type Stage = Generator[FloatArray, Verdict]  # a part of a `Search`

_ASKED_CELLS = 4_000_000  # at one time: the scan of a wide table has many long rows


class Pool(NamedTuple):
    size: IntArray  # one number: how many of the rows below are in use
    points: np.ndarray
    cost: FloatArray  # distance, plus the cost per changed feature
    odds: FloatArray  # log-odds of the likeliest target against its strongest rival
    reached: IntArray  # the target class of a hit; -1 for a miss or a point not yet judged
    survival: FloatArray  # the share of its probes that a hit survived, or -1 before probing
    expanded: BoolArray
    keys: IntArray  # an open hash table of the points, so that none is tried twice


def new_pool(capacity: int, n_features: int) -> Pool:
    return Pool(
        size=np.zeros(1, np.int64),
        points=np.empty((capacity, n_features), np.int32),
        cost=np.empty(capacity),
        odds=np.empty(capacity),
        reached=np.empty(capacity, np.int64),
        survival=np.empty(capacity),
        expanded=np.empty(capacity, np.bool_),
        keys=np.zeros(capacity + capacity // 2, np.int64),
    )


@compiled
def admit(ladders: Ladders, pool: Pool, points: IntArray, moved: IntArray, cap: float) -> None:
    """Add the new `points` that cost less than `cap`. A rule is mended without touching the feature just `moved`."""
    gaps, home, weights, keys = ladders.gaps, ladders.home, ladders.weights, pool.keys
    size, tried, away = pool.size[0], pool.points, np.empty(len(home), np.int64)
    for i in range(len(points)):
        if size == len(tried):
            break
        if len(ladders.limits) and not repair(ladders, points[i], moved[i]):
            continue
        point, key, count = points[i], 1, 0
        for j in range(len(home)):
            away[count] = j
            count += point[j] != home[j]
        cost = np.inf
        for t in range(len(weights)):
            total = 0.0
            for j in away[:count]:
                total += weights[t, j] * gaps[j, point[j]] + ladders.change_cost
            cost = min(cost, total)
        if cost >= cap:
            continue
        # A point is known by its changes. Their hash's high bits, scaled to the table, give its slot.
        for j in away[:count]:
            key = (key + (point[j] << 20) + j) * 6364136223846793005 + 1442695040888963407
            key ^= (key >> 29) & 0xFFFFFFFF
        slot = (((key >> 32) & 0x7FFFFFFF) * len(keys)) >> 31
        while keys[slot] and keys[slot] != key:
            slot = slot + 1 if slot + 1 < len(keys) else 0
        if not keys[slot]:
            keys[slot] = key
            for j in range(len(home)):
                tried[size, j] = point[j]
            pool.cost[size], pool.reached[size], pool.survival[size], pool.expanded[size] = cost, -1, -1.0, False
            size += 1
    pool.size[0] = size


@compiled
def rows_of(values: FloatArray, points: IntArray) -> FloatArray:
    rows = np.empty(points.shape)
    for i in range(len(points)):
        for j in range(points.shape[1]):
            rows[i, j] = values[j, np.uint64(points[i, j])]
    return rows


def judge_from(ladders: Ladders, pool: Pool, first: int) -> Stage:
    """Ask about the newest points, from the place `first` on."""
    points = pool.points[first : pool.size[0]]
    for block in row_blocks(points.shape, _ASKED_CELLS) if len(points) else ():
        verdict = yield rows_of(ladders.values, points[block])
        _record(ladders, pool, first + block.start, verdict.probabilities, verdict.reached)


@compiled
def _record(ladders: Ladders, pool: Pool, first: int, probabilities: FloatArray, reached: IntArray) -> None:
    """Note the verdict on the points from `first` on. Each now costs what it does toward its nearest class."""
    targets, home, points = ladders.targets, ladders.home, pool.points
    for row in range(len(reached)):
        i = first + row
        aim = 0
        for t in range(len(targets)):
            if targets[t] == reached[row]:
                aim = t
                break
            if probabilities[row, targets[t]] > probabilities[row, targets[aim]]:
                aim = t
        rival = 0.0
        for c in range(probabilities.shape[1]):
            if c != targets[aim]:
                rival = max(rival, probabilities[row, c])
        odds = np.log((max(probabilities[row, targets[aim]], 0.0) + 1e-12) / (rival + 1e-12))
        # The last digits of a network's output depend on the size of the batch, and must not break ties.
        pool.odds[i] = np.rint(odds * 1e4) / 1e4
        pool.reached[i] = reached[row] if reached[row] == targets[aim] else -1
        if len(targets) > 1:
            cost = 0.0
            for j in range(len(home)):
                if points[i, j] != home[j]:
                    cost += ladders.weights[aim, j] * ladders.gaps[j, points[i, j]] + ladders.change_cost
            pool.cost[i] = cost


@compiled
def best_per_band(pool: Pool, eligible: BoolArray, cap: float, bands: int, finer_when_cheap: bool) -> IntArray:
    """Split the costs below `cap` into bands, and take the eligible point with the best odds from each."""
    cost, odds = pool.cost, pool.odds
    low, high = np.inf, 0.0
    for i in range(len(eligible)):
        if eligible[i] and cost[i] < cap:
            low, high = min(low, cost[i]), max(high, cost[i])
    best = np.full(bands, -1)
    for i in range(len(eligible)):
        if eligible[i] and cost[i] < cap:
            share = (cost[i] - low) / ((high - low) * 1.000001 + 1e-300)
            band = int(bands * (np.sqrt(share) if finer_when_cheap else share))
            k = best[band]
            if k < 0 or odds[i] > odds[k] or (odds[i] == odds[k] and cost[i] < cost[k]):
                best[band] = i
    return best[best >= 0]


@compiled
def cheapest_hits(ladders: Ladders, pool: Pool, count: int) -> IntArray:
    """The cheapest hits not yet expanded, no two of which change the same set of features."""
    points, home = pool.points, ladders.home
    open_hits = np.flatnonzero((pool.reached[: pool.size[0]] >= 0) & ~pool.expanded[: pool.size[0]])
    chosen = np.full(count, -1)
    for n in range(count):
        for i in open_hits:
            if chosen[n] >= 0 and pool.cost[i] >= pool.cost[chosen[n]]:
                continue
            fresh = True
            for k in chosen[:n]:
                same = k >= 0
                for j in range(len(home)):
                    same = same and (points[i, j] == home[j]) == (points[k, j] == home[j])
                    if not same:
                        break
                fresh = fresh and not same
            if fresh:
                chosen[n] = i
    return chosen[chosen >= 0]
