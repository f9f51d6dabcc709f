"""The pipelines that can be read: those whose steps are known to treat each column by itself."""

import re
from typing import Any

import pandas as pd

from xaikit.known_values import SCALERS
from xaikit.predictors import is_instance, is_thresholded, own_cut_off, unwrapped

_ENCODERS = "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"
_LIBRARIES = "sklearn", "xgboost", "lightgbm", "torch", "imblearn", "optuna", "optuna_integration", "xaikit"
_PREDICTING = re.compile(r"_?(raw_)?predict(_proba)?|_?decision_function|_?transform|forward|__call__")


class Unreadable(Exception):
    """The estimator has a part that we can't turn into arrays, so it stays a black box."""


def split_pipeline(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers of an estimator, in order, and its classifier."""
    if _has_own_rule(estimator):
        raise Unreadable
    if (inner := unwrapped(estimator)) is not estimator:
        return split_pipeline(inner)
    if is_thresholded(estimator) and own_cut_off(estimator) is not None:
        return split_pipeline(getattr(estimator, "estimator_", estimator.estimator))
    if not is_instance(estimator, "sklearn.pipeline", "Pipeline"):
        return [], estimator
    steps = [step for _, step in estimator.steps[:-1] if step not in (None, "passthrough")]
    steps = [step for step in steps if not hasattr(step, "fit_resample")]  # a sampler acts only in training
    if not all(map(_by_column, steps)):
        raise Unreadable
    later, classifier = split_pipeline(estimator.steps[-1][1])
    return steps + later, classifier


def _has_own_rule(step: Any) -> bool:
    """Whether a subclass or a patch takes part in predicting. It may differ on so few rows that no sample shows it."""
    added = [kind for kind in type(step).__mro__[:-1] if kind.__module__.split(".")[0] not in _LIBRARIES]
    patches = [name for name in getattr(step, "__dict__", ()) if hasattr(type(step), name)]
    return any(map(_PREDICTING.fullmatch, [*patches, *(name for kind in added for name in vars(kind))]))


def _by_column(step: Any) -> bool:
    if _has_own_rule(step):
        return False
    if is_instance(step, "sklearn.compose", "ColumnTransformer"):
        return all(_by_column(part) for _, part, _ in step.transformers_)
    if is_instance(step, "sklearn.pipeline", "Pipeline"):
        return all(_by_column(part) for _, part in step.steps)
    if is_instance(step, "sklearn.preprocessing", "FunctionTransformer", exactly=True):
        return step.func is None
    if is_instance(step, "sklearn.impute", "SimpleImputer", "MissingIndicator", exactly=True):
        # A number that stands for missing would break the order of the others.
        return isinstance(step.missing_values, str) or pd.isna(step.missing_values)
    return (
        step in (None, "drop", "passthrough")
        or is_instance(step, "sklearn.preprocessing", *SCALERS, *_ENCODERS, exactly=True)
        or is_instance(step, "sklearn.feature_selection", "SelectorMixin")
    )
