"""When no plan exists: the one constraint whose lifting would give one."""

import copy
import time
from collections.abc import Iterator

import numpy as np

from xaikit.arrays import BoolArray
from xaikit.counterfactual.constraints import Constraints
from xaikit.counterfactual.ordce.planning import Planner
from xaikit.counterfactual.ordce.query import Query, with_settings


def find_relaxation(planner: Planner, query: Query) -> tuple[str | None, str]:
    """The relaxation, if one is found, and a sentence about it."""
    # Only existence matters, which no order changes.
    query = with_settings(query, gamma=0.0, solver="auto")._replace(any_plan=True)
    options, undecided = list(_options(planner, query)), False
    for i, (name, relaxed) in enumerate(options):
        now = time.perf_counter()
        if now > query.deadline:
            undecided = True
            break
        plan = planner.plan(relaxed._replace(deadline=now + (query.deadline - now) / min(2, len(options) - i)))
        if plan.z is not None:
            return name, f"A plan would exist with {name}."
        undecided |= not plan.proved
    if undecided:
        return None, "No single relaxation that gives a plan was found in the time."
    return None, "Neither one more change nor lifting any one constraint would give a plan."


def _options(planner: Planner, query: Query) -> Iterator[tuple[str, Query]]:
    old, grids, changes = query.constraints, planner.grids, query.settings.max_changes

    def lifted(**arrays: np.ndarray) -> Query:
        constraints = copy.copy(old)
        vars(constraints).update(arrays)
        return query._replace(constraints=constraints)

    free, declared = old.may_rise | old.may_fall, Constraints(planner.model)
    if changes < free.sum():
        yield f"one more change (max_changes={changes + 1})", with_settings(query, max_changes=changes + 1)
    for j, name in enumerate(planner.model.schema.names):
        this: BoolArray = np.arange(len(free)) == j
        if query.settings.features is not None and name not in query.settings.features:
            if declared.may_rise[j] or declared.may_fall[j]:
                rise, fall = old.may_rise | this & declared.may_rise, old.may_fall | this & declared.may_fall
                yield f"{name!r} among the features", lifted(may_rise=rise, may_fall=fall)
        elif (grids.low[j] < grids.high[j] or old.low[j] < old.high[j]) and not (old.may_rise[j] and old.may_fall[j]):
            way = "rise" if old.may_fall[j] else "fall" if old.may_rise[j] else "change"
            yield f"{name!r} free to {way}", lifted(may_rise=old.may_rise | this, may_fall=old.may_fall | this)
        # Bounds are lifted only as far as the data go, since the model knows nothing beyond them.
        if free[j] and (grids.low[j] < old.low[j] or grids.high[j] > old.high[j]):
            low, high = np.minimum(old.low, grids.low), np.maximum(old.high, grids.high)
            wider = lifted(low=np.where(this, low, old.low), high=np.where(this, high, old.high))
            yield f"the bounds of {name!r} widened to the reference range", wider
    for text in dict.fromkeys(old.rule_texts):
        yield f"the rule {text!r} dropped", query._replace(constraints=old.without_rule(text))
