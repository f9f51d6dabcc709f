"""The pipelines that can be read: those whose steps are known to treat each column by itself."""

from typing import Any

import pandas as pd

from xaikit.known_values import SCALERS
from xaikit.predictors import has_own_rule, is_instance, is_thresholded, own_cut_off, unwrapped

_ENCODERS = "OneHotEncoder", "OrdinalEncoder", "TargetEncoder"


class Unreadable(Exception):
    """The estimator has a part that we can't turn into arrays, so it stays a black box."""


def split_pipeline(estimator: Any) -> tuple[list[Any], Any]:
    """The transformers of an estimator, in order, and its classifier."""
    if has_own_rule(estimator):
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


def _by_column(step: Any) -> bool:
    if has_own_rule(step):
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
