"""The values that an estimator knows of a column that it reads as a category, such as a term of 12, 36 or 60 months.

Any other value is refused by the estimator or silently taken for unknown, so no method may propose one.
"""

from collections.abc import Hashable
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray
from xaikit.encoding import Known
from xaikit.predictors import input_adapter, is_instance, unwrapped

# For each input of a step, the position of the reference column that it still equals, or None.
Sources = list[int | None]
SCALERS = "StandardScaler", "MinMaxScaler", "MaxAbsScaler", "RobustScaler", "QuantileTransformer", "PowerTransformer"


class _Scaled(int):
    """The position of a column that has passed a scaler, so that an encoder knows it by other values."""


def known_values(estimator: Any, reference: pd.DataFrame, from_array: bool) -> dict[Hashable, Known]:
    """For each column that the estimator reads as a category."""
    positions = pd.DataFrame([range(reference.shape[1])], columns=reference.columns)
    tracer = _Tracer(reference)
    tracer.follow(estimator, np.ravel(input_adapter(estimator, reference, from_array)(positions)).tolist())
    found = {}
    for i in tracer.encoded | tracer.native:
        encoded = tracer.encoded.get(i, [])
        # An encoder behind an imputer also knows the fill value, which may be no real code.
        made_up = np.setdiff1d(_numbers(tracer.fills.get(i, [])), _numbers(reference.iloc[:, i].unique()))
        numbers = _numbers(encoded + tracer.native.get(i, []))
        found[reference.columns[i]] = Known(encoded, np.setdiff1d(numbers, made_up), tracer.fills.get(i, []))
    return found


def keeping_none(table: pd.DataFrame, given: Any, known: dict[Hashable, Known]) -> pd.DataFrame:
    """`table` with objects, as `given`, where an encoder knows None. Any other dtype would make NaN of it."""
    table = table.copy(deep=False)
    for name, own in known.items():
        if own.has_none:
            cells = given[:, table.columns.get_loc(name)] if isinstance(given, np.ndarray) else table[name]
            if cells.dtype == object or not pd.isna(cells).any():
                table[name] = pd.Series(cells, table.index, dtype=object)
    return table


class _Tracer:
    """Follows the reference columns through a fitted estimator, for as long as they keep their own values."""

    def __init__(self, reference: pd.DataFrame) -> None:
        self.reference = reference
        self.encoded: dict[int, list[Any]] = {}
        self.native: dict[int, list[Any]] = {}
        self.fills: dict[int, list[Any]] = {}

    def follow(self, step: Any, sources: Sources) -> Sources:
        """Note the codes that `step` knows. Returns the sources of its outputs, or nothing if it changes them all."""
        if _hands_on(step):
            return sources
        if is_instance(step, "sklearn.pipeline", "Pipeline"):
            for _, part in step.steps:
                sources = self.follow(part, sources)
            return sources
        if _input_count(step) != len(sources):
            return []
        if is_instance(step, "sklearn.compose", "ColumnTransformer"):
            return self._follow_columns(step, sources)
        if is_instance(step, "sklearn.impute", "SimpleImputer"):
            _note(self.fills, sources, [[fill] for fill in step.statistics_])
            kept = [source for source, fill in zip(sources, step.statistics_, strict=True) if not pd.isna(fill)]
            return kept + [None] * (len(step.indicator_.features_) if step.add_indicator else 0)
        if is_instance(step, "sklearn.preprocessing", *SCALERS):
            return [None if source is None else _Scaled(source) for source in sources]
        if is_encoder(step):
            self._note_categories(sources, step)
        elif getattr(step, "is_categorical_", None) is not None:  # scikit-learn's trees have an encoder inside
            encoder = next(filter(is_encoder, step._preprocessor.named_transformers_.values()))
            self._note_categories([sources[k] for k in np.flatnonzero(step.is_categorical_)], encoder)
        elif hasattr(step, "estimators_features_"):  # bagging
            for member, own in zip(step.estimators_, step.estimators_features_, strict=True):
                self.follow(member, [sources[k] for k in own])
        elif native := [i for k in _native_categories(step) if (i := sources[k]) is not None]:
            self._note_own_values(native)
        else:
            for member in _members(step):
                self.follow(member, sources)
        return []

    def _note_categories(self, sources: Sources, encoder: Any) -> None:
        _note(self.encoded, sources, encoder.categories_)
        self._note_own_values([source for source in sources if isinstance(source, _Scaled)])

    def _note_own_values(self, columns: list[int]) -> None:
        _note(self.native, list(map(int, columns)), [self.reference.iloc[:, i].unique() for i in columns])

    def _follow_columns(self, step: Any, sources: Sources) -> Sources:
        inputs = pd.Series(sources, getattr(step, "feature_names_in_", None), dtype=object)
        outputs: Sources = []
        for name, part, selected in step.transformers_:
            if width := step.output_indices_[name].stop - step.output_indices_[name].start:
                keys = [selected.start, selected.stop] if isinstance(selected, slice) else np.ravel(selected)
                own = inputs.loc[selected] if any(isinstance(key, str) for key in keys) else inputs.iloc[selected]
                outputs += self.follow(part, np.ravel(own).tolist()) or [None] * width
        return outputs


