import numpy as np
import pandas as pd
import pytest

import xaikit as xk
from xaikit.counterfactual import metrics

REFERENCE = pd.DataFrame({"a": [0.0, 2.5, 7.5, 10.0], "n": [0, 100, 200, 400], "kind": ["p", "q", "q", "r"]})
X = pd.DataFrame({"a": [1.0, 2.0, 3.0], "n": [100, 100, 100], "kind": ["p", "p", "p"]}, index=["u", "v", "w"])
# Another tool's answers, out of order: a wrong one for v, a right one for u, and none for w.
ANSWERS = pd.DataFrame({"kind": ["p", "q"], "a": [4.0, 5.05], "n": [100, 100]}, index=["v", "u"])
WEIGHTS = pd.DataFrame([[1, 0, 0], [6, 1, 3]], columns=REFERENCE.columns)


@pytest.fixture(scope="module")
def model():
    return xk.Model(lambda X: (X["a"] > 5).astype(int), REFERENCE)


def close(values, expected, tolerance=1e-9):
    return list(values) == pytest.approx(expected, nan_ok=True, abs=tolerance)


def test_validity(model):
    assert metrics.validity(model, X, ANSWERS).to_dict() == {"u": True, "v": False, "w": False}
    assert metrics.validity(model, X, ANSWERS, target=0).tolist() == [False, True, False]
    assert not metrics.validity(model, X, ANSWERS[:0]).any()
    assert metrics.validity(model, X, ANSWERS.reindex(X.index), target=0).tolist() == [False, True, False]


def test_dissimilarity_and_share_changed(model):
    assert close(metrics.dissimilarity(model, X, ANSWERS), [1.405 / 3, 0.2 / 3, np.nan])
    weighted = metrics.dissimilarity(model, X, ANSWERS, WEIGHTS, {"kind": {("p", "q"): 0.75}})
    assert close(weighted, [0.6 * 0.405 + 0.3 * 0.25, 0.2, np.nan])
    assert close(metrics.share_changed(model, X, ANSWERS), [2 / 3, 1 / 3, np.nan])


def test_ordinals_are_apart_by_rank_and_missing_by_one():
    reference = pd.DataFrame({"size": ["s", "m", "l"], "a": [0.0, np.nan, 4.5]})
    model = xk.Model(lambda X: X["a"] > 1, reference, xk.Schema.infer(reference, ordinal={"size": ["s", "m", "l"]}))
    answers = pd.DataFrame({"size": ["m", "l", "l"], "a": [0.0, np.nan, np.nan]})
    assert close(metrics.dissimilarity(model, reference, answers), [0.25, 0.25, 0.5])


def test_instability(model):
    nudged = metrics.nudged(model, REFERENCE)
    assert close(nudged["a"], [0, 2.525, 7.575, 10])
    assert nudged["n"].tolist() == [0, 101, 202, 400]
    again = ANSWERS.loc[["u"]].assign(n=140)
    assert close(metrics.instability(model, X, ANSWERS, again, WEIGHTS), [0.1 * 0.1, np.nan, np.nan])


def test_survival(model):
    # Noise of up to 0.1 undoes a lead of 0.05 one time in four.
    assert close(metrics.survival(model, X, ANSWERS, n_draws=20_000), [0.75, 1, np.nan], 0.01)


def test_plausibility(model):
    nearest, other = (0.245 + 0.25) / 3, (0.495 + 0.75 + 1) / 3
    assert metrics.plausibility(model, X, ANSWERS, n_neighbours=1)["u"] == pytest.approx(nearest)
    assert metrics.plausibility(model, X, ANSWERS)["u"] == pytest.approx((nearest + other) / 2)


def test_evaluate_measures_only_valid_answers_and_checks_the_schema(model):
    scores = metrics.evaluate(model.with_schema(model.schema.replace("kind", change="fixed")), X, ANSWERS)
    assert scores.loc[["v", "w"]].drop(columns="validity").isna().all(axis=None)
    assert close(metrics.summarize(scores)[["validity", "keeps_schema", "share_changed"]], [1 / 3, 0, 2 / 3])


def test_answers_that_match_no_query_are_refused(model):
    with pytest.raises(ValueError, match="row labels 0, 1"):
        metrics.validity(model, X, ANSWERS.reset_index(drop=True))
    with pytest.raises(ValueError, match="no label may repeat"):
        metrics.validity(model, X, pd.concat([ANSWERS, ANSWERS]))
    with pytest.raises(ValueError, match="in order"):
        metrics.validity(model, X, xk.PertCF(model, "uniform").explain_many(X[::-1]))


