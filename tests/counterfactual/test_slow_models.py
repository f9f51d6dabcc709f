"""Both searches within a budget of predictions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xaikit as xk

both = pytest.mark.parametrize("make", [lambda model: xk.PertCF(model, "uniform"), xk.OrdCE], ids=["PertCF", "OrdCE"])
CHECKS = 4  # the rows that a call predicts beside its search


class Counting:
    def __init__(self, predict):
        self.function, self.rows = predict, 0

    def __call__(self, X):
        self.rows += len(X)
        return self.function(X)


@pytest.fixture(scope="module")
def linear():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(500, 12)).round(2)).add_prefix("x")
    score = X @ (0.7 ** np.arange(12))
    return X, score, LogisticRegression().fit(X, score > 0)


@both
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("budget", [10, 40, 300])
def test_the_budget_holds(linear, make, budget, classes):
    X, score, _ = linear
    estimator = LogisticRegression().fit(X, pd.qcut(score, classes, labels=False))
    model = xk.Model(predict := Counting(estimator.predict_proba), X)
    explainer = make(model)
    for i in range(5):
        predict.rows = 0
        result = explainer.explain(X.iloc[i], max_predictions=budget)
        assert predict.rows <= budget + CHECKS + (classes > 2)
        assert result.found or budget == 10
        assert not result.found or estimator.predict(result.row) == result.target != result.predicted


def test_pertcf_is_near_the_closed_form(linear):
    X, _, estimator = linear
    rows = X[np.abs(estimator.decision_function(X)) < 5][:20]
    pertcf = xk.PertCF(xk.Model(estimator.predict_proba, X), "uniform")
    found = [result.distance for result in pertcf.explain_many(rows, max_predictions=30, noise=0)]
    # The feature with the most effect per range does it all.
    least = np.abs(estimator.decision_function(rows)) / np.abs(estimator.coef_[0] * np.ptp(X, axis=0)).max() / 12
    assert (found >= least).all() and sum(found) < 1.1 * least.sum()


def test_pertcf_leaves_room_for_noise(linear):
    X, _, estimator = linear
    pertcf = xk.PertCF(xk.Model(estimator.predict_proba, X), "uniform")
    tight, roomy = (xk.benchmark(pertcf, X[:20], max_predictions=30, noise=n).survival.mean() for n in (0, 0.01))
    assert tight < 0.8 < 0.9 < roomy


@pytest.mark.parametrize("threshold", [None, 0.2])
def test_ordce_is_near_the_proved_optimum(linear, threshold):
    X, _, estimator = linear
    exact, asked = (
        xk.OrdCE(xk.Model(given, X, threshold=threshold)).explain_many(X[:10], max_predictions=200).to_frame()
        for given in (estimator, estimator.predict_proba)
    )
    assert set(exact.status) == {"optimal"} and set(asked.status) == {"feasible"}
    assert (asked.objective >= exact.objective - 1e-9).all() and asked.objective.sum() < 1.05 * exact.objective.sum()


@pytest.mark.parametrize(("budget", "most_rows", "excess"), [(300, 305, 1.1), (None, 60_000, 1.01)])
def test_ordce_asks_about_all_classes_at_once(linear, budget, most_rows, excess):
    X, score, _ = linear
    estimator = LogisticRegression().fit(X, pd.qcut(score, 10, labels=False))
    ordce = xk.OrdCE(xk.Model(predict := Counting(estimator.predict_proba), X))
    predict.rows = 0
    asked, exact = (
        ordce.explain_many(X[:3], max_predictions=budget),
        xk.OrdCE(xk.Model(estimator, X)).explain_many(X[:3]),
    )
    assert predict.rows <= 3 * most_rows
    assert estimator.predict(asked.rows).tolist() == [plan.target for plan in asked]
    assert asked.to_frame().objective.sum() < excess * exact.to_frame().objective.sum()


@both
@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_levels_rules_and_missing_values(applicants, make, method, tmp_path):
    X, score = applicants
    X = X.assign(income=X.income.mask(np.arange(len(X)) % 5 == 0), purpose=X.purpose.mask(np.arange(len(X)) % 7 == 1))
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    steps = make_column_transformer((numbers, ["age", "income", "loans"]), (OneHotEncoder(), ["purpose", "owner"]))
    estimator = make_pipeline(steps, LogisticRegression()).fit(X, 1 * (score > 0))
    schema = xk.Schema.infer(X).replace("age", change="increase").require("10 * loans <= age")
    explainer = make(model := xk.Model(getattr(estimator, method), X, schema))
    results = explainer.explain_many(X[:10], max_predictions=100)
    assert sum(result.found for result in results) >= 8 and xk.verify(results)
    assert explainer.explain(X.iloc[3], max_predictions=100).row.equals(results[3].row)
    xk.save_results(results, tmp_path / "plans.json")
    assert xk.load_plans(tmp_path / "plans.json", model)[0].settings["max_predictions"] == 100


def test_a_margin_is_paid_for_out_of_the_budget(linear):
    X, _, estimator = linear
    ordce = xk.OrdCE(xk.Model(predict := Counting(estimator.predict_proba), X))
    predict.rows = 0
    assert ordce.explain(X.iloc[0], margin=0.2, max_predictions=60).found and predict.rows <= 60 + CHECKS


def test_pertcf_looks_past_neighbours_that_need_a_fixed_feature(linear):
    X = linear[0].iloc[:, :3]
    schema = xk.Schema.infer(X).replace("x1", change="fixed")
    pertcf = xk.PertCF(xk.Model(lambda X: (X.x0 > 1) & (X.x2 > 1) | (X.x1 > 1), X, schema), "uniform")
    assert pertcf.explain([-1, 0.9, -1], max_predictions=200).order == ("x0", "x2")


def test_labels_that_stray_from_the_probabilities_cost_at_most_twice(linear):
    X, _, estimator = linear
    labels = Counting(lambda X: 1 * (estimator.predict_proba(X)[:, 1] > 0.505))
    pertcf = xk.PertCF(xk.Model((labels, probabilities := Counting(estimator.predict_proba)), X), "uniform")
    for i in range(20):
        labels.rows = probabilities.rows = 0
        assert pertcf.explain(X.iloc[i], max_predictions=50, noise=0).found
        assert labels.rows + probabilities.rows <= 100 + 2 * CHECKS


def test_the_published_search_takes_no_budget(linear):
    with pytest.raises(ValueError, match="refine=False"):
        xk.PertCF(xk.Model(linear[2], linear[0])).explain(linear[0].iloc[0], refine=False, max_predictions=20)


@both
def test_a_model_that_nothing_moves(linear, make):
    model = xk.Model(lambda X: np.full(len(X), 0.3), linear[0])
    assert make(model).explain(linear[0].iloc[0], max_predictions=50).status == "not_found"


@both
@pytest.mark.parametrize("budget", [0, 9, 2.5, "many"])
def test_a_bad_budget(linear, make, budget):
    with pytest.raises((TypeError, ValueError), match="max_predictions"):
        make(xk.Model(linear[2], linear[0])).explain(linear[0].iloc[0], max_predictions=budget)