def is_encoder(step: Any) -> bool:
    return is_instance(step, "sklearn.preprocessing", "OneHotEncoder", "OrdinalEncoder", "TargetEncoder")


def _note(found: dict[int, list[Any]], sources: Sources, values: Any) -> None:
    for source, own in zip(sources, values, strict=True):
        if source is not None and not isinstance(source, _Scaled):
            found.setdefault(source, []).extend(own)


def xgboost_levels(trees: dict[str, Any]) -> list[list[Any]]:
    """Each column's levels in training, from the JSON of a booster's trees. XGBoost's own accessor needs pyarrow."""
    levels = []
    for stored in trees.get("cats", {}).get("enc", []):
        if "utf8_bytes" in stored:
            text = bytes(stored["utf8_bytes"])
            levels.append([text[start:stop].decode(errors="replace") for start, stop in pairwise(stored["offsets"])])
        elif stored.get("offsets"):
            raise ValueError("A booster with text levels needs XGBoost 3.5 or later. Upgrade it.")
        else:
            levels.append(stored["values"])
    return levels


def _numbers(values: Any) -> FloatArray:
    return pd.to_numeric(pd.Series(values, dtype=object), errors="coerce").dropna().to_numpy(float)


def _hands_on(step: Any) -> bool:
    if is_instance(step, "sklearn.preprocessing", "FunctionTransformer"):
        return step.func is None
    return step is None or isinstance(step, str) or hasattr(step, "fit_resample")


def _input_count(step: Any) -> int | None:
    if is_instance(step, "xgboost", "Booster"):
        return step.num_features()
    return step.num_feature() if is_instance(step, "lightgbm", "Booster") else getattr(step, "n_features_in_", None)


def _native_categories(step: Any) -> list[int]:
    """The inputs that a booster splits as categories."""
    if is_instance(step, "xgboost", "XGBClassifier", "Booster"):
        booster = step.get_booster() if hasattr(step, "get_booster") else step
        return [k for k, kind in enumerate(booster.feature_types or ()) if kind == "c"]
    if is_instance(step, "lightgbm", "LGBMClassifier", "Booster"):
        model = getattr(step, "booster_", step).dump_model(num_iteration=1)
        return [
            k for k, name in enumerate(model["feature_names"]) if model["feature_infos"].get(name, {}).get("values")
        ]
    return []


def _members(step: Any) -> list[Any]:
    """The fitted estimators to which a wrapper passes its rows."""
    if (inner := unwrapped(step)) is not step:
        return [inner]
    if hasattr(step, "calibrated_classifiers_"):
        return [fold.estimator for fold in step.calibrated_classifiers_]
    boosted = is_instance(step, "sklearn.ensemble", "AdaBoostClassifier")
    if boosted or is_instance(step, "sklearn.multiclass", "OneVsRestClassifier"):
        return list(step.estimators_)
    if hasattr(step, "named_estimators_"):
        return list(step.named_estimators_.values())
    return [getattr(step, "estimator_", None)]
