"""Exact scores of single features.

Both scores come from one question: which values of one feature change a row's class, and to what? Necessity asks it of
the explained rows with the reference values; sufficiency, of the reference rows with the explained rows' values.
"""

from collections.abc import Iterator

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.model import Model
from xaikit.necessity.flips import Flips
from xaikit.necessity.hashing import distinct
from xaikit.necessity.runs import Values, places, same, values_in, values_of
from xaikit.necessity.unlike import UnlikeRows


def predictions_needed(model: Model, rows: FloatArray, classes: IntArray) -> int:
    """At most how many rows the estimator must predict for `rows` that can't be swept."""
    if not len(rows):
        return 0
    count = len(distinct(rows)[0]) * len(model.prepared(_reference_values).value)
    for unlike, asking in _unlike_rows(model, classes):
        count += len(unlike.rows) * len(values_of(rows[asking]).value)
    return count


def exact_scores(model: Model, rows: FloatArray, classes: IntArray, swept: BoolArray, n_jobs: int | None) -> FloatArray:
    """Necessity and sufficiency, each rows x features. `swept` says which rows the structure can answer for."""
    scores = np.empty((2, *rows.shape))
    for sweep in set(swept.tolist()):
        part = swept == sweep
        scores[0, part] = _necessity(model, rows[part], classes[part], sweep, n_jobs)
        scores[1, part] = _sufficiency(model, rows[part], classes[part], sweep, n_jobs)
    return scores


def _necessity(model: Model, rows: FloatArray, classes: IntArray, swept: bool, n_jobs: int | None) -> FloatArray:
    flips = model.prepared(_reference_flips, swept)
    values, (first, copy_of, _) = flips.values, distinct(rows)
    rows = rows[first]
    runs = flips.of(model, rows, classes[first], n_jobs)
    cell = runs.row * rows.shape[1] + values.feature[runs.start]
    changed = np.bincount(cell, values.before[runs.stop] - values.before[runs.start], rows.size).reshape(rows.shape)
    own = places(values, rows)
    others = len(model.reference) - (values.before[own + 1] - values.before[own]) * same(values.value[own], rows)
    return (changed / np.maximum(others, 1))[copy_of]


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


def _reference_values(model: Model) -> Values:
    size, missing = len(model.reference), np.full(len(model.reference), np.nan)
    columns = model.reference_columns
    return values_in([cells if len(cells) == size else np.append(cells, missing[len(cells) :]) for cells in columns])


def _reference_flips(model: Model, swept: bool) -> Flips:
    return Flips(model.prepared(_reference_values), model.structure if swept else None)
