import itertools
import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import binomtest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import xaikit as xk
from xaikit.necessity import flips, hashing, hybrids
from xaikit.necessity.intervals import estimate

TRUTH_TABLE = pd.DataFrame(itertools.product([0, 1], repeat=3), columns=["X1", "X2", "X3"])
GATES = {
    "AND": (lambda X: X.X2 & X.X3, 1, 1 / 3),
    "OR": (lambda X: X.X2 | X.X3, 1 / 3, 2 / 3),
    "NOR": (lambda X: 1 - (X.X2 | X.X3), 1, 1 / 3),
}


def vehicle(X):
    merit = X.income.fillna(1.5) * (1 + X.owner) + np.cos(X.age) + X.rate + (X.purpose == "car")
    return np.array(["bike", "car", "truck"])[np.digitize(merit, [0.3, 1.8])]


class Counted:
    def __init__(self, predict):
        self.predict_, self.calls = predict, []

    def __call__(self, X):
        self.calls.append(len(X))
        return self.predict_(X)


@pytest.mark.parametrize("gate", GATES)
def test_logic_gates(gate):
    rule, necessity, sufficiency = GATES[gate]
    model = xk.Model(rule, TRUTH_TABLE)
    ones = xk.necessity_sufficiency(model, TRUTH_TABLE, target=1).to_frame()
    assert_allclose(ones.necessity, [0, necessity, necessity])
    assert_allclose(ones.sufficiency, [0, sufficiency, sufficiency])
    both = xk.necessity_sufficiency(model, TRUTH_TABLE).to_frame()
    assert_allclose(both[["necessity", "sufficiency"]], [[0, 0], [0.5, 0.5], [0.5, 0.5]])


@pytest.mark.parametrize("n_perturbations", [None, 1000])
def test_a_black_box_matches_the_definition(mixed, oracle, n_perturbations):
    reference, X = mixed.holed[:70], mixed.holed.iloc[[68, 69, 70, 71, 71, 72, 73, *range(8)]].copy()
    X.iloc[2, 0], X.iloc[5, 0], X.iloc[6, 5] = 1e6, np.nan, 8.0
    before = X.copy()
    scores = xk.necessity_sufficiency(xk.Model(vehicle, reference), X[X.columns[::-1]], None, n_perturbations)
    necessity, sufficiency = oracle(vehicle, reference, X, [[column] for column in X])
    assert scores.exact and len(set(scores.classes)) == 3
    assert_allclose(scores.necessity, necessity)
    assert_allclose(scores.sufficiency, sufficiency)
    pd.testing.assert_frame_equal(X, before)


def test_sets_match_the_definition(mixed, oracle):
    sets = {"means": ["income", "owner"], "few": ["purpose", "branch"], "all": list(mixed.X)}
    X = mixed.holed[80:]
    scores = xk.necessity_sufficiency(xk.Model(vehicle, mixed.holed), X, sets=sets)
    necessity, sufficiency = oracle(vehicle, mixed.holed, X, list(sets.values()))
    assert_allclose(scores.necessity, necessity)
    assert_allclose(scores.sufficiency, sufficiency)
    assert scores.exact and (scores.sufficiency["all"] == 1).all()


def test_each_row_can_have_its_own_set(known, oracle):
    X, top = known.X[:6], xk.top_features(known.truth, 2)
    scores = xk.necessity_sufficiency(known.model, X, sets={"top": top.iloc[::-1, ::-1]})
    for label in X.index:
        members = list(known.truth.loc[label].abs().nlargest(2).index)
        expected = oracle(known.model.predict, known.model.reference, X.loc[[label]], [members])
        assert_allclose([scores.necessity.top[label], scores.sufficiency.top[label]], np.ravel(expected))


