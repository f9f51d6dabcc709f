"""The one look of every figure."""

import functools
import re
import textwrap
from collections.abc import Callable, Iterable
from typing import Any

import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, NullLocator, StrMethodFormatter

# Okabe and Ito's colour-blind safe palette.
BLUE, ORANGE, GREEN, RED = "#0072B2", "#E69F00", "#009E73", "#D55E00"
PURPLE, SKY, YELLOW = "#CC79A7", "#56B4E9", "#F0E442"
GREY, INK = "#999999", "#222222"
PALETTE = (BLUE, ORANGE, GREEN, RED, PURPLE, SKY, INK, YELLOW)
# A name has the same colour in every figure.
COLOURS = {
    "necessity": BLUE, "sufficiency": ORANGE, "LIME": GREEN, "SHAP": PURPLE,
    "OrdCE": BLUE, "greedy": GREY, "PertCF": BLUE, "published": ORANGE,
}  # fmt: skip
# Inches. Text stays legible when a figure is shrunk to a paper's column.
WIDTH, HEIGHT = 5.2, 3.6

STYLE: dict[Any, Any] = {
    **sns.axes_style("ticks"),
    "axes.prop_cycle": plt.cycler(color=PALETTE),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "font.family": "DejaVu Sans",
    "font.size": 10,
    "legend.frameon": False,
    "legend.fontsize": 9,
    "figure.dpi": 110,
}

# A line may end after an underscore too. Cut at the margin, measure_13 would read as measure_1.
_BREAKS = re.compile(r"( +|(?<=\w_)|(?<=[^\W\d]-))")


def styled[**Arguments, Drawn](draw: Callable[Arguments, Drawn]) -> Callable[Arguments, Drawn]:
    """Draw in the project's style without changing the user's own settings."""

    @functools.wraps(draw)
    def wrapper(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Drawn:
        # rc_context would also undo the interactive mode that a notebook's first figure turns on, and hide later ones.
        before: dict[Any, Any] = {key: plt.rcParams[key] for key in STYLE}
        plt.rcParams.update(STYLE)
        try:
            return draw(*args, **kwargs)
        finally:
            plt.rcParams.update(before)

    return wrapper


@styled
def panels(rows: int = 1, columns: int = 1, *, width: float = WIDTH, height: float = HEIGHT, **options: Any) -> Any:
    """The Axes of a new figure of `rows` x `columns` panels, each `width` x `height` inches."""
    return plt.subplots(rows, columns, figsize=(columns * width, rows * height), layout="constrained", **options)[1]


def axes(ax: Axes | None, width: float = WIDTH, height: float = HEIGHT) -> Axes:
    return panels(width=width, height=height) if ax is None else ax


def text(value: Any, width: int | None = None) -> str:
    """A user's name as literal text, wrapped at `width` characters. Matplotlib would read $...$ as mathematics."""
    name = str(value)
    if width:
        wrapper = textwrap.TextWrapper(width)
        wrapper.wordsep_re = _BREAKS
        name = wrapper.fill(name)
    return name.replace("$", r"\$")


def named_rows(ax: Axes | None, names: Iterable[Any], *, bars: int = 1, wrap: int = 36, legend: bool = False) -> Axes:
    """Axes with a row per name from the top down, large enough for the wrapped names and for `bars` in each row."""
    labels = [text(name, wrap) for name in names]
    lines = max((label.count("\n") + 1 for label in labels), default=1)
    widest = max((len(line) for label in labels for line in label.split("\n")), default=0)
    row = max(0.07 + 0.17 * lines, 0.11 * bars)
    ax = axes(ax, max(WIDTH, 3.9 + 0.085 * widest) + (bars > 2), 0.4 * legend + max(2.2, 1 + row * len(labels)))
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    ax.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    return ax


def log_x(ax: Axes) -> None:
    """A logarithmic x axis with plain numbers."""
    ax.set_xscale("log")
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
    ax.xaxis.set_minor_locator(NullLocator())


def legend_below(ax: Axes, columns: int, *entries: Any) -> None:
    """A fixed distance under the axis label, whatever the panel's height."""
    ax.legend(*entries, loc="upper center", bbox_to_anchor=(0.5, 0), borderaxespad=4, ncols=columns, columnspacing=1)


def legend_beside(ax: Axes, *entries: Any, **options: Any) -> None:
    ax.legend(*entries, loc="upper left", bbox_to_anchor=(1, 1), **options)
