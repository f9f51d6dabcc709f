"""What the features are, and how each may change."""

import dataclasses
import math
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, get_args

import numpy as np
import pandas as pd
from pandas.api import types

from xaikit.arrays import none_between, row_blocks
from xaikit.checks import listing, one_of, plain, unknown
from xaikit.dummies import dummy_rules
from xaikit.rules import Rule, parse_rule

Kind = Literal["continuous", "integer", "ordinal", "categorical"]
Change = Literal["any", "increase", "decrease", "fixed"]
Span = tuple[float, float, bool]  # of a column: its least and greatest number, and whether all are whole

# The level of a one-hot group in which no column is set.
NONE_SET = "(none)"
_NINES = frozenset(sign * (10**digits - 1) for sign in (-1, 1) for digits in range(1, 10))


@dataclass(frozen=True)
class Feature:
    """One feature: a column, or a group of one-hot `columns` whose names are its levels.

    `bounds` limit the values that a number or an ordinal may be changed to. `levels` list the values of an
    ordinal, from low to high, or of a category.
    """

    name: Hashable
    kind: Kind = "continuous"
    change: Change = "any"
    bounds: tuple[Any, Any] | None = None
    levels: tuple[Any, ...] = ()
    columns: tuple[Hashable, ...] = ()
    # Whether the bounds only mark the ends of some rows, and so are no wish of the user's.
    observed: bool = dataclasses.field(default=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        one_of("kind", self.kind, get_args(Kind))
        one_of("change", self.change, get_args(Change))
        object.__setattr__(self, "levels", tuple(map(plain, self.levels)))
        object.__setattr__(self, "columns", tuple(self.columns))
        if self.numeric and self.levels:
            raise ValueError(f"Feature {self.name!r} is {self.kind}, so it can't have levels.")
        if not self.numeric and (not self.levels or len(set(self.levels)) < len(self.levels)):
            raise ValueError(f"Feature {self.name!r} is {self.kind}, so it needs levels, each listed once.")
        if self.kind == "categorical" and (self.bounds is not None or self.change in ("increase", "decrease")):
            raise ValueError(
                f"Feature {self.name!r} has unordered levels, so it has no bounds and no direction. "
                "Declare it with kind='ordinal' and its levels from low to high."
            )
        if self.bounds is not None:
            if np.shape(self.bounds) != (2,):
                raise ValueError(f"The bounds of {self.name!r} must be a pair (low, high), not {self.bounds!r}.")
            object.__setattr__(self, "bounds", tuple(map(plain, self.bounds)))
            if not self.limits[0] <= self.limits[1]:
                raise ValueError(f"The bounds of {self.name!r} must run from low to high, not {self.bounds!r}.")

    @property
    def numeric(self) -> bool:
        return self.kind in ("continuous", "integer")

    @property
    def limits(self) -> tuple[float, float]:
        """The bounds in encoded units: a number as it is, a level as its position."""
        if self.bounds is None:
            return (-math.inf, math.inf) if self.numeric else (0, len(self.levels) - 1)
        if not self.numeric:
            for level in self.bounds:
                one_of(f"level of {self.name!r}:", level, self.levels)
            return self.levels.index(self.bounds[0]), self.levels.index(self.bounds[1])
        if not all(isinstance(bound, int | float) for bound in self.bounds):
            raise ValueError(f"The bounds of {self.name!r} must be two numbers, not {self.bounds!r}.")
        return self.bounds


@dataclass(frozen=True, repr=False)
class Schema:
    """The features of a table and the rules between them. Immutable: `replace` and `require` return a new one."""

    features: tuple[Feature, ...]
    rules: tuple[Rule, ...] = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "features", tuple(self.features))
        _refuse_duplicates("The schema", self.names)
        _refuse_duplicates("The schema", self.columns)
        for rule in self.rules:
            for feature in (self[name] for name in rule.features):
                # A yes/no column is encoded as 0 and 1, so arithmetic on it means what it says.
                if not feature.numeric and feature.levels != (False, True):
                    raise ValueError(f"The rule {rule.text!r} needs numbers, but {feature.name!r} is {feature.kind}.")

    @classmethod
    def infer(
        cls,
        X: Any,
        *,
        categorical: Iterable[Hashable] = (),
        ordinal: Mapping[Hashable, Sequence[Any]] | None = None,
        one_hot: Mapping[Hashable, Sequence[Hashable]] | None = None,
    ) -> Schema:
        """Describe the columns of `X`.

        A numeric column is `integer` if all its values are whole and `continuous` otherwise, unless it is named in
        `categorical` or `ordinal` (column -> levels from low to high). `one_hot` maps a new feature's name to its
        dummy columns. Undeclared dummies, such as those of `pd.get_dummies`, get a rule that never sets two of them.
        """
        X = as_table(X)
        categorical = [categorical] if isinstance(categorical, str) else list(categorical)
        ordinal, one_hot = ordinal or {}, one_hot or {}
        group_of = {column: name for name, columns in one_hot.items() for column in columns}
        for column in [*categorical, *ordinal, *group_of]:
            if column not in X.columns:
                raise unknown("column", column, X.columns)

        features: dict[Hashable, Feature] = {}
        two_valued = {}
        spans = dict(zip(X.columns, _spans(X.to_numpy()), strict=True)) if _is_read_whole(X) else {}
        for column, values in X.items():
            if column in group_of:
                name = group_of[column]
                if name in features and features[name].columns:
                    continue
                if name in X.columns and name not in group_of:
                    raise ValueError(f"The one-hot group {name!r} has the name of another column.")
                dummies = tuple(one_hot[name])
                base = (NONE_SET,) if (X[list(dummies)] == 0).all(axis=1).any() else ()
                features[name] = Feature(name, "categorical", levels=base + dummies, columns=dummies)
            elif column in ordinal:
                features[column] = Feature(column, "ordinal", levels=tuple(ordinal[column]))
            elif is_plain_number(values.dtype) and column not in categorical:
                features[column] = _infer_number(values, spans.get(column))
            else:
                features[column] = _infer_feature(values, column in categorical)
            if column not in group_of and (both := _two_values(features[column], values)):
                two_valued[column] = both
        return cls(tuple(features.values())).require(*dummy_rules(X, two_valued))

    def replace(self, name: Hashable, /, **fields: Any) -> Schema:
        """A schema in which feature `name` has other `kind`, `change`, `bounds` or `levels`."""
        old = self[name]
        for field in fields:
            one_of("setting", field, ("kind", "change", "bounds", "levels"))
        if old.numeric and fields.get("kind") in ("ordinal", "categorical"):
            fields = {"bounds": None} | fields
        elif not old.numeric and fields.get("kind") in ("continuous", "integer"):
            fields = {"levels": ()} | fields
        new = dataclasses.replace(old, **fields, observed=old.observed and "bounds" not in fields)
        return Schema(tuple(new if feature is old else feature for feature in self), self.rules)

    def require(self, *rules: str) -> Schema:
        """A schema with more linear rules, such as "late_30d <= late_12m". Backticks quote a name."""
        return Schema(self.features, (*self.rules, *(parse_rule(text, self.names) for text in rules)))

    def without_rules(self) -> Schema:
        return Schema(self.features)

    def describes_alike(self, other: Schema) -> bool:
        """Whether the two differ at most in how the features may change."""
        own, others = ([(f.name, f.kind, f.levels, f.columns) for f in schema] for schema in (self, other))
        return own == others

    @cached_property
    def names(self) -> tuple[Hashable, ...]:
        return tuple(feature.name for feature in self)

    @cached_property
    def columns(self) -> tuple[Hashable, ...]:
        return tuple(column for feature in self for column in feature.columns or (feature.name,))

    def position(self, name: Hashable) -> int:
        if not isinstance(name, Hashable) or name not in self._positions:
            raise unknown("feature", name, self.names)
        return self._positions[name]

    @cached_property
    def _positions(self) -> dict[Hashable, int]:
        return {name: j for j, name in enumerate(self.names)}

    def __getitem__(self, name: Hashable) -> Feature:
        return self.features[self.position(name)]

    def __iter__(self) -> Iterator[Feature]:
        return iter(self.features)

    def __len__(self) -> int:
        return len(self.features)

    def to_frame(self) -> pd.DataFrame:
        rows = [(f.kind, f.change, *(f.bounds or ("", "")), listing(f.levels, most=6)) for f in self]
        index = pd.Index(self.names, name="feature")
        return pd.DataFrame(rows, index=index, columns=["kind", "change", "low", "high", "levels"], dtype=object)

    def __repr__(self) -> str:
        return "\n".join([self.to_frame().to_string(), *(f"rule: {rule.text}" for rule in self.rules)])

    def _repr_html_(self) -> str:
        from xaikit.display import paragraph, table

        return table(self.to_frame()) + "".join(paragraph(f"Rule: {rule.text}") for rule in self.rules)


