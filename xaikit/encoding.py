"""Between the user's tables and the float arrays that the methods work on.

An encoded row has one float per feature: a number as it is, a level as its position, and NaN for missing.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from contextlib import suppress
from copy import copy
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pandas.api import types

from xaikit.arrays import FloatArray, IntArray, float32_at_most, nearest_of, row_blocks
from xaikit.checks import listing, plain
from xaikit.schema import NONE_SET, Feature, Schema, is_plain_number

_GROUP_CELLS = 4_000_000  # of dummies that are floats at one time


class Known(NamedTuple):
    """What an estimator knows of a column that it reads as a category."""

    encoded: list[Any]  # the categories of its encoders; none if it splits the column itself
    numbers: FloatArray  # the only numbers that it can be given, in rising order
    fills: list[Any]  # what its imputers put for missing

    @property
    def has_none(self) -> bool:
        """An encoder tells None from NaN."""
        return any(level is None for level in self.encoded)


class Encoding:
    """Encodes rows by a schema, and decodes them to the columns and dtypes of the reference data."""

    def __init__(self, schema: Schema, reference: pd.DataFrame, known: Mapping[Hashable, Known] | None = None) -> None:
        _match_columns(reference.columns, pd.Index(schema.columns), "The reference data", "the schema")
        self.schema = schema
        self.columns = reference.columns
        self.dtypes: dict[Hashable, Any] = dict(reference.dtypes.items())
        self.numeric = np.array([feature.numeric for feature in schema])
        self.categorical = np.array([feature.kind == "categorical" for feature in schema])
        storage = [_storage(self.dtypes[f.name]) if f.numeric else np.dtype(int) for f in schema]
        self._stored_whole = np.array([dtype.kind in "iub" for dtype in storage])
        self.whole = self._stored_whole | [feature.kind == "integer" for feature in schema]
        # The features whose columns get another dtype if a value is missing.
        first = [self.dtypes[(feature.columns or (feature.name,))[0]] for feature in schema]
        self.widening = np.flatnonzero([isinstance(dtype, np.dtype) and dtype.kind in "iub" for dtype in first])
        self.narrow = [j for j in self.widening.tolist() if first[j].itemsize <= 2]  # of them, those that fit float32
        # Whether decoding surely gives back the very cells. Objects, and numbers stored as text or levels, may change.
        recast = [f.numeric and not types.is_numeric_dtype(dtype) for f, dtype in zip(schema, first, strict=True)]
        self.keeps_cells = not any(recast) and not any(map(types.is_object_dtype, self.dtypes.values()))
        self.single = np.array([dtype == np.float32 for dtype in storage])
        # What each dtype can hold. Past 2^53 a float can't tell neighbouring integers apart.
        self.storable = np.array([_range_of(dtype) for dtype in storage]).T
        self.limits = self._limits_of(schema)  # low and high
        self._positions = {f.name: {level: i for i, level in enumerate(f.levels)} for f in schema if not f.numeric}
        own = [(known or {}).get(feature.name, Known([], np.zeros(0), [])) for feature in schema]
        self._with_none = {
            f.name for j, f in enumerate(schema) if own[j].has_none and not f.columns and _takes_none(reference[f.name])
        }
        objects = [f.name for f in schema if f.numeric and types.is_object_dtype(self.dtypes[f.name])]
        self._object_kinds = {name: types.infer_dtype(reference[name]) for name in objects}
        self._levels = {
            f.name: _level_array(f, reference[f.name], f.name in self._with_none)
            for f in schema
            if not f.numeric and not f.columns
        }
        # Per feature of which the estimator knows only some values: those, encoded.
        self.codes = {j: codes for j, f in enumerate(schema) if len(codes := _codes(f, reference, first[j], own[j]))}
        in_order = tuple(self.columns) == schema.names
        self._all_numbers = self.numeric.all() and in_order
        # A table of plain numbers and flags decodes with a step per dtype, not per column.
        self._blocks = _positions_by_dtype(schema, self.dtypes) if in_order else {}
        self.changes_nothing = list(self._blocks) == [np.float64]

    def with_constraints(self, schema: Schema) -> Encoding:
        """For a schema that describes the features alike."""
        other = copy(self)
        other.schema, other.limits = schema, self._limits_of(schema)
        return other

    def align(self, X: Any) -> pd.DataFrame:
        """Any accepted form of one or more rows, as a table with the reference columns in their order."""
        if isinstance(X, Mapping):
            X = pd.Series(X, dtype=object)
        if isinstance(X, pd.Series):
            X = pd.DataFrame(X.to_numpy()[None], index=[0 if X.name is None else X.name], columns=X.index)
        if not isinstance(X, pd.DataFrame):
            values = np.atleast_2d(X if isinstance(X, np.ndarray) else np.array(X, dtype=object))
            if values.ndim != 2 or values.shape[1] != len(self.columns):
                raise ValueError(f"Expected rows of {len(self.columns)} values, but got shape {np.shape(X)}.")
            return pd.DataFrame(values, columns=self.columns)
        if X.columns.equals(self.columns):
            return X
        _match_columns(X.columns, self.columns, "The query", "the reference data")
        return X[self.columns]

    def encode(self, X: Any) -> FloatArray:
        return np.ascontiguousarray(self.encode_by_column(self.align(X))[0])

    def encode_by_column(self, X: pd.DataFrame) -> tuple[FloatArray, FloatArray]:
        """Aligned rows, encoded with each column in one piece of memory; and each one's extremes, 0 if it has none."""
        Z = self._cells(X)
        low, high = np.fmin.reduce(Z, initial=np.nan), np.fmax.reduce(Z, initial=np.nan)
        too_large = "which is too large to keep exactly in its dtype. Store the column as floats"
        least, most = self.storable
        # The extremes of a column clear it of most faults, with no table of flags.
        suspect = np.isinf(low) | np.isinf(high) | (low < least) | (high > most)
        for block in row_blocks(Z.shape) if self._stored_whole.any() else ():
            whole = Z[block, self._stored_whole]
            suspect[self._stored_whole] |= (np.floor(whole) < whole).any(axis=0)
        for j in np.flatnonzero(suspect):
            z = Z[:, j]
            for bad, fault in [
                (np.isinf(z), "which is infinite"),
                (self._stored_whole[j] & (np.floor(z) < z), "but the reference column holds whole numbers"),
                ((z < least[j]) | (z > most[j]), too_large),
            ]:
                if bad.any():
                    name, i = self.schema.names[j], bad.argmax()
                    raise ValueError(f"Column {name!r} has {z[i]:.16g} in row {_row(X, i)}, {fault}.")
        for block in row_blocks(Z.shape) if self.single.any() else ():
            Z[block, self.single] = Z[block, self.single].astype(np.float32)
        return Z, np.where(np.isnan(low), 0.0, [low, high])

    def snap(self, Z: FloatArray) -> FloatArray:
        """The nearest values that the features can take: whole numbers, float32 or an encoder's codes, where due."""
        Z = np.where(self.whole, Z.round(), Z) if self.whole.any() else Z.astype(float)
        if self.single.any():
            Z[..., self.single] = Z[..., self.single].astype(np.float32)
        for j, codes in self.codes.items():
            Z[..., j] = nearest_of(codes, Z[..., j])
        return Z

    def at_most(self, j: int, values: FloatArray) -> FloatArray:
        """The greatest values up to `values` that the dtype of number `j` holds."""
        if self.single[j]:
            return float32_at_most(values).astype(float)
        return np.floor(values) if self._stored_whole[j] else values

    def decode(self, Z: FloatArray, index: Any = None) -> pd.DataFrame:
        if self._blocks and (all(dtype.kind == "f" for dtype in self._blocks) or not np.isnan(Z).any()):
            return self._decode_blocks(Z, index)
        columns: dict[Hashable, Any] = {}
        for feature, z in zip(self.schema, Z.T, strict=True):
            if feature.columns:
                for column in feature.columns:
                    is_set = np.where(np.isnan(z), np.nan, z == self._positions[feature.name][column])
                    columns[column] = _cast(is_set, self.dtypes[column])
            elif feature.numeric:
                columns[feature.name] = self._decode_numbers(feature.name, z)
            else:
                columns[feature.name] = self._decode_levels(feature, z)
        # A bare object array would be read as strings or dates, which is not the training dtype.
        ordered = {
            i: pd.Series(values, dtype=object, copy=False) if types.is_object_dtype(values.dtype) else values
            for i, values in enumerate(columns[name] for name in self.columns)
        }
        frame = pd.DataFrame(ordered, copy=False)
        frame.columns = self.columns
        if index is not None:
            frame.index = index
        return frame

    def by_dtypes(self, Z: FloatArray) -> list[IntArray]:
        """The rows in groups that decode to the same dtypes; or nothing, if plainly all do."""
        if not len(self.widening) or not np.isnan(Z.min(initial=0)):
            return []
        if not (gaps := np.isnan(Z[:, self.widening])).any():
            return []
        pattern = np.unique(np.packbits(gaps, axis=1), axis=0, return_inverse=True)[1]
        return np.split(pattern.argsort(kind="stable"), np.bincount(pattern).cumsum()[:-1])

    def value(self, j: int, z: float) -> Any:
        """What the encoded value `z` of feature `j` stands for."""
        feature = self.schema.features[j]
        if np.isnan(z):
            return np.nan
        if not feature.numeric:
            return feature.levels[int(z)]
        return int(z) if self._stored_whole[j] else np.float32(z) if self.single[j] else float(z)

    def _limits_of(self, schema: Schema) -> FloatArray:
        return np.clip(np.array([feature.limits for feature in schema], dtype=float).T, *self.storable)

    def _cells(self, X: pd.DataFrame) -> FloatArray:
        # One conversion of the whole table is far quicker than a Series per column, when rows are few.
        cells = X.to_numpy(dtype=object) if len(X) <= 64 else None
        Z = np.empty((len(X), len(self.schema)), order="F")
        if self._all_numbers and cells is not None:
            with suppress(TypeError, ValueError):  # pd.NA or text, which the steps below deal with
                Z[:] = cells
                return Z
        elif self._all_numbers and all(map(is_plain_number, X.dtypes)):
            for block in row_blocks(Z.shape):
                Z[block] = X.iloc[block].to_numpy(dtype=float)
            return Z
        for j, feature in enumerate(self.schema):
            if feature.columns:
                dummies = X[list(feature.columns)]
                for block in row_blocks(dummies.shape, _GROUP_CELLS):
                    Z[block, j] = self._encode_group(feature, dummies.iloc[block])
                continue
            values = X[feature.name] if cells is None else cells[:, self.columns.get_loc(feature.name)]
            encode = _encode_numbers if feature.numeric else self._encode_levels
            Z[:, j] = encode(feature, values, X.index)
        return Z

    def _encode_levels(self, feature: Feature, values: Any, index: pd.Index) -> FloatArray:
        codes, seen = pd.factorize(values)
        positions = self._positions[feature.name]
        for code, level in enumerate(seen):
            if level not in positions:
                raise ValueError(
                    f"Column {feature.name!r} has the level {plain(level)!r} in row "
                    f"{plain(index[(codes == code).argmax()])!r}, which the schema lacks. "
                    f"Known levels: {listing(feature.levels)}."
                )
        return np.array([*(positions[level] for level in seen), np.nan])[codes]

    def _decode_blocks(self, Z: FloatArray, index: Any) -> pd.DataFrame:
        parts = []
        for dtype, places in self._blocks.items():
            block = Z if len(self._blocks) == 1 else Z.take(places, axis=1)
            # astype also copies, which keeps Z safe from a step that works in place.
            cells = (block if dtype.kind == "f" else block.round()).astype(dtype)
            parts.append(pd.DataFrame(cells, index, self.columns if block is Z else places, copy=False))
        if len(parts) == 1:
            return parts[0]
        frame = pd.concat(parts, axis=1).sort_index(axis=1)
        frame.columns = self.columns
        return frame

    def _decode_numbers(self, name: Hashable, z: FloatArray) -> Any:
        cells = _cast(z, self.dtypes[name])
        if (kind := self._object_kinds.get(name)) == "integer":  # as text, 12.0 is not 12
            whole = z % 1 == 0
            cells[whole] = z[whole].astype(np.int64)
        elif kind == "decimal":
            present = ~np.isnan(z)
            cells[present] = [Decimal(repr(number)) for number in z[present].tolist()]
        if name in self._with_none:
            cells[np.isnan(z)] = None
        return cells

    def _decode_levels(self, feature: Feature, z: FloatArray) -> Any:
        levels, absent = self._levels[feature.name], np.isnan(z)
        codes = np.where(absent, -1, z.round()).astype(np.intp)
        # An entry after the levels is the reference data's own marker of missing, which -1 picks.
        if len(levels) > len(feature.levels) or not absent.any():
            return levels.take(codes)
        return pd.api.extensions.take(levels, codes, allow_fill=True)

    def _encode_group(self, feature: Feature, X: pd.DataFrame) -> FloatArray:
        dummies = X.to_numpy(dtype=float, na_value=np.nan)
        positions, absent = self._positions[feature.name], np.isnan(dummies).all(axis=1)
        count = dummies.sum(axis=1)
        valid = np.isin(dummies, (0, 1)).all(axis=1) & ((count == 1) | ((count == 0) & (NONE_SET in positions)))
        if (bad := ~valid & ~absent).any():
            raise ValueError(
                f"Row {_row(X, bad.argmax())} must set exactly one of the columns of {feature.name!r} to 1 and the "
                f"others to 0: {listing(feature.columns)}."
            )
        codes = np.array([positions[column] for column in feature.columns])[dummies.argmax(axis=1)]
        return np.where(absent, np.nan, np.where(count == 0, positions.get(NONE_SET, 0), codes))


