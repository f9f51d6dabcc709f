"""Figures of PertCF and of the counterfactual metrics."""

from collections import Counter
from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator

from xaikit.checks import one_of, whole_number
from xaikit.counterfactual.result import Counterfactual, Counterfactuals
from xaikit.counterfactual.verification import cut_off
from xaikit.plot.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    PALETTE,
    WIDTH,
    axes,
    legend_beside,
    log_x,
    named_rows,
    styled,
    text,
)

if TYPE_CHECKING:
    from xaikit.counterfactual.pertcf import PertCF


# Per metric, the question that it answers and its axis label.
_METRICS: Mapping[str, tuple[str, str]] = {
    "validity": ("How many answers are valid?", "share of queries"),
    "keeps_schema": ("How many keep the constraints?", "share of valid answers"),
    "dissimilarity": ("How far is the answer?", "dissimilarity"),
    "unweighted_dissimilarity": ("How far, unweighted?", "unweighted dissimilarity"),
    "share_changed": ("How many features change?", "share of features"),
    "instability": ("How far does a 1% nudge move it?", "instability"),
    "survival": ("Does it survive 1% noise?", "share of draws"),
    "plausibility": ("How far from real rows?", "distance to the 5 nearest"),
    "seconds": ("How long does it take?", "seconds per row"),
}


@styled
def pertcf_path(explainer: "PertCF", *results: Counterfactual, ax: Axes | None = None) -> Axes:
    """The points on the way to each of one query's answers, by distance and by the target's probability."""
    ax, model = axes(ax, WIDTH + 1.6), explainer.model
    ax.set_title("How close does the search get?")
    ax.set(xlabel="weighted distance from the query", ylabel="probability of the target", ylim=(-0.04, 1.04))
    found = [result for result in results if result.found]
    for result in found:
        if result.encoded_path is None:
            raise ValueError(
                "This answer has no path, as those of OrdCE and of an audit's files don't. Ask PertCF anew."
            )
        refined, target = result.settings["refine"], model.position(result.target)
        name, colour = ("refined", COLOURS["PertCF"]) if refined else ("published", COLOURS["published"])
        points = np.vstack([result.encoded_original, result.encoded_path])
        x = explainer.distance(result.encoded_original, points, target)
        y = model.quick_probabilities(points)[:, target]
        if result is found[0]:
            ax.plot(0, y[0], "s", color=INK, label="query", zorder=4)
        start = 1
        if not refined and not result.note and result.order:
            ax.plot(x[1], y[1], "D", color=GREY, markersize=13, fillstyle="none", label="nearest unlike\nneighbour")
            x, y, start = np.delete(x, 1), np.delete(y, 1), 0
        ax.plot(x[start:], y[start:], ".-", color=colour, linewidth=0.9, label=f"{name} steps")
        end = result.distance, result.probability_after
        ax.plot(*end, "*", color=colour, markersize=15, markeredgecolor=INK, label=f"{name} answer", zorder=5)
    if not found:
        ax.text(0.5, 0.5, "No counterfactual was found.", ha="center", transform=ax.transAxes)
        return ax
    if len(aims := {model.position(result.target) for result in found}) == 1:
        aim = aims.pop()
        ax.set_ylabel(text(f"probability of {model.class_names[aim]}", 40))
        if len(model.classes) == 2:
            ax.axhline(cut_off(model, aim), color=GREY, linestyle=":", label="cut-off", zorder=1)
    legend_beside(ax, markerscale=0.75)
    return ax


