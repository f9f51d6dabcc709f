"""Figures of OrdCE."""

from collections.abc import Hashable, Iterable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from scipy import stats

from xaikit.checks import number, one_of, whole_number
from xaikit.counterfactual.ordce.costs import spreads
from xaikit.counterfactual.ordce.path import GammaPath
from xaikit.counterfactual.result import Counterfactual
from xaikit.display import show
from xaikit.model import Model
from xaikit.plot.style import BLUE, COLOURS, GREEN, GREY, INK, ORANGE, PURPLE, WIDTH, axes, log_x, styled, text

if TYPE_CHECKING:
    from xaikit.counterfactual.ordce import OrdCE


_NAME_WIDTH = 38


@styled
def plan_steps(plan: Counterfactual, ax: Axes | None = None) -> Axes:
    """Per step: the own effort, what earlier steps caused, and the target's probability before and after it.

    Bars are in standard deviations, so that features compare, and their labels are in the feature's own units.
    """
    title, model = "What does each step take?", plan.model
    if not plan.order:
        return _message(plan.sentence, title, ax)
    if not plan.efforts:
        raise ValueError(f"Only a plan from OrdCE has efforts to draw, and this one is from {plan.method}.")
    steps, positions = plan.steps(), [model.schema.position(name) for name in plan.order]
    labels = _step_labels(plan)
    lines = max(label.count("\n") + 1 for label in labels)
    ax = axes(ax, WIDTH + 2.6, 1.45 + (0.2 + 0.17 * lines) * len(steps))
    rows, spread = np.arange(len(steps)), _spread(model)[positions]
    units = [" in rank" * (model.schema[name].kind == "ordinal") for name in plan.order]
    for column, name, colour, shift in [("effort", "own effort", BLUE, -0.18), ("caused", "caused", ORANGE, 0.18)]:
        values = steps[column].where(steps[column].abs() > 1e-9 * spread, 0.0)
        bars = ax.barh(rows + shift, values / spread, 0.36, color=colour, label=name)
        words = [_signed(value) if value else "0" if column == "effort" else "" for value in values]
        words = [word and word + unit for word, unit in zip(words, units, strict=True)]
        ax.bar_label(bars, np.where(model.encoding.categorical[positions], "", words), padding=3, fontsize=9)
    ax.plot([0, 0], [-0.5, len(steps)], color=INK, linewidth=0.8)
    ax.use_sticky_edges = False
    ax.margins(x=0.25)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    ax.set_yticks(rows, labels)
    levels = "; a new category counts 1" * bool(model.encoding.categorical[positions].any())
    ax.set_xlabel(f"change, in standard deviations{levels}\n(labels are in each feature's own units)")
    ax.set_ylim(len(steps) - 0.45, -1.1)
    ax.set_title(title, y=1)
    ax.legend(loc="upper left", ncols=2, borderaxespad=0, columnspacing=1, handlelength=1.2)

    # Both from the model at hand, which for a loaded plan may be a later one.
    before, after = model.probabilities(plan.encoded_original[None])[0], steps["probability"].tolist()
    margin = [text(f"probability of {model.class_names[model.position(plan.target)]}", 16)]
    margin += [f"{a:.3f} → {b:.3f}" for a, b in zip([before[model.position(plan.target)], *after], after, strict=False)]
    for y, line in zip([-0.85, *rows], margin, strict=True):
        ax.text(1.03, y, line, transform=ax.get_yaxis_transform(), va="center")
    return ax


