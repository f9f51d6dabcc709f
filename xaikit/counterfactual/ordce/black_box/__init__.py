"""Searches for a model that we can only ask. They find a cheap plan, and prove nothing."""

from collections.abc import Callable

from xaikit.arrays import FloatArray
from xaikit.counterfactual.ordce.black_box.additive import load, search_additive
from xaikit.counterfactual.ordce.black_box.inquiry import Inquiry
from xaikit.counterfactual.ordce.black_box.wide import search_widely
from xaikit.counterfactual.ordce.problem import Solution

__all__ = ["Inquiry", "load", "solve"]

_AMPLE = 50_000  # predictions


def solve(inquiry: Inquiry, examples: Callable[[], FloatArray]) -> Solution:
    """`examples` gives encoded rows of the target class, nearest first."""
    # The wide search finds more if no early plan narrows it, but within a budget it would leave nothing for the other.
    if inquiry.budget < _AMPLE:
        search_additive(inquiry)
    if inquiry.is_open:
        search_widely(inquiry, examples())
    search_additive(inquiry)
    return Solution(inquiry.best, 0.0, False)
