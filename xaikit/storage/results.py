"""Results as CSV or JSON, and counterfactuals back from JSON."""

import json
from collections.abc import Iterable, Iterator
from itertools import groupby, islice
from pathlib import Path
from typing import Any, get_args

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, row_blocks
from xaikit.checks import one_of
from xaikit.counterfactual.result import Counterfactual, Counterfactuals, Status, in_blocks
from xaikit.files import PathLike, check_version, existing_file, replacing
from xaikit.model import Model
from xaikit.storage.json_values import cell, rows_of_cells, tagged, untagged
from xaikit.storage.schemas import by_text
from xaikit.storage.spreadsheets import write_csv

TABLE_VERSION = 1
PLANS_VERSION = 2  # 1 has the estimator's own labels, also where a Model takes the class names for them

_FIGURES = (
    "distance", "ordering_cost", "objective", "lower_bound", "gamma", "probability_before", "probability_after",
    "seconds",
)  # fmt: skip
_CLASSES = ("predicted", "target")
_FIELDS = ("label", "predicted", "target", "status", "method", "relaxation", "note", "settings")


def save_results(result: Any, path: PathLike) -> None:
    """Write a DataFrame, or any result with `to_frame`, as .csv or .json.

    Counterfactuals in JSON keep everything that they hold, for `load_plans`.
    """
    suffix = Path(path).suffix.lower()
    one_of("file type", suffix, (".csv", ".json"))
    if isinstance(result, list | tuple) and all(isinstance(item, Counterfactual) for item in result):
        result = Counterfactuals(tuple(result))
    if not isinstance(result, pd.DataFrame) and not hasattr(result, "to_frame"):
        raise TypeError(f"Can't save a {type(result).__name__}. Pass a DataFrame or a result with to_frame().")
    if suffix == ".json" and isinstance(result, Counterfactual | Counterfactuals):
        plans = [result] if isinstance(result, Counterfactual) else result
        index_names = tagged(list(getattr(result, "index_names", ())))
        head = {"format": "xaikit-plans", "version": PLANS_VERSION, "index_names": index_names}
        return _write_json(head, "plans", _stored_plans(plans), path)
    frame = result if isinstance(result, pd.DataFrame) else result.to_frame()
    if suffix == ".csv":
        return write_csv(frame, path)
    head = {"format": "xaikit-table", "version": TABLE_VERSION, "result": type(result).__name__, **_labels(frame)}
    _write_json(head, "data", rows_of_cells(frame), path)


def load_plans(path: PathLike, model: Model) -> Counterfactuals:
    """Read counterfactuals from JSON, as answers about `model`. Columns are matched by name.

    The figures are the stored ones. `verify(plans)` tells whether `model` still accepts the plans.
    """
    path = existing_file(path, "file of plans")
    try:
        content = json.loads(path.read_bytes())
        if not isinstance(content, dict) or content.get("format") != "xaikit-plans":
            raise ValueError("It holds no counterfactuals.")
        check_version(content["version"], PLANS_VERSION)
        stored = list(content["plans"])
        if content["version"] == 1:
            _relabel(stored, model)
        plans = tuple(_loaded_plans(stored, model))
        return Counterfactuals(plans, tuple(untagged(content.get("index_names", []))))
    except json.JSONDecodeError as error:
        cause = f"It is not JSON ({error}). Only plans saved as .json can be loaded."
    except KeyError as error:
        cause = f"It lacks the entry {error}."
    except (IndexError, TypeError, ValueError) as error:
        cause = str(error)
    raise ValueError(f"Can't load plans from {path.name}: {cause}")


def _write_json(head: dict[str, Any], key: str, items: Iterable[Any], path: PathLike) -> None:
    """`head` with the list `key`, whose items are written as they come, a line each."""
    encode = json.JSONEncoder(ensure_ascii=False, allow_nan=False).encode
    with replacing(path) as partial, partial.open("w", encoding="utf-8", newline="\n") as file:
        file.write(encode(head | {key: []}).removesuffix("]}"))
        file.writelines(f"{',' if i else ''}\n{encode(item)}" for i, item in enumerate(items))
        file.write("\n]}\n")


def _labels(frame: pd.DataFrame) -> dict[str, Any]:
    return {
        "index_names": [cell(name) for name in frame.index.names],
        "index": [cell(label) for label in frame.index],
        "columns": [cell(label) for label in frame.columns],
    }