def test_benchmark_uses_the_explainers_own_distance(model):
    pertcf = xk.PertCF(model, WEIGHTS, {"kind": {("p", "q"): 0.4}})
    rows = X.set_axis([7, 7, 8])
    scores = xk.benchmark(pertcf, rows, refine=False)
    assert scores.index.equals(rows.index)
    assert scores["validity"].all()
    assert close(scores["dissimilarity"], [result.distance for result in pertcf.explain_many(rows, refine=False)])


def test_benchmark_of_ordce():
    model, _, test = xk.prepare("synthetic_loan", "logistic")
    ordce, rows = xk.OrdCE(model), test.X[:3]
    scores = xk.benchmark(ordce, rows, max_changes=2)
    results = ordce.explain_many(rows, max_changes=2)
    assert scores["validity"].all()
    assert close(scores["share_changed"], [len(result.order) / 5 for result in results])


def test_compare_and_sweep(model):
    pertcf = xk.PertCF(model, "uniform")
    scores = metrics.compare(model, X, {"ours": pertcf.explain_many, "theirs": lambda rows: ANSWERS})
    assert close(scores["validity"], [1, 1 / 3])
    sweep = metrics.sweep(pertcf, X, {"coef": [1, 50], "num_iter": [1, 9]}, refine=False)
    assert sweep[["coef", "num_iter"]].to_numpy().tolist() == [[1, 1], [1, 9], [50, 1], [50, 9]]
    assert (
        sweep["dissimilarity"][3] == xk.benchmark(pertcf, X, refine=False, coef=50, num_iter=9)["dissimilarity"].mean()
    )


def test_a_fraction_for_a_whole_number_is_judged_as_it_stands():
    model = xk.Model(lambda X: (X["n"] > 150.5).astype(int), REFERENCE)
    answers = X.assign(n=[150.6, 150.4, 151])
    scores = metrics.evaluate(model, X, answers, for_nudged=answers)
    assert scores["validity"].tolist() == [True, False, True]
    assert close(scores["keeps_schema"], [0, np.nan, 1])
    assert close(scores["dissimilarity"], [50.6 / 1200, np.nan, 51 / 1200])


def test_answers_match_queries_with_nullable_labels(model):
    rows = X.set_axis(pd.Index([7, 3, 5], dtype="Int64"))
    assert metrics.validity(model, rows, xk.PertCF(model, "uniform").explain_many(rows)).all()


def test_rows_that_have_the_target_count_in_no_mean(model):
    pertcf, there = xk.PertCF(model, "uniform"), X[:2].assign(a=9.0).set_axis(["s", "t"])
    mixed = pd.concat([there, X])
    answers = pertcf.explain_many(mixed, target=1)
    for given, target in [(answers, None), (answers, 1), (answers.rows.drop("s"), 1)]:
        scores = metrics.evaluate(model, mixed, given, target=target)
        assert scores.loc[there.index].isna().all(axis=None)
        assert scores[scores["validity"]].index.equals(X.index)
    methods = {"ours": lambda rows: pertcf.explain_many(rows, target=1), "idle": lambda rows: rows}
    with_them, without = (metrics.compare(model, rows, methods, target=1) for rows in (mixed, X))
    pd.testing.assert_frame_equal(with_them.drop(columns="seconds"), without.drop(columns="seconds"))
    assert with_them["validity"].tolist() == [1, 0]
    with pytest.raises(ValueError, match="Every row has the target already"):
        xk.benchmark(pertcf, there, target=1)


def test_rounding_to_float32_is_no_change():
    rows = pd.DataFrame({"a": [0.1, 0.2, 0.3], "b": [0.1, 0.7, 0.9]})
    model = xk.Model(lambda X: X["a"] > 0.25, rows, xk.Schema.infer(rows).replace("b", change="fixed"))
    scores = metrics.evaluate(model, rows[:2], rows[:2].assign(a=0.3).astype("float32"))
    assert scores[["keeps_schema", "share_changed"]].to_numpy().tolist() == [[1, 0.5]] * 2


def test_a_method_that_was_not_told_the_target_is_refused():
    model = xk.Model(lambda X: (X["a"] > 5).astype(int) + (X["a"] > 9), REFERENCE)
    with pytest.raises(ValueError, match="aims at other classes than 2"):
        metrics.compare(model, X, {"ours": xk.PertCF(model, "uniform").explain_many}, target=2)
