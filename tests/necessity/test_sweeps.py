import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import xaikit as xk
from xaikit.necessity import counting, exact, flips, sweeps, unlike

# Few trees with pure leaves, so that tied votes are common.
FAMILIES = {
    "logistic": (LogisticRegression, True),
    "ridge": (RidgeClassifier, True),
    "tree": (lambda: DecisionTreeClassifier(random_state=0), False),
    "forest": (lambda: RandomForestClassifier(4, random_state=0), False),
    "boosting": (lambda: GradientBoostingClassifier(n_estimators=6, learning_rate=0.5), True),
    "histogram": (lambda: HistGradientBoostingClassifier(max_iter=6, min_samples_leaf=4), False),
    "xgboost": (lambda: pytest.importorskip("xgboost").XGBClassifier(n_estimators=5, n_jobs=1), False),
    "lightgbm": (
        lambda: pytest.importorskip("lightgbm").LGBMClassifier(n_estimators=6, min_child_samples=4, verbose=-1),
        False,
    ),
}


def pipeline(family, categories=("purpose",)):
    make, impute = FAMILIES[family]
    numbers = make_pipeline(*[SimpleImputer()] * impute, StandardScaler())
    dummies = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_pipeline(make_column_transformer((dummies, list(categories)), remainder=numbers), make())


def assert_same_as_black_box(model, X, **settings):
    assert model.structure is not None
    functions = model.estimator.predict_proba if model.threshold else model.estimator.predict
    expected = xk.necessity_sufficiency(xk.Model(functions, model.reference, threshold=model.threshold), X)
    assert expected.exact and expected.necessity.to_numpy().any()
    for rows in (slice(3), slice(None), slice(None), slice(3, 12)):  # few rows, many and later ones go their own ways
        found = xk.necessity_sufficiency(model, X[rows], **settings)
        assert found.exact
        assert_array_equal(found.necessity, expected.necessity[rows])
        assert_array_equal(found.sufficiency, expected.sufficiency[rows])


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("family", FAMILIES)
def test_sweeps_equal_the_native_model(mixed, family, classes):
    y = pd.factorize(mixed.y)[0] % classes
    model = xk.Model(pipeline(family).fit(mixed.holed[:70], y[:70]), mixed.holed[:70])
    X = mixed.holed[55:].copy()
    X.iloc[:2, 0] = [1e9, -1e9]
    assert_same_as_black_box(model, X, budget=1)


@pytest.mark.parametrize("kept_bytes", [0, 10**9])
@pytest.mark.parametrize("family", ["logistic", "forest", "histogram"])
def test_a_table_too_large_to_tabulate_gives_the_same_scores(mixed, monkeypatch, family, kept_bytes):
    reference, X = mixed.holed[:70], mixed.holed[66:74]
    estimator = pipeline(family).fit(reference, mixed.y[:70])
    expected = xk.necessity_sufficiency(xk.Model(estimator.predict, reference), X)
    monkeypatch.setattr(exact, "_GROUP_CELLS", 140)
    monkeypatch.setattr(exact, "_KEPT_BYTES", kept_bytes)
    monkeypatch.setattr(exact, "_COUNTED_ROWS", 0)
    monkeypatch.setattr(unlike, "_MOST_TURNS", 3)
    for model in (xk.Model(estimator, reference), xk.Model(estimator.predict, reference)):
        for _ in range(3):
            found = xk.necessity_sufficiency(model, X)
            assert_array_equal([found.necessity, found.sufficiency], [expected.necessity, expected.sufficiency])
        assert bool(model.prepared(exact._kept_flips)) == bool(kept_bytes)


def test_a_forest_matches_the_definition(mixed, oracle):
    forest, X = pipeline("forest").fit(mixed.X, mixed.y), mixed.X[:4]
    scores = xk.necessity_sufficiency(xk.Model(forest, mixed.X), X, budget=1)
    assert_allclose([scores.necessity, scores.sufficiency], oracle(forest.predict, mixed.X, X, [[c] for c in X]))


@pytest.mark.parametrize(("family", "threshold"), [("logistic", 0.2), ("forest", 0.25), ("forest", 0.5)])
def test_cut_offs(mixed, family, threshold):
    estimator = pipeline(family).fit(mixed.X, mixed.y == "car")
    assert_same_as_black_box(xk.Model(estimator, mixed.X, threshold=threshold), mixed.X, budget=1)


def test_points_on_a_linear_boundary():
    X = pd.DataFrame(np.random.default_rng(0).integers(-4, 5, (80, 4)) / 10, columns=list("abcd"))
    logistic = LogisticRegression().fit(X, X.a > 0)
    logistic.coef_, logistic.intercept_ = np.array([[1.0, 2, -4, 0]]), np.zeros(1)
    X = (X * 10).round()
    assert (logistic.decision_function(X) == 0).any()
    assert_same_as_black_box(xk.Model(logistic, X), X, budget=1)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("outlier", [4, 1e30])
def test_few_rows_of_a_linear_model_with_ties_gaps_and_codes(monkeypatch, outlier, classes):
    rng = np.random.default_rng(classes)
    X = pd.DataFrame(rng.integers(-3, 4, (1100, 4)).astype(float), columns=["a", "b", "c", "term"])
    X = X.mask(rng.random(X.shape) < [0.1, 0, 0, 0]).assign(term=12 * X.term, purpose=rng.choice(list("uvw"), len(X)))
    steps = make_column_transformer(
        (OneHotEncoder(), ["purpose", "term"]), remainder=SimpleImputer(strategy="constant", fill_value=1)
    )
    estimator = make_pipeline(steps, LogisticRegression()).fit(X, np.arange(len(X)) % classes)
    estimator[-1].coef_ = rng.integers(-2, 3, estimator[-1].coef_.shape).astype(float)
    estimator[-1].intercept_ *= 0
    X.loc[[1, 700], "b"] = outlier
    monkeypatch.setattr(counting, "_SPAN_CELLS", 30_000)
    settled, settle = [], counting._settle
    monkeypatch.setattr(counting, "_settle", lambda *given: settled.append(given) or settle(*given))
    assert_same_as_black_box(xk.Model(estimator, X), X[:16], budget=1)
    assert settled


