import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression

import xaikit as xk
from xaikit.counterfactual.pertcf.leaves import leaf_sets
from xaikit.counterfactual.pertcf.pool import new_pool


@pytest.fixture(scope="module")
def credit():
    model, _, test = xk.prepare("german_credit", "gradient_boosting", hyperparameters={"n_estimators": 60})
    return xk.PertCF(model), test.X[:30]


def mean_distance(results):
    return np.mean([result.distance for result in results])


def same(first, second):
    return all(np.array_equal(a.encoded_values, b.encoded_values) for a, b in zip(first, second, strict=True))


def test_is_valid_and_far_closer_than_the_published_search(credit):
    pertcf, X = credit
    refined, published = pertcf.explain_many(X), pertcf.explain_many(X, refine=False)
    estimator = pertcf.model.estimator
    for results in (refined, published):
        assert (estimator.predict(results.rows) != estimator.predict(X)).all()
    assert mean_distance(refined) < mean_distance(published) / 2.5


def test_coef_and_num_iter_have_a_visible_effect(credit):
    pertcf, X = credit
    default = mean_distance(pertcf.explain_many(X))
    assert mean_distance(pertcf.explain_many(X, coef=1)) > 1.1 * default
    assert mean_distance(pertcf.explain_many(X, num_iter=1)) > 1.03 * default
    assert not same(pertcf.explain_many(X, coef=2), pertcf.explain_many(X, coef=50))


def test_default_answers_survive_noise_better_than_the_nearest_ones():
    model, train, test = xk.prepare("iris", "logistic")
    model = xk.Model(model.estimator, train.X + 1e-4 / 3)  # steps of a whole millimetre would leave room by themselves
    pertcf = xk.PertCF(model, "uniform")
    firm, nearest = pertcf.explain_many(test.X), pertcf.explain_many(test.X, noise=0, coef=100)
    assert xk.metrics.survival(model, test.X, firm).mean() > 0.9
    assert xk.metrics.survival(model, test.X, nearest).mean() < 0.8
    assert mean_distance(nearest) < mean_distance(firm)


@pytest.mark.parametrize("refine", [True, False])
def test_margin(credit, refine):
    pertcf, X = credit
    results = pertcf.explain_many(X[:8], margin=0.1, refine=refine)
    probabilities = pertcf.model.estimator.predict_proba(results.rows)[range(8), [r.target for r in results]]
    assert probabilities.min() >= 0.6
    assert probabilities == pytest.approx([result.probability_after for result in results])


def test_change_cost_trades_distance_for_fewer_changes(credit):
    pertcf, X = credit
    free, dear = (pertcf.explain_many(X, change_cost=cost).to_frame() for cost in (0, 1))
    assert dear["n_changes"].mean() < free["n_changes"].mean()
    assert dear["distance"].mean() > free["distance"].mean()


@pytest.mark.parametrize("refine", [True, False])
def test_same_alone_in_a_batch_and_after_pickling(credit, refine):
    pertcf, X = credit
    batch = pertcf.explain_many(X[:8], refine=refine)
    assert same(batch, [pertcf.explain(X.iloc[i], refine=refine) for i in range(8)])
    assert same(batch[::-1], pickle.loads(pickle.dumps(pertcf)).explain_many(X[:8][::-1], refine=refine))


@pytest.mark.slow
def test_same_in_other_processes(credit):
    pertcf, X = credit[0], credit[0].model.reference[:130]
    assert same(pertcf.explain_many(X), pertcf.explain_many(X, n_jobs=2))


def test_a_batch_shares_its_model_calls():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 4)))
    calls = []

    def predict(rows):
        calls.append(len(rows))
        return 1 / (1 + np.exp(4 - 2 * rows.sum(axis=1)))

    pertcf = xk.PertCF(xk.Model(predict, X), "uniform")
    calls.clear()
    assert len(pertcf.explain_many(X[:50]).rows) == 50
    assert len(calls) <= 2 * 10 + 5


def test_a_readable_model_is_called_only_to_confirm(credit, monkeypatch):
    pertcf, X = credit
    calls, call = [], xk.Model._call
    monkeypatch.setattr(xk.Model, "_call", lambda *arguments: calls.append(1) or call(*arguments))
    pertcf.explain_many(X)
    assert len(calls) == 1


def test_searches_again_where_the_estimator_disagrees_with_its_probabilities():
    X = pd.DataFrame({"a": [0.05, 0.15, 0.85, 0.95]})
    model = xk.Model((lambda X: (X["a"] > 0.7).astype(int), lambda X: X["a"]), X)
    assert 0.7 < xk.PertCF(model, "uniform").explain([0.15]).values["a"] < 0.73


