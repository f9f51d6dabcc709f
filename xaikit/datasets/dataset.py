"""A labelled table with its schema and its origin."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd

from xaikit.checks import listing, number
from xaikit.display import paragraph
from xaikit.schema import Feature, Schema

Seed = int | np.random.RandomState | None


def content_hash(table: pd.DataFrame) -> str:
    """Floats count by their bits, since writing them out takes far longer."""
    digest = hashlib.sha256()
    for name, column in table.items():
        if isinstance(column.dtype, np.dtype) and column.dtype.kind == "f":
            digest.update(f"{name}\n".encode() + column.fillna(np.nan).to_numpy("<f8").tobytes())
        else:
            digest.update(column.to_csv(index=False, lineterminator="\n").encode())
    return digest.hexdigest()


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """Features `X`, labels `y` and their `schema`.

    `class_names` name the `labels`, in order, and `outcome` names what they describe. `source` gives origin and
    credit, and `sha256` identifies the content. `assumptions` say in words what was decided about a user's table.
    `direct_effects.loc[effect, cause]` is the true causal graph, where it is known.
    """

    X: pd.DataFrame
    y: pd.Series
    schema: Schema
    name: str
    source: str
    sha256: str
    labels: tuple[Any, ...]
    class_names: tuple[Any, ...]
    outcome: str
    assumptions: tuple[str, ...] = ()
    direct_effects: pd.DataFrame | None = None
    set_aside: pd.DataFrame | None = None  # the table's columns that are not features, for the same rows
    table_columns: tuple[Hashable, ...] = ()  # the order of the features and those columns in a user's table
    has_missing: bool = False  # in the whole table, so that a model fitted on one part accepts the other

    def split(self, test_size: float = 0.25, seed: Seed = 0, stratify: bool = False) -> tuple[Dataset, Dataset]:
        """Training and test rows, as `train_test_split` draws them. With `test_size=0`, both are the whole table.

        Both parts get the bounds of the training rows, unless bounds were declared. Levels stay complete.
        """
        from sklearn.model_selection import train_test_split

        if number("test_size", test_size, 0, len(self) - 1 if isinstance(test_size, Integral) else 1) == 0:
            return self, self
        counts = self.y.value_counts()
        if stratify and (counts == 1).any():
            raise ValueError(
                f"A stratified split needs two rows of each class, but {listing(counts.index[counts == 1])} has one. "
                "Add rows, remove that class, or pass stratify=False."
            )
        train, test = train_test_split(
            np.arange(len(self)), test_size=test_size, random_state=seed, stratify=self.y if stratify else None
        )
        schema = Schema(tuple(self._bounded(feature, train) for feature in self.schema), self.schema.rules)
        return self._take(train, schema), self._take(test, schema)

    def noting(self, *assumptions: str) -> Dataset:
        return replace(self, assumptions=(*self.assumptions, *assumptions))

    def _bounded(self, feature: Feature, rows: np.ndarray) -> Feature:
        if not feature.numeric or not feature.observed:
            return feature
        values = self.X[feature.name].iloc[rows].dropna()
        values = values[values.between(*feature.limits)]  # a code such as -999 stays outside
        if values.empty:
            return replace(feature, bounds=None, change="fixed")
        cast = int if feature.kind == "integer" and (values % 1 == 0).all() else float
        return replace(feature, bounds=(cast(values.min()), cast(values.max())))

    def _take(self, rows: np.ndarray, schema: Schema) -> Dataset:
        set_aside = None if self.set_aside is None else self.set_aside.iloc[rows]
        return replace(self, X=self.X.iloc[rows], y=self.y.iloc[rows], schema=schema, set_aside=set_aside)

    def to_frame(self) -> pd.DataFrame:
        """The features, then the labels."""
        return pd.concat([self.X, self.y], axis=1)

    def __len__(self) -> int:
        return len(self.X)

    def _lines(self) -> list[str]:
        counts = self.y.value_counts().to_dict()
        names = zip(self.labels, self.class_names, strict=True)
        classes = ", ".join(f"{name} ({counts.get(label, 0):,})" for label, name in names)
        summary = f"{self.name}: {len(self):,} rows, {len(self.schema)} features. {self.outcome}: {classes}."
        return [summary, f"Source: {self.source}", *self.assumptions]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return "".join(map(paragraph, self._lines()))
