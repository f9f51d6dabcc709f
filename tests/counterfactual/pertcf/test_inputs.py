"""Awkward models, schemas and rows, for the refined search and the published one."""

import io

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import xaikit as xk

both = pytest.mark.parametrize("refine", [True, False])
SQUARE = pd.DataFrame(np.random.default_rng(0).random((200, 2)).round(2), columns=["a", "b"])


def explainer(function, X=SQUARE, schema=None, **options):
    return xk.PertCF(xk.Model(function, X, schema, **options), "uniform")


def pipeline(classifier):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, ["age", "income", "loans"]), (OneHotEncoder(), ["purpose", "owner"]))
    return make_pipeline(columns, classifier)


@pytest.fixture(scope="module")
def forest(applicants):
    X, score = applicants
    return xk.Model(pipeline(RandomForestClassifier(10, max_depth=5, random_state=0)).fit(X, score > 0), X)


@both
def test_the_answer_holds_as_returned_shown_and_exported(refine):
    result = explainer(lambda X: X["a"] > 0.504).explain([0.3, 0.3], refine=refine, noise=0, coef=1000, num_iter=30)
    assert 0.504 < result.values["a"] < 0.52
    assert pd.read_csv(io.StringIO(result.row.to_csv()))["a"].item() > 0.504
    assert f"-> {result.values['a']} " in repr(result)


@both
def test_a_pipeline_with_a_target_per_row(forest, refine):
    X = forest.reference[:12]
    results = xk.PertCF(forest).explain_many(X[X.columns[::-1]], refine=refine)
    assert {result.target for result in results} == {False, True}
    assert (forest.estimator.predict(results.rows) != forest.estimator.predict(X)).all()
    assert results.rows.dtypes.equals(X.dtypes)


@both
def test_cut_off(refine):
    result = explainer(lambda X: X["a"], threshold=0.2).explain([0.05, 0.5], refine=refine)
    assert 0.2 <= result.values["a"] < 0.3


@both
@pytest.mark.parametrize("labels", [["truck", "bike", "car"], [2, 1], [1, -1], [True, False]])
def test_a_target_is_a_label(labels, refine):
    y = np.array(labels)[(SQUARE["a"] * 0.999 * len(labels)).astype(int)]
    pertcf = explainer(estimator := LogisticRegression(alpha=0.01).fit(SQUARE, y))
    for target in labels:
        results = pertcf.explain_many(SQUARE[:6], target=target, refine=refine)
        assert estimator.predict(results.rows).tolist() == [result.target for result in results] == [target] * 6


@both
def test_a_row_that_has_the_target(refine):
    result = explainer(lambda X: X["a"]).explain([0.9, 0.5], target=1, refine=refine)
    assert (result.status, result.order, result.distance) == ("optimal", (), 0)
    assert "already" in result.sentence


@both
def test_dtypes_reach_the_estimator_and_the_frame_is_untouched(applicants, refine):
    dtypes = {"age": "int8", "income": "float32", "purpose": "category", "loans": "Int64", "owner": "boolean"}
    X = applicants[0].astype(dtypes)
    before = X.copy()

    def predict(rows):
        assert rows.dtypes.equals(X.dtypes)
        return rows["age"].astype(float) + rows["income"] > 90

    pertcf = explainer(predict, X)
    rows = pertcf.explain_many(X[:6], refine=refine).rows
    assert (predict(rows) != predict(X[:6])).all()
    assert rows["age"].between(18, 69).all()
    assert pertcf.explain(X.iloc[0], refine=refine).row.equals(rows[:1])
    assert X.equals(before)


@both
def test_constraints_hold_and_force_nothing(forest, refine):
    schema = forest.schema.replace("income", change="fixed").replace("age", bounds=(23, 24))
    X = forest.reference[:25]
    pertcf = xk.PertCF(forest.with_schema(schema.replace("loans", change="increase")), "uniform")
    rows = pertcf.explain_many(X, refine=refine).rows
    X = X.loc[rows.index]
    assert len(rows) > 5
    assert rows["income"].equals(X["income"])
    assert (rows["loans"] >= X["loans"]).all()
    assert (rows["age"].between(23, 24) | (rows["age"] == X["age"])).all()
    assert not rows["age"].between(23, 24).all()


