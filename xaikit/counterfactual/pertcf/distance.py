"""PertCF's distance: per feature one minus a similarity, weighted for the class that is aimed at."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray, row_blocks
from xaikit.checks import listing
from xaikit.counterfactual.columns import without_spike
from xaikit.counterfactual.pertcf.similarity import level_gaps
from xaikit.model import Model

Similarities = Mapping[Hashable, Mapping[tuple[Any, Any], float] | pd.DataFrame]
_COPIED_CELLS = 25_000_000  # a larger reference table is not copied class by class, but gathered anew for each query


class Distance:
    """The distance between encoded rows of `model`.

    `weights` is a table of classes x features, or None for equal weights. `similarity_matrices` maps a feature to
    the similarities of its levels, as {(level, level): similarity} or as a square table. `trim` is the share of the
    reference rows at either end that a number's range leaves out.
    """

    def __init__(
        self,
        model: Model,
        weights: pd.DataFrame | None = None,
        similarity_matrices: Similarities | None = None,
        trim: float = 0.0,
    ) -> None:
        self.model = model
        self.encoding = encoding = model.encoding
        self.weights = _class_weights(model, weights)
        self.matrices = {
            model.schema.position(name): level_gaps(model.schema[name], similarities)
            for name, similarities in (similarity_matrices or {}).items()
        }
        self.least, self.greatest = _trimmed_range(model, trim) if trim else model.reference_range
        self.ranges = np.where(encoding.numeric, self.greatest - self.least, 0.0)
        ranks = [len(feature.levels) - 1 if feature.kind == "ordinal" else 0 for feature in model.schema]
        spans = self.ranges + ranks
        self._scale = 1 / np.where(spans > 0, spans, 1.0)
        self._widest = np.where(encoding.categorical, 1.0, np.inf)

    def gaps(self, a: FloatArray, b: FloatArray) -> FloatArray:
        """One minus the similarity, per feature. Missing is like itself and unlike every other value."""
        gaps = a - b
        np.multiply(np.abs(gaps, out=gaps), self._scale, out=gaps)
        if self.encoding.categorical.any():
            np.minimum(gaps, self._widest, out=gaps)
        if (missing := np.isnan(gaps)).any():
            gaps = np.where(missing, np.isnan(a) != np.isnan(b), gaps)
        for j, matrix in self.matrices.items():
            gaps[..., j] = matrix.between(a[..., j], b[..., j])
        return gaps

    def __call__(self, a: FloatArray, b: FloatArray, target: Any) -> FloatArray:
        """The distance from `a` to `b` toward the class at position `target`, or toward each row's own."""
        return np.einsum("...j,...j->...", self.gaps(a, b), self.weights[target])

    def nearest(self, x: FloatArray, targets: IntArray, count: int) -> tuple[IntArray, FloatArray]:
        """The positions and distances of the nearest reference rows that are predicted as one of `targets`."""
        members = self.model.prepared(_members)
        positions = np.concatenate([members[t] for t in targets])
        distances = np.concatenate([self(x, rows, t) for t in targets for rows in _class_rows(self.model, t)])
        near = np.arange(len(distances))
        if count < len(near):
            near = near[distances <= np.partition(distances, count)[count]]
        near = near[np.argsort(distances[near], kind="stable")[:count]]
        return positions[near], distances[near]

    def shift(self, Z: FloatArray, moves: FloatArray) -> FloatArray:
        """`Z` after `moves`, as values that the features can take. No value is pushed past its bounds."""
        low, high = self.encoding.limits
        moved = Z + moves
        np.minimum(np.maximum(moved, np.minimum(Z, low), out=moved), np.maximum(Z, high), out=moved)
        return np.where(moves == 0, Z, self.encoding.snap(moved))


def _trimmed_range(model: Model, trim: float) -> FloatArray:
    """A value that fills the middle half stays inside and doesn't count, or a rare amount would keep no range."""
    ends = model.reference_range.copy()
    for j, column in enumerate(model.sampled_columns):
        others = without_spike(column)
        # In a table long enough to trim, a rare amount loses its extremes too, if that leaves most of it.
        if cut := max(int(trim * len(others)), int(trim * len(column) >= 1 and len(others) >= 20)):
            kept = others[cut], others[-1 - cut], column[len(column) // 2]
            ends[:, j] = (min(kept), max(kept)) if min(kept) < max(kept) else ends[:, j]
    return ends


def _members(model: Model) -> list[IntArray]:
    return [np.flatnonzero(model.reference_classes == c) for c in range(len(model.classes))]


def _class_rows(model: Model, position: int) -> Iterable[FloatArray]:
    """The reference rows that are predicted as a class, in blocks."""
    if model.encoded_reference.size > _COPIED_CELLS:
        return _gathered(model, position)
    return model.prepared(_copied)[position]


def _copied(model: Model) -> list[list[FloatArray]]:
    return [list(_gathered(model, c)) for c in range(len(model.classes))]


def _gathered(model: Model, position: int) -> Iterator[FloatArray]:
    columns, members = model.encoded_reference.T, model.prepared(_members)[position]
    return (columns.take(members[block], axis=1).T for block in row_blocks((len(members), len(columns))))


def _class_weights(model: Model, table: pd.DataFrame | None) -> FloatArray:
    shape = len(model.classes), len(model.schema)
    if table is None:
        return np.full(shape, 1 / shape[1])
    if not isinstance(table, pd.DataFrame) or table.shape != shape:
        raise ValueError(
            f"The weights must be a DataFrame of {shape[0]} classes x {shape[1]} features, such as the mean absolute "
            f"SHAP value per class, not a {type(table).__name__} of shape {np.shape(table)}."
        )
    by_name = not set(map(str, table.index)) <= set(map(str, model.classes))
    rows = _positions("class", model.class_names if by_name else model.classes, table.index)
    weights = table.to_numpy(dtype=float)[np.ix_(rows, _positions("feature", model.schema.names, table.columns))]
    if (bad := ~(np.isfinite(weights) & (weights >= 0))).any():
        i, j = np.argwhere(bad)[0]
        raise ValueError(
            f"The weight of {model.schema.names[j]!r} for class {model.classes[i]!r} is {weights[i, j]:g}, but "
            "weights must be finite and not negative. Take the mean of the absolute SHAP values."
        )
    weights[weights.sum(axis=1) == 0] = 1  # a class that no feature affects
    totals = weights.sum(axis=1, keepdims=True)
    # Weights that were saved must come back to the last digit, so those that sum to 1 are left alone.
    return weights / np.where(np.abs(totals - 1) < 1e-12, 1.0, totals)


def _positions(what: str, wanted: Sequence[Any], labels: pd.Index) -> list[int]:
    """Labels match as text, since a table that was read from a file has lost their types."""
    found = {str(label): i for i, label in enumerate(labels)}
    if missing := [label for label in wanted if str(label) not in found]:
        raise ValueError(f"The weights lack the {what} {listing(missing)}. They have: {listing(labels)}.")
    return [found[str(label)] for label in wanted]