def _positions_by_dtype(schema: Schema, dtypes: dict[Hashable, Any]) -> dict[np.dtype, IntArray]:
    """Empty unless each feature is one column whose encoded values only need a cast, and joining the dtypes pays."""
    positions = defaultdict(list)
    for j, feature in enumerate(schema):
        dtype = dtypes[feature.name]
        if not (is_plain_number(dtype) if feature.numeric else dtype == np.bool_ and feature.levels == (False, True)):
            return {}
        positions[dtype].append(j)
    pays = len(schema) > 10 * (len(positions) - 1)
    return {dtype: np.array(own) for dtype, own in positions.items()} if pays else {}


def _row(X: pd.DataFrame, i: Any) -> str:
    return repr(plain(X.index[i]))


def _match_columns(have: pd.Index, want: pd.Index, subject: str, other: str) -> None:
    faults = []
    if have.has_duplicates:
        faults.append(f"repeats the columns {listing(have[have.duplicated()])}")
    if missing := [column for column in want if column not in have]:
        faults.append(f"lacks the columns {listing(missing)}")
    if extra := [column for column in have if column not in want]:
        faults.append(f"has the columns {listing(extra)}, which {other} lacks")
    if faults:
        raise ValueError(f"{subject} {' and '.join(faults)}.")


