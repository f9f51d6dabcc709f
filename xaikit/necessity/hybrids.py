"""Scores of feature sets on any model, by asking it about hybrids of a row and a reference row, the donor.

For necessity a hybrid takes the set from the donor and the rest from the row; for sufficiency, the other way round.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.batch import map_rows
from xaikit.compiled import compiled, inner_loop
from xaikit.model import Model
from xaikit.necessity.hashing import Bits, cell_hash, first_copy, row_hashes
from xaikit.necessity.sets import CHUNK_CELLS, Score, Sets


class Donors(NamedTuple):
    """The reference rows in a seeded order. A sample is the next suitable rows from a starting place."""

    order: IntArray
    rows: FloatArray  # with the predicted class as a last column
    repeats: np.ndarray  # for how many rows from here on each column keeps its value
    hashes: Bits


class Queries(NamedTuple):
    rows: FloatArray
    classes: IntArray
    starts: IntArray


class Side(NamedTuple):
    """One parent of each hybrid: `rows[used]`, as bits, so that missing equals missing."""

    rows: Bits
    hashes: Bits
    used: IntArray


class Pairs(NamedTuple):
    """Each hybrid's query, whose set is `members[offsets[query] : offsets[query + 1]]`."""

    query: IntArray
    members: IntArray
    offsets: IntArray


def shuffled_donors(model: Model, seed: int) -> Donors:
    order = np.random.default_rng(seed).permutation(len(model.reference))
    rows, place = np.empty((len(order), len(model.schema) + 1)), np.empty_like(order)
    place[order] = np.arange(len(order))
    rows[place, :-1], rows[place, -1] = model.encoded_reference, model.reference_classes
    return Donors(order, rows, _repeats(rows), row_hashes(rows, rows.shape[1] - 1))


def queries_by_content(rows: FloatArray, classes: IntArray) -> Queries:
    """Each row starts where its values say, so that it gets the same donors alone as in a batch."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(rows), index=False).to_numpy()
    return Queries(rows, classes, (hashes >> np.uint64(2)).astype(np.int64))


def hybrids(
    donors: Donors, queries: Queries, masks: BoolArray, score: Score, draws: int
) -> tuple[FloatArray, IntArray, IntArray, IntArray]:
    """The distinct hybrids of query i over `masks[i]`; then, per draw, its hybrid, its query and its donor."""
    necessity = score == "necessity"
    # A donor must differ from the row: in the set for necessity, in class for sufficiency.
    must_differ = np.column_stack([masks & necessity, np.full(len(masks), not necessity)])
    rows = np.ascontiguousarray(np.column_stack([queries.rows, queries.classes]))
    query, donor = _pick(donors, rows, np.ascontiguousarray(must_differ), queries.starts, min(draws, len(donors.rows)))
    sides = [
        Side(rows.view(np.uint64), row_hashes(rows, rows.shape[1] - 1), query),
        Side(donors.rows.view(np.uint64), donors.hashes, donor),
    ]
    base, patch = sides if necessity else sides[::-1]
    pairs = Pairs(query, np.flatnonzero(masks) % masks.shape[1], np.append(0, masks.sum(axis=1).cumsum()))
    distinct, hybrid = np.empty((len(query), masks.shape[1])), np.empty_like(query)
    count = _cross(base, patch, pairs, np.full(6 * len(query), -1, np.int32), distinct.view(np.uint64), hybrid)
    return distinct[:count], hybrid, query, donor


def score_sets(
    model: Model,
    donors: Donors,
    sets: Sets,
    *,
    queries: Queries,
    score: Score,
    draws: int,
    soft: bool = False,
    n_jobs: int | None = None,
) -> FloatArray:
    """Rows x sets, each from at most `draws` donors. `soft` averages probabilities in place of decisions."""
    n_rows, width = queries.rows.shape
    # Sorted by set, so that equal hybrids of different rows meet in one chunk.
    tasks, task_of = np.unique(sets.chosen * n_rows + np.arange(n_rows)[:, None], return_inverse=True)

    def work(part: slice) -> FloatArray:
        chosen, row = np.divmod(tasks[part], n_rows)
        asked = Queries(queries.rows[row], queries.classes[row], queries.starts[row])
        distinct, hybrid, query, _ = hybrids(donors, asked, sets.masks[chosen], score, draws)
        own = asked.classes[query]
        kept = model.probabilities(distinct)[hybrid, own] if soft else model.classify(distinct)[hybrid] == own
        hits = np.bincount(query, 1 - kept if score == "necessity" else kept, len(row))
        count = np.bincount(query, minlength=len(row))
        return np.divide(hits, count, out=np.full(len(row), 0.0 if score == "necessity" else np.nan), where=count > 0)

    chunk = max(1, CHUNK_CELLS // (width * min(draws, len(donors.rows))))
    scores = np.concatenate(list(map_rows(work, len(tasks), chunk, n_jobs=n_jobs, description=score)))
    return scores[task_of].reshape(sets.chosen.shape)


@compiled
def _same(a: float, b: float) -> bool:
    return a == b or (np.isnan(a) and np.isnan(b))


@compiled
def _repeats(rows: FloatArray) -> np.ndarray:
    repeats = np.ones(rows.shape, np.int32)
    for i in range(len(rows) - 2, -1, -1):
        for j in range(rows.shape[1]):
            if _same(rows[i, j], rows[i + 1, j]):
                repeats[i, j] += repeats[i + 1, j]
    return repeats


@compiled
def _pick(
    donors: Donors, rows: FloatArray, must_differ: BoolArray, starts: IntArray, draws: int
) -> tuple[IntArray, IntArray]:
    """For each row, the first `draws` donors from its start that differ from it in a column of `must_differ`."""
    size, count = len(donors.rows), 0
    query, donor = np.empty(len(rows) * draws, np.int64), np.empty(len(rows) * draws, np.int64)
    for i in range(len(rows)):
        columns = np.flatnonzero(must_differ[i])
        place, passed, full = starts[i] % size, 0, count + draws
        while passed < size and count < full:
            # Leap over equal donors, or a nearly constant column would cost a pass over the reference per row.
            step = size - place
            for j in columns:
                if not _same(donors.rows[place, j], rows[i, j]):
                    query[count], donor[count] = i, place
                    count, step = count + 1, 1
                    break
                step = min(step, donors.repeats[place, j])
            passed += step
            place = place + step if place + step < size else 0
    return query[:count], donor[:count]


@inner_loop
def _cross(base: Side, patch: Side, pairs: Pairs, slots: np.ndarray, distinct: Bits, hybrid: IntArray) -> int:
    """Write the distinct hybrids, and which of them each pair gives. The hash table `slots` finds repeats."""
    width, count = distinct.shape[1], 0
    for pair in range(len(hybrid)):
        kept, given, row = base.rows[base.used[pair]], patch.rows[patch.used[pair]], distinct[count]
        for j in range(width):
            row[j] = kept[j]
        code = base.hashes[base.used[pair]]
        for member in range(pairs.offsets[pairs.query[pair]], pairs.offsets[pairs.query[pair] + 1]):
            j = pairs.members[member]
            row[j] = given[j]
            code += cell_hash(given[j], j) - cell_hash(kept[j], j)
        hybrid[pair] = first_copy(slots, distinct, count, code)
        count += hybrid[pair] == count
    return count