@pytest.mark.parametrize("n_perturbations", [None, 9])
@pytest.mark.parametrize("score", ["necessity", "sufficiency"])
def test_counterfactual_rows_give_the_score(mixed, score, n_perturbations):
    X = mixed.holed[80:84]
    scores = xk.necessity_sufficiency(xk.Model(vehicle, mixed.holed), X, None, n_perturbations)
    for row, feature in itertools.product(X.index, ["income", "purpose"]):
        behind = scores.counterfactuals(row, feature, score)
        assert behind.rows.dtypes.equals(X.dtypes)
        assert_array_equal(behind.predictions, vehicle(behind.rows))
        kept = (behind.predictions == vehicle(X.loc[[row]])[0]).mean()
        assert scores.local(score).loc[row, feature] == pytest.approx(1 - kept if score == "necessity" else kept)
        assert behind.counts.mean() == pytest.approx(behind.score)
    assert scores.counterfactuals("p80", "branch").to_frame().empty


def test_sampling_is_unbiased(known):
    sampled = [xk.necessity_sufficiency(known.model, known.X[:10], None, 30, seed) for seed in range(40)]
    for score in ["necessity", "sufficiency"]:
        mean = np.mean([each.local(score) for each in sampled], axis=0)
        assert_allclose(mean, known.scores.local(score)[:10], atol=4 * 0.5 / np.sqrt(30 * 40))
    assert not sampled[0].necessity.equals(sampled[1].necessity)


def test_sampling_starts_past_the_budget_and_says_so(known):
    rule = Counted(known.model.estimator)
    model = xk.Model(rule, known.model.reference)
    for budget, is_exact in [(80_000, True), (8_000, False)]:
        rule.calls.clear()
        scores = xk.necessity_sufficiency(model, known.X[:20], budget=budget)
        assert scores.exact == is_exact
        assert sum(rule.calls) <= budget + 320  # besides the rows themselves
    assert scores.n_perturbations == 25
    assert "sampled from 25 of 300" in repr(scores) and "budget of 8,000" in repr(scores)


@pytest.mark.parametrize("n_perturbations", [None, 50])
def test_repeated_rows_are_predicted_once(n_perturbations):
    table, rule = pd.concat([TRUTH_TABLE] * 100, ignore_index=True), Counted(GATES["AND"][0])
    model = xk.Model(rule, table)
    rule.calls.clear()
    xk.necessity_sufficiency(model, table, None, n_perturbations)
    assert sum(rule.calls) - 2 * len(table) <= 48


@pytest.mark.parametrize("n_perturbations", [None, 12])
def test_chunks_workers_and_batches_change_nothing(known, monkeypatch, n_perturbations):
    from joblib import parallel_config

    X = known.X[:6]
    whole = xk.necessity_sufficiency(known.model, X, None, n_perturbations)
    alone = xk.necessity_sufficiency(known.model, X.iloc[4], None, n_perturbations)
    rule = Counted(known.model.estimator)
    model = xk.Model(rule, known.model.reference)
    assert len(model.reference_classes)
    rule.calls.clear()
    for module in (flips, hybrids):
        monkeypatch.setattr(module, "CHUNK_CELLS", 8 * 250)
    with parallel_config("threading"):
        parts = xk.necessity_sufficiency(model, X, None, n_perturbations, n_jobs=2)
    assert max(rule.calls) <= 250
    for score in ["necessity", "sufficiency"]:
        assert parts.local(score).equals(whole.local(score))
        assert alone.local(score).equals(whole.local(score).iloc[[4]])


def test_target_is_a_label_and_keeps_its_rows(mixed):
    model = xk.Model(lambda X: np.where(X.income > 0, 1, 2), mixed.X)
    scores = xk.necessity_sufficiency(model, mixed.X, target=1)
    assert scores.necessity.index.equals(mixed.X.index[mixed.X.income > 0])
    assert scores.to_frame().equals(xk.necessity_sufficiency(model, mixed.X).for_class(1).to_frame())


def test_the_cut_off_is_used():
    X = pd.DataFrame({"p": np.arange(10) / 10 + 0.05})
    scores = xk.necessity_sufficiency(xk.Model(lambda X: X.p, X, threshold=0.2), X)
    assert_allclose(scores.necessity.p, [8 / 9] * 2 + [2 / 9] * 8)


