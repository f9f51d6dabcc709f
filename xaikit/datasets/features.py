"""Changing which columns of a Dataset are features, and what they are."""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import pandas as pd

from xaikit.checks import listing
from xaikit.datasets.dataset import Dataset
from xaikit.schema import Schema
from xaikit.storage.schemas import SchemaFile, by_text


def not_a_feature(column: Hashable) -> str:
    """How the note on a column that was set aside starts."""
    return f"Column {column!r} is not a feature:"


def with_features(data: Dataset, columns: Sequence[Hashable], reason: str, fixed: bool = False) -> Dataset:
    """`data` with exactly these columns as features, for the given reason. With `fixed`, new ones may not change."""
    added = [column for column in columns if column not in data.X]
    removed = [column for column in data.X if column not in columns]
    table = pd.concat([data.X, data.set_aside], axis=1)
    inferred = Schema.infer(table[list(columns)]) if columns else Schema(())
    features = dict(zip(data.schema.names, data.schema, strict=True))
    for column in added:
        features[column] = replace(inferred[column], change="fixed") if fixed else inferred[column]
    # Dummy columns need a new rule when one of them has gone.
    kept = [rule for rule in data.schema.rules if set(rule.features) <= set(columns)]
    rules = tuple({frozenset(rule.features): rule for rule in [*inferred.rules, *kept]}.values())
    notes = [note for note in data.assumptions if not note.startswith(tuple(map(not_a_feature, added)))]
    notes += [f"{not_a_feature(column)} {reason}." for column in removed]
    if fixed:
        notes += [
            f"Column {column!r} is held fixed: the model needs it, but it is no usual feature." for column in added
        ]
    return replace(
        data,
        X=table[list(columns)],
        schema=Schema(tuple(features[column] for column in columns), rules),
        set_aside=table.drop(columns=list(columns)),
        assumptions=tuple(notes),
    )


def every_column(data: Dataset) -> list[Hashable]:
    return list(data.table_columns or [*data.X, *(() if data.set_aside is None else data.set_aside)])


def with_schema(data: Dataset, file: SchemaFile, settled: bool = False) -> Dataset:
    """`data` under a schema file.

    A column that the file describes is a feature, whatever it looks like, unless the features are `settled` by a
    fitted model. The model still needs a column that the file ignores, so that one is held fixed.
    """
    known = every_column(data)
    described = [by_text(f"column in {file.name}:", name, known) for name in file.columns]
    ignored = [by_text(f"column in {file.name}:", name, known) for name in file.ignore]
    if both := [column for column in described if column in ignored]:
        raise ValueError(f"{file.name} both describes and ignores {listing(both)}.")
    features = {
        name if given.get("columns") else by_text("column", name, known): given for name, given in file.features.items()
    }
    if settled:
        features = {name: given for name, given in features.items() if name in data.X or given.get("columns")}
        features |= {column: {"change": "fixed"} for column in ignored if column in data.X}
    else:
        columns = [column for column in known if column in described or (column in data.X and column not in ignored)]
        data = with_features(data, columns, "the schema file ignores it")
    file = replace(file, features=features)
    schema = file.apply(data.schema, data.X)
    # Digits that were kept as text, such as 07, are numbers if the file says so.
    X = data.X.copy()
    for name in (f.name for f in schema if f.numeric and not data.schema[f.name].numeric):
        try:
            X[name] = pd.to_numeric(X[name])
        except (TypeError, ValueError) as error:
            raise ValueError(f"{file.name} declares {name!r} a number, but it holds text: {error}.") from None
    if not X.dtypes.equals(data.X.dtypes):
        schema = file.apply(Schema.infer(X), X)
    return replace(data, X=X, schema=schema)
