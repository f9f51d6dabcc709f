"""Exact scores of single features.

Both scores come from one question: which values of one feature change a row's class, and to what? Necessity asks it of
the explained rows with the reference values; sufficiency, of the reference rows with the explained rows' values.
"""

from collections.abc import Iterator
from itertools import count

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.model import Model
from xaikit.necessity.counting import counted_scores
from xaikit.necessity.flips import Flips
from xaikit.necessity.hashing import distinct
from xaikit.necessity.knots import knots
from xaikit.necessity.runs import places, same, values_in, values_of
from xaikit.necessity.unlike import UnlikeRows, knot_flips

# Counting beats a sweep up to so many rows; and a look-up, with its share of the table, up to so many steps.
_COUNTED_ROWS, _COUNTED_STEPS = 16, 5_000_000
_TABULATED_CELLS = 50_000_000  # past which a table so seldom fits that asking is not worth its passes
# The reference cells of a group of features, whose distinct values are tried together.
_GROUP_CELLS = 2_000_000
# Those values are kept for later calls while they and the reference rows take no more than this, or alone a tenth.
_KEPT_BYTES = 1_200_000_000


def within_budget(model: Model, rows: FloatArray, classes: IntArray, budget: int) -> bool:
    """Whether so many predictions are sure to do for `rows` that can't be swept."""
    if not len(rows):
        return True
    for unlike, asking in _unlike_rows(model, classes):
        budget -= len(unlike.rows) * len(values_of(rows[asking]).value)
    asked = len(distinct(rows)[0])
    for features in _groups(model):
        if budget >= 0:
            budget -= asked * int(np.count_nonzero(np.diff(_reference_flips(model, features, False).values.before)))
    return budget >= 0


def exact_scores(model: Model, rows: FloatArray, classes: IntArray, swept: BoolArray, n_jobs: int | None) -> FloatArray:
    """Necessity and sufficiency, each rows x features. `swept` says which rows the structure can answer for."""
    scores = np.empty((2, *rows.shape))
    for sweep in set(swept.tolist()):
        part = swept == sweep
        own, predicted = rows[part], classes[part]
        if sweep and _counting_pays(model, own, predicted):
            scores[:, part] = counted_scores(model, own, predicted)
        else:
            scores[0, part] = _necessity(model, own, predicted, sweep, n_jobs)
            scores[1, part] = _sufficiency(model, own, predicted, sweep, n_jobs)
    return scores


def _counting_pays(model: Model, rows: FloatArray, classes: IntArray) -> bool:
    """For a few rows of a linear model, unless that takes long, has been done before, and a table can replace it."""
    if model.structure is None or model.structure.of_trees or len(rows) > _COUNTED_ROWS:
        return False
    cells = model.encoded_reference.size
    if len(rows) * cells * (len(model.classes) - 1) <= _COUNTED_STEPS or cells > _TABULATED_CELLS:
        return True
    return next(model.prepared(_large_calls)) == 0 or not all(
        unlike.expect_more(model, rows[asking]) for unlike, asking in _unlike_rows(model, classes)
    )


def _large_calls(model: Model) -> Iterator[int]:
    return count()


def _necessity(model: Model, rows: FloatArray, classes: IntArray, swept: bool, n_jobs: int | None) -> FloatArray:
    (first, copy_of), shares, groups = distinct(rows), np.zeros(rows.shape), _groups(model)
    # In a large table it pays to learn first which features change anything.
    open_cells = _flipping(model, rows, first, classes, n_jobs) if swept and len(groups) > 1 else None
    for features in groups:
        at = first if open_cells is None else np.flatnonzero(open_cells[:, features].any(axis=1))
        if not len(at):
            continue
        flips = _reference_flips(model, features, swept)
        values, changed = flips.values, np.zeros(rows.shape)
        for runs in flips.of(model, rows, at, classes, n_jobs):
            cell = runs.row * rows.shape[1] + values.feature[runs.start]
            np.add.at(changed.ravel(), cell, (values.before[runs.stop] - values.before[runs.start]).astype(float))
        own = places(values, rows[at])
        equal = (values.before[own + 1] - values.before[own]) * same(values.value[own], rows[at])
        shares[at, features] = (changed[at] / np.maximum(len(model.encoded_reference) - equal, 1))[:, features]
    return shares[copy_of]


def _flipping(model: Model, rows: FloatArray, at: IntArray, classes: IntArray, n_jobs: int | None) -> BoolArray:
    """The cells of the rows `at` in which some value changes the class."""
    flips, found = model.prepared(_flips_at_ends), np.zeros(rows.shape, dtype=bool)
    for runs in flips.of(model, rows, at, classes, n_jobs):
        found[runs.row, flips.values.feature[runs.start]] = True
    return found


def _flips_at_ends(model: Model) -> Flips:
    of_trees = model.structure and model.structure.of_trees  # whose knots are the splits, however few are asked for
    return model.prepared(knot_flips) if of_trees else Flips(knots(model, 2), model.structure)


def _sufficiency(model: Model, rows: FloatArray, classes: IntArray, swept: bool, n_jobs: int | None) -> FloatArray:
    won, tried = np.zeros(rows.shape), np.zeros(len(rows))
    for unlike, asking in _unlike_rows(model, classes):
        won[asking] += unlike.won(model, rows[asking], classes[asking], swept, n_jobs)
        tried[asking] += unlike.total
    return won / np.where(tried > 0, tried, np.nan)[:, None]


def _unlike_rows(model: Model, classes: IntArray) -> Iterator[tuple[UnlikeRows, BoolArray]]:
    """One class of reference rows at a time, so that none is tried with values that only its own class asks about."""
    known = model.prepared(_unlike_by_class)
    for position, unlike in known.items():
        if (asking := classes != position).any():
            known[position] = unlike = unlike or UnlikeRows(model, position)
            yield unlike, asking


def _unlike_by_class(model: Model) -> dict[int, UnlikeRows | None]:
    """A place for each class that has reference rows, to be filled on first use."""
    return dict.fromkeys(np.flatnonzero(np.bincount(model.reference_classes)).tolist())


def _groups(model: Model) -> list[slice]:
    n_rows, width = model.encoded_reference.shape
    size = max(1, _GROUP_CELLS // n_rows)
    return [slice(start, start + size) for start in range(0, width, size)]


def _reference_flips(model: Model, features: slice, swept: bool) -> Flips:
    """Over the distinct reference values of `features`. Any other feature has one value, which counts for nothing."""
    kept, reference = model.prepared(_kept_flips), model.encoded_reference
    if (flips := kept.get((features.start, swept))) is None:
        columns = [(cell, np.zeros(1, np.int64)) for cell in reference[:1].T]
        columns[features] = [np.unique(column, return_counts=True) for column in reference.T[features]]
        flips = Flips(values_in(columns), model.structure if swept else None)
        size = sum(part.nbytes for held in [flips, *kept.values()] for part in held.values)
        if size <= max(_KEPT_BYTES - reference.nbytes, _KEPT_BYTES // 10):
            kept[features.start, swept] = flips
    return flips


def _kept_flips(model: Model) -> dict[tuple[int, bool], Flips]:
    return {}