@styled
def plan_order(plan: Counterfactual, ax: Axes | None = None) -> Axes:
    """The plan as a partial order. Every order that follows the arrows costs the same."""
    if not plan.order:
        return _message(plan.sentence, "Which steps must come first?", ax)
    layers = _layers(plan)
    labels = dict(zip(plan.order, _step_labels(plan), strict=True))
    lines = [line for label in labels.values() for line in label.split("\n")]
    box_width, box_height = 0.5 + 0.075 * max(map(len, lines)), 0.17 * max(s.count("\n") + 1 for s in labels.values())
    widest = max(map(len, layers))
    ax = axes(ax, max(WIDTH, widest * box_width), 0.5 + len(layers) * (box_height + 0.6))
    places = {name: (i - (len(layer) - 1) / 2, y) for y, layer in enumerate(layers) for i, name in enumerate(layer)}
    box = {"boxstyle": "round,pad=0.5", "facecolor": "white", "edgecolor": BLUE, "linewidth": 1.3}
    boxes = {name: ax.text(*places[name], labels[name], ha="center", va="center", size=9, bbox=box) for name in places}
    for earlier, later in plan.precedence:
        # An arrow that skips a layer bends, and passes behind that layer's boxes.
        bend = 0.4 * (places[later][1] - places[earlier][1] > 1)
        arrow = {"arrowstyle": "-|>", "color": INK, "connectionstyle": f"arc3,rad={bend}", "shrinkA": 1, "shrinkB": 1}
        arrow |= {"patchA": boxes[earlier].get_bbox_patch(), "patchB": boxes[later].get_bbox_patch()}
        ax.annotate("", places[later], places[earlier], arrowprops=arrow, zorder=4 - 2 * bool(bend))
    ax.set(xlim=(-widest / 2, widest / 2), ylim=(len(layers) - 0.5, -0.5))
    ax.set_title("Which steps must come first?" + ("" if plan.precedence else " None."))
    ax.set_axis_off()
    return ax


@styled
def interactions(explainer: "OrdCE", top: int = 30, ax: Axes | None = None) -> Axes:
    """The total effects among the `top` features with the largest, in standard deviations of cause and effect."""
    matrix = explainer.interactions
    spread = _spread(explainer.model)
    effects = matrix.to_numpy() * spread / spread[:, None]
    # By the largest effect, since a sum would keep a feature and drop its partner.
    strength = np.maximum(np.abs(effects), np.abs(effects).T).max(axis=0)
    kept = np.sort(np.argsort(-strength, kind="stable")[: min(whole_number("top", top), np.count_nonzero(strength))])
    title = "What else moves when a feature changes?"
    if not len(kept):
        return _message("No feature moves another.", title, ax)
    effects, names = effects[np.ix_(kept, kept)], [text(name, 45) for name in matrix.index[kept]]
    lines = max(name.count("\n") + 1 for name in names)
    side = max(2.8, (0.05 + 0.14 * lines) * len(kept)) + 0.065 * min(45, max(map(len, names)))
    ax, limit = axes(ax, side + 1.9, side + 0.9), np.abs(effects).max()
    image = ax.imshow(effects, cmap="RdBu_r", vmin=-limit, vmax=limit, aspect="auto")
    if len(kept) <= 8:
        for i, j in np.argwhere(np.abs(effects) >= 0.005).tolist():
            colour = "white" if abs(effects[i, j]) > 0.6 * limit else INK
            ax.text(j, i, f"{effects[i, j]:.2f}", ha="center", va="center", color=colour, size=8)
    ax.set_xticks(range(len(kept)), names, rotation=90, size=8)
    ax.set_yticks(range(len(kept)), names, size=8)
    ax.set(title=title, xlabel="cause, raised by one standard deviation", ylabel="effect")
    ax.figure.colorbar(image, ax=ax, label="change, in standard deviations", aspect=30)
    return ax


