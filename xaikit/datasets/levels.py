"""Giving an estimator that was fitted elsewhere its categories as it knows them.

It may have been fitted on " Private", "7" or "?" where the reader gives "Private", 7 or NaN. An encoder that ignores
unknown levels would hide the mismatch.
"""

import re
from collections.abc import Hashable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.checks import clean, listing, plain
from xaikit.datasets.dataset import Dataset
from xaikit.datasets.inspection import category_columns, refuse_garbled_levels, vocabularies
from xaikit.known_values import known_values
from xaikit.schema import Schema
from xaikit.tables.columns import MISSING_WORDS


def key(level: Any) -> str:
    """What the spellings of a level have in common."""
    text = re.sub(r"^0+(?=\d+$)|(?<=\d)\.0$", "", clean(str(level)))
    return text.lower() if text.lower() in ("true", "false") else text


def with_levels_of(data: Dataset, estimator: Any) -> Dataset:
    """`data` with its levels spelled as the estimator's encoders and boosters know them."""
    found, traced = list(vocabularies(estimator)), known_values(estimator, data.X, from_array=False)
    for name in [feature.name for feature in data.schema if not feature.columns] if found else ():
        column, known = data.X[name], traced.get(name)
        named = [levels for own, levels in found if own in (str(name), str(name).replace(" ", "_"))]
        if known is not None and known.encoded:
            data = _respelled(data, name, known.encoded, known.fills)
        # A step that was fitted on an array doesn't name its columns, and then the most alike levels are taken.
        elif candidates := named or ([levels for _, levels in found] if _is_text(data, name) else []):
            keys = set(map(key, column.dropna().unique()))
            levels = max(candidates, key=lambda levels: _share(keys, levels) * _share(set(map(key, levels)), keys))
            if _share(keys, levels) >= 0.5:
                data = _respelled(data, name, levels, [] if named else [np.nan])
    return data


def _is_text(data: Dataset, name: Hashable) -> bool:
    return any(isinstance(level, str) for level in data.schema[name].levels)


def _share(keys: set[str], levels: Any) -> float:
    return len(keys & set(map(key, levels))) / max(len(keys), 1)


def _respelled(data: Dataset, name: Hashable, levels: list[Any], fills: list[Any]) -> Dataset:
    """Column `name` in the spelling of `levels`. An imputer before the encoder gives it `fills` for missing."""
    column, feature, text = data.X[name], data.schema[name], _is_text(data, name)
    if not text and not any(isinstance(level, str) for level in levels if level not in fills):
        return data
    known = {key(level): plain(level) for level in levels if not pd.isna(level)}
    own = feature.levels or tuple(map(plain, np.unique(column.dropna())))
    if not known.keys() & set(map(key, own)):
        raise ValueError(f"Column {name!r} has {listing(own)}, but the model was fitted on {listing(known.values())}.")
    if len(set(map(key, own))) < len(own):
        return data
    spelling = {old: known.get(key(old), np.nan if key(old).lower() in MISSING_WORDS else old) for old in own}
    if not text:  # an encoder can't compare a number with its words
        spelling = {old: new if key(old) in known else key(old) for old, new in spelling.items()}
    unused = [level for level in known.values() if level not in [*spelling.values(), *fills]]
    words = [level for level in unused if key(level).lower() in {"", *MISSING_WORDS}] if column.hasnans else []
    if len(words) == 1 and not fills and not any(map(pd.isna, levels)):
        spelling[np.nan] = words[0]
    elif words and not text:
        raise ValueError(
            f"Column {name!r} has missing values, of which the model knows several kinds, such as {listing(words)}. "
            "Pass a DataFrame that holds this column as the model was fitted on it."
        )
    if not (changed := [old for old, new in spelling.items() if new != old]):
        return data
    X = data.X.copy(deep=False)
    X[name] = column.astype(object).map(spelling)
    schema = _with_levels(data.schema, name, [new for new in spelling.values() if not pd.isna(new)], spelling)
    became = listing((spelling[old] for old in changed), 3)
    note = f"In column {name!r}, {listing(changed, 3)} became {became}, as the model was fitted on."
    return replace(data, X=X, schema=schema).noting(note)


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
            schema = _with_levels(schema, name, list(levels), {})
            notes.append(f"Column {name!r} holds numbers, but the model was fitted on them as levels.")
    refuse_garbled_levels(estimator, X)
    return replace(data, X=X, schema=schema).noting(*notes)


def _with_levels(schema: Schema, name: Hashable, levels: list[Any], spelling: dict[Any, Any]) -> Schema:
    old = schema[name]
    if old.numeric:
        kind = "categorical" if old.change in ("any", "fixed") else "ordinal"
        return schema.replace(name, kind=kind, levels=tuple(levels))
    return schema.replace(name, levels=tuple(levels), bounds=old.bounds and tuple(map(spelling.get, old.bounds)))
