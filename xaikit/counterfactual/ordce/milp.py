"""The paper's solver: a mixed-integer linear program with a binary per candidate and step."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable
from typing import Any, Literal

import numpy as np
import pulp

from xaikit.arrays import FloatArray
from xaikit.counterfactual.ordce.problem import Problem, Solution

# highspy has one lock for all its solvers, and refuses to start one while another runs.
_TURN = threading.Lock()
# A solver's tolerances are absolute, so after a cheaper plan than this it starts again in units of that plan's cost.
_LEAST_COST = 0.01


class _HiGHS(pulp.HiGHS):
    def __init__(self, deadline: float) -> None:
        super().__init__(msg=False, gapRel=0, gapAbs=1e-7, mip_feasibility_tolerance=1e-8)
        self.deadline = deadline

    def callSolver(self, lp: pulp.LpProblem, **options: Any) -> None:
        # PuLP's own call can't be interrupted, and highspy's handler swallows the interrupt.
        highs: Any = lp.solverModel
        highs.HandleUserInterrupt = True
        with _TURN:
            # HiGHS starts its clock here, after PuLP has spent a while loading the program.
            highs.setOptionValue("time_limit", max(self.deadline - time.perf_counter(), 0.01))
            thread = highs.startSolve()
            try:
                while not highs.wait(0.1)[0]:
                    pass
            finally:
                highs.cancelSolve()
                thread.join()


def solve(problem: Problem, deadline: float, solver: Any = None) -> Solution:
    """The cheapest plan. A PuLP `solver` of the user's keeps its own settings, time limit included."""
    if solver is not None and not solver.mip:
        raise ValueError("The PuLP solver has mip=False, but a plan needs whole choices.")
    try:
        program = _Program(problem, deadline if solver is None else np.inf)
    except TimeoutError:
        return Solution(None, 0.0, False)
    solver, unit, earlier = solver or _HiGHS(deadline), 1.0, None
    while True:
        program.lp.setObjective(program.cost * (1 / unit))
        outcome = program.lp.solve(solver)
        if outcome.status == pulp.LpSolveStatus.Infeasible and earlier is None:
            return Solution(None, np.inf, True)
        bound = unit * max(0.0, outcome.best_bound or 0.0) if isinstance(solver, pulp.HiGHS) else 0.0
        if not outcome.has_solution:
            return Solution(earlier, 0.0 if earlier else bound, False)
        steps = [c for step in program.at_step for c, chosen in enumerate(step) if chosen.value() > 0.5]
        if not 0 < (cost := outcome.objective or 0.0) < _LEAST_COST:
            return Solution(steps, bound, _is_proof(outcome, solver))
        unit, earlier = unit * cost, steps


def _is_proof(outcome: pulp.LpSolveStats, solver: pulp.LpSolver) -> bool:
    """A solver says "optimal" as soon as it is within the gap that it was allowed."""
    if outcome.status != pulp.LpSolveStatus.Optimal:
        return False
    if outcome.gap_abs is None:
        return not (solver.optionsDict.get("gapRel") or solver.optionsDict.get("gapAbs"))
    return outcome.gap_abs <= 1e-6 * max(1.0, outcome.objective or 0.0)


def _dot(variables: Iterable[Any], factors: Iterable[float]) -> pulp.LpAffineExpression:
    return pulp.LpAffineExpression.from_list([(v, float(f)) for v, f in zip(variables, factors, strict=True) if f])


