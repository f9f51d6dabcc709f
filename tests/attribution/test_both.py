"""What must hold for LIME and SHAP alike."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from joblib import parallel_config
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import xaikit as xk

EXPLAINERS = {
    "batched": partial(xk.lime_attributions, n_samples=200),
    "lime": partial(xk.lime_attributions, n_samples=100, engine="lime"),
    "auto": partial(xk.shap_attributions, background_size=10, n_samples=10),
    "kernel": partial(xk.shap_attributions, background_size=5, n_samples=120, engine="kernel"),
}
each = pytest.mark.parametrize("explain", EXPLAINERS.values(), ids=EXPLAINERS)


@pytest.fixture(scope="module")
def wide():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 30))).add_prefix("f")
    return xk.Model(LogisticRegression().fit(X, np.where(X.sum(axis=1) > 0, 2, 1)), X)


@each
def test_no_feature_is_cut_and_a_row_gets_the_same_alone(explain, wide):
    X = wide.reference[:34]
    np.random.seed(5)
    together = explain(wide, X, None, 3).values
    assert np.random.random() == np.random.RandomState(5).random()
    assert (together != 0).sum(axis=1).min() == 30
    np.testing.assert_allclose(explain(wide, X.iloc[33], None, 3).values, together[33:], atol=1e-12)
    assert not np.allclose(explain(wide, X.iloc[33], None, 4).values, together[33:])


@pytest.mark.parametrize(
    "backend", ["threading", *(pytest.param(name, marks=pytest.mark.slow) for name in ("loky", "multiprocessing"))]
)
@each
def test_more_workers_give_the_same(explain, wide, backend):
    X = wide.reference[:34]
    with parallel_config(backend):
        np.testing.assert_allclose(explain(wide, X, n_jobs=2).values, explain(wide, X).values, atol=1e-12)


@each
def test_each_row_is_explained_for_its_class_under_the_cut_off(explain, wide):
    model, X = xk.Model(wide.estimator, wide.reference, threshold=0.02), wide.reference[:8]
    own, one = explain(model, X), explain(model, X, 1)
    expected = np.where(wide.estimator.predict_proba(X)[:, 1] >= 0.02, 2, 1)
    assert set(expected) == {1, 2} and (expected != wide.predict(X)).any()
    assert list(own.classes) == list(expected) and own.target is None
    assert set(one.classes) == {1} and (one.target, one.scale) == (1, "probability")
    np.testing.assert_allclose(own.values, one.values.mul(np.where(expected == 1, 1, -1), axis=0), atol=1e-9)


@each
def test_one_value_per_raw_column_whatever_their_order(explain, piped):
    model = piped(RandomForestClassifier(3, random_state=0), ("car", "truck", "bike"))
    X = model.reference[:2].set_axis(["ann", "bo"])
    before = X.copy()
    result = explain(model, X, "truck")
    assert list(result.values) == list(X) and list(result.values.index) == ["ann", "bo"]
    pd.testing.assert_frame_equal(explain(model, X.iloc[:, ::-1], "truck").values, result.values)
    pd.testing.assert_frame_equal(X, before)


@each
def test_the_estimator_sees_its_dtypes_and_one_dummy_at_most(explain):
    rng = np.random.default_rng(0)
    X = pd.get_dummies(pd.DataFrame({"job": rng.choice(list("abc"), 60)}), drop_first=True).assign(
        count=pd.array([None, *rng.integers(9, size=59)], dtype="Int64"),
        kind=pd.Categorical(rng.choice(["u", "v"], 60)),
        town=pd.array(rng.choice(["x", "y"], 60), dtype="string"),
    )

    def predict(rows):
        assert rows.dtypes.equals(X.dtypes) and not (rows["job_b"] & rows["job_c"]).any()
        return 0.2 + 0.6 * rows["job_b"]

    model = xk.Model(predict, X, xk.Schema.infer(X, one_hot={"job": ["job_b", "job_c"]}))
    importance = explain(model, X[X["job_b"]][:2]).importance
    assert list(importance.index) == ["job", "count", "kind", "town"] and importance.idxmax() == "job"


@each
def test_a_constant_model_gets_zeros_even_far_from_the_data(explain, wide):
    model = xk.Model(lambda X: np.full(len(X), 0.3), wide.reference)
    np.testing.assert_allclose(explain(model, wide.reference[:2] * 1e9).values, 0, atol=1e-12)


@each
def test_bad_input_is_named(explain, wide):
    X = wide.reference[:2]
    with pytest.raises(ValueError, match="Unknown class 0"):
        explain(wide, X, 0)
    with pytest.raises(ValueError, match="'f3' is missing in row 0"):
        explain(wide, X.assign(f3=np.nan))
    with pytest.raises(ValueError, match="no rows"):
        explain(wide, X[:0])
    with pytest.raises(TypeError, match="Expected a Model"):
        explain(wide.estimator, X)
