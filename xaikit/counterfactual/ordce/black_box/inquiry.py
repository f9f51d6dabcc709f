"""What a model has said about one query's plans, and how much more it may be asked."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.counterfactual.ordce.problem import Problem
from xaikit.counterfactual.ordce.search import price


@dataclass
class Inquiry:
    """Plans are rows of candidates, padded with -1. The model is asked about none of them twice."""

    problem: Problem
    odds: Callable[
        [IntArray], FloatArray
    ]  # the likeliest target's log-odds, less those at which the decision should turn
    confirms: Callable[[IntArray], BoolArray]
    started: float
    deadline: float
    budget: float  # the rows that may still be predicted
    rows_to_confirm: int  # per plan
    best: list[int] | None = None  # the cheapest confirmed plan, in its order
    cheapest: float = np.inf
    _heard: dict[bytes, float] = field(default_factory=dict)
    _verdicts: dict[bytes, bool] = field(default_factory=dict)

    @property
    def is_open(self) -> bool:
        return self.budget >= 2 and time.perf_counter() < self.deadline

    @property
    def affordable(self) -> float:
        """How many plans there is time to ask about and confirm, at the pace so far; any number until one is valid."""
        if self.best is None:
            return np.inf
        now = time.perf_counter()
        return len(self._heard) * max(self.deadline - now, 0) / max(now - self.started, 1e-9) / 2

    def padded(self, plans: list[list[int]]) -> IntArray:
        """With room for one step more than a plan may have, since that too tells what a step does."""
        width = self.problem.limits.max_changes + 1
        return np.array([[*plan, *[-1] * (width - len(plan))] for plan in plans], dtype=np.int64).reshape(-1, width)

    def is_new(self, plans: IntArray) -> BoolArray:
        return np.array([key not in self._heard for key in _keys(plans)], dtype=bool)

    def ask(self, plans: IntArray, doubt: float = 0.0) -> tuple[FloatArray, BoolArray]:
        """Each plan's odds, NaN past the budget, and whether it seems valid. The best plan is brought up to date.

        An estimator's labels may stray from its probabilities, so plans that miss by up to `doubt` are put to it too.
        """
        keys = _keys(plans)
        new = list({key: i for i, key in enumerate(keys) if key not in self._heard}.values())
        if new := new[: int(min(len(new), max(self.budget - self.rows_to_confirm, 0)))]:
            self.budget -= len(new)
            self._heard.update(zip([keys[i] for i in new], self.odds(plans[new]).tolist(), strict=True))
        odds = np.array([self._heard.get(key, np.nan) for key in keys])
        lawful, unjudged = self._keeps_rules(plans), np.array([key not in self._verdicts for key in keys], dtype=bool)
        self._confirm(plans[lawful & unjudged & (odds >= -doubt)])
        seems_valid = [self._verdicts.get(key, own >= 0) for key, own in zip(keys, odds, strict=True)]
        return odds, lawful & np.array(seems_valid, dtype=bool)

    def well_formed(self, plans: IntArray) -> BoolArray:
        """Whether each plan has a step, not too many, none twice for a feature, and no forbidden set."""
        features, limits = np.sort(self.features(plans)), self.problem.limits
        allowed = (features[:, -1] >= 0) & ((features >= 0).sum(axis=1) <= limits.max_changes)
        allowed &= ~((np.diff(features) == 0) & (features[:, 1:] >= 0)).any(axis=1)
        for members in map(np.flatnonzero, limits.forbidden):
            allowed &= np.isin(features, members).sum(axis=1) < len(members)
        return allowed

    def features(self, plans: IntArray) -> IntArray:
        candidates = self.problem.candidates
        return np.where(plans >= 0, candidates.feature[candidates.move[plans]], -1)

    def _keeps_rules(self, plans: IntArray) -> BoolArray:
        """Apart from `well_formed`, since a plan that breaks a rule may still lead to one that keeps it."""
        limits, shifts = self.problem.limits, np.where(plans >= 0, self.problem.candidates.shift[plans], 0)
        used = (limits.coefficients[:, self.features(plans)] * shifts).sum(axis=2)
        return np.asarray((limits.slack >= used.T).all(axis=1))

    def _confirm(self, plans: IntArray) -> None:
        plans = canonical(plans[self.well_formed(plans)])[:, : self.problem.limits.max_changes]
        plans, costs = price(self.problem, plans)
        waiting, size = np.argsort(costs, kind="stable"), 1
        # The cheapest usually holds, so the groups start small.
        while len(waiting := waiting[costs[waiting] < self.cheapest]) and self.budget >= self.rows_to_confirm:
            asked, waiting = np.split(waiting, [int(min(size, self.budget / self.rows_to_confirm))])
            valid, size = self.confirms(plans[asked]), 16 * size
            self.budget -= self.rows_to_confirm * len(asked)
            self._verdicts.update(zip(_keys(plans[asked]), valid.tolist(), strict=True))
            if valid.any():
                winner = asked[valid.argmax()]
                self.best, self.cheapest = plans[winner][plans[winner] >= 0].tolist(), costs[winner]


def canonical(plans: IntArray) -> IntArray:
    """Each plan's steps in one fixed order, with the padding last."""
    return np.sort(plans)[:, ::-1]


def _keys(plans: IntArray) -> list[bytes]:
    """The same for a plan in any order, and with any padding, which becomes the zeros that bytes drop at their end."""
    ordered = np.ascontiguousarray(canonical(plans) + 1)
    return list(ordered.view(f"S{ordered.itemsize * ordered.shape[1]}").ravel().tolist())
