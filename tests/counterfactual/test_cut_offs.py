"""Estimators that carry their own cut-off."""

import itertools

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, make_scorer
from sklearn.model_selection import FixedThresholdClassifier, TunedThresholdClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import xaikit as xk

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.integers(0, 8, (300, 3)), columns=["a", "b", "code"])
Y = np.where(X["a"] - X["b"] + 2 * (X["code"] % 2) + RANDOM.normal(0, 2, 300) > 3, "good", "bad")
EVERY = pd.DataFrame(itertools.product(range(8), repeat=3), columns=X.columns)


def votes():
    return RandomForestClassifier(10, random_state=0)  # which often tie with the cut-off


def encoded():
    return make_pipeline(make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough"), votes())


WRAPPED = [
    FixedThresholdClassifier(votes(), threshold=0.8),
    FixedThresholdClassifier(votes(), threshold=0.3, pos_label="bad"),
    FixedThresholdClassifier(FrozenEstimator(encoded().fit(X, Y)), threshold=0.2),
    make_pipeline(StandardScaler(), FixedThresholdClassifier(LogisticRegression(), threshold=0.75)),
    TunedThresholdClassifierCV(encoded(), cv=2),
    TunedThresholdClassifierCV(LogisticRegression(), scoring=make_scorer(f1_score, pos_label="bad")),
]


@pytest.mark.parametrize("estimator", WRAPPED)
def test_plans_are_the_cheapest_that_the_wrapper_accepts(estimator):
    model = xk.Model(estimator.fit(X, Y), X)
    classes = estimator.predict(EVERY)
    plans = xk.OrdCE(model, cost="uniform").explain_many(X[:25], gamma=0)
    for plan, x in zip(plans, X[:25].to_numpy(), strict=True):
        assert plan.status == "optimal"
        assert plan.distance == np.abs(EVERY[classes != plan.predicted] - x).sum(axis=1).min()


@pytest.mark.parametrize("estimator", WRAPPED)
def test_scores_are_those_of_the_wrappers_own_predictions(estimator):
    read, hidden = (xk.Model(own, X) for own in (estimator.fit(X, Y), lambda rows: estimator.predict(rows)))
    pd.testing.assert_frame_equal(*(xk.necessity_sufficiency(own, X[:25]).to_frame() for own in (read, hidden)))


@pytest.mark.parametrize("method", [xk.OrdCE, xk.PertCF])
def test_a_margin_counts_from_the_wrappers_cut_off(method):
    estimator = FixedThresholdClassifier(LogisticRegression(), threshold=0.25, pos_label="bad").fit(X, Y)
    plans = method(xk.Model(estimator, X)).explain_many(X[estimator.predict(X) == "bad"][:20], margin=0.1)
    assert len(plans.rows) == 20 and estimator.predict_proba(plans.rows)[:, 1].min() >= 0.85


def test_a_new_cut_off_asks_for_a_new_model():
    estimator = FixedThresholdClassifier(LogisticRegression(), threshold=0.25).fit(X, Y)
    ordce = xk.OrdCE(xk.Model(estimator, X))
    estimator.set_params(threshold=0.6)
    with pytest.raises(ValueError, match="Make a new Model"):
        ordce.explain(X.iloc[0])


def test_a_cut_off_on_raw_scores_is_left_to_the_wrapper():
    estimator = FixedThresholdClassifier(LogisticRegression(), threshold=0.9, response_method="decision_function")
    model = xk.Model(estimator.fit(X, Y), X)
    assert model.structure is None and model.cut_off is None


@pytest.mark.parametrize("cut", [0.8, 1.0])
@pytest.mark.parametrize("label", ["bad", "good"])
def test_a_tie_with_the_cut_off_goes_to_the_wrappers_positive_class(label, cut):
    estimator = FixedThresholdClassifier(votes(), threshold=cut, pos_label=label).fit(X, Y)
    model = xk.Model(estimator, X)
    assert (estimator.classes_[model.decide(estimator.predict_proba(EVERY))] == estimator.predict(EVERY)).all()
    assert len(xk.PertCF(model, "uniform").explain_many(X[estimator.predict(X) != label][:10]).rows) == 10


def test_a_subclass_with_its_own_rule_has_no_known_cut_off():
    class Lenient(FixedThresholdClassifier):
        def predict(self, X):
            return np.where(X["code"] > 6, "good", super().predict(X))

    assert xk.Model(Lenient(LogisticRegression(), threshold=0.9).fit(X, Y), X).cut_off is None
