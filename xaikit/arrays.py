"""The array types that the package passes around, and sorted columns."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

FloatArray: TypeAlias = NDArray[np.float64]
IntArray: TypeAlias = NDArray[np.int64]
BoolArray: TypeAlias = NDArray[np.bool_]


def sorted_columns(rows: FloatArray) -> list[FloatArray]:
    """Each column in rising order, without its missing values."""
    columns = np.sort(np.ascontiguousarray(rows.T))
    return [column[: column.searchsorted(np.nan)] for column in columns]


def sorted_quantiles(column: FloatArray, shares: ArrayLike) -> FloatArray:
    """`np.quantile` of a sorted column, to the last bit, without a pass over it. NaN if it is empty."""
    places = np.multiply(shares, len(column) - 1)
    if not len(column):
        return np.full(places.shape, np.nan)
    below, above, part = column[np.floor(places).astype(int)], column[np.ceil(places).astype(int)], places % 1
    return np.where(part < 0.5, below + (above - below) * part, above - (above - below) * (1 - part))
