"""Tables that were scaled, encoded or coded before xaikit sees them."""

from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xaikit as xk

RANDOM = np.random.default_rng(0)
RAW = pd.DataFrame(
    {
        "income": RANDOM.normal(50, 10, 400).round(2),
        "insured": RANDOM.integers(0, 2, 400),
        "home": RANDOM.choice(["free", "own", "rent"], 400),
    }
)
GOOD = 2 * RAW["insured"] + 2 * (RAW["home"] == "own") + (RAW["income"] - 50) / 10 > 2
ESTIMATORS = [LogisticRegression(max_iter=1000), DecisionTreeClassifier(max_depth=5, random_state=0)]


def answers_of_each_method(model, X):
    denied, pertcf = X[~model.predict(X)][:10], xk.PertCF(model, "uniform")
    batches = xk.OrdCE(model).explain_many(denied), *(pertcf.explain_many(denied, refine=r) for r in (True, False))
    assert all(answer.found for batch in batches for answer in batch)
    return [batch.rows for batch in batches]


@pytest.mark.parametrize("estimator", ESTIMATORS)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_scaled_array_of_dummies_gets_rows_that_can_exist(estimator, dtype):
    scaler = StandardScaler()
    X = scaler.fit_transform(pd.get_dummies(RAW)).astype(dtype)
    for rows in answers_of_each_method(xk.Model(estimator.fit(X, GOOD), X), X):
        flags = scaler.inverse_transform(rows.to_numpy())[:, 1:].round(5)
        assert np.isin(flags, (0, 1)).all() and (flags[:, 1:].sum(axis=1) == 1).all()


def test_a_bound_of_the_users_frees_a_number_with_few_values():
    X = pd.DataFrame({"dose": np.resize([0.5, 1.5], 60)})
    model = xk.Model(lambda X: X["dose"] > 0.9, X)
    free = model.with_schema(model.schema.replace("dose", bounds=(0, 2)))
    for method in (xk.OrdCE, xk.PertCF):
        assert method(model).explain(X.iloc[0]).values["dose"] == 1.5
        assert 0.9 < method(free).explain(X.iloc[0]).values["dose"] < 1


@pytest.mark.parametrize("estimator", ESTIMATORS)
def test_no_plan_ends_between_a_code_and_the_quantities(estimator):
    X = RAW[["income"]].assign(months=np.where(RAW["insured"], -999, np.arange(400) % 60))
    estimator.fit(X, (X["months"] < 0) | (X["income"] > 62))
    for rows in answers_of_each_method(xk.Model(estimator, X), X):
        assert (rows["months"] >= 0).all()


@pytest.mark.parametrize(
    ("values", "bounds"),
    [
        ([-999, -999, 0, 5000], (0, 5000)),
        ([99, 99, 299, 399, 999, 999], (99, 999)),
        ([-999, -999, 3, 27, 999, 999], (3, 27)),
        ([-99, -99, -70, 20, 99, 99], (-99, 99)),
        ([0, 3, 999], (0, 999)),
        ([0, 0, 99, 99], (0, 99)),
    ],
)
def test_only_repeated_nines_that_stand_apart_are_a_code(values, bounds):
    assert xk.Schema.infer(pd.DataFrame({"a": values}))["a"].bounds == bounds


def test_a_flag_costs_the_same_however_it_is_stored():
    for stored in (RAW["insured"], RAW["insured"] == 1, 1.7 * RAW["insured"] - 0.6):
        X = RAW[["income"]].assign(insured=stored)
        model = xk.Model(DecisionTreeClassifier().fit(X, RAW["insured"]), X)
        assert xk.OrdCE(model).explain(X.iloc[0]).distance == 1


def test_decimals_are_numbers():
    X = RAW[["income"]].map(lambda value: Decimal(f"{value:.2f}"))
    model = xk.Model(LogisticRegression().fit(X, RAW["income"] > 60), X)
    assert model.schema == xk.Schema.infer(RAW[["income"]])
    assert 59 < xk.OrdCE(model).explain({"income": Decimal("33.333")}).values["income"] < 61


