"""Every method asks about decoded rows in batches of its own, so neither may change what the estimator answers."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray, sample_of
from xaikit.checks import plain

Answer = Callable[[pd.DataFrame], FloatArray]  # a table -> its probabilities

_ROWS, _ALONE = 12, 6  # few, as the estimator may be slow
_ROUNDING = 0.01  # of a probability in half precision
_REPEATS = 8
_BY_BATCH = (
    "The estimator's answer for a row depends on the rows that it gets with it, so it can't be explained. "
    "Replace steps such as get_dummies, cat.codes or fillna(X.median()) by a fitted encoder or imputer."
)


def telling_rows(table: pd.DataFrame, gaps: IntArray) -> IntArray:
    """Some rows with gaps and some others; then one with each type of cell in a column of objects."""
    rows = [*gaps[-_ALONE // 2 :], *sample_of(len(table), _ROWS, 0)]
    for _, column in table.items():
        if column.dtype == object and pd.api.types.infer_dtype(column, skipna=False) != "string":
            rows += np.flatnonzero(~column.map(type).duplicated()).tolist()
    return pd.unique(np.array(rows))


def refuse_changed_answers(answer: Answer, own: pd.DataFrame, decoded: pd.DataFrame, alone: bool) -> None:
    """`own` are reference rows as the user gave them. With `alone`, they are also asked about one at a time."""
    ours = answer(decoded.copy())

    def as_given() -> FloatArray:
        try:
            theirs = answer(own.copy())
        except Exception:  # it needs what decoding gives, such as numbers for text or row labels from 0
            return ours
        return theirs if theirs.shape == ours.shape else ours

    def by_itself(i: int) -> FloatArray:
        with suppress(ValueError):  # a step such as squeeze() fails on one row, whatever it holds
            return answer(decoded.iloc[[i]].reset_index(drop=True))
        try:
            return answer(decoded.iloc[[i, i]].reset_index(drop=True))[:1]
        except ValueError as error:
            raise ValueError(_BY_BATCH) from error

    def one_by_one() -> FloatArray:
        return np.vstack([*map(by_itself, range(min(_ALONE, len(decoded)))), ours[_ALONE:]])

    def differs(ask: Callable[[], FloatArray]) -> bool:
        theirs = ask()
        # An estimator that answers at random can't be checked, so both sides must repeat themselves.
        return not _alike(ours, theirs, _ROUNDING) and all(
            _alike(ours, answer(decoded.copy()), 1e-6) and _alike(theirs, ask(), 1e-6) for _ in range(_REPEATS)
        )

    if differs(as_given):
        raise ValueError(
            f"The estimator answers otherwise for xaikit's copy of the reference rows. {_cause(own, decoded)}"
        )
    if alone and differs(one_by_one):
        raise ValueError(_BY_BATCH)


def _alike(one: FloatArray, other: FloatArray, tolerance: float) -> bool:
    return bool(np.abs(one - other).max() <= tolerance)


def _cause(own: pd.DataFrame, decoded: pd.DataFrame) -> str:
    for name in own:
        for given, back in zip(map(plain, own[name]), map(plain, decoded[name]), strict=True):
            if repr(given) != repr(back):
                return (
                    f"In column {name!r}, {given!r} comes back as {back!r}. Give the column one type and one marker "
                    "for missing, and declare it categorical if it is text."
                )
    return "It may read the row labels, which a changed row doesn't have. Make them a column."
