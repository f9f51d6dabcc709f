"""The groups that an audit compares, and the features that stand for them."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from xaikit.arrays import IntArray
from xaikit.checks import listing
from xaikit.counterfactual.population import with_missing_level
from xaikit.datasets import Dataset
from xaikit.display import show
from xaikit.model import Model
from xaikit.storage.schemas import by_text

MOST_GROUPS = 20


def group_column(data: Dataset, group: Hashable) -> pd.Series:
    if str(group) == str(data.y.name):
        raise ValueError(f"The group column {group!r} is the target. Name another, such as a protected attribute.")
    table = pd.concat([data.X, data.set_aside], axis=1)
    return table[by_text("group column", group, table.columns)]


def grouped(column: pd.Series) -> tuple[pd.Series, list[str]]:
    notes = []
    if (count := column.nunique()) > MOST_GROUPS:
        if not types.is_numeric_dtype(column):
            raise ValueError(
                f"The group column {column.name!r} has {count:,} different values among the test rows, and the limit "
                f"is {MOST_GROUPS}. Merge them into fewer groups."
            )
        below_top = column[column < column.max()].max()  # a cut at the greatest value could leave a single band
        cuts = column.quantile([0.25, 0.5, 0.75], interpolation="lower").clip(upper=below_top).unique()
        bands = np.searchsorted(cuts, column.to_numpy(dtype=float)).astype(float)
        bands[column.isna()] = np.nan
        ends = column.groupby(bands).agg(["min", "max"])
        names = {band: f"{show(low)} to {show(high)}" for band, low, high in ends.itertuples()}
        values: Any = pd.Categorical(bands).rename_categories(names)
        notes.append(f"The group column {column.name!r} is a quantity, so it was cut at its quartiles.")
    else:
        levels = pd.Categorical(column).remove_unused_categories()
        values = levels.rename_categories([show(level) for level in levels.categories])
    return pd.Series(with_missing_level(values), index=column.index, name=column.name), notes


def standing_for(model: Model, column: pd.Series) -> list[Hashable]:
    """The group's own feature, and any that the group determines, such as its dummy columns."""
    own = _features_with(model, column.name)
    if column.nunique() > len(column) / 10:  # small groups determine features by chance
        return own
    codes = pd.factorize(column)[0]
    encoded, known = pd.DataFrame(model.encoded_reference), codes >= 0
    copies = _determined(encoded, codes)
    if not known.all():  # blanks may be a group of their own, or hide rows of any group
        copies = np.union1d(copies, _determined(encoded[known], codes[known]))
    return list(dict.fromkeys([*own, *(model.schema.names[j] for j in copies)]))


def _determined(encoded: pd.DataFrame, codes: IntArray) -> IntArray:
    return np.flatnonzero((encoded.groupby(codes).nunique().max() == 1) & (encoded.nunique() > 1))


def _features_with(model: Model, column: Hashable) -> list[Hashable]:
    return [f.name for f in model.schema if column in (f.columns or (f.name,))]


def held_note(model: Model, group: Hashable, held: list[Hashable]) -> str:
    own = _features_with(model, group)
    copies = [name for name in held if name not in own]
    start = f"The group column {group!r} is " + ("held fixed" if own else "no input of the model")
    return f"{start}. It determines {listing(copies)}, which no plan changes either." if copies else f"{start}."
