"""Awkward data and models, under both exact solvers and the black-box search."""

import io

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from scipy.stats import gaussian_kde
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xaikit as xk


class Way:
    """One of the three ways to a plan. For the black box, the estimator is hidden behind its two methods."""

    def __init__(self, name):
        self.exact, self.solver = name != "black_box", "auto" if name == "black_box" else name
        self.found, self.none = ("optimal", "infeasible") if self.exact else ("feasible", "not_found")

    def explainer(self, estimator, X, schema=None, cost="tlps", **options):
        if not self.exact:
            options["class_names"] = estimator.classes_.tolist()
            estimator = estimator.predict, estimator.predict_proba
        model = xk.Model(estimator, X, schema, **options)
        return xk.OrdCE(model, xk.interaction_matrix(model, "correlation"), cost)

    def plans(self, estimator, X, rows, schema=None, cost="tlps", threshold=None, **settings):
        """Plans that all exist, and that the estimator itself confirms."""
        ordce = self.explainer(estimator, X, schema, cost, threshold=threshold)
        plans = ordce.explain_many(rows, solver=self.solver, **{"gamma": 0} | settings)
        assert {plan.status for plan in plans} == {self.found}
        assert all(np.isfinite(plan.objective) for plan in plans) and xk.verify(plans)
        if threshold is None:
            assert estimator.predict(plans.rows).tolist() == [plan.target for plan in plans]
        return plans


@pytest.fixture(params=["search", "milp", "black_box"])
def way(request):
    return Way(request.param)


@pytest.fixture(scope="module")
def numbers(applicants):
    X, score = applicants
    return X[["age", "income", "loans"]], score


def pipeline(classifier, categories=("purpose", "owner")):
    scaled = make_pipeline(SimpleImputer(), StandardScaler())
    steps = make_column_transformer((scaled, ["age", "income", "loans"]), (OneHotEncoder(), list(categories)))
    return make_pipeline(steps, classifier)


@pytest.mark.parametrize("family", [LogisticRegression, DecisionTreeClassifier])
def test_the_row_is_valid_as_returned_shown_and_exported(way, family):
    X = pd.DataFrame({"x": np.arange(101) / 100})
    estimator = family().fit(pd.DataFrame({"x": [0.008, 1.0]}), [0, 1])
    if family is LogisticRegression:
        estimator.coef_, estimator.intercept_ = np.array([[10.0]]), np.array([-5.04])
    plans = way.plans(estimator, X, X.iloc[[30]])
    shown = float(str(plans[0]).split("0.3 -> ")[1].split()[0])
    exported = pd.read_csv(io.StringIO(plans.rows.to_csv(index=False)))["x"][0]
    assert estimator.predict(pd.DataFrame({"x": [shown, exported]})).all() and shown <= 0.51


def test_a_pipeline_and_a_batch_of_both_classes(way, applicants):
    X, score = applicants
    estimator = pipeline(RandomForestClassifier(5, max_depth=3, random_state=0)).fit(X, score > 0)
    rows = X.groupby(estimator.predict(X)).head(1)
    plans = way.plans(estimator, X, rows)
    assert [plan.target for plan in plans] == (~estimator.predict(rows)).tolist()
    assert plans.rows.dtypes.equals(X.dtypes)


def test_a_cut_off(way, numbers):
    X, score = numbers
    estimator = LogisticRegression().fit(X, score > 0)
    p = estimator.predict_proba(X)[:, 1]
    plans = way.plans(estimator, X, pd.concat([X[p < 0.1][:1], X[(p > 0.3) & (p < 0.5)][:1]]), threshold=0.2)
    up, down = estimator.predict_proba(plans.rows)[:, 1]
    assert 0.17 < down < 0.2 <= up < 0.23


@pytest.mark.parametrize("labels", [["car", "truck", "bike"], [2, 1], [-1, 1], [False, True]], ids=str)
def test_a_target_is_a_label_and_a_row_that_has_it_stays(way, numbers, labels):
    X, score = numbers
    estimator = LogisticRegression(max_iter=500).fit(X, np.array(labels)[pd.qcut(score, len(labels), labels=False)])
    there = estimator.predict(X) == labels[1]
    plan = way.plans(estimator, X, X[~there][:1], target=labels[1])[0]
    assert plan.target == labels[1] and f"-> {labels[1]})" in str(plan)
    same = way.explainer(estimator, X).explain(X[there][:1], labels[1], solver=way.solver)
    assert same.row.equals(X[there][:1]) and same.objective == 0 and "No change is needed" in str(same)