@pytest.mark.parametrize("family", ["logistic", "forest"])
def test_an_unseen_number_in_an_encoded_column(mixed, family):
    model = xk.Model(pipeline(family, ["purpose", "age"]).fit(mixed.X, mixed.y), mixed.X)
    X = mixed.X[:12].assign(age=[99, 3, *mixed.X.age[2:12]])
    assert sweeps.can_sweep(model, model.rows(X)[1]).sum() == 10
    assert_same_as_black_box(model, X)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("family", ["logistic", "forest", "xgboost"])
def test_later_rows_are_scored_without_a_pass_over_the_reference(monkeypatch, family, classes):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"a": rng.normal(size=606), "b": rng.normal(size=606).astype("f4"), "c": rng.integers(0, 500, 606)}
    )
    y = pd.qcut(X.a + X.b + X.c / 200 + rng.normal(size=606) / 3, classes, labels=False)
    estimator = make_pipeline(StandardScaler(), FAMILIES[family][0]()).fit(X, y)
    model = xk.Model(estimator, X[6:])
    monkeypatch.setattr(unlike, "_MOST_KNOTS", 80 * 3 * classes**2)
    monkeypatch.setattr(exact, "_COUNTED_STEPS", 0)
    assert_same_as_black_box(model, X[:6], budget=1)
    monkeypatch.delattr(exact, "counted_scores")
    tried, of = [], flips.Flips.of
    monkeypatch.setattr(
        flips.Flips, "of", lambda self, m, rows, at, *rest: tried.append(len(at)) or of(self, m, rows, at, *rest)
    )
    xk.necessity_sufficiency(model, X[:1])
    assert sum(tried) < 60


def test_a_huge_marker_of_no_data_leaves_the_table_readable():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    X.loc[0, "a"] = -3.4e38
    forest = RandomForestClassifier(2, random_state=1).fit(X, np.arange(100) % 2)
    assert_same_as_black_box(xk.Model(forest, X), X[1:12], budget=1)


@pytest.mark.parametrize("count", [63, 64, 65, 129])
def test_rows_that_fill_their_packs_and_spill_over(count):
    rng = np.random.default_rng(count)
    X = pd.DataFrame(rng.integers(9, size=(200, 4)).astype(float), columns=list("abcd")).drop_duplicates()
    X = X.mask(rng.random(X.shape) < [0.2, 0, 0, 0]).assign(purpose=rng.choice(list("uvwxyz"), len(X)))
    model = xk.Model(pipeline("forest").fit(X, rng.integers(3, size=len(X))), X)
    assert_same_as_black_box(model, X[:count], budget=1)


@pytest.mark.parametrize("seed", [0, 4])
def test_huge_leaves_of_a_diverged_booster_drown_no_others(seed):
    X = pd.DataFrame(np.random.default_rng(seed).normal(size=(80, 3)), columns=list("abc"))
    booster = GradientBoostingClassifier(n_estimators=10, max_depth=1, learning_rate=1, random_state=0)
    model = xk.Model(booster.fit(X, pd.qcut(X.a + X.b, 9, labels=False)), X)
    assert np.abs(model.structure.form.value).max() > 1e15
    native = xk.Model(booster.predict, X, class_names=booster.classes_)
    found, expected = (xk.necessity_sufficiency(each, X[:20]) for each in (model, native))
    assert found.necessity.equals(expected.necessity) and found.sufficiency.equals(expected.sufficiency)


def test_deep_trees_in_blocks_and_processes(monkeypatch):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(300, 2)), columns=["a", "b"])
    model = xk.Model(RandomForestClassifier(6, random_state=0).fit(X, rng.integers(3, size=300)), X)
    monkeypatch.setattr(sweeps.trees, "_BLOCK_WALKS", 60)
    monkeypatch.setattr(flips, "_SWEEP_CELLS", 70)
    assert_same_as_black_box(model, X[:60], budget=1)


@pytest.mark.slow
@pytest.mark.parametrize("n_perturbations", [None, 20])
def test_worker_processes_give_the_same_scores(n_perturbations):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(6000, 25))).add_prefix("x")
    model = xk.Model(RandomForestClassifier(4, max_depth=5, random_state=0).fit(X, X.x0 + X.x1 > 0), X)
    serial, parallel = (xk.necessity_sufficiency(model, X, None, n_perturbations, n_jobs=n) for n in (None, 2))
    assert serial.necessity.equals(parallel.necessity) and serial.sufficiency.equals(parallel.sufficiency)


def test_a_large_linear_problem_needs_no_counterfactual_calls(monkeypatch):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(20_000, 4)), columns=list("abcd"))
    model = xk.Model(LogisticRegression().fit(X, X.a > 0), X)
    assert model.structure is not None
    calls, classify = [], model.classify
    monkeypatch.setattr(model, "classify", lambda Z: calls.append(len(Z)) or classify(Z))
    frame = xk.necessity_sufficiency(model, X, budget=1).to_frame()
    assert sum(calls) < 2 * len(X) + 100
    assert_allclose(frame[["necessity", "sufficiency"]], [[0.5, 1], [0, 0], [0, 0], [0, 0]], atol=0.01)
