"""From the names in a parameters file to data and a model."""

import os
from collections.abc import Hashable, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from xaikit.checks import listing, one_of, unknown
from xaikit.datasets import levels, matching
from xaikit.datasets.dataset import Dataset, Seed, content_hash
from xaikit.datasets.download import copy_variable
from xaikit.datasets.features import with_schema
from xaikit.datasets.fitting import FAMILIES, fit_model, target_encoded
from xaikit.datasets.inspection import runs_own_code
from xaikit.datasets.misspelt import refusing_misspelt_levels
from xaikit.datasets.named import FETCHED, INCLUDED
from xaikit.datasets.own import checked, from_table, without_decimals
from xaikit.datasets.retyped import naming_lost_types, refuse_lost_types
from xaikit.files import PathLike, existing_file, sha256
from xaikit.known_values import known_values
from xaikit.model import Model
from xaikit.storage.estimators import load_estimator
from xaikit.storage.schemas import SchemaFile
from xaikit.tables import read_table

# Name or path -> SHA-256 of the data, model and schema files that this process has loaded, for the record of a run.
LOADED: dict[str, str] = {}

_READ_OPTIONS = ("sep", "decimal", "skip_rows", "encoding", "sheet", "missing", "text")


class Prepared(NamedTuple):
    model: Model
    train: Dataset
    test: Dataset


def load_dataset(
    name: PathLike | pd.DataFrame,
    target: Hashable | None = None,
    *,
    schema: PathLike | None = None,
    file: PathLike | None = None,
    **read_options: Any,
) -> Dataset:
    """A named data set, or a table of your own (a file or a DataFrame) whose column `target` holds the labels.

    `schema` is a YAML file that changes the inferred schema. `file` is your own copy of a named set that is not
    bundled. `read_options` are those of `read_table`: sep, decimal, skip_rows, encoding, sheet, missing and text.
    """
    changes = _schema_file(schema)
    data = _load(name, target, changes, file, read_options)
    return checked(with_schema(data, changes) if changes else data)


def prepare(
    dataset: PathLike | pd.DataFrame,
    estimator: PathLike,
    *,
    target: Hashable | None = None,
    schema: PathLike | None = None,
    hyperparameters: Mapping[str, Any] | None = None,
    read_options: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    test_size: float = 0.25,
    stratify: bool = False,
    seed: Seed = 0,
) -> Prepared:
    """Load and split `dataset`, and fit the family that `estimator` names or load that model file.

    The training rows are the model's reference data. A loaded model gets the columns that it was fitted on, and
    `train.assumptions` says how they were matched. `threshold` goes to `Model`.
    """
    if isinstance(estimator, str) and estimator in FAMILIES:
        data = load_dataset(dataset, target, schema=schema, **(read_options or {}))
        train, test = without_decimals(data).split(test_size, seed, stratify)
        if wide := target_encoded(train):
            note = f"The model target encodes {listing(wide)}, since dummies would take too much memory."
            train, test = train.noting(note), test.noting(note)
        model = fit_model(estimator, train, seed, **(hyperparameters or {}))
        return Prepared(
            model if threshold is None else matching.model_for(model.estimator, train, threshold), train, test
        )

    path = _path(estimator, "model", list(FAMILIES))
    if hyperparameters:
        raise ValueError(f"hyperparameters are for a model that xaikit fits, but {path.name} is fitted already.")
    fitted = load_estimator(path)
    _record(estimator, path)
    changes = _schema_file(schema)
    data = matching.with_columns_of(_load(dataset, target, changes, None, read_options or {}), fitted)
    if changes:
        data = with_schema(data, changes, settled=True)
    from_file = not isinstance(dataset, pd.DataFrame)
    data = levels.with_levels_of(data, fitted, from_file)
    data = matching.with_labels_of(levels.with_dtypes_of(data, fitted), fitted)
    if not (own_code := runs_own_code(fitted)):  # that, or an encoder, may need the Decimals
        data = without_decimals(data, but=known_values(fitted, data.X, from_array=False))
    note = f"The model comes from {path.name}. If it was fitted on these rows, the test rows are not new to it."
    train, test = checked(data.noting(note)).split(test_size, seed, stratify)
    doubtful = from_file and own_code
    with naming_lost_types() if doubtful else nullcontext(), refusing_misspelt_levels(fitted) as has_encoders:
        model = matching.model_for(fitted, train, threshold)
        if has_encoders:
            model.classify(model.encoded_reference[model.sampled[:2000]])
    if doubtful:
        refuse_lost_types(model, train.X)
    return Prepared(model, train, test)


def _load(
    name: PathLike | pd.DataFrame,
    target: Hashable | None,
    changes: SchemaFile | None,
    file: PathLike | None,
    read_options: Mapping[str, Any],
) -> Dataset:
    for key in read_options:
        one_of("option", key, _READ_OPTIONS)
    options = {key: value for key, value in read_options.items() if value is not None}
    named = isinstance(name, str) and (name in INCLUDED or name in FETCHED)
    if options and (named or isinstance(name, pd.DataFrame)):
        raise ValueError(f"The option {next(iter(options))!r} applies only to a table that is read from a file.")
    if file is not None and not (isinstance(name, str) and name in FETCHED):
        raise ValueError(
            f"file names a copy of one of {', '.join(FETCHED)}. Pass any other table as the first argument."
        )
    if named:
        return _named(str(name), target, file)
    ignore = changes.ignore if changes else ()
    if isinstance(name, pd.DataFrame):
        return from_table(name, target, "table", "A DataFrame.", content_hash(name), ignore)
    path = _path(name, "data set", [*INCLUDED, *FETCHED])
    if changes:
        text = options.get("text", ())
        options["text"] = [*([text] if isinstance(text, str) else text), *changes.levelled, *ignore]
    table = read_table(path, **options)
    return from_table(table, target, path.stem, f"The file {path.name}.", _record(name, path), ignore)


def _named(name: str, target: Hashable | None, file: PathLike | None) -> Dataset:
    if name in INCLUDED:
        data = INCLUDED[name]()
    else:
        file = file or os.environ.get(copy_variable(name))
        data = FETCHED[name](existing_file(file, f"copy of {name!r}") if file else None)
    if target not in (None, data.outcome):
        raise ValueError(f"The target of {name!r} is {data.outcome!r}, not {target!r}. Leave the target out.")
    LOADED[name] = data.sha256
    return data


def _schema_file(path: PathLike | None) -> SchemaFile | None:
    if path is None:
        return None
    file = SchemaFile.read(path)
    _record(path, Path(path).expanduser())
    return file


def _path(given: PathLike, what: str, names: list[str]) -> Path:
    """The file that `given` names. A bare word that is no file is more likely a misspelt name."""
    if not isinstance(given, str | os.PathLike):
        raise TypeError(f"The {what} must be a name or the path of a file, not a {type(given).__name__}.")
    path = Path(given).expanduser()
    if not path.is_file() and not path.suffix and len(path.parts) < 2:
        raise ValueError(f"{unknown(what, str(given), names)} Or give the path of a file.")
    return existing_file(path, "file")


def _record(given: PathLike, path: Path) -> str:
    LOADED[str(given)] = sha256(path)
    return LOADED[str(given)]
