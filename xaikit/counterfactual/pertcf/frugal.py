"""The search for a slow model, within a budget of predictions.

It tries the single changes that the reference rows suggest, adds up the best until the class turns, and takes back
what it can. Neighbours stand by in case no such sum turns the class. Probes with noise would cost too much, so it
leaves room for noise by going a little past the boundary.
"""

from collections.abc import Generator

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.counterfactual.pertcf.judge import Answer, Search, Verdict
from xaikit.counterfactual.pertcf.ladders import build_ladders, rungs_of
from xaikit.counterfactual.pertcf.moves import greedy_walk, rank_moves
from xaikit.counterfactual.pertcf.pool import Stage, admit, judge_from, new_pool, rows_of
from xaikit.counterfactual.pertcf.space import Query, Settings, Space
from xaikit.counterfactual.pertcf.suggestions import far_points, suggested_changes

_FAR_POINTS = 1024
_SINGLES, _WALK = 0.4, 0.75  # the shares of the budget that may be spent when these stages end
_ROOM = 1.5  # noise widths past the boundary
_MOST_POINTS = 20_000  # more than the search has a use for

Asking = Generator[FloatArray, Verdict, int | None]  # gives the place of a hit in the pool


def frugal_search(space: Space, query: Query, settings: Settings, budget: int) -> Search:
    """The path is the hit that the answer came from, and the answer."""
    return _Frugal(space, query, settings, min(budget, _MOST_POINTS)).run()


class _Frugal:
    def __init__(self, space: Space, query: Query, settings: Settings, budget: int) -> None:
        self.space, self.query, self.budget = space, query, budget
        self.ladders, _ = build_ladders(space, query, settings.change_cost)
        self.pool, self.merit = new_pool(budget, len(query.x)), np.zeros(len(query.x))
        self.room = _ROOM * settings.noise * np.abs(space.probes).max(axis=0)
        self.spendable = budget - 1  # the last prediction is for making that room

    def run(self) -> Search:
        pool = self.pool
        yield from self._walk()
        yield from self._look_further()
        if not len(hits := self._hits()):
            return None
        # A hit that overshoots by far will shrink by far.
        share = pool.odds[0] / np.minimum(pool.odds[0] - pool.odds[hits], -1e-9)
        ends = []
        for hit in hits[np.argsort(pool.cost[hits] * share.clip(0.1, 1), kind="stable")]:
            shrunk = yield from self._shrink(hit)
            ends.append((hit, shrunk))
        start, best = min(ends, key=lambda pair: pool.cost[pair[1]])
        roomy = yield from self._ask(self._with_room(pool.points[best]), self.budget)
        best = best if roomy is None else roomy
        path = rows_of(self.ladders.values, pool.points[[start, best]])
        return Answer(path[-1], int(pool.reached[best]), path)

    def _walk(self) -> Stage:
        """Try single changes, then sums of the best, in growing strides, until one hits."""
        ladders, limit = self.ladders, int(_SINGLES * self.budget) + 1
        features, rungs = suggested_changes(self.space, self.query, ladders)
        self._admit(ladders.home, limit)
        tried = [j for j, r in zip(features, rungs, strict=True) if self._admit(_with(ladders.home, j, r), limit, j)]
        yield from judge_from(self.ladders, self.pool, 0)
        moves = rank_moves(self.pool, np.array(tried, dtype=np.int64), 1 + np.arange(len(tried)))
        # What a feature did for the odds says how much it matters; failing that, how early it was suggested.
        self.merit[features[::-1]] = 1e-9 * np.arange(len(features))
        np.maximum.at(self.merit, moves.features, moves.gains / (moves.costs + 1e-12))
        walk, place, hit = greedy_walk(ladders, moves), 1, None
        while hit is None and place < 2 * len(walk):
            hit = yield from self._ask(walk[min(place, len(walk) - 1)], int(_WALK * self.budget))
            place += 1 + place // 3

    def _look_further(self) -> Stage:
        """Until there is a hit, try neighbours and random points in turn, in growing groups."""
        if len(self._hits()):
            return
        neighbours, scattered = far_points(self.space, self.query, self.ladders, _FAR_POINTS)
        points = np.vstack([neighbours, scattered])
        turns = np.concatenate([np.arange(len(neighbours)), 2 + np.arange(len(scattered))])
        waiting, size = list(points[np.argsort(turns, kind="stable")]), 1
        while waiting and self.pool.size[0] < self.spendable and not len(self._hits()):
            first, group, waiting = int(self.pool.size[0]), waiting[:size], waiting[size:]
            for point in group:
                self._admit(point, self.spendable)
            yield from judge_from(self.ladders, self.pool, first)
            size += 1 + size // 4

    def _shrink(self, hit: int) -> Generator[FloatArray, Verdict, int]:
        """Return the features of least merit, many at a time at first. Then bisect what is left of each number."""
        ladders, points, cost = self.ladders, self.pool.points, self.pool.cost
        away = [j for j in np.argsort(self.merit, kind="stable").tolist() if points[hit, j] != ladders.home[j]]
        size, kept = max(1, len(away) // 2), []
        while away:
            returned = _with(points[hit], away[:size], ladders.home[away[:size]])
            found = yield from self._ask(returned, self.spendable, cap=cost[hit])
            if found is not None:
                hit, away = found, away[size:]
            elif size == 1:
                kept.append(away.pop(0))
            size = max(1, size // 2)
        for j in (j for j in kept if ladders.ordered[j]):
            values, miss = ladders.values[j], ladders.home[j]
            while abs(points[hit, j] - miss) > 1 and abs(values[points[hit, j]] - values[miss]) > self.room[j]:
                middle = (points[hit, j] + miss) // 2
                found = yield from self._ask(_with(points[hit], j, middle), self.spendable, j, cost[hit])
                hit, miss = (hit, middle) if found is None else (found, miss)
        return hit

    def _with_room(self, point: IntArray) -> IntArray:
        ladders, row = self.ladders, rows_of(self.ladders.values, point[None])
        way = np.sign(point - ladders.home) * ladders.ordered
        pushed = self.space.distance.shift(row, way * self.room)
        return np.where(pushed[0] == row[0], point, rungs_of(ladders, pushed)[0])

    def _hits(self) -> IntArray:
        return np.flatnonzero(self.pool.reached[: self.pool.size[0]] >= 0)

    def _admit(self, point: IntArray, limit: int, moved: int = -1, cap: float = np.inf) -> bool:
        """Whether the point joined the pool: it is new, keeps the rules below `cap`, and is within `limit` points."""
        size = self.pool.size[0]
        if size < limit:
            admit(self.ladders, self.pool, point[None].copy(), np.full(1, moved), cap)
        return bool(self.pool.size[0] > size)

    def _ask(self, point: IntArray, limit: int, moved: int = -1, cap: float = np.inf) -> Asking:
        """A point that can't join the pool is a miss, unless it is there already as a hit."""
        pool, size = self.pool, int(self.pool.size[0])
        if self._admit(point, limit, moved, cap):
            yield from judge_from(self.ladders, self.pool, size)
            return size if pool.reached[size] >= 0 else None
        hits = self._hits()
        return next(iter(hits[(pool.points[hits] == point).all(axis=1)].tolist()), None)


def _with(point: IntArray, features: int | list[int], rungs: int | IntArray) -> IntArray:
    point = point.copy()
    point[features] = rungs
    return point
