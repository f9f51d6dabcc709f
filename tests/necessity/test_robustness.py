import dataclasses
import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import xaikit as xk
from xaikit.necessity.ranks import monotonicity, scores_by_rank
from xaikit.necessity.verdict import RANDOM, Support, compare, decide


def shuffled(table, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).permuted(table, axis=1), table.index, table.columns)


def false_leads(result):
    """The share of pairs of explainers for which the verdict, given that pair alone, claims a lead."""
    pairs = itertools.combinations(result.explainers, 2)
    return np.mean([result.select(explainers=pair).comparisons.better[pair] is not None for pair in pairs])


@pytest.fixture(scope="module")
def result(known):
    return xk.robustness(known.scores, {"truth": known.truth, "shuffled": shuffled(known.truth)}, top_k=3)


def test_a_shuffled_explainer_loses(result):
    assert result.winner == "truth"
    assert result.verdict.startswith("The model supports truth over shuffled") and "error rate 5%" in result.verdict
    frame = result.to_frame()
    assert (frame.low["truth"] > 0.5).all() and (frame.scaled <= 1).all()
    assert (frame.scaled["shuffled"].abs() < 0.15).all()
    assert result.monotonicity().monotone["truth"].all()
    alone = result.select(explainers="shuffled")
    assert alone.winner is None and "better than chance" in alone.verdict


def test_curves_match_a_plain_loop(known, result):
    overall, table = known.scores.to_frame(), result.by_rank()["mean"].to_dict()
    for score, rank in itertools.product(["necessity", "sufficiency"], [1, 2, 3]):
        picks = {row: values.abs().nlargest(rank).index[-1] for row, values in known.truth.iterrows()}
        local = np.mean([known.scores.local(score).loc[row, feature] for row, feature in picks.items()])
        assert table["truth", "local", score, rank] == pytest.approx(local)
        assert table["truth", "global", score, rank] == pytest.approx(overall[score][list(picks.values())].mean())


def test_the_ends_of_the_scale_match_enumeration(known):
    X = known.X[:30]
    scores = xk.necessity_sufficiency(known.model, X)
    table = xk.robustness(scores, {"truth": known.truth}, 2, n_perturbations=None).by_size()["mean"].to_dict()
    sets = {"+".join(pair): pair for pair in itertools.combinations(X, 2)}
    pairs = xk.necessity_sufficiency(known.model, X, sets=sets)
    top = xk.necessity_sufficiency(known.model, X, sets={"top": xk.top_features(known.truth, 2)})
    for score in ["necessity", "sufficiency"]:
        assert table["truth", score, 2] == pytest.approx(top.local(score).top.mean())
        assert table["best found", score, 1] == pytest.approx(scores.local(score).max(axis=1).mean())
        best = pairs.local(score).max(axis=1).mean()
        assert 0.97 * best <= table["best found", score, 2] <= best + 1e-12
        assert table[RANDOM, score, 2] == pytest.approx(pairs.local(score).mean(axis=None), abs=0.06)


def test_tied_attributions_share_their_scores():
    assert_allclose(scores_by_rank(np.array([[1.0, 2, 1, 0]]), np.array([0.2, 0.9, 0.6, 0]), 3), [[0.9, 0.4, 0.4]])


def test_monotonicity_tells_a_rise_from_noise():
    noise = np.random.default_rng(0).normal(size=(200, 5)) / 10
    curves = noise - noise.mean(axis=0) + [0.45, 0.78, 0.52, 0.521, 0.35]
    assert monotonicity(curves, 0.95) == {"monotonicity": 0.5, "clear_rises": 1}


def test_equally_noisy_explainers_tie_at_the_stated_rate(known):
    rng = np.random.default_rng(0)
    noisy = {i: known.truth + rng.normal(size=known.truth.shape) for i in range(24)}
    assert false_leads(xk.robustness(known.scores, noisy, 2, seed_noise=0, n_perturbations=20)) <= 0.05


def test_two_seeds_of_batched_lime_tie_at_the_stated_rate(known):
    runs = {seed: xk.lime_attributions(known.model, known.X, seed=seed, n_samples=30) for seed in range(12)}
    result = xk.robustness(known.scores, runs, 2, seed_noise=0, n_perturbations=20)
    assert false_leads(result) <= 0.05
    # Taking the rows' errors as independent would fail.
    assert false_leads(dataclasses.replace(result, reruns={})) > 0.2


