import pickle
from copy import deepcopy
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import xaikit as xk
from xaikit.datasets.labelled_xgboost import LabelledXGBClassifier

X = pd.DataFrame({"a": np.arange(20), "b": np.tile([0.5, 1.5], 10)}, index=range(100, 120))
HIGH = (X["a"] > 9).to_numpy()
FITTED = LogisticRegression(alpha=20).fit(X, HIGH.astype(int))


@pytest.mark.parametrize("labels", [("car", "bike"), (1, 2), (-1, 1), (False, True)])
def test_predictions_are_the_estimators_labels(labels):
    estimator = LogisticRegression().fit(X, np.where(HIGH, labels[1], labels[0]))
    model = xk.Model(estimator, X)
    assert model.predict(X).tolist() == estimator.predict(X).tolist()
    assert [model.position(label) for label in sorted(labels)] == [0, 1]
    with pytest.raises(ValueError, match="Unknown class 7"):
        model.position(7)


def test_the_cut_off_is_inclusive_and_survives_copies():
    chance = FITTED.predict_proba(X)[:, 1]
    model = xk.Model(FITTED, X, class_names=["no", "yes"], threshold=chance[4])
    for copy in (model, model.with_schema(model.schema), pickle.loads(pickle.dumps(model))):
        assert copy.predict(X).tolist() == [0] * 4 + [1] * 16
        assert copy.position("yes") == 1


@pytest.mark.parametrize(
    ("estimator", "has_probabilities"),
    [
        (FITTED.predict_proba, True),
        (lambda rows: FITTED.predict_proba(rows)[:, 1], True),
        ((FITTED.predict, FITTED.predict_proba), True),
        (FITTED.predict, False),
        (LinearSVC(C=100).fit(X, HIGH.astype(int)), False),
        (LogisticRegression().fit(X.to_numpy(), HIGH.astype(int)), True),
        (LogisticRegression().fit(X[["b", "a"]], HIGH.astype(int)), True),
    ],
)
@pytest.mark.filterwarnings("error")
def test_each_kind_of_estimator(estimator, has_probabilities):
    model = xk.Model(estimator, X)
    assert model.predict(X).tolist() == HIGH.tolist()
    assert model.has_probabilities == has_probabilities
    assert model.predict_proba(X).argmax(axis=1).tolist() == HIGH.tolist()


