"""What a person reads in a plan, and can do step by step."""

import itertools

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import xaikit as xk

RANDOM = np.random.default_rng(0)
ACCOUNTS = RANDOM.integers(1, 10, 400)
X = pd.DataFrame(
    {"accounts": ACCOUNTS, "overdrawn": RANDOM.integers(0, ACCOUNTS + 1), "cards": RANDOM.permutation(ACCOUNTS)}
)
LOAD = X["accounts"] + X["overdrawn"] + X["cards"] / 2
ESTIMATOR = LogisticRegression().fit(X, (LOAD < 7).astype(int))
DENIED = X[ESTIMATOR.predict(X) == 0][:40]


def test_every_order_that_a_plan_allows_keeps_the_rules_on_the_way():
    model = xk.Model(ESTIMATOR, X, xk.Schema.infer(X).require("overdrawn <= accounts"))
    plans = xk.OrdCE(model, cost="standard").explain_many(DENIED)
    assert any(plan.precedence for plan in plans) and not any(plan.note for plan in plans)
    for plan in plans:
        orders = itertools.permutations(plan.order)
        allowed = [order for order in orders if all(order.index(a) < order.index(b) for a, b in plan.precedence)]
        assert plan.order in allowed
        for order, count in itertools.product(allowed, range(1, len(plan.order))):
            state = plan.original.to_dict() | plan.values[list(order[:count])].to_dict()
            assert state["overdrawn"] <= state["accounts"]


def test_changes_that_keep_a_rule_only_together_are_named():
    table = X.assign(fine=X["accounts"] - X["overdrawn"])
    schema = xk.Schema.infer(table).require("overdrawn + fine == accounts")
    model = xk.Model(lambda rows: rows["overdrawn"] < 2, table, schema)
    plan = xk.OrdCE(model).explain(table[table["overdrawn"] > 3].iloc[0])
    assert "together" in plan.note and all(name in plan.note for name in plan.order)


def test_the_limit_on_changes_is_stated():
    plans = xk.OrdCE(xk.Model(ESTIMATOR, X)).explain_many(X.loc[[LOAD.idxmax()]], max_changes=1)
    assert plans[0].sentence.startswith("No plan of up to 1 change exists")
    assert "up to 1 change were" in repr(xk.recourse(plans))


def test_a_summary_names_the_classes_that_the_plans_lead_to():
    grade = np.digitize(LOAD, [7, 13])
    model = xk.Model(LogisticRegression(max_iter=500).fit(X, grade), X, class_names=["accept", "refer", "decline"])
    plans = xk.OrdCE(model).explain_many(X[model.predict(X) == 1][:30])
    assert f"decline ({sum(plan.target == 2 for plan in plans)})" in repr(xk.recourse(plans))
    assert "refer" in repr(plans) and "refer" in plans._repr_html_()


def test_a_loaded_plan_claims_nothing_about_a_later_model(tmp_path):
    plans = xk.OrdCE(xk.Model(ESTIMATOR, X)).explain_many(DENIED[:2])
    xk.save_results(plans, tmp_path / "plans.json")
    later = xk.Model(LogisticRegression().fit(X, (LOAD < 5).astype(int)), X)
    loaded = xk.load_plans(tmp_path / "plans.json", later)
    assert "No cheaper plan" in plans[0]._repr_html_() and "No cheaper plan" not in loaded[0]._repr_html_()
    assert "xk.verify" in repr(xk.recourse(loaded))
    first = f"{later.predict_proba(DENIED[:1])[0, 1]:.3f} →"
    assert any(text.get_text().startswith(first) for text in xk.plot.plan_steps(loaded[0]).texts)


def on_a_grid(least, *rules):
    grid = pd.DataFrame(itertools.product(range(6), repeat=4), columns=list("abcd"))
    tree = DecisionTreeClassifier().fit(grid, (grid >= least).all(axis=1))
    return xk.Model(tree, grid, xk.Schema.infer(grid).require(*rules))


def test_an_order_is_found_whose_first_safe_steps_would_lead_astray():
    model = on_a_grid([5, 4, 2, 2], "a - b <= 2", "b + c - d - a <= 2")
    plan = xk.OrdCE(model).explain([0, 0, 0, 0])
    assert not plan.note and plan.order.index("d") < plan.order.index("b") < plan.order.index("a")


def test_a_step_that_must_come_between_those_of_an_equation_goes_with_them():
    effects = xk.interaction_matrix(direct_effects={"a": {"c": 0.5}, "c": {"b": 0.5}})
    plan = xk.OrdCE(on_a_grid([2, 2, 2, 1], "a == b"), effects).explain([0, 0, 0, 0])
    assert "'a', 'c', 'b': make them together" in plan.note
