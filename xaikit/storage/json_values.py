"""Values in strict JSON, which has few types, no NaN and no infinity."""

import math
from collections.abc import Callable, Iterator, Mapping
from datetime import date
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pandas as pd

from xaikit.arrays import row_blocks
from xaikit.checks import plain

# The types that come back from their text, and what reads it.
_AS_TEXT: dict[type, Callable[[str], Any]] = {
    date: date.fromisoformat,
    pd.Timedelta: pd.Timedelta,
    UUID: UUID,
    Decimal: Decimal,
}
_READERS = {f"${kind.__name__.lower()}": read for kind, read in _AS_TEXT.items()} | {"$float": float}


def cell(value: Any) -> Any:
    """A table's value, as text where JSON has no type for it."""
    value = plain(value)
    if isinstance(value, tuple | list | np.ndarray):
        return [cell(item) for item in value]
    if pd.isna(value) is True:
        return None
    return value if isinstance(value, str | int) or (isinstance(value, float) and math.isfinite(value)) else str(value)


def rows_of_cells(frame: pd.DataFrame) -> Iterator[list[Any]]:
    """`cell` of each value, row by row."""
    numbers = np.array(
        [isinstance(dtype, np.dtype) and np.can_cast(dtype, float) for dtype in frame.dtypes], dtype=bool
    )
    for block in row_blocks((len(frame), 1 + frame.shape[1])):
        cells = frame.iloc[block].to_numpy(dtype=object, copy=True)
        other = np.ones(cells.shape, dtype=bool)  # a finite number needs no change
        other[:, numbers] = ~np.isfinite(cells[:, numbers].astype(float))
        cells[other] = np.frompyfunc(cell, 1, 1)(cells[other])
        yield from cells.tolist()


def tagged(value: Any) -> Any:
    """A label or setting, tagged with its type where JSON has none."""
    match value := plain(value):
        case tuple():
            return {"$tuple": [tagged(item) for item in value]}
        case list() | np.ndarray():
            return [tagged(item) for item in value]
        case Mapping():
            return {str(key): tagged(item) for key, item in value.items()}
        case pd.Timestamp():
            return {"$timestamp": value.isoformat(), "zone": getattr(value.tz, "key", getattr(value.tz, "zone", None))}
        case pd.Period():
            return {"$period": [value.start_time.isoformat(), value.freqstr]}
        case pd.Interval():
            return {"$interval": tagged([value.left, value.right, value.closed])}
    if type(value) in _AS_TEXT or (isinstance(value, float) and not math.isfinite(value)):
        return {f"${type(value).__name__.lower()}": str(value)}
    return cell(value)


def untagged(value: Any) -> Any:
    match value:
        case {"$tuple": items}:
            return tuple(map(untagged, items))
        case {"$timestamp": text}:
            return pd.Timestamp(text).tz_convert(value["zone"]) if value.get("zone") else pd.Timestamp(text)
        case {"$period": parts}:
            return pd.Period(*parts)
        case {"$interval": parts}:
            return pd.Interval(*untagged(parts))
        case dict() if (tag := next(iter(value), "")) in _READERS:
            return _READERS[tag](value[tag])
        case dict():
            return {key: untagged(item) for key, item in value.items()}
        case list():
            return [untagged(item) for item in value]
    return value