def _encode_numbers(feature: Feature, values: Any, index: pd.Index) -> FloatArray:
    try:
        return np.asarray(values, dtype=float)
    except TypeError, ValueError:  # pd.NA, or text
        values = pd.Series(np.asarray(values, dtype=object), dtype=object)
        numbers = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    if (bad := np.isnan(numbers) & values.notna().to_numpy()).any():
        i = bad.argmax()
        raise ValueError(f"Column {feature.name!r} holds numbers, but has {values[i]!r} in row {plain(index[i])!r}.")
    return numbers


def _storage(dtype: Any) -> np.dtype:
    if isinstance(dtype, pd.CategoricalDtype):
        dtype = dtype.categories.dtype
    dtype = getattr(dtype, "numpy_dtype", dtype)
    return dtype if isinstance(dtype, np.dtype) else np.dtype(object)


def _range_of(dtype: np.dtype) -> tuple[float, float]:
    if dtype.kind in "iu":
        return max(np.iinfo(dtype).min, -(2.0**53)), min(np.iinfo(dtype).max, 2.0**53)
    return (float(np.finfo(dtype).min), float(np.finfo(dtype).max)) if dtype.kind == "f" else (-np.inf, np.inf)


def _cast(z: FloatArray, dtype: Any) -> Any:
    whole = _storage(dtype).kind in "iub"
    z = z.round() if whole else z
    if not isinstance(dtype, np.dtype):
        return pd.array(z, dtype=dtype)
    return z if whole and np.isnan(z).any() else z.astype(dtype)


