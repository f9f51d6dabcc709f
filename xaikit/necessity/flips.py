"""Which values of one feature change a row's class, and to what."""

from collections.abc import Iterator

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.batch import map_rows
from xaikit.model import Model
from xaikit.necessity.runs import UNSETTLED, Runs, Values, every_value, joined
from xaikit.necessity.sets import CHUNK_CELLS
from xaikit.necessity.sweeps import sweep_for
from xaikit.structure import Structure

# Rows x features per task of a sweep.
_SWEEP_CELLS = 120_000


class Flips:
    """Tries rows with each of `values`: by a sweep of `structure` if there is one, else by asking the estimator."""

    def __init__(self, values: Values, structure: Structure | None) -> None:
        self.values = values
        self._sweep = None if structure is None else sweep_for(structure, values)

    def of(
        self, model: Model, table: FloatArray, at: IntArray, classes: IntArray, n_jobs: int | None
    ) -> Iterator[Runs]:
        """The runs of values that change the class of the rows `at` of `table`, some rows at a time."""
        sweep, values = self._sweep, self.values

        def work(part: slice) -> Runs:
            rows, own = np.ascontiguousarray(table[at[part]]), classes[at[part]]
            runs = every_value(rows, values) if sweep is None else sweep(rows, own)
            self._settle(model, rows, runs)
            changed = runs.label != own[runs.row]
            runs = joined(Runs(*(field[changed] for field in runs)), values)
            return runs._replace(row=at[part][runs.row])

        chunk = _SWEEP_CELLS // table.shape[1]
        if sweep is None:  # a row isn't tried with its own values, which among dummies are most
            chunk = _rows_per_call(table) // max(1, len(every_value(table[at[:1]], values).row))
        return map_rows(work, len(at), max(1, chunk), n_jobs=n_jobs, description="exact scores")

    def _settle(self, model: Model, rows: FloatArray, runs: Runs) -> None:
        """Ask the estimator for the class of each unsettled run."""
        unsettled = np.flatnonzero(runs.label == UNSETTLED)
        step = _rows_per_call(rows)
        for start in range(0, len(unsettled), step):
            asked = unsettled[start : start + step]
            points, place = rows.take(runs.row[asked], axis=0), runs.start[asked]
            points[np.arange(len(asked)), self.values.feature[place]] = self.values.value[place]
            runs.label[asked] = model.classify(points)


def _rows_per_call(table: FloatArray) -> int:
    """A call of the estimator has a cost per column, so a wide table gets more cells."""
    return max(1, CHUNK_CELLS * min(4, 1 + table.shape[1] // 50) // table.shape[1])