def _stored_plans(plans: Iterable[Counterfactual]) -> Iterator[dict[str, Any]]:
    for model, own in in_blocks(plans):
        points = list(map(_points, own))
        names, cells = list(map(str, model.encoding.columns)), rows_of_cells(model.encoding.decode(np.vstack(points)))
        for plan, Z in zip(own, points, strict=True):
            yield _stored_plan(plan, [dict(zip(names, row, strict=True)) for row in islice(cells, len(Z))])


def _points(plan: Counterfactual) -> FloatArray:
    parts = [plan.encoded_original, plan.encoded_values, plan.encoded_path]
    return np.vstack([part for part in parts if part is not None])


def _stored_plan(plan: Counterfactual, rows: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        **{field: tagged(getattr(plan, field)) for field in _FIELDS},
        "order": [str(name) for name in plan.order],
        "original": rows[0],
        "values": rows[1] if plan.found else None,
        **{field: cell(getattr(plan, field)) for field in _FIGURES},
        "efforts": cell(plan.efforts),
        "precedence": [[str(earlier), str(later)] for earlier, later in plan.precedence],
        "path": None if plan.encoded_path is None else rows[1 + plan.found :],
    }


def _relabel(stored: list[dict[str, Any]], model: Model) -> None:
    """From the estimator's labels to the model's, unless the plans come from an estimator with other labels."""
    labels = dict(zip(model.predictor.classes or model.classes, model.classes, strict=True)) | {None: None}
    if all(untagged(plan[field]) in labels for plan in stored for field in _CLASSES):
        for plan in stored:
            plan.update({field: tagged(labels[untagged(plan[field])]) for field in _CLASSES})


def _loaded_plans(stored: list[dict[str, Any]], model: Model) -> Iterator[Counterfactual]:
    for block in row_blocks((len(stored), len(model.encoding.columns))):
        for names, run in groupby(stored[block], lambda plan: list(plan["original"])):
            plans = list(run)
            rows = list(map(_stored_points, plans))
            labels = [untagged(plan["label"]) for plan, own in zip(plans, rows, strict=True) for _ in own]
            Z = _encoded([row for own in rows for row in own], names, labels, model)
            for plan, points in zip(plans, np.split(Z, np.cumsum(list(map(len, rows)))[:-1]), strict=True):
                yield _loaded_plan(plan, points, model)


def _stored_points(stored: dict[str, Any]) -> list[dict[str, Any]]:
    return [stored["original"], *([] if stored["values"] is None else [stored["values"]]), *(stored["path"] or [])]


def _loaded_plan(stored: dict[str, Any], Z: FloatArray, model: Model) -> Counterfactual:
    def names(texts: list[str]) -> tuple[Any, ...]:
        return tuple(by_text("feature", text, model.schema.names) for text in texts)

    fields = {field: untagged(stored[field]) for field in _FIELDS}
    one_of("status", fields["status"], get_args(Status))
    for field in _CLASSES:
        if fields[field] is not None:
            fields[field] = model.classes[model.position(fields[field])]
    found = stored["values"] is not None
    return Counterfactual(
        model=model,
        encoded_original=Z[0],
        encoded_values=Z[1] if found else None,
        encoded_path=None if stored["path"] is None else Z[1 + found :],
        order=names(stored["order"]),
        efforts=tuple(map(_figure, stored["efforts"])),
        precedence=tuple(map(names, stored["precedence"])),
        loaded=True,
        **fields,
        **{field: _figure(stored[field]) for field in _FIGURES},
    )


def _figure(value: Any) -> Any:
    return np.nan if value is None else float(value)


def _stored_levels(model: Model) -> dict[str, dict[Any, Any]]:
    """A level that JSON has no type for, such as a date, was stored as its text."""
    levelled = [f for f in model.schema if not f.numeric and not f.columns]
    return {str(f.name): {cell(level): level for level in f.levels} for f in levelled}


def _encoded(rows: list[dict[str, Any]], names: list[str], labels: list[Any], model: Model) -> FloatArray:
    columns = {str(column): column for column in model.encoding.columns}
    levels = model.prepared(_stored_levels)
    cells = np.empty((len(rows), len(names)), dtype=object)
    for j, name in enumerate(names):
        known = levels.get(name, {}) | {None: np.nan}
        cells[:, j] = [known.get(value := row[name], value) for row in rows]
    index = pd.Index(labels, tupleize_cols=False)
    return model.encoding.encode(pd.DataFrame(cells, index, [columns.get(name, name) for name in names], object))
