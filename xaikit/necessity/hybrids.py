"""Scores of feature sets on any model, by asking it about hybrids of a row and a reference row, the donor.

For necessity a hybrid takes the set from the donor and the rest from the row; for sufficiency, the other way round.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray, IntArray, read_only_columns
from xaikit.batch import map_rows
from xaikit.compiled import compiled, inner_loop
from xaikit.model import Model
from xaikit.necessity.hashing import Bits, cell_hash, first_copy, row_hashes
from xaikit.necessity.runs import same
from xaikit.necessity.sets import CHUNK_CELLS, Score, Sets

_MOSTLY = 15 / 16


class Exceptions(NamedTuple):
    """For each column that mostly holds one value, the places in the donors' order where it holds another.

    Leaping to them keeps a nearly constant column from costing a pass over the reference rows per query.
    """

    usual: FloatArray  # infinite for any other column
    places: IntArray  # rising within a column, and closed by the number of donors
    offsets: IntArray


class Donors(NamedTuple):
    """The reference rows in a seeded order. A sample is the next suitable rows from a starting place."""

    order: IntArray
    classes: FloatArray  # as a table with one column
    in_features: Exceptions
    in_class: Exceptions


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
    order = np.random.default_rng(seed).permutation(len(model.encoded_reference))
    classes = model.reference_classes.astype(float)[:, None]
    return Donors(order, classes, _exceptions(model.encoded_reference, order), _exceptions(classes, order))


def _exceptions(table: FloatArray, order: IntArray) -> Exceptions:
    sample = np.sort(table[order[:256]], axis=0)
    usual = sample[len(sample) // 2]
    usual = np.where(same(sample, usual).mean(axis=0) > _MOSTLY, usual, np.inf)
    places = [
        np.append(np.flatnonzero(~same(column, value)[order]) if value != np.inf else order[:0], len(order))
        for column, value in zip(table.T, usual, strict=True)
    ]
    return Exceptions(usual, np.concatenate(places), np.cumsum([0, *map(len, places)]))


def queries_by_content(rows: FloatArray, classes: IntArray) -> Queries:
    """Each row starts where its values say, so that it gets the same donors alone as in a batch."""
    hashes = pd.util.hash_pandas_object(pd.DataFrame(rows), index=False).to_numpy()
    return Queries(rows, classes, (hashes >> np.uint64(2)).astype(np.int64))


def hybrids(
    model: Model, donors: Donors, queries: Queries, masks: BoolArray, score: Score, draws: int
) -> tuple[FloatArray, IntArray, IntArray, IntArray]:
    """The distinct hybrids of query i over `masks[i]`; then, per draw, its hybrid, its query and its reference row."""
    # A donor must differ from the row: in the set for necessity, in class for sufficiency.
    if score == "necessity":
        table, exceptions, own, compared = model.encoded_reference, donors.in_features, queries.rows, masks
    else:
        table, exceptions, own = donors.classes, donors.in_class, queries.classes[:, None].astype(float)
        compared = np.ones(own.shape, dtype=bool)
    wishes = np.ascontiguousarray(own), np.ascontiguousarray(compared), queries.starts, min(draws, len(table))
    query, donor = _pick(read_only_columns(table), donors.order, exceptions, *wishes)
    used, drawn = pd.factorize(donor)
    sides = _side(queries.rows, query), _side(model.encoded_reference[drawn], used)
    base, patch = sides if score == "necessity" else sides[::-1]
    pairs = Pairs(query, np.flatnonzero(masks) % masks.shape[1], np.append(0, masks.sum(axis=1).cumsum()))
    distinct, hybrid = np.empty((len(query), masks.shape[1])), np.empty_like(query)
    count = _cross(base, patch, pairs, np.full(6 * len(query), -1, np.int32), distinct.view(np.uint64), hybrid)
    return distinct[:count], hybrid, query, donor


def _side(rows: FloatArray, used: IntArray) -> Side:
    bits = np.ascontiguousarray(rows).view(np.uint64)
    return Side(bits, row_hashes(read_only_columns(rows)), used)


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
        distinct, hybrid, query, _ = hybrids(model, donors, asked, sets.masks[chosen], score, draws)
        own = asked.classes[query]
        kept = model.probabilities(distinct)[hybrid, own] if soft else model.quick_classes(distinct)[hybrid] == own
        hits = np.bincount(query, 1 - kept if score == "necessity" else kept, len(row))
        count = np.bincount(query, minlength=len(row))
        return np.divide(hits, count, out=np.full(len(row), 0.0 if score == "necessity" else np.nan), where=count > 0)

    chunk = max(1, CHUNK_CELLS // (width * min(draws, len(donors.order))))
    scores = np.concatenate(list(map_rows(work, len(tasks), chunk, n_jobs=n_jobs, description=score)))
    return scores[task_of].reshape(sets.chosen.shape)


@compiled
def _same(a: float, b: float) -> bool:
    return a == b or (np.isnan(a) and np.isnan(b))


@compiled
def _pick(
    columns: FloatArray,
    order: IntArray,
    exceptions: Exceptions,
    rows: FloatArray,
    compared: BoolArray,
    starts: IntArray,
    draws: int,
) -> tuple[IntArray, IntArray]:
    """For each row, the first `draws` donors from its start that differ from it in a column of `compared`."""
    size, count = len(order), 0
    query, donor = np.empty(len(rows) * draws, np.int64), np.empty(len(rows) * draws, np.int64)
    for i in range(len(rows)):
        members = np.flatnonzero(compared[i])
        place, passed, full = starts[i] % size, 0, count + draws
        while passed < size and count < full:
            step = size - place
            for j in members:
                if not _same(columns[j, order[place]], rows[i, j]):
                    query[count], donor[count] = i, order[place]
                    count, step = count + 1, 1
                    break
                step = min(step, _next_exception(exceptions, j, place, rows[i, j]) - place)
            passed += step
            place = place + step if place + step < size else 0
    return query[:count], donor[:count]


@inner_loop
def _next_exception(exceptions: Exceptions, j: np.intp, place: int, value: float) -> int:
    """The first place after this one where column `j` may hold another value."""
    if not _same(value, exceptions.usual[j]):
        return place + 1
    places = exceptions.places[exceptions.offsets[j] : exceptions.offsets[j + 1]]
    return int(places[np.searchsorted(places, place)])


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
