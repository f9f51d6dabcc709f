"""Figures of the disagreement between explainers."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from xaikit.agreement import Disagreement, DisagreementMatrix, NoiseFloor
from xaikit.checks import one_of, whole_number
from xaikit.plot.style import (
    BLUE,
    COLOURS,
    GREY,
    INK,
    ORANGE,
    RED,
    SKY,
    axes,
    legend_below,
    named_rows,
    panels,
    styled,
    text,
)

_AMOUNTS = {
    "noise": "noise (standard deviations)",
    "rotation": "rotation (degrees)",
    "shift": "shift (root mean squares)",
    "scale": "scale (factor)",
}


@styled
def agreement_scatter(result: Disagreement, feature: Hashable | None = None, ax: Axes | None = None) -> Axes:
    """One explainer against the other, with y = x and the fitted line. `feature` defaults to the worst."""
    fit, a, b = _pairs(result, feature)
    ax, ends = axes(ax, 4.2, 4.6), _ends(a, b, 0.06)
    _points(ax, a, b)
    ax.plot(ends, ends, color=INK, linestyle="--", linewidth=1, label="y = x")
    ax.plot(ends, fit["intercept"] + fit["slope"] * ends, color=RED, linewidth=1.3, label=f"slope {fit['slope']:.2f}")
    first, second = (text(name, 30) + _units(result) for name in result.names)
    ax.set(xlim=ends, ylim=ends, aspect="equal", xlabel=first, ylabel=second)
    ax.set_title(text(f"Do they agree on {fit.name}?", 40) + f"\n{_terms(fit)}", fontsize=10)
    ax.locator_params(nbins=5)
    legend_below(ax, 2)
    return ax


@styled
def agreement_cases(cases: Mapping[str, Disagreement], ax: Sequence[Axes] | None = None) -> Any:
    """A scatter for each named comparison, such as those of `textbook_cases`."""
    grid = _grid(len(cases), ax, 3.7, 4.0)
    for panel, (name, result) in zip(grid, cases.items(), strict=True):
        agreement_scatter(result, ax=panel)
        panel.set_title(f"{text(name, 36)}\n{_terms(result.worst_features(1).iloc[0])}", fontsize=10)
    return grid


@styled
def attribution_histograms(result: Disagreement, feature: Hashable | None = None, ax: Axes | None = None) -> Axes:
    """The distribution of each explainer's attributions to a feature, on shared bins."""
    fit, a, b = _pairs(result, feature)
    low, high = _ends(a, b, 0)
    ax, edges = axes(ax), np.linspace(low, high, 1 + min(40, 5 + int(2 * len(a) ** 0.5)))
    colours = [COLOURS.get(name, other) for name, other in zip(result.names, (BLUE, ORANGE), strict=True)]
    bars = [ax.hist(v, edges.tolist(), color=c, alpha=0.6)[2] for v, c in zip((a, b), colours, strict=True)]
    ax.set(xlabel=f"attribution{_units(result)}", ylabel="rows")
    ax.set_title(f"Are the attributions equally large?\n{text(fit.name, 40)}")
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    legend_below(ax, 2, bars, [text(name, 24) for name in result.names])
    return ax


@styled
def difference_against_mean(result: Disagreement, feature: Hashable | None = None, ax: Axes | None = None) -> Axes:
    """Bland and Altman's plot: a trend shows a difference in scale, and an offset shows a bias."""
    fit, a, b = _pairs(result, feature)
    ax = axes(ax)
    mean, spread = fit["mean_difference"], 1.96 * np.nan_to_num(fit["std_difference"])
    ax.axhspan(mean - spread, mean + spread, color=GREY, alpha=0.2, linewidth=0, label="± 1.96 sd")
    ax.axhline(0, color=INK, linestyle="--", linewidth=1)
    ax.axhline(mean, color=RED, linewidth=1.3, label="mean difference")
    _points(ax, (a + b) / 2, b - a)
    ax.set_xlabel(f"mean of the two{_units(result)}")
    ax.set_ylabel(text(f"{result.names[1]} less {result.names[0]}{_units(result)}", 30))
    ax.set_title(f"Does the gap grow with the attribution?\n{text(fit.name, 40)}")
    ax.locator_params(nbins=5)
    legend_below(ax, 2)
    return ax


@styled
def feature_disagreement(
    result: Disagreement, floor: NoiseFloor | None = None, ax: Axes | None = None, *, most: int = 15
) -> Axes:
    """The score of the features that add most to the overall score, split into its terms, beside their noise."""
    features, weight = result.worst_features(whole_number("most", most)), result.settings.weight
    labels = [f"{name} ({share:.0%})" for name, share in features["share"].items()]
    ax, y = named_rows(ax, labels, legend=True), np.arange(len(labels))
    ax.barh(y, weight * features["angular"], color=BLUE, label="angular")
    ax.barh(y, (1 - weight) * features["linear"], left=weight * features["angular"], color=SKY, label="linear")
    if floor is not None:
        noise = floor.features.loc[features.index, floor.own].max(axis=1)
        ax.scatter(noise, y, marker="D", s=26, color=INK, edgecolor="white", zorder=3, label="noise floor")
    ax.set(xlabel="score (0 = agreement)", ylabel="feature (share of\nall attribution)")
    ax.set_title("Where do the explainers disagree?")
    legend_below(ax, 3)
    return ax


