"""A user's table as a Dataset: its target, and which columns are features."""

import re
from collections.abc import Collection, Container, Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from xaikit.checks import listing, plain
from xaikit.datasets.dataset import Dataset
from xaikit.datasets.features import not_a_feature
from xaikit.schema import Schema, as_table, holds_decimals
from xaikit.storage.schemas import by_text
from xaikit.tables.columns import counted_rows
from xaikit.tables.layout import UNNAMED
from xaikit.tables.limits import MAX_CLASSES, MAX_LEVELS, check_size

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^index$|^__index_level_\d+__$)|[a-z](Id|ID)$")
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(\d{4}([-/.])\d\d?\2\d\d?|\d\d?([-/.])\d\d?\3(\d{4}|\d\d)|(19|20)\d\d-(0\d|1[0-2])"
    rf"|(\d\d?\.?[- ])?{_MONTH}[- ](\d\d?, )?\d{{4}}|\d\d?[- ]{_MONTH}[- ]\d\d)([ T,]+\d\d?:\d\d.*)?",
    re.IGNORECASE,
)
# With fewer distinct values than this, a column may have one per row by chance.
_MANY = 20


def from_table(
    table: pd.DataFrame, target: Hashable | None, name: str, source: str, sha256: str, ignore: Collection[str] = ()
) -> Dataset:
    """The columns other than `target` are features, apart from identifiers, dates, free text and those to `ignore`."""
    notes = list(table.attrs.get("assumptions", ()))
    table = as_table(table)
    check_size(*table.shape)
    if target is None:
        raise ValueError(f"Name the column to predict as the target. Choose from: {listing(table.columns)}.")
    target = by_text("target column", target, table.columns)
    unlabelled = table[target].isna()
    if unlabelled.any():
        notes.append(f"{counted_rows(unlabelled.sum())} without a value for {target!r} had to be left out.")
    table = table[~unlabelled]
    table.attrs = {}
    y, labels = _labels(table[target])

    rest = _with_nan(table.drop(columns=[target]))
    reasons = {
        column: "the schema file ignores it" if str(column) in ignore else _unfit(rest[column]) for column in rest
    }
    aside = {column: reason for column, reason in reasons.items() if reason}
    X = rest.drop(columns=list(aside))
    schema = Schema.infer(X) if X.shape[1] else Schema(())
    notes += [f"{not_a_feature(column)} {reason}." for column, reason in aside.items()]
    data = Dataset(X, y, schema, name, source, sha256, labels, labels, str(target), tuple(notes))
    return replace(data, set_aside=rest[list(aside)], table_columns=tuple(rest.columns))


def _with_nan(table: pd.DataFrame) -> pd.DataFrame:
    """`table` with NaN for pd.NA, which scikit-learn's transformers refuse."""
    for name, dtype in table.dtypes.items():
        if getattr(dtype, "na_value", None) is pd.NA and table[name].hasnans:
            plain_dtype = float if types.is_numeric_dtype(dtype) and not types.is_bool_dtype(dtype) else object
            values = table[name].to_numpy(dtype=plain_dtype, na_value=np.nan)
            table[name] = pd.Series(values, table.index, plain_dtype)
    return table


def _labels(y: pd.Series) -> tuple[pd.Series, tuple[Any, ...]]:
    y = y.astype(object).infer_objects()
    count = y.nunique()
    if count < 2:
        held = f"only the class {listing(y.unique())}" if count else "no values"
        raise ValueError(f"The target {y.name!r} has {held}. A classifier needs two classes or more.")
    if types.is_float_dtype(y):
        if np.isinf(y).any():
            raise ValueError(f"The target {y.name!r} has an infinite value in row {plain(y.index[np.isinf(y)][0])!r}.")
        # Whole labels are floats only because some were missing. scikit-learn refuses labels such as 0.5.
        y = y.astype(np.int64) if (y % 1 == 0).all() else y
    if types.is_float_dtype(y) or count > MAX_CLASSES or count > max(_MANY, len(y) / 5):
        raise ValueError(
            f"The target {y.name!r} has {count:,} different values, such as {listing(y.unique()[:3])}, so it looks "
            f"like a quantity or an identifier. xaikit explains classifiers of up to {MAX_CLASSES} classes: "
            "name another column, or group the values into classes."
        )
    if y.dtype == object and y.map(type).nunique() > 1:
        raise ValueError(f"The target {y.name!r} mixes labels of different types: {listing(y.unique())}.")
    return y, tuple(sorted(map(plain, y.unique())))


def _unfit(column: pd.Series) -> str | None:
    """Why a column should not be a feature."""
    present = column.dropna().infer_objects()
    if present.empty:
        return "it has no values"
    if holds_decimals(present):  # integers keep every digit of an identifier
        present = present.astype(float) if (present.astype(float) % 1 != 0).any() else present.map(int)
    if types.infer_dtype(present) in ("datetime64", "datetime", "date", "time", "timedelta64", "timedelta", "period"):
        return "it holds dates or times"
    if present.dtype == object and not present.map(types.is_hashable).all():
        return "it holds lists or records"
    distinct = present.unique()
    unique = len(distinct) == len(present)
    many = len(distinct) > _MANY and 2 * len(distinct) > len(present)
    if column.name == UNNAMED or (_ID_NAME.search(str(column.name)) and (unique or many)):
        fractional = types.is_float_dtype(present) and (present % 1 != 0).any()
        return None if fractional else "it looks like an identifier"
    if types.is_numeric_dtype(present):
        counts_rows = many and types.is_integer_dtype(present) and (np.diff(present) == 1).mean() > 0.9 and unique
        return "it numbers the rows" if counts_rows else None
    texts = [str(value) for value in distinct[:1000]]
    if sum(_DATE.fullmatch(text) is not None for text in texts) >= 0.9 * len(texts):
        return "it holds dates or times"
    if many:
        wordy = np.mean([text.count(" ") for text in texts]) >= 2
        return "it looks like free text" if wordy else "most of its values occur once, like identifiers"
    return None


def checked(data: Dataset) -> Dataset:
    """`data`, once its features are settled and within the limits."""
    if not len(data.schema):
        raise ValueError(" ".join(["The table has no feature beside its target.", *data.assumptions]))
    for feature in data.schema:
        if len(feature.levels) > MAX_LEVELS and feature.change != "fixed":
            raise ValueError(
                f"Column {feature.name!r} has {len(feature.levels):,} levels, and the limit is {MAX_LEVELS:,}. "
                "Group its levels, or list it under 'ignore' in a schema file."
            )
    return replace(data, has_missing=bool(data.X.isna().to_numpy().any()))


def without_decimals(data: Dataset, but: Container[Hashable] = ()) -> Dataset:
    """With floats for Decimals, which the boosters refuse."""
    X = data.X.copy(deep=False)
    for name in (f.name for f in data.schema if f.numeric and f.name not in but and holds_decimals(X[f.name])):
        X[name] = X[name].to_numpy(dtype=float, na_value=np.nan)
    return replace(data, X=X)
