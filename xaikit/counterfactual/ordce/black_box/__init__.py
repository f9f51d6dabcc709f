"""Searches for a model that we can only ask. They find a cheap plan, and prove nothing."""

import math
from collections.abc import Callable

from xaikit.arrays import FloatArray
from xaikit.counterfactual.ordce.black_box.additive import load, search_additive
from xaikit.counterfactual.ordce.black_box.inquiry import Inquiry
from xaikit.counterfactual.ordce.black_box.wide import search_widely
from xaikit.counterfactual.ordce.problem import Solution

__all__ = ["Inquiry", "load", "solve"]

_AMPLE = 50_000  # predictions


def solve(inquiry: Inquiry, examples: Callable[[int | None], FloatArray]) -> Solution:
    """`examples` gives encoded rows of the target class, nearest first, out of so many reference rows or all."""
    # The wide search finds more if no early plan narrows it, but within a budget it would leave nothing for the other.
    if inquiry.budget < _AMPLE:
        search_additive(inquiry)
    if inquiry.is_open:
        sampled = None
        if math.isfinite(inquiry.budget):  # learning a reference row's class takes a prediction too
            sampled = 0 if inquiry.best else min(int(inquiry.budget / 4), 1000)
            inquiry.budget -= sampled
        search_widely(inquiry, examples(sampled))
    search_additive(inquiry)
    return Solution(inquiry.best, 0.0, False)