@styled
def pertcf_weights(explainer: "PertCF", top: int = 15, ax: Axes | None = None) -> Axes:
    """The `top` features' weights in the distance, per class where the classes differ."""
    weights, model = explainer.shap_values, explainer.model
    names = [text(name, 20) for name in model.class_names]
    if np.allclose(weights, weights.iloc[0]):
        weights = weights.iloc[:1]
    weights = weights.iloc[:, np.argsort(-weights.mean().to_numpy(), kind="stable")[: whole_number("top", top)]]
    title, label = "Which changes count most?", "weight in the distance"
    if len(weights) > len(PALETTE):  # too many classes for a colour each
        width, height = 4.5 + min(0.2 * len(weights), 12), 2.2 + 0.3 * weights.shape[1]
        ax = named_rows(axes(ax, width, height), weights.columns)
        ax.figure.colorbar(ax.imshow(weights.T, cmap="Blues", vmin=0, aspect="auto"), ax=ax, label=label)
        step = 1 + len(names) // 70
        ax.set_xticks(range(len(names))[::step], names[::step], rotation=90, size=8)
        ax.set(title=title, xlabel="toward")
        return ax
    ax = named_rows(ax, weights.columns, bars=len(weights))
    height = 0.8 / len(weights)
    bars = [
        ax.barh(np.arange(len(row)) - 0.4 + (k + 0.5) * height, row, height, color=PALETTE[k])
        for k, row in enumerate(weights.to_numpy())
    ]
    if len(bars) > 1:
        legend_beside(ax, bars, names, title="toward")
    ax.set(title=title, xlabel=label)
    return ax


@styled
def changed_features(results: Counterfactuals, top: int = 15, ax: Axes | None = None) -> Axes:
    """The `top` features by how many of the answers change them."""
    counts = Counter(name for result in results for name in result.order).most_common(whole_number("top", top))
    ax = named_rows(ax, [name for name, _ in counts])
    ax.barh(range(len(counts)), [count for _, count in counts], color=BLUE)
    ax.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10]))
    ax.set(title="What do the answers change?", xlabel=f"answers, of {sum(result.found for result in results)}")
    return ax


@styled
def metric_sweep(
    sweep: pd.DataFrame, metric: str, x: str = "coef", lines: str = "num_iter", ax: Axes | None = None
) -> Axes:
    """A metric of `metrics.sweep` against the setting `x`, with a line per value of the setting `lines`."""
    single = lines == "num_iter" and lines not in sweep
    for column in (metric, x) if single else (metric, x, lines):
        one_of("column", column, sweep.columns)
    if sweep.duplicated([x] if single else [x, lines]).any():
        raise ValueError(f"The sweep has several rows per {x!r} and line. Select one value of each further setting.")
    ax, groups = axes(ax), sweep.sort_values(x).groupby(np.zeros(len(sweep)) if single else lines, dropna=False)
    colours = colormaps["viridis"](np.linspace(0, 0.85, groups.ngroups))
    for k, (value, group) in enumerate(groups):
        # Lines often coincide, so later ones are thinner and leave the earlier ones in sight.
        width = 3.2 - 2.2 * k / max(groups.ngroups - 1, 1)
        label = "None" if pd.isna(value) else f"{value:g}" if isinstance(value, float) else str(value)
        ax.plot(group[x], group[metric], "o-", color=colours[k], linewidth=width, markersize=2 * width, label=label)
    if pd.api.types.is_numeric_dtype(sweep[x]) and sweep[x].max() >= 50 * sweep[x].min() > 0:
        log_x(ax)
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
    low, high = ax.get_ylim()
    if high - low < 0.02 * high:  # else a change in the fifth digit would fill the figure
        ax.set_ylim(low - 0.01 * high, 1.01 * high)
    ax.ticklabel_format(axis="y", useOffset=False)
    title, label = _METRICS.get(metric, (text(metric), text(metric)))
    ax.set(title=title, xlabel=text(x), ylabel=label)
    if not single:
        legend_beside(ax, title=text(lines))
    return ax


@styled
def method_comparison(scores: pd.DataFrame, metric: str, ax: Axes | None = None) -> Axes:
    """A metric of `metrics.compare`, a bar per method."""
    one_of("metric", metric, scores.columns)
    ax = named_rows(ax, scores.index)
    colours = [ORANGE if "published" in name else BLUE if "PertCF" in name else GREY for name in map(str, scores.index)]
    bars = ax.barh(range(len(scores)), scores[metric].fillna(0), color=colours)
    ax.bar_label(bars, ["none" if np.isnan(value) else f"{value:.3g}" for value in scores[metric]], padding=3)
    ax.margins(x=0.3)
    title, label = _METRICS.get(metric, (text(metric), text(metric)))
    ax.set(title=title, xlabel=label)
    return ax