def as_table(X: Any) -> pd.DataFrame:
    """Reference data as a DataFrame. The columns of an array are named x0, x1, ..."""
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise ValueError(f"The reference data must be a DataFrame or a dense 2-D array, not {type(X).__name__}.")
        X = pd.DataFrame(X, copy=False).infer_objects().add_prefix("x")
    if X.empty:
        raise ValueError(f"The reference data is empty: it has {len(X)} rows and {X.shape[1]} columns.")
    _refuse_duplicates("The reference data", X.columns)
    return X


def is_plain_number(dtype: Any) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iuf"


def holds_decimals(column: pd.Series) -> bool:
    """As in money from a database."""
    return types.is_object_dtype(column) and types.infer_dtype(column.dropna()) == "decimal"


def _refuse_duplicates(owner: str, names: Sequence[Hashable]) -> None:
    index = pd.Index(names, tupleize_cols=False)
    if index.has_duplicates:
        raise ValueError(f"{owner} has duplicate names: {listing(index[index.duplicated()].unique())}.")


def _two_values(feature: Feature, column: pd.Series) -> tuple[float, float] | None:
    """Those of a flag, which may have been scaled. A rare level's dummy may be set in no row."""
    if feature.levels == (False, True) or (feature.kind == "integer" and feature.bounds in [(0, 1), (0, 0)]):
        return 0, 1
    if feature.kind != "continuous" or feature.change == "fixed":
        return None
    low, high = feature.limits
    numbers = column.to_numpy() if is_plain_number(column.dtype) else column.to_numpy(dtype=float, na_value=np.nan)
    return (low, high) if none_between(numbers, low, high) else None


