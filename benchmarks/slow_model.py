"""What a budget of predictions buys on a black box: python benchmarks/slow_model.py [--quick]"""

import argparse
import warnings
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from common.peers import nice_package
from common.synthetic import BlackBox
from common.tables import print_table
from threadpoolctl import threadpool_limits

import xaikit as xk

CASES = [
    ("german_credit", "gradient_boosting"),
    ("fico", "random_forest"),
    ("diabetes", "network"),
    ("wine_quality", "logistic"),
]
Cells = Iterator[tuple[str, str]]


def pertcf_cells(model: xk.Model, hidden: xk.Model, X: pd.DataFrame) -> Cells:
    weights, box, encoding = xk.shap_importance(model), hidden.estimator, model.encoding
    categories = np.flatnonzero(~encoding.numeric).tolist()
    nice = nice_package(hidden.probabilities, np.array(model.encoded_reference), model.reference_classes, categories)
    pertcf = xk.PertCF(hidden, weights)
    methods = {"NICE": lambda X: encoding.decode(np.array(nice(encoding.encode(X))), X.index)}
    methods |= {f"PertCF, {n or 'no limit'}": partial(pertcf.explain_many, max_predictions=n) for n in (20, 50, None)}
    for name, explain in methods.items():
        box.asked = 0
        answers, rows = explain(X), box.asked / len(X)
        means = xk.metrics.evaluate(model, X, answers, weights=weights)[
            ["validity", "dissimilarity", "survival"]
        ].mean()
        yield name, f"{rows:,.0f}: {means.validity:.0%}, {means.dissimilarity:.4f}, {means.survival:.0%}"


def ordce_cells(model: xk.Model, hidden: xk.Model, X: pd.DataFrame) -> Cells:
    effects, box = xk.interaction_matrix(model, "causal"), hidden.estimator
    best = xk.OrdCE(model, effects).explain_many(X).to_frame()
    if set(best.status) != {"optimal"}:
        raise RuntimeError("The yardstick needs a proved plan for every row.")
    for budget in (50, 300, None):
        box.asked = 0
        plans = xk.OrdCE(hidden, effects).explain_many(X, max_predictions=budget).to_frame()
        excess = plans.objective.sum() / best.objective[plans.found].sum()
        yield f"OrdCE, {budget or 'no limit'}", f"{box.asked / len(X):,.0f}: {plans.found.mean():.0%}, {excess:.2f}x"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a smoke run")
    quick = parser.parse_args().quick
    rows: dict[str, dict[str, Any]] = {}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for data, family in CASES[: 1 if quick else None]:
            model, _, test = xk.prepare(data, family)
            hidden, X = xk.Model(BlackBox(model.estimator), model.reference, model.schema), test.X[: 2 if quick else 40]
            for method, cell in (*pertcf_cells(model, hidden, X), *ordce_cells(model, hidden, X)):
                rows.setdefault(method, {"Method, max_predictions": method})[f"{data}, {family}"] = cell
    print_table(
        "Rows predicted per query: the share with a valid answer, then the distance and the survival under noise, or "
        "for OrdCE the cost over the proved optimum.",
        rows.values(),
    )


if __name__ == "__main__":
    main()
