"""What a pipeline does to each raw feature on the way to its classifier.

It is read off by running the steps, so their own arithmetic, dtypes and column order are never imitated.
"""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.encoding import Encoding
from xaikit.structure.preprocessing import Unreadable

# The most distinct values of a number that a pipeline or a booster treats as a category.
_MOST_LISTED = 2000


class Reference(NamedTuple):
    encoding: Encoding
    rows: FloatArray
    range: FloatArray  # each feature's least and greatest value
    from_array: bool


class Inputs:
    """The classifier's input columns as functions of the raw features.

    A feature is `listed` if it has levels, or is a number that is treated as a category; its columns are then known
    at each listed value. The columns of any other feature never fall as it rises.
    """

    def __init__(self, transform: Callable[[FloatArray], Any], reference: Reference, categories: IntArray) -> None:
        """`transform` takes encoded rows to the input matrix. The classifier reads `categories` as unordered codes."""
        self._transform = transform
        encoding, self._reference, (low, high), _ = reference
        self.anchor = self._reference[0].copy()
        for j in np.flatnonzero(np.isnan(self.anchor)).tolist():
            self.anchor[j] = self._reference[np.isnan(self._reference[:, j]).argmin(), j]
        at_anchor = transform(self.anchor[None])
        self.single = at_anchor.dtype == np.float32 or bool(encoding.single.any())
        self.at_anchor = at_anchor[0].astype(float)
        span = np.maximum(high - low, 1e-3 * np.abs(high) + (low == high))
        # The rows to explain may lie well outside the reference rows.
        self.storable = encoding.storable
        reach = np.maximum(1e3 * span, 1e12 * (low == high))  # a constant tells nothing of its column's scale
        self.low, self.high = np.clip([low - reach, high + reach], *encoding.storable)
        inside = low + span * np.array([[0], [0.1237], [0.382], [0.618], [0.9071], [1]])
        probes = np.clip([self.low, *inside, np.clip(0, self.low, self.high), self.high], self.low, self.high)
        self.values = [
            np.unique(column) if feature.numeric else np.arange(len(feature.levels), dtype=float)
            for feature, column in zip(encoding.schema, encoding.snap(probes).T, strict=True)
        ]
        self.missing = np.vstack(self._vary({j: np.array([np.nan]) for j in range(len(low))})[0])
        self.columns, refused = self._vary(dict(enumerate(self.values)))
        self.listed = {j for j in range(len(low)) if not encoding.numeric[j]}
        if any(refused[j].any() and j not in encoding.codes for j in self.listed):  # a method would propose that level
            raise Unreadable
        self._find_owners()
        # A booster's category may be a number of which the reference rows show no code to probe with.
        if (self.owner[categories] < 0).any() and np.isnan(self.anchor[encoding.numeric]).any():
            raise Unreadable
        for j in np.flatnonzero(encoding.numeric).tolist():
            rising = np.diff(self.columns[j][:, self.owner == j], axis=0) >= 0
            if j in encoding.codes or refused[j].any() or not rising.all() or j in self.owner[categories]:
                self._list_number(j, encoding.codes.get(j, np.zeros(0)))
        if encoding.numeric[list(self.listed)].any():
            self._find_owners()
        # Whether a column moves with a value, and not only with its being missing.
        self.follows = np.any([(np.diff(own, axis=0) > 0).any(axis=0) for own in self.columns], axis=0)

    def at(self, Z: FloatArray) -> FloatArray:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return np.asarray(self._transform(Z), dtype=float)

    def _list_number(self, j: int, codes: FloatArray) -> None:
        values = np.union1d(self._reference[:, j], codes)
        values = values[~np.isnan(values)]
        if not 0 < len(values) <= _MOST_LISTED:
            raise Unreadable
        self.listed.add(j)
        self.values[j], self.columns[j] = values, self._vary({j: values})[0][0]

    def _vary(self, values: dict[int, FloatArray]) -> tuple[list[FloatArray], list[Any]]:
        """Per feature, the inputs when it alone takes each of its `values`, and which values the pipeline refused."""
        counts = [len(own) for own in values.values()]
        Z = np.tile(self.anchor, (sum(counts), 1))
        Z[np.arange(len(Z)), np.repeat(list(values), counts)] = np.concatenate(list(values.values()))
        inputs, refused = np.full((len(Z), len(self.at_anchor)), np.nan), np.zeros(len(Z), dtype=bool)
        parts = [np.arange(len(Z))]
        while parts:
            rows = parts.pop()
            try:
                inputs[rows] = self.at(Z[rows])
            except (ValueError, TypeError):  # an encoder refuses a value that it has not seen
                refused[rows] = len(rows) == 1
                parts += np.array_split(rows, 2) if len(rows) > 1 else []
        ends = np.cumsum(counts)[:-1]
        return np.split(inputs, ends), np.split(refused, ends)

    def _find_owners(self) -> None:
        """The feature behind each input column; -1 if the column never changes."""
        self.owner = np.full(len(self.at_anchor), -1)
        # A missing whole number widens the table from float32 to float64, which rounds every column otherwise.
        rounded = self.single and np.isclose(self.missing, self.at_anchor, 1e-4, 1e-4)
        missing = np.where(rounded, self.at_anchor, self.missing)
        for j, columns in enumerate(self.columns):
            rows = np.vstack([columns, missing[j]])
            rows = rows[~np.isnan(rows).all(axis=1) | (len(self.columns) == 1)]  # a refused value says nothing
            moved = ((rows != self.at_anchor) & ~(np.isnan(rows) & np.isnan(self.at_anchor))).any(axis=0)
            if (self.owner[moved] >= 0).any():
                raise Unreadable
            self.owner[moved] = j
