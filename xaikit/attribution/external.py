"""Other tools' attributions, read from tables, files and shap's Explanations."""

import dataclasses
import os
from collections.abc import Hashable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_float_dtype, is_integer_dtype

from xaikit.arrays import IntArray
from xaikit.attribution.result import Attributions
from xaikit.checks import listing, one_of, plain, unknown
from xaikit.files import existing_file
from xaikit.predictors import is_instance
from xaikit.tables import read_table
from xaikit.tables.layout import UNNAMED


def as_attributions(
    source: Any,
    *,
    method: str | None = None,
    target: Any = None,
    scale: str | None = None,
    index_column: Hashable | None = None,
    like: Attributions | None = None,
) -> Attributions:
    """Attributions from a DataFrame, a `shap.Explanation`, a 2-D array, or a CSV, TSV, Excel or Parquet file.

    `target` and `scale` declare what the values explain, so that a mismatch can be refused later. In a file, the row
    labels are `index_column`, or a first column without a name; if there is neither, rows count by position.
    `like` gives attributions of the same rows, from which unnamed features and the classes to pick are taken.
    """
    if isinstance(source, Attributions):
        return _declared(source, method, target, scale)
    if is_instance(source, "shap", "Explanation"):
        return _declared(_from_explanation(source, target, like), method, target, scale)
    if isinstance(source, str | os.PathLike):
        method, (source, labelled) = method or Path(source).stem, _read(Path(source), index_column)
    elif isinstance(source, np.ndarray):
        if source.ndim != 2:
            raise ValueError(f"An array of attributions must be rows x features, but its shape is {source.shape}.")
        source, labelled = pd.DataFrame(source, columns=_feature_names(None, source.shape[1], like)), False
    elif isinstance(source, pd.DataFrame):
        source, labelled = source if index_column is None else _indexed(source, index_column), True
    else:
        kind = f"{type(source).__module__}.{type(source).__name__}".removeprefix("builtins.")
        raise TypeError(
            f"Can't read attributions from a {kind}. "
            "Pass Attributions, a DataFrame, a shap.Explanation, an array or the path of a file."
        )
    return Attributions(source, method or "attributions", target, scale, labelled=labelled)


def _declared(known: Attributions, method: str | None, target: Any, scale: str | None) -> Attributions:
    if scale is not None and known.scale not in (None, scale):
        raise ValueError(f"{known.method} is in {known.scale} units, not in {scale} units.")
    if target is not None and known.classes is not None and (known.classes != target).any():
        raise ValueError(f"{known.method} explains the classes {listing(known.classes.unique())}, not {target!r}.")
    given = {"method": method, "target": target, "scale": scale}
    changes = {field: value for field, value in given.items() if value not in (None, getattr(known, field))}
    return dataclasses.replace(known, **changes) if changes else known


def _read(path: Path, index_column: Hashable | None) -> tuple[pd.DataFrame, bool]:
    one_of("kind of file", suffix := path.suffix.lower(), (".csv", ".tsv", ".xlsx", ".parquet"))
    path = existing_file(path, "file of attributions")
    if suffix == ".parquet":  # only pandas knows which of the columns was its index
        frame = pd.read_parquet(path)
    else:
        try:
            frame = read_table(path, text=[UNNAMED, str(index_column)])
        except ValueError as error:
            raise ValueError(f"{path.name}: {error} For an option, read the file first and pass the table.") from None
        frame.attrs = {}
    if index_column is not None:
        return _indexed(frame, index_column), True
    if UNNAMED in frame.columns:
        return frame.set_index(UNNAMED).rename_axis(None), True
    labelled, (first, *others) = not frame.index.equals(pd.RangeIndex(len(frame))), frame.dtypes
    if not labelled and is_integer_dtype(first) and any(map(is_float_dtype, others)) and frame.iloc[:, 0].any():
        raise ValueError(
            f"The first column of {path.name}, {frame.columns[0]!r}, holds whole numbers, so it may label the rows. "
            f"If so, read it with as_attributions(path, index_column={frame.columns[0]!r}); if not, pass a DataFrame."
        )
    return frame, labelled


def _indexed(frame: pd.DataFrame, column: Hashable) -> pd.DataFrame:
    one_of("index column", column, frame.columns)
    return frame.set_index(column)


def _feature_names(names: Any, count: int, like: Attributions | None) -> Any:
    # shap makes names up for the columns of an array.
    if names is not None and list(names) != [f"Feature {j}" for j in range(count)]:
        return list(names)
    if like is not None and like.values.shape[1] == count:
        return like.values.columns
    return [f"x{j}" for j in range(count)]


