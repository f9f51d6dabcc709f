"""The time limit and interrupts. The clock is a counter and the signals come on cue, so nothing depends on speed."""

import itertools
import signal
import time

import highspy
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.neural_network import MLPClassifier

import xaikit as xk

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


@pytest.fixture(scope="module")
def hard():
    """An explainer, a row that takes many boxes, and its optimal plan."""
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 40, (300, 9)) + random.integers(0, 20, (300, 1))).add_prefix("x")
    y = X.sum(axis=1) + random.normal(0, 10, 300) > 260
    estimator = MLPClassifier((12,), solver="lbfgs", max_iter=200, random_state=0).fit(X, y)
    ordce = xk.OrdCE(xk.Model(estimator, X), xk.interaction_matrix(X, "correlation"), "dace")
    x = X.loc[(X.sum(axis=1) - 210).abs().idxmin()]
    best = ordce.explain(x, time_limit=np.inf)
    assert best.status == "optimal"
    return ordce, x, best


@pytest.fixture
def ticks(monkeypatch):
    """Each look at the clock takes a second."""
    clock = itertools.count()
    monkeypatch.setattr(time, "perf_counter", lambda: float(next(clock)))


def test_a_stopped_search_gives_its_best_plan_and_a_valid_bound(hard, ticks):
    ordce, x, best = hard
    limits = [0, 10, 30, 100, 300]
    plans = [ordce.explain(x, time_limit=limit) for limit in limits]
    for plan, limit in zip(plans, limits, strict=True):
        assert plan.seconds <= limit + 10
        assert plan.status != "infeasible" and xk.verify(plan)
        assert 0 <= plan.lower_bound <= best.objective + 1e-9
        assert not plan.found or plan.objective >= best.objective - 1e-9
    stopped = [plan for plan in plans if plan.status == "feasible"]
    assert 0 < stopped[-1].lower_bound < stopped[-1].objective
    assert "lower bound" in str(stopped[-1])


@pytest.fixture(scope="module")
def many_classes():
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 30, (1500, 6))).add_prefix("x")
    forest = RandomForestClassifier(10, max_depth=6, random_state=0).fit(X, X.sum(axis=1).rank(method="first") // 126)
    return xk.OrdCE(xk.Model(forest, X), xk.interaction_matrix(direct_effects={"x0": {"x1": 0.5}})), X


@pytest.mark.parametrize("many_visits", [0, np.inf])
def test_short_turns_end_in_the_cheapest_plan_to_any_class(many_classes, many_visits, monkeypatch):
    ordce, X = many_classes
    rows, classes = X[:3], ordce.model.classes
    each = [ordce.explain_many(rows, target=target) for target in classes]
    monkeypatch.setattr("xaikit.counterfactual.ordce.turns._FIRST_BOXES", 2)
    monkeypatch.setattr("xaikit.counterfactual.ordce.turns._MANY_VISITS", many_visits)
    for plan, *others in zip(ordce.explain_many(rows), *each, strict=True):
        assert plan.status == "optimal" and plan.lower_bound == pytest.approx(plan.objective)
        assert plan.objective == pytest.approx(min(other.objective for other in others if other.order))


def test_no_class_is_begun_after_the_time_limit(many_classes, ticks):
    ordce, X = many_classes
    plan = ordce.explain(X.iloc[0], time_limit=5)
    assert plan.seconds <= 20 and plan.status == "feasible" and plan.lower_bound == 0


def test_a_margin_costs_no_more_toward_any_class_than_toward_the_likeliest():
    X, y = make_classification(
        600, 6, n_informative=5, n_redundant=0, n_classes=5, n_clusters_per_class=1, random_state=0
    )
    ordce = xk.OrdCE(xk.Model(boosting := GradientBoostingClassifier(n_estimators=20, random_state=0).fit(X, y), X))
    likeliest = boosting.predict_proba(X[6:7])[0].argsort()[-2]
    free, aimed = (ordce.explain(X[6], target, margin=0.1, max_changes=1) for target in (None, likeliest))
    assert free.objective <= aimed.objective


def test_a_stopped_path_claims_no_proof(hard, ticks):
    ordce, x, _ = hard
    assert {plan.status for plan in ordce.gamma_path(x, time_limit=80).plans} == {"feasible"}


def test_a_stopped_milp_claims_no_proof(hard):
    ordce, x, best = hard
    plan = ordce.explain(x, solver="milp", time_limit=0)
    assert plan.status in ("feasible", "not_found") and xk.verify(plan)
    assert 0 <= plan.lower_bound <= best.objective


def test_the_black_box_search_stops_asking(hard, ticks):
    model, calls = hard[0].model, []

    def ask(rows):
        calls.append(len(rows))
        return model.estimator.predict_proba(rows)

    ordce, counts = xk.OrdCE(xk.Model(ask, model.reference)), []
    for limit in (0, 1000):
        calls.clear()
        assert ordce.explain(hard[1], time_limit=limit).status == "feasible"
        counts.append(len(calls))
    assert counts[0] < counts[1]


@pytest.mark.parametrize("budget", [None, 20_000])
def test_a_slow_black_box_is_asked_only_what_there_is_time_for(hard, monkeypatch, budget):
    model, calls = hard[0].model, []

    def ask(rows):
        calls.append(len(rows))
        return model.estimator.predict_proba(rows)

    ordce = xk.OrdCE(xk.Model(ask, model.reference))
    monkeypatch.setattr(time, "perf_counter", lambda: sum(calls) / 100)
    plan = ordce.explain(hard[1], time_limit=15, max_predictions=budget)
    assert plan.found and plan.seconds < 16


def test_an_interrupt_ends_the_search_and_spoils_nothing(hard, monkeypatch):
    ordce, x, best = hard
    clock = itertools.count()

    def look():
        if next(clock) == 15:
            signal.raise_signal(signal.SIGINT)
        return 0.0

    monkeypatch.setattr(time, "perf_counter", look)
    with pytest.raises(KeyboardInterrupt) as caught:
        ordce.explain(x)
    assert any(entry.path.parent.name == "search" for entry in caught.traceback)
    assert ordce.explain(x).objective == pytest.approx(best.objective)


def test_an_interrupt_ends_the_milp(hard, monkeypatch):
    ordce, x, _ = hard
    wait, solvers = highspy.Highs.wait, []

    def interrupted(self, *arguments):
        if not solvers:
            solvers.append(self)
            signal.raise_signal(signal.SIGINT)
        return wait(self, *arguments)

    monkeypatch.setattr(highspy.Highs, "wait", interrupted)
    with pytest.raises(KeyboardInterrupt):
        ordce.explain(x, solver="milp")
    assert solvers[0].getModelStatus() == highspy.HighsModelStatus.kInterrupt


def test_an_interrupted_batch_keeps_its_finished_rows(loan, monkeypatch):
    ordce, X = loan
    predict, calls = ordce.model.estimator.predict, itertools.count()

    def interrupted(rows):
        if next(calls) == 18:
            signal.raise_signal(signal.SIGINT)
        return predict(rows)

    monkeypatch.setattr(ordce.model.estimator, "predict", interrupted)
    with pytest.raises(KeyboardInterrupt) as caught:
        ordce.explain_many(X.head(40))
    finished = caught.value.finished
    assert 0 < len(finished) < 40 and xk.verify(finished)
    assert [plan.label for plan in finished] == X.index[: len(finished)].tolist()
