"""Each kind of estimator as a pair of functions from a table to labels and to probabilities."""

import inspect
import json
import re
import sys
from collections.abc import Callable, Hashable, Iterator
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray
from xaikit.checks import listing

Predict = Callable[[pd.DataFrame], Any]
# The reference rows, in tables of at most so many.
Tables = Callable[[int], Iterator[pd.DataFrame]]


class Predictor(NamedTuple):
    labels: Predict | None
    probabilities: Predict | None
    classes: tuple[Any, ...] | None = None  # None if the estimator doesn't name them


class Trial(NamedTuple):
    """What an estimator answered for some encoded rows."""

    rows: FloatArray
    classes: IntArray | None  # None if the probabilities decide
    probabilities: FloatArray | None
    n_classes: int


class CutOff(NamedTuple):
    """One of two classes is predicted from this probability on. So a tie goes to it."""

    position: int
    probability: float


_LIBRARIES = "sklearn", "xgboost", "lightgbm", "torch", "imblearn", "optuna", "optuna_integration", "xaikit"
_PREDICTING = re.compile(r"_?(raw_)?predict(_proba)?|_?decision_function|_?transform|forward|__call__")
# Where an estimator keeps others that predict for it, or the unfitted ones that they were copied from.
_STEPS = (
    *("steps", "transformer_list", "transformers_", "transformers", "remainder"),
    *("estimator", "estimator_", "estimators", "best_estimator_"),
)


def is_instance(thing: Any, module: str, *names: str, exactly: bool = False) -> bool:
    """isinstance without importing the library: an object of one of its classes implies that it is loaded."""
    for name in names:
        kind: Any = sys.modules.get(module)
        for part in name.split("."):
            kind = getattr(kind, part, None)
        if type(thing) is kind or (not exactly and isinstance(kind, type) and isinstance(thing, kind)):
            return True
    return False


def softmax(logits: FloatArray) -> FloatArray:
    """Rows x classes. A single logit is the second class's lead over the first."""
    logits = np.hstack([np.zeros_like(logits), logits]) if logits.shape[1] == 1 else logits
    odds = logits.T.copy()  # NumPy is slow along an axis as short as the classes
    odds -= odds.max(axis=0)
    np.exp(odds, out=odds)
    odds /= odds.sum(axis=0)
    return odds.T.copy()


def learned_objects(estimator: Any) -> list[Any]:
    """A library's estimator, its steps, and what they have learned. A new fit replaces some of these objects."""
    found, seen, parts = [], set(), [estimator]
    while parts:
        part = parts.pop()
        part = part.__self__ if inspect.ismethod(part) else part
        if id(part) in seen:
            continue
        seen.add(id(part))
        if isinstance(part, list | tuple):
            parts += part
        elif hasattr(part, "fit") and _of_library(part):
            found += [part, *vars(part).values()]
            parts += [getattr(part, name) for name in _STEPS if name in vars(part)]
        elif found and hasattr(part, "fit"):  # a step of the user's own
            found.append(part)
    return found


def _of_library(part: Any) -> bool:
    return type(part).__module__.split(".")[0] in ("sklearn", "xgboost", "lightgbm", "xaikit")


def has_own_rule(step: Any) -> bool:
    """Whether a subclass or a patch takes part in predicting. It may differ on so few rows that no sample shows it."""
    added = [kind for kind in type(step).__mro__[:-1] if kind.__module__.split(".")[0] not in _LIBRARIES]
    patches = [name for name in getattr(step, "__dict__", ()) if hasattr(type(step), name)]
    return any(map(_PREDICTING.fullmatch, [*patches, *(name for kind in added for name in vars(kind))]))


def is_thresholded(estimator: Any) -> bool:
    return is_instance(estimator, "sklearn.model_selection", "FixedThresholdClassifier", "TunedThresholdClassifierCV")


