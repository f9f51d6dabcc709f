"""Figures of recourse across many rows."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from xaikit.checks import whole_number
from xaikit.counterfactual.population import Recourse
from xaikit.plot.style import BLUE, PALETTE, axes, legend_beside, named_rows, styled, text


@styled
def recourse_costs(result: Recourse, ax: Axes | None = None) -> Axes:
    """Per group, the share of rows with a plan up to each cost. Rows without a plan keep a curve below 100%."""
    groups = list(result.rows.groupby("group", observed=True)["cost"])
    ax = axes(ax, width=7.5, height=max(3.6, 0.4 * len(groups)))
    end = 1.05 * (result.rows.loc[result.rows["found"], "cost"].to_numpy().max(initial=0) or 1)
    for i, (_, costs) in enumerate(groups):
        found = np.sort(costs[np.isfinite(costs)])
        shares = np.arange(len(found) + 1) / len(costs)
        style = ["-", "--", ":"][i // len(PALETTE) % 3]
        ax.step([0, *found, end], [*shares, shares[-1]], style, where="post", color=PALETTE[i % len(PALETTE)])
    ax.set(xlim=(0, end), ylim=(-0.02, 1.02), title="How many have a plan within a given cost?")
    ax.set(xlabel="cost (1 = a feature's usual range, or a change of category)", ylabel="share of the rows searched")
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    names = [f"{text(name, 22)} (n = {len(costs):,})" for name, costs in groups]
    legend_beside(ax, ax.lines[-len(groups) :], names)
    return ax


@styled
def recourse_features(result: Recourse, ax: Axes | None = None, *, most: int = 12) -> Axes:
    """The `most` used features, each with the share of all rows, of any group, whose plan changes it."""
    sizes = result.to_frame()["rows"].to_numpy()
    shares = (result.features().astype(float) @ sizes / sizes.sum()).head(whole_number("most", most))
    ax = named_rows(ax, shares.index)
    bars = ax.barh(range(len(shares)), shares.to_numpy(), color=BLUE)
    ax.bar_label(bars, [f"{share:.1%}" for share in shares], padding=3)
    ax.set_xlim(0, 1.2 * (shares.to_numpy().max(initial=0) or 1))
    ax.set(title="Which features do the plans change?", xlabel="share of the rows searched")
    ax.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
    return ax
