"""The compiled solver."""

import sys
from itertools import combinations

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.counterfactual.ordce.problem import Problem, Solution
from xaikit.counterfactual.ordce.search.branching import price_plans
from xaikit.counterfactual.ordce.search.progress import Incumbent, Search
from xaikit.counterfactual.ordce.search.state import HUGE, allocate, extent_of

_DIVE, _FIRST_PAUSE = 200, 800  # boxes
_GROWTH = 1.5


def solve(
    problem: Problem,
    deadline: float,
    cap: float,
    any_plan: bool = False,
    boxes: int = sys.maxsize,
    patience: float = np.inf,
) -> Solution:
    """The cheapest plan below `cap`, or with `any_plan` the first one found. `boxes` limits the work, repeatably.

    Without a plan or a cap, it stops at the time `patience`.
    A short dive finds a plan to fall back on. Then a limit on the cost rises in steps, since a search below a limit
    that is too low is far quicker than one below a limit that is too high. Ever rarer pauses go to improving the best
    plan, which tells where the limit should stop.
    """
    problem = problem._replace(extent=extent_of(problem))
    best = Incumbent(problem, deadline, cap, any_plan, boxes, patience)
    dive = Search(problem, best)
    dive.open(best.cost)
    dive.run(_DIVE)
    if dive.closed:
        return best.solution(best.cost, True)
    search, lower, proved, pause = Search(problem, best), dive.lower_bound, False, _FIRST_PAUSE
    limit = max(lower, problem.prices.floor.min(), best.cost / 4 if best.cost < HUGE else 1e-9)
    while not proved and not best.will_do():
        limit = limit * _GROWTH if limit * _GROWTH**2.5 < best.cost else best.cost
        search.open(limit)
        while not search.closed and not best.will_do():
            search.run(pause - search.boxes)
            if search.boxes >= pause:
                _improve(problem, best, 100 + pause // 32)
                if best.cost == HUGE:  # there may be no plan at all, which no limit can show
                    dive.run(pause)
                if dive.closed:
                    return best.solution(best.cost, True)
                pause *= 4
        lower, proved = max(lower, search.lower_bound), search.closed and best.cost <= limit
    return best.solution(lower, proved)


def _improve(problem: Problem, best: Incumbent, boxes: int) -> None:
    """Search briefly among the shortest plans, and around the best one."""
    search, most = Search(problem, best), problem.limits.max_changes
    for changes in range(1, min(3, most)):
        search.open(best.cost, max_changes=changes)
        search.run(changes * boxes)
    tried: set[tuple[int, ...]] = {()}
    while best.plan and not best.will_do():
        moves, cost = tuple(sorted(problem.candidates.move[best.plan].tolist())), best.cost
        parts = [moves] * (len(moves) < most) + list(combinations(moves, len(moves) - 1))
        if (kept := next((part for part in parts if part not in tried), None)) is None:
            break
        search.open(cost, kept)
        search.run(boxes)
        if search.closed or best.cost > 0.99 * cost:
            tried.add(kept)


def price(problem: Problem, plans: IntArray) -> tuple[IntArray, FloatArray]:
    """Each plan (a row of candidates, then -1) in its best order, and its cost."""
    plans, costs = np.array(plans, order="C"), np.empty(len(plans))
    price_plans(problem, allocate(problem)[1], plans, costs)
    return plans, costs