def own_cut_off(estimator: Any) -> CutOff | None:
    """That of scikit-learn's threshold wrappers, if one decides, and does so by probability."""
    if has_own_rule(estimator):
        return None
    if (inner := unwrapped(estimator)) is not estimator:
        return own_cut_off(inner)
    if is_instance(estimator, "sklearn.pipeline", "Pipeline"):
        return own_cut_off(estimator.steps[-1][1])
    if not is_thresholded(estimator) or estimator.response_method == "decision_function":
        return None
    tuned = hasattr(estimator, "best_threshold_")
    cut = estimator.best_threshold_ if tuned else estimator.threshold
    if cut == "auto" or not hasattr(estimator, "predict_proba"):
        return None
    positive = estimator._curve_scorer._get_pos_label() if tuned else estimator.pos_label  # it has no public name
    return CutOff(0 if positive == estimator.classes_[0] else 1, float(cut))


def unwrapped(estimator: Any) -> Any:
    """What a frozen estimator or a fitted search hands its calls to. Any other is returned."""
    frozen = is_instance(estimator, "sklearn.frozen", "FrozenEstimator")
    return estimator.estimator if frozen else getattr(estimator, "best_estimator_", estimator)


def has_own_steps(estimator: Any, learned: list[Any]) -> bool:
    """Whether code of the user's gets the tables. A network gets only their numbers."""
    steps = [part for part in learned if hasattr(type(part), "fit")] or [estimator]
    return not is_network(estimator) and any(getattr(step, "func", None) or not _of_library(step) for step in steps)


def is_network(estimator: Any) -> bool:
    return is_instance(estimator, "keras", "Model") or is_instance(estimator, "torch", "nn.Module")


def marks_of(estimator: Any, learned: list[Any]) -> list[Any]:
    """What further training changes. Empty for a function, whose insides are hidden."""
    if is_network(estimator):
        from xaikit.networks import sampled_weights

        return sampled_weights(estimator)
    return list(map(_mark_of, [estimator] if _is_booster(estimator) else learned))


def _is_booster(part: Any) -> bool:
    # Each query asks this of every learned object, and the first test is far quicker.
    return hasattr(part, "save_model") and any(is_instance(part, name, "Booster") for name in ("xgboost", "lightgbm"))


