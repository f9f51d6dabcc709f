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
    return values_in(list(np.sort(np.ascontiguousarray(table.T))))


def values_in(columns: list[FloatArray]) -> Values:
    """From each feature's sorted cells."""
    firsts = [np.flatnonzero(np.append(True, ~same(cells[1:], cells[:-1]))) for cells in columns]
    counts, starts = list(map(len, firsts)), np.cumsum([0, *map(len, columns)])
    return Values(
        np.concatenate([cells[first] for cells, first in zip(columns, firsts, strict=True)]),
        np.arange(len(columns), dtype=np.min_scalar_type(len(columns))).repeat(counts),
        np.concatenate([*(start + first for start, first in zip(starts, firsts, strict=False)), starts[-1:]]),
        np.cumsum([0, *counts]),
    )


def places(values: Values, table: FloatArray) -> IntArray:
    """Where each cell of `table` lies among `values`; for one not there, its feature's next or else last value."""
    ranges = zip(values.offsets[:-1], values.offsets[1:], table.T, strict=True)
    return np.column_stack([start + values.value[start : end - 1].searchsorted(cells) for start, end, cells in ranges])


def every_value(rows: FloatArray, values: Values) -> Runs:
    """An unsettled run for each value but the row's own."""
    row, place = np.nonzero(~same(rows[:, values.feature], values.value))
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
