"""The search for a slow model, within a budget of predictions.

It tries the single changes that the reference rows suggest, adds up the best until the class turns, and takes back
what it can. A neighbour stands by in case no such sum turns the class. Probes with noise would cost too much, so it
leaves room for noise by going a little past the boundary.
"""

from collections.abc import Generator

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.counterfactual.pertcf.judge import Answer, Search, Verdict
from xaikit.counterfactual.pertcf.ladders import build_ladders, rungs_of
from xaikit.counterfactual.pertcf.moves import greedy_walk, rank_moves
from xaikit.counterfactual.pertcf.pool import admit, new_pool, record, rows_of
from xaikit.counterfactual.pertcf.space import Query, Settings, Space
from xaikit.counterfactual.pertcf.suggestions import suggested_changes

_NEIGHBOURS = 10
_SINGLES = 0.4  # of the budget
_ROOM = 1.5  # noise widths past the boundary
_MOST_POINTS = 20_000

Asking = Generator[FloatArray, Verdict, int]  # gives the place of a hit in the pool, or -1


def frugal_search(space: Space, query: Query, settings: Settings, budget: int) -> Search:
    """The path is the hit that the answer came from, and the answer."""
    return _Frugal(space, query, settings, min(budget, _MOST_POINTS)).run()


class _Frugal:
    def __init__(self, space: Space, query: Query, settings: Settings, budget: int) -> None:
        self.space, self.query = space, query
        self.neighbours = space.project(query, space.neighbours(query, _NEIGHBOURS)[0])
        self.ladders = build_ladders(space, query, self.neighbours, settings.change_cost)
        self.pool, self.merit = new_pool(budget, len(query.x)), np.zeros(len(query.x))
        self.room = _ROOM * settings.noise * np.abs(space.probes).max(axis=0)
        self.limit = 0  # the predictions that the search may have spent by the end of its present stage

    def run(self) -> Search:
        pool, ladders, budget = self.pool, self.ladders, len(self.pool.points)
        self.limit = int(_SINGLES * budget) + 1
        features, rungs = suggested_changes(self.space, self.query, ladders)
        self._admit(ladders.home)
        tried = [j for j, rung in zip(features, rungs, strict=True) if self._admit(_with(ladders.home, j, rung), j)]
        yield from self._judge(0)
        moves = rank_moves(pool, np.array(tried, dtype=np.int64), 1 + np.arange(len(tried)))
        # What a feature did for the odds says how much it matters; failing that, how early it was suggested.
        self.merit[features[::-1]] = 1e-9 * np.arange(len(features))
        np.maximum.at(self.merit, moves.features, moves.gains / (moves.costs + 1e-12))

        # The walk starts at a single change that was tried. Its strides grow, and the last lands on its end.
        self.limit = int(0.75 * budget)
        walk, place = greedy_walk(ladders, moves), 1
        while place < 2 * len(walk) and (yield from self._ask(walk[min(place, len(walk) - 1)])) < 0:
            place += 1 + place // 3
        self.limit = budget - 1
        for neighbour in rungs_of(ladders, self.neighbours):
            if not len(self._hits()):
                yield from self._ask(neighbour)
        if not len(hits := self._hits()):
            return None

        # A hit that overshoots by far will shrink by far.
        share = pool.odds[0] / np.minimum(pool.odds[0] - pool.odds[hits], -1e-9)
        ends = {}
        for hit in hits[np.argsort(pool.cost[hits] * share.clip(0.1, 1), kind="stable")]:
            ends[(yield from self._shrink(hit))] = hit
        best = min(ends, key=lambda place: pool.cost[place])
        self.limit = budget
        roomy = yield from self._ask(self._with_room(pool.points[best]))
        path = rows_of(ladders.values, pool.points[[ends[best], best if roomy < 0 else roomy]])
        return Answer(path[-1], int(pool.reached[best if roomy < 0 else roomy]), path)

    def _shrink(self, hit: int) -> Asking:
        """Return the features of least merit, many at a time at first. Then bisect what is left of each number."""
        ladders, points = self.ladders, self.pool.points
        away = [j for j in np.argsort(self.merit, kind="stable") if points[hit, j] != ladders.home[j]]
        size, kept = max(1, len(away) // 2), []
        while away:
            group = away[:size]
            found = yield from self._ask(_with(points[hit], group, ladders.home[group]), cap=self.pool.cost[hit])
            if found >= 0:
                hit, away = found, away[size:]
            elif size == 1:
                kept.append(away.pop(0))
            size = max(1, size // 2)
        for j in (j for j in kept if ladders.ordered[j]):
            values, miss = ladders.values[j], ladders.home[j]
            while abs(points[hit, j] - miss) > 1 and abs(values[points[hit, j]] - values[miss]) > self.room[j]:
                middle = (points[hit, j] + miss) // 2
                found = yield from self._ask(_with(points[hit], j, middle), j, self.pool.cost[hit])
                hit, miss = (found, miss) if found >= 0 else (hit, middle)
        return hit

    def _with_room(self, point: IntArray) -> IntArray:
        ladders, row = self.ladders, rows_of(self.ladders.values, point[None])
        way = np.sign(point - ladders.home) * ladders.ordered
        pushed = self.space.distance.shift(row, way * self.room)
        return np.where(pushed[0] == row[0], point, rungs_of(ladders, pushed)[0])

    def _hits(self) -> IntArray:
        return np.flatnonzero(self.pool.reached[: self.pool.size[0]] >= 0)

    def _admit(self, point: IntArray, moved: int = -1, cap: float = np.inf) -> bool:
        size = self.pool.size[0]
        if size < self.limit:
            admit(self.ladders, self.pool, point[None].copy(), np.full(1, moved), cap)
        return bool(self.pool.size[0] > size)

    def _judge(self, first: int) -> Generator[FloatArray, Verdict, None]:
        verdict = yield rows_of(self.ladders.values, self.pool.points[first : self.pool.size[0]])
        record(self.ladders, self.pool, verdict.probabilities, verdict.reached)

    def _ask(self, point: IntArray, moved: int = -1, cap: float = np.inf) -> Asking:
        """A point counts as a miss if the budget is spent, or if its rules can't be mended at a cost below `cap`."""
        pool = self.pool
        if self._admit(point, moved, cap):
            yield from self._judge(place := pool.size[0] - 1)
        else:
            place = next(iter(np.flatnonzero((pool.points[: pool.size[0]] == point).all(axis=1))), -1)
        return int(place) if place >= 0 and pool.reached[place] >= 0 else -1


def _with(point: IntArray, features: int | list[int], rungs: int | IntArray) -> IntArray:
    point = point.copy()
    point[features] = rungs
    return point
