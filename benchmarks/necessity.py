"""Necessity, sufficiency and robustness beside the published procedure: python benchmarks/necessity.py [--quick]"""

import argparse
import time
import tracemalloc
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shap
from common.measuring import seconds
from common.peers import DRAWS, published_loop
from common.tables import heading, met, row
from lime.lime_tabular import LimeTabularExplainer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import xaikit as xk

EXACT_TARGET, OVERHEAD_TARGET, ANALYSIS_TARGET = 300, 1.3, 50
ESTIMATORS = {
    "logistic": partial(LogisticRegression, max_iter=1000),
    "forest": partial(RandomForestClassifier, 100, random_state=42),
    "naive Bayes": GaussianNB,
    "network": partial(MLPClassifier, max_iter=1000, random_state=42),
    "boosting": partial(HistGradientBoostingClassifier, random_state=42),
}


def breast_cancer(family: str) -> tuple[Any, np.ndarray, np.ndarray]:
    """As published: a bare estimator on standardised arrays, so that the baselines pay for no DataFrame."""
    train, test = xk.load_dataset("breast_cancer").split(0.3, 42, stratify=True)
    scale = StandardScaler().fit(train.X).transform
    return ESTIMATORS[family]().fit(scale(train.X), train.y), scale(train.X), scale(test.X)


def exact_from_scratch(estimator: Any, reference: np.ndarray, X: np.ndarray) -> xk.Scores:
    return xk.necessity_sufficiency(xk.Model(estimator, reference), X)


def exact_table(n_rows: int, n_slow: int, repeats: int) -> None:
    heading(
        f"Exact scores of {n_rows} breast cancer rows against the published style of loop: per row and feature, three "
        f"model calls and {DRAWS} draws per score. The loop runs on {n_slow} rows and is scaled up. The first call "
        "includes making the Model and reading its structure.",
        "model", "loop, s", "exact, s", "speed-up", f"target {EXACT_TARGET}x", "first call, s",
    )  # fmt: skip
    for family in ("logistic", "forest"):
        estimator, reference, X = breast_cancer(family)
        # A Model keeps its pass over the reference rows, so each run gets one that has only read its structure.
        fresh = [model for model in (xk.Model(estimator, reference) for _ in range(3 * repeats + 1)) if model.structure]
        ours = seconds(lambda fresh=fresh, X=X: xk.necessity_sufficiency(fresh.pop(), X[:n_rows]), 3 * repeats)
        first = seconds(partial(exact_from_scratch, estimator, reference, X[:n_rows]), repeats)
        loop = seconds(partial(published_loop(estimator, reference), X[:n_slow])) * n_rows / n_slow
        row(
            family,
            f"{loop:.3g}",
            f"{ours:.3g}",
            f"{loop / ours:.0f}x",
            met(loop / ours >= EXACT_TARGET),
            f"{first:.3g}",
        )


def black_box_row(family: str, n_rows: int, repeats: int) -> None:
    estimator, reference, X = breast_cancer(family)
    asked: list[np.ndarray] = []

    def predict(table: pd.DataFrame) -> np.ndarray:
        asked.append(table.to_numpy())
        return estimator.predict(asked[-1])

    recording = xk.Model(predict, reference)
    asked.clear()
    xk.necessity_sufficiency(recording, X[:n_rows], None, DRAWS)
    model = xk.Model(lambda table: estimator.predict(table.to_numpy()), reference)
    ours = seconds(partial(xk.necessity_sufficiency, model, X[:n_rows], None, DRAWS), repeats)
    own = seconds(lambda: [estimator.predict(rows) for rows in asked], repeats)
    ratio = ours / own
    row(
        family, f"{sum(map(len, asked)):,}", f"{own:.3g}", f"{ours:.3g}", f"{ratio:.2f}x", met(ratio <= OVERHEAD_TARGET)
    )


def black_box_table(n_rows: int, repeats: int) -> None:
    heading(
        f"Each model as a plain function: {n_rows} rows, {DRAWS} draws per score, against the model's own time on the "
        "very rows that it was asked about.",
        "model", "rows predicted", "model, s", "xaikit, s", "ratio", f"target {OVERHEAD_TARGET}x",
    )  # fmt: skip
    for family in ESTIMATORS:
        black_box_row(family, n_rows, repeats)


def analysis_table(n_rows: int, n_slow: int, repeats: int) -> None:
    estimator, reference, X = breast_cancer("forest")

    def analyse() -> tuple[str, pd.DataFrame, pd.DataFrame]:
        model, rows = xk.Model(estimator, reference), X[:n_rows]
        explainers = {"LIME": xk.lime_attributions(model, rows), "SHAP": xk.shap_attributions(model, rows)}
        result = xk.robustness(xk.necessity_sufficiency(model, rows), explainers)
        return result.verdict, result.to_frame(), result.by_rank()

    lime = LimeTabularExplainer(reference, random_state=0)
    kernel = shap.KernelExplainer(estimator.predict_proba, shap.sample(reference, 100))
    steps = [
        lambda: published_loop(estimator, reference)(X[:n_slow]),
        lambda: [lime.explain_instance(x, estimator.predict_proba, num_features=len(x)) for x in X[:n_slow]],
        lambda: kernel.shap_values(X[:n_slow], silent=True),
    ]
    published = [seconds(step) * n_rows / n_slow for step in steps]
    ours = seconds(analyse, repeats)
    heading(
        f"The whole analysis of {n_rows} rows of the forest. The published steps run on {n_slow} rows and are scaled "
        "up; KernelSHAP has 100 background rows and its default budget. Ours starts from the bare estimator and adds "
        "the top-k scores, five reruns of LIME and the verdict.",
        "loop, s", "lime, s", "KernelSHAP, s", "xaikit, s", "speed-up", f"target {ANALYSIS_TARGET}x",
    )  # fmt: skip
    speed_up = sum(published) / ours
    row(*(f"{value:.3g}" for value in [*published, ours]), f"{speed_up:.0f}x", met(speed_up >= ANALYSIS_TARGET))


def scale_table(size: int) -> None:
    heading(
        f"Scores of {size:,} synthetic rows x 30 features against as many reference rows, with memory tracing on. The "
        "forest has depth 8.",
        "model", "scores", "seconds", "peak MB",
    )  # fmt: skip
    rng = np.random.default_rng(0)
    reference, X = rng.normal(size=(2, size, 30))
    y = reference @ 0.8 ** np.arange(30) + reference[:, 1] * reference[:, 2] + rng.normal(size=size) > 0
    for family in ("logistic", "boosting", "forest", "naive Bayes"):
        estimator = ESTIMATORS[family](**{"max_depth": 8} if family == "forest" else {})
        model = xk.Model(estimator.fit(reference[:10_000], y[:10_000]), reference)
        tracemalloc.start()
        start = time.perf_counter()
        scores = xk.necessity_sufficiency(model, X, budget=200 * size)
        elapsed, peak = time.perf_counter() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        how = "exact" if scores.exact else f"{scores.n_perturbations} draws each"
        row(family, how, f"{elapsed:.3g}", f"{peak / 1e6:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run on few rows")
    quick = parser.parse_args().quick
    n_rows, n_slow, repeats = (10, 1, 2) if quick else (100, 10, 3)
    with threadpool_limits(1):
        exact_table(n_rows, n_slow, repeats)
        black_box_table(n_rows, repeats)
        analysis_table(n_rows, n_slow, repeats)
        scale_table(1000 if quick else 50_000)


if __name__ == "__main__":
    main()
