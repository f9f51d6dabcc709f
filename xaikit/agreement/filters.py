"""Choosing the rows to compare: by a query on the data, or by whether the model is right."""

import ast
import functools
import operator
import re
from collections.abc import Callable, Hashable
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from xaikit.arrays import BoolArray
from xaikit.checks import one_of, unknown
from xaikit.labels import by_row
from xaikit.model import Model
from xaikit.schema import as_table

_COMPARISONS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Eq: operator.eq, ast.NotEq: lambda left, right: ~(left == right).fillna(False),
    ast.Lt: operator.lt, ast.LtE: operator.le,
    ast.Gt: operator.gt, ast.GtE: operator.ge,
    ast.In: lambda column, values: _among(column, values), ast.NotIn: lambda column, values: ~_among(column, values),
}  # fmt: skip
_ARITHMETIC = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Mult: operator.mul, ast.Div: operator.truediv}
_WORDS = {"&": " and ", "|": " or ", "~": " not "}
# Quoted text comes first, so that what it holds is left alone.
_TOKENS = re.compile(r"""("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|`([^`]*)`|([&|~])""")
_SYNTAX = (
    "A query may use columns (`in backticks` if need be), numbers, quoted text, + - * /, comparisons, "
    "in [...], and, or, not, and column.isna()."
)


def select_rows(
    X: Any,
    query: str = "",
    *,
    predictions: Literal["all", "right", "wrong"] = "all",
    model: Model | None = None,
    y: Any = None,
) -> pd.Series:
    """Whether each row of `X` meets `query`, such as "age > 40 and job in ['clerk', 'cook']".

    The query is read, never run as code. `predictions` keeps the rows that `model` gets right or wrong, judged by
    the true labels `y`.
    """
    one_of("predictions", predictions, ("all", "right", "wrong"))
    if not isinstance(query, str):
        raise TypeError(f"The query must be text, not a {type(query).__name__}.")
    if model is None:
        X = as_table(X)
    elif not isinstance(X, pd.DataFrame):  # a table may have further columns to query
        X = model.encoding.align(X)
    keep = _matches(_ordered(X, model), query) if query.strip() else np.ones(len(X), dtype=bool)
    if predictions != "all":
        if model is None or y is None:
            raise ValueError(f"predictions={predictions!r} needs the model and the true labels y.")
        codes, labels = pd.factorize(np.asarray(by_row(y, X.index, "y")), use_na_sentinel=False)
        truth = np.array([model.position(label) for label in labels])[codes]
        inputs = X.loc[:, X.columns.isin(model.encoding.columns)]
        keep = keep & ((model.rows(inputs)[2] == truth) == (predictions == "right"))
    return pd.Series(keep, index=X.index, name="selected")


def _ordered(X: pd.DataFrame, model: Model | None) -> pd.DataFrame:
    """So that the model's ordinals compare by their levels, and not by the alphabet."""
    X = X.copy(deep=False)
    for feature in model.schema if model else ():
        if feature.kind == "ordinal" and feature.name in X and not types.is_numeric_dtype(X[feature.name]):
            for level in X[feature.name].dropna().unique():
                one_of(f"level of {feature.name!r}:", level, feature.levels)
            X[feature.name] = pd.Categorical(X[feature.name], feature.levels, ordered=True)
    return X


def _among(column: pd.Series, values: list[Any]) -> pd.Series:
    """As == would say, which reads text as a date and a number as float32 where the column calls for it."""
    if types.is_datetime64_any_dtype(column) or str(column.dtype).lower() == "float32":
        return functools.reduce(operator.or_, ((column == value).fillna(False) for value in values), column.isin([]))
    return column.isin(values)


def _matches(X: pd.DataFrame, query: str) -> BoolArray:
    columns: dict[str, Hashable] = {str(column): column for column in X.columns}
    quoted: dict[str, str] = {}

    def as_python(token: re.Match[str]) -> str:
        if token[2] is None:
            return token[1] or _WORDS[token[3]]
        quoted[name := f"_quoted_{len(quoted)}_"] = token[2]
        return f" {name} "

    def column(name: str) -> pd.Series:
        if (name := quoted.get(name, name)) not in columns:
            raise unknown("column", name, columns)
        return X[columns[name]]

    try:
        tree = ast.parse(f"({_TOKENS.sub(as_python, query)}\n)", mode="eval")
        return _condition(tree.body, column)
    except SyntaxError, RecursionError, MemoryError:
        raise ValueError(f"Can't read the query {query!r}. {_SYNTAX}") from None
    except (TypeError, ArithmeticError) as error:
        raise ValueError(f"The query {query!r} doesn't fit the data: {error}") from None


def _condition(node: ast.expr, column: Callable[[str], pd.Series]) -> BoolArray:
    match node:
        case ast.BoolOp(op=op, values=parts):
            combine = operator.and_ if isinstance(op, ast.And) else operator.or_
            return functools.reduce(combine, (_condition(part, column) for part in parts))
        case ast.UnaryOp(op=ast.Not(), operand=part):
            return ~_condition(part, column)
        case ast.Compare(left=left, ops=ops, comparators=others) if all(type(op) in _COMPARISONS for op in ops):
            sides = [_value(side, column) for side in (left, *others)]
            return functools.reduce(operator.and_, map(_compare, ops, sides, sides[1:], strict=False))
        case ast.Call(func=ast.Attribute(value=ast.Name(id=name), attr="isna" | "notna" as test), args=[], keywords=[]):
            return column(name).isna().to_numpy() == (test == "isna")
    return _truth(_value(node, column))


def _compare(op: ast.cmpop, left: Any, right: Any) -> BoolArray:
    if isinstance(op, ast.In | ast.NotIn) != isinstance(right, list) or isinstance(left, list):
        raise SyntaxError
    if not isinstance(left, pd.Series) and not isinstance(right, pd.Series):
        raise TypeError("each comparison needs a column.")
    if isinstance(op, ast.Eq | ast.NotEq) and all(hasattr(side, "cat") for side in (left, right)):
        left, right = left.astype(object), right.astype(object)  # their levels may differ
    return _truth(_COMPARISONS[type(op)](left, right))


def _value(node: ast.expr, column: Callable[[str], pd.Series]) -> Any:
    match node:
        case ast.Name(id=name):
            return column(name)
        case ast.Constant(value=int() | float() | str() as value):
            return value
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_value(item, column) for item in items]
        case ast.UnaryOp(op=ast.USub(), operand=part):
            return -_number(_value(part, column))
        case ast.BinOp(left=left, op=op, right=right) if type(op) in _ARITHMETIC:
            return _ARITHMETIC[type(op)](_number(_value(left, column)), _number(_value(right, column)))
    raise SyntaxError


def _number(value: Any) -> Any:
    """Arithmetic is in floats, since small integer dtypes would wrap around."""
    if isinstance(value, pd.Series) and types.is_numeric_dtype(value):
        return value.astype(float)
    if isinstance(value, int | float):
        return float(value)
    raise TypeError("arithmetic needs numbers.")


def _truth(value: Any) -> BoolArray:
    if not isinstance(value, pd.Series) or not types.is_bool_dtype(value):
        raise TypeError("each part must be true or false for a row.")
    return value.to_numpy(dtype=bool, na_value=False)