@pytest.mark.parametrize("separator", [" ", "-", "__"])
def test_dummies_with_another_separator_get_their_rule(separator):
    X = pd.get_dummies(RAW, prefix_sep=separator)
    assert [rule.features for rule in xk.Schema.infer(X).rules] == [tuple(X)[2:]]


@pytest.mark.parametrize("step", ["remainder__", "flags__has_", ""])
def test_rare_flags_get_no_rule_from_a_steps_name_or_from_standing_side_by_side(step):
    rows = np.arange(1000)
    X = pd.DataFrame({"veteran": rows < 30, "guarantor": rows >= 970}).add_prefix(step)
    assert not xk.Schema.infer(X).rules


def test_a_level_that_the_reference_rows_lack_is_named_as_the_way_out():
    X = pd.get_dummies(RAW[["home"]])
    model = xk.Model(DecisionTreeClassifier().fit(X, X["home_own"]), X[~X["home_own"]])
    assert xk.OrdCE(model).explain(model.reference.iloc[0]).relaxation == "'home_own' free to change"


def test_an_estimator_gets_decimals_back():
    X = pd.DataFrame({"rate": list(map(Decimal, ["0.05", "0.10", "0.15"])) * 20})
    high = X["rate"] * Decimal(2) > Decimal("0.2")
    encoded = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, high)
    for estimator in (encoded, lambda X: X["rate"] * Decimal(2) > Decimal("0.2")):
        assert xk.OrdCE(xk.Model(estimator, X)).explain(X.iloc[0]).row["rate"].tolist() == [Decimal("0.15")]


def test_a_loaded_table_keeps_its_decimals_and_leaves_its_code_outside_after_a_split():
    table = RAW[["income"]].map(lambda value: Decimal(f"{value:.2f}"))
    table = table.assign(months=np.where(RAW["insured"], -999, np.arange(400) % 60), good=GOOD)
    model, _, _ = xk.prepare(table, "xgboost", target="good")
    assert model.schema["income"].kind == "continuous" and model.schema["months"].bounds[0] == 0


@pytest.mark.parametrize("dtype", ["float64", "Float64"])
def test_scaled_dummies_take_a_rounded_query_and_cause_nothing(dtype):
    X = StandardScaler().set_output(transform="pandas").fit_transform(pd.get_dummies(RAW)).astype(dtype)
    model = xk.Model(DecisionTreeClassifier().fit(X, RAW["home"] == "own"), X)
    plans = xk.OrdCE(model).explain_many(X[RAW["home"] != "own"][:10].round(4), max_changes=2)
    assert [len(plan.order) for plan in plans] == [2] * 10
    assert not xk.interaction_matrix(model, "correlation").filter(like="home").any(axis=None)


def test_a_rare_flag_beside_nameless_dummies_stays_out_of_their_rule():
    home = pd.get_dummies(RAW["home"], drop_first=True)
    X = home.assign(veteran=RAW.index == RAW["home"].eq("free").idxmax())
    X.insert(0, "widowed", RAW.index == RAW["home"].eq("rent").idxmax())
    assert [rule.features for rule in xk.Schema.infer(X).rules] == [("own", "rent")]


def test_an_equation_makes_up_for_a_change_between_few_values():
    X = RAW[["income"]].assign(bonus=np.resize([0.5, 1.5, 2.5], 400)).eval("total = income + bonus")
    schema = xk.Schema.infer(X).require("total == income + bonus").replace("income", change="fixed")
    model = xk.Model(lambda X: X["bonus"] > 2, X, schema)
    for rows in answers_of_each_method(model, X[X["income"].between(40, 60)]):
        assert (rows["bonus"] == 2.5).all() and np.allclose(rows["total"], rows["income"] + 2.5)


