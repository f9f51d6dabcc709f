"""What a plan says, and the explainer's settings."""

import itertools
import re

import numpy as np
import pandas as pd
import pulp
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

import xaikit as xk

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
SOLVERS = ["search", "milp"]


def sum_model(cut, names="abc", high=5):
    """Class 1 if the features, whole numbers from 0 to `high`, add up to more than `cut`."""
    X = pd.DataFrame(np.random.default_rng(0).integers(0, high + 1, (200, len(names))), columns=list(names))
    estimator = LogisticRegression().fit(X, np.arange(200) % 2)
    estimator.coef_, estimator.intercept_ = np.ones((1, len(names))), np.array([-cut])
    return xk.Model(estimator, X)


def zeros(model):
    return pd.Series(0, model.schema.names)


def effort(changes, order, effects):
    own = {}
    for name in order:
        own[name] = changes[name] - sum(effects.loc[name, earlier] * done for earlier, done in own.items())
    return sum(map(abs, own.values()))


def test_steps(loan):
    ordce, X = loan
    steps = ordce.explain(X.iloc[0]).steps()
    assert steps[["change", "effort", "caused"]].T.to_dict("list") == {"WorkPerDay": [1, 1, 0], "Income": [4, 0, 4]}
    states = pd.concat([X[:1].assign(WorkPerDay=7), X[:1].assign(WorkPerDay=7, Income=33)])
    np.testing.assert_allclose(steps["probability"], ordce.model.estimator.predict_proba(states)[:, 0])


@pytest.mark.parametrize("seed", range(6))
def test_precedence_and_greedy_against_all_orders(seed):
    random, model = np.random.default_rng(seed), sum_model(17.5, "abcd")
    direct = np.tril(random.uniform(0.1, 0.4, (4, 4)) * (random.random((4, 4)) < 0.5), -1)
    effects = xk.interaction_matrix(direct_effects=pd.DataFrame(direct, list("cadb"), list("cadb")))
    ordce = xk.OrdCE(model, effects, ordering_weights="uniform")
    plan = ordce.explain(zeros(model))
    changes = plan.to_frame()["change"]
    costs = {order: effort(changes, order, effects) for order in itertools.permutations("abcd")}
    assert plan.ordering_cost == pytest.approx(min(costs.values()))

    def keeping(pairs):
        return {order for order in costs if all(order.index(a) < order.index(b) for a, b in pairs)}

    assert keeping(plan.precedence) == {order for order in costs if costs[order] < plan.ordering_cost + 1e-9}
    for pair in plan.precedence:
        assert keeping(set(plan.precedence) - {pair}) > keeping(plan.precedence)

    greedy = ordce.explain(zeros(model), greedy=True)
    changes = greedy.to_frame()["change"]
    assert (greedy.method, greedy.status) == ("greedy", "feasible")
    assert greedy.distance == pytest.approx(ordce.explain(zeros(model), gamma=0).distance)
    assert greedy.objective == pytest.approx(greedy.distance + effort(changes, greedy.order, effects))
    assert greedy.lower_bound <= plan.objective <= greedy.objective + 1e-9
    for step in range(4):
        options = [effort(changes, [*greedy.order[:step], name], effects) for name in greedy.order[step:]]
        assert options[0] == pytest.approx(min(options))


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(("margin", "total"), [(0, 3), (0.12, 3), (0.13, 4), (0.4, 5), (0.5, None)])
def test_a_margin_buys_no_more_than_it_must(solver, margin, total):
    model = sum_model(2.5)  # sums of 3, 4 and 5 have the probabilities 0.622, 0.818 and 0.924
    plan = xk.OrdCE(model, cost="uniform").explain(zeros(model), margin=margin, solver=solver)
    assert plan.status == ("optimal" if total else "infeasible")
    assert not total or (plan.values.sum() == total and plan.probability_after >= 0.5 + margin)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize(
    ("cut", "of_a", "rule", "settings", "relaxation"),
    [
        (12.5, {}, None, {"max_changes": 2}, "one more change (max_changes=3)"),
        (12.5, {"change": "fixed"}, None, {}, "'a' free to change"),
        (12.5, {}, None, {"features": ["a", "c"]}, "'b' among the features"),
        (12.5, {"change": "decrease"}, None, {}, "'a' free to rise"),
        (12.5, {"bounds": (0, 2)}, None, {}, "the bounds of 'a' widened to the reference range"),
        (12.5, {}, "a + b <= 6", {}, "the rule 'a + b <= 6' dropped"),
        (12.5, {"change": "fixed"}, "b + c <= 6", {}, None),
        (15.5, {}, None, {}, None),
    ],
)
def test_relaxations(solver, cut, of_a, rule, settings, relaxation):
    model = sum_model(cut)
    model = model.with_schema(model.schema.replace("a", **of_a).require(*filter(None, [rule])))
    plan = xk.OrdCE(model).explain(zeros(model), solver=solver, **settings)
    assert (plan.status, plan.relaxation, plan.values) == ("infeasible", relaxation, None)
    assert (relaxation or "Neither") in str(plan)


