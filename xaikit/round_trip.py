"""Every method asks about decoded rows in batches of its own, so neither may change what the estimator answers."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray, sample_of
from xaikit.checks import plain

Answer = Callable[[pd.DataFrame], FloatArray]  # a table -> its probabilities

_ROWS, _ALONE = 12, 6  # few, as the estimator may be slow
_ROUNDING = 0.01  # of a probability in half precision


def telling_rows(table: pd.DataFrame, gaps: IntArray) -> IntArray:
    """Some rows with gaps and some others; then one with each type of cell in a column of objects."""
    rows = [*gaps[-_ALONE // 2 :], *sample_of(len(table), _ROWS, 0)]
    for _, column in table.items():
        if column.dtype == object:
            rows += np.flatnonzero(~column.map(type).duplicated()).tolist()
    return pd.unique(np.array(rows))


def refuse_changed_answers(answer: Answer, own: pd.DataFrame, decoded: pd.DataFrame, alone: bool) -> None:
    """`own` are reference rows as the user gave them. With `alone`, some are also asked about one at a time."""
    ours = answer(decoded.copy())

    def differs(theirs: FloatArray) -> bool:
        # An estimator that answers at random can't be checked.
        return _apart(ours[: len(theirs)], theirs) and not _apart(ours, answer(decoded.copy()))

    try:
        as_given = answer(own.copy())
    except TypeError, ValueError:  # such as numbers in text, which only decoding makes fit for it
        as_given = ours
    if differs(as_given):
        raise ValueError(
            f"The estimator answers otherwise for xaikit's copy of the reference rows. {_cause(own, decoded)}"
        )
    singles = (decoded.iloc[[i]].reset_index(drop=True) for i in range(min(_ALONE, len(decoded))))
    if alone and differs(np.vstack([answer(row) for row in singles])):
        raise ValueError(
            "The estimator's answer for a row depends on the rows that it gets with it, so it can't be explained. "
            "Replace steps such as get_dummies, cat.codes or fillna(X.median()) by a fitted encoder or imputer."
        )


def _apart(one: FloatArray, other: FloatArray) -> bool:
    return bool(np.abs(one - other).max() > _ROUNDING)


def _cause(own: pd.DataFrame, decoded: pd.DataFrame) -> str:
    for name in own:
        for given, back in zip(map(plain, own[name]), map(plain, decoded[name]), strict=True):
            if repr(given) != repr(back):
                return (
                    f"In column {name!r}, {given!r} comes back as {back!r}. Give the column one type and one marker "
                    "for missing, and declare it categorical if it is text."
                )
    return "It may read the row labels, which a changed row doesn't have. Make them a column."
