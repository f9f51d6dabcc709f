"""The array types that the package passes around, and ways through a large table that copy little of it."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray

type FloatArray = NDArray[np.float64]
type IntArray = NDArray[np.int64]
type BoolArray = NDArray[np.bool_]

# Values that stay in the processor's cache while several steps work on them.
_CACHE_CELLS = 100_000


def row_blocks(shape: tuple[int, ...], cells: int = _CACHE_CELLS) -> list[slice]:
    step = 1 + cells // shape[1]
    return [slice(start, start + step) for start in range(0, shape[0] or 1, step)]


def by_blocks(function: Callable[[FloatArray], np.ndarray], rows: FloatArray) -> np.ndarray:
    """`function(rows)`, for one that treats each row by itself."""
    return np.concatenate([function(rows[block]) for block in row_blocks(rows.shape)])


def sample_of(count: int, size: int, seed: int) -> IntArray:
    """`size` random positions out of `count`, or all, in rising order. A stride would be blind to a period."""
    if count <= size:
        return np.arange(count)
    return np.sort(np.random.default_rng(seed).choice(count, size, replace=False))


def read_only_columns(rows: FloatArray) -> FloatArray:
    """`rows.T` in the form that the reference rows have already, so that a kernel is compiled once for any table."""
    columns = np.ascontiguousarray(rows.T).view()
    columns.flags.writeable = False
    return columns


def float32_at_most(values: FloatArray) -> NDArray[np.float32]:
    with np.errstate(over="ignore"):
        near = values.astype(np.float32)
        return np.where(near > values, np.nextafter(near, np.float32(-np.inf)), near)


def nearest_of(values: FloatArray, numbers: FloatArray) -> FloatArray:
    """For each of `numbers` the nearest of the sorted `values`. Missing stays missing."""
    return np.where(np.isnan(numbers), np.nan, values[np.searchsorted((values[1:] + values[:-1]) / 2, numbers)])


def none_between(column: np.ndarray, low: float, high: float) -> bool:
    """Whether a column keeps to its ends, as a flag does. Most others show in their first rows, which spares a pass."""
    return not any(((low < part) & (part < high)).any() for part in (column[:100], column))


def sorted_present(column: FloatArray) -> FloatArray:
    """In rising order, without the missing values."""
    column = np.sort(column)
    return column[: column.searchsorted(np.nan)]


def sorted_quantiles(column: FloatArray, shares: ArrayLike) -> FloatArray:
    """`np.quantile` of a sorted column, to the last bit, without a pass over it. NaN if it is empty."""
    places = np.multiply(shares, len(column) - 1)
    if not len(column):
        return np.full(places.shape, np.nan)
    below, above, part = column[np.floor(places).astype(int)], column[np.ceil(places).astype(int)], places % 1
    return np.where(part < 0.5, below + (above - below) * part, above - (above - below) * (1 - part))
