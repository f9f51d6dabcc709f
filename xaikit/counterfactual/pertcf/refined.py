"""The refined search: from neighbours and single changes to a cheap answer that survives a little noise.

Each round varies a few hits to make them cheaper and a few promising misses to make them hit, then probes the new
hits with noise. The answer is the hit that costs least, failed probes included, and its cost caps all later points.
"""

import numpy as np

from xaikit.arrays import FloatArray
from xaikit.counterfactual.pertcf.judge import Answer, Search
from xaikit.counterfactual.pertcf.ladders import build_ladders, rungs_of
from xaikit.counterfactual.pertcf.moves import expand, greedy_walk, rank_moves, scan
from xaikit.counterfactual.pertcf.pool import Stage, admit, best_per_band, cheapest_hits, judge_from, new_pool, rows_of
from xaikit.counterfactual.pertcf.space import Query, Settings, Space
from xaikit.counterfactual.pertcf.suggestions import far_points

_HITS, _MISSES, _PROBED = 2, 4, 8  # points that a round makes cheaper, extends, and probes with noise
_SURVIVAL = 0.5  # the share of its probes that an answer must survive
# Each failed probe adds to a hit's cost. Pushing a number one noise width further turns half the probes and costs at
# most `noise`, so at more than twice that rate the push is always worth making.
_FAILURE_COST = 3.0
_PATIENCE = 3  # rounds without a better answer
_BLIND_ROUNDS = 12  # rounds without any hit, which num_iter doesn't count
_SAMPLE = 1024  # reference rows, and random points, tried when nothing nearby hits
_FINE_SCAN_CELLS = 4_000_000  # on a wide table, the fine scan skips rungs to stay this small


def refined_search(space: Space, query: Query, settings: Settings) -> Search:
    """The path is the answers that the search held, in turn."""
    return _Refinement(space, query, settings).run()


class _Refinement:
    def __init__(self, space: Space, query: Query, settings: Settings) -> None:
        self.space, self.query, self.settings = space, query, settings
        self.ladders, self.starts = build_ladders(space, query, settings.change_cost)
        rungs, width = int(self.ladders.sizes.sum()), len(query.x)
        self.fine_stride = 1 + rungs * width // _FINE_SCAN_CELLS
        # Room for both scans and the rounds. A search that fills it makes do with what it has.
        levels = int(self.ladders.sizes[space.encoding.categorical].sum())
        self.pool = new_pool(levels + rungs // self.fine_stride + 60 * width + 8 * _SAMPLE, width)
        self.judged = 0
        self.answers: list[int] = []
        self.total = self.cap = np.inf  # the answer's cost, and what a point must beat to be worth trying

    def run(self) -> Search:
        ladders, pool = self.ladders, self.pool
        self._add(self.query.x[None])
        scanned = scan(ladders, pool, 0)
        self._add(self.starts)
        yield from self._judge()
        pool.expanded[0] = True
        moves = rank_moves(pool, *scanned)
        yield from self._probe()
        walk = greedy_walk(ladders, moves)
        admit(ladders, pool, walk, np.full(len(walk), -1), self.cap)

        rounds = blind = stale = 0
        while rounds < self.settings.num_iter and blind < _BLIND_ROUNDS and stale < _PATIENCE and self.cap > 0:
            tried, answers = self.judged, len(self.answers)
            hits = pool.reached[:tried] >= 0
            if hits.any():
                rounds += 1
            elif (blind := blind + 1) == 2:
                self._look_everywhere()
            fragile = (pool.survival[:tried] >= 0) & (pool.survival[:tried] < 1)
            misses = best_per_band(pool, (~hits | fragile) & ~pool.expanded[:tried], self.cap, _MISSES, False)
            held = np.array(self.answers[-1:], dtype=np.int64)
            expand(ladders, pool, moves, np.concatenate([held, cheapest_hits(ladders, pool, _HITS), misses]), self.cap)
            yield from self._judge()
            yield from self._probe()
            stale = stale + 1 if answers and answers == len(self.answers) else 0
        return self._answer()

    def _add(self, rows: FloatArray) -> None:
        admit(self.ladders, self.pool, rungs_of(self.ladders, rows), np.full(len(rows), -1), np.inf)

    def _judge(self) -> Stage:
        first, self.judged = self.judged, int(self.pool.size[0])
        return judge_from(self.ladders, self.pool, first)

    def _probe(self) -> Stage:
        """Try some hits below the cap under noise, and take the cheapest survivor as the answer."""
        pool, noise = self.pool, self.settings.noise
        unprobed = (pool.reached[: self.judged] >= 0) & (pool.survival[: self.judged] < 0)
        if noise:
            hits = best_per_band(pool, unprobed, self.cap, _PROBED, True)
            if len(hits):
                rows = rows_of(self.ladders.values, pool.points[hits])
                probes = self.space.distance.shift(rows[:, None], noise * self.space.probes)
                classes = (yield probes.reshape(-1, rows.shape[1])).classes.reshape(len(hits), -1)
                pool.survival[hits] = (classes == pool.reached[hits, None]).sum(axis=1) / classes.shape[1]
        else:
            hits = np.flatnonzero(unprobed & (pool.cost[: self.judged] < self.cap))
            pool.survival[hits] = 1
        hits = hits[pool.survival[hits] >= _SURVIVAL]
        if len(hits):
            totals = pool.cost[hits] + _FAILURE_COST * noise * (1 - pool.survival[hits])
            if (total := totals.min()) < self.total:
                self.answers.append(best := hits[totals.argmin()])
                fees = self.settings.change_cost * np.count_nonzero(pool.points[best] != self.ladders.home)
                self.total, self.cap = total, total - (pool.cost[best] - fees) / self.settings.coef**2

    def _look_everywhere(self) -> None:
        """Add a fine scan of single changes, more neighbours, and random points."""
        scan(self.ladders, self.pool, self.fine_stride)
        points = np.vstack(far_points(self.space, self.query, self.ladders, _SAMPLE))
        admit(self.ladders, self.pool, points, np.full(len(points), -1), np.inf)

    def _answer(self) -> Answer | None:
        pool, answers, note = self.pool, self.answers, ""
        if not answers:
            hits = np.flatnonzero(pool.reached[: self.judged] >= 0)
            if not len(hits):
                return None
            answers = [hits[np.lexsort((pool.cost[hits], -pool.survival[hits]))[0]]]
            note = f"Noise of {100 * self.settings.noise:g}% of range often undoes this. No firmer answer was found."
        path = rows_of(self.ladders.values, pool.points[answers])
        return Answer(path[-1], int(pool.reached[answers[-1]]), path, note)
