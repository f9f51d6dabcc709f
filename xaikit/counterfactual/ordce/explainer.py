"""The OrdCE explainer."""

import copy
import time
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import fields, replace
from typing import Any

import numpy as np
import pandas as pd

from xaikit.checks import listing, number, one_of, whole_number
from xaikit.counterfactual.constraints import Constraints
from xaikit.counterfactual.ordce.costs import Costs
from xaikit.counterfactual.ordce.interactions import aligned_effects
from xaikit.counterfactual.ordce.path import GammaPath, trace_path
from xaikit.counterfactual.ordce.planning import Planner
from xaikit.counterfactual.ordce.query import Plan, Query, Settings, with_settings
from xaikit.counterfactual.ordce.relaxation import find_relaxation
from xaikit.counterfactual.ordce.steps import arrange
from xaikit.counterfactual.result import Counterfactual, Counterfactuals, Status, answer_rows
from xaikit.counterfactual.verification import check_margin
from xaikit.model import Model


class OrdCE:
    """Ordered counterfactual explanations (Kanamori et al., 2021).

    A plan changes a few features so that the model predicts the target, at the least distance + gamma x ordering cost.
    `interactions` is a matrix from `interaction_matrix`. `cost` names the distance: "tlps", "dace", "scm", or L1
    weighted by "standard", "mad", "range" or "uniform". `ordering_weights` weigh the effort of each step, and is one of
    those four. Either can instead map each feature to a weight of your own.
    """

    def __init__(
        self, model: Model, interactions: Any = None, cost: Any = "tlps", ordering_weights: Any = "standard"
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(
                f"OrdCE takes an xaikit Model, not a {type(model).__name__}. Use Model(estimator, X_train)."
            )
        self.model = model
        self._constraints = Constraints(model)
        self._costs = Costs(model, aligned_effects(interactions, model.encoding), cost, ordering_weights)
        self._planner = Planner(model, self._costs)
        self._planner.load(self._constraints)

    def explain(
        self,
        x: Any,
        target: Any = None,
        gamma: float = Settings.gamma,
        max_changes: int = Settings.max_changes,
        solver: Any = Settings.solver,
        time_limit: float = Settings.time_limit,
        *,
        margin: float = Settings.margin,
        features: Iterable[Hashable] | None = Settings.features,
        greedy: bool = Settings.greedy,
        max_predictions: int | None = Settings.max_predictions,
    ) -> Counterfactual:
        """The cheapest plan for one row.

        `target` is a class label; None means the cheapest other class. `gamma` 0 gives an unordered plan. `solver` is
        "search", "milp" or a PuLP solver; "auto" is the search, or a black-box search for a model that it can't read.
        After `time_limit` seconds the best plan so far is returned. `margin` is how far the probability must get past
        the cut-off. `features` limits which may move. `greedy` gives the paper's baseline: the unordered plan, with
        the cheapest remaining step first. `max_predictions` limits the rows that the search puts to a slow black box.
        """
        settings = Settings(gamma, max_changes, solver, time_limit, margin, features, greedy, max_predictions)
        return self._answer(*self._one(x, target, settings))

    def explain_many(
        self, X: Any, n_jobs: int | None = None, *, target: Any = None, **settings: Any
    ) -> Counterfactuals:
        """`explain` for each row. The time limit is per row."""
        checked, X = _settings(settings), self.model.encoding.align(X)

        def work(rows: slice) -> list[Counterfactual]:
            return [self._answer(label, query) for label, query in self._queries(X.iloc[rows], target, checked)]

        self.model.encoding.encode(X)  # a bad row is refused before any work is done
        return answer_rows(self.model, work, X.index, 10, n_jobs, "OrdCE")

    def alternatives(self, x: Any, n: int = 3, target: Any = None, **settings: Any) -> Counterfactuals:
        """Up to `n` plans, cheapest first. Each is the cheapest that leaves out a feature of every one before it."""
        label, query = self._one(x, target, _settings(settings))
        results = [self._answer(label, query)]
        while len(results) < whole_number("n", n) and results[-1].order:
            sets = tuple(tuple(map(self.model.schema.position, result.order)) for result in results)
            later = self._answer(label, query._replace(forbidden=sets))
            if not later.found:
                break
            note = f"Alternative {len(results)}: it avoids a feature of each earlier plan. {later.note}"
            results.append(replace(later, note=note.strip()))
        return Counterfactuals(tuple(results))

    def gamma_path(self, x: Any, target: Any = None, max_gamma: float = 100.0, **settings: Any) -> GammaPath:
        """The few plans that are optimal for some gamma up to `max_gamma`. The time limit is for the whole path."""
        if {"gamma", "greedy"} & set(settings):
            raise ValueError("A path covers every gamma up to max_gamma, so it takes neither gamma nor greedy.")
        label, query = self._one(x, target, _settings(settings))
        deadline = time.perf_counter() + query.settings.time_limit

        def solve(gamma: float, cap: float) -> Counterfactual:
            seconds = max(0.0, deadline - time.perf_counter()) / 2
            result = self._answer(label, with_settings(query, gamma=gamma, time_limit=seconds)._replace(cap=cap))
            return replace(result, settings=result.settings | {"time_limit": query.settings.time_limit})

        return trace_path(solve, number("max_gamma", max_gamma))

    @property
    def interactions(self) -> pd.DataFrame:
        names = list(self.model.schema.names)
        return pd.DataFrame(self._costs.effects, index=names, columns=names, copy=True)

    def _one(self, x: Any, target: Any, settings: Settings) -> tuple[Hashable, Query]:
        X = self.model.encoding.align(x)
        if len(X) != 1:
            raise ValueError(f"Expected one row, but got {len(X)}. explain_many takes several.")
        return next(self._queries(X, target, settings))

    def _queries(self, X: pd.DataFrame, target: Any, settings: Settings) -> Iterator[tuple[Hashable, Query]]:
        model, constraints = self.model, self._constraints
        check_margin(model, settings.margin)
        if settings.features is not None:
            free = np.zeros(len(model.schema), dtype=bool)
            free[[model.schema.position(name) for name in settings.features]] = True
            constraints = copy.copy(constraints)
            constraints.may_rise, constraints.may_fall = constraints.may_rise & free, constraints.may_fall & free
        for label, x, predicted in zip(*model.rows(X, quick=target is None), strict=True):
            targets = [c for c in range(len(model.classes)) if c != predicted]
            if target is not None:
                targets = [model.position(target)]
            elif len(targets) > 1:  # the likeliest class first, since its plan caps the search for the others
                targets.sort(key=(-model.quick_probabilities(x[None])[0]).__getitem__)
            yield label, Query(x, int(predicted), targets, constraints, settings, np.inf)

    def _answer(self, label: Hashable, query: Query) -> Counterfactual:
        started, settings = time.perf_counter(), query.settings
        query = query._replace(deadline=started + settings.time_limit)
        if query.targets == [query.predicted]:
            plan = Plan(query.predicted, query.x, (), 0.0, 0.0)
        elif settings.greedy:
            plan = self._planner.plan(with_settings(query, gamma=0.0))
            plan = plan._replace(proved=plan.proved and (plan.z is None or not settings.gamma))
        else:
            plan = self._planner.plan(query)
        result = self._result(label, query, plan)
        if result.status == "infeasible" and not query.forbidden and query.cap == np.inf:
            relaxation, note = find_relaxation(self._planner, query)
            result = replace(result, relaxation=relaxation, note=note)
        return replace(result, seconds=time.perf_counter() - started)

    def _result(self, label: Hashable, query: Query, plan: Plan) -> Counterfactual:
        model, costs, x, z, gamma = self.model, self._costs, query.x, plan.z, query.settings.gamma
        status: Status = "optimal" if plan.proved else "feasible"
        if z is None:
            status = "infeasible" if plan.proved else "not_found"
        settings = dict(vars(query.settings))
        settings["solver"] = getattr(settings["solver"], "name", settings["solver"])
        probabilities = model.quick_probabilities(np.array([x, x if z is None else z]))[:, plan.target]
        named = z is not None or len(query.targets) == 1
        result = Counterfactual(
            model,
            label,
            x,
            z,
            predicted=model.classes[query.predicted],
            target=model.classes[plan.target] if named else None,
            status=status,
            method="greedy" if query.settings.greedy else "OrdCE",
            lower_bound=plan.lower_bound,
            gamma=gamma,
            probability_before=float(probabilities[0]) if named else np.nan,
            settings=settings,
        )
        if z is None:
            return result
        names, changes = model.schema.names, costs.changes(x, z)
        order, precedence, together = arrange(plan.order, costs.effects, query.constraints, x, z)
        distance, ordering_cost = costs.distance(x, z), costs.ordering_cost(changes, order)
        note = f"A rule is broken between the changes of {listing(names[j] for j in together)}: make them together."
        return replace(
            result,
            order=tuple(names[j] for j in order),
            distance=distance,
            ordering_cost=ordering_cost,
            objective=distance + gamma * ordering_cost,
            probability_after=float(probabilities[1]),
            efforts=tuple(costs.efforts(changes, order).tolist()),
            precedence=tuple((names[a], names[b]) for a, b in precedence),
            note=note if together and gamma else "",
        )


def _settings(settings: dict[str, Any]) -> Settings:
    for name in settings:
        one_of("setting", name, [field.name for field in fields(Settings)])
    return Settings(**settings)