def test_only_a_lone_run_of_batched_lime_is_repeated_whatever_its_details_say(known):
    lime = xk.lime_attributions(known.model, known.X[:5], n_samples=30)
    explainers = {
        "lone": dataclasses.replace(lime, details=""),
        "twice": [lime, lime],
        "package": xk.lime_attributions(known.model, known.X[:5], n_samples=30, engine="lime"),
        "other": xk.Attributions(lime.values, details=lime.details),
    }
    assert list(xk.robustness(known.scores, explainers, 2).reruns) == ["lone"]


def test_two_seeds_of_shap_tie_at_the_stated_rate(known):
    runs = {seed: xk.shap_attributions(known.model, known.X, seed=seed) for seed in range(8)}
    assert false_leads(xk.robustness(known.scores, runs, 2, n_perturbations=20)) <= 0.05


def test_a_lone_run_is_given_the_assumed_seed_noise():
    pair = {
        "A": Support(np.full((1, 10_000), 0.52), np.ones(1), 0.01),
        "B": Support(np.full((1, 10_000), 0.5), np.ones(1)),
    }
    assert compare(pair, 0.05).low.iloc[0] == pytest.approx(0.02 - 1.96 * 0.01, abs=1e-5)


def test_shuffled_lime_loses_to_lime(known):
    lime = xk.lime_attributions(known.model, known.X, n_samples=1000)
    mixed_up = dataclasses.replace(lime, values=shuffled(lime.values))
    assert xk.robustness(known.scores, {"LIME": lime, "shuffled": mixed_up}, 3).winner == "LIME"


@pytest.mark.parametrize(("runs", "seed_error"), [(1, 0), (3, 0.05), (8, 0.05)])
def test_the_test_holds_its_error_rate(runs, seed_error):
    rng, claims = np.random.default_rng(0), []
    for _ in range(400):
        drawn = rng.normal(size=(2, runs, 1)) * seed_error + rng.normal(size=(2, runs, 80)) * 0.2
        support = {i: Support(one, one.mean(axis=1)) for i, one in enumerate(drawn)}
        claims.append(compare(support, 0.1).better.iloc[0] is not None)
    assert 0.02 < np.mean(claims) < 0.1 + 2 * np.sqrt(0.09 / 400)


def test_several_runs_are_averaged(known):
    runs = [known.truth, shuffled(known.truth)]
    frame = xk.robustness(known.scores, {"both": runs, "good": runs[0], "bad": runs[1]}, 2).to_frame().top_k
    assert_allclose(frame["both"], (frame["good"] + frame["bad"]) / 2)


def test_favouring_either_of_two_equal_features_is_a_tie(known):
    model = xk.Model(lambda X: X.a + X.b > 0, known.model.reference)
    flat = known.X * 0
    result = xk.robustness(
        xk.necessity_sufficiency(model, known.X), {"A": flat.assign(a=2, b=1), "B": flat.assign(a=1, b=2)}, 2
    )
    assert result.winner is None
    assert result.verdict.startswith("The evidence can't separate A and B, which both beat a random ranking")


@pytest.mark.parametrize(
    ("wins", "finding"),
    [
        (["AR", "BR", "AC", "BC"], "can't separate A and B, which both beat C and a random ranking"),
        (["AR", "AC"], "can't separate A, B and C, and shows a lead over a random ranking only for A"),
        (["AB", "AC"], "doesn't show that A, B or C ranks features better than chance"),
    ],
)
def test_findings_without_a_winner(wins, finding):
    index = pd.MultiIndex.from_tuples([(a, RANDOM if b == "R" else b) for a, b in wins])
    winner, words = decide(["A", "B", "C"], pd.DataFrame({"better": [a for a, _ in wins]}, index))
    assert winner is None and words.endswith(finding)


def test_any_form_of_attributions_gives_the_same_result(known, tmp_path):
    import shap

    known.truth.to_csv(path := tmp_path / "tool.csv")
    forms = {
        "reordered": -known.truth.iloc[::-1, ::-1],
        "array": known.truth.to_numpy(),
        "explanation": shap.Explanation(known.truth.to_numpy(), feature_names=list(known.X)),
        "file": path,
    }
    result = xk.robustness(known.scores.for_class(1), {"frame": known.truth, **forms}, 2)
    frame = result.to_frame()
    for name in forms:
        assert frame.loc[name].equals(frame.loc["frame"])
    assert result.winner is None


