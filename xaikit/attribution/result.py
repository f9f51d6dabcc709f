"""The one form that every explainer's answer takes."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from xaikit.arrays import FloatArray, IntArray
from xaikit.checks import listing, one_of, plain
from xaikit.display import paragraph, table
from xaikit.model import Model

SCALES = ("probability", "log-odds")


@dataclass(frozen=True, repr=False, eq=False)
class Attributions:
    """How much each feature speaks for a class: `values` has a row per explained row and a column per raw feature.

    `target` is the label of the class that was asked for, or None. `classes` holds the label that each row is
    explained for, out of `model_classes`. `scale` is "probability" or "log-odds". Each is None if unknown.
    `base_values` are what SHAP values are added to, to give the model's output. `exact` says whether the values are
    free of sampling error, given the background, and `details` how they were computed. Rows that came without labels
    (`labelled` is False) are matched with others by position. `shared_samples` is the size of batched LIME's one set
    of samples, whose error all rows share. `one_output` says that all rows explain the same class, even if that is
    unknown.
    """

    values: pd.DataFrame
    method: str = "attributions"
    target: Any = None
    scale: str | None = None
    classes: pd.Series | None = None
    model_classes: tuple[Any, ...] | None = None
    base_values: pd.Series | None = None
    exact: bool | None = None
    details: str = ""
    labelled: bool = True
    shared_samples: int | None = None
    one_output: bool = False

    def __post_init__(self) -> None:
        one_of("scale", self.scale, (*SCALES, None))
        object.__setattr__(self, "values", _finite_numbers(self.values, self.method))
        if self.classes is None and self.target is not None:
            object.__setattr__(self, "classes", pd.Series(self.target, index=self.values.index, name="class"))

    def __len__(self) -> int:
        return len(self.values)

    @property
    def importance(self) -> pd.Series:
        """Each feature's mean absolute attribution."""
        return self.values.abs().mean().rename(self.method).rename_axis("feature")

    def to_frame(self) -> pd.DataFrame:
        return self.values.copy()

    def _heading(self) -> str:
        parts = [f"{self.method}: {len(self):,} rows x {self.values.shape[1]} features"]
        if self.target is not None:
            parts.append(f"for class {self.target!r}")
        elif self.classes is not None:
            parts.append("each for its predicted class")
        if self.scale is not None:
            parts.append(f"in {self.scale} units")
        return f"{', '.join(parts)}. {self.details}".strip()

    def __repr__(self) -> str:
        return f"{self._heading()}\n{self.values.to_string(max_rows=10, max_cols=8, float_format='{:.4g}'.format)}"

    def _repr_html_(self) -> str:
        return paragraph(self._heading()) + table(self.values, max_rows=10)


def explained_rows(
    model: Model, X: Any, target: Any, quick: bool = False, n_jobs: int | None = None
) -> tuple[pd.Index, FloatArray, IntArray]:
    """The labels and encoded values of the rows, and the position of the class that each is explained for."""
    if not isinstance(model, Model):
        raise TypeError(f"Expected a Model, not a {type(model).__name__}. Wrap it: xk.Model(estimator, X_train).")
    index, Z, predicted = model.rows(X, quick=quick, n_jobs=n_jobs)
    if not len(Z):
        raise ValueError("There are no rows to explain.")
    return index, Z, predicted if target is None else np.full(len(Z), model.position(target))


def from_model(
    model: Model,
    method: str,
    index: pd.Index,
    classes: IntArray,
    target: Any,
    parts: list[FloatArray],
    base: FloatArray | None = None,
    **fields: Any,
) -> Attributions:
    """The attributions of as many of the rows as `parts` cover. `base` has a value per class."""
    values = np.concatenate(parts)
    index, classes = index[: len(values)], classes[: len(values)]
    return Attributions(
        pd.DataFrame(values, index=index, columns=pd.Index(model.schema.names, tupleize_cols=False)),
        method,
        None if target is None else model.classes[model.position(target)],
        "probability",
        pd.Series(pd.Index(model.classes)[classes], index=index, name="class"),
        model.classes,
        base_values=None if base is None else pd.Series(base[classes], index=index, name="base value"),
        **fields,
    )


def taken(one: Attributions, places: IntArray, index: pd.Index) -> Attributions:
    """The rows at `places`, under the labels `index`."""
    classes, base = (None if s is None else s.iloc[places].set_axis(index) for s in (one.classes, one.base_values))
    return replace(one, values=one.values.iloc[places].set_axis(index), classes=classes, base_values=base)


def _finite_numbers(values: Any, method: str) -> pd.DataFrame:
    if not isinstance(values, pd.DataFrame):
        raise TypeError(f"The values of {method} must be a DataFrame, not a {type(values).__name__}.")
    if values.empty:
        raise ValueError(f"The table of {method} is empty: it has {len(values)} rows and {values.shape[1]} features.")
    if values.columns.has_duplicates:
        raise ValueError(f"The table of {method} repeats {listing(values.columns[values.columns.duplicated()])}.")
    dtypes = set(values.dtypes.to_numpy())
    if not all(map(types.is_numeric_dtype, dtypes)):
        text = [name for name, dtype in values.dtypes.items() if not types.is_numeric_dtype(dtype)]
        raise ValueError(f"The table of {method} must hold numbers, but the columns {listing(text)} do not.")
    numbers = values.to_numpy(dtype=float, na_value=np.nan)
    if not np.isfinite(numbers).all():
        i, j = np.argwhere(~np.isfinite(numbers))[0]
        raise ValueError(
            f"The table of {method} has {numbers[i, j]} for {plain(values.columns[j])!r} in row "
            f"{plain(values.index[i])!r}. If the tool left that feature out, fill in 0."
        )
    return values if dtypes == {np.dtype(float)} else pd.DataFrame(numbers, values.index, values.columns)