def _codes(feature: Feature, reference: pd.DataFrame, dtype: Any, known: Known) -> FloatArray:
    if feature.numeric:
        stored = getattr(dtype, "categories", ())  # any other would decode as missing
        return (
            known.numbers if len(known.numbers) or not len(stored) else np.unique(pd.to_numeric(stored).astype(float))
        )
    if feature.columns or not known.encoded or set(known.encoded) >= set(feature.levels):
        return np.zeros(0)
    # A declared level may be in no training row. One that a reference row has is tolerated.
    usable = {*known.encoded, *reference[feature.name].dropna().unique()}
    return np.flatnonzero([level in usable for level in feature.levels]).astype(float)


def _takes_none(column: pd.Series) -> bool:
    if column.dtype != object:
        return False
    kinds = {cell is None for cell in column[column.isna()]}
    if len(kinds) > 1:
        raise ValueError(
            f"Column {column.name!r} has both None and NaN for missing, and the model's encoder tells them apart. "
            "Replace one by the other."
        )
    return False not in kinds


def _level_array(feature: Feature, column: pd.Series, with_none: bool) -> Any:
    """The levels in the column's dtype. Encoders tell None from NaN, so the column's own marker comes last."""
    if isinstance(column.dtype, pd.CategoricalDtype) and (
        stray := [level for level in feature.levels if level not in column.cat.categories]
    ):
        raise ValueError(f"The schema gives {feature.name!r} the levels {listing(stray)}, which its dtype lacks.")
    markers = [None] if with_none else column[column.isna()].tolist()
    levels = pd.Series([*feature.levels, *markers[:1]], dtype=column.dtype)
    return levels.to_numpy() if isinstance(column.dtype, np.dtype) else levels.array