def _mark_of(part: Any) -> Hashable:
    """What tells a learned object from others while it lives. Weights and a booster's rounds can change in place."""
    if type(part) is np.ndarray:  # of a large one, a sample
        return id(part), (part if part.size <= 10_000 else part.flat[:: part.size // 1000]).tobytes()
    if type(part) is list and part and type(part[0]) is np.ndarray:
        return tuple(map(_mark_of, part))
    if _is_booster(part):
        rounds = part.num_trees() if hasattr(part, "num_trees") else part.num_boosted_rounds()
        return id(part), rounds, getattr(part, "best_iteration", None)
    return id(part)


def predictor_for(estimator: Any, tables: Tables, from_array: bool) -> Predictor:
    if isinstance(estimator, tuple | list):
        if len(estimator) != 2 or not all(map(callable, estimator)):
            raise TypeError("A pair of functions must be (predict, predict_proba).")
        return Predictor(*estimator)
    if is_network(estimator):
        from xaikit.networks import network_probabilities

        return Predictor(None, network_probabilities(estimator, next(tables(2000))))
    if _is_booster(estimator):
        adapt = input_adapter(estimator, next(tables(1)), from_array)
        predict = _xgboost_predict(estimator) if hasattr(estimator, "inplace_predict") else estimator.predict
        return _function(lambda X: predict(adapt(X)), tables)
    if hasattr(estimator, "predict") or hasattr(estimator, "fit"):
        return _classifier(estimator, next(tables(1)), from_array)
    if callable(estimator):
        return _function(estimator, tables)
    raise TypeError(f"Can't predict with a {type(estimator).__name__}. Pass a fitted classifier or a function.")


def input_adapter(estimator: Any, reference: pd.DataFrame, from_array: bool) -> Predict:
    """What turns decoded rows into the form that the estimator was fitted on."""
    names = _fitted_names(estimator, reference)
    if names is None:
        # An estimator that counted its columns without naming them was fitted on an array.
        fitted_on_array = hasattr(estimator, "n_features_in_") and all(isinstance(c, str) for c in reference.columns)
        return pd.DataFrame.to_numpy if from_array or fitted_on_array else _unchanged
    if from_array and len(names) == reference.shape[1]:
        return lambda X: X.set_axis(names, axis=1)
    # LightGBM writes a space in a name as an underscore, and whatever wraps it hands that name on.
    by_name = {str(column).replace(" ", "_"): column for column in reference} | {str(c): c for c in reference}
    if missing := [name for name in names if name not in by_name]:
        raise ValueError(f"The estimator was fitted on the columns {listing(missing)}, which the reference data lacks.")
    # Boosters read columns by position, so put them in the order of fitting.
    columns = [by_name[name] for name in names]
    return _unchanged if columns == list(reference) else lambda X: X[columns]


def _fitted_names(estimator: Any, reference: pd.DataFrame) -> list[str] | None:
    if is_instance(estimator, "sklearn.pipeline", "Pipeline"):  # it asks only its first step, even an idle one
        return _fitted_names(next((s for _, s in estimator.steps if s not in (None, "passthrough")), None), reference)
    if is_instance(estimator, "xgboost", "Booster"):
        names = estimator.feature_names
    elif is_instance(estimator, "lightgbm", "Booster"):
        names = estimator.feature_name()
    else:
        names = getattr(estimator, "feature_names_in_", None)
    if names is None:
        return None
    # LightGBM makes names up for an array.
    made_up = list(names) == [f"Column_{i}" for i in range(len(names))] and not set(names) <= set(reference)
    return None if made_up else list(names)


def _unchanged(X: pd.DataFrame) -> pd.DataFrame:
    return X


def _classifier(estimator: Any, reference: pd.DataFrame, from_array: bool) -> Predictor:
    name = type(estimator).__name__
    if is_instance(estimator, "sklearn.base", "BaseEstimator"):
        from sklearn.base import is_regressor
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        if is_regressor(estimator):
            raise TypeError(f"This {name} is a regressor, and xaikit explains classifiers.")
        try:
            check_is_fitted(estimator)
        except NotFittedError:
            raise ValueError(f"This {name} is not fitted. Call its fit method first.") from None
    if not hasattr(estimator, "predict"):
        raise TypeError(f"This {name} has no predict method. Pass a fitted classifier.")
    classes = getattr(estimator, "classes_", None)
    if classes is not None and any(np.ndim(label) for label in classes):
        raise TypeError(f"This {name} predicts several outputs, and xaikit explains one.")
    adapt = input_adapter(estimator, reference, from_array)

    def labels(X: pd.DataFrame) -> Any:
        output = estimator.predict(adapt(X))
        return output.argmax(axis=1) if np.ndim(output) == 2 and _has_softprob(estimator) else output

    return Predictor(
        labels,
        (lambda X: estimator.predict_proba(adapt(X))) if hasattr(estimator, "predict_proba") else None,
        None if classes is None else tuple(classes),
    )


def _has_softprob(estimator: Any) -> bool:
    """For two classes under this objective, XGBoost returns a 0/1 column per class."""
    boosters = (part for part in learned_objects(estimator) if is_instance(part, "xgboost", "XGBClassifier"))
    return any(booster.objective == "multi:softprob" for booster in boosters)


def _xgboost_predict(booster: Any) -> Predict:
    from xgboost import DMatrix

    # Only trees can predict in place, which saves a copy of the rows.
    linear = json.loads(booster.save_config())["learner"]["gradient_booster"]["name"] == "gblinear"
    return (lambda X: booster.predict(DMatrix(X))) if linear else booster.inplace_predict


def _function(function: Predict, tables: Tables) -> Predictor:
    """Tell from its output on the reference rows whether a function returns labels or probabilities."""
    for rows in chain([next(tables(20))], tables(20_000)):  # a few can show probabilities, but only all rule them out
        output = np.asarray(function(rows))
        if (output.ndim == 2 and output.shape[1] > 1) or (
            output.dtype.kind == "f" and (output != output.round()).any()
        ):
            return Predictor(None, function)
    return Predictor(function, None)