@pytest.mark.parametrize("dtype", ["int8", "float32"])
def test_whole_numbers_behind_a_float32_scaler(way, numbers, dtype):
    X = numbers[0].astype({"age": dtype, "income": "float32", "loans": "int8"})
    estimator = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, X["age"] > 50)
    rows = way.plans(estimator, X, X[:2]).rows
    assert rows.dtypes.equals(X.dtypes) and rows["age"].isin(range(18, 70)).all()


@pytest.mark.parametrize(
    "estimator",
    [
        xgboost.XGBClassifier(n_estimators=3, learning_rate=1, n_jobs=1),
        lightgbm.LGBMClassifier(n_estimators=3, learning_rate=1, verbose=-1, n_jobs=1),
        DecisionTreeClassifier(),
    ],
    ids=["xgboost", "lightgbm", "scikit-learn"],
)
def test_a_plan_lands_just_across_a_split_from_either_side(way, estimator):
    X = pd.DataFrame({"x": np.arange(1000) / 997})
    estimator.fit(X, (X["x"] > 0.9).astype(int))
    rows = way.plans(estimator, X, X.iloc[[100, 990]]).rows
    up, down = rows["x"]
    assert up - down == pytest.approx(1e-6) if way.exact else 0 < up - down < 0.011  # one printed decimal
    way.plans(estimator, X, rows)


def test_no_constraint_is_broken_and_no_feature_forced(way, numbers):
    X, score = numbers
    estimator = LogisticRegression().fit(X, score + X["loans"] > 2)
    schema = xk.Schema.infer(X).replace("income", change="fixed").replace("age", bounds=(23, 24))
    rows = pd.DataFrame({"age": [23, 60], "income": [48.0, 28.0], "loans": [1, 1]})
    changed = way.plans(estimator, X, rows, schema.replace("loans", change="increase"), target=True).rows
    assert changed["income"].equals(rows["income"]) and (changed["loans"] > 1).all()
    assert changed["age"][0] in (23, 24) and changed["age"][1] == 60


@pytest.mark.parametrize("grouped", [False, True])
def test_two_dummies_are_never_set(way, applicants, grouped):
    X = pd.get_dummies(applicants[0][["purpose", "loans"]], drop_first=True, dtype=int)
    dummies = list(X.columns[1:])
    estimator = LogisticRegression().fit(X, applicants[1] > 0)
    estimator.coef_, estimator.intercept_ = np.array([[0.1, 1, 2, 3]]), np.array([-2.9])
    schema = xk.Schema.infer(X, one_hot={"purpose": dummies} if grouped else None)
    rows = way.plans(estimator, X, X[X["purpose_education"] == 1][:1], schema).rows
    assert rows[dummies].to_numpy().tolist() == [[0, 0, 1]]


def test_a_constant_model_an_unused_feature_and_a_narrow_band(way):
    X = pd.DataFrame({"x": np.tile(np.arange(200), 2), "unused": np.repeat([0, 1], 200)})
    band = DecisionTreeClassifier().fit(X, X["x"] == 137)
    constant = DecisionTreeClassifier(min_samples_split=1000).fit(X, X["x"] == 137)
    assert way.explainer(constant, X).explain(X[:1], solver=way.solver).status == way.none
    assert way.explainer(band, X).explain(X[:1], solver=way.solver, features="unused").status == way.none
    ordce = way.explainer(band, X, xk.Schema.infer(X).replace("x", change="increase"))
    plans = ordce.explain_many(X.iloc[[5, 150, 20]], solver=way.solver)
    assert [plan.status for plan in plans] == [way.found, way.none, way.found]
    assert plans.rows["x"].to_dict() == {5: 137, 20: 137}


@pytest.mark.parametrize("cost", ["tlps", "mad", "dace"])
def test_a_missing_number_stays_missing_and_zeroes_no_weight(way, numbers, cost):
    X = numbers[0][["age", "loans"]].assign(income=numbers[0]["income"].mask(np.arange(400) % 5 == 0))
    y = np.where(X["income"].isna(), X["age"] > 55, X["income"] > 45)
    estimator = HistGradientBoostingClassifier(max_iter=4, max_depth=3, learning_rate=1).fit(X, y)
    missing, known = way.plans(estimator, X, X[:2], cost=cost)
    assert np.isnan(missing.values["income"]) and "age" in missing.order
    assert "income" in known.order and known.distance > 0.01


