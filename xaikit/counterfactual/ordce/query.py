"""What the planner is asked, and what it answers."""

import sys
from collections.abc import Hashable, Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from xaikit.arrays import FloatArray
from xaikit.checks import number, one_of, prediction_budget, whole_number
from xaikit.counterfactual.constraints import Constraints
from xaikit.predictors import is_instance


@dataclass(frozen=True)
class Settings:
    """The arguments of `OrdCE.explain`, checked."""

    gamma: float = 1.0
    max_changes: int = 4
    solver: Any = "auto"
    time_limit: float = 60.0
    margin: float = 0.0
    features: Iterable[Hashable] | None = None
    greedy: bool = False
    max_predictions: int | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "gamma", number("gamma", self.gamma))
        object.__setattr__(self, "max_changes", whole_number("max_changes", self.max_changes))
        if self.time_limit != np.inf:
            number("time_limit", self.time_limit)
        number("margin", self.margin, 0, 1)
        object.__setattr__(self, "max_predictions", prediction_budget(self.max_predictions))
        one_of("value of greedy", self.greedy, (False, True))
        if not is_instance(self.solver, "pulp", "LpSolver"):
            one_of("solver", self.solver, ("auto", "search", "milp"))
        if self.features is not None:
            names = [self.features] if isinstance(self.features, str) else self.features
            object.__setattr__(self, "features", tuple(names))

    @property
    def by_search(self) -> bool:
        return self.solver in ("auto", "search")


class Query(NamedTuple):
    x: FloatArray
    predicted: int
    targets: list[int]
    constraints: Constraints
    settings: Settings
    deadline: float
    forbidden: tuple[tuple[int, ...], ...] = ()  # sets of features, none of which a plan may change in full
    cap: float = np.inf  # only a cheaper plan is of interest
    any_plan: bool = False
    patience: float = np.inf  # the deadline of a search that has no plan and no cap
    boxes: int = sys.maxsize  # that the search may judge


class Plan(NamedTuple):
    target: int
    z: FloatArray | None = None
    order: tuple[int, ...] = ()
    objective: float = np.inf
    lower_bound: float = np.inf
    proved: bool = True
    cut_short: bool = False  # whether more time or boxes might tell more


def untried(target: int) -> Plan:
    return Plan(target, lower_bound=0.0, proved=False, cut_short=True)


def with_settings(query: Query, **settings: Any) -> Query:
    return query._replace(settings=replace(query.settings, **settings))
