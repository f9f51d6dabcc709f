"""Giving an estimator that was fitted elsewhere the columns, levels and labels that it knows."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.checks import listing, plain, unknown
from xaikit.datasets.dataset import Dataset
from xaikit.datasets.features import every_column, with_features
from xaikit.datasets.inspection import category_columns, fitted_columns, refuse_garbled_levels, vocabularies
from xaikit.model import Model
from xaikit.schema import Schema
from xaikit.storage.schemas import by_text
from xaikit.tables.columns import MISSING_WORDS, clean


def with_columns_of(data: Dataset, estimator: Any) -> Dataset:
    """`data` with the columns that `estimator` was fitted on."""
    names, count = fitted_columns(estimator)
    available = every_column(data)
    if names is not None:
        columns = [_column_for(name, available, data.y.name) for name in names]
        data = with_features(data, columns, "the model was fitted without it", fixed=True)
        pairs = zip(columns, names, strict=True)
        respelled = {column: name for column, name in pairs if name not in _spellings(column)}
        return _renamed(data, respelled) if respelled else data
    if count is None:
        return data
    if count not in (data.X.shape[1], len(available)):
        raise ValueError(
            f"The model was fitted on {count} columns without names, but the table has {data.X.shape[1]} features: "
            f"{listing(data.X.columns)}. Give it a table with just its own columns, in order, and the target."
        )
    if count != data.X.shape[1]:
        data = with_features(data, available, "", fixed=True)
    return _noted(data, "The model does not name its columns, so it gets the features in the table's order.")


def _spellings(column: Any) -> tuple[str, str]:
    return str(column), str(column).replace(" ", "_")  # LightGBM writes a space as an underscore


def _column_for(name: str, available: list[Any], target: Any) -> Any:
    """The table's column for one of the model's, which may be padded or in another letter case."""
    if clean(name) == str(target):
        raise ValueError(f"The model was fitted on the column {name!r}, which was named as the target.")
    spelled = {_spellings(column)[1]: column for column in available} | {str(column): column for column in available}
    try:
        return spelled[by_text("column", clean(name), spelled)]
    except ValueError:
        raise ValueError(
            f"The table lacks a column that the model needs. {unknown('column', name, available)}"
        ) from None


def _renamed(data: Dataset, names: dict[Any, str]) -> Dataset:
    X = data.X.rename(columns=names)
    features = tuple(replace(feature, name=names.get(feature.name, feature.name)) for feature in data.schema)
    note = f"The columns {listing(names, 3)} became {listing(names.values(), 3)}, as the model was fitted on."
    return _noted(replace(data, X=X, schema=Schema(features, Schema.infer(X).rules), table_columns=()), note)


def with_levels_of(data: Dataset, estimator: Any) -> Dataset:
    """`data` with its levels spelled as the estimator's encoders know them.

    The model may have been fitted on " Private", 7 or NaN where the reader gives "Private", "07" or "NA", and an
    encoder that ignores unknown levels would hide the mismatch.
    """
    encoded = [(name, {_key(level): plain(level) for level in levels}) for name, levels in vocabularies(estimator)]
    X, features, notes = data.X.copy(), list(data.schema), []
    for j, feature in enumerate(features):
        if not encoded or not feature.levels or not all(isinstance(level, str) for level in feature.levels):
            continue
        keys = {_key(level) for level in feature.levels}
        # A step that was fitted on an array doesn't name its columns, and then the most alike levels are taken.
        candidates = [known for name, known in encoded if name == str(feature.name)] or [known for _, known in encoded]
        known = max(candidates, key=lambda known: len(keys & set(known)) / len(keys | set(known)))
        if 2 * len(keys & set(known)) < len(keys) or len(keys) < len(feature.levels):
            continue
        spelling = {
            level: known.get(_key(level), np.nan if level.lower() in MISSING_WORDS else level)
            for level in feature.levels
        }
        if changed := [level for level, new in spelling.items() if new != level]:
            X[feature.name] = X[feature.name].map(spelling)
            features[j] = replace(feature, levels=tuple(new for new in spelling.values() if not pd.isna(new)))
            notes.append(
                f"In column {feature.name!r}, {listing(changed, 3)} became "
                f"{listing((spelling[level] for level in changed), 3)}, as the model was fitted on."
            )
    return _noted(replace(data, X=X, schema=Schema(tuple(features), data.schema.rules)), *notes)


def _key(level: Any) -> str:
    return re.sub(r"^0+(?=\d+$)|(?<=\d)\.0$", "", clean(str(level)))


def with_dtypes_of(data: Dataset, estimator: Any) -> Dataset:
    """`data` with the category dtype where a booster was fitted on it. Numeric codes then become levels."""
    X, schema, notes = data.X.copy(), data.schema, []
    for name in category_columns(estimator, X):
        # Whole codes are floats only because some are missing, and XGBoost refuses floats as categories.
        levels = pd.Categorical(X[name]).categories
        if levels.dtype == float and (levels % 1 == 0).all():
            levels = levels.astype(np.int64)
        X[name] = pd.Categorical(X[name], levels)
        if name in schema.names and schema[name].numeric:
            kind = "categorical" if schema[name].change in ("any", "fixed") else "ordinal"
            schema = schema.replace(name, kind=kind, levels=tuple(levels), bounds=None)
            notes.append(f"Column {name!r} holds numbers, but the model was fitted on them as levels.")
    refuse_garbled_levels(estimator, X)
    return _noted(replace(data, X=X, schema=schema), *notes)


def with_labels_of(data: Dataset, estimator: Any) -> Dataset:
    """`data` with the labels that `estimator` predicts, under the table's class names."""
    if not hasattr(estimator, "classes_") or np.ndim(estimator.classes_[0]):
        # An estimator without labels of its own takes the class names as its labels.
        data = _relabelled(data, data.class_names, data.class_names)
        return _noted(
            data, f"The model has no labels, so its classes are taken to be {listing(data.labels)}, in order."
        )
    classes = tuple(map(plain, estimator.classes_))
    keyed = {_key(label).casefold(): label for label in classes}
    for spelled in (data.labels, data.class_names):
        found = [label if label in classes else keyed.get(_key(label).casefold()) for label in spelled]
        if None not in found and len(set(found)) == len(found):
            return _relabelled(data, tuple(classes[classes.index(label)] for label in found), data.class_names)
    if classes == tuple(range(len(data.labels))) and all(isinstance(label, str) for label in data.labels):
        pairs = ", ".join(f"{position} is {label!r}" for position, label in enumerate(data.labels))
        note = f"The model's classes are numbers, which were matched to the labels in sorted order: {pairs}."
        return _noted(_relabelled(data, classes, data.class_names), note)
    raise ValueError(
        f"The model predicts {listing(classes)}, but the target {data.y.name!r} holds {listing(data.labels)}. "
        "Name the column that the model was fitted to predict, with the same labels."
    )


def _relabelled(data: Dataset, labels: tuple[Any, ...], names: tuple[Any, ...]) -> Dataset:
    return replace(data, y=data.y.map(dict(zip(data.labels, labels, strict=True))), labels=labels, class_names=names)


def model_for(estimator: Any, train: Dataset, threshold: float | None) -> Model:
    named = hasattr(estimator, "classes_")
    names = dict(zip(train.labels, train.class_names, strict=True)) if named else train.class_names
    return Model(estimator, train.X, train.schema, names, threshold, train.outcome)


def _noted(data: Dataset, *notes: str) -> Dataset:
    return replace(data, assumptions=(*data.assumptions, *notes))
