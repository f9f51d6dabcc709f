import base64
import io
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

import xaikit as xk

NAMES = ["<b>x</b>", "$a_b_c$", "=A1"]


@pytest.fixture(scope="module")
def pertcf():
    X = pd.DataFrame(np.random.default_rng(0).random((100, 3)), columns=NAMES)
    model = xk.Model(lambda X: X @ np.array([0.5, 0.4, 0.1]), X, class_names=["no", "$y_e_s$"], threshold=0.7)
    return xk.PertCF(model, pd.DataFrame([[5, 3, 2]] * 2, model.classes, NAMES))


def test_the_path_ends_at_each_answer(pertcf):
    results = [pertcf.explain([0.1, 0.2, 0.3], num_iter=20, refine=refine) for refine in (False, True)]
    ax = xk.plot.pertcf_path(pertcf, *results)
    lines = {line.get_label(): line.get_xydata() for line in ax.lines}
    for name, result in zip(["published", "refined"], results, strict=True):
        assert np.isclose(lines[f"{name} steps"], lines[f"{name} answer"]).all(axis=1).any()
        assert lines[f"{name} answer"][0, 0] == result.distance
    assert lines["cut-off"][0, 1] == 0.7
    ax.figure.canvas.draw()


def test_bars_hold_the_numbers_and_names_stay_text(pertcf):
    ax = xk.plot.pertcf_weights(pertcf)
    assert [bar.get_width() for bar in ax.patches] == [0.5, 0.3, 0.2]
    ax.figure.canvas.draw()  # would fail on the double subscript, if it were read as mathematics
    results = pertcf.explain_many(pertcf.model.reference[:10])
    ax = xk.plot.changed_features(results)
    assert sum(bar.get_width() for bar in ax.patches) == sum(len(result.order) for result in results)
    assert "<b>" not in pertcf.explain([0.1, 0.1, 0.1])._repr_html_()


def test_the_weights_of_many_classes_are_a_grid_and_long_names_break_between_words():
    X = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", f"{'long_' * 7}13"])
    model, weights = xk.Model(lambda X: (12 * X.a).astype(int), X), np.linspace([0.9, 0.1], [0.6, 0.4], 12)
    ax = xk.plot.pertcf_weights(xk.PertCF(model, pd.DataFrame(weights, columns=X.columns)))
    np.testing.assert_allclose(ax.images[0].get_array(), weights.T)
    assert ax.get_yticklabels()[1].get_text() == f"{'long_' * 7}\n13"


def test_metric_figures():
    sweep = pd.DataFrame({"coef": [5, 1, 1, 5], "num_iter": [2, 2, 3, 3], "validity": [0.2, 0.1, 0.3, 0.4]})
    assert [line.get_ydata().tolist() for line in xk.plot.metric_sweep(sweep, "validity").lines] == [
        [0.1, 0.2],
        [0.3, 0.4],
    ]
    ax = xk.plot.method_comparison(pd.DataFrame({"survival": [0.5, np.nan]}, ["a", "b"]), "survival")
    assert [label.get_text() for label in ax.texts] == ["0.5", "none"]


def test_the_explorer_follows_its_controls_without_preparing_again(pertcf, monkeypatch):
    X = pertcf.model.reference[:5]
    explorer = xk.explore_pertcf(pertcf.model, X)
    monkeypatch.setattr(xk.PertCF, "__init__", None)
    explorer.move(coef=1, num_iter=2, row=3, target="$y_e_s$")
    refined, published = (part for part in explorer.result if isinstance(part, xk.Counterfactual))
    for result, refine in [(refined, True), (published, False)]:
        assert (result.label, result.target) == (3, "$y_e_s$")
        assert [result.settings[name] for name in ("coef", "num_iter", "refine")] == [1, 2, refine]


def test_later_pictures_of_the_explorer_have_room_for_their_labels(pertcf, monkeypatch):
    drawn, path = [], xk.plot.pertcf_path
    monkeypatch.setattr(xk.plot, "pertcf_path", lambda *given, ax: drawn.append(path(*given, ax=ax)) or drawn[-1])
    explorer = xk.explore_pertcf(pertcf, pertcf.model.reference[:6])
    for row in range(1, 6):
        explorer.move(row=row)
    assert len({ax.get_position().bounds for ax in drawn}) < len(drawn) == 6
    for ax in drawn:
        assert all(ax.figure.bbox.contains(*corner) for corner in ax.get_tightbbox().corners())


def test_a_repainted_picture_is_the_one_drawn_afresh(pertcf):
    explorer = xk.explore_pertcf(pertcf, pertcf.model.reference[:6])
    for row in range(5, -1, -1):
        _, refined, picture, _, published = explorer.move(row=row).result
        shown = imread(io.BytesIO(base64.b64decode(re.search(r"base64,([^\"]+)", picture.data)[1])))
        canvas = xk.plot.pertcf_path(pertcf, published, refined).figure.canvas
        canvas.draw()
        assert (np.abs(shown - np.asarray(canvas.buffer_rgba()) / 255) > 0.1).sum() < 50  # lines cross the frame


def test_the_explorer_shows_that_nothing_was_found(pertcf):
    explorer = xk.explore_pertcf(pertcf, pertcf.model.reference[:2], margin=0.9)
    assert "No way was found" in str(explorer.outputs)


def test_a_sweep_shows_the_setting_none_and_needs_no_second_setting():
    sweep = pd.DataFrame({"coef": [1, 5, 1, 5], "max_predictions": [None, None, 20, 20], "validity": [1, 1, 0.8, 0.9]})
    lines = xk.plot.metric_sweep(sweep, "validity", lines="max_predictions").lines
    assert {line.get_label(): list(line.get_ydata()) for line in lines} == {"20": [0.8, 0.9], "None": [1, 1]}
    assert len(xk.plot.metric_sweep(sweep[:2], "validity").lines) == 1


def test_a_sweep_takes_text_settings_and_refuses_a_hidden_third():
    sweep = pd.DataFrame({"target": ["a", "b"] * 2, "noise": [0, 0, 0.1, 0.1], "validity": [1, 1, 0.8, 0.9]})
    assert len(xk.plot.metric_sweep(sweep, "validity", "target", "noise").lines) == 2
    with pytest.raises(ValueError, match="several rows per 'target'"):
        xk.plot.metric_sweep(sweep, "validity", "target")
