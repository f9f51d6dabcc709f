"""A file doesn't say whether 7 was a number or a text, and a step of the user's own may work with only one of them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from warnings import catch_warnings

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from xaikit.arrays import sample_of
from xaikit.checks import listing
from xaikit.datasets.inspection import key
from xaikit.model import Model

_ROWS = 300
_MOST_CODES = 100  # of those rows. A column with more values holds quantities
_REMEDY = "A file doesn't keep dtypes, so pass a DataFrame with those that the model was fitted on."


@contextmanager
def naming_lost_types() -> Iterator[None]:
    try:
        yield
    except (AttributeError, TypeError) as error:
        raise ValueError(f"The model fails on the table as it was read: {str(error).rstrip('.')}. {_REMEDY}") from error


def refuse_lost_types(model: Model, X: pd.DataFrame) -> None:
    """Fails if the model ignores a column as it was read, but uses it when numbers are text or text is numbers."""
    X = X.iloc[sample_of(len(X), _ROWS, 0)]
    as_read = _predicted(model, X)
    for name, column in X.items():
        if (other := _other_reading(column)) is None or _reacts(model, X, name, as_read):
            continue
        retyped = _with_column(X, name, other)
        if _reacts(model, retyped, name, _predicted(model, retyped)):
            read, wanted = (listing(cells.dropna().unique(), 3) for cells in (column, other))
            raise ValueError(f"The model ignores column {name!r} as it was read, {read}, but uses {wanted}. {_REMEDY}")


def _other_reading(column: pd.Series) -> pd.Series | None:
    if isinstance(column.dtype, pd.CategoricalDtype) or not 1 < column.nunique() <= _MOST_CODES:
        return None
    if is_numeric_dtype(column):
        return column.map(str if column.dtype == bool else key, na_action="ignore")
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.count() == column.count() else None


def _reacts(model: Model, X: pd.DataFrame, name: Any, before: np.ndarray | None) -> bool:
    shuffled = X[name].sample(frac=1, random_state=0).set_axis(X.index)
    after = _predicted(model, _with_column(X, name, shuffled))
    return before is not None and (after is None or not _alike(before, after))


def _alike(a: np.ndarray, b: np.ndarray) -> bool:
    """A forest that predicts on threads adds its trees in any order."""
    return np.allclose(a, b, 0, 1e-9) if a.dtype.kind == "f" else np.array_equal(a, b)


def _with_column(X: pd.DataFrame, name: Any, column: pd.Series) -> pd.DataFrame:
    X = X.copy(deep=False)
    X[name] = column
    return X


def _predicted(model: Model, X: pd.DataFrame) -> np.ndarray | None:
    """None if the model refuses the table."""
    predict = model.predictor.probabilities or model.predictor.labels
    assert predict is not None
    try:
        with catch_warnings(action="ignore"):
            return np.asarray(predict(X.copy()))
    except Exception:  # a user's step may raise anything
        return None
