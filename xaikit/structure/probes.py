"""The classifier's inputs while one feature takes some values. Few differ from the anchor's, so only those are kept."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray, row_blocks

BLOCK_CELLS = 4_000_000  # of values x inputs that are dense at one time


class Probes(NamedTuple):
    at_anchor: FloatArray
    refused: BoolArray  # per value, whether the pipeline refuses it
    # The cells that differ.
    row: IntArray
    column: IntArray
    value: FloatArray

    def table(self, columns: IntArray) -> FloatArray:
        """Values x `columns`, which are in rising order. NaN where the value is refused."""
        table = np.empty((len(self.refused), len(columns)), order="F")
        table[:] = self.at_anchor[columns]
        if len(columns):
            places = columns.searchsorted(self.column).clip(max=len(columns) - 1)
            own = columns[places] == self.column
            table[self.row[own], places[own]] = self.value[own]
        table[self.refused] = np.nan
        return table

    def blocks(self, columns: IntArray) -> Iterator[tuple[IntArray, FloatArray]]:
        """`table` for some of the columns at a time."""
        for block in row_blocks((len(columns), len(self.refused)), BLOCK_CELLS):
            yield columns[block], self.table(columns[block])


def differing(inputs: FloatArray, at_anchor: FloatArray) -> BoolArray:
    return (inputs != at_anchor) & ~(np.isnan(inputs) & np.isnan(at_anchor))
