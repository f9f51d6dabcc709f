"""From one query to a plan that the user's own estimator confirms, through whichever solver fits."""

import time
from collections.abc import Callable
from functools import cache

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray, by_blocks
from xaikit.counterfactual.constraints import Constraints
from xaikit.counterfactual.ordce.candidates import Grids
from xaikit.counterfactual.ordce.costs import Costs
from xaikit.counterfactual.ordce.problem import Problem, Solution, leads, make_problem, with_model
from xaikit.counterfactual.ordce.query import Plan, Query, Settings, untried
from xaikit.counterfactual.ordce.turns import take_turns
from xaikit.counterfactual.verification import confirmed, cut_off, odds_ahead
from xaikit.model import Model
from xaikit.structure import Structure

# The time to find a plan's best order grows with the factorial of its steps.
MOST_ORDERED_STEPS = 10
# So many of the likeliest targets get a brief try after the deadline, while there is no plan.
_LATE_TARGETS = 3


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
        solve = self._solver(query.x, problem, structure)
        # With no plan to show, the search leaves a tenth of the time for finding one by asking.
        query = query._replace(patience=0.9 * query.deadline + 0.1 * time.perf_counter())
        exact = take_turns(solve, query, structure) if structure and query.settings.by_search else {}
        plans = {target: exact.get(target) or untried(target) for target in query.targets}
        parts = 1 / np.arange(1, len(query.targets) + 1)  # the likelier a target, the more of the predictions it gets
        for i, target in enumerate(query.targets):
            now, cheapest = time.perf_counter(), min(plan.objective for plan in plans.values())
            late = now > query.deadline and i >= (1 if cheapest < np.inf else _LATE_TARGETS)
            if late or (query.any_plan and cheapest < np.inf):
                break
            if not plans[target].cut_short:  # the search may have asked for more lead than a margin needs
                cheapest = min((plans[likelier].objective for likelier in query.targets[:i]), default=np.inf)
            share = now + (query.deadline - now) / (len(query.targets) - i)
            budget = (query.settings.max_predictions or np.inf) * parts[i] / parts.sum()
            own = query._replace(deadline=share, cap=min(query.cap, cheapest), budget=budget)
            plans[target] = self._or_by_asking(exact[target] if exact else solve(own, target), own, target, problem)
        best = min(plans.values(), key=lambda plan: plan.objective)
        bounds = [plan.lower_bound for plan in plans.values() if not plan.proved]
        proved = all(bound >= best.objective for bound in bounds)
        return best._replace(lower_bound=min([best.objective, *bounds]), proved=proved)

    def _solver(
        self, x: FloatArray, problem: Problem, structure: Structure | None
    ) -> Callable[[Query, int], Plan | None]:
        """The exact solver for a target, and for a query that may allow fewer changes than `problem`."""
        if structure is None:
            return lambda query, target: None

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

    def _or_by_asking(self, plan: Plan | None, query: Query, target: int, problem: Problem) -> Plan:
        """The exact solver's `plan`, unless it has none and can't rule one out."""
        if plan is None:
            return self._by_asking(query, target, problem)
        if plan.z is None and not plan.proved and query.cap == np.inf and query.settings.solver == "auto":
            return self._by_asking(query, target, problem)._replace(lower_bound=plan.lower_bound)
        return plan

    def _structure(self, x: FloatArray, settings: Settings) -> Structure | None:
        structure = self.model.structure
        if structure is None:
            reason = "this model is not a linear model, tree ensemble or ReLU network behind column-wise steps"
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
            if plan.z is None or self._confirmed(query, plan.z[None], target)[0]:
                return plan if exact else plan._replace(lower_bound=0.0, proved=False)
            reached = structure.scores(plan.z[None])[0] @ leads(len(need) + 1, target)
            doubtful = reached <= needed + structure.tolerance + step
            if not doubtful.any():
                break
            if (earlier := doubtful & (np.arange(len(need)) < target)).any() and not needed:
                doubtful = earlier  # a tie goes to the earlier class, so one with a later class may do
            need, step = np.where(doubtful, np.maximum(need, reached) + step, need), step * (300 if by_search else 10)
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

    def _by_asking(self, query: Query, target: int, problem: Problem) -> Plan:
        from xaikit.counterfactual.ordce import black_box

        model, margin = self.model, query.settings.margin

        def odds(plans: IntArray) -> FloatArray:
            return odds_ahead(model, model.probabilities(_apply(query.x, problem, plans)), target, margin)

        def confirms(plans: IntArray) -> BoolArray:
            return self._confirmed(query, _apply(query.x, problem, plans), target)

        def distances(rows: FloatArray) -> FloatArray:
            gaps = np.where(self.costs.categorical, rows != query.x, np.abs(rows - query.x) * self.costs.weights)
            return np.nansum(gaps, axis=1)

        def examples(most: int | None) -> FloatArray:
            rows = model.encoded_reference
            if most is not None:
                rows = rows[np.linspace(0, len(rows) - 1, most).astype(np.intp)]
            wanted = np.flatnonzero((model.reference_classes if most is None else model.classify(rows)) == target)
            return rows[wanted[np.argsort(by_blocks(distances, rows)[wanted], kind="stable")[:50]]]

        inquiry = black_box.Inquiry(problem, odds, confirms, query.deadline, query.budget, 2 if margin else 1)
        return self._plan_from(query, target, problem, black_box.solve(inquiry, examples))

    def _confirmed(self, query: Query, Z: FloatArray, target: int) -> BoolArray:
        return confirmed(self.model, query.constraints, query.x, Z, np.full(len(Z), target), query.settings.margin)

    def _plan_from(self, query: Query, target: int, problem: Problem, solution: Solution) -> Plan:
        if solution.steps is None:
            return Plan(target, lower_bound=solution.lower_bound, proved=solution.proved)
        z = _apply(query.x, problem, np.array([solution.steps]))[0]
        order = problem.candidates.feature[problem.candidates.move[solution.steps]].tolist()
        changes, gamma = self.costs.changes(query.x, z), query.settings.gamma
        order = order if gamma else self.costs.greedy_order(changes, sorted(order))
        objective = self.costs.distance(query.x, z) + gamma * self.costs.ordering_cost(changes, order)
        return Plan(target, z, tuple(order), objective, solution.lower_bound, solution.proved)


def _apply(x: FloatArray, problem: Problem, plans: IntArray) -> FloatArray:
    Z, (rows, slots) = np.tile(x, (len(plans), 1)), np.nonzero(plans >= 0)
    chosen, candidates = plans[rows, slots], problem.candidates
    Z[rows, candidates.feature[candidates.move[chosen]]] = candidates.value[chosen]
    return Z