def test_rare_dummies_with_two_underscores_are_not_taken_for_a_steps_flags():
    X = RAW[["income"]].assign(home=np.resize(["free"] * 38 + ["own", "rent"], 400))
    assert len(xk.Schema.infer(pd.get_dummies(X, prefix_sep="__", drop_first=True)).rules) == 1


def test_a_part_and_its_total_move_together_when_the_other_part_is_fixed():
    X = pd.DataFrame({"card": RAW["income"] * 7, "mortgage": RAW["income"].sample(frac=1, random_state=0).array * 913})
    X = X.round(2).eval("debt = card + mortgage")
    schema = xk.Schema.infer(X).require("debt == card + mortgage").replace("mortgage", change="fixed")
    model = xk.Model(lambda X: X["card"] < 300, X, schema)
    for rows in answers_of_each_method(model, X[X["mortgage"].between(40_000, 50_000)]):
        assert rows["card"].between(280, 300).all() and np.allclose(rows["debt"], rows["card"] + rows["mortgage"])


def test_an_amount_that_is_mostly_zero_gets_steps_where_its_rows_are():
    X = pd.DataFrame({"savings": [*np.zeros(320), *np.geomspace(5.5, 500, 79).round(2), 2e5]})
    model = xk.Model(lambda X: X["savings"] > 30, X)
    assert 30 < xk.OrdCE(model).explain(X.iloc[0]).values["savings"] < 40
    assert 30 < xk.PertCF(model, "uniform").explain(X.iloc[0]).values["savings"] < 100  # 1% of the range is 2,000


def test_the_step_to_an_ordinals_top_costs_one():
    X = pd.DataFrame({"contract": pd.Categorical(np.resize(["month", "one", "two"], 60), ordered=True)})
    plan = xk.OrdCE(xk.Model(lambda X: X["contract"] == "two", X)).explain({"contract": "one"})
    assert plan.distance == pytest.approx(1)


def test_decimal_identifiers_are_set_aside_and_a_saved_encoder_gets_its_decimals(tmp_path):
    rate = pd.Series(list(map(Decimal, ["0.10", "0.15"])) * 200)
    table = pd.DataFrame({"rate": rate, "customer_id": [Decimal(10**17 + i) for i in range(400)], "good": rate > 0.12})
    assert xk.load_dataset(table, "good").schema.names == ("rate",)
    estimator = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(table[["rate"]], table["good"])
    model, _, test = xk.prepare(table, joblib.dump(estimator, tmp_path / "model.joblib")[0], target="good")
    assert (model.predict(test.X) == test.y).all()


def test_trimming_leaves_a_rare_amount_its_range():
    X = pd.DataFrame({"arrears": [*np.zeros(394), 0.5, 1.5, 40, 300, 700, 1000]})
    plans = xk.OrdCE(xk.Model(lambda X: X["arrears"] < 5, X)).explain_many(X[-1:])
    assert xk.recourse(plans).rows["cost"].item() == pytest.approx(1, abs=0.01)


def test_one_outlier_does_not_flatten_the_costs_of_a_rare_amount():
    X = pd.DataFrame({"arrears": [*np.zeros(1940), *np.linspace(100, 1000, 59), 1e6]})
    plans = xk.OrdCE(xk.Model(lambda X: X["arrears"] < 5, X)).explain_many(X[-2:-1])
    assert xk.recourse(plans).rows["cost"].item() == pytest.approx(1, abs=0.01)


@pytest.mark.parametrize("family", ["xgboost", "lightgbm"])
def test_a_booster_gets_floats_for_decimals(family, tmp_path):
    table = RAW[["income"]].map(lambda value: Decimal(f"{value:.2f}")).assign(good=(RAW["income"] > 55).astype(int))
    fitted = xk.fit_model(family, xk.load_dataset(table, "good")).estimator
    model, _, test = xk.prepare(table, joblib.dump(fitted, tmp_path / "model.joblib")[0], target="good")
    assert (model.predict(test.X) == test.y).mean() > 0.95
