"""Searches for a model that we can only ask. They find a cheap plan, and prove nothing."""

from collections.abc import Callable

from xaikit.arrays import FloatArray
from xaikit.counterfactual.ordce.black_box.additive import search_additive
from xaikit.counterfactual.ordce.black_box.inquiry import Inquiry
from xaikit.counterfactual.ordce.black_box.wide import search_widely
from xaikit.counterfactual.ordce.problem import Solution

__all__ = ["Inquiry", "solve"]


def solve(inquiry: Inquiry, examples: Callable[[], FloatArray]) -> Solution:
    """`examples` gives encoded rows of the target class, nearest first."""
    search_additive(inquiry)
    if inquiry.is_open:
        search_widely(inquiry, examples())
    return Solution(inquiry.best, 0.0, False)
