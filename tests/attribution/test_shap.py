import itertools
import math

import numpy as np
import pandas as pd
import pytest
import shap
from lightgbm import LGBMClassifier
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import xaikit as xk

FAMILIES = {
    "logistic": LogisticRegression,
    "forest": lambda: RandomForestClassifier(8, max_depth=6, random_state=0),
    "extra trees": lambda: ExtraTreesClassifier(5, max_depth=6, random_state=0),
    "boosting": lambda: GradientBoostingClassifier(n_estimators=8, learning_rate=0.5, random_state=0),
    "histograms": lambda: HistGradientBoostingClassifier(max_iter=6, learning_rate=0.5),
    "xgboost": lambda: XGBClassifier(n_estimators=6, n_jobs=1),
    "lightgbm": lambda: LGBMClassifier(n_estimators=6, learning_rate=0.5, n_jobs=1, verbose=-1),
    "naive Bayes": GaussianNB,
}


def by_definition(model, X):
    """Shapley's formula on the estimator's own probabilities, against all reference rows: rows x features x classes."""
    background, d = model.reference, X.shape[1]
    subsets = [frozenset(s) for size in range(d + 1) for s in itertools.combinations(range(d), size)]
    values = np.zeros((len(X), d, len(model.classes)))
    for i in range(len(X)):
        mixed = pd.concat([background.assign(**{X.columns[j]: X.iloc[i, j] for j in s}) for s in subsets])
        outputs = model.estimator.predict_proba(mixed).reshape(len(subsets), len(background), -1).mean(axis=1)
        worth = dict(zip(subsets, outputs, strict=True))
        for s, j in itertools.product(subsets, range(d)):
            if j not in s:
                values[i, j] += (worth[s | {j}] - worth[s]) / (d * math.comb(d - 1, len(s)))
    return values


def all_classes(model, X, **settings):
    return np.stack([xk.shap_attributions(model, X, label, **settings).values for label in model.classes], axis=2)


@pytest.mark.parametrize("family", FAMILIES)
def test_three_rows_features_and_classes_match_the_definition(family):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(130, 3)), columns=list("abc"))
    y = np.digitize(X["a"] + X["b"] * X["c"], [-0.5, 0.5])
    model = xk.Model(FAMILIES[family]().fit(X, y), X)
    values = all_classes(model, X[:3], background_size=130)
    np.testing.assert_allclose(values, by_definition(model, X[:3]), atol=1e-6)


@pytest.mark.parametrize("labels", [(0, 1), (0, 1, 2)])
@pytest.mark.parametrize("family", ["logistic", "forest", "boosting", "xgboost", "lightgbm"])
def test_quick_walks_equal_the_estimators_own_behind_a_pipeline(piped, family, labels):
    model = piped(FAMILIES[family](), labels)
    X = model.reference[:8]
    assert model.structure is not None and X["income"].isna().any()
    quick, native = (xk.shap_attributions(model, X, n_samples=20, engine=e) for e in ("auto", "permutation"))
    assert quick.exact == (family == "forest") and list(quick.values) == list(X)
    expected = xk.shap_attributions(model, X, engine="exact") if quick.exact else native
    np.testing.assert_allclose(quick.values, expected.values, atol=1e-6)
    np.testing.assert_allclose(quick.values.sum(axis=1) + quick.base_values, model.predict_proba(X).max(1), atol=1e-6)
    np.testing.assert_allclose(quick.values, xk.shap_attributions(model, X, engine="exact").values, atol=0.025)


def test_more_orders_converge_on_the_definition(piped):
    model = piped(FAMILIES["boosting"]())
    model = xk.Model(model.estimator, model.reference[:30])
    X = model.reference[:2]
    truth = by_definition(model, X)
    few, many = (np.abs(all_classes(model, X, n_samples=n, engine="permutation") - truth).max() for n in (10, 200))
    assert many < min(few / 2, 0.004)
    np.testing.assert_allclose(all_classes(model, X), truth, atol=1e-12)


@pytest.mark.parametrize("labels", [(-1, 1), ("car", "truck", "bike")])
def test_tree_shap_reads_raw_columns_behind_a_pipeline(piped, labels):
    model = piped(FAMILIES["forest"](), labels, drop=["purpose"])
    model = xk.Model(model.estimator, model.reference[:40])
    X = model.reference[:3]
    assert "TreeSHAP" in xk.shap_attributions(model, X).details
    np.testing.assert_allclose(all_classes(model, X), by_definition(model, X), atol=1e-6)


def test_tree_shap_keeps_missing_values_and_values_next_to_a_split():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"income": rng.normal(1e7, 1e3, 80), "rate": rng.normal(1e-4, 1e-5, 80)})
    y = (X["income"] > 1e7) ^ (X["rate"] > 1e-4)
    X.loc[::5, "rate"], y[::5] = np.nan, True
    model = xk.Model(DecisionTreeClassifier(random_state=0).fit(X, y), X)
    splits = model.structure.form.threshold[model.structure.form.feature == 0][:2]
    rows = X[:6].assign(income=np.concatenate([splits, np.nextafter(splits, np.inf), np.nextafter(splits, 0)]))
    assert "TreeSHAP" in xk.shap_attributions(model, rows).details
    np.testing.assert_allclose(all_classes(model, rows), by_definition(model, rows), atol=1e-6)


def test_a_very_large_tree_is_still_right():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(40_000, 2)), columns=["a", "b"])
    tree = ExtraTreesClassifier(1, random_state=0).fit(X, rng.integers(2, size=len(X)))
    assert tree.estimators_[0].tree_.node_count > 2**15
    model = xk.Model(tree, X[:20])
    np.testing.assert_allclose(all_classes(model, X[20:23]), by_definition(model, X[20:23]), atol=1e-9)