def _from_explanation(explanation: Any, target: Any, like: Attributions | None) -> Attributions:
    values = _checked_values(explanation)
    scale, names = _scale_of(values, explanation.base_values), explanation.feature_names
    known: tuple[Any, ...] | None
    index = None
    if like is not None and (order := _row_order(explanation, like)) is not None:
        index, values = like.values.index, values[order]
    if by_class := values.ndim == 3:
        classes, known = _pick_classes(explanation.output_names, values.shape, target, like)
        values = values[np.arange(len(values)), :, pd.Index(known).get_indexer(classes)]
    else:
        classes, known = _sliced_class(explanation, like)
    columns = getattr(explanation.data, "columns", None)
    names = columns if names is None and not isinstance(columns, pd.RangeIndex) else names
    frame = pd.DataFrame(values, index, _feature_names(names, values.shape[1], like))
    classes = None if classes is None else classes.set_axis(frame.index)
    return Attributions(frame, "SHAP", None, scale, classes, known, labelled=index is not None, one_output=not by_class)


def _row_order(explanation: Any, like: Attributions) -> IntArray | None:
    """Where the rows of `like` are, if the Explanation names just those. Numbers from 0 are no names."""
    names = explanation.instance_names
    if names is None and isinstance(explanation.data, pd.DataFrame):
        names = explanation.data.index
    if names is None or not like.labelled or len(names) != len(like):
        return None
    labels = pd.Index(list(names))
    if labels.has_duplicates or like.values.index.has_duplicates or labels.equals(pd.RangeIndex(len(labels))):
        return None
    order = labels.get_indexer(like.values.index)
    return None if -1 in order else order


def _checked_values(explanation: Any) -> np.ndarray:
    """Rows x features, and classes if there are several."""
    values = np.asarray(explanation.values, dtype=float)
    # One row of several classes has two axes too, but its data has one.
    if values.ndim not in (2, 3) or np.ndim(explanation.data) == 1:
        raise ValueError("The shap.Explanation must hold rows x features. For one row, pass explanation[i : i + 1].")
    if any(map(callable, np.ravel(explanation.base_values)[:1])):
        raise ValueError("The shap.Explanation explains the model's loss. Compute it for the model's output.")
    if values.ndim == 3 and values.shape[2] == 1:  # a network's single output, which speaks for the second class
        return values[..., 0]
    square = values.ndim == 3 and values.shape[1] == values.shape[2]
    if square and np.abs(values - values.mT).max() < 1e-4 * np.abs(values).max():
        raise ValueError("The shap.Explanation holds interactions. Compute it with interactions=False.")
    return values


def _sliced_class(explanation: Any, like: Attributions | None) -> tuple[pd.Series | None, tuple[Any, ...] | None]:
    """The class that `explanation[:, :, k]` took, and all labels. Unknown after any other step, such as a minus."""
    known, steps = like.model_classes if like else None, explanation.op_history
    if not known or any(step.name != "__getitem__" for step in steps):
        return None, None
    cuts = [step.args[0][-1] for step in steps if step.prev_shape[2:] == (len(known),)]
    if not cuts:
        return None, None
    names = np.ravel(explanation.output_names).tolist()
    label = known[known.index(names[0]) if names[0] in known else np.arange(len(known))[cuts[-1]].item()]
    return pd.Series([label] * len(explanation), name="class"), known


def _scale_of(values: np.ndarray, base_values: Any) -> str | None:
    """An Explanation doesn't record its units, but the outputs that it adds up to can give them away."""
    if base_values is None:
        return None
    outputs = values.sum(axis=1) + np.asarray(base_values, dtype=float).squeeze()
    if (np.abs(outputs - 0.5) > 0.5 + 1e-3).any():
        return "log-odds"
    return "probability" if values.ndim == 3 and np.allclose(outputs.sum(axis=1), 1, atol=1e-3) else None


def _pick_classes(
    names: Any, shape: tuple[int, ...], target: Any, like: Attributions | None
) -> tuple[pd.Series, tuple[Any, ...]]:
    """Each row's class, and the labels along the class axis. Most of shap's explainers don't record those."""
    if target is not None:
        classes = pd.Series([target] * shape[0], name="class")
    elif like is not None and like.classes is not None:
        refuse_other_length("The shap.Explanation", shape[0], like)
        classes = like.classes.reset_index(drop=True)
    else:
        raise ValueError(f"The shap.Explanation holds {shape[2]} classes. Pick one: as_attributions(..., target=).")
    if np.shape(names) == (shape[2],) and classes.isin(list(names)).all():
        known = tuple(map(plain, names))
    elif like is not None and like.model_classes is not None and len(like.model_classes) == shape[2]:
        known = like.model_classes
    else:
        known = tuple(range(shape[2]))
    if strays := [label for label in classes.unique() if label not in known]:
        raise unknown("class of the shap.Explanation (set its output_names):", strays[0], known)
    return classes, known


def refuse_other_length(name: str, length: int, first: Attributions) -> None:
    if length != len(first):
        raise ValueError(f"{name} has {length:,} rows without labels, but {first.method} has {len(first):,}.")
