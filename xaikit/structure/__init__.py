"""An estimator as plain arrays over the raw features, for the methods that can use more than its predictions."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray
from xaikit.predictors import Trial, input_adapter, softmax
from xaikit.structure.affine import fold, read_layers
from xaikit.structure.ensembles import read_ensemble
from xaikit.structure.forms import Linear, Network, Trees
from xaikit.structure.inputs import Inputs, Reference
from xaikit.structure.preprocessing import Unreadable, split_pipeline
from xaikit.structure.splits import on_raw_features

__all__ = ["Linear", "Network", "Reference", "Structure", "Trees", "may_be_trees", "read_structure"]


@dataclass(frozen=True, eq=False)
class Structure:
    """The model predicts the class with the highest of `scores`: the outputs of `form`, plus `offsets` for a cut-off.

    Where the two highest lie within `tolerance`, rounding and the native rule for ties decide, so ask the model.
    `link` turns the outputs into probabilities: "softmax", "vote" if they are probabilities already, or None if the
    model has none or we don't know how it makes them.

    `listed` gives the values of each feature that `form` reads by position: 0, 1, ... for one with levels, and the
    reference values of a number that the model treats as a category. A row with another value there scores NaN.
    So does one that lacks a feature in `needed`, since the pipeline then rounds all its numbers in another way.
    """

    form: Linear | Network | Trees
    listed: dict[int, FloatArray]
    offsets: FloatArray
    link: str | None
    tolerance: float
    needed: list[int]

    @property
    def of_trees(self) -> bool:
        return isinstance(self.form, Trees)

    def code(self, j: int, values: FloatArray) -> FloatArray:
        """Encoded values of feature `j` as `form` reads them; -1 for one that is not listed."""
        if j not in self.listed:
            return values
        positions = np.searchsorted(self.listed[j], values).clip(max=len(self.listed[j]) - 1)
        return np.where(np.isnan(values), np.nan, np.where(self.listed[j][positions] == values, positions, -1))

    def complete(self, Z: FloatArray) -> BoolArray:
        return ~np.isnan(Z[:, self.needed]).any(axis=1)

    def coded(self, Z: FloatArray) -> tuple[FloatArray, BoolArray]:
        """Encoded rows as `form` reads them, and which of them it can answer for."""
        C, known = Z.copy(), self.complete(Z)
        for j in self.listed:
            codes = self.code(j, Z[:, j])
            known &= codes != -1
            C[:, j] = np.maximum(codes, 0)
        return C, known

    def scores(self, Z: FloatArray) -> FloatArray:
        """Encoded rows x classes."""
        return self._outputs(Z) + self.offsets

    def probabilities(self, Z: FloatArray) -> FloatArray:
        if self.link is None:
            raise ValueError("This structure gives scores but no probabilities. Ask the model for them.")
        return self._outputs(Z) if self.link == "vote" else softmax(self._outputs(Z))

    def _outputs(self, Z: FloatArray) -> FloatArray:
        if not self.listed and not self.needed:
            return self.form.outputs(Z)
        C, known = self.coded(Z)
        return np.where(known[:, None], self.form.outputs(C), np.nan)

    def gap_at(self, probability: float) -> float:
        """How far one of two classes' output leads the other's when it has this probability."""
        if self.link == "vote":
            return 2 * probability - 1
        # At 0 and 1 the log-odds are infinite. These ends are as far as a float can tell.
        probability = min(max(probability, 1e-300), 1 - 1e-16)
        return float(np.log(probability) - np.log1p(-probability))


def read_structure(
    estimator: Any, reference: Reference, trial: Callable[[], Trial], cut_off: float | None
) -> Structure | None:
    """The structure of a supported estimator, checked against its answers in a `trial`. None for any other."""
    try:
        with warnings.catch_warnings(action="ignore"):
            structure = _read(estimator, reference)
            if cut_off is None:
                return _checked(structure, trial())
            structure = _checked(replace(structure, offsets=np.array([0, -structure.gap_at(cut_off)])), trial())
    except Unreadable:
        return None
    return structure if structure.link else None  # only probabilities place a cut-off


def may_be_trees(estimator: Any) -> bool:
    """False if that is plain without reading the estimator, which takes longer than many calls of a linear model."""
    try:
        return read_layers(split_pipeline(estimator)[1]) is None
    except Unreadable:
        return False


def _read(estimator: Any, reference: Reference) -> Structure:
    steps, classifier = split_pipeline(estimator)
    ensemble = read_ensemble(classifier)
    layers = None if ensemble else read_layers(classifier)
    if ensemble is None and layers is None:
        raise Unreadable
    encoding = reference.encoding
    adapt = input_adapter(estimator, encoding.decode(reference.rows[:1]), reference.from_array)

    def preprocess(Z: FloatArray) -> Any:
        X = adapt(encoding.decode(Z))
        for step in steps:
            X = step.transform(X)
        return X

    def transform(Z: FloatArray) -> np.ndarray:
        X = ensemble.prepare(preprocess(Z)) if ensemble and ensemble.prepare else preprocess(Z)
        if isinstance(X, pd.DataFrame):
            return X.to_numpy(dtype=np.float32 if (X.dtypes == np.float32).all() else float, na_value=np.nan)
        X = X.toarray() if hasattr(X, "toarray") else X
        return X if X.dtype.kind == "f" else np.where(pd.isna(X), np.nan, X).astype(float)

    categories = [tree.column[node] for tree in (ensemble.trees if ensemble else ()) for node in tree.categories]
    if ensemble and ensemble.omitted_is_missing and hasattr(preprocess(reference.rows[:1]), "tocoo"):
        # Whichever value is scaled to 0 then leaves the order of the others, and no probe need meet it.
        categories = [column for tree in ensemble.trees for column in tree.column[tree.column >= 0]]
    inputs = Inputs(transform, reference, np.unique(categories).astype(np.int64))
    form: Linear | Network | Trees
    if ensemble:
        form, link, single = on_raw_features(ensemble, inputs), ensemble.link, ensemble.single
    elif layers:
        form, link, single = fold(layers, inputs), "softmax", inputs.single or layers[0][0].dtype == np.float32
    classes = len(form.layers[-1][1] if isinstance(form, Network) else form.bias)
    listed = {j: inputs.values[j] for j in sorted(inputs.listed)}
    needed = encoding.narrow if steps and inputs.single else []
    # On unscaled data this loss gives only 0 and 1, which would pass for a softmax.
    known_link = None if getattr(classifier, "loss", None) == "modified_huber" else link
    return Structure(form, listed, np.zeros(classes), known_link, 1e-4 if single else 1e-9, needed)


def _checked(structure: Structure, trial: Trial) -> Structure:
    """A new release of the estimator's library may predict in its own way."""
    rows, classes, native, n_classes = trial
    if len(structure.offsets) != n_classes:
        raise Unreadable
    if classes is not None:
        scores = structure.scores(rows)
        second, first = np.sort(scores, axis=1)[:, -2:].T
        if not ((classes == scores.argmax(axis=1)) | (first - second <= structure.tolerance)).all():
            raise Unreadable
    if (
        structure.link
        and native is not None
        and np.allclose(structure.probabilities(rows), native, 0, structure.tolerance)
    ):
        return structure
    # Some linear classifiers have no probabilities, or make them in their own way.
    if classes is None or not isinstance(structure.form, Linear):
        raise Unreadable
    return replace(structure, link=None)
