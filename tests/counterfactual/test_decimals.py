"""Plans keep the decimals that a column is recorded with."""

import itertools

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from xgboost import XGBClassifier

import xaikit as xk
from xaikit.counterfactual.columns import recorded_precisions

RANDOM = np.random.default_rng(0)
DECIMALS = {"rate": 1, "ratio": 2}
FINE = pd.DataFrame({"rate": RANDOM.uniform(3, 9, 500), "ratio": RANDOM.uniform(0, 0.5, 500)})
TABLE = FINE.round(DECIMALS)
GOOD = (TABLE["rate"] + 10 * TABLE["ratio"] + RANDOM.normal(0, 1, 500) < 8).astype(int)
TREES = [
    RandomForestClassifier(9, max_depth=4, random_state=0),
    LGBMClassifier(n_estimators=9, verbose=-1),
    XGBClassifier(n_estimators=9, max_depth=3),
]


def entered(rows):
    return rows.astype(float).round(DECIMALS).astype(rows.dtypes)


def with_denied(estimator, dtype):
    X = TABLE.astype(dtype)
    return xk.Model(estimator.fit(X, GOOD), X), X[estimator.predict(X) == 0][:12]


@pytest.mark.parametrize("estimator", [*TREES, LogisticRegression()])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_entering_a_plan_changes_nothing(estimator, dtype):
    model, denied = with_denied(estimator, dtype)
    strict = model.schema.replace("rate", bounds=(3.456, 8.765)).require("ratio <= 0.043 * rate + 0.2")
    for own, method in itertools.product([model, model.with_schema(strict)], [xk.OrdCE, xk.PertCF]):
        rows = method(own).explain_many(denied).rows
        pd.testing.assert_frame_equal(rows, entered(rows), check_exact=True)
        assert estimator.predict(rows).all()


@pytest.mark.parametrize("estimator", TREES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_no_row_that_can_be_entered_is_cheaper(estimator, dtype):
    model, denied = with_denied(estimator, dtype)
    every = pd.DataFrame(itertools.product(np.arange(30, 91) / 10, np.arange(51) / 100), columns=TABLE.columns)
    accepted = every[estimator.predict(every.astype(dtype)) == 1].to_numpy()
    plans = xk.OrdCE(model, cost={"rate": 1, "ratio": 10}).explain_many(denied, gamma=0)
    cheapest = [(np.abs(accepted - x) @ [1, 10]).min() for x in denied.to_numpy()]
    assert [plan.objective for plan in plans] == pytest.approx(cheapest, abs=1e-5)


@pytest.mark.parametrize("method", [xk.OrdCE, xk.PertCF])
def test_bounds_between_two_decimals_are_taken_as_they_are(method):
    model, _ = with_denied(LogisticRegression(), float)
    narrow = model.with_schema(model.schema.replace("rate", bounds=(3.01, 3.09)).replace("ratio", change="fixed"))
    assert method(narrow).explain({"rate": 8.5, "ratio": 0.2}).values["rate"] == 3.09


@pytest.mark.parametrize(
    ("column", "decimals"),
    [
        (TABLE["rate"], 1),
        (TABLE["rate"].astype(np.float32), 1),
        (TABLE["rate"] + 1e6 - (TABLE["ratio"] + 1e6), 2),
        (TABLE["rate"].mask(GOOD == 1), 1),
        ((10 * TABLE["rate"]).mask(GOOD == 1, 61.2345678), 0),
        (FINE["rate"], None),
        (FINE["rate"] * 1e-12, None),
        (TABLE["rate"].mask(TABLE.index < 2, FINE["rate"]), None),
        (TABLE["ratio"].round(1), None),
    ],
)
def test_which_columns_are_recorded_with_few_decimals(column, decimals):
    model = xk.Model(lambda X: X["a"] > 0, column.to_frame("a"))
    assert [own.decimals for own in recorded_precisions(model).values()] == ([] if decimals is None else [decimals])


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_change_is_the_difference_of_the_values_shown(dtype):
    X = pd.DataFrame({"income": np.resize([3174.37, 15520.04], 60)}, dtype=dtype)
    plan = xk.OrdCE(xk.Model(lambda X: X["income"] > 5000, X)).explain(X.iloc[0])
    assert "3174.37 -> 15520.04 (+12345.67)" in repr(plan)
    assert plan.to_frame()["change"].item() == 12345.67


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_each_value_is_reached_across_a_split_halfway_to_the_next(dtype):
    X = pd.DataFrame({"rate": np.repeat(np.arange(-15, 16) / 10, 30)}, dtype=dtype)
    for wanted in X["rate"].unique()[1::3]:
        booster = LGBMClassifier(n_estimators=20, num_leaves=2, verbose=-1).fit(X, X["rate"] >= wanted)
        assert xk.OrdCE(xk.Model(booster, X)).explain(X.iloc[0]).values["rate"] == wanted


@pytest.mark.parametrize("top", [8.9 - 1e-15, float(np.float32(8.9)), np.float32(8.9)])
@pytest.mark.parametrize("method", [xk.OrdCE, xk.PertCF])
def test_a_maximum_that_is_a_few_bits_off_can_be_reached(method, top):
    X = pd.DataFrame({"a": [*np.arange(30, 89) / 10, top], "b": np.arange(60)[::-1] / 100}, dtype=type(top))
    model = xk.Model(lambda X: (X["a"] > 8.85) & (X["b"] > 0.3), X)
    assert method(model).explain({"a": 5.0, "b": 0.4}).values["a"] == top


@pytest.mark.parametrize("method", [xk.OrdCE, xk.PertCF])
def test_neither_a_band_nor_a_mean_in_the_gaps_brings_finer_values(method):
    X = TABLE.assign(rate=TABLE["rate"].mask(TABLE.index % 3 == 0, 6.0848792))
    schema = xk.Schema.infer(X).require("0.043 * rate - 0.1 <= ratio <= 0.043 * rate + 0.2")
    model = xk.Model(LogisticRegression().fit(TABLE, GOOD), X, schema)
    rows = method(model).explain_many(TABLE[:60]).rows
    assert len(rows) > 50 and rows.equals(entered(rows)) and not np.signbit(rows).any(axis=None)


@pytest.mark.parametrize("estimator", TREES)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_plan_for_unrounded_columns_survives_the_six_decimals_that_pandas_prints(estimator, dtype):
    X = FINE.astype(dtype)
    plans = xk.OrdCE(xk.Model(estimator.fit(X, GOOD), X)).explain_many(X[estimator.predict(X) == 0][:20])
    rows, before = plans.rows, X.loc[plans.labels]
    assert estimator.predict(rows.astype(float).round(6).where(rows != before, before).astype(dtype)).all()