@pytest.mark.parametrize("size", [1, 63, 64, 65, 200])
def test_tree_shap_matches_shaps_for_any_size_of_background(size):
    rng = np.random.default_rng(size)
    X = rng.integers(9, size=(300, 12)).astype(float)
    forest = RandomForestClassifier(5, random_state=0).fit(X, rng.integers(3, size=len(X)))
    masker = shap.maskers.Independent(X[:size], max_samples=size)
    expected = shap.TreeExplainer(forest, masker).shap_values(X[-9:], check_additivity=False)
    ours = all_classes(xk.Model(forest, X[:size]), X[-9:], background_size=size)
    np.testing.assert_allclose(ours, expected, atol=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_matches_shaps_exact_explainer_on_the_model_itself(family):
    data = xk.load_dataset("wine")
    X = data.X.iloc[:, :8].astype(float)
    estimator = FAMILIES[family]().fit(X.to_numpy(), pd.factorize(data.y)[0])
    background, rows = X.to_numpy()[::3], X.to_numpy()[1::40]
    expected = shap.ExactExplainer(estimator.predict_proba, background)(rows).values
    model = xk.Model(estimator, background)
    np.testing.assert_allclose(all_classes(model, rows, engine="exact"), expected, atol=1e-6)
    tolerance = 1e-6 if xk.shap_attributions(model, rows).exact else 0.02
    np.testing.assert_allclose(all_classes(model, rows), expected, atol=tolerance)


@pytest.mark.parametrize("engine", ["auto", "kernel"])
def test_thirty_features_of_any_size_get_their_closed_form(engine):
    rng = np.random.default_rng(0)
    units = np.logspace(-12, 7, 30)
    X, slopes = pd.DataFrame(rng.uniform(size=(10, 30)) * units), rng.uniform(0.01, 0.03, 30) / units
    values = xk.shap_attributions(xk.Model(lambda X: X.to_numpy() @ slopes, X), X[:2], 1, engine=engine).values
    np.testing.assert_allclose(values, (X[:2] - X.mean()) * slopes, atol=1e-10)


@pytest.mark.parametrize("d", [11, 12, 30])
def test_a_black_box_is_as_accurate_as_by_kernel_shap_from_no_more_predictions(d):
    data, asked = xk.load_dataset("breast_cancer"), []
    X = data.X.to_numpy()[:, :d]
    estimator, background, rows = GaussianNB().fit(X, data.y), X[::12], X[5::100]

    def predict(table):
        asked.append(len(table))
        return estimator.predict_proba(np.asarray(table))

    model = xk.Model(predict, background)
    truth = xk.shap_attributions(model, rows, 1, seed=1, n_samples=5000).values
    asked.clear()
    ours, our_cost = xk.shap_attributions(model, rows, 1).values, sum(asked)
    np.random.seed(0)
    theirs = shap.KernelExplainer(predict, background).shap_values(rows, l1_reg=False, silent=True)[..., 1]
    assert np.linalg.norm(ours - truth) <= np.linalg.norm(theirs - truth) + 1e-9
    assert our_cost < {11: 1.01, 12: 0.5, 30: 0.25}[d] * (sum(asked) - our_cost)


def test_a_number_read_as_a_category_may_have_an_unseen_value():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"code": rng.choice([1, 2, 4, 7], 200), "a": rng.normal(size=200), "b": rng.normal(size=200)})
    estimator = HistGradientBoostingClassifier(max_iter=5, categorical_features=["code"])
    model = xk.Model(estimator.fit(X, X["code"].isin([1, 4]) ^ (X["a"] > 1)), X)
    rows = X[:2].assign(code=[3, 4])
    quick, native = (xk.shap_attributions(model, rows, n_samples=2, engine=e).values for e in ("auto", "permutation"))
    np.testing.assert_allclose(quick, native, atol=1e-9)


def test_importance_is_the_mean_absolute_value_per_class(piped):
    model = piped(LogisticRegression(), ("car", "truck", "bike"))
    X = model.reference[:10]
    importance = xk.shap_importance(model, X)
    for label in model.classes:
        expected = xk.shap_attributions(model, X, label, background_size=32).importance
        np.testing.assert_allclose(importance.loc[label], expected)
    assert (importance > 0).all().all()


def test_bad_budgets_are_named():
    X = np.random.default_rng(0).uniform(size=(5, 20))
    model = xk.Model(lambda X: X.mean(axis=1), X)
    with pytest.raises(ValueError, match="at most 16 features"):
        xk.shap_attributions(model, X, engine="exact")
    with pytest.raises(ValueError, match="n_samples must be a whole number of at least 80"):
        xk.shap_attributions(model, X, engine="kernel", n_samples=10)
    with pytest.raises(ValueError, match="background_size"):
        xk.shap_attributions(model, X, background_size=0)


def test_a_row_with_a_gap_leaves_the_other_rows_of_its_batch_exact():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 7)).astype("f4")).add_prefix("x")
    X["loans"] = np.arange(200, dtype=np.int8) % 5
    forest = make_pipeline(StandardScaler(), FAMILIES["forest"]()).fit(X, X.x0 + X.x1 * X.x2 + X.loans > 2)
    model, rows = xk.Model(forest, X), X[:4].assign(loans=[np.nan, 1, 2, 3])
    batch, gap, others = (xk.shap_attributions(model, part) for part in (rows, rows[:1], rows[1:]))
    assert others.exact and not gap.exact and not batch.exact
    np.testing.assert_allclose(batch.values, pd.concat([gap.values, others.values]), atol=1e-12)
