"""A search that can be paused, and the best plan that several of them share."""

import time

import numpy as np

from xaikit.counterfactual.ordce.problem import Problem, Solution
from xaikit.counterfactual.ordce.search.branching import advance
from xaikit.counterfactual.ordce.search.state import HUGE, allocate, restart


class Incumbent:
    """The best plan so far, and when to settle for it."""

    def __init__(
        self, problem: Problem, deadline: float, cap: float, any_plan: bool, boxes: int, patience: float
    ) -> None:
        self.cost, self.steps = min(cap, HUGE), np.full(problem.limits.max_changes + 1, -1)
        self.any_plan, self.deadline, self.boxes_left = any_plan, deadline, boxes
        self.patience = deadline if cap < HUGE else min(deadline, patience)

    @property
    def plan(self) -> list[int]:
        return list(self.steps[: self.steps.argmin()].tolist())

    def will_do(self) -> bool:
        if self.boxes_left <= 0:
            return True
        if self.steps[0] < 0:
            return time.perf_counter() > self.patience
        return self.any_plan or time.perf_counter() > self.deadline

    def solution(self, lower_bound: float, proved: bool) -> Solution:
        return Solution(self.plan or None, np.inf if lower_bound >= HUGE else float(lower_bound), bool(proved))


class Search:
    """One depth-first search at a time, which improves `best`."""

    def __init__(self, problem: Problem, best: Incumbent) -> None:
        self.problem, self.best = problem, best
        self.stack, self.tables, state = allocate(problem)
        self.state = state._replace(steps=best.steps)

    def open(self, limit: float, kept: tuple[int, ...] = (), max_changes: int | None = None) -> None:
        """Begin on the plans below `limit` that make the `kept` moves."""
        limits = self.problem.limits
        self.part = self.problem._replace(limits=limits._replace(max_changes=max_changes or limits.max_changes))
        restart(self.part, self.stack, self.state, limit, kept)

    def run(self, boxes: int) -> None:
        """Judge up to this many boxes, in batches of a few milliseconds between looks at the clock."""
        stop, cap = self.boxes + min(boxes, self.best.boxes_left), self.state.cap
        # A box takes a pass over the leaves' spans for each rival.
        batch = 16 if len(self.problem.leaves.first) * len(self.problem.need) < 200_000 else 1
        cap[0] = limit = min(cap[0], self.best.cost)
        while not self.closed and self.boxes < stop:
            started, before = time.perf_counter(), self.boxes
            advance(self.part, self.stack, self.tables, self.state, min(batch, stop - self.boxes))
            self.best.boxes_left -= self.boxes - before
            if cap[0] < limit:
                self.best.cost = cap[0]
            if self.best.will_do():
                break
            batch *= 4 if time.perf_counter() - started < 0.003 else 1

    @property
    def boxes(self) -> int:
        return int(self.state.counts[1])

    @property
    def closed(self) -> bool:
        return bool(self.state.counts[0] < 0)

    @property
    def lower_bound(self) -> float:
        return float(self.stack.boxes["bound"][: self.state.counts[0] + 1].min(initial=self.state.cap[0]))