@both
@pytest.mark.parametrize("drop_first", [True, False])
@pytest.mark.parametrize("declared", [True, False])
def test_two_dummies_are_never_set(applicants, drop_first, declared, refine):
    X = pd.get_dummies(applicants[0][["income", "purpose"]], drop_first=drop_first, dtype=int)
    dummies = list(X.columns[1:])

    def predict(rows):
        assert rows[dummies].sum(axis=1).isin([0, 1] if drop_first else [1]).all()
        return rows["purpose_travel"] + rows["purpose_repairs"] > 0

    schema = xk.Schema.infer(X, one_hot={"purpose": dummies} if declared else None)
    rows = explainer(predict, X, schema).explain_many(X[:8], refine=refine).rows
    assert (predict(rows) != predict(X[:8])).all()


def test_a_rule_drags_another_feature_along():
    X = SQUARE[SQUARE["a"] <= SQUARE["b"]]
    result = explainer(lambda X: X["a"] > 0.6, X, xk.Schema.infer(X).require("a <= b")).explain([0.1, 0.2])
    assert 0.6 < result.values["a"] <= result.values["b"] < 0.65


@both
def test_a_model_that_nothing_moves(refine):
    constant = explainer(lambda X: np.zeros(len(X), int), class_names=[0, 1])
    assert constant.explain([0.5, 0.5], refine=refine).status == "not_found"
    schema = xk.Schema.infer(SQUARE).replace("a", change="fixed")
    results = explainer(lambda X: X["a"] > 0.5, schema=schema).explain_many(SQUARE[:9], target=True, refine=refine)
    assert [result.status for result in results] == ["optimal" if a > 0.5 else "not_found" for a in SQUARE["a"][:9]]
    frozen = explainer(lambda X: X["a"] > 0.5, schema=schema.replace("b", change="fixed"))
    assert frozen.explain([0.2, 0.2], refine=refine).status == "infeasible"


@both
@pytest.mark.parametrize(
    "region", [lambda X: X["a"].between(0.7021, 0.7079), lambda X: (X["a"] > 0.97) & (X["b"] < 0.02)]
)
def test_finds_a_class_that_no_reference_row_has(region, refine):
    X = SQUARE + 1e-4 / 3  # no longer recorded in hundredths
    assert not region(X).any()
    result = explainer(region, X).explain([0.2, 0.6], refine=refine)
    assert region(result.row).item()
    assert refine or "neighbour" in result.note


def test_says_so_when_the_only_answer_is_fragile():
    assert "Noise" in explainer(lambda X: X["a"].between(0.699, 0.701)).explain([0.2, 0.6]).note


@both
def test_missing_values(applicants, refine):
    X, score = applicants
    X = X.assign(income=X["income"].mask(np.arange(len(X)) % 3 == 0))
    estimator = pipeline(LogisticRegression()).fit(X, score > 0)
    pertcf = xk.PertCF(xk.Model(estimator, X))
    results = pertcf.explain_many(X[:12], refine=refine)
    assert (pertcf.shap_values["income"] > 0.1).all()
    assert (estimator.predict(results.rows) != estimator.predict(X[:12])).all()
    assert results.rows["income"][X["income"][:12].notna()].notna().all()
    assert np.isfinite(results.to_frame()["distance"]).all()


def test_a_missing_value_is_filled_only_where_that_helps():
    X = SQUARE.mask(SQUARE > 0.9)
    pertcf = explainer(lambda X: X["a"] > 0.5, X)
    result = pertcf.explain([np.nan, np.nan])
    assert (result.order, result.distance) == (("a",), 0.5)


@both
def test_a_far_query_and_a_constant_column(refine):
    result = explainer(lambda X: X["a"] > 0.5, SQUARE.assign(c=1.0)).explain([1e7, -50, 3], refine=refine)
    assert result.values["a"] <= 0.5
    assert result.values["c"] == 3
    assert np.isfinite(result.distance)


def test_a_model_without_probabilities():
    pertcf = explainer(estimator := LinearSVC().fit(SQUARE, SQUARE["a"] > SQUARE["b"]))
    assert (estimator.predict(pertcf.explain_many(SQUARE[:5]).rows) != estimator.predict(SQUARE[:5])).all()
    with pytest.raises(ValueError, match="margin needs"):
        pertcf.explain([0.1, 0.2], margin=0.1)


