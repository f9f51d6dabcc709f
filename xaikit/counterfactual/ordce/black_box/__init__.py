"""Searches for a model that we can only ask. They find a cheap plan, and prove nothing."""

import math
from collections.abc import Callable

from xaikit.arrays import FloatArray
from xaikit.counterfactual.ordce.black_box.additive import load, search_additive
from xaikit.counterfactual.ordce.black_box.inquiry import Inquiry
from xaikit.counterfactual.ordce.black_box.wide import search_widely

__all__ = ["Inquiry", "load", "solve"]


def solve(inquiry: Inquiry, examples: Callable[[int | None], FloatArray]) -> list[int] | None:
    """The best plan's steps.

    `examples` gives encoded rows of the target classes, nearest first, out of so many reference rows or all.
    """
    search_additive(inquiry)  # first, since the wide search may use up the time or the budget
    # With nothing to show, one wide round is worth passing the deadline, unless a budget says that the model is slow.
    if (inquiry.best is None and inquiry.budget == math.inf) or inquiry.is_open:
        sampled = None
        if math.isfinite(inquiry.budget):  # learning a reference row's class takes a prediction too
            sampled = 0 if inquiry.best else min(int(inquiry.budget / 4), 1000)
            inquiry.budget -= sampled
        search_widely(inquiry, examples(sampled))
    search_additive(inquiry)
    return inquiry.best
