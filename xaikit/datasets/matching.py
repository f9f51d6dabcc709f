"""Giving an estimator that was fitted elsewhere the columns and labels that it knows."""

from dataclasses import replace
from typing import Any

import numpy as np

from xaikit.checks import clean, listing, plain, unknown
from xaikit.datasets.dataset import Dataset
from xaikit.datasets.features import every_column, with_features
from xaikit.datasets.inspection import contains, fitted_columns, key
from xaikit.labels import clash
from xaikit.model import Model
from xaikit.schema import Schema
from xaikit.storage.schemas import by_text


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
    return data.noting("The model does not name its columns, so it gets the features in the table's order.")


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
    return replace(data, X=X, schema=Schema(features, Schema.infer(X).rules), table_columns=()).noting(note)


def with_labels_of(data: Dataset, estimator: Any) -> Dataset:
    """`data` with the labels that `estimator` predicts, under the table's class names."""
    if not _has_labels(estimator):
        # An estimator without labels of its own takes the class names as its labels.
        data = _relabelled(data, data.class_names, data.class_names)
        return data.noting(f"The model has no labels, so its classes are taken to be {listing(data.labels)}, in order.")
    classes = tuple(map(plain, estimator.classes_))
    keyed = {key(label).casefold(): label for label in classes}
    # XGBoost takes only the labels 0, 1, ..., so its 1 need not be the table's 1.
    counted = classes == tuple(range(len(classes)))
    for spelled in (data.labels, data.class_names):
        found = [label if label in classes else keyed.get(key(label).casefold()) for label in spelled]
        if None not in found and len(set(found)) == len(found):
            data = _relabelled(data, tuple(classes[classes.index(label)] for label in found), data.class_names)
            if counted and 0 not in found and contains(estimator, "xgboost", "Booster"):
                raise ValueError(
                    f"The model predicts {listing(classes)}, and the target {data.y.name!r} holds only "
                    f"{listing(spelled)}, which may count from 0 or from 1. Use a table with rows of every class."
                )
            return data
    if counted and len(classes) == len(data.labels):
        pairs = ", ".join(f"{position} is {label!r}" for position, label in enumerate(data.labels))
        note = f"The model's classes are numbers, which were matched to the labels in sorted order: {pairs}."
        labels = data.class_names if clash(classes, data.class_names) else classes  # as Model takes them
        return _relabelled(data, labels, data.class_names).noting(note)
    raise ValueError(
        f"The model predicts {listing(classes)}, but the target {data.y.name!r} holds {listing(data.labels)}. "
        "Name the column that the model was fitted to predict, with the same labels."
    )


def _has_labels(estimator: Any) -> bool:
    return hasattr(estimator, "classes_") and not np.ndim(estimator.classes_[0])


def _relabelled(data: Dataset, labels: tuple[Any, ...], names: tuple[Any, ...]) -> Dataset:
    return replace(data, y=data.y.map(dict(zip(data.labels, labels, strict=True))), labels=labels, class_names=names)


def model_for(estimator: Any, train: Dataset, threshold: float | None) -> Model:
    named = _has_labels(estimator) and set(train.labels) <= set(estimator.classes_)
    names = dict(zip(train.labels, train.class_names, strict=True)) if named else train.class_names
    return Model(estimator, train.X, train.schema, names, threshold, train.outcome)