def test_a_feature_that_must_fall():
    model = sum_model(2.5)
    model = model.with_schema(model.schema.replace("c", change="increase"))
    assert xk.OrdCE(model).explain(zeros(model) + 5).relaxation == "'c' free to fall"


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("family", ["logistic", pytest.param("network", marks=pytest.mark.slow), "forest"])
def test_continuous_features_against_brute_force(family, solver):
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(150, 2)) * [1, 30], columns=["a", "b"])
    estimator = {
        "logistic": LogisticRegression(),
        "network": MLPClassifier((4,), solver="lbfgs", max_iter=60, random_state=1),
        "forest": RandomForestClassifier(3, max_depth=3, random_state=0),
    }[family].fit(X, X.a + X.b / 30 + np.sin(3 * X.a) / 2 > 0)
    ordce, std = xk.OrdCE(xk.Model(estimator, X), [[0, 0], [20, 0]], "standard"), X.std(ddof=0).to_numpy()
    grids = [np.linspace(X[name].min(), X[name].max(), 101) for name in X]
    for tree in getattr(estimator, "estimators_", []):
        for j in range(2):
            cuts = tree.tree_.threshold[tree.tree_.feature == j]
            grids[j] = np.concatenate([grids[j], cuts - 1e-6 * std[j], cuts + 1e-6 * std[j]])
    for row, gamma in enumerate([0, 0.5, 3]):
        x = X.iloc[row].to_numpy()
        rows = pd.DataFrame(itertools.product([x[0], *grids[0]], [x[1], *grids[1]]), columns=X.columns)
        a, b = (rows[estimator.predict(rows) != estimator.predict(X[row : row + 1])] - x).to_numpy().T
        b_effort = np.minimum(np.abs(b), np.abs(b - 20 * a))
        best = ((1 + gamma) * np.abs(a) / std[0] + (np.abs(b) + gamma * b_effort) / std[1]).min()
        plan = ordce.explain(X.iloc[row], gamma=gamma, solver=solver)
        assert plan.status == "optimal" and xk.verify(plan)
        assert plan.objective == pytest.approx(best, abs=2e-5)


@pytest.mark.frameworks
@pytest.mark.parametrize("outputs", [1, 3])
def test_a_torch_sequential_through_both_solvers(outputs):
    import torch
    from torch import nn

    torch.manual_seed(0)
    X = pd.DataFrame(itertools.product(range(-3, 4), repeat=3), columns=list("abc"))
    network = nn.Sequential(nn.Linear(3, 8), nn.ReLU(), nn.Dropout(), nn.Linear(8, 5), nn.ReLU(), nn.Linear(5, outputs))
    with torch.no_grad():
        rows = torch.tensor(X.to_numpy(), dtype=torch.float32)
        network.eval()[-1].bias -= network(rows).mean(dim=0)
        scores = network(rows).numpy()
    predicted = scores[:, 0] > 0 if outputs == 1 else scores.argmax(axis=1)
    ordce = xk.OrdCE(xk.Model(network, X), cost="standard")
    for row, solver in itertools.product([0, 100, 342], SOLVERS):
        plan = ordce.explain(X.iloc[row], solver=solver)
        nearest = ((X[predicted != predicted[row]] - X.iloc[row]).abs() / 2).sum(axis=1).min()
        assert (plan.status, plan.objective) == ("optimal", pytest.approx(2 * nearest))
        assert xk.verify(plan)


def test_a_pulp_solver_of_the_users(loan):
    plan = loan[0].explain(loan[1].iloc[0], solver=pulp.HiGHS(msg=False))
    assert (round(plan.objective, 4), plan.settings["solver"]) == (1.4079, "HiGHS")


def test_weights_of_the_users():
    model, weights = sum_model(2.5), {"a": 3, "b": 0.5, "c": 2}
    plan = xk.OrdCE(model, cost=weights, ordering_weights=weights).explain(zeros(model), gamma=2)
    assert (plan.order, plan.objective) == (("b",), pytest.approx(1.5 + 2 * 1.5))


