"""Several explainers' attributions side by side, if they answer the same question."""

import dataclasses
import os
from collections.abc import Mapping
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from xaikit.attribution.external import as_attributions, refuse_other_length
from xaikit.attribution.result import Attributions, taken
from xaikit.checks import listing, plain
from xaikit.labels import respelled


def aligned(sources: Mapping[str, Any]) -> dict[str, Attributions]:
    """Several explainers' attributions, by name, with rows and features in one order.

    Refuses those that differ in their rows, features, class or scale, since comparing them would mean nothing.
    """
    named = {
        name: as_attributions(source, method=str(name))
        for name, source in sources.items()
        if isinstance(source, Attributions | pd.DataFrame | str | os.PathLike)
    }
    like = max(named.values(), key=lambda one: (one.classes is not None, one.labelled), default=None)
    named = {
        name: named[name] if name in named else as_attributions(source, method=str(name), like=like)
        for name, source in sources.items()
    }
    first = max(named.values(), key=lambda one: one.labelled)
    named = {name: _ordered_like(one, first) for name, one in named.items()}
    for one, other in combinations(named.values(), 2):
        _refuse_other_scales(one, other)
        _refuse_other_classes(one, other)
    if like is not None and like.classes is not None and like.target is None:
        for name, one in named.items():
            # Flipping its signs would be a guess: it may be any class's slice.
            if one.one_output and one.classes is None:
                raise ValueError(
                    f"{name} explains one output in all rows, but {like.method} explains each row's predicted class. "
                    f"Compute {like.method} with target= that output's class: for a binary booster, the second."
                )
    return named


def _ordered_like(one: Attributions, first: Attributions) -> Attributions:
    index, columns = first.values.index, first.values.columns
    if one.values.index.equals(index) and one.values.columns.equals(columns):
        return one
    across = _order(one.values.columns, columns, "features", one.method, first.method)
    if one.labelled:
        down = _order(one.values.index, index, "rows", one.method, first.method)
    else:
        refuse_other_length(one.method, len(one), first)
        down = np.arange(len(one))
    one = taken(one, down, index)
    return dataclasses.replace(
        one, values=one.values.iloc[:, across].set_axis(columns, axis=1), labelled=first.labelled
    )


def _order(have: pd.Index, want: pd.Index, what: str, name: str, other: str) -> np.ndarray:
    if have.equals(want):
        return np.arange(len(want))
    have = respelled(have, want)
    want = respelled(want, have)
    for labels, owner in [(have, name), (want, other)]:
        if labels.has_duplicates:
            raise ValueError(f"Can't match {what} by label: {owner} repeats {listing(labels[labels.duplicated()])}.")
    only = [(name, have[~have.isin(want)]), (other, want[~want.isin(have)])]
    if faults := [f"only {owner} has {listing(labels, most=6)}" for owner, labels in only if len(labels)]:
        raise ValueError(f"{name} and {other} must explain the same {what}, but {' and '.join(faults)}.")
    return have.get_indexer(want)


def _refuse_other_scales(one: Attributions, other: Attributions) -> None:
    if one.scale and other.scale and one.scale != other.scale:
        raise ValueError(
            f"{one.method} is in {one.scale} units, but {other.method} is in {other.scale} units. "
            "Compute both on one scale: lime_attributions and shap_attributions give probability units."
        )


def _refuse_other_classes(one: Attributions, other: Attributions) -> None:
    if one.classes is None or other.classes is None:
        return
    labels, other_labels = one.model_classes or (), other.model_classes or ()
    if len(labels) == len(other_labels) and set(labels) != set(other_labels):
        raise ValueError(
            f"{one.method} has the classes {listing(labels)}, but {other.method} has {listing(other_labels)}. "
            "A shap.Explanation counts its classes from 0, unless you set its output_names to the model's labels."
        )
    if (differ := one.classes.to_numpy(dtype=object) != other.classes.to_numpy(dtype=object)).any():
        i = differ.argmax()
        raise ValueError(
            f"In row {plain(one.classes.index[i])!r}, {one.method} explains class {plain(one.classes.iloc[i])!r}, but "
            f"{other.method} explains class {plain(other.classes.iloc[i])!r}. Compute both with the same target."
        )
