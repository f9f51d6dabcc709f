"""CSV that a spreadsheet can open safely."""

import re
from typing import Any

import pandas as pd
from pandas.api import types

from xaikit.files import PathLike, replacing

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(frame: pd.DataFrame | pd.Series, path: PathLike, *, index: bool = True) -> None:
    """Write a table as UTF-8 CSV. Floats keep every digit, and text such as =A1 gets a leading apostrophe."""
    frame = pd.DataFrame(frame).copy()
    for position, dtype in enumerate(frame.dtypes):
        if not types.is_numeric_dtype(dtype):
            cells = [_as_text(cell) for cell in frame.iloc[:, position]]
            frame.isetitem(position, pd.Series(cells, index=frame.index, dtype=object))
    frame.index, frame.columns = _labels_as_text(frame.index), _labels_as_text(frame.columns)
    if frame.columns.empty:  # no reader opens a file without a header
        frame.index.names, index = [name or "row" for name in frame.index.names], True
    with replacing(path) as partial:
        # With CRLF line ends a lone CR inside a cell is quoted too, so it can't start a row of its own.
        frame.to_csv(partial, index=index, encoding="utf-8", lineterminator="\r\n")


def _as_text(value: Any) -> Any:
    if isinstance(value, str) and _FORMULA.match(value) and not _SIGNED_NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def _labels_as_text(labels: pd.Index) -> pd.Index:
    names = [_as_text(name) for name in labels.names]
    if isinstance(labels, pd.MultiIndex):
        return pd.MultiIndex.from_tuples([tuple(map(_as_text, label)) for label in labels], names=names)
    return pd.Index([_as_text(label) for label in labels], name=names[0], dtype=object, tupleize_cols=False)
