"""The similarities that a user gives for the levels of a feature."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray
from xaikit.checks import number, plain, unknown
from xaikit.schema import Feature


class LevelGaps(NamedTuple):
    """One minus the similarity. Only the levels that were named have a row of their own, and all others the last."""

    matrix: FloatArray
    places: IntArray  # per level, and last for missing

    def between(self, a: FloatArray, b: FloatArray) -> FloatArray:
        i, k = (np.where(np.isnan(z), -1, z).astype(np.intp) for z in (a, b))
        return np.where(i == k, 0.0, self.matrix[self.places[i], self.places[k]])


def level_gaps(feature: Feature, similarities: Mapping[tuple[Any, Any], float] | pd.DataFrame) -> LevelGaps:
    if feature.numeric:
        raise ValueError(f"A similarity matrix needs levels, but {feature.name!r} is {feature.kind}.")
    read = _from_table if isinstance(similarities, pd.DataFrame) else _from_pairs
    first, second, values = read(feature, similarities)

    def pair(k: Any) -> tuple[Any, Any]:
        return feature.levels[first[k]], feature.levels[second[k]]

    for k in np.flatnonzero((values < 0) | (values > 1))[:1]:
        number(f"The similarity of {pair(k)!r}", plain(values[k]), 0, 1)
    named, places = np.union1d(first, second), np.full(len(feature.levels) + 1, -1)
    places[named] = np.arange(len(named))
    matrix, rows, columns = np.zeros((len(named) + 1,) * 2), places[first], places[second]
    matrix[np.minimum(rows, columns), np.maximum(rows, columns)] = values
    matrix += matrix.T
    np.fill_diagonal(matrix[:-1, :-1], 1)
    if (clashing := ~np.isclose(matrix[rows, columns], values)).any():
        k = clashing.argmax()
        raise ValueError(
            f"The similarity of {pair(k)!r} in {feature.name!r} is both {matrix[rows[k], columns[k]]:g} and "
            f"{values[k]:g}. Similarities are symmetric, and 1 between a level and itself."
        )
    return LevelGaps(np.subtract(1, matrix, out=matrix), places)


def _from_table(feature: Feature, table: Any) -> tuple[IntArray, IntArray, FloatArray]:
    table = table.dropna(how="all").dropna(axis=1, how="all")
    try:
        cells = table.to_numpy(dtype=float, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise ValueError(f"The similarities of {feature.name!r} must be numbers: {error}.") from None
    rows, columns = np.nonzero(~np.isnan(cells))
    return _positions(feature, table.index)[rows], _positions(feature, table.columns)[columns], cells[rows, columns]


def _from_pairs(feature: Feature, pairs: Any) -> tuple[IntArray, IntArray, FloatArray]:
    values = []
    for pair, similarity in pairs.items():
        if not isinstance(pair, tuple) or len(pair) != 2:
            raise ValueError(f"The similarities of {feature.name!r} need pairs of levels as keys, not {pair!r}.")
        values.append(number(f"The similarity of {pair!r}", similarity, 0, 1))
    first, second = (_positions(feature, [pair[side] for pair, _ in pairs.items()]) for side in (0, 1))
    return first, second, np.array(values)


def _positions(feature: Feature, levels: Any) -> IntArray:
    known = {level: i for i, level in enumerate(feature.levels)}
    if strays := [level for level in levels if level not in known]:
        raise unknown(f"level of {feature.name!r}:", strays[0], feature.levels)
    return np.array([known[level] for level in levels], dtype=np.int64)
