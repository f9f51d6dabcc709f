"""Columns on which a plain grid or a plain range gives wrong advice."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    AdaBoostClassifier,
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xaikit as xk


@pytest.mark.parametrize("as_array", [False, True])
@pytest.mark.parametrize(
    ("encoder", "classifier"),
    [
        (OneHotEncoder(), LogisticRegression(max_iter=500)),
        (make_pipeline(SimpleImputer(), OneHotEncoder(handle_unknown="ignore")), GaussianNB()),
    ],
)
def test_a_number_that_is_encoded_as_a_category_takes_only_known_values(encoder, classifier, as_array):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"income": random.uniform(0, 100, 300), "term": random.choice([12, 36, 60], 300)})
    y, X = X.sum(axis=1) > 85, X.to_numpy() if as_array else X
    steps = make_column_transformer((encoder, [1] if as_array else ["term"]), remainder="passthrough")
    model = xk.Model(make_pipeline(steps, classifier).fit(X, y), X)
    pertcf = xk.PertCF(model)
    for answers in [
        pertcf.explain_many(X[:20]),
        pertcf.explain_many(X[:20], refine=False),
        xk.OrdCE(model).explain_many(X[:5]),
    ]:
        assert len(answers.rows) == len(answers) and xk.verify(answers)
        assert set(answers.rows.iloc[:, 1]) <= {12, 36, 60}
    assert xk.lime_attributions(model, X[:2], n_samples=200).values.to_numpy().all()


def encoded(*earlier, encoder=None, columns=("term",), others=()):
    steps = make_column_transformer((encoder or OneHotEncoder(), list(columns)), *others, remainder="passthrough")
    return make_pipeline(*earlier, steps, LogisticRegression(max_iter=500))


def scaled_income():
    steps = make_column_transformer((StandardScaler(), ["net income"]), remainder="passthrough")
    return steps.set_output(transform="pandas")


def tree_by_term():
    return DecisionTreeClassifier(max_depth=3, categorical_features=[0], random_state=0)


READERS_OF_TERM = {
    "frozen": lambda X, y: FrozenEstimator(encoded().fit(X, y)),
    "calibrated": lambda X, y: CalibratedClassifierCV(encoded(), cv=2).fit(X, y),
    "voting": lambda X, y: VotingClassifier([("a", encoded()), ("b", GaussianNB())], voting="soft").fit(X, y),
    "search": lambda X, y: GridSearchCV(encoded(), {"logisticregression__alpha": [1]}, cv=2).fit(X, y),
    "after passthrough": lambda X, y: encoded("passthrough").fit(X, y),
    "after another column step": lambda X, y: encoded(scaled_income(), columns=["remainder__term"]).fit(X, y),
    "after an imputer": lambda X, y: encoded(SimpleImputer(add_indicator=True), columns=[0]).fit(gappy(X), y),
    "beside a dropped slice": lambda X, y: encoded(others=[("drop", slice("age", "age"))]).fit(X, y),
    "forest": lambda X, y: RandomForestClassifier(5, max_depth=4, categorical_features=["term"], random_state=0).fit(
        X, y
    ),
    "after a scaler": lambda X, y: make_pipeline(StandardScaler(), tree_by_term()).fit(X, y),
    "bagging": lambda X, y: BaggingClassifier(tree_by_term(), 2, random_state=0).fit(X, y),
    "adaboost": lambda X, y: AdaBoostClassifier(tree_by_term(), n_estimators=2, random_state=0).fit(X, y),
    "one-vs-rest": lambda X, y: OneVsRestClassifier(tree_by_term()).fit(X, y),
    "histogram": lambda X, y: HistGradientBoostingClassifier(max_iter=9, categorical_features=["term"]).fit(X, y),
    "lightgbm": lambda X, y: LGBMClassifier(n_estimators=9, verbose=-1, n_jobs=1).fit(X, y, categorical_feature=[0]),
    "xgboost": lambda X, y: XGBClassifier(
        n_estimators=9, feature_types=["c", "q", "q"], enable_categorical=True, n_jobs=1
    ).fit(X, y),
}


def gappy(X):
    return X.assign(term=X["term"].mask(X.index % 9 == 0))


@pytest.fixture(scope="module")
def loans():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"term": random.choice([12.0, 36.0, 60.0], 400), "net income": random.uniform(0, 100, 400)})
    return X.assign(age=random.integers(18, 70, 400)), X["net income"] + 70 * (X["term"] == 36) > 85


@pytest.mark.parametrize("name", READERS_OF_TERM)
def test_codes_are_found_wherever_the_number_is_read_as_a_category(loans, name):
    X, y = loans
    model = xk.Model(READERS_OF_TERM[name](X, y), X.iloc[:, ::-1])
    assert {j: codes.tolist() for j, codes in model.encoding.codes.items()} == {2: [12, 36, 60]}
    answers = xk.PertCF(model, "uniform").explain_many(X[:20])
    assert len(answers.rows) == 20 and set(answers.rows["term"]) <= {12, 36, 60}


def test_codes_are_found_by_position_in_an_array(loans):
    model = xk.Model(encoded().fit(*loans), loans[0].to_numpy())
    assert model.encoding.codes[0].tolist() == [12, 36, 60]


def test_a_number_that_is_changed_before_its_encoder_has_no_codes(loans):
    binned = make_pipeline(KBinsDiscretizer(3, encode="ordinal", strategy="uniform"), OneHotEncoder())
    assert xk.Model(encoded(encoder=binned, columns=["age"]).fit(*loans), loans[0]).encoding.codes == {}


@pytest.fixture(scope="module")
def parts():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"a": random.uniform(0, 100, 300), "b": random.uniform(0, 37, 300)}).eval("total = a + b")
    return LogisticRegression(max_iter=500).fit(X, X.a > 50), X


@pytest.mark.parametrize("solver", ["search", "milp"])
def test_an_equation_between_continuous_features_can_be_kept(parts, solver):
    model = xk.Model(*parts, xk.Schema.infer(parts[1]).require("total == a + b"))
    plan = xk.OrdCE(model).explain({"a": 40.0, "b": 10.0, "total": 50.0}, solver=solver)
    assert plan.status == "optimal"
    assert plan.values["total"] == pytest.approx(plan.values["a"] + plan.values["b"])


def test_a_rule_that_leaves_room_between_two_grid_points():
    X = pd.DataFrame({"a": np.linspace(0, 100, 301), "limit": np.linspace(100, 0.5, 301)})
    estimator = LogisticRegression().fit(X, X.a > 50)
    estimator.coef_, estimator.intercept_ = np.array([[1.0, 0.0]]), np.array([-50.2])
    model = xk.Model(estimator, X, xk.Schema.infer(X).replace("limit", change="fixed").require("a <= limit"))
    assert xk.OrdCE(model).explain({"a": 30.0, "limit": 50.4}).values["a"] == 50.4


def test_one_outlier_does_not_inflate_the_advice():
    X = pd.DataFrame({"income": np.append(np.random.default_rng(0).normal(45_000, 9000, 2000), 1e7)})
    estimator = make_pipeline(StandardScaler(), LogisticRegression()).fit(X[:-1], X.income[:-1] > 45_000)
    model = xk.Model(estimator, X)
    for explainer in (xk.OrdCE(model), xk.PertCF(model)):
        assert 44_000 < explainer.explain({"income": 44_000.0}).values["income"] < 47_000


@pytest.mark.parametrize("encoder", [OneHotEncoder, OrdinalEncoder])
@pytest.mark.parametrize(
    "classifier", [LogisticRegression(), HistGradientBoostingClassifier(max_iter=10), GaussianNB()]
)
def test_a_declared_level_that_no_training_row_has_is_never_proposed(encoder, classifier):
    random = np.random.default_rng(0)
    grades = pd.Categorical(random.choice(["b", "d"], 300), list("abcde"), ordered=True)
    X = pd.DataFrame({"pay": random.normal(size=300), "grade": grades})
    steps = make_column_transformer((encoder(), ["grade"]), remainder="passthrough")
    model = xk.Model(make_pipeline(steps, classifier).fit(X, X.pay + X.grade.cat.codes > 2), X)
    for plans in (xk.OrdCE(model).explain_many(X[:8]), xk.PertCF(model).explain_many(X[:8])):
        assert all(plan.found for plan in plans) and set(plans.rows.grade) <= {"b", "d"}


@pytest.mark.parametrize("classifier", [LogisticRegression(), GaussianNB()])
def test_a_code_that_the_reference_lacks_is_a_candidate(classifier):
    X = pd.DataFrame({"term": [12, 36, 60] * 30})
    pipeline = make_pipeline(OneHotEncoder(sparse_output=False), classifier).fit(X, X.term == 36)
    assert xk.OrdCE(xk.Model(pipeline, X[X.term != 36])).explain_many(X[:1]).rows.term.tolist() == [36]


@pytest.mark.parametrize("levels", [["cook", "clerk"], [12, 36], [True, False]])
@pytest.mark.parametrize(
    "estimator",
    [
        make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()),
        DecisionTreeClassifier(categorical_features=[0]),
        HistGradientBoostingClassifier(categorical_features=[0], max_iter=3),
    ],
)
def test_none_stays_none_for_an_encoder_that_knows_it(estimator, levels):
    X = pd.DataFrame({"job": pd.Series([*levels, None] * 30, dtype=object)})
    for rows in (X.to_numpy(), X):
        expected = estimator.fit(rows, X.job.isna()).predict_proba(rows)
        for reference in (rows, rows[X.job.notna()]):
            np.testing.assert_array_equal(xk.Model(estimator, reference).predict_proba(rows), expected)
    X.loc[0, "job"] = np.nan
    with pytest.raises(ValueError, match="'job' has both None and NaN"):
        xk.Model(estimator, X)


def test_none_in_an_array_is_missing_to_any_other_model():
    cells = np.array([[1.5], [None], [4.0]] * 20)
    X = pd.DataFrame(cells.astype(float), columns=["rate"])
    booster = LGBMClassifier(n_estimators=3, min_child_samples=2, verbose=-1).fit(X, X.rate.isna())
    np.testing.assert_array_equal(xk.Model(booster, cells).predict_proba(cells), booster.predict_proba(X))


def test_integers_stored_as_objects_stay_integers():
    X = pd.DataFrame({"term": pd.Series([12, 36, 60] * 5, dtype=object)})
    model = xk.Model(lambda X: X["term"].astype(str) == "36", X)
    assert model.predict(X).tolist() == [False, True, False] * 5


def test_lime_keeps_a_reference_code_that_the_model_has_not_met(loans):
    X, y = loans
    seen = (X.term == 12) | ((X.term == 36) & (X.index % 2 == 0))
    model = xk.Model(tree_by_term().fit(X[seen], y[seen]), X)
    row = X[(X.term == 60) & X["net income"].between(30, 70)][:1]
    # An unknown code goes with the commoner one, 12, and only 36 is favourable.
    assert not model.predict(row) and xk.lime_attributions(model, row, True).values["term"].item() < -0.1


def test_an_intercept_that_is_changed_in_place_is_noticed(loans):
    model = xk.Model(LogisticRegression(max_iter=500).fit(*loans), loans[0])
    model.estimator.intercept_ -= 1.5
    with pytest.raises(ValueError, match="Make a new Model"):
        xk.necessity_sufficiency(model, loans[0][:1])


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_a_best_round_that_is_set_later_is_noticed(loans, library):
    booster = XGBClassifier(n_estimators=9) if library == "xgboost" else LGBMClassifier(n_estimators=9, verbose=-1)
    model = xk.Model(booster.set_params(n_jobs=1).fit(*loans), loans[0])
    xk.necessity_sufficiency(model, loans[0][:1])
    (booster.get_booster() if library == "xgboost" else booster.booster_).best_iteration = 2
    with pytest.raises(ValueError, match="Make a new Model"):
        xk.necessity_sufficiency(model, loans[0][:1])


@pytest.mark.parametrize("library", [xgboost, lightgbm])
def test_further_rounds_of_a_bare_booster_are_noticed(loans, library):
    if library is xgboost:
        data = xgboost.DMatrix(*loans)
        booster = xgboost.train({"objective": "binary:logistic", "nthread": 1}, data, 2)
    else:
        settings = {"objective": "binary", "verbose": -1, "num_threads": 1}
        booster = lightgbm.train(settings, lightgbm.Dataset(*loans), 2, keep_training_booster=True)
    model = xk.Model(booster, loans[0])
    xk.necessity_sufficiency(model, loans[0][:1])
    booster.update(*[data, 2] if library is xgboost else [])
    with pytest.raises(ValueError, match="Make a new Model"):
        xk.necessity_sufficiency(model, loans[0][:1])


def linear_model(X, weights, intercept, schema):
    estimator = LogisticRegression().fit(X, np.arange(len(X)) % 2)
    estimator.coef_, estimator.intercept_ = np.array([weights], dtype=float), np.array([intercept], dtype=float)
    return xk.Model(estimator, X, schema)


@pytest.mark.parametrize(("dtype", "limit", "boundary"), [(int, 15_005, 5000.5), (np.float32, 151.7, 50.2)])
def test_a_value_on_a_rule_is_rounded_to_the_side_that_keeps_it(dtype, limit, boundary):
    X = pd.DataFrame({"a": np.linspace(0, 2 * boundary - 0.4, 301)}).astype(dtype)
    for most in limit + np.arange(6) * (3 if dtype is int else 0.01):
        model = linear_model(X, [1], -boundary, xk.Schema.infer(X).require(f"3 * a <= {most}"))
        plan = xk.OrdCE(model).explain({"a": 0})
        assert plan.found and 3 * float(plan.values["a"]) <= most


def test_an_equation_between_float32_features_can_be_kept(parts):
    X = parts[1].astype(np.float32)
    model = linear_model(X, [1, 0, 0], -90, xk.Schema.infer(X).replace("b", change="fixed").require("total == a + b"))
    plans = xk.OrdCE(model).explain_many(pd.DataFrame({"a": 0.0, "b": X.b[:20] / 99, "total": X.b[:20] / 99}))
    assert len(plans.rows) == 20 and (plans.rows.a < 91.1).all()
    np.testing.assert_allclose(plans.rows.total, plans.rows.a + plans.rows.b, rtol=1e-5)


def test_a_bound_of_zero_on_an_unsigned_column_is_a_bound():
    X = pd.DataFrame({"late": np.arange(3, 20, dtype=np.uint8)})
    model = linear_model(X, [-1], 1.5, xk.Schema.infer(X).replace("late", bounds=(0, 30)))
    assert xk.OrdCE(model).explain({"late": 5}).values["late"] == 1


def test_a_level_that_the_encoder_lacks_stays_when_numbers_are_nudged():
    X = pd.DataFrame({"pay": np.linspace(1, 2, 30), "job": pd.Categorical(["a", "b"] * 15, list("abc"))})
    steps = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["job"]), remainder="passthrough")
    schema = xk.Schema.infer(X).replace("job", levels=tuple("abc"))
    model = xk.Model(make_pipeline(steps, LogisticRegression()).fit(X, X.pay > 1.5), X, schema)
    assert xk.metrics.nudged(model, X[:1].assign(job="c")).job.tolist() == ["c"]


def test_pertcf_tries_a_code_between_its_grid_points():
    X = pd.DataFrame({"branch": [10, 11, 12, 900_000] * 30})
    pipeline = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, X.branch.isin([11, 900_000]))
    assert xk.PertCF(xk.Model(pipeline, X[X.branch != 11])).explain({"branch": 10}, noise=0).values["branch"] == 11


def test_a_margin_that_a_vote_just_meets():
    X = pd.DataFrame({"a": [0, 1, 2] * 5 + [1] * 5})
    model = xk.Model(DecisionTreeClassifier().fit(X, [0, 1, 1] * 5 + [1, 0, 0, 0, 0]), X)
    assert model.predict_proba({"a": 1})[0, 1] == 0.6
    for explainer in (xk.OrdCE(model), xk.PertCF(model)):
        assert explainer.explain({"a": 0}, margin=0.1).values["a"] == 1
    with pytest.raises(ValueError, match="margin needs"):
        xk.OrdCE(xk.Model(model.estimator.predict, X)).explain({"a": 0}, margin=0.1)


def test_a_tie_that_the_target_wins_is_kept_after_one_that_it_loses():
    X = pd.DataFrame({"a": [0, 0, 0, 1, 1, 1, 2, 2, 3, 3]})
    model = xk.Model(DecisionTreeClassifier().fit(X, [0, 0, 0, 0, 1, 2, 1, 2, 1, 1]), X)
    assert xk.OrdCE(model).explain({"a": 0}, target=1).values["a"] == 2


def test_a_relaxation_lifts_only_one_constraint(parts):
    X = parts[1]
    for change, hint in [("increase", "'a' among the features"), ("decrease", None)]:
        model = linear_model(X, [1, 0, 0], -50, xk.Schema.infer(X).replace("a", change=change))
        assert xk.OrdCE(model).explain({"a": 9.0, "b": 1.0, "total": 10.0}, features=["b"]).relaxation == hint
