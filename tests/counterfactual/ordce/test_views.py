"""Figures, HTML and the explorer."""

import itertools

import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Annotation
from sklearn.linear_model import LogisticRegression

import xaikit as xk


def words(ax):
    return [label.get_text() for label in [*ax.texts, *ax.get_yticklabels()]]


def many_steps(names):
    """An explainer, and a row whose plan has four steps."""
    X = pd.DataFrame(np.random.default_rng(0).integers(0, 4, (100, len(names))), columns=names)
    estimator = LogisticRegression().fit(X, np.arange(100) % 2)
    estimator.coef_, estimator.intercept_ = 1.0 * (np.arange(len(names)) < 4)[None], np.array([-10.5])
    effects = np.zeros((len(names), len(names)))
    effects[1:3, 0] = effects[3, :3] = effects[4:, 3] = 0.2
    return xk.OrdCE(xk.Model(estimator, X), effects), X[:1] * 0


def test_the_steps_figure(loan):
    ordce, X = loan
    plan = ordce.explain(X.iloc[0])
    ax, std = xk.plot.plan_steps(plan), ordce.model.reference.std(ddof=0)
    effort, caused = ([bar.get_width() for bar in bars] for bars in ax.containers)
    assert effort == pytest.approx([1 / std["WorkPerDay"], 0]) and caused == pytest.approx([0, 4 / std["Income"]])
    assert {"2. Income\n29 → 33", "+4"} <= set(words(ax))
    assert any(text.endswith(f"→ {plan.probability_after:.3f}") for text in words(ax))


def test_the_graph_has_an_arrow_per_binding_pair():
    ordce, x = many_steps(list("abcd"))
    ax = xk.plot.plan_order(ordce.explain(x))
    name_at = {box.get_position(): box.get_text()[3] for box in ax.texts if box.get_text()}
    arrows = [arrow for arrow in ax.texts if isinstance(arrow, Annotation)]
    assert {name_at[arrow.xyann] + name_at[arrow.xy] for arrow in arrows} == {"ab", "ac", "bd", "cd"}


def test_the_matrix_is_drawn_in_standard_units(loan):
    drawn, std = xk.plot.interactions(loan[0]).images[0].get_array(), loan[0].model.reference.std()
    assert drawn[2, 3] == pytest.approx(4 * std["WorkPerDay"] / std["Income"]) and drawn[3, 2] == 0
    assert "No feature moves another." in words(xk.plot.interactions(xk.OrdCE(loan[0].model)))


def test_the_matrix_keeps_both_ends_of_its_largest_effects():
    X = pd.DataFrame(np.resize([-1.0, 1.0], (9, 10)).T).add_prefix("x")
    effects = {"x0": {"x1": 0.9}, "x2": dict.fromkeys(["x3", "x4", "x5"], 0.5), "x6": {"x7": 0.5, "x8": 0.5}}
    model = xk.Model(lambda X: X.x0 > 0, X)
    ax = xk.plot.interactions(xk.OrdCE(model, xk.interaction_matrix(direct_effects=effects)), top=2)
    assert ax.images[0].get_array().max() == pytest.approx(0.9)


def test_the_tradeoff_shows_the_mean_of_direct_calls(loan):
    ordce, X = loan
    ax = xk.plot.gamma_tradeoff([ordce.gamma_path(X.iloc[i]) for i in range(3)])
    for line, cost in zip(ax.patches, ["distance", "ordering_cost"], strict=True):
        values, edges, _ = line.get_data()
        direct = [ordce.explain_many(X[:3], gamma=gamma).to_frame()[cost].mean() for gamma in edges[1:] * 0.999]
        assert len(values) > 1 and values == pytest.approx(direct)


def test_the_comparison_shows_means_and_intervals():
    levels = [["forest"], ["tlps"], ["OrdCE", "greedy"], range(3)]
    index = pd.MultiIndex.from_product(levels, names=["model", "cost", "method", "row"])
    ax = xk.plot.greedy_comparison(pd.DataFrame({"distance": [1.0, 2, 3, 6, 7, 8]}, index), "distance")
    assert [bar.get_width() for bar in ax.patches] == [7, 2]
    assert ax.collections[0].get_segments()[0][:, 0] == pytest.approx([4.516, 9.484], abs=1e-3)


def test_figures_without_steps(loan):
    ordce, X = loan
    for plan, text in [(ordce.explain(X[:1], features=[]), "No plan"), (ordce.explain(X[:1], "Reject"), "No change")]:
        assert text in words(xk.plot.plan_steps(plan))[0] and text in words(xk.plot.plan_order(plan))[0]
    assert "No plan" in words(xk.plot.gamma_tradeoff(ordce.gamma_path(X[:1], features=[])))[0]


def test_long_and_odd_names_stay_text_and_apart():
    names = [
        "<b>x</b>",
        "=A1",
        r"$a_\b$",
        *(f"number of satisfactory trades in the last {i} months" for i in range(27)),
    ]
    ordce, x = many_steps(names)
    plan = ordce.explain(x)
    for result in (plan, ordce.gamma_path(x), ordce.alternatives(x)):
        assert "&lt;b&gt;x" in result._repr_html_() and "<b>x" not in result._repr_html_()
    for ax in (xk.plot.plan_steps(plan), xk.plot.plan_order(plan), xk.plot.interactions(ordce)):
        ax.figure.draw_without_rendering()
        assert any(r"\$a_\b\$" in text for text in words(ax))
        labels = [*ax.texts, *(ax.get_yticklabels() if ax.axison else [])]
        boxes = [label.get_window_extent() for label in labels if label.get_text()]
        assert not any(a.overlaps(b) for a, b in itertools.combinations(boxes, 2))
        assert all(ax.figure.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_the_explorer_shows_direct_calls_and_gamma_solves_nothing(loan, monkeypatch):
    ordce, X = loan
    solve, solved = ordce.gamma_path, []
    monkeypatch.setattr(ordce, "gamma_path", lambda *args, **kwargs: solved.append(1) or solve(*args, **kwargs))
    explorer = xk.explore_ordce(ordce, X)
    for gamma in (0.001, 100.0):
        assert str(explorer.move(gamma=gamma).result[0]) == str(ordce.explain(X.iloc[0], gamma=gamma))
    assert len(solved) == 1
    picture = explorer.result[1]
    assert "<img" in picture.data and explorer.move(gamma=50.0).result[1] is picture
    assert explorer.move(gamma=0.01).result[1].data != picture.data
    explorer.move(gamma=100.0)
    settings = {"max_changes": 1, "features": ["Income"]}
    assert str(explorer.move(row=2, **settings).result[0]) == str(ordce.explain(X.iloc[2], gamma=100, **settings))
    assert explorer.move(features=[]).result[0].status == "infeasible"


def test_the_explorer_takes_any_model(applicants):
    X = applicants[0]
    model = xk.Model(lambda rows: (rows["purpose"] == "car") & (rows["age"] > 68), X)
    plan = xk.explore_ordce(model, X.assign(purpose="travel", age=30), gamma=0).result[0]
    assert set(plan.order) == {"purpose", "age"} and xk.verify(plan)
    with pytest.raises(ValueError, match="row must be a position"):
        xk.explore_ordce(model, X, row=400)
