"""Giving an estimator that was fitted elsewhere its categories as it knows them.

It may have been fitted on " Private", "7" or "?" where the reader gives "Private", 7 or NaN. An encoder that ignores
unknown levels would hide the mismatch.
"""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.checks import listing, plain
from xaikit.datasets.dataset import Dataset
from xaikit.datasets.inspection import (
    booster_levels,
    encoders,
    has_pipeline,
    key,
    missing_marks,
    refuse_garbled_levels,
    share,
    vocabularies,
)
from xaikit.known_values import known_values
from xaikit.tables.columns import MISSING_WORDS


def with_levels_of(data: Dataset, estimator: Any) -> Dataset:
    """`data` with its levels spelled as the estimator's encoders and boosters know them."""
    found, traced = list(vocabularies(estimator)), known_values(estimator, data.X, from_array=False)
    native, marks, piped = booster_levels(estimator, data.X), missing_marks(estimator), has_pipeline(estimator)
    for name in [feature.name for feature in data.schema if not feature.columns] if found else ():
        known, text = traced.get(name), _is_text(data, name)
        if known is not None and known.encoded:
            data = _respelled(data, name, known.encoded, known.fills, marks)
        # A step of a pipeline may itself turn the numbers into levels, and then needs them as they are.
        elif text or known is not None or not piped:
            named = [native[name]] if native.get(name) else [levels for own, levels in found if own == str(name)]
            # A step that was fitted on an array doesn't name its columns, and then the most alike levels are taken.
            candidates = named or [levels for _, levels in found if text]
            if levels := _most_alike(data.X[name], candidates):
                data = _respelled(data, name, levels, [] if named else [np.nan], marks)
    return data


def _is_text(data: Dataset, name: Hashable) -> bool:
    return any(isinstance(level, str) for level in data.schema[name].levels)


def _most_alike(column: pd.Series, candidates: list[list[Any]]) -> list[Any]:
    """Nothing, unless it has half of the column's levels."""
    if not candidates:
        return []
    keys, keyed = set(map(key, column.dropna().unique())), [set(map(key, levels)) for levels in candidates]
    best = int(np.argmax([share(keys, own) * share(own, keys) for own in keyed]))
    return candidates[best] if share(keys, keyed[best]) >= 0.5 else []


def _respelled(data: Dataset, name: Hashable, levels: list[Any], fills: list[Any], marks: list[str]) -> Dataset:
    """Column `name` in the spelling of `levels`. An imputer before the encoder puts `fills` for NaN or `marks`."""
    column, text = data.X[name], _is_text(data, name)
    if not text and not any(isinstance(level, str) for level in levels if level not in fills):
        return data
    known = {key(level): plain(level) for level in [*marks, *levels] if not pd.isna(level)}
    own = data.schema[name].levels or tuple(map(plain, np.unique(column.dropna())))
    if not known.keys() & set(map(key, own)):
        raise ValueError(f"Column {name!r} has {listing(own)}, but the model was fitted on {listing(known.values())}.")
    if len(set(map(key, own))) < len(own):
        return data
    # An encoder can't compare a number with its words, so an unknown one becomes text too.
    spelling = {old: known.get(key(old), old if text else key(old)) for old in own}
    spelling |= {old: np.nan for old in own if key(old) not in known and key(old).lower() in MISSING_WORDS}
    spelling |= {level: level for level in levels if isinstance(level, str) and level in spelling}
    if column.hasnans:
        taken = {*spelling.values(), *fills} - {np.nan}
        spelling[np.nan] = _for_missing(name, [level for level in levels if level not in taken], text, bool(fills))
    if not (changed := [old for old, new in spelling.items() if new is not old and new != old]):
        return data
    X, cells = data.X.copy(deep=False), column.astype(object).map(spelling)
    X[name] = cells.astype(object).where(cells.notna(), None) if None in spelling.values() else cells
    became = listing((spelling[old] for old in changed), 3)
    note = f"In column {name!r}, {listing(changed, 3)} became {became}, as the model was fitted on."
    return _with_levels(replace(data, X=X), name, spelling).noting(note)


def _for_missing(name: Hashable, levels: list[Any], text: bool, imputed: bool) -> Any:
    """The level that a missing cell stood for. Among numbers the reader takes many words for missing; else none."""
    lost = {"", "nan"} if text else {"", *MISSING_WORDS}
    words = [level for level in levels if isinstance(level, str) and key(level).lower() in lost]
    markers = [level for level in levels if pd.isna(level)]
    if len(words) == 1 and not markers and not imputed:
        return words[0]
    if words:
        raise ValueError(
            f"Column {name!r} has missing values, of which the model knows several kinds, such as {listing(words)}. "
            "Pass a DataFrame that holds this column as the model was fitted on it."
        )
    return None if markers == [None] else np.nan


def with_dtypes_of(data: Dataset, estimator: Any) -> Dataset:
    """`data` with the category dtype where a booster was fitted on it. Numeric codes then become levels."""
    X = data.X.copy()
    for name in booster_levels(estimator, X):
        # Whole codes are floats only because some are missing, and XGBoost refuses floats as categories.
        levels = pd.Categorical(X[name]).categories
        if levels.dtype == float and (levels % 1 == 0).all():
            levels = levels.astype(np.int64)
        X[name] = pd.Categorical(X[name], levels)
        if name in data.schema.names and data.schema[name].numeric:
            data = _with_levels(data, name, {level: level for level in levels})
            data = data.noting(f"Column {name!r} holds numbers, but the model was fitted on them as levels.")
    refuse_garbled_levels(estimator, X)
    return replace(data, X=X)


@contextmanager
def refusing_misspelt_levels(estimator: Any) -> Iterator[None]:
    """Behind a step of the user's own we can't tell which column an encoder reads, so watch what reaches it."""
    watched = encoders(estimator)
    for encoder in watched:
        encoder.transform = partial(_checked_transform, encoder)
    try:
        yield
    finally:
        for encoder in watched:
            del encoder.transform


def _checked_transform(encoder: Any, X: Any) -> Any:
    for (_, column), levels in zip(pd.DataFrame(X).items(), encoder.categories_, strict=True):
        known, keyed = set(pd.Index(levels)), {key(level): level for level in levels if not pd.isna(level)}
        for value in column.dropna().unique():
            if key(value).lower() in MISSING_WORDS and pd.isna(levels).any():
                keyed.setdefault(key(value), np.nan)
            if value not in known and key(value) in keyed:
                raise ValueError(
                    f"The model's {type(encoder).__name__} knows the level {plain(keyed[key(value)])!r}, but gets "
                    f"{plain(value)!r} from this table. Pass a DataFrame with the dtypes that the model was fitted on."
                )
    return type(encoder).transform(encoder, X)


def _with_levels(data: Dataset, name: Hashable, spelling: dict[Any, Any]) -> Dataset:
    """The feature with the levels that its values become, and with its direction and declared bounds."""
    old, levels = data.schema[name], tuple(dict.fromkeys(new for new in spelling.values() if not pd.isna(new)))
    kind, change, ends = old.kind, old.change, old.bounds
    if old.numeric:
        allowed = [value for value in spelling if old.limits[0] <= value <= old.limits[1]]
        ends = (allowed[0], allowed[-1]) if allowed and name in data.declared_bounds else None
        change = change if allowed else "fixed"
        kind = "ordinal" if ends or change in ("increase", "decrease") else "categorical"
    bounds = ends and tuple(map(spelling.get, ends))
    return replace(data, schema=data.schema.replace(name, kind=kind, change=change, levels=levels, bounds=bounds))