@pytest.mark.parametrize("n_jobs", [None, pytest.param(2, marks=pytest.mark.slow)])
def test_a_batch_is_the_same_alone_and_on_any_number_of_workers(loan, n_jobs):
    ordce, X = loan[0], loan[0].model.reference.head(23)
    alone = xk.Counterfactuals(tuple(ordce.explain(X.iloc[[i]]) for i in range(len(X)))).to_frame()
    plans = ordce.explain_many(X, n_jobs)
    pd.testing.assert_frame_equal(plans.to_frame(), alone)
    assert all(plan.model is ordce.model for plan in plans)
    assert len(ordce.explain_many(X[:0])) == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"gamma": -1}, "gamma"),
        ({"gamma": np.nan}, "gamma"),
        ({"max_changes": 0}, "max_changes"),
        ({"max_changes": 2.5}, "max_changes"),
        ({"solver": "MILP"}, "Did you mean 'milp'"),
        ({"time_limit": -1}, "time_limit"),
        ({"margin": 2}, "margin"),
        ({"features": ["Incme"]}, "Did you mean 'Income'"),
        ({"target": "Acept"}, "Did you mean 'Accept'"),
        ({"greedy": "no"}, "greedy"),
    ],
)
def test_bad_settings(loan, settings, message):
    ordce, X = loan
    for method in (ordce.explain, ordce.explain_many, ordce.alternatives):
        with pytest.raises(ValueError, match=message):
            method(X[:1], **settings)


def test_bad_calls(loan):
    (ordce, X), wide = loan, sum_model(2.5, "abcdefghijkl")
    model, x = ordce.model, X.iloc[0]
    black_box = xk.Model(model.estimator.predict, model.reference)
    for call, message in [
        (lambda: xk.OrdCE(model.estimator), "takes an xaikit Model"),
        (lambda: xk.OrdCE(model, cost="tpls"), "Did you mean 'tlps'"),
        (lambda: xk.OrdCE(model, cost={"Income": 1}), "'Education' a positive weight"),
        (lambda: xk.OrdCE(model, ordering_weights="tlps"), "ordering_weights"),
        (lambda: ordce.explain(X[:2]), "explain_many"),
        (lambda: ordce.explain_many(X, gama=1), "Did you mean 'gamma'"),
        (lambda: ordce.explain_many(X, n_jobs=0), "n_jobs"),
        (lambda: ordce.alternatives(x, 0), "n must"),
        (lambda: ordce.gamma_path(x, gamma=1), "neither gamma nor greedy"),
        (lambda: ordce.gamma_path(x, max_gamma=2).at(3), "from 0 to 2"),
        (lambda: xk.OrdCE(black_box).explain(x, solver="milp"), "black box"),
        (lambda: xk.OrdCE(wide, np.ones((12, 12))).explain(zeros(wide), max_changes=11), "up to 10"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            call()


def test_an_empty_batch_has_the_dtypes_of_any_other():
    model, _, test = xk.prepare("synthetic_loan", "logistic")
    empty, full = (xk.OrdCE(model).explain_many(test.X.head(n)).to_frame() for n in (0, 2))
    numbers = full.columns.drop(["predicted", "target", "status", "changes"])
    assert empty[numbers].dtypes.equals(full[numbers].dtypes)


def test_the_html_form_marks_the_changed_cells_only():
    model, _, test = xk.prepare("german_credit", "logistic")
    plan = xk.OrdCE(model).explain(test.X.iloc[0])
    rows = re.findall(r"<tr><th>(\w+)</th><td>.*?</td><td( style)?", plan._repr_html_())
    assert [name for name, _ in rows] == list(model.schema.names)
    assert {name for name, marked in rows if marked} == set(plan.order) != set()


def test_a_forest_over_many_scattered_levels_gets_the_plan_of_brute_force():
    np.random.seed(0)  # TargetEncoder shuffles its folds, and its versions take a seed in different ways
    random, codes = np.random.default_rng(0), np.arange(1500) % 300
    X = pd.DataFrame({"zip": codes.astype(str), "n": random.integers(12, size=1500)})
    steps = make_column_transformer((TargetEncoder(cv=2), ["zip"]), remainder="passthrough")
    y = X.n / 4 + random.normal(size=300)[codes] > 3.3
    model = xk.Model(make_pipeline(steps, RandomForestClassifier(5, random_state=0)).fit(X, y), X)
    grid = X[["zip"]][:300].merge(pd.DataFrame({"n": range(12)}), how="cross")
    granted = grid[model.predict(grid)]
    model = model.with_schema(model.schema.replace("n", change="increase"))
    ordce = xk.OrdCE(model, cost="standard")
    for _, x in X[~model.predict(X)][:8].iterrows():
        costs = (granted.zip != x.zip) + (granted.n - x.n) / X.n.std(ddof=0)
        plan = ordce.explain(x, gamma=0)
        assert plan.status == "optimal" and plan.objective == pytest.approx(costs[granted.n >= x.n].min(), rel=1e-3)