def test_is_near_the_closed_form_optimum_of_a_linear_model():
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.random((300, 6))).add_prefix("x")
    estimator = LogisticRegression(alpha=0.01).fit(X, X @ np.array([3, -2, 1.5, 1, -0.5, 0.2]) > 1.6)
    results = xk.PertCF(xk.Model(estimator, X), "uniform").explain_many(X[:30], noise=0, change_cost=0, coef=100)
    # A fractional knapsack: use up the features in the order of their effect per share of range.
    slopes, ranges, optima = estimator.coef_[0], (X.max() - X.min()).to_numpy(), []
    for x, score in zip(X[:30].to_numpy(), estimator.decision_function(X[:30]), strict=True):
        room = np.where(slopes * score < 0, X.max() - x, x - X.min())
        need, cost = abs(score), 0
        for j in np.argsort(-np.abs(slopes) * ranges):
            move = min(room[j], need / abs(slopes[j]))
            need, cost = need - move * abs(slopes[j]), cost + move / ranges[j] / 6
        optima.append(cost)
    assert all(result.distance >= optimum - 1e-12 for result, optimum in zip(results, optima, strict=True))
    assert mean_distance(results) < 1.05 * np.mean(optima)


def test_is_near_the_brute_force_optimum_over_three_classes():
    grid = pd.DataFrame(itertools.product(range(7), repeat=4), columns=list("abcd"))
    X = grid.sample(300, random_state=0)
    estimator = RandomForestClassifier(15, random_state=0).fit(X, np.digitize(X.a * X.b + 3 * X.c - X.d, [8, 20]))
    table = pd.DataFrame(np.random.default_rng(0).dirichlet([3] * 4, 3), columns=X.columns)
    results = xk.PertCF(xk.Model(estimator, X), table).explain_many(X[:40], change_cost=0, coef=100)
    classes, optima = estimator.predict(grid), []
    for result in results:
        distances = (np.abs(grid - result.original).to_numpy() / 6 * table.to_numpy()[classes]).sum(axis=1)
        optima.append(distances[classes != result.predicted].min())
    assert np.isclose([result.distance for result in results], optima).mean() >= 0.9
    assert mean_distance(results) < 1.03 * np.mean(optima)


def test_diverse_answers_rely_on_different_features(credit):
    pertcf, X = credit
    answers = pertcf.explain_diverse(X.iloc[0], 3)
    assert len({answer.order for answer in answers}) == 3
    assert same(answers[:1], [pertcf.explain(X.iloc[0])])
    assert xk.verify(answers)


def test_diverse_answers_end_when_the_ways_do():
    X = pd.DataFrame(np.random.default_rng(0).random((50, 3)), columns=list("abc"))
    pertcf = xk.PertCF(xk.Model(lambda X: (X["a"] > 0.6) | (X["b"] > 0.8), X), "uniform")
    assert [answer.order for answer in pertcf.explain_diverse([0.3, 0.3, 0.3], 5)] == [("a",), ("b",)]


@pytest.mark.parametrize(
    ("estimator", "missing"),
    [(RandomForestClassifier(5, random_state=0), 0.1), (GradientBoostingClassifier(n_estimators=9), 0)],
)
def test_leaf_sets_equal_the_estimator_on_and_beside_its_splits(estimator, missing):
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 9, (400, 4)).astype(float), columns=list("abcd"))
    y = (X.sum(axis=1) + random.integers(0, 6, 400)) // 8
    X = X.mask(random.random(X.shape) < missing)
    model = xk.Model(estimator.fit(X, y), X, xk.Schema.infer(X, categorical=["d"]))
    Z = model.encoded_reference + random.choice([0, 0.5, 0.5001, -20], X.shape) * [1, 1, 1, 0]
    outputs = leaf_sets(model.structure.form, 4).outputs(Z)
    if model.structure.link == "softmax":
        outputs = np.exp(outputs) / np.exp(outputs).sum(axis=1, keepdims=True)
    assert outputs == pytest.approx(estimator.predict_proba(model.encoding.decode(Z)), abs=1e-8)


def test_no_answer_depends_on_what_the_memory_held_before(credit, monkeypatch):
    pertcf, X = credit

    def answers_with(junk):
        def soiled(*arguments):
            pool = new_pool(*arguments)
            for array in (pool.points, pool.cost, pool.odds, pool.reached, pool.survival, pool.expanded):
                array[:] = junk
            return pool

        monkeypatch.setattr("xaikit.counterfactual.pertcf.refined.new_pool", soiled)
        return [result.encoded_path.tolist() for result in pertcf.explain_many(X)]

    assert answers_with(1) == answers_with(-1)
