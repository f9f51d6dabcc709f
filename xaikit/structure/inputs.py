"""What a pipeline does to each raw feature on the way to its classifier.

It is read off by running the steps, so their own arithmetic, dtypes and column order are never imitated.
"""

import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.encoding import Encoding
from xaikit.structure.preprocessing import Unreadable
from xaikit.structure.probes import BLOCK_CELLS, Probes, differing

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
        every = np.arange(len(self.at_anchor))
        self.missing = np.empty((len(low), len(every)))
        # In one table, a whole number's gap would widen float32, and so round what is filled in for the others.
        for group in filter(len, [np.setdiff1d(np.arange(len(low)), encoding.widening), encoding.widening]):
            absent = self._vary(dict.fromkeys(group.tolist(), np.array([np.nan])))
            self.missing[group] = np.vstack([own.table(every) for own in absent])
        self.probes = self._vary(dict(enumerate(self.values)))
        self.listed = {j for j in range(len(low)) if not encoding.numeric[j]}
        if any(self.probes[j].refused.any() and j not in encoding.codes for j in self.listed):
            raise Unreadable  # a method would propose that level
        self._find_owners()
        # A booster's category may be a number of which the reference rows show no code to probe with.
        if (self.owner[categories] < 0).any() and np.isnan(self.anchor[encoding.numeric]).any():
            raise Unreadable
        # Whether a column moves with a number, and not only with its being missing.
        self.follows = np.zeros(len(every), dtype=bool)
        for j in np.flatnonzero(encoding.numeric).tolist():
            own, refused = self.owned_by(j), self.probes[j].refused.any()
            steps = np.diff(self.probes[j].table(own), axis=0)
            self.follows[own] = (steps > 0).any(axis=0)
            if j in encoding.codes or refused or not (steps >= 0).all() or j in self.owner[categories]:
                self._list_number(j, encoding.codes.get(j, np.zeros(0)))
        if encoding.numeric[list(self.listed)].any():
            self._find_owners()

    def owned_by(self, j: int) -> IntArray:
        return np.flatnonzero(self.owner == j)

    def at(self, Z: FloatArray) -> FloatArray:
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            return np.asarray(self._transform(Z), dtype=float)

    def _list_number(self, j: int, codes: FloatArray) -> None:
        values = np.union1d(self._reference[:, j], codes)
        values = values[~np.isnan(values)]
        if not 0 < len(values) <= _MOST_LISTED:
            raise Unreadable
        self.listed.add(j)
        self.values[j], self.probes[j] = values, self._vary({j: values})[0]

    def _vary(self, values: dict[int, FloatArray]) -> list[Probes]:
        """Per feature, the inputs when it alone takes each of its `values`."""
        counts = [len(own) for own in values.values()]
        feature, tried = np.repeat(list(values), counts), np.concatenate(list(values.values()))
        refused, found = np.zeros(len(tried), dtype=bool), [(feature[:0], feature[:0], tried[:0])]
        blocks = 1 + len(tried) * max(len(self.at_anchor), len(self.anchor)) // BLOCK_CELLS
        pending = np.array_split(np.arange(len(tried)), min(blocks, len(tried)))[::-1]
        while pending:
            rows = pending.pop()
            Z = np.tile(self.anchor, (len(rows), 1))
            Z[np.arange(len(rows)), feature[rows]] = tried[rows]
            try:
                inputs = self.at(Z)
            except ValueError, TypeError:  # an encoder refuses a value that it has not seen
                refused[rows] = len(rows) == 1
                pending += np.array_split(rows, 2)[::-1] if len(rows) > 1 else []
            else:
                row, column = np.nonzero(differing(inputs, self.at_anchor))
                found.append((rows[row], column, inputs[row, column]))
        row, column, value = map(np.concatenate, zip(*found, strict=True))
        ends = np.cumsum([0, *counts])
        return [
            Probes(self.at_anchor, refused[start:stop], row[a:b] - start, column[a:b], value[a:b])
            for (start, stop), (a, b) in zip(pairwise(ends), pairwise(row.searchsorted(ends)), strict=True)
        ]

    def _find_owners(self) -> None:
        """The feature behind each input column; -1 if the column never changes."""
        self.owner = np.full(len(self.at_anchor), -1)
        # A missing whole number widens the table from float32 to float64, which rounds every column otherwise.
        rounded = self.single and np.isclose(self.missing, self.at_anchor, 1e-4, 1e-4)
        by_missing = differing(self.missing, self.at_anchor) & np.logical_not(rounded)
        by_missing[np.isnan(self.missing).all(axis=1) & (len(self.probes) > 1)] = False  # a refusal says nothing
        for j, moved in enumerate(by_missing):
            moved[self.probes[j].column] = True
            if (self.owner[moved] >= 0).any():
                raise Unreadable
            self.owner[moved] = j
