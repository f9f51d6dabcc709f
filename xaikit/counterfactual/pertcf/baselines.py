"""The two methods that the PertCF paper compares with. Each returns its answers under their queries' labels."""

import contextlib
import io
import random
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray
from xaikit.checks import whole_number
from xaikit.model import Model


def cf_shap_counterfactuals(model: Model, X: Any, n_samples: int = 100, seed: int = 0) -> pd.DataFrame:
    """CF-SHAP's counterfactuals: the nearest differently predicted row among `n_samples` reference rows.

    Nearest is by Manhattan distance between quantiles, with levels in their order in the schema.
    """
    labels, Z, predicted = model.rows(X)
    reference = model.encoded_reference
    sample = np.random.default_rng(seed).permutation(len(reference))[: whole_number("n_samples", n_samples)]
    columns = zip(reference.T, np.vstack([reference[sample], Z]).T, strict=True)
    ranks = np.transpose([np.sort(column).searchsorted(values, side="right") for column, values in columns])
    candidates, queries = np.split(ranks / len(reference), [len(sample)])
    nearest = {}
    for i, query in enumerate(queries):
        if (unlike := model.reference_classes[sample] != predicted[i]).any():
            nearest[i] = sample[unlike][np.abs(candidates[unlike] - query).sum(axis=1).argmin()]
    return model.encoding.decode(reference[list(nearest.values())], labels[list(nearest)])


def dice_counterfactuals(model: Model, X: Any, seed: int = 0) -> pd.DataFrame:
    """The answers of the dice-ml package's random search, aimed at each row's second likeliest class."""
    try:
        import dice_ml
        from raiutils.exceptions import UserConfigValidationException
    except ImportError as error:
        raise ImportError("The comparison with DiCE needs the dice-ml package: install xaikit[dice].") from error

    labels, Z, predicted = model.rows(X)
    if np.isnan(Z).any() or np.isnan(model.encoded_reference).any():
        raise ValueError("DiCE can't work with missing values, and the queries or the reference rows have some.")
    coded = _CodedModel(model)
    odds = model.probabilities(Z)
    odds[np.arange(len(Z)), predicted] = -1
    free = [name for name, feature in zip(coded.names, model.schema, strict=True) if feature.change != "fixed"]
    answers = {}
    with _contained():
        reference = coded.table(model.encoded_reference).assign(outcome=model.reference_classes)
        data = dice_ml.Data(dataframe=reference, continuous_features=coded.numbers, outcome_name="outcome")
        dice = dice_ml.Dice(data, dice_ml.Model(model=coded, backend="sklearn"), method="random")
        for i, target in enumerate(odds.argmax(axis=1)):
            with contextlib.suppress(UserConfigValidationException):  # how DiCE says that it found nothing
                result = dice.generate_counterfactuals(
                    coded.table(Z[i : i + 1]), 1, desired_class=int(target), features_to_vary=free, random_seed=seed
                ).cf_examples_list[0]
                rows = result.final_cfs_df if result.final_cfs_df_sparse is None else result.final_cfs_df_sparse
                answers[i] = coded.encoded(rows)[0]
    return model.encoding.decode(np.reshape(list(answers.values()), (-1, Z.shape[1])), labels[list(answers)])


class _CodedModel:
    """The model over plain column names, with levels as the text of their codes: the form that DiCE handles."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.names = [f"x{j}" for j in range(len(model.schema))]
        self.numbers = [name for name, numeric in zip(self.names, model.encoding.numeric, strict=True) if numeric]

    def table(self, Z: FloatArray) -> pd.DataFrame:
        whole = {name: int for name, whole in zip(self.names, self.model.encoding.whole, strict=True) if whole}
        levels = [name for name in self.names if name not in self.numbers]
        table = pd.DataFrame(Z, columns=self.names).astype(whole)
        return table.astype(dict.fromkeys(levels, str)).astype(dict.fromkeys(levels, object))

    def encoded(self, table: pd.DataFrame) -> FloatArray:
        return self.model.encoding.snap(table[self.names].to_numpy(dtype=object).astype(float))

    def predict_proba(self, table: pd.DataFrame) -> FloatArray:
        probabilities = self.model.probabilities(self.encoded(table))
        if self.model.cut_off is None:
            return probabilities
        second = np.interp(probabilities[:, 1], [0, self.model.cut_off, 1], [0, 0.5, 1])  # DiCE cuts at a half
        return np.column_stack([1 - second, second])

    def predict(self, table: pd.DataFrame) -> IntArray:
        return self.model.classify(self.encoded(table))


@contextlib.contextmanager
def _contained() -> Iterator[None]:
    """DiCE prints, warns, and reseeds the global random generators."""
    python_state, numpy_state, sink = random.getstate(), np.random.get_state(), io.StringIO()
    try:
        with (
            contextlib.redirect_stdout(sink),
            contextlib.redirect_stderr(sink),
            warnings.catch_warnings(action="ignore"),
        ):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)
