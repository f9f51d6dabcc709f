"""Matching rows by their labels."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import IntArray
from xaikit.checks import clean, listing


def clash(labels: Sequence[Any], names: Sequence[Any]) -> bool:
    """Whether one class's name is another's label, as with the names 1 and 2 for the labels 0 and 1."""
    return any(name != label and name in labels for label, name in zip(labels, names, strict=True))


def respelled(labels: pd.Index, others: pd.Index) -> pd.Index:
    """`labels`, with a text replaced by the one of `others` that it spells. A file keeps neither types nor padding."""
    if labels.inferred_type != "string" or others.nlevels > 1 or set(labels) <= set(others):
        return labels
    texts = [*others.astype(str), *map(str, others)]  # a date has two spellings: without its midnight, and with it
    spelled = dict(zip(map(clean, map(str, texts)), [*others, *others], strict=True)) | {own: own for own in others}
    return pd.Index([spelled.get(label, label) for label in labels], tupleize_cols=False)


def locate(wanted: pd.Index, index: pd.Index, owner: str) -> IntArray:
    """The position in `index` of each wanted row, or -1."""
    if index.equals(wanted):
        return np.arange(len(index))
    index = respelled(index, wanted)
    for labels in (index, wanted):
        if labels.has_duplicates:
            raise ValueError(
                f"{owner} can't be matched to the rows, since the labels "
                f"{listing(labels[labels.duplicated()].unique())} repeat. Reset the index first."
            )
    return index.get_indexer(wanted)


def by_row(values: Any, index: pd.Index, name: str) -> Any:
    """One value for each row of `index`: by label from a Series, else by position."""
    if isinstance(values, pd.Series) and not values.index.equals(index):
        if len(absent := index[~index.isin(values.index)]):
            raise ValueError(f"{name} lacks the rows {listing(absent, most=6)}.")
        if values.index.has_duplicates:
            raise ValueError(f"{name} repeats row labels, so it can't be matched to the rows. Give one value per row.")
        values = values.reindex(index)
    if np.shape(values) != (len(index),):
        raise ValueError(f"{name} must be a Series, or hold one value for each of the {len(index):,} rows.")
    return values