@styled
def noise_floor(result: NoiseFloor, metric: str = "score", ax: Axes | None = None) -> Axes:
    """Each explainer against itself, one against the other, and shuffled: the mean, and a dot per pair of runs."""
    one_of("metric", metric, result.runs.columns)
    ax = named_rows(ax, result.comparisons, legend=True)
    for y, name in enumerate(result.comparisons):
        values = result.runs.loc[[name], metric]
        colour = COLOURS.get(name.rpartition(",")[0], SKY) if name in result.own else GREY
        ax.barh(y, values.mean(), color=BLUE if name == result.between else colour, height=0.65)
        ax.scatter(values, np.full(len(values), y), color=INK, s=7, zorder=3)
    floor = ax.axvline(result.scale.loc[metric, "floor"], color=INK, linestyle="--", linewidth=1)
    ax.set(xlabel=_metric_label(metric), title="Is the disagreement more than noise?")
    legend_below(ax, 2, [floor, ax.collections[0]], ["noise floor", "a pair of runs"])
    return ax


@styled
def disagreement_matrix(result: DisagreementMatrix, metric: str = "score", ax: Axes | None = None) -> Axes:
    """One metric for every pair of explainers. Darker is further apart."""
    frame = result.to_frame(metric)
    ax, labels = axes(ax, 3 + 0.55 * len(frame), 2 + 0.5 * len(frame)), [text(name, 22) for name in frame.index]
    sns.heatmap(
        frame.to_numpy(), ax=ax, annot=True, fmt=".2f", cmap="Blues" if metric == "score" else "Blues_r",
        vmin=-1 if metric == "rank_correlation" else 0, vmax=1, linewidths=1,
        cbar_kws={"label": _metric_label(metric).replace(" (", "\n(")},
    )  # fmt: skip
    middles = np.arange(len(labels)) + 0.5
    ax.set_xticks(middles, labels, rotation=40, ha="right", rotation_mode="anchor")
    ax.set_yticks(middles, labels, rotation=0)
    ax.set_title("Which explainers agree?")
    return ax


@styled
def score_response(response: pd.DataFrame, ax: Sequence[Axes] | None = None) -> Any:
    """The score and its terms under each distortion of `xk.score_response`, beside a rank metric."""
    distortions = response.index.unique("distortion")
    grid = _grid(len(distortions), ax, 3.6, 2.8)
    for panel, distortion in zip(grid, distortions, strict=True):
        part = response.loc[distortion]
        panel.plot(part["score"], color=INK, marker="o", markersize=3, label="score")
        panel.plot(part["angular"], color=BLUE, linestyle="--", label="angular")
        panel.plot(part["linear"], color=SKY, linestyle="-.", label="linear")
        panel.plot(1 - part["feature_agreement"], color=RED, linestyle=":", label="top k not shared")
        panel.set(xlabel=_AMOUNTS[distortion], ylabel="disagreement", ylim=(-0.03, 1.03))
        panel.set_title(f"What does {distortion} do?")
    grid[-1].legend(loc="upper left", ncols=2, columnspacing=1)
    return grid


@styled
def score_sensitivity(sensitivity: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The reading scale against the weight. Bands span all the other constants of `xk.score_sensitivity`."""
    ax = axes(ax)
    lines = {"floor": ("noise floor", INK), "between": ("one against the other", BLUE), "shuffled": ("shuffled", GREY)}
    for column, (label, colour) in lines.items():
        spread = sensitivity[column].groupby("weight").agg(["min", "median", "max"])
        ax.fill_between(spread.index, spread["min"], spread["max"], color=colour, alpha=0.2, linewidth=0)
        ax.plot(spread["median"], color=colour, marker="o", markersize=3, label=label)
    ax.set(xlabel="weight of the angular term", ylabel="score: median and range over\nsteepness and midpoint")
    ax.set_title("Do the score's constants change the finding?")
    legend_below(ax, 3)
    return ax


def _pairs(result: Disagreement, feature: Hashable | None) -> tuple[pd.Series, np.ndarray, np.ndarray]:
    """The feature's row of the result, and both explainers' attributions to it."""
    feature = result.worst_features(1).index[0] if feature is None else feature
    a, b = result.pairs(feature)
    return result.features.iloc[result.first.columns.get_loc(feature)], a, b


def _ends(a: np.ndarray, b: np.ndarray, margin: float) -> np.ndarray:
    """The range of all values, wider by the share `margin`. If they differ only by rounding, a range around them."""
    low, high = min(a.min(), b.min()), max(a.max(), b.max())
    room = margin * (high - low) if high - low > 1e-9 * abs(high) else abs(high) or 1
    return np.array([low - room, high + room])


def _points(ax: Axes, x: np.ndarray, y: np.ndarray) -> None:
    many = len(x) > 2000
    ax.scatter(x, y, s=4 if many else 14, color=BLUE, alpha=0.15 if many else 0.55, linewidth=0, rasterized=many)


def _grid(count: int, ax: Sequence[Axes] | None, width: float, height: float) -> Any:
    if ax is not None:
        if np.size(ax) != count:  # type: ignore[arg-type]
            raise ValueError(f"This figure needs {count} Axes, not {np.size(ax)}.")  # type: ignore[arg-type]
        return np.ravel(ax)  # type: ignore[arg-type]
    grid = np.ravel(panels((count + 1) // 2, min(count, 2), width=width, height=height))
    for spare in grid[count:]:
        spare.remove()
    return grid[:count]


def _terms(fit: pd.Series) -> str:
    return f"score {fit['score']:.2f} (angular {fit['angular']:.2f}, linear {fit['linear']:.2f})"


def _units(result: Disagreement) -> str:
    return f" ({result.scale})" if result.scale else ""


def _metric_label(metric: str) -> str:
    return f"{metric.replace('_', ' ')} ({0 if metric == 'score' else 1} = agreement)"
