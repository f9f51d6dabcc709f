"""What Model refuses, since its own copy of the rows or its own batches would change the estimator's answers."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

import xaikit as xk

RANDOM = np.random.default_rng(0)
X = pd.DataFrame({"job": RANDOM.choice(list("abc"), 200), "pay": RANDOM.normal(size=200)}, index=range(500, 700))
y = (X.job == "b") ^ (X.pay > 1)


def behind(step, table=X):
    return make_pipeline(FunctionTransformer(step), RandomForestClassifier(5, random_state=0)).fit(table, y)


def one_hot(column):
    return make_pipeline(OneHotEncoder(handle_unknown="ignore"), LogisticRegression()).fit(column, y)


@pytest.mark.parametrize(
    "step",
    [
        lambda X: X.assign(job=X.job.astype("category").cat.codes),
        lambda X: pd.get_dummies(X, drop_first=True).reindex(columns=["pay", "job_b", "job_c"], fill_value=False),
        pd.get_dummies,
        lambda X: X[["pay"]].rank(pct=True),
    ],
)
def test_a_step_that_depends_on_its_batch_is_refused(step):
    estimator = behind(step)
    for wrapped in [estimator] if step is pd.get_dummies else [estimator, lambda rows: estimator.predict(rows)]:
        with pytest.raises(ValueError, match="depends on the rows that it gets with it"):
            xk.Model(wrapped, X)


@pytest.mark.parametrize("remainder", [False, True])
def test_such_a_step_is_found_inside_a_wrapper(remainder):
    ranks, dummies = FunctionTransformer(lambda X: X.rank(pct=True)), (OneHotEncoder(), ["job"])
    steps = make_column_transformer(dummies, *[(ranks, ["pay"])] * (not remainder))
    steps.set_params(remainder=ranks if remainder else "drop")
    estimator = CalibratedClassifierCV(make_pipeline(steps, LogisticRegression()), cv=2).fit(X, X.pay > 0)
    with pytest.raises(ValueError, match="depends on the rows that it gets with it"):
        xk.Model(estimator, X)


def test_a_step_that_only_needs_two_rows_is_taken():
    estimator = behind(lambda X: X[["pay"]] if len(X) > 1 else X.pay)
    np.testing.assert_array_equal(xk.Model(estimator, X).predict_proba(X), estimator.predict_proba(X))


def test_a_step_that_treats_each_row_alone_is_taken():
    estimator = behind(lambda X: X.assign(job=X.job.map({"a": 0, "b": 1, "c": 2})))
    np.testing.assert_array_equal(xk.Model(estimator, X).predict_proba(X), estimator.predict_proba(X))


def test_a_function_that_answers_at_random_is_not_blamed_on_its_batch():
    random = np.random.default_rng(0)
    for spread in np.geomspace(0.001, 0.3, 30):
        noisy = partial(random.normal, scale=spread)
        assert xk.Model(lambda X, noisy=noisy: noisy(X.pay.clip(0.4, 0.6)).clip(0, 1), X).classes == (0, 1)
        assert xk.Model(lambda X, noisy=noisy: noisy(X.pay) > 0, X).classes == (False, True)


@pytest.mark.parametrize("index", [pd.RangeIndex(200), X.index])
def test_a_step_may_count_on_row_labels_from_0(index):
    def step(rows):
        return pd.concat([rows[["pay"]], pd.DataFrame({"b": rows.job.to_numpy() == "b"})], axis=1).astype(float)

    estimator = behind(step, X.reset_index(drop=True))
    expected = estimator.predict_proba(X.reset_index(drop=True))
    np.testing.assert_array_equal(xk.Model(estimator, X.set_axis(index)).predict_proba(X), expected)


def test_class_names_that_swap_the_labels_are_refused():
    with pytest.raises(ValueError, match="in another order"):
        xk.Model(LogisticRegression().fit(X[["pay"]], y), X[["pay"]], class_names=[True, False])


def test_a_step_that_reads_the_row_labels_is_refused():
    with pytest.raises(ValueError, match="row labels"):
        xk.Model(behind(lambda X: X[["pay"]].join(y.rename("known")).fillna(False).astype(float)), X)


def test_a_cell_that_comes_back_changed_is_named():
    digits = X[["job"]].replace({"a": "1", "b": "2", "c": "3"})
    with pytest.raises(ValueError, match=r"column 'job', '\d' comes back as '\d\.0'"):
        xk.Model(one_hot(digits), digits, xk.Schema.infer(digits).replace("job", kind="integer"))
    gappy = X[["job"]].astype(object).mask(X.job == "b")
    estimator = one_hot(gappy)
    gappy.iloc[gappy.job.isna().argmax(), 0] = None
    with pytest.raises(ValueError, match="nan comes back as None"):
        xk.Model(estimator, gappy)


def test_numbers_in_text_reach_a_function_as_the_numbers_that_they_are_declared():
    table = pd.DataFrame({"years": pd.Series(["1", "3", "10"], dtype=object)})
    model = xk.Model(lambda X: X["years"] > 2, table, xk.Schema.infer(table).replace("years", kind="integer"))
    assert model.predict(table).tolist() == [False, True, True]


def test_a_category_that_is_declared_a_number_takes_only_its_levels():
    table = pd.DataFrame({"years": pd.Categorical([1, 3, 10] * 5)})
    schema = xk.Schema.infer(table).replace("years", kind="integer")
    model = xk.Model(lambda X: ~(X["years"].astype(float) <= 3), table, schema)
    assert xk.OrdCE(model).explain(table[:1]).values["years"] == 10


def test_gaps_in_whole_numbers_cost_a_plain_forest_no_further_calls(monkeypatch):
    table, calls = pd.DataFrame(np.random.default_rng(0).integers(0, 9, (200, 4))), []
    forest = RandomForestClassifier(2, random_state=0).fit(table, y)
    model, native = xk.Model(forest, table), forest.predict_proba
    monkeypatch.setattr(forest, "predict_proba", lambda X: calls.append(X) or native(X))
    np.testing.assert_array_equal(model.predict_proba(table.mask(table == 0)), native(table.mask(table == 0)))
    assert len(calls) == 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("edited", ["scaler", "network"])
def test_an_edit_deep_inside_a_pipeline_is_noticed(edited):
    columns = make_column_transformer((StandardScaler(), ["pay"]))
    pipeline = make_pipeline(columns, MLPClassifier(4, max_iter=20, random_state=0)).fit(X, y)
    model = xk.Model(pipeline, X)
    (columns.transformers_[0][1].mean_ if edited == "scaler" else pipeline[-1].intercepts_[-1])[:] += 2
    with pytest.raises(ValueError, match="Make a new Model"):
        xk.lime_attributions(model, X[:1])
