"""SHAP values of the class probabilities, per raw feature, against a background of reference rows."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, sample_of
from xaikit.attribution.kernel import kernel_values
from xaikit.attribution.result import Attributions, explained_rows, from_model
from xaikit.attribution.walks import has_quick_walk, permutation_values, walk_estimator, walk_structure
from xaikit.batch import gather, map_rows
from xaikit.checks import one_of, whole_number
from xaikit.model import Model

Engine = Literal["auto", "exact", "permutation", "kernel"]

# Coalitions per background row, where speed counts most.
QUICK_SAMPLES = 64
MOST_EXACT_FEATURES = 16


class Explainer(NamedTuple):
    explain: Callable[[FloatArray], FloatArray]  # encoded rows -> rows x features x classes
    exact: bool
    how: str


def shap_attributions(
    model: Model,
    X: Any,
    target: Any = None,
    seed: int = 0,
    *,
    background_size: int = 100,
    n_samples: int | None = None,
    engine: Engine = "auto",
    n_jobs: int | None = None,
) -> Attributions:
    """Interventional SHAP values for every feature of every row, in probability units.

    Each row is explained for `target`, or else for its predicted class. Its values add up to its probability less the
    mean probability of `background_size` reference rows, drawn by `seed`. `n_samples` is the budget of coalitions per
    background row: by default 64 for a linear model or trees, and 512 to 2,048 for any other. "auto" takes the quickest
    right engine: TreeSHAP for a forest, "exact" if the budget covers all coalitions, else "permutation". "kernel" is
    KernelSHAP at shap's own budget.
    """
    index, Z, classes = explained_rows(model, X, target, quick=engine == "auto")
    background = _sample(model.encoded_reference, whole_number("background_size", background_size), seed)
    explainer = _choose(model, Z, background, engine, n_samples, seed)
    base = (model.quick_probabilities if engine == "auto" else model.probabilities)(background).mean(axis=0)
    details = f"{explainer.how}, against {len(background):,} background rows."
    parts = (values[np.arange(len(values)), :, classes[rows]] for rows, values in _explain(explainer, Z, n_jobs))
    return gather(
        parts,
        partial(from_model, model, "SHAP", index, classes, target, base=base, exact=explainer.exact, details=details),
    )


def shap_importance(
    model: Model,
    X: Any = None,
    seed: int = 0,
    *,
    max_rows: int = 200,
    background_size: int = 32,
    n_samples: int | None = QUICK_SAMPLES,
    n_jobs: int | None = None,
) -> pd.DataFrame:
    """Mean absolute SHAP value as class labels x features, over at most `max_rows` of `X` (the reference rows)."""
    Z = model.encoded_reference if X is None else explained_rows(model, X, None)[1]
    background = _sample(model.encoded_reference, whole_number("background_size", background_size), seed)
    # Another seed, or the rows would be the background itself.
    Z = _sample(Z, whole_number("max_rows", max_rows), seed + 1)
    explainer = _choose(model, Z, background, "auto", n_samples, seed)
    values = np.concatenate([values for _, values in _explain(explainer, Z, n_jobs)])
    features = pd.Index(model.schema.names, tupleize_cols=False)
    return pd.DataFrame(np.abs(values).mean(axis=0).T, pd.Index(model.classes, name="class"), features)


def _sample(Z: FloatArray, size: int, seed: int) -> FloatArray:
    return Z[sample_of(len(Z), size, whole_number("seed", seed, least=0))]


def _explain(explainer: Explainer, Z: FloatArray, n_jobs: int | None) -> Iterator[tuple[slice, FloatArray]]:
    def work(rows: slice) -> tuple[slice, FloatArray]:
        values = explainer.explain(Z[rows])
        # Rounding error must not rank or sign the features that the model never uses.
        return rows, np.where(np.abs(values) < 1e-14, 0.0, values)

    return map_rows(work, len(Z), 32, n_jobs=n_jobs, description="SHAP")


def _default_budget(engine: Engine, quick: bool, d: int) -> int:
    if engine == "kernel":
        return 2 * d + 2048
    if quick:
        return QUICK_SAMPLES
    # To be as accurate as KernelSHAP, whose budget covers all coalitions of 11 features and much of the next few.
    return 2048 if d <= 11 else 1024 if d <= 15 else 512


def _choose(
    model: Model, Z: FloatArray, background: FloatArray, engine: Engine, n_samples: int | None, seed: int
) -> Explainer:
    one_of("engine", engine, get_args(Engine))
    # A named engine asks the estimator itself, so that it can check the quick paths.
    structure = model.structure if engine == "auto" and has_quick_walk(model) else None
    general = _by_coalitions(model, background, engine, structure is not None, n_samples, seed)
    # The leaves must add up to probabilities, which those of boosted trees don't, and all numbers must be read as such.
    if not structure or structure.link != "vote" or model.encoding.numeric[list(structure.listed)].any():
        return general
    from xaikit.attribution.trees import tree_values  # loads numba

    by_trees, complete = partial(tree_values, structure, background), structure.complete(Z)
    if complete.all():
        return Explainer(by_trees, True, "Exact, by TreeSHAP")

    def explain(rows: FloatArray) -> FloatArray:
        values = by_trees(rows)
        if (unread := ~structure.complete(rows)).any():
            values[unread] = general.explain(rows[unread])
        return values

    others = " where a whole number is missing, and otherwise exact, by TreeSHAP" if complete.any() else ""
    return Explainer(explain, general.exact, general.how + others)


def _by_coalitions(
    model: Model, background: FloatArray, engine: Engine, quick: bool, n_samples: int | None, seed: int
) -> Explainer:
    b, d = background.shape
    budget = _default_budget(engine, quick, d) if n_samples is None else whole_number("n_samples", n_samples)
    if engine == "exact" and d > MOST_EXACT_FEATURES:
        raise ValueError(f"engine='exact' takes at most {MOST_EXACT_FEATURES} features, and the model has {d}.")
    if engine == "exact" or (engine != "permutation" and budget >= 2**d - 2):
        return Explainer(
            partial(kernel_values, model, background, 2**d, seed), True, f"Exact, from all {2**d:,} coalitions"
        )
    if engine == "kernel":
        whole_number(f"With {d} features, KernelSHAP's n_samples", budget, least=4 * d)
        how = f"Estimated by KernelSHAP from {budget:,} coalitions"
        return Explainer(partial(kernel_values, model, background, budget, seed), False, how)
    n_pairs = max(1, budget // (2 * d))
    how = f"Estimated from {2 * n_pairs * b:,} orders of the features"
    walk = walk_structure if quick else walk_estimator
    return Explainer(partial(permutation_values, walk, model, background, n_pairs, seed), False, how)