def test_a_one_hot_group_moves_as_one(mixed):
    X = pd.get_dummies(mixed.X[["income", "purpose"]], drop_first=True)
    dummies = ["purpose_home", "purpose_study"]

    def rule(X):
        assert X[dummies].sum(axis=1).max() <= 1
        return X.purpose_home.astype(int)

    model = xk.Model(rule, X, xk.Schema.infer(X, one_hot={"purpose": dummies}))
    scores = xk.necessity_sufficiency(model, X, target=1)
    assert scores.to_frame().necessity.to_dict() == {"income": 0, "purpose": 1}
    assert "one_hot" in repr(xk.necessity_sufficiency(xk.Model(lambda X: X.income > 0, X), X))


@pytest.mark.parametrize("n_perturbations", [None, 3])
def test_a_constant_model_has_no_sufficiency(mixed, n_perturbations):
    model = xk.Model(lambda X: np.zeros(len(X), int), mixed.X)
    scores = xk.necessity_sufficiency(model, mixed.X[:5], None, n_perturbations)
    assert (scores.necessity == 0).all(axis=None) and scores.sufficiency.isna().all(axis=None)
    assert "Sufficiency is undefined" in repr(scores) and scores.leaders() == []


def test_equal_features_tie_and_unequal_ones_do_not(known):
    model = xk.Model(lambda X: X.a + X.b + 0.1 * X.c > 0, known.model.reference)
    scores = xk.necessity_sufficiency(model, known.X)
    assert set(scores.leaders("necessity")) == set(scores.leaders("sufficiency")) == {"a", "b"}
    assert "a tie" in repr(scores)
    assert known.scores.leaders() == ["a"]
    assert scores.quadrants()[["a", "c"]].tolist() == ["necessary and sufficient", "neither"]


@pytest.mark.parametrize("hits", [1, 3, 19])
def test_intervals_of_zeros_and_ones_are_clopper_pearson(hits):
    found = estimate((np.arange(20) < hits).astype(float)[:, None], 0.9)
    assert_allclose(np.ravel(found[1:]), binomtest(hits, 20).proportion_ci(0.9), atol=1e-9)


@pytest.mark.parametrize("share", [0.01, 0.06, 0.3])
def test_intervals_cover_skewed_scores(share):
    rng = np.random.default_rng(0)
    _, low, high = estimate(rng.random((100, 2000)) * (rng.random((100, 2000)) < share), 0.95)
    assert ((low <= share / 2) & (high >= share / 2)).mean() >= 0.95


def test_intervals_of_many_rows_are_normal():
    _, low, high = estimate(np.random.default_rng(0).random((2000, 1)), 0.95)
    assert high - low == pytest.approx(2 * 1.96 * np.sqrt(1 / 12 / 2000), rel=0.05)


def test_names_stay_text_and_results_pickle():
    from sklearn.naive_bayes import GaussianNB

    X = TRUTH_TABLE.set_axis(["=A1", "<b>x</b>", "prediction"], axis=1)
    scores = xk.necessity_sufficiency(xk.Model(GaussianNB().fit(X, X["<b>x</b>"]), X), X)
    for result in (scores, scores.counterfactuals(0, "<b>x</b>")):
        assert "<b>" not in result._repr_html_() and "&lt;b&gt;x" in result._repr_html_()
    assert pickle.loads(pickle.dumps(scores)).to_frame().equals(scores.to_frame())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"target": 5}, "Unknown class 5"),
        ({"target": 1}, "No row is predicted as 1"),
        ({"n_perturbations": 0}, "n_perturbations"),
        ({"confidence": 95}, "confidence"),
        ({"sets": {"s": ["X9"]}}, "Unknown feature 'X9'"),
        ({"sets": {"s": []}}, "no features"),
        ({"sets": ["X1"]}, "must map a name"),
        ({"sets": {"s": TRUTH_TABLE}}, "True and False"),
        ({"sets": {"s": TRUTH_TABLE[1:] > 0}}, "lacks the rows 0"),
        ({"X": TRUTH_TABLE[:0]}, "no rows"),
    ],
)
def test_bad_input(settings, message):
    with pytest.raises(ValueError, match=message):
        xk.necessity_sufficiency(xk.Model(GATES["AND"][0], TRUTH_TABLE), **{"X": TRUTH_TABLE[:2]} | settings)


