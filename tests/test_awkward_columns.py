"""Columns on which a plain grid or a plain range gives wrong advice."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import KBinsDiscretizer, OneHotEncoder, OrdinalEncoder, StandardScaler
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


READERS_OF_TERM = {
    "frozen": lambda X, y: FrozenEstimator(encoded().fit(X, y)),
    "calibrated": lambda X, y: CalibratedClassifierCV(encoded(), cv=2).fit(X, y),
    "voting": lambda X, y: VotingClassifier([("a", encoded()), ("b", GaussianNB())], voting="soft").fit(X, y),
    "search": lambda X, y: GridSearchCV(encoded(), {"logisticregression__C": [1]}, cv=2).fit(X, y),
    "after passthrough": lambda X, y: encoded("passthrough").fit(X, y),
    "after another column step": lambda X, y: encoded(scaled_income(), columns=["remainder__term"]).fit(X, y),
    "after an imputer": lambda X, y: encoded(SimpleImputer(add_indicator=True), columns=[0]).fit(gappy(X), y),
    "beside a dropped slice": lambda X, y: encoded(others=[("drop", slice("age", "age"))]).fit(X, y),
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


def test_none_stays_none_for_an_encoder_that_knows_it():
    X = pd.DataFrame({"job": pd.Series(["cook", "clerk", None] * 30, dtype=object)})
    pipeline = make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()).fit(X, X.job.isna())
    np.testing.assert_array_equal(xk.Model(pipeline, X.dropna()).predict_proba(X), pipeline.predict_proba(X))
    X.loc[0, "job"] = np.nan
    with pytest.raises(ValueError, match="'job' has both None and NaN"):
        xk.Model(pipeline, X)
