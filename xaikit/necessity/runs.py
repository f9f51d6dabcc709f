"""The values that a feature is tried at, and runs of them that give a row the same class."""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray

# The label of a run whose class only the estimator itself can tell.
UNSETTLED = -1


class Values(NamedTuple):
    """The distinct values of every feature of a table, end to end, each feature's in order and missing last."""

    value: FloatArray
    feature: np.ndarray
    before: IntArray  # how many cells of the table hold the earlier values, and then all values
    offsets: IntArray  # where each feature starts, and the end


class Runs(NamedTuple):
    """Each of one feature's values[start:stop] gives `row` the class `label`."""

    row: IntArray
    start: IntArray
    stop: IntArray
    label: IntArray


def values_of(table: FloatArray) -> Values:
    cells, new = np.sort(np.ascontiguousarray(table.T)), np.ones(table.shape[::-1], dtype=bool)
    new[:, 1:] = ~same(cells[:, 1:], cells[:, :-1])
    return _values(cells[new], np.append(np.flatnonzero(new), new.size), new.sum(axis=1))


def values_in(columns: list[tuple[FloatArray, IntArray]]) -> Values:
    """From each feature's distinct values and their counts."""
    values, counts = zip(*columns, strict=True)
    return _values(np.concatenate(values), np.concatenate([[0], *counts]).cumsum(), np.array(list(map(len, values))))


def _values(value: FloatArray, before: IntArray, sizes: IntArray) -> Values:
    feature = np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))).repeat(sizes)
    return Values(value, feature, before, np.append(0, sizes.cumsum()))


def places(values: Values, table: FloatArray) -> IntArray:
    """Where each cell of `table` lies among `values`; for one not there, its feature's next or else last value."""
    ranges = zip(values.offsets[:-1], values.offsets[1:], table.T, strict=True)
    return np.column_stack([start + values.value[start : end - 1].searchsorted(cells) for start, end, cells in ranges])


def every_value(rows: FloatArray, values: Values) -> Runs:
    """An unsettled run for each value that some cell holds, but the row's own."""
    row, place = np.nonzero(~same(rows[:, values.feature], values.value) & (np.diff(values.before) > 0))
    return Runs(row, place, place + 1, np.full(len(row), UNSETTLED))


def joined(runs: Runs, values: Values) -> Runs:
    """Neighbouring runs as one, so that memory grows with the boundaries crossed and not with the values tried."""
    opens = np.ones(len(runs.row), dtype=bool)
    opens[1:] = runs.start[1:] != runs.stop[:-1]
    for field in (runs.row, runs.label, values.feature[runs.start]):
        opens[1:] |= field[1:] != field[:-1]
    return Runs(runs.row[opens], runs.start[opens], runs.stop[np.roll(opens, -1)], runs.label[opens])


def same(a: FloatArray, b: FloatArray) -> BoolArray:
    return (a == b) | (np.isnan(a) & np.isnan(b))
