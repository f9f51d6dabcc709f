"""How many reference rows of one class a value wins over to another: the count behind exact sufficiency.

Counting takes a pass over those rows. For a model that can be swept, one pass at the knots serves all later queries.
"""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from xaikit.arrays import FloatArray, IntArray
from xaikit.model import Model
from xaikit.necessity.flips import Flips
from xaikit.necessity.hashing import distinct
from xaikit.necessity.knots import knots
from xaikit.necessity.runs import Runs, Values, places, same, values_of
from xaikit.structure import Structure

# Of a linear model, over all features and pairs of classes; and the changes of class at them that may be kept.
_MOST_KNOTS, _MOST_TURNS = 6_000_000, 12_000_000
_FEW_ROWS = 8  # whose values take less time to sweep than all the splits of trees


class Tally(NamedTuple):
    """The rows that each of `values` wins for each class, as a step function over class x len(values) + place."""

    values: Values
    steps: IntArray
    won: IntArray  # before the first step, and after each

    def at(self, classes: IntArray, place: IntArray) -> IntArray:
        return self.won[self.steps.searchsorted(classes[:, None] * len(self.values.value) + place, "right")]


class Table(NamedTuple):
    at_knots: Tally
    turning: csr_array | None  # for a linear model, knots x rows: whose class differs from that at the knot before


class UnlikeRows:
    """The distinct reference rows that are predicted as the class at `position`."""

    def __init__(self, model: Model, position: int) -> None:
        first, self.copies = model.prepared(_distinct_rows)
        self.rows = first[model.reference_classes[first] == position]  # their positions
        self.total = int(self.copies[self.rows].sum())
        self._asked = False
        self._turns_fit: bool | None = None
        self._table: Table | None = None

    def won(self, model: Model, rows: FloatArray, classes: IntArray, swept: bool, n_jobs: int | None) -> FloatArray:
        """For each cell of `rows`, how many get that row's class along with that value."""
        structure, won = model.structure if swept else None, np.full(rows.shape, np.nan)
        if structure and self._table_pays(model, structure, rows):
            self._table = self._table or self._tabulate(model, structure, n_jobs)
            won = self._look_up(model, structure, self._table, rows, classes)
        self._asked = True
        if (left := np.isnan(won).any(axis=1)).any():
            values = values_of(rows[left])
            tally = self._tally(model, _runs(model, Flips(values, structure), self.rows, n_jobs), values)
            won[left] = tally.at(classes[left], places(values, rows[left]))
        return won

    def expect_more(self, model: Model, rows: FloatArray) -> bool:
        """Note that calls are repeated. Returns whether a table would then answer for `rows`."""
        assert model.structure is not None
        self._asked = True
        return self._table_pays(model, model.structure, rows)

    def _table_pays(self, model: Model, structure: Structure, rows: FloatArray) -> bool:
        """From the second time on; for trees at once, if the rows' values meet most splits anyway."""
        if structure.of_trees:
            return self._asked or len(rows) >= _FEW_ROWS
        # Each cell makes about one row in as many as there are knots count again, and at twice the values.
        if not self._asked or 4 * rows.size > _knots_per_feature(model):
            return False
        if self._turns_fit is None:
            some = np.random.default_rng(0).choice(self.rows, min(len(self.rows), 500), replace=False)
            flips = model.prepared(knot_flips)
            turns = sum(_turns(runs, flips.values).shape[1] for runs in _runs(model, flips, some, None))
            self._turns_fit = turns / len(some) * len(self.rows) * len(model.classes) <= _MOST_TURNS
        return self._turns_fit

    def _tabulate(self, model: Model, structure: Structure, n_jobs: int | None) -> Table:
        flips, turns = model.prepared(knot_flips), []

        def noted(runs: Runs) -> Runs:
            turns.append(_turns(runs, flips.values))
            return runs

        parts = _runs(model, flips, self.rows, n_jobs)
        if structure.of_trees:
            return Table(self._tally(model, parts, flips.values), None)
        tally, cells = self._tally(model, map(noted, parts), flips.values), np.hstack(turns)
        shape = len(flips.values.value), len(self.copies)
        return Table(tally, csr_array((np.ones(cells.shape[1], dtype=bool), cells), shape))

    def _look_up(
        self, model: Model, structure: Structure, kept: Table, rows: FloatArray, classes: IntArray
    ) -> FloatArray:
        """NaN where the knots can't tell."""
        table, turning = kept
        place = places(table.values, rows)
        above, won = table.values.value[place], table.at(classes, place)
        between = rows < above
        between[:, list(structure.listed)] = False
        if turning is not None:
            between &= place > table.values.offsets[:-1]
            if len(among := np.unique(turning[place[between]].indices)):
                # Only these rows can answer otherwise at the value than at the knot above it, so try them at both.
                own = np.where(between, rows, above)
                values = values_of(np.vstack([own, above]))
                tally = self._tally(model, _runs(model, Flips(values, structure), among, None), values)
                won += tally.at(classes, places(values, own)) - tally.at(classes, places(values, above))
        return np.where(between | same(rows, above), won, np.nan)

    def _tally(self, model: Model, parts: Iterable[Runs], values: Values) -> Tally:
        size = len(values.value)
        changes = np.zeros(size * len(model.classes) + 1, np.int64)
        for runs in parts:
            np.add.at(changes, size * runs.label + runs.start, self.copies[runs.row])
            np.subtract.at(changes, size * runs.label + runs.stop, self.copies[runs.row])
        steps = np.flatnonzero(changes)
        return Tally(values, steps, np.append(0, changes[steps].cumsum()))


def _runs(model: Model, flips: Flips, at: IntArray, n_jobs: int | None) -> Iterator[Runs]:
    return flips.of(model, model.encoded_reference, at, model.reference_classes, n_jobs)


def _turns(runs: Runs, values: Values) -> np.ndarray:
    """The places and rows of the runs' ends, but for those at the ends of a feature."""
    ends, feature = np.append(runs.start, runs.stop), np.tile(values.feature[runs.start], 2)
    inner = (ends > values.offsets[feature]) & (ends < values.offsets[1:][feature])
    return np.array([ends[inner], np.tile(runs.row, 2)[inner]], dtype=np.int32)


def knot_flips(model: Model) -> Flips:
    return Flips(knots(model, _knots_per_feature(model)), model.structure)


def _distinct_rows(model: Model) -> tuple[IntArray, IntArray]:
    """The positions of the distinct reference rows; and at each such position, how often the row occurs."""
    first, copy_of = distinct(model.encoded_reference)
    return first, np.bincount(copy_of, minlength=len(copy_of))


def _knots_per_feature(model: Model) -> int:
    return max(2, min(20_000, _MOST_KNOTS // (len(model.schema) * len(model.classes) ** 2)))
