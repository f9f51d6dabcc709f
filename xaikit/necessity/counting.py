"""Exact scores of a few rows under a linear model, counted in one pass down the reference columns.

A sweep first sorts the columns and lists runs of values, which only pays for many rows.
"""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray, read_only_columns, row_blocks
from xaikit.compiled import compiled, inner_loop
from xaikit.model import Model
from xaikit.necessity.sweeps.shared import Found, as_array
from xaikit.structure import Linear, Structure

_BLOCK = 2048  # reference rows, whose numbers stay in the cache
_SPAN_CELLS = 4_000_000  # between two calls of the estimator, which may have to settle them all
_NECESSITY, _SUFFICIENCY, _EQUAL = range(3)

Line = tuple[FloatArray, float, float]  # effects, as cells times a slope; and the effect where a cell is missing


class Terms(NamedTuple):
    """A `Linear` form with its tables end to end, and a last class that nothing affects."""

    slopes: FloatArray
    missing: FloatArray
    tables: FloatArray  # listed values x classes
    listed: FloatArray
    offsets: IntArray  # where each feature's listed values start, and the end
    numeric: BoolArray


class Scored(NamedTuple):
    columns: FloatArray
    classes: IntArray
    scores: FloatArray  # classes x rows
    room: FloatArray  # for rounding, which grows with the terms of the sum


class Reference(NamedTuple):
    terms: Terms
    rows: Scored
    class_sizes: IntArray
    least: FloatArray  # features x classes: bounds on the effects in these rows
    most: FloatArray


class Query(NamedTuple):
    values: FloatArray
    position: int  # of its class
    bases: FloatArray  # per score, features x classes: what it brings to a hybrid's scores
    rooms: FloatArray  # per score and feature
    may_flip: BoolArray  # per feature


def counted_scores(model: Model, rows: FloatArray, classes: IntArray) -> FloatArray:
    """Necessity and sufficiency, each rows x features."""
    reference, size = model.prepared(_reference), len(model.encoded_reference)
    # The hybrids that get the row's class, per score; and the reference cells that equal the row's.
    counts = np.zeros((len(rows), 3, rows.shape[1]), np.int64)
    for row, position, own in zip(rows, classes, counts, strict=True):
        query = _query(model, reference, row, int(position))
        for span in row_blocks(model.encoded_reference.shape, _SPAN_CELLS):
            doubtful = _count(reference.terms, reference.rows, query, span.start, min(span.stop, size), own)
            for part in row_blocks((len(doubtful), len(row)), _SPAN_CELLS) if len(doubtful) else ():
                _settle(model, query, doubtful[part], own)
    unlike = size - reference.class_sizes[classes, None]
    necessity = (size - counts[:, _NECESSITY]) / np.maximum(size - counts[:, _EQUAL], 1)
    return np.array([necessity, counts[:, _SUFFICIENCY] / np.where(unlike > 0, unlike, np.nan)])


def _linear(model: Model) -> tuple[Structure, Linear]:
    assert model.structure is not None and isinstance(model.structure.form, Linear)
    return model.structure, model.structure.form


def _reference(model: Model) -> Reference:
    structure, form = _linear(model)
    listed = [structure.listed.get(j, np.zeros(0)) for j in range(len(form.slopes))]
    tables = np.vstack([form.slopes[:0], *(form.tables[j] for j in sorted(form.tables))])
    offsets = np.cumsum([0, *map(len, listed)])
    slopes, missing, tables = (np.c_[part, np.zeros(len(part))] for part in (form.slopes, form.missing, tables))
    terms = Terms(slopes, missing, tables, np.concatenate(listed), offsets, model.encoding.numeric)
    classes = model.reference_classes
    scores = np.repeat((form.bias + structure.offsets)[:, None], len(classes), axis=1)
    columns, sizes = read_only_columns(model.encoded_reference), np.zeros(len(classes))
    _add_up(terms, columns, scores, sizes)
    ends = np.array([*(model.reference_range[:, :, None] * form.slopes), form.missing])
    for j, table in form.tables.items():
        ends[:2, j] = table.min(axis=0), table.max(axis=0)
    rows = Scored(columns, classes, scores, structure.tolerance * (1 + sizes / 100))
    class_sizes = np.bincount(classes, minlength=len(scores))
    return Reference(terms, rows, class_sizes, np.fmin.reduce(ends), np.fmax.reduce(ends))


def _query(model: Model, reference: Reference, row: FloatArray, position: int) -> Query:
    structure, form = _linear(model)
    effects = form.row_effects(structure.coded(row[None])[0])[:, 0].T
    rest = form.bias + structure.offsets + effects.sum(axis=0) - effects
    sizes = np.abs(effects).sum(axis=1)
    rooms = structure.tolerance / 100 * np.array([np.full(len(row), sizes.sum()), sizes])
    # No value does worse than giving the row's class its least effect, and a rival its greatest.
    least, most = rest + reference.least, rest + reference.most
    lead = least[:, position] - np.delete(most, position, axis=1).max(axis=1)
    room = rooms[_NECESSITY] + structure.tolerance * (1 + (np.abs(least) + np.abs(most)).sum(axis=1) / 100)
    return Query(row.copy(), position, np.ascontiguousarray([rest, effects]), rooms, ~(lead > room))