class _Program:
    def __init__(self, problem: Problem, deadline: float) -> None:
        candidates, prices, limits = problem.candidates, problem.prices, problem.limits
        self.problem, self.deadline, self.lp, self._count = problem, deadline, pulp.LpProblem("ordce"), 0
        self.feature = candidates.feature[candidates.move]
        self.of_feature = {j: np.flatnonzero(self.feature == j) for j in np.unique(self.feature).tolist()}
        self.change = candidates.sign[candidates.move] * prices.size
        ordered = bool(prices.effects.any())
        self.at_step = np.array(
            [
                [self._variable(0, 1, "Binary") for _ in self.feature]
                for _ in range(limits.max_changes if ordered else 1)
            ]
        )
        self.chosen = np.array([self._named(pulp.lpSum(steps), 0, 1) for steps in self.at_step.T])
        self.used = {j: self._named(pulp.lpSum(self.chosen[own]), 0, 1) for j, own in self.of_feature.items()}

        self.lp += pulp.lpSum(self.used.values()) <= limits.max_changes
        self.lp += pulp.lpSum(self.used.values()) >= 1
        for members in map(np.flatnonzero, limits.forbidden):
            self.lp += pulp.lpSum(self.used.get(j, 0) for j in members) <= len(members) - 1
        for coefficients, slack in zip(limits.coefficients, limits.slack, strict=True):
            self._at_least(self.chosen, -coefficients[self.feature] * candidates.shift, -slack)
        if len(problem.leaves.tree):
            self._trees()
        else:
            self._layers()

        ordering = self._ordering_cost() if ordered else _dot(self.chosen, prices.size)
        self.cost = _dot(self.chosen, prices.own) + self._joint_distance() + prices.gamma * ordering

    def _variable(
        self, low: float | None, high: float | None, kind: Literal["Continuous", "Binary"] = "Continuous"
    ) -> pulp.LpVariable:
        if time.perf_counter() > self.deadline:  # writing a large program down can outlast a short limit
            raise TimeoutError
        self._count += 1
        return self.lp.add_variable(f"v{self._count}", low, high, kind)

    def _named(self, expression: Any, low: float | None = None, high: float | None = None) -> pulp.LpVariable:
        variable = self._variable(low, high)
        self.lp += expression == variable
        return variable

    def _at_least(self, variables: Any, factors: FloatArray, limit: float) -> None:
        """Every row is scaled to its largest factor, so that the solver's tolerances mean the same in any unit."""
        scale = np.abs(factors).max(initial=0) or abs(limit) or 1
        # The zero term keeps a row without factors a constraint.
        self.lp += _dot(variables, factors / scale) + 0 * self.chosen[0] >= limit / scale

    def _per_feature(self, amounts: FloatArray) -> tuple[list[pulp.LpVariable], FloatArray]:
        """Per feature, the amount of its chosen candidate as a share of the largest, and that largest."""
        largest = np.array([np.abs(amounts[own]).max() or 1 for own in self.of_feature.values()])
        owns = zip(self.of_feature.values(), largest, strict=True)
        return [self._named(_dot(self.chosen[own], amounts[own] / scale), -1, 1) for own, scale in owns], largest

    def _joint_distance(self) -> Any:
        if not self.problem.prices.columns.size:
            return 0
        shares, largest = self._per_feature(self.change)
        terms = []
        for row in (self.problem.prices.columns[list(self.of_feature)] * largest[:, None]).T:
            size, scale = self._variable(0, None), np.abs(row).max() or 1
            for sign in (1, -1):
                self._at_least([size, *shares], np.append(scale, sign * row), 0)
            terms.append(scale * size)
        return pulp.lpSum(terms)

    def _ordering_cost(self) -> Any:
        """At its own step a feature's effort is its change less what was caused; at any other step it is 0."""
        features = list(self.of_feature)
        effects = self.problem.prices.effects[np.ix_(features, features)]
        largest = np.array([np.abs(self.change[own]).max() for own in self.of_feature.values()])
        reach, costs = np.zeros(len(features)), []  # the most that earlier steps can cause
        earlier: list[pulp.LpVariable] = []
        caused = np.zeros((len(features), 0))  # per feature, what a unit of each of `earlier` causes
        for k, step in enumerate(self.at_step):
            self.lp += pulp.lpSum(step) <= (pulp.lpSum(self.at_step[k - 1]) if k else 1)
            most, efforts = np.where(largest + reach > 0, largest + reach, 1), []
            for i, own in enumerate(self.of_feature.values()):
                here = self._named(pulp.lpSum(step[own]), 0, 1)
                up, down = self._variable(0, 1), self._variable(0, 1)  # the effort, in units of `most`
                self.lp += up + down <= here
                gap = up - down - _dot(step[own], self.change[own] / most[i]) + _dot(earlier, caused[i] / most[i])
                self.lp += gap <= reach[i] / most[i] * (1 - here)
                self.lp += gap >= -reach[i] / most[i] * (1 - here)
                efforts.append(self._named(up - down, -1, 1))
                costs.append(most[i] * (up + down))
            earlier, caused = earlier + efforts, np.hstack([caused, effects * most])
            reach = reach + np.abs(effects * most).max(axis=1)
        return pulp.lpSum(costs)

    def _trees(self) -> None:
        """One leaf per tree, and only one whose conditions the plan meets."""
        leaves, met = self.problem.leaves, {}
        reached = np.array([self._variable(0, 1) for _ in leaves.tree])
        for tree in np.split(reached, np.flatnonzero(np.diff(leaves.tree)) + 1):
            self.lp += pulp.lpSum(tree) == 1
        sharing = defaultdict(list)  # a tree's leaves exclude each other, so those with one condition share a row
        for leaf, variable in enumerate(reached):
            for k in range(leaves.conditions[leaf], leaves.conditions[leaf + 1]):
                j, home, own = leaves.feature[k], leaves.home[k], slice(leaves.spans[k], leaves.spans[k + 1])
                spans = tuple(zip(leaves.first[own], leaves.last[own], strict=True))
                if (j, home, spans) not in met:
                    moved = pulp.lpSum(chosen for first, last in spans for chosen in self.chosen[first : last + 1])
                    met[j, home, spans] = self._named(moved + (1 - self.used.get(j, 0) if home else 0), 0, 1)
                sharing[leaves.tree[leaf], (j, home, spans)].append(variable)
        for (_, condition), variables in sharing.items():
            self.lp += pulp.lpSum(variables) <= met[condition]
        for lead, need in zip(leaves.lead.T, self.problem.need - leaves.bias, strict=True):
            self._at_least(reached, lead, need)

    def _layers(self) -> None:
        """Each layer is affine in the one before, and a ReLU that can bend has a binary for its side."""
        layers, changes = self.problem.layers, self.problem.limits.max_changes
        along = layers.row == self.feature  # the other candidates each have a direction of their own
        shares, largest = self._per_feature(np.where(along, layers.amount, 0))
        inputs, bias = [*shares, *self.chosen[~along]], layers.start
        directions = layers.directions[list(self.of_feature)] * largest[:, None]
        weights = np.vstack([directions, layers.directions[layers.row[~along]]]).T
        shifts = [layers.amount[own, None] * layers.directions[layers.row[own]] for own in self.of_feature.values()]
        low = bias + np.sort([shift.min(axis=0, initial=0) for shift in shifts], axis=0)[:changes].sum(axis=0)
        high = bias + np.sort([shift.max(axis=0, initial=0) for shift in shifts], axis=0)[-changes:].sum(axis=0)
        for k, width in enumerate(layers.widths[1:]):
            scale, outputs = np.maximum(np.maximum(high, -low), 1e-12), []
            for row, constant, least, most in zip(
                weights / scale[:, None], *(np.array([bias, low, high]) / scale), strict=True
            ):
                on, off = self._variable(0, max(most, 0)), self._variable(0, max(-least, 0))
                self.lp += on - off == _dot(inputs, row) + constant
                if least < 0 < most:
                    active = self._variable(0, 1, "Binary")
                    self.lp += on <= most * active
                    self.lp += off <= -least * (1 - active)
                outputs.append(on)
            matrix, bias = layers.weights[k, :width, : len(scale)], layers.biases[k, :width]
            ends = matrix * np.maximum(low, 0), matrix * np.maximum(high, 0)
            low, high = bias + np.minimum(*ends).sum(axis=1), bias + np.maximum(*ends).sum(axis=1)
            inputs, weights = outputs, matrix * scale
        for row, need in zip(weights, self.problem.need - bias, strict=True):
            self._at_least(inputs, row, need)