@pytest.mark.parametrize("as_table", [False, True])
def test_levels_without_a_similarity_are_like_only_themselves(as_table):
    levels, pairs = ["a", "b", "c", "d", "e", np.nan], {("d", "b"): 0.25, ("b", "c"): 0.5, ("c", "c"): 1}
    X, answers = (pd.DataFrame({"kind": np.ravel(side)}) for side in np.meshgrid(*[np.array(levels, object)] * 2))
    X, answers = X.assign(x=1.0), answers.assign(x=1.0)
    given = {"kind": pd.Series(pairs).unstack() if as_table else pairs}
    found = xk.metrics.dissimilarity(xk.Model(lambda X: X.kind == "a", X), X, answers, None, given)
    both = zip(X.kind.fillna("?"), answers.kind.fillna("?"), strict=True)
    assert found.tolist() == [(1 - pairs.get((a, b), pairs.get((b, a), a == b))) / 2 for a, b in both]


def test_similarities_steer_the_answer():
    X = pd.DataFrame({"kind": ["bike", "car", "van"]})
    model = xk.Model(lambda X: X["kind"] != "bike", X)
    square = pd.DataFrame(np.eye(3), X["kind"], X["kind"])
    square.loc["bike", "car"] = square.loc["car", "bike"] = 0.7
    for matrix, level in [({("van", "bike"): 0.7}, "van"), (square, "car")]:
        result = xk.PertCF(model, "uniform", {"kind": matrix}).explain(["bike"])
        assert (result.values["kind"], result.distance) == (level, pytest.approx(0.3))


def test_weights_can_be_saved_and_reused(forest):
    weights = xk.PertCF(forest).shap_values
    assert weights.sum(axis=1).tolist() == pytest.approx([1, 1])
    saved = pd.read_csv(io.StringIO(weights.to_csv()), index_col=0)
    pd.testing.assert_frame_equal(xk.PertCF(forest, saved.iloc[::-1, ::-1]).shap_values, weights, rtol=1e-12)


def test_no_rows(forest):
    assert len(xk.PertCF(forest, "uniform").explain_many(forest.reference[:0])) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shap_values": "unifrom"}, "Did you mean 'uniform'"),
        ({"shap_values": np.ones((2, 5))}, "DataFrame of 2 classes x 5 features"),
        ({"shap_values": pd.DataFrame(np.ones((2, 5)), [False, True])}, "lack the feature 'age'"),
        ({"similarity_matrices": {"age": {}}}, "needs levels"),
        ({"similarity_matrices": {"purpose": {("car", "boat"): 0.5}}}, "'boat'"),
        ({"similarity_matrices": {"purpose": {("car", "travel"): 2}}}, "from 0 to 1"),
        ({"similarity_matrices": {"purpose": {("car", "travel"): 0.2, ("travel", "car"): 0.6}}}, "symmetric"),
    ],
)
def test_bad_preparation(forest, options, message):
    with pytest.raises(ValueError, match=message):
        xk.PertCF(forest, **{"shap_values": "uniform"} | options)


def test_bad_queries(forest):
    pertcf, X = xk.PertCF(forest, "uniform"), forest.reference[:2]
    for rows, settings, message in [
        (X, {"coeff": 2}, "Did you mean 'coef'"),
        (X, {"coef": 0}, "coef must be"),
        (X, {"target": "maybe"}, "Unknown class"),
        (X.drop(columns="age"), {}, "'age'"),
        (X.assign(purpose="boat"), {}, "'purpose'"),
    ]:
        with pytest.raises(ValueError, match=message):
            pertcf.explain_many(rows, **settings)
    with pytest.raises(ValueError, match="explain_many"):
        pertcf.explain(X)
    with pytest.raises(ValueError, match="not negative"):
        xk.PertCF(forest, -pertcf.shap_values)
    with pytest.raises(ValueError, match="'a' is missing in row 0"):
        explainer(LogisticRegression().fit(SQUARE, SQUARE["a"] > 0.5)).explain([np.nan, 0.2])


@pytest.mark.parametrize("copied", [0, 10**9])
def test_neighbours_are_the_nearest_rows_of_the_targets(monkeypatch, copied):
    monkeypatch.setattr("xaikit.counterfactual.pertcf.distance._COPIED_CELLS", copied)
    monkeypatch.setattr("xaikit.arrays._CACHE_CELLS", 20)
    X = np.random.default_rng(0).normal(size=(200, 3))
    model = xk.Model(lambda rows: rows.to_numpy().argmax(axis=1), X)
    gaps = np.where(X.argmax(axis=1) == 1, np.inf, (np.abs(X - X[0]) / np.ptp(X, axis=0)).mean(axis=1))
    positions, distances = xk.PertCF(model, "uniform").distance.nearest(X[0], np.array([0, 2]), 7)
    assert positions.tolist() == gaps.argsort()[:7].tolist()
    assert distances == pytest.approx(np.sort(gaps)[:7])
