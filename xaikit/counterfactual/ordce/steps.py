"""Which of a plan's steps must come first: for its cost, and to keep the rules on the way."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray
from xaikit.counterfactual.constraints import Constraints

_KEPT = 70  # sets of first steps, which are all those of a plan of up to 8


class Steps(NamedTuple):
    order: list[int]
    precedence: list[tuple[int, int]]  # the fewest pairs (earlier, later) such that any order with them is as good
    together: list[int]  # the steps between which a rule is broken all the same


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
        if (at_risk := taken.clip(min=0).sum(axis=1) > room).any():
            taken, room = taken[at_risk], room[at_risk]
            places = _keeping_rules(linked, taken, room)
            broken = (taken[:, places].cumsum(axis=1) > room[:, None]).any(axis=0)  # after each step
            together = own[places][broken | np.append(False, broken[:-1])].tolist()
            opposed = (taken > 0).T @ (taken < 0)
            linked |= opposed | opposed.T
    return Steps([order[i] for i in places], [(order[a], order[b]) for a, b in _precedence(places, linked)], together)


def _keeping_rules(linked: BoolArray, taken: FloatArray, room: FloatArray) -> list[int]:
    """The order that keeps linked steps in theirs, and leaves a rule broken for fewest steps."""
    waits_for = [set(np.flatnonzero(row[:step]).tolist()) for step, row in enumerate(linked)]
    starts: list[tuple[int, list[int]]] = [(0, [])]
    for _ in waits_for:
        best: dict[frozenset[int], tuple[int, list[int]]] = {}
        for breaks, start in starts:
            broken = (taken > (room - taken[:, start].sum(axis=1))[:, None]).any(axis=0).tolist()
            for step, earlier in enumerate(waits_for):
                if step not in start and earlier.issubset(start):
                    done, longer = frozenset([*start, step]), (breaks + broken[step], [*start, step])
                    best[done] = min(best.get(done, longer), longer)
        starts = sorted(best.values())[:_KEPT]
    return starts[0][1]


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
