"""How many reference rows of one class a value wins over to another: the count behind exact sufficiency.

Counting takes a pass over those rows. For a model that can be swept, one pass at fixed values, the knots, serves all
later queries: between two knots, trees change nothing, and a linear model only rows whose class differs at the two.
"""

from typing import Any, NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.model import Model
from xaikit.necessity.flips import Flips
from xaikit.necessity.hashing import distinct
from xaikit.necessity.runs import Runs, Values, places, same, values_in, values_of
from xaikit.structure import Structure, Trees

_LINEAR_KNOTS = 32_768  # per feature
_FEW_ROWS = 8  # whose values take less time to sweep than all the splits of trees


class Table(NamedTuple):
    knots: Values
    won: FloatArray  # classes x knots
    turning: Any  # for a linear model, sparse knots x rows: the rows whose class differs from that at the knot before


class UnlikeRows:
    """The distinct reference rows that are predicted as the class at `position`."""

    def __init__(self, model: Model, position: int) -> None:
        rows = np.ascontiguousarray(model.reference_of(position))
        first, _, self.copies = distinct(rows)
        self.rows = rows if len(first) == len(rows) else rows[first]
        self.position, self.total = position, len(rows)
        self._asked = False
        self._table: Table | None = None

    def won(self, model: Model, rows: FloatArray, classes: IntArray, swept: bool, n_jobs: int | None) -> FloatArray:
        """For each cell of `rows`, how many get that row's class along with that value."""
        structure, won = model.structure if swept else None, np.full(rows.shape, np.nan)
        again, self._asked = self._asked, True
        # A table pays from the second call on, or for trees at once if the rows' values meet most splits anyway.
        # The more cells, the more rows a linear model must count again.
        for_trees, for_linear = again or len(rows) >= _FEW_ROWS, again and 4 * rows.size <= _LINEAR_KNOTS
        if structure and (for_trees if structure.of_trees else for_linear):
            self._table = self._table or self._tabulate(model, structure, n_jobs)
            won = self._look_up(model, structure, self._table, rows, classes)
        if (left := np.isnan(won).any(axis=1)).any():
            won[left] = self._count(model, structure, slice(None), rows[left], classes[left], n_jobs)
        return won

    def _count(
        self,
        model: Model,
        structure: Structure | None,
        among: Any,
        rows: FloatArray,
        classes: IntArray,
        n_jobs: int | None,
    ) -> FloatArray:
        values = values_of(rows)
        return self._try(model, structure, among, values, n_jobs)[1][classes[:, None], places(values, rows)]

    def _try(
        self, model: Model, structure: Structure | None, among: Any, values: Values, n_jobs: int | None
    ) -> tuple[Runs, FloatArray]:
        """The runs that change the class of the rows `among`, and classes x values: how many rows each value wins."""
        rows, shape = self.rows[among], (len(model.classes), len(values.value) + 1)
        runs = Flips(values, structure).of(model, rows, np.full(len(rows), self.position), n_jobs)
        opened, closed = (
            np.bincount(runs.label * shape[1] + end, self.copies[among][runs.row], shape[0] * shape[1])
            for end in (runs.start, runs.stop)
        )
        return runs, (opened - closed).reshape(shape).cumsum(axis=1, dtype=float)

    def _tabulate(self, model: Model, structure: Structure, n_jobs: int | None) -> Table:
        knots = model.prepared(_knots)
        runs, won = self._try(model, structure, slice(None), knots, n_jobs)
        if structure.of_trees:
            return Table(knots, won, None)
        from scipy.sparse import csr_array

        ends = np.concatenate([runs.start, runs.stop], dtype=np.int32), np.tile(runs.row.astype(np.int32), 2)
        return Table(knots, won, csr_array((np.ones(len(ends[0]), dtype=bool), ends), (won.shape[1], len(self.rows))))

    def _look_up(
        self, model: Model, structure: Structure, table: Table, rows: FloatArray, classes: IntArray
    ) -> FloatArray:
        """NaN where the knots can't tell."""
        knots, place = table.knots, places(table.knots, rows)
        above, won = knots.value[place], table.won[classes[:, None], place]
        between: BoolArray = rows < above
        between[:, list(structure.listed)] = False
        if table.turning is not None:
            between &= place > knots.offsets[:-1]
            if len(turning := np.unique(table.turning[place[between]].indices)):
                both = np.vstack([np.where(between, rows, above), above])
                counts = self._count(model, structure, turning, both, np.tile(classes, 2), None)
                won += counts[: len(rows)] - counts[len(rows) :]
        return np.where(between | same(rows, above), won, np.nan)


def _knots(model: Model) -> Values:
    """Per feature: its levels; or the greatest value left of each split; or quantiles of its reference values."""
    structure, encoding, columns = model.structure, model.encoding, []
    assert structure is not None
    for j, present in enumerate(model.reference_columns):
        knots, is_number = present, j not in structure.listed and len(present) > 0
        if is_number and isinstance(trees := structure.form, Trees):
            cuts = trees.threshold[trees.feature == j]
            # The last knot lies far past the reference rows, though within the range on which the splits were read.
            end = min(present[-1] + 100 * (present[-1] - present[0]), encoding.storable[1, j])
            knots = np.sort(encoding.at_most(j, np.append(cuts[(encoding.storable[0, j] <= cuts) & (cuts < end)], end)))
        elif is_number:
            knots = present[np.linspace(0, len(present) - 1, min(len(present), _LINEAR_KNOTS)).astype(np.intp)]
        # An estimator may refuse a missing value or a level that the reference rows don't have.
        columns.append(np.append(knots, [np.nan] * (len(present) < len(model.reference))))
    return values_in(columns)
