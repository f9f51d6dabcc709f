"""Which of a plan's steps must come first: for its cost, and to keep the rules on the way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray
from xaikit.counterfactual.constraints import Constraints


class Steps(NamedTuple):
    order: list[int]
    precedence: list[tuple[int, int]]  # the fewest pairs (earlier, later) such that any order with them is as good
    together: list[int]  # the features of the rules that are broken on the way all the same


def arrange(order: Sequence[int], effects: FloatArray, constraints: Constraints, x: FloatArray, z: FloatArray) -> Steps:
    """The solvers judge rules only where a plan ends. Steps that don't interact can swap for free to keep them."""
    own = np.array(order, dtype=np.intp)
    linked = effects[np.ix_(own, own)] != 0
    linked |= linked.T
    places, together = list(range(len(own))), []
    if len(constraints.limits):
        # Rules x steps: how much of a rule's room each takes up. A rule with a missing value has a room of NaN.
        taken = constraints.coefficients[:, own] * np.nan_to_num(z - x)[own]
        room = constraints.rule_limits(x) - constraints.rule_values(x)
        at_risk = taken.clip(min=0).sum(axis=1) > room
        taken = taken[at_risk]
        places, broken = _keeping_rules(linked, taken, room[at_risk])
        together = [order[i] for i in places if taken[broken, i].any()]
        opposed = (taken > 0).T @ (taken < 0)
        linked |= opposed | opposed.T
    return Steps([order[i] for i in places], [(order[a], order[b]) for a, b in _precedence(places, linked)], together)


def _keeping_rules(linked: BoolArray, taken: FloatArray, room: FloatArray) -> tuple[list[int], BoolArray]:
    """In turn, the first step that waits for no other and breaks fewest rules; and the rules that were broken."""
    places, rest, broken = [], list(range(len(linked))), np.zeros(len(room), dtype=bool)
    while rest:
        ready = [step for i, step in enumerate(rest) if not linked[step, rest[:i]].any()]
        places.append(step := ready[(taken[:, ready] > room[:, None]).sum(axis=0).argmin()])
        rest.remove(step)
        room = room - taken[:, step]
        broken |= room < 0
    return places, broken


def _precedence(places: list[int], linked: BoolArray) -> list[tuple[int, int]]:
    before: dict[int, set[int]] = {}
    pairs = []
    for i, later in enumerate(places):
        before[later] = set()
        for earlier in reversed(places[:i]):
            if linked[earlier, later] and earlier not in before[later]:
                pairs.append((earlier, later))
                before[later] |= {earlier} | before[earlier]
    return pairs