def _infer_feature(column: pd.Series, categorical: bool) -> Feature:
    name, present = column.name, column.dropna().infer_objects()
    if present.empty:
        return Feature(name, change="fixed")
    change: Change = "fixed" if present.nunique() == 1 else "any"
    if isinstance(column.dtype, pd.CategoricalDtype):
        if column.cat.ordered:
            return Feature(name, "ordinal", change, levels=tuple(column.cat.categories))
        # A declared level that no row has is one the estimator may never have seen.
        return Feature(name, "categorical", change, levels=tuple(column.cat.remove_unused_categories().cat.categories))
    if types.is_bool_dtype(present):
        return Feature(name, "categorical", change, levels=(False, True))
    if categorical or not (types.is_numeric_dtype(present) or holds_decimals(present)):
        if types.is_datetime64_any_dtype(present):
            change = "fixed"
        levels = sorted(present.unique(), key=lambda level: (isinstance(level, str), level))
        return Feature(name, "categorical", change, levels=tuple(levels))
    return _infer_number(present)


def _infer_number(column: pd.Series, span: Span | None = None) -> Feature:
    name, (low, high, whole) = column.name, span or next(_spans(column.to_numpy(dtype=float)[:, None]))
    if np.isnan(low):
        return Feature(name, change="fixed")
    if np.isinf(low) or np.isinf(high):
        row = plain(column.index[np.isinf(column.to_numpy(dtype=float)).argmax()])
        raise ValueError(f"Column {name!r} has an infinite value in row {row!r}.")
    change: Change = "fixed" if low == high else "any"
    if low in _NINES or high in _NINES:
        low, high = _without_codes(column.to_numpy(dtype=float), low, high)
    if whole:
        return Feature(name, "integer", change, (int(low), int(high)), observed=True)
    return Feature(name, "continuous", change, (low, high), observed=True)


def _without_codes(numbers: np.ndarray, low: float, high: float) -> tuple[float, float]:
    """The range without a code such as -999 for "never", if it is repeated and stands apart from the quantities."""
    ends = [end for end in (low, high) if end in _NINES and np.count_nonzero(numbers == end) > 1]
    rest = numbers[~np.isin(numbers, ends) & ~np.isnan(numbers)]
    if not len(rest) or (least := rest.min()) == (greatest := rest.max()):
        return low, high
    far = 10 * max(-least, greatest)  # prices end in nines too
    return least if low < 0 <= least or low < -far else low, greatest if high > far else high


def _is_read_whole(X: pd.DataFrame) -> bool:
    """A small table of numbers, or one in NumPy's usual order, of which each column's pass would fetch all."""
    first = X.iloc[:, 0]
    alike = is_plain_number(first.dtype) and all(dtype == first.dtype for dtype in X.dtypes)
    return alike and (len(row_blocks(X.shape)) == 1 or not first.to_numpy().flags.contiguous)


def _spans(numbers: np.ndarray) -> Iterator[Span]:
    low = high = np.full(numbers.shape[1], np.nan)
    whole = _are_whole(numbers[:100])  # a measurement shows a fraction in its first rows, which spares the rest
    for block in row_blocks(numbers.shape):
        cells = np.asfortranarray(numbers[block], dtype=float)
        low, high = np.fmin(low, np.fmin.reduce(cells)), np.fmax(high, np.fmax.reduce(cells))
        if whole.any():
            whole &= _are_whole(cells)
    return zip(low, high, whole, strict=True)


def _are_whole(numbers: np.ndarray) -> np.ndarray:
    return ~(np.floor(numbers) < numbers).any(axis=0)
