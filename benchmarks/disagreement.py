"""LIME and SHAP beside their packages, and disagreement at scale: python benchmarks/disagreement.py [--quick]"""

import argparse
import tracemalloc
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import shap
from common.measuring import measured
from common.peers import lime_package
from common.tables import heading, met, row
from sklearn.base import clone
from threadpoolctl import threadpool_limits

import xaikit as xk

LIME_TARGET, SECONDS_TARGET = 30, 5


def rms(values: Any) -> float:
    return float(np.sqrt(np.mean(np.square(values))))


def on_arrays(family: str) -> tuple[xk.Model, np.ndarray]:
    """Fitted on arrays, so that the packages call the estimator with nothing in between."""
    train, test = xk.load_dataset("breast_cancer").split(test_size=0.3)
    X = train.X.to_numpy()
    estimator = clone(xk.fit_model(family, train).estimator).fit(X, train.y)
    return xk.Model(estimator, X), test.X.to_numpy()


def by_lime(model: xk.Model, rows: np.ndarray, seed: int) -> np.ndarray:
    return lime_package(model.estimator, model.reference.to_numpy(), seed=seed)(rows)


def lime_table(n_rows: int, n_slow: int) -> None:
    heading(
        f"LIME on breast cancer, 5,000 samples, all 30 features. Ours explains {n_rows} rows, set-up included. The "
        f"package explains {n_slow} of them, without feature selection, which is its quickest setting. The gap is the "
        "root mean square difference from the package.",
        "model", "lime, ms per row", "xaikit, ms per row", "speed-up", f"target {LIME_TARGET}x",
        "our gap", "its rerun's gap",
    )  # fmt: skip
    for family in ("logistic", "random_forest"):
        model, X = on_arrays(family)
        rerun = by_lime(model, X[:n_slow], 1)
        theirs, slow, _ = measured(partial(by_lime, model, X[:n_slow], 0))
        xk.lime_attributions(model.with_schema(model.schema), X[:1])  # loads the libraries
        ours, quick, _ = measured(partial(xk.lime_attributions, model, X[:n_rows], model.classes[1]))
        slow, quick = slow / n_slow, quick / n_rows
        gaps = (f"{rms(values - theirs):.4f}" for values in (ours.values[:n_slow], rerun))
        row(
            family,
            f"{slow * 1e3:.1f}",
            f"{quick * 1e3:.2f}",
            f"{slow / quick:.0f}x",
            met(slow / quick >= LIME_TARGET),
            *gaps,
        )


def shap_table(families: list[str], n_rows: int, n_slow: int) -> None:
    heading(
        f"SHAP on breast cancer in probability units, 100 background rows. Ours explains {n_rows} rows, and KernelSHAP "
        f"{n_slow}. Errors are root mean squares on those, as a share of the values': against the exact values for the "
        "forest, and else against 50 times as many orders.",
        "model", "our engine", "KernelSHAP, ms per row", "xaikit, ms per row", "speed-up", "its error", "our error",
    )  # fmt: skip
    for family in families:
        model, X = on_arrays(family)
        model = xk.Model(model.estimator, model.reference.to_numpy()[:100])
        explain = partial(xk.shap_attributions, model, target=model.classes[1])
        truth = explain(X[:n_slow], seed=1, n_samples=3000).values.to_numpy()
        kernel = shap.KernelExplainer(model.estimator.predict_proba, model.reference.to_numpy())
        np.random.seed(0)
        theirs, slow, _ = measured(partial(kernel.shap_values, X[:n_slow], l1_reg=False, silent=True))
        ours, quick, _ = measured(partial(explain, X[:n_rows]))
        slow, quick = slow / n_slow, quick / n_rows
        errors = (f"{rms(values - truth) / rms(truth):.1%}" for values in (theirs[..., 1], ours.values[:n_slow]))
        engine = "TreeSHAP" if ours.exact else "permutation"
        row(family, engine, f"{slow * 1e3:.0f}", f"{quick * 1e3:.1f}", f"{slow / quick:.0f}x", *errors)


def all_metrics(a: pd.DataFrame, b: pd.DataFrame) -> Any:
    result = xk.disagreement(a, b)
    return result.metrics, result.to_frame(), result.worst_rows()


def disagreement_table(sizes: list[int]) -> None:
    heading(
        "Disagreement on 50 features, with ties: the score, all statistics, the six rank metrics and the worst rows. "
        f"The targets are {SECONDS_TARGET} s, and a peak that grows no faster than the input (within 10%).",
        "rows", "seconds", "target", "input, MB", "peak beyond it, MB", "linear",
    )  # fmt: skip
    ratios = []
    for n in sizes:
        signal, noise = np.random.default_rng(0).normal(size=(2, n, 50))
        a, b = pd.DataFrame(signal.round(2)), pd.DataFrame((signal + noise).round(2))
        all_metrics(a[:100], b[:100])
        seconds = measured(partial(all_metrics, a, b)).seconds
        tracemalloc.start()
        all_metrics(a, b)
        peak, size = tracemalloc.get_traced_memory()[1] / 1e6, 2 * signal.nbytes / 1e6
        tracemalloc.stop()
        ratios.append(peak / size)
        linear = met(ratios[-1] <= 1.1 * ratios[0]) if len(ratios) > 1 else ""
        row(f"{n:,}", f"{seconds:.2f}", met(seconds <= SECONDS_TARGET), f"{size:.0f}", f"{peak:.0f}", linear)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run on few rows")
    families = ["logistic", "random_forest", "gradient_boosting", "hist_gradient_boosting", "naive_bayes", "network"]
    with threadpool_limits(1):
        if parser.parse_args().quick:
            lime_table(100, 3)
            shap_table(families[:3], 10, 1)
            disagreement_table([5_000, 10_000])
        else:
            lime_table(100, 50)
            shap_table(families, 100, 5)
            disagreement_table([25_000, 50_000, 100_000])


if __name__ == "__main__":
    main()