def test_all_explainers_get_the_same_rows(known):
    result = xk.robustness(known.scores, {"early": known.truth[:60], "late": known.truth[40:]}, 2, max_rows=15)
    assert len(result.at) == 15 and set(result.at) <= set(range(40, 60))
    assert "15 of the scored rows" in repr(result)


def test_select_narrows_without_the_model(known, result, monkeypatch):
    expected = xk.robustness(known.scores.for_class(0), {"truth": known.truth}, 2).by_rank()
    monkeypatch.setattr(known.model, "_call", None)
    part = result.select(top_k=2, target=0, explainers=["truth"])
    pd.testing.assert_frame_equal(part.by_rank(), expected)
    assert part.winner == "truth"
    with pytest.raises(ValueError, match="goes to rank 3"):
        result.select(top_k=4)


def test_workers_change_nothing(known, result, monkeypatch):
    from joblib import parallel_config

    monkeypatch.setattr("xaikit.necessity.hybrids.CHUNK_CELLS", 50_000)
    with parallel_config("threading"):
        again = xk.robustness(known.scores, {"truth": known.truth, "shuffled": shuffled(known.truth)}, 3, n_jobs=2)
    assert again.to_frame().equals(result.to_frame())


@pytest.mark.filterwarnings("error")
def test_no_evidence_gives_no_winner(known):
    constant = xk.Model(lambda X: np.zeros(len(X), int), known.model.reference)
    for scores in [xk.necessity_sufficiency(constant, known.X[:9]), xk.necessity_sufficiency(known.model, known.X[:1])]:
        result = xk.robustness(scores, {"<b>x</b>": known.truth}, top_k=20)
        assert result.winner is None and result.top_k == 8
        assert "<b>" not in result._repr_html_() and len(result.by_rank()) == 32


def test_our_own_run_that_is_numbered_from_0_is_matched_by_label(known):
    X = known.X[:30].reset_index(drop=True)
    scores, run = xk.necessity_sufficiency(known.model, X[10:]), xk.lime_attributions(known.model, X[:20], n_samples=99)
    overlap = xk.lime_attributions(known.model, X[10:20], n_samples=99)
    ours, expected = (xk.robustness(scores, {"LIME": each}).to_frame() for each in (run, overlap))
    pd.testing.assert_frame_equal(ours, expected)


def test_mismatches_are_refused(known, mixed):
    def declared(**fields):
        return xk.as_attributions(known.truth, **fields)

    for explainers, message in [
        ({"A": declared(scale="log-odds"), "B": declared(scale="probability")}, "log-odds"),
        ({"A": declared(target=0), "B": declared(target=1)}, "A explains class 0, but B explains class 1"),
        ({"A": known.truth.drop(columns="h")}, "'h'"),
        ({"A": known.truth.set_axis(known.truth.index + 1000)}, "No scored row"),
        ({"A": known.truth.reset_index(drop=True)}, "numbers them from 0"),
        ({"A": known.truth.to_numpy()[:7]}, "7 rows without labels"),
        ({"A": []}, "empty"),
        ({RANDOM: known.truth}, "taken"),
        ([known.truth], "must map a name"),
    ]:
        with pytest.raises(ValueError, match=message):
            xk.robustness(known.scores, explainers)
    three = xk.necessity_sufficiency(xk.Model(lambda X: X.age % 3, mixed.X), mixed.X[:9])
    with pytest.raises(ValueError, match="but A explains class 0"):
        xk.robustness(three, {"A": xk.as_attributions(three.necessity, target=0)})


@pytest.mark.slow
@pytest.mark.parametrize("explain", ["lime_attributions", "shap_attributions"])
def test_two_seeds_tie_on_real_data_with_many_rows(explain):
    model, _, test = xk.prepare("wine_quality", "logistic", test_size=0.3, stratify=True, seed=42)
    X = test.X[:600]
    runs = {seed: getattr(xk, explain)(model, X, seed=seed) for seed in range(10)}
    assert false_leads(xk.robustness(xk.necessity_sufficiency(model, X), runs, n_perturbations=25)) <= 0.05
