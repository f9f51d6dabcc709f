"""A file doesn't say whether 7 was a number or a text, and a step of the user's own may work with only one of them."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from warnings import catch_warnings

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from xaikit.arrays import sample_of
from xaikit.checks import listing
from xaikit.datasets.inspection import key
from xaikit.model import Model

Columns = dict[Hashable, pd.Series]

_ROWS = 300
_UNSEEN = (-987_654, 987_654)
_REMEDY = "A file may lose dtypes, so pass a DataFrame with those that the model was fitted on."


@contextmanager
def naming_lost_types() -> Iterator[None]:
    try:
        yield
    except (AttributeError, TypeError) as error:
        raise ValueError(f"The model fails on the table as it was read: {str(error).rstrip('.')}. {_REMEDY}") from error


def refuse_lost_types(model: Model, X: pd.DataFrame) -> None:
    """Fails if the model knows a column's values as text where they were read as numbers, or the reverse."""
    X = X.iloc[sample_of(len(X), _ROWS, 0)]
    if (as_read := _predicted(model, X)) is None:
        return
    others = {name: other for name, column in X.items() if (other := _other_reading(column)) is not None}
    for group, retyped in _read_otherwise(model, X, others, as_read):
        unknown = {name: _unknown(cells) for name, cells in group.items()}
        name = max(group, key=lambda name: _differs(_predicted(model, X, group | {name: unknown[name]}), retyped))
        # Either the values as read fare just like unknown ones of the other type, or they have no effect at all.
        missed = not _differs(_predicted(model, X, unknown), as_read)
        if missed or (
            _ignored(model, X, name, as_read)
            and _differs(_predicted(model, X, group | {name: _shuffled(group[name])}), retyped)
        ):
            read, wanted = (listing(cells.dropna().unique(), 3) for cells in (X[name], group[name]))
            raise ValueError(
                f"The model doesn't know the values of column {name!r} as it was read, {read}, but knows {wanted}. "
                f"{_REMEDY}"
            )


def _ignored(model: Model, X: pd.DataFrame, name: Hashable, as_read: np.ndarray) -> bool:
    """A column may also have no effect because it hardly varies. Then a value from far away has one."""
    unseen = pd.Series(np.resize(_UNSEEN, len(X)), X.index)
    far = _predicted(model, X, {name: unseen if is_numeric_dtype(X[name]) else unseen.astype(str)})
    mixed = _predicted(model, X, {name: _shuffled(X[name])})
    return not _differs(mixed, as_read) and (far is None or not _differs(far, as_read))


def _shuffled(column: pd.Series) -> pd.Series:
    return column.sample(frac=1, random_state=0).set_axis(column.index)


def _other_reading(column: pd.Series) -> pd.Series | None:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dropna().is_unique:  # a measurement or an identifier
        return None
    if is_numeric_dtype(column):
        return column.map(str if column.dtype == bool else key, na_action="ignore")
    numbers = pd.to_numeric(column, errors="coerce")
    return numbers if numbers.count() == column.count() else None


def _unknown(column: pd.Series) -> pd.Series:
    """Values that convert to the same numbers, but equal none of the column's."""
    if is_numeric_dtype(column):
        return np.nextafter(column.astype(float), np.copysign(np.inf, column.astype(float)))
    return column.str.replace(r"^-?", r"\g<0>000", regex=True)


def _read_otherwise(
    model: Model, X: pd.DataFrame, others: Columns, as_read: np.ndarray
) -> list[tuple[Columns, np.ndarray]]:
    """Small groups of columns whose other reading gives other predictions, with those. Found by halving."""
    if not others or not _differs(retyped := _predicted(model, X, others), as_read):
        return []
    names = list(others)
    halves = [{name: others[name] for name in half} for half in (names[::2], names[1::2]) if len(names) > 1]
    groups = [group for half in halves for group in _read_otherwise(model, X, half, as_read)]
    return groups or ([] if retyped is None else [(others, retyped)])


def _differs(new: np.ndarray | None, old: np.ndarray) -> bool:
    """A refusal differs too. Rounding doesn't, since a forest that predicts on threads adds its trees in any order."""
    return new is None or not (np.allclose(new, old, 0, 1e-9) if old.dtype.kind == "f" else np.array_equal(new, old))


def _predicted(model: Model, X: pd.DataFrame, replaced: Columns | None = None) -> np.ndarray | None:
    """None if the model refuses the table."""
    predict, X = model.predictor.probabilities or model.predictor.labels, X.copy()
    assert predict is not None
    try:
        with catch_warnings(action="ignore"):
            for name, column in (replaced or {}).items():
                X[name] = column
            return np.asarray(predict(X))
    except Exception:  # a user's step may raise anything
        return None
