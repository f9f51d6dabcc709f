"""Giving an estimator that was fitted elsewhere its categories as it knows them.

It may have been fitted on " Private", "7" or "?" where the reader gives "Private", 7 or NaN. An encoder that ignores
unknown levels would hide the mismatch.
"""

from collections.abc import Hashable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xaikit.checks import clean, listing, plain
from xaikit.datasets.dataset import Dataset
from xaikit.datasets.inspection import (
    booster_levels,
    contains,
    encoders,
    key,
    missing_marks,
    past_functions,
    share,
    vocabularies,
)
from xaikit.known_values import known_values
from xaikit.tables.columns import MISSING_WORDS


class _Reader(NamedTuple):
    """What reads a column as a category."""

    levels: list[Any]
    fills: list[Any]  # what an imputer before it puts for missing
    complete: bool = False  # whether it would list NaN too, had it met any


def with_levels_of(data: Dataset, estimator: Any, from_file: bool) -> Dataset:
    """`data` with its levels spelled as the estimator's encoders and boosters know them."""
    if not (found := list(vocabularies(estimator))):
        return data
    rest, passed, kept = past_functions(estimator, data.X)
    traced = {name: known for name, known in known_values(rest, passed, from_array=False).items() if name in kept}
    native = booster_levels(estimator, data.X)
    marks, piped = missing_marks(estimator), contains(estimator, "sklearn.pipeline", "Pipeline")
    learned = all(isinstance(encoder.categories, str) for encoder in encoders(estimator))
    for name in [feature.name for feature in data.schema if not feature.columns]:
        known, text = traced.get(name), _is_text(data, name)
        if known is not None and known.encoded:
            data = _respelled(data, name, _Reader(known.encoded, known.fills, learned), marks, from_file)
        # A step of a pipeline may itself turn the numbers into levels, and then needs them as they are.
        elif text or known is not None or not piped:
            named = [native[name]] if native.get(name) else [levels for own, levels in found if own == str(name)]
            # A step that was fitted on an array doesn't name its columns, and then the most alike levels are taken.
            if levels := _most_alike(data.X[name], named or [levels for _, levels in found if text]):
                data = _respelled(data, name, _Reader(levels, [] if named else [np.nan]), marks, from_file)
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


def _respelled(data: Dataset, name: Hashable, reader: _Reader, marks: list[str], from_file: bool) -> Dataset:
    """Column `name` as its reader spells it. `marks` are the words that an imputer takes for missing."""
    column, text, (levels, fills, _) = data.X[name], _is_text(data, name), reader
    if column.dtype == float and _were_float32(column, levels):
        return replace(data, X=data.X.astype({name: np.float32}))
    lost_none = column.hasnans and any(level is None for level in levels)
    if not text and not lost_none and not any(isinstance(level, str) for level in levels if level not in fills):
        return data
    known = {key(level): plain(level) for level in [*marks, *levels] if not pd.isna(level)}
    own = data.schema[name].levels or tuple(map(plain, np.unique(column.dropna())))
    if not known.keys() & set(map(key, own)):
        raise ValueError(f"Column {name!r} has {listing(own)}, but the model was fitted on {listing(known.values())}.")
    if len(set(map(key, own))) < len(own):
        return data
    # An encoder can't compare a number with its words, so an unknown one becomes text too.
    spelling = {old: known.get(key(old), old if text else key(old)) for old in own}
    if text:  # as text, version 3.10 is not 3.1
        spelling |= {old: old for old, new in spelling.items() if _other_decimals(old, new)}
    spelling |= {old: np.nan for old in own if key(old) not in known and key(old).lower() in MISSING_WORDS}
    spelling |= {level: level for level in levels if isinstance(level, str) and level in spelling}
    if column.hasnans:
        spelling[np.nan] = _for_missing(name, reader, set(spelling.values()), text, from_file)
    if not (changed := [old for old, new in spelling.items() if new is not old and new != old]):
        return data
    X, cells = data.X.copy(deep=False), column.astype(object).map(spelling)
    X[name] = cells.astype(object).where(cells.notna(), None) if None in spelling.values() else cells
    became = listing((spelling[old] for old in changed), 3)
    note = f"In column {name!r}, {listing(changed, 3)} became {became}, as the model was fitted on."
    return _with_levels(replace(data, X=X), name, spelling).noting(note)