def test_errors_name_the_column(way, applicants, numbers):
    X, score = applicants
    ordce = way.explainer(pipeline(LogisticRegression()).fit(X, score > 0), X)
    plan = ordce.explain(X[:1], gamma=0, solver=way.solver)
    assert ordce.explain(X.iloc[:1, ::-1], gamma=0, solver=way.solver).row.equals(plan.row)
    for row, message in [(X[:1].drop(columns="age"), "'age'"), (X[:1].assign(purpose="boat"), "'purpose'.*'boat'")]:
        with pytest.raises(ValueError, match=message):
            ordce.explain(row, solver=way.solver)
    with pytest.raises(ValueError, match="'extra'"):
        ordce.explain(X[:1].assign(extra=1), solver=way.solver)
    X = numbers[0]
    with pytest.raises(ValueError, match="'income' is missing in row 7"):
        way.explainer(LogisticRegression().fit(X, score > 0), X).explain(X[7:8].assign(income=np.nan))


@pytest.mark.parametrize("text", ["category", "string"])
def test_dtypes_and_a_row_as_a_series(way, applicants, text):
    X = applicants[0].astype({"purpose": text, "loans": "Int64", "income": "Float64", "owner": "boolean"})
    X.loc[[0, 9], "loans"] = pd.NA
    before, estimator = X.copy(), pipeline(LogisticRegression()).fit(X, applicants[1] > 0)
    plan = way.explainer(estimator, X).explain(X.iloc[0], gamma=0, solver=way.solver)
    assert plan.status == way.found and estimator.predict(plan.row) != estimator.predict(X[:1])
    assert plan.row.dtypes.equals(X.dtypes) and X.equals(before)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("cost", ["tlps", "range", "dace"])
def test_a_far_query_and_a_constant_column(way, numbers, cost):
    X = numbers[0][["age", "loans"]].assign(same=3.0)
    estimator = LogisticRegression().fit(X, numbers[1] > 0)
    plan = way.plans(estimator, X, X[:1].assign(age=100_000), cost=cost, gamma=1)[0]
    assert 18 <= plan.values["age"] < 70 and "same" not in plan.order


@pytest.mark.parametrize("gamma", [0, 1])
def test_features_of_very_different_scales(way, gamma):
    plain = pd.DataFrame(np.random.default_rng(0).uniform(1, 2, (200, 2)), columns=["income", "rate"])
    y, objectives = plain["income"] - plain["rate"] > 0.5, []
    for X in (plain, plain * [1e7, 1e-4]):
        estimator = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
        plan = way.explainer(estimator, X).explain(X[:1], gamma=gamma, solver=way.solver)
        assert plan.status == way.found and xk.verify(plan)
        objectives.append(plan.objective)
    assert objectives[1] == pytest.approx(objectives[0], rel=1e-5)


def test_the_same_answer_again_and_in_a_batch(way, numbers):
    X, score = numbers
    estimator = LogisticRegression().fit(X, score > 0)
    assert str(way.plans(estimator, X, X[:3])[2]) == str(way.plans(estimator, X, X[2:3])[0])


@pytest.mark.parametrize("sigma", [0.1, 2])
def test_the_percentiles_of_a_long_column_are_right_to_five_digits(sigma):
    X = pd.DataFrame({"income": np.random.default_rng(0).lognormal(0, sigma, 30_000)})
    grid = np.linspace(X.income.min(), X.income.max(), 101)
    mass = gaussian_kde(X.income)(grid) * (grid[1] - grid[0])
    above = 1 - (1e-6 + mass.cumsum()) / (mass.sum() + 2e-6)
    for end in (20, 70):
        model = xk.Model(lambda rows, end=end: rows.income > (grid[end - 1] + grid[end]) / 2, X)
        plan = xk.OrdCE(model).explain({"income": grid[2]})
        shift = np.log2(above[2] / np.interp(plan.encoded_values[0], grid, above))
        assert plan.distance == pytest.approx(shift, rel=1e-5)


@pytest.mark.parametrize("owners", [185, 190, 195, 200, 205, 210])
def test_a_split_at_a_columns_maximum_can_be_crossed(way, owners):
    owner = np.arange(500) < owners
    X = pd.DataFrame({"owner": (owner - owner.mean()) / owner.std()})
    estimator = xgboost.XGBClassifier(n_estimators=3, n_jobs=1).fit(X, owner)
    assert len(way.plans(estimator, X, X[-1:])) == 1