@pytest.mark.parametrize("row", [X.iloc[3], X.iloc[[3], ::-1], {"b": 1.5, "a": 3}, [3, 1.5], np.array([3, 1.5])])
def test_each_form_of_a_row(row):
    assert xk.Model(FITTED, X).predict_proba(row).tolist() == FITTED.predict_proba(X.iloc[[3]]).tolist()


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (X.assign(a=0.5), "'a' has 0.5 in row 100, but the reference column holds whole numbers"),
        (X.assign(b=np.inf), "'b' has inf in row 100"),
        (X.assign(b="x"), "'b' holds numbers, but has 'x' in row 100"),
        (X.assign(b=X["b"].mask(X.index == 105)), "'b' is missing in row 105"),
        ([1, 2, 3], "rows of 2 values"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_bad_rows_are_located(rows, message):
    with pytest.raises(ValueError, match=message):
        xk.Model(FITTED, X).predict(rows)


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (LinearRegression().fit(X, X["a"]), {}, "is a regressor"),
        (LogisticRegression(), {}, "not fitted"),
        (XGBClassifier(n_estimators=1, n_jobs=1).fit(X, np.c_[HIGH, ~HIGH]), {}, "several outputs"),
        (LogisticRegression, {}, "not the class itself"),
        (XGBClassifier, {}, "not the class itself"),
        (XGBClassifier(), {}, "not fitted"),
        (make_pipeline(LGBMClassifier()), {}, "not fitted"),
        ("model.pkl", {}, "Can't predict with a str"),
        (lambda rows: rows["a"] * 0.3 - 2, {}, "not probabilities"),
        (lambda rows: ["no"] * len(rows), {}, "only the class 'no'"),
        (lambda rows: [0, 1], {}, "one result per row"),
        (FITTED.predict, {"threshold": 0.3}, "gives probabilities"),
        (FITTED, {"threshold": 30}, "from 0 to 1"),
        (FITTED, {"class_names": ["a", "a"]}, "a name each"),
    ],
)
def test_bad_models_are_named(estimator, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        xk.Model(estimator, X, **options)


def test_later_edits_of_the_callers_table_dont_reach_the_model():
    own = X.copy()
    model = xk.Model(FITTED, own)
    own.loc[100, "a"] = 99
    pd.testing.assert_frame_equal(model.reference, X)


def test_verify_refuses_a_wrong_class_a_broken_schema_and_a_stricter_model():
    model = xk.Model(FITTED, X)
    plan = xk.Counterfactual(model, 0, np.array([3, 1.5]), np.array([11, 1.5]), 0, 1, "feasible", "by hand", ("a",))
    assert xk.verify([plan, replace(plan, encoded_values=None)])
    assert not xk.verify([plan, replace(plan, encoded_values=np.array([5, 1.5]))])
    assert not xk.verify(replace(plan, encoded_values=np.array([25, 1.5])))
    assert not xk.verify(plan, model.with_schema(model.schema.replace("a", change="decrease")))
    assert not xk.verify(plan, model.with_schema(model.schema.require("a + b <= 12")))
    assert not xk.verify(plan, xk.Model(FITTED, X, threshold=0.95))
    assert xk.verify(plan, xk.Model(FITTED, X[["b", "a"]]))


SPACED = X.rename(columns={"a": "net income"})
LIGHTGBM = LGBMClassifier(n_estimators=3, min_child_samples=2, verbose=-1, n_jobs=1)


@pytest.mark.parametrize(
    "wrapper",
    [make_pipeline(LIGHTGBM), GridSearchCV(LIGHTGBM, {"max_depth": [2]}, cv=2), CalibratedClassifierCV(LIGHTGBM, cv=2)],
    ids=lambda wrapper: type(wrapper).__name__,
)
def test_wrapped_lightgbm_finds_a_column_with_a_space(wrapper):
    model = xk.Model(wrapper.fit(SPACED, HIGH), SPACED.iloc[:, ::-1])
    assert model.predict_proba(SPACED).tolist() == wrapper.predict_proba(SPACED).tolist()


@pytest.mark.parametrize("reference", [SPACED, SPACED.to_numpy()], ids=["table", "array"])
@pytest.mark.parametrize("kind", ["lightgbm", "gbtree", "gblinear"])
def test_a_native_booster_predicts_as_its_classifier(kind, reference):
    estimator = LIGHTGBM if kind == "lightgbm" else XGBClassifier(n_estimators=3, booster=kind, n_jobs=1)
    estimator.fit(SPACED, HIGH)
    model = xk.Model(estimator.booster_ if kind == "lightgbm" else estimator.get_booster(), reference)
    assert model.predict_proba(reference) == pytest.approx(estimator.predict_proba(SPACED), abs=1e-6)


@pytest.mark.parametrize("wrap", [lambda pipeline: pipeline, lambda pipeline: pipeline.predict_proba])
def test_a_model_refuses_to_explain_an_estimator_that_was_fitted_again(wrap):
    data = xk.load_dataset("iris")
    pipeline = make_pipeline(StandardScaler(), LogisticRegression()).fit(data.X, data.y)
    model = xk.Model(wrap(pipeline), data.X)
    copied = pickle.loads(pickle.dumps(model))
    before = xk.shap_attributions(model, data.X[:2]).values
    pipeline[0].fit(data.X)  # as when another pipeline shares the step; nothing changes
    pd.testing.assert_frame_equal(xk.shap_attributions(model, data.X[:2]).values, before)
    pipeline[-1].fit(pipeline[0].transform(data.X), 2 - data.y)
    with pytest.raises(ValueError, match="fitted again"):
        xk.shap_attributions(model, data.X[:2])
    with pytest.raises(ValueError, match="fitted again"):
        xk.shap_attributions(pickle.loads(pickle.dumps(model)), data.X[:2])  # as on a worker
    assert (model.predict(data.X) == pipeline.predict(data.X)).all()
    anew = xk.shap_attributions(model.with_schema(model.schema), data.X[:2]).values
    pd.testing.assert_frame_equal(anew, xk.shap_attributions(xk.Model(wrap(pipeline), data.X), data.X[:2]).values)
    pd.testing.assert_frame_equal(xk.shap_attributions(copied, data.X[:2]).values, before)


def test_the_classes_of_many_reference_rows_are_the_estimators():
    random = np.random.default_rng(0)
    X = random.normal(size=(110_000, 10))
    X[::50, 0] = np.nan
    forest = RandomForestClassifier(4, random_state=0).fit(X[:300], random.integers(3, size=300))  # votes often tie
    model = xk.Model(forest, X)
    assert model.structure is not None and (model.reference_classes == forest.predict(X)).all()


def test_other_constraints_share_the_reference_rows_and_leave_the_first_model_alone():
    model = xk.Model(FITTED, X)
    before = xk.OrdCE(model).explain(X.iloc[0]).to_frame()
    narrow = model.with_schema(model.schema.replace("a", bounds=(0, 3)).replace("b", change="fixed"))
    assert np.shares_memory(narrow.encoded_reference, model.encoded_reference)
    assert not xk.OrdCE(narrow).explain(X.iloc[0]).found and not xk.PertCF(narrow).explain(X.iloc[0]).found
    pd.testing.assert_frame_equal(xk.OrdCE(model).explain(X.iloc[0]).to_frame(), before)


@pytest.mark.parametrize("gap", [0.5, np.nan])
def test_a_wide_table_of_several_dtypes_comes_back_cell_for_cell(gap):
    cells = np.random.default_rng(0).integers(0, 2, (30, 60))
    X = pd.DataFrame(cells, index=[7, 3, 3] * 10, columns=np.arange(60)[::-1] * 2)
    X = X.astype(dict(zip(X, [bool, "float32", "uint8", float, "int64"] * 12, strict=True)))
    X.iloc[0, 1] = gap
    pd.testing.assert_frame_equal(xk.Model(lambda rows: rows[0], X).reference, X)


def test_the_reference_comes_back_cell_for_cell():
    X = pd.DataFrame({"term": ["12", "36", "12"], "count": pd.Series([1, None, 3], dtype=object), "x": [0.5, 1, 2]})
    X.index = [7, 7, 2]
    schema = xk.Schema.infer(X).replace("term", kind="integer")
    model = xk.Model(lambda rows: rows.x > 0.7, X, schema)
    assert model.reference.to_numpy().tolist() == X.to_numpy().tolist()
    pd.testing.assert_frame_equal(model.with_rows(np.array([2, 0, 0])).reference, X.iloc[[2, 0, 0]])
    assert model.with_schema(xk.Schema.infer(X)).schema["term"].levels == ("12", "36")


@pytest.mark.parametrize("filler", [0, np.nan])
def test_a_large_table_of_alternating_rows_keeps_its_fine_grid(filler):
    values = np.random.default_rng(0).lognormal(0, 3, 30_000)
    values[::2] = filler
    model = xk.Model(lambda rows: rows.v > 3, pd.DataFrame({"v": values}))
    assert 3 < xk.OrdCE(model).explain({"v": 0.1}).encoded_values[0] < 4


@pytest.mark.parametrize("copied", [lambda model: model, deepcopy])
def test_no_edit_reaches_the_reference_rows(copied):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    model = copied(xk.Model(lambda X: X.a > 0, X))
    before = X.to_numpy(copy=True)
    with pytest.raises(ValueError, match="read-only"):
        model.reference.loc[0, "a"] = 99.0
    StandardScaler(copy=False).fit_transform(model.reference)
    X.loc[0, "a"] = 99.0
    assert (model.encoded_reference == before).all() and (model.reference == before).all(axis=None)


def test_lime_follows_a_function_that_has_changed():
    X, cut = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)), columns=["a", "b"]), [1.0]
    model, row = xk.Model(lambda X: X.a > cut[0], X), X.iloc[[X.a.argmax()]]
    before = xk.lime_attributions(model, row).values
    cut[0] = 2.0
    after = xk.lime_attributions(model, row).values
    assert after.equals(xk.lime_attributions(xk.Model(model.estimator, X), row).values) and not after.equals(before)