def _settle(model: Model, query: Query, doubtful: IntArray, counts: IntArray) -> None:
    score, j, i, _ = doubtful.T
    borrowed = (np.arange(len(query.values)) == j[:, None]) == (score == _NECESSITY)[:, None]
    kept = model.classify(np.where(borrowed, model.encoded_reference[i], query.values)) == query.position
    np.add.at(counts, (score, j), kept)


@compiled
def _add_up(terms: Terms, columns: FloatArray, scores: FloatArray, sizes: FloatArray) -> None:
    spare = np.empty(_BLOCK)
    for top in range(0, len(sizes), _BLOCK):
        for j in range(len(columns)):
            for c in range(len(scores)):
                line = _line(terms, j, columns[j, top : top + _BLOCK], c, len(scores), spare)
                _add(line, scores[c, top:], sizes[top:])


@inner_loop
def _add(line: Line, scores: FloatArray, sizes: FloatArray) -> None:
    cells, slope, missing = line
    for b in range(len(cells)):
        effect = missing if np.isnan(cells[b]) else slope * cells[b]
        scores[b] += effect
        sizes[b] += abs(effect)


@compiled
def _line(terms: Terms, j: int, cells: FloatArray, k: int, c: int, spare: FloatArray) -> Line:
    """What feature `j` adds to the lead of class `k` over `c`. A listed feature's effects go into `spare`."""
    first, stop, missing = terms.offsets[j], terms.offsets[j + 1], terms.missing[j, k] - terms.missing[j, c]
    if first == stop:
        return cells, terms.slopes[j, k] - terms.slopes[j, c], missing
    listed, table = terms.listed[first:stop], terms.tables[first:stop]
    for b, cell in enumerate(cells):
        if np.isnan(cell):
            spare[b] = cell
        else:
            place = np.uint64(np.searchsorted(listed, cell) if terms.numeric[j] else int(cell))
            spare[b] = table[place, k] - table[place, c]
    return spare[: len(cells)], 1.0, missing


@compiled
def _count(terms: Terms, rows: Scored, query: Query, start: int, stop: int, counts: IntArray) -> IntArray:
    """Add to `counts`, and return the hybrids that are too close to call: their score, feature and reference row."""
    doubtful: Found = [(0, 0, 0, 0) for _ in range(0)]
    k, n_classes = query.position, len(rows.scores)
    gaps, leads, spare = np.zeros((2, n_classes, _BLOCK)), np.empty(_BLOCK), np.empty(_BLOCK)
    for top in range(start, stop, _BLOCK):
        end = min(top + _BLOCK, stop)
        classes, room = rows.classes[top:end], rows.room[top:end]
        for c in range(n_classes):
            _fill_gaps(rows.scores[k, top:end], rows.scores[c, top:end], classes, k, gaps[_SUFFICIENCY, c])
        for j in range(len(query.values)):
            column = rows.columns[j, top:end]
            if query.may_flip[j]:
                counts[_EQUAL, j] += _count_equal(column, query.values[j])
            else:
                counts[_NECESSITY, j] += end - top
            for score in range(_NECESSITY if query.may_flip[j] else _SUFFICIENCY, _SUFFICIENCY + 1):
                base, more_room, sure, possible = query.bases[score, j], query.rooms[score, j], 0, 0
                for rival in range(n_classes - 1):
                    c = rival + (rival >= k)
                    # Necessity adds the reference cell's effect to the row's; sufficiency takes it from its own row's.
                    plus, minus = (k, c) if score == _NECESSITY else (c, k)
                    line = _line(terms, j, column, plus, minus, spare)
                    sure, possible = _lower(leads, rival == 0, line, gaps[score, c], base[k] - base[c], room, more_room)
                counts[score, j] += sure
                for b in range(end - top if possible > sure else 0):
                    if not abs(leads[b]) > room[b] + more_room and (score == _NECESSITY or classes[b] != k):
                        doubtful.append((score, j, top + b, 0))
    return as_array(doubtful)


@inner_loop
def _fill_gaps(own: FloatArray, rival: FloatArray, classes: IntArray, k: int, gaps: FloatArray) -> None:
    """A row that has class `k` already can't be won for it."""
    for b in range(len(classes)):
        gaps[b] = own[b] - rival[b] if classes[b] != k else -np.inf


@inner_loop
def _lower(
    leads: FloatArray, fresh: bool, line: Line, gaps: FloatArray, shift: float, room: FloatArray, more_room: float
) -> tuple[int, int]:
    """Lower `leads` to those over one more rival. Returns how many are surely positive, and how many may be."""
    cells, slope, missing = line
    sure = possible = 0
    for b in range(len(cells)):
        lead = gaps[b] + shift + (missing if np.isnan(cells[b]) else slope * cells[b])
        leads[b] = lead = lead if fresh or lead < leads[b] else leads[b]
        sure += lead > room[b] + more_room
        possible += not lead < -(room[b] + more_room)
    return sure, possible


@inner_loop
def _count_equal(cells: FloatArray, value: float) -> int:
    count = 0
    for b in range(len(cells)):
        count += (cells[b] == value) | (np.isnan(cells[b]) & np.isnan(value))
    return count