@styled
def gamma_tradeoff(paths: GammaPath | Iterable[GammaPath], gamma: float | None = None, ax: Axes | None = None) -> Axes:
    """Both costs of the best plan against gamma; for several paths, their means. A dotted line marks `gamma`."""
    title = "What does an easier order cost in distance?"
    found = [path for path in ([paths] if isinstance(paths, GammaPath) else paths) if path.plans[0].found]
    if not found:
        return _message("No plan was found.", title, ax)
    high = min(path.breaks[-1] for path in found)
    if not high:
        raise ValueError("A path that ends at gamma 0 has no trade-off to draw.")
    low = min(0.001, high / 100, number("gamma", gamma, 0, high) if gamma else 1)
    edges = np.unique(np.concatenate([path.breaks for path in found]).clip(low, high))
    middles, means = (edges[:-1] + edges[1:]) / 2, np.zeros((len(edges) - 1, 2))
    for path in found:
        costs = np.array([(plan.distance, plan.ordering_cost) for plan in path.plans])
        means += costs[np.searchsorted(path.breaks[1:-1], middles)] / len(found)
    ax = axes(ax)
    for values, name, colour, style in zip(
        means.T, ["distance", "ordering cost"], [GREEN, PURPLE], ["-", "--"], strict=True
    ):
        ax.stairs(values, edges, baseline=None, color=colour, linestyle=style, linewidth=2, label=name)
    if gamma:
        ax.axvline(gamma, ymax=0.88, color=GREY, linestyle=":", label=f"gamma {gamma:g}")
    log_x(ax)
    ax.set(xlim=(low, high), ylim=(0, 1.25 * means.max() or 1), title=title, xlabel="gamma")
    ax.set_ylabel("cost" if len(found) == 1 else f"mean cost of {len(found)} rows")
    ax.legend(loc="upper left", ncols=3, columnspacing=1, borderaxespad=0.2)
    return ax


@styled
def greedy_comparison(plans: pd.DataFrame, cost: str, ax: Axes | None = None) -> Axes:
    """The mean of a `cost` for greedy and OrdCE, with 95% intervals.

    `plans` has a row per plan, and the index levels "model", "cost" and "method".
    """
    one_of("column", cost, plans.columns)
    words = text(cost.replace("_", " "))
    title = f"Whose {words} is lower?"
    if plans.empty:
        return _message("No plan was found.", title, ax)
    summary = plans.groupby(["model", "cost", "method"], sort=False)[cost].agg(["mean", "sem", "count"])
    groups = summary.index.droplevel("method").unique()
    ax = axes(ax, height=1.3 + 0.35 * len(groups))
    for method, shift in [("greedy", -0.19), ("OrdCE", 0.19)]:
        mean, error, count = summary.xs(method, level="method").reindex(groups).to_numpy().T
        error = error * stats.t.ppf(0.975, count - 1)
        ax.barh(np.arange(len(groups)) + shift, mean, 0.38, xerr=error, color=COLOURS[method], label=method)
    ax.set_yticks(range(len(groups)), [text(f"{model}, {name}", _NAME_WIDTH) for model, name in groups])
    ax.set(title=title, xlabel=f"mean {words}, 95% interval")
    ax.set(xlim=(0, None), ylim=(len(groups) - 0.4, -1.2))
    ax.legend(loc="upper right", ncols=2, borderaxespad=0)
    return ax


def _spread(model: Model) -> np.ndarray:
    return np.where(model.encoding.categorical, 1.0, model.prepared(spreads, "standard"))


def _step_labels(plan: Counterfactual) -> list[str]:
    frame = plan.to_frame()
    return [
        f"{text(f'{i}. {name}', _NAME_WIDTH)}\n{text(f'{show(before)} → {show(after)}', _NAME_WIDTH)}"
        for i, (name, before, after) in enumerate(zip(plan.order, frame["before"], frame["after"], strict=True), 1)
    ]


def _layers(plan: Counterfactual) -> list[list[Hashable]]:
    """The steps by depth. A step that others wait for sits just above the first of them, which keeps arrows short."""
    depth: dict[Hashable, int] = {}
    for name in plan.order:
        depth[name] = max((depth[earlier] + 1 for earlier, later in plan.precedence if later == name), default=0)
    for name in reversed(plan.order):
        depth[name] = min(
            (depth[later] - 1 for earlier, later in plan.precedence if earlier == name), default=depth[name]
        )
    return [[name for name in plan.order if depth[name] == layer] for layer in range(max(depth.values()) + 1)]


def _message(words: str, title: str, ax: Axes | None) -> Axes:
    ax = axes(ax, height=1.4)
    ax.text(0.5, 0.5, text(words, 55), ha="center", va="center", transform=ax.transAxes)
    ax.set_title(title)
    ax.set_axis_off()
    return ax


def _signed(value: float) -> str:
    return f"{value:+,.0f}" if 1000 <= abs(value) < 1e9 else f"{value:+.4g}"
