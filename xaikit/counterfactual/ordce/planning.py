"""From one query to a plan that the user's own estimator confirms, through whichever solver fits."""

import time
from collections.abc import Callable, Iterator
from functools import cache

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray, by_blocks
from xaikit.counterfactual.constraints import Constraints
from xaikit.counterfactual.ordce.candidates import Grids
from xaikit.counterfactual.ordce.costs import Costs
from xaikit.counterfactual.ordce.problem import Problem, Solution, leads, make_problem, with_model
from xaikit.counterfactual.ordce.query import Plan, Query, Settings, untried
from xaikit.counterfactual.ordce.turns import one_by_one, take_turns
from xaikit.counterfactual.verification import cut_off, odds_ahead, reached
from xaikit.model import Model
from xaikit.structure import Structure

# The time to find a plan's best order grows with the factorial of its steps.
MOST_ORDERED_STEPS = 10


class Planner:
    def __init__(self, model: Model, costs: Costs) -> None:
        self.model, self.costs, self.grids = model, costs, Grids(model, costs)

    def load(self, constraints: Constraints) -> None:
        """Load the compiled search, so that no query's time limit pays for it."""
        x = self.model.encoded_reference[0].copy()
        if self.model.structure:
            self.plan(Query(x, 0, [1], constraints, Settings(max_changes=1), deadline=0.0, cap=0.0))
        elif len((candidates := self.grids.candidates(x, constraints, np.zeros(len(x), dtype=bool))).value):
            from xaikit.counterfactual.ordce import black_box

            black_box.load(make_problem(x, candidates, self.costs, constraints, 0.0, 1, ()))

    def plan(self, query: Query) -> Plan:
        """The cheapest plan to any of the query's targets."""
        structure = self._structure(query.x, query.settings)
        if (problem := self._problem(query, structure)) is None:
            return Plan(query.targets[0])
        # With no plan to show, the search leaves a tenth of the time for finding one by asking.
        started = time.perf_counter()
        query = query._replace(patience=0.9 * query.deadline + 0.1 * started)
        solved: dict[int, Plan | None] = dict.fromkeys(query.targets)
        if structure:
            solve = self._solver(query.x, problem, structure)
            solved = take_turns(solve, query, structure) if query.settings.by_search else one_by_one(solve, query)
        plans = [plan or untried(target) for target, plan in solved.items()]
        best = min(plans, key=lambda plan: plan.objective)
        if (left := list(_left_open(query, solved))) and not (query.any_plan and best.z is not None):
            asked = self._by_asking(query._replace(targets=left), problem, started)
            best = asked if asked and asked.objective < best.objective else best
        bounds = [plan.lower_bound for plan in plans if not plan.proved]
        proved = all(bound >= best.objective for bound in bounds)
        return best._replace(lower_bound=min([best.objective, *bounds]), proved=proved)

    def _solver(self, x: FloatArray, problem: Problem, structure: Structure) -> Callable[[Query, int], Plan | None]:
        """The exact solver for a target, and for a query that may allow fewer changes than `problem`."""

        @cache
        def toward(changes: int) -> Callable[[int], Problem]:
            return with_model(problem._replace(limits=problem.limits._replace(max_changes=changes)), structure, x)

        def solve(query: Query, target: int) -> Plan | None:
            changes = min(query.settings.max_changes, problem.limits.max_changes)
            return self._exact(query, target, toward(changes)(target), structure)

        return solve

    def _problem(self, query: Query, structure: Structure | None) -> Problem | None:
        """None if nothing can change."""
        x, settings, costs = query.x, query.settings, self.costs
        # Going past a tree's split can only pay through an interaction, a joint distance or a rule.
        linked = (costs.effects.any(axis=0) | costs.effects.any(axis=1)) & (settings.gamma > 0)
        splits_only = np.asarray(~(linked | costs.rows.any(axis=0) | query.constraints.coefficients.any(axis=0)))
        candidates = self.grids.candidates(x, query.constraints, splits_only & (structure is not None))
        if not len(candidates.value):
            return None
        problem = make_problem(
            x, candidates, costs, query.constraints, settings.gamma, settings.max_changes, query.forbidden
        )
        if problem.prices.effects.any() and problem.limits.max_changes > MOST_ORDERED_STEPS:
            raise ValueError(f"An ordered plan can have max_changes up to {MOST_ORDERED_STEPS}. For more, use gamma=0.")
        return problem

    def _structure(self, x: FloatArray, settings: Settings) -> Structure | None:
        structure = self.model.structure
        if structure is None:
            reason = "this model is not a linear model, tree ensemble or ReLU network behind column-wise steps"
        elif not structure.complete(x[None]).all():
            reason = "this row lacks a whole number or a flag, which changes how the pipeline rounds the others"
        elif structure.listed and np.isnan(structure.scores(x[None])).any():
            reason = "the model reads a number of this row as a category that the reference data lacks"
        elif settings.margin and structure.link is None:
            reason = "this model makes its probabilities in its own way, so a margin is no linear condition"
        else:
            return structure
        if settings.solver != "auto":
            raise ValueError(f"The exact solvers don't apply: {reason}. solver='auto' searches it as a black box.")
        return None

    def _exact(self, query: Query, target: int, problem: Problem, structure: Structure) -> Plan | None:
        """None if the estimator refuses what its structure promised."""
        by_search = query.settings.by_search
        needed, exact = self._needed_lead(structure, target, query.settings.margin)
        # A plan on the very boundary is the estimator's to judge. If it refuses one, ask for a little more.
        need, step = np.full(len(structure.offsets) - 1, needed - structure.tolerance), 1e-12 if by_search else 1e-6
        for _ in range(5):
            problem, soon = problem._replace(need=need), time.perf_counter() + 0.02
            deadline, patience = max(query.deadline, soon), max(query.patience, soon)
            if by_search:
                from xaikit.counterfactual.ordce import search

                solution = search.solve(problem, deadline, query.cap, query.any_plan, query.boxes, patience)
            else:
                from xaikit.counterfactual.ordce import milp

                solver = query.settings.solver
                solution = milp.solve(problem, deadline, None if solver == "milp" else solver)
            plan = self._plan_from(query, target, problem, solution)._replace(cut_short=not solution.proved)
            if plan.z is None or self._reached(query, plan.z[None])[0] == target:
                return plan if exact else plan._replace(lower_bound=0.0, proved=False)
            ahead = structure.scores(plan.z[None])[0] @ leads(len(need) + 1, target)
            doubtful = ahead <= needed + structure.tolerance + step
            if not doubtful.any():
                break
            if (earlier := doubtful & (np.arange(len(need)) < target)).any() and not needed:
                doubtful = earlier  # a tie goes to the earlier class, so one with a later class may do
            need, step = np.where(doubtful, np.maximum(need, ahead) + step, need), step * (300 if by_search else 10)
        return None

    def _needed_lead(self, structure: Structure, target: int, margin: float) -> tuple[float, bool]:
        """The lead in score that gives `margin` in probability, and whether nothing less would."""
        classes = len(structure.offsets)
        if not margin or structure.link is None:
            return 0.0, True
        if classes == 2:
            cut = cut_off(self.model, target)
            return structure.gap_at(cut + margin) - structure.gap_at(cut) + 1e9 * (cut + margin > 1), True
        if structure.link == "vote":
            return 2 * margin, True
        # Under a softmax the margin depends on every class. This is enough even if all rivals tie.
        return float(np.log((1 + 2 * margin * (classes - 1)) / max(1 - 2 * margin, 1e-300))), False

    def _by_asking(self, query: Query, problem: Problem, started: float) -> Plan | None:
        """One search for all targets, since each prediction tells of them all. None if it finds nothing.

        It ignores the cap, since a cheap plan is often found by shrinking a dear one.
        """
        from xaikit.counterfactual.ordce import black_box

        model, margin, targets = self.model, query.settings.margin, query.targets
        classes: dict[frozenset[int], int] = {}  # of the plans that were put to the estimator

        def odds(plans: IntArray) -> FloatArray:
            return odds_ahead(model, model.probabilities(_apply(query.x, problem, plans)), targets, margin)

        def confirms(plans: IntArray) -> BoolArray:
            found = self._reached(query, _apply(query.x, problem, plans))
            classes.update(zip((frozenset(plan) - {-1} for plan in plans.tolist()), found.tolist(), strict=True))
            return np.isin(found, targets)

        def distances(rows: FloatArray) -> FloatArray:
            gaps = np.where(self.costs.categorical, rows != query.x, np.abs(rows - query.x) * self.costs.weights)
            return np.nansum(gaps, axis=1)

        def examples(most: int | None) -> FloatArray:
            rows = model.encoded_reference
            if most is not None:
                rows = rows[np.linspace(0, len(rows) - 1, most).astype(np.intp)]
            wanted = np.flatnonzero(np.isin(model.reference_classes if most is None else model.classify(rows), targets))
            return rows[wanted[np.argsort(by_blocks(distances, rows)[wanted], kind="stable")[:50]]]

        budget = query.settings.max_predictions or np.inf
        inquiry = black_box.Inquiry(problem, odds, confirms, started, query.deadline, budget, 2 if margin else 1)
        steps = black_box.solve(inquiry, examples)
        return (
            self._plan_from(query, classes[frozenset(steps)], problem, Solution(steps, 0.0, False)) if steps else None
        )

    def _reached(self, query: Query, Z: FloatArray) -> IntArray:
        return reached(self.model, query.constraints, query.x, Z, query.settings.margin)

    def _plan_from(self, query: Query, target: int, problem: Problem, solution: Solution) -> Plan:
        if solution.steps is None:
            return Plan(target, lower_bound=solution.lower_bound, proved=solution.proved)
        z = _apply(query.x, problem, np.array([solution.steps]))[0]
        order = problem.candidates.feature[problem.candidates.move[solution.steps]].tolist()
        changes, gamma = self.costs.changes(query.x, z), query.settings.gamma
        order = order if gamma else self.costs.greedy_order(changes, sorted(order))
        objective = self.costs.distance(query.x, z) + gamma * self.costs.ordering_cost(changes, order)
        return Plan(target, z, tuple(order), objective, solution.lower_bound, solution.proved)


def _left_open(query: Query, solved: dict[int, Plan | None]) -> Iterator[int]:
    """The targets for which the exact solver has no plan and can't rule one out, if asking the model may pay."""
    any_found = any(plan and plan.z is not None for plan in solved.values())
    likelier_found, may_ask = False, query.cap == np.inf and query.settings.solver == "auto"
    for target, plan in solved.items():
        if plan and plan.z is not None:
            likelier_found = True
        # A search that ended without a proof may have asked for more lead than a margin needs.
        elif plan is None or (may_ask and not plan.proved and not (any_found if plan.cut_short else likelier_found)):
            yield target


def _apply(x: FloatArray, problem: Problem, plans: IntArray) -> FloatArray:
    Z, (rows, slots) = np.tile(x, (len(plans), 1)), np.nonzero(plans >= 0)
    chosen, candidates = plans[rows, slots], problem.candidates
    Z[rows, candidates.feature[candidates.move[chosen]]] = candidates.value[chosen]
    return Z