def _were_float32(column: pd.Series, levels: list[Any]) -> bool:
    """Whether rounding turns more of its values into levels, as a file's 1.21 into 1.2100000381."""
    numbers, values = [float(level) for level in levels if isinstance(level, float | np.floating)], column.unique()
    with np.errstate(over="ignore"):
        return bool(np.isin(values.astype(np.float32).astype(float), numbers).sum() > np.isin(values, numbers).sum())


def _other_decimals(old: Any, new: Any) -> bool:
    return isinstance(old, str) and isinstance(new, str) and "." in old and "." in new and clean(old) != clean(new)


def _for_missing(name: Hashable, reader: _Reader, present: set[Any], text: bool, from_file: bool) -> Any:
    """The level that a missing cell stands for, such as the "" or "?" that it was filled with before fitting."""
    taken = {*present, *reader.fills}
    absent = [level for level in reader.levels if isinstance(level, str) and level not in taken]
    words = [level for level in absent if key(level).lower() in {"", *MISSING_WORDS}]
    # Among words a file keeps "None" apart from an empty cell, so that may just be a level that this table lacks.
    lost = [word for word in words if not text or key(word).lower() in ("", "nan")]
    markers, likely = [level for level in reader.levels if pd.isna(level)], words if reader.complete else lost
    if len(likely) == 1 and not markers and not reader.fills:
        return likely[0]
    if lost and from_file:
        raise ValueError(
            f"Column {name!r} has missing values, of which the model knows several kinds, such as {listing(lost)}. "
            "Pass a DataFrame that holds this column as the model was fitted on it."
        )
    return None if markers and all(marker is None for marker in markers) else np.nan


def with_dtypes_of(data: Dataset, estimator: Any) -> Dataset:
    """`data` with the category dtype where a booster was fitted on it. Numeric codes then become levels."""
    X = data.X.copy()
    # A step of a pipeline may change the levels on their way.
    strict = contains(estimator, "xgboost", "Booster") and not contains(estimator, "sklearn.pipeline", "Pipeline")
    for name, fitted in booster_levels(estimator, X).items():
        # Whole codes are floats only because some are missing, and XGBoost refuses floats as categories.
        levels = pd.Categorical(X[name]).categories
        if levels.dtype == float and (levels % 1 == 0).all():
            levels = levels.astype(np.int64)
        if strict and fitted and len(new := levels[~levels.isin(fitted)]):
            raise ValueError(
                f"Column {name!r} has {listing(new)}, but XGBoost takes only the levels that it was fitted on: "
                f"{listing(fitted)}. Correct, empty or remove those cells."
            )
        X[name] = pd.Categorical(X[name], levels)
        if name in data.schema.names and data.schema[name].numeric:
            data = _with_levels(data, name, {level: level for level in levels})
            data = data.noting(f"Column {name!r} holds numbers, but the model was fitted on them as levels.")
    return replace(data, X=X)


def _with_levels(data: Dataset, name: Hashable, spelling: dict[Any, Any]) -> Dataset:
    """The feature with the levels that its values become, and with its direction and declared bounds."""
    old, levels = data.schema[name], tuple(dict.fromkeys(new for new in spelling.values() if not pd.isna(new)))
    kind, change, ends = old.kind, old.change, old.bounds
    if old.numeric:
        allowed = [value for value in spelling if old.limits[0] <= value <= old.limits[1]]
        ends = (allowed[0], allowed[-1]) if allowed and not old.observed else None
        change = change if allowed else "fixed"
        kind = "ordinal" if ends or change in ("increase", "decrease") else "categorical"
    bounds = ends and tuple(map(spelling.get, ends))
    return replace(data, schema=data.schema.replace(name, kind=kind, change=change, levels=levels, bounds=bounds))