def test_a_new_fit_is_noticed_though_it_agrees_on_every_reference_row():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(200, 3)), random.integers(2, size=200)
    forest = RandomForestClassifier(1, bootstrap=False, random_state=0).fit(X, y)
    model = xk.Model(forest, X)
    assert (forest.set_params(random_state=1).fit(X, y).predict(X) == y).all()
    with pytest.raises(ValueError, match="fitted again"):
        xk.shap_attributions(model, X[:1])


def test_labels_that_count_from_one_are_not_taken_for_positions():
    estimator = LogisticRegression().fit(X, np.digitize(X["a"], [7, 14]) + 1)
    pair, low = (estimator.predict, estimator.predict_proba), X[:10]
    with pytest.raises(ValueError, match="predicts only 1, 2 for the reference rows"):
        xk.Model(pair, low)
    assert xk.Model(pair, low, class_names=[1, 2, 3]).predict(X).tolist() == estimator.predict(X).tolist()


def test_a_pipeline_that_refuses_mixtures_of_its_rows():
    table = X.assign(b=X.a - 0.5)
    pipeline = make_pipeline(FunctionTransformer(lambda X: np.log(X[["a"]].sub(X.b, axis=0))), LogisticRegression())
    model = xk.Model(pipeline.fit(table, HIGH), table)
    assert model.notices_refit and (model.predict(table) == pipeline.predict(table)).all()


def test_a_pair_with_a_cut_off_that_no_reference_row_passes():
    pair = (lambda X: np.zeros(len(X), dtype=int), lambda X: np.full(len(X), 0.7))
    assert xk.Model(pair, X).classes == (0, 1)


def test_rows_that_an_encoder_widens_are_predicted_fewer_at_a_time(monkeypatch):
    X, sizes = pd.DataFrame({"zip": np.resize(np.arange(500).astype(str), 9000)}), []
    pipeline = make_pipeline(OneHotEncoder(), LogisticRegression()).fit(X, y := X.zip < "3")
    monkeypatch.setattr("xaikit.model._CHUNK_CELLS", 300_000)
    monkeypatch.setattr(pipeline[-1], "predict", lambda Z, own=pipeline[-1].predict: sizes.append(Z.shape[0]) or own(Z))
    assert np.array_equal(xk.Model(pipeline, X).predict(X), y) and max(sizes) == 3000


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes")])
def test_two_classes_under_xgboosts_objective_for_many(labels):
    y = np.take(labels, HIGH.astype(int))
    kind = XGBClassifier if labels == (0, 1) else LabelledXGBClassifier
    estimator = kind(objective="multi:softprob", num_class=2, n_estimators=3, n_jobs=1).fit(X, y)
    model = xk.Model(estimator, X)
    assert model.predict(X).tolist() == y.tolist()
    estimator.fit(X, y[::-1])
    with pytest.raises(ValueError, match="fitted again"):
        model.rows(X)
