from functools import partial

import numpy as np
import pandas as pd
import pytest

import xaikit as xk

X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)) * [3, 2, 1, 0.5], columns=list("abcd"))
MODEL = xk.Model(lambda X: 1 / (1 + np.exp(-X.sum(axis=1))), X)


def noisy(spread, factor=1.0, stream=0):
    def explain(model, X, target, seed):
        return X * factor + np.random.default_rng([stream, seed]).normal(0, spread, X.shape)

    return explain


def test_a_real_difference_lies_between_the_floor_and_shuffled():
    floor = xk.noise_floor(MODEL, X, explainers={"quiet": noisy(0.01), "loud": noisy(0.2, factor=2)}, top_k=2)
    low, between, high, reading = floor.scale.loc["score"]
    assert floor.beyond_noise and low < between < high and f"{reading:.0%} of the way" in floor.verdict
    assert low == floor.to_frame().loc[["loud, other seed", "loud, other background"], "score"].max()
    assert (floor.reading(low), floor.reading(high), floor.reading()) == (0, 1, reading)
    assert floor.scale.loc["feature_agreement", "shuffled"] == pytest.approx(2 / 4, abs=0.06)
    sensitivity = xk.score_sensitivity(floor)
    np.testing.assert_allclose(sensitivity.loc[0.5, 3.0, 1.0], floor.scale.loc["score"])
    assert sensitivity.loc[1.0, "between"].nunique() == 1 < sensitivity.loc[0.0, "between"].nunique()


@pytest.mark.parametrize("seed", [0, 10, 20, 30])
def test_noise_alone_is_not_called_a_difference(seed):
    floor = xk.noise_floor(MODEL, X, seed=seed, explainers={"A": noisy(0.5), "B": noisy(0.5, stream=1)})
    assert not floor.beyond_noise and "can't tell" in floor.verdict


def test_the_bootstrap_of_a_large_table_is_smaller(monkeypatch):
    monkeypatch.setattr("xaikit.agreement.noise._BOOTSTRAP_CELLS", 100)
    sizes = []

    def counting(model, X, target, seed):
        sizes.append(len(model.reference))
        return X

    xk.noise_floor(MODEL, X, repeats=2, explainers={"A": counting, "B": noisy(0.1)})
    assert sizes == [60, 60, 25, 25]


def test_an_exact_explainer_varies_only_with_its_background():
    explainers = {"LIME": partial(xk.lime_attributions, n_samples=200), "SHAP": xk.shap_attributions}
    scores = xk.noise_floor(MODEL, X[:10], repeats=2, explainers=explainers).to_frame()["score"]
    assert scores["SHAP, other seed"] < 1e-12 and scores.drop("SHAP, other seed").min() > 1e-3


def test_the_response_to_known_distortions_has_its_closed_form():
    response = xk.score_response(np.random.default_rng(1).normal(size=(5000, 2)))

    def sine(slope):
        return np.abs(np.sin(np.arctan(slope) - np.pi / 4))

    rotation, scale, noise = (response.loc[name, "angular"] for name in ("rotation", "scale", "noise"))
    np.testing.assert_allclose(rotation, np.sin(np.radians(rotation.index)), atol=1e-9)
    np.testing.assert_allclose(scale, sine(scale.index), atol=1e-9)
    np.testing.assert_allclose(noise, sine(1 / (1 + noise.index**2)) / 2, atol=0.03)
    for _, scores in response.groupby("distortion")["score"]:
        assert scores.iloc[0] == 0 and (np.diff(scores) > 0).all()


def test_textbook_cases_separate_the_two_terms():
    perfect, angle, distance, none = xk.textbook_cases().values()
    assert perfect.score == 0 and distance.angular == pytest.approx(0, abs=1e-12) and distance.linear > 0.3
    assert angle.angular > 2 * angle.linear and none.score > max(angle.score, distance.score)
