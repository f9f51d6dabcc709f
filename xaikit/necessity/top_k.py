"""How necessary and sufficient the first 1, 2, ... k features of a ranking are together."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.necessity.ranks import ranks_of
from xaikit.necessity.result import Scores
from xaikit.necessity.sets import SCORES, Sets, own_sets, shared_sets

# Random rankings per row. They share the draws of one ranking.
_RANDOM_RANKINGS = 5
# The search for the best ranking compares probabilities, which need fewer donors than decisions do.
_SEARCH_DRAWS = 10


class TopK(NamedTuple):
    """Each is indexed by score, row and size - 1; `rankings` first by ranking."""

    rankings: FloatArray
    random: FloatArray
    best: FloatArray


def score_top_k(
    scores: Scores, at: IntArray, importance: FloatArray, top_k: int, draws: int, seed: int, n_jobs: int | None
) -> TopK:
    """Score the rankings in `importance` (rankings x rows x features) on the rows `at` of `scores`."""
    from xaikit.necessity.hybrids import Queries, score_sets, shuffled_donors

    rng = np.random.default_rng([seed, 1])
    donors = scores.model.prepared(shuffled_donors, seed)
    # All rankings of a row meet the same donors and lots, so they differ only where their features do.
    # Rows draw independently, even equal rows, since the verdict takes them as its sample.
    queries = Queries(scores.rows[at], scores.classes[at], rng.integers(len(donors.order), size=len(at)))
    lots = rng.random(queries.rows.shape)
    given = [ranks_of(table, lots) for table in importance]
    shuffled = [rng.random(lots.shape).argsort(axis=1) for _ in range(_RANDOM_RANKINGS)]
    few_draws = draws if draws >= len(donors.order) else -(-draws // _RANDOM_RANKINGS)
    staggered = [queries._replace(starts=queries.starts + i * few_draws) for i in range(_RANDOM_RANKINGS)]

    parts = []
    for score in SCORES:
        measure = partial(score_sets, scores.model, donors, queries=queries, score=score, n_jobs=n_jobs)
        alone = np.nan_to_num(scores.local(score).to_numpy()[at])
        searched = _greedy_ranks(partial(measure, draws=_SEARCH_DRAWS, soft=True), alone, top_k)
        tried = _prefix_scores(partial(measure, draws=draws), [*given, searched, ranks_of(alone, lots)], top_k)
        random = [
            _prefix_scores(partial(measure, queries=later, draws=few_draws), [ranks], top_k)[0]
            for ranks, later in zip(shuffled, staggered, strict=True)
        ]
        parts.append((tried[: len(given)], np.mean(random, axis=0), tried.max(axis=0)))
    return TopK(*(np.stack(pair, axis=-3) for pair in zip(*parts, strict=True)))


def _prefix_scores(measure: Callable[[Sets], FloatArray], rankings: list[IntArray], top_k: int) -> FloatArray:
    """Rankings x rows x sizes."""
    masks = np.concatenate([ranks[:, None] <= np.arange(top_k)[:, None] for ranks in rankings], axis=1)
    return measure(own_sets(masks)).reshape(len(masks), len(rankings), top_k).swapaxes(0, 1)


def _greedy_ranks(measure: Callable[[Sets], FloatArray], alone: FloatArray, top_k: int) -> IntArray:
    """Add to each row's set, k times, the feature that moves the probability most. `alone` decides ties."""
    n_rows, width = alone.shape
    row, single = np.arange(n_rows), np.eye(width, dtype=bool)
    gain = np.nan_to_num(measure(shared_sets(single, n_rows)))
    # Later steps try a shortlist, so that the cost grows with the features once and not k times.
    candidates = np.lexsort((-alone, -gain))[:, : 3 * top_k]
    ranks = np.full(alone.shape, top_k)
    ranks[row, candidates[:, 0]] = 0
    candidates = candidates[:, 1:]
    for rank in range(1, top_k):
        masks: BoolArray = (ranks < top_k)[:, None] | single[candidates]
        best = np.nan_to_num(measure(own_sets(masks))).argmax(axis=1)
        ranks[row, candidates[row, best]] = rank
        candidates = candidates[np.arange(candidates.shape[1]) != best[:, None]].reshape(n_rows, -1)
    return ranks
