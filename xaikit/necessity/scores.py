"""Necessity and sufficiency: the choice between exact and sampled scores."""

from collections.abc import Hashable, Mapping
from functools import partial
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.attribution.result import explained_rows
from xaikit.batch import gather, map_rows
from xaikit.checks import number, whole_number
from xaikit.model import Model
from xaikit.necessity.result import Scores, rows_of_class
from xaikit.necessity.sets import CHUNK_CELLS, SCORES, Sets, read_sets, shared_sets

# Rows x features x classes that one pass of exact scores counts for.
_TALLY_CELLS = 10_000_000


def necessity_sufficiency(
    model: Model,
    X: Any,
    target: Any = None,
    n_perturbations: int | None = None,
    seed: int = 0,
    *,
    sets: Mapping[Hashable, Any] | None = None,
    budget: int = 10_000_000,
    confidence: float = 0.95,
    n_jobs: int | None = None,
) -> Scores:
    """How necessary and how sufficient each feature is for the prediction of each row of `X`.

    Necessity is the share of the feature's other values in the reference data that change the row's prediction.
    Sufficiency is the share of the differently predicted reference rows that get the row's prediction along with its
    value. With `target`, only rows predicted as that class are scored.

    `sets` scores groups of features in place of single ones. It maps a name to a list of features, or to a True/False
    table with each row's own members (see `top_features`).

    Scores are exact unless that needs more than `budget` predictions, which is rare for single features of linear
    models and trees. Then, or if `n_perturbations` is given, each comes from a sample of reference rows.
    """
    # These load numba.
    from xaikit.necessity.exact import exact_scores, within_budget
    from xaikit.necessity.hybrids import queries_by_content, score_sets, shuffled_donors
    from xaikit.necessity.sweeps import can_sweep

    seed, budget = whole_number("seed", seed, 0), whole_number("budget", budget)
    confidence = number("confidence", confidence, 0.5, 0.9999)
    draws = None if n_perturbations is None else whole_number("n_perturbations", n_perturbations)
    index, rows, classes = explained_rows(model, X, None, n_jobs=n_jobs)
    if sets is None:
        names = pd.Index(model.schema.names, name="feature", tupleize_cols=False)
        members = shared_sets(np.eye(len(names), dtype=bool), len(rows))
    else:
        members = read_sets(sets, model.schema, index)
        names = pd.Index(list(sets), name="set", tupleize_cols=False)
    given, places = pd.Series(classes, index=index), np.arange(len(rows) + 1)
    if target is not None:
        kept = rows_of_class(model, classes, target)
        places = places[np.append(kept, True)]
        index, rows, classes, members = index[kept], rows[kept], classes[kept], members.of_rows(kept)

    size, exact = len(model.encoded_reference), sets is None and draws is None
    if exact:
        swept = can_sweep(model, rows)
        exact = within_budget(model, rows[~swept], classes[~swept], budget)
    if not exact:
        draws, donors = draws or max(1, budget // (2 * members.chosen.size)), model.prepared(shuffled_donors, seed)
    sampled, block = draws is not None and draws < size, _block_rows(model, len(names), draws)
    # Workers take whole blocks if there are many or they are small, and otherwise split each one.
    outer, inner = (n_jobs, None) if len(rows) >= 8 * block or (sampled and block > 1) else (None, n_jobs)

    masks, chosen = members

    def count_exactly(_: slice, own: FloatArray, predicted: IntArray, own_swept: BoolArray) -> FloatArray:
        return exact_scores(model, own, predicted, own_swept, inner)

    def draw(_: slice, own: FloatArray, predicted: IntArray, own_sets: IntArray) -> FloatArray:
        assert draws
        queries = queries_by_content(own, predicted)
        measure = partial(score_sets, model, donors, Sets(masks, own_sets), queries=queries, draws=draws, n_jobs=inner)
        return np.array([measure(score=score) for score in SCORES])

    scores = np.empty((len(SCORES), len(rows), len(names)))

    def store(start: int, part: FloatArray) -> int:
        scores[:, start : start + block] = part
        return part.shape[1]

    def join(counts: list[int]) -> Scores:
        done = slice(sum(counts))
        necessity, sufficiency = scores[:, done]
        return Scores(
            necessity=pd.DataFrame(necessity, index=index[done], columns=names, copy=False),
            sufficiency=pd.DataFrame(sufficiency, index=index[done], columns=names, copy=False),
            target=None if target is None else model.classes[model.position(target)],
            n_perturbations=draws if sampled else None,
            budget=budget if n_perturbations is None else None,
            seed=seed,
            confidence=confidence,
            model=model,
            rows=rows[done],
            classes=classes[done],
            sets=members.of_rows(done),
            given=given.iloc[: places[len(necessity)]],
        )

    work, per_row = (count_exactly, swept) if exact else (draw, chosen)
    parts = map_rows(work, len(rows), block, rows, classes, per_row, n_jobs=outer, description="scores")
    return gather(map(store, count(0, block), parts), join)


def _block_rows(model: Model, n_sets: int, draws: int | None) -> int:
    """The rows that are scored together. The more work they share, the larger the block."""
    n_reference, width = model.encoded_reference.shape
    if draws is None:  # one pass over the reference rows serves the whole block
        return max(1, min(max(4 * n_reference, 20_000), _TALLY_CELLS // (width * len(model.classes))))
    if draws >= n_reference:  # all rows have the same donors, so equal hybrids of a set are predicted once
        return max(1, CHUNK_CELLS // (width * n_reference))
    return max(1, CHUNK_CELLS // (width * draws * n_sets))
