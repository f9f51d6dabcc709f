"""Exact searches in turns: a cheap plan for another class, or with fewer changes, rules out most of what is left."""

import sys
import time
from collections.abc import Callable, Iterator
from itertools import product

import numpy as np

from xaikit.counterfactual.ordce.query import Plan, Query, untried, with_settings
from xaikit.structure import Structure, Trees

_FIRST_BOXES, _GROWTH = 1000, 4
_MANY_VISITS = 100_000  # of nodes, which a box pays for once per rival
_LIKELIEST = 10  # targets


def take_turns(
    solve: Callable[[Query, int], Plan | None], query: Query, structure: Structure
) -> dict[int, Plan | None]:
    """Per target, the best plan; None if `solve` gives up on it."""
    plans: dict[int, Plan | None] = {target: untried(target) for target in query.targets}
    most, cap = query.settings.max_changes, query.cap
    for changes, target, boxes in _turns(query, structure, plans):
        plan = solve(with_settings(query, max_changes=changes)._replace(cap=cap, boxes=boxes), target)
        plans[target] = _joined(plans[target] or untried(target), plan, changes == most)
        cap = min(cap, plan.objective if plan else np.inf)
        if time.perf_counter() > (query.deadline if cap < np.inf else query.patience):
            break
        if query.any_plan and cap < query.cap:
            break
    return plans


def one_by_one(solve: Callable[[Query, int], Plan | None], query: Query) -> dict[int, Plan | None]:
    """The same for a solver that can't take turns. Each target gets an equal share of the time that is left."""
    plans: dict[int, Plan | None] = {target: untried(target) for target in query.targets}
    for i, target in enumerate(query.targets):
        now = time.perf_counter()
        plans[target] = plan = solve(query._replace(deadline=now + (query.deadline - now) / (len(plans) - i)), target)
        if time.perf_counter() > query.deadline or (query.any_plan and plan and plan.z is not None):
            break
    return plans


def _turns(query: Query, structure: Structure, plans: dict[int, Plan | None]) -> Iterator[tuple[int, int, int]]:
    """Changes, target and boxes. Boxes, unlike seconds, give the same answer on any machine."""
    most, boxes, form = query.settings.max_changes, _FIRST_BOXES, structure.form
    # Short plans reach few of a large ensemble's leaves, so they are searched in the time of a few whole boxes.
    if isinstance(form, Trees) and len(form.feature) * (len(form.bias) - 1) > _MANY_VISITS:
        yield from product(range(1, min(most, 3)), query.targets[:_LIKELIEST], [boxes])
    while unsettled := [target for target, plan in plans.items() if plan and plan.cut_short]:
        yield from product([most], unsettled, [boxes if len(unsettled) > 1 else sys.maxsize])
        boxes *= _GROWTH


def _joined(known: Plan, new: Plan | None, complete: bool) -> Plan | None:
    """Only a search that is `complete`, in that it allows all changes, can prove or bound anything."""
    if new is None:
        return None if known.z is None else known._replace(lower_bound=0.0, cut_short=False)
    best, told = min(known, new, key=lambda plan: plan.objective), new if complete else known
    lower_bound = max(known.lower_bound, told.lower_bound)
    return best._replace(lower_bound=lower_bound, proved=told.proved, cut_short=told.cut_short)
