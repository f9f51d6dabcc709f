"""Finding equal rows in one pass. Rows are compared as bits, so that missing equals missing."""

import numpy as np
from numpy.typing import NDArray

from xaikit.arrays import FloatArray, IntArray, read_only_columns
from xaikit.compiled import compiled, inner_loop

type Bits = NDArray[np.uint64]


def distinct(rows: FloatArray) -> tuple[IntArray, IntArray]:
    """The position of each distinct row; and for every row, the position of the first that equals it."""
    first = _first_copies(read_only_columns(rows))
    return np.flatnonzero(first == np.arange(len(rows))), first


@compiled
def _first_copies(columns: FloatArray) -> IntArray:
    bits, hashes = columns.view(np.uint64).T, row_hashes(columns)
    slots, first = np.full(3 * len(bits), -1, np.int32), np.empty(len(bits), np.int64)
    for i in range(len(bits)):
        first[i] = first_copy(slots, bits, i, hashes[i])
    return first


@inner_loop
def first_copy(slots: np.ndarray, rows: Bits, i: int, code: np.uint64) -> int:
    """The row in the hash table `slots` that equals row `i`, whose hash is `code`. If there is none, `i` is entered."""
    slot = np.int64(code >> np.uint64(32)) * len(slots) >> 32
    while slots[slot] >= 0 and not _equal(rows[slots[slot]], rows[i]):
        slot = (slot + 1) % len(slots)
    if slots[slot] < 0:
        slots[slot] = i
    return slots[slot]


@compiled
def row_hashes(columns: FloatArray) -> Bits:
    """A sum over each row's cells, so that changing a cell needs only that cell's hash."""
    bits, hashes = columns.view(np.uint64), np.zeros(columns.shape[1], np.uint64)
    for j in range(len(bits)):
        for i in range(len(hashes)):
            hashes[i] += cell_hash(bits[j, i], j)
    return hashes


@inner_loop
def cell_hash(bits: np.uint64, column: int) -> np.uint64:
    mixed = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(column)
    return (mixed ^ (mixed >> np.uint64(29)) ^ (mixed << np.uint64(40))) * np.uint64(0xBF58476D1CE4E5B9)


@inner_loop
def _equal(a: Bits, b: Bits) -> bool:
    j = 0
    while j < len(a) and a[j] == b[j]:
        j += 1
    return j == len(a)