@pytest.mark.parametrize("n_perturbations", [None, 1000])
def test_the_estimator_sees_its_own_dtypes(mixed, oracle, n_perturbations):
    X = mixed.holed[:30].astype({"income": "Float64", "age": "Int64", "purpose": "category", "owner": "boolean"})

    def rule(table):
        assert table.dtypes.equals(X.dtypes)
        return (table.income.isna() | (table.age > 26) | (table.purpose == "car") & table.owner).to_numpy(bool)

    scores = xk.necessity_sufficiency(xk.Model(rule, X), X[:5], None, n_perturbations)
    assert_allclose([scores.necessity, scores.sufficiency], oracle(rule, X, X[:5], [[column] for column in X]))


def test_a_refused_missing_value_is_located(mixed):
    from sklearn.naive_bayes import GaussianNB

    X = mixed.X[["income", "age"]]
    with pytest.raises(ValueError, match="'income' is missing in row 'p0'"):
        xk.necessity_sufficiency(xk.Model(GaussianNB().fit(X, mixed.y), X), X.assign(income=np.nan))


def test_groups_of_features_cost_no_more_predictions(known, monkeypatch):
    counts = []
    for cells in (10**9, 1):
        monkeypatch.setattr("xaikit.necessity.exact._GROUP_CELLS", cells)
        rule = Counted(known.model.estimator)
        assert xk.necessity_sufficiency(xk.Model(rule, known.model.reference), known.X[:3]).exact
        counts.append(sum(rule.calls))
    assert counts[0] == counts[1]


def test_a_sample_finds_the_rare_rows_of_sets_and_of_a_mostly_missing_column(oracle):
    X = pd.DataFrame(np.zeros((900, 3)), columns=list("abc")).assign(c=np.nan)
    X.iloc[[5, 77, 400, 899], 0], X.iloc[[0, 77, 300], 1], X.iloc[[6, 8], 2] = [1, 2, 3, -1], [2, -1, 1], [3, 0]
    rule, sets = lambda rows: rows.sum(axis=1) > 1.5, {"a": ["a"], "c": ["c"], "ab": ["a", "b"]}
    for seed in range(5):
        scores = xk.necessity_sufficiency(xk.Model(rule, X), X[1:3], None, 6, seed, sets=sets)
        assert_allclose([scores.necessity, scores.sufficiency], oracle(rule, X, X[1:3], sets.values()))


def test_repeated_rows_are_found_by_hashing_as_by_sorting():
    rows = np.random.default_rng(0).choice([0, 1, 2, 1e300, np.nan], (5000, 5))
    first, copy_of = hashing.distinct(rows)
    copies = np.bincount(copy_of)[first]
    _, expected, counts = np.unique(np.nan_to_num(rows, nan=-1), axis=0, return_index=True, return_counts=True)
    assert dict(zip(first, copies, strict=True)) == dict(zip(expected, counts, strict=True))
    np.testing.assert_array_equal(rows[copy_of], rows)


def test_rows_that_all_score_one_leave_room_below():
    assert_allclose(np.ravel(estimate(np.ones((20, 1)), 0.9)[1:]), binomtest(20, 20).proportion_ci(0.9), atol=1e-9)


def test_one_row_has_no_ties_between_unequal_scores(known):
    scores = xk.necessity_sufficiency(known.model, known.X.loc[[known.scores.necessity["c"].idxmax()]])
    assert (scores.necessity > 0).sum(axis=None) > 1 and scores.leaders() == [scores.necessity.iloc[0].idxmax()]


def test_sampled_scores_of_trees_are_those_of_the_estimator_itself(mixed):
    steps = make_column_transformer((OneHotEncoder(), ["purpose"]), remainder="passthrough")
    # Four fully grown trees often tie.
    forest = make_pipeline(steps, RandomForestClassifier(4, random_state=0)).fit(mixed.holed, mixed.y)
    read, hidden = (xk.Model(estimator, mixed.holed) for estimator in (forest, forest.predict))
    assert read.structure.of_trees and hidden.structure is None
    ours, theirs = (xk.necessity_sufficiency(model, mixed.holed, None, 30).to_frame() for model in (read, hidden))
    pd.testing.assert_frame_equal(ours, theirs)
