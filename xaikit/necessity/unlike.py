"""How many reference rows of one class a value wins over to another: the count behind exact sufficiency.

Counting takes a pass over those rows. For a model that can be swept, one pass at fixed values, the knots, serves all
later queries: between two knots, trees change nothing, and a linear model only rows whose class differs at the two.
"""

from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from xaikit.arrays import FloatArray, IntArray
from xaikit.model import Model
from xaikit.necessity.flips import Flips
from xaikit.necessity.hashing import distinct
from xaikit.necessity.runs import Runs, Values, places, same, values_in, values_of
from xaikit.structure import Structure, Trees

_MOST_KNOTS = 4_000_000  # of a linear model, over all features and classes
_FEW_ROWS = 8  # whose values take less time to sweep than all the splits of trees


class Tally(NamedTuple):
    """The rows that each of `values` wins for each class, as a step function over class x len(values) + place."""

    values: Values
    steps: IntArray
    won: IntArray  # before the first step, and after each

    def at(self, classes: IntArray, place: IntArray) -> IntArray:
        return self.won[self.steps.searchsorted(classes[:, None] * len(self.values.value) + place, "right")]


class UnlikeRows:
    """The distinct reference rows that are predicted as the class at `position`."""

    def __init__(self, model: Model, position: int) -> None:
        rows = np.ascontiguousarray(model.reference_of(position))
        first, _, self.copies = distinct(rows)
        self.rows = rows if len(first) == len(rows) else rows[first]
        self.position, self.total = position, len(rows)
        self._asked = False
        # The tally at the knots; and for a linear model knots x rows: whose class differs from that at the knot before.
        self._table: tuple[Tally, csr_array | None] | None = None

    def won(self, model: Model, rows: FloatArray, classes: IntArray, swept: bool, n_jobs: int | None) -> FloatArray:
        """For each cell of `rows`, how many get that row's class along with that value."""
        structure, won = model.structure if swept else None, np.full(rows.shape, np.nan)
        if structure and self._table_pays(model, structure, rows):
            won = self._look_up(model, structure, rows, classes, n_jobs)
        self._asked = True
        if (left := np.isnan(won).any(axis=1)).any():
            values = values_of(rows[left])
            tally = self._tally(self._runs(model, Flips(values, structure), n_jobs), values)
            won[left] = tally.at(classes[left], places(values, rows[left]))
        return won

    def _table_pays(self, model: Model, structure: Structure, rows: FloatArray) -> bool:
        """From the second time on; for trees at once, if the rows' values meet most splits anyway."""
        if structure.of_trees:
            return self._asked or len(rows) >= _FEW_ROWS
        # Each cell makes about one row in as many as there are knots count again, and at twice the values.
        return self._asked and 4 * rows.size <= _knots_per_feature(model)

    def _look_up(
        self, model: Model, structure: Structure, rows: FloatArray, classes: IntArray, n_jobs: int | None
    ) -> FloatArray:
        """NaN where the knots can't tell."""
        if self._table is None:
            knots = model.prepared(_knots)
            runs = self._runs(model, Flips(knots, structure), n_jobs)
            self._table = self._tally(runs, knots), None if structure.of_trees else self._turning(runs, knots)
        table, turning = self._table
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
                tally = self._tally(self._runs(model, Flips(values, structure), None, among), values)
                won += tally.at(classes, places(values, own)) - tally.at(classes, places(values, above))
        return np.where(between | same(rows, above), won, np.nan)

    def _runs(self, model: Model, flips: Flips, n_jobs: int | None, among: IntArray | None = None) -> Runs:
        rows = self.rows if among is None else self.rows[among]
        runs = flips.of(model, rows, np.full(len(rows), self.position), n_jobs)
        return runs if among is None else runs._replace(row=among[runs.row])

    def _tally(self, runs: Runs, values: Values) -> Tally:
        size, copies = len(values.value), self.copies[runs.row]
        cells = np.append(runs.start, runs.stop), np.tile(runs.label, 2)
        # A sparse matrix sorts and sums the changes in linear time, and keeps only the places that have some.
        changes = csr_array((np.append(copies, -copies), cells), (size + 1, runs.label.max(initial=0) + 1)).tocsc()
        steps = np.repeat(size * np.arange(changes.shape[1]), np.diff(changes.indptr)) + changes.indices
        return Tally(values, steps, np.append(0, changes.data.cumsum()))

    def _turning(self, runs: Runs, knots: Values) -> csr_array:
        cells = np.concatenate([runs.start, runs.stop], dtype=np.int32), np.tile(runs.row.astype(np.int32), 2)
        return csr_array((np.ones(len(cells[0]), dtype=bool), cells), (len(knots.value) + 1, len(self.rows)))


def _knots_per_feature(model: Model) -> int:
    return min(32_768, _MOST_KNOTS // (len(model.schema) * len(model.classes)))


def _knots(model: Model) -> Values:
    """Per feature: its levels; or the greatest value left of each split; or quantiles of its reference values."""
    structure, encoding, columns = model.structure, model.encoding, []
    assert structure is not None
    for j, present in enumerate(model.reference_columns):
        knots, is_number = present, j not in structure.listed and len(present) > 0
        if is_number and isinstance(trees := structure.form, Trees):
            cuts = trees.threshold[trees.feature == j]
            # The last knot lies well past the reference rows, unless that is more than trees can read, in float32.
            end = min(present[-1] + 100 * (present[-1] - present[0]), encoding.storable[1, j])
            end = end if end < 1e30 else present[-1]
            knots = np.sort(encoding.at_most(j, np.append(cuts[(encoding.storable[0, j] <= cuts) & (cuts < end)], end)))
        elif is_number:
            count = min(len(present), _knots_per_feature(model))
            knots = present[np.linspace(0, len(present) - 1, count).astype(np.intp)]
        # An estimator may refuse a missing value or a level that the reference rows don't have.
        columns.append(np.append(knots, [np.nan] * (len(present) < len(model.reference))))
    return values_in(columns)
