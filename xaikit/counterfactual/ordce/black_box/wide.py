"""A local search that asks about thousands of plans in each call of the model."""

from itertools import combinations

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.counterfactual.ordce.black_box.inquiry import Inquiry, canonical
from xaikit.counterfactual.ordce.problem import Problem
from xaikit.counterfactual.ordce.search import price

_ROUNDS = 30
_PER_ROUND = 8000  # plans
_PATIENCE = 32_000  # plans, after which a round that brings no cheaper plan is the last
_DOUBT = 1.1  # in log-odds: a quarter of the probability at a cut-off of one half
_SHIFTS = np.array([-32, -8, -3, -1, 1, 3, 8, 32])


def search_widely(inquiry: Inquiry, examples: FloatArray) -> None:
    """`examples` are encoded rows of the target classes, nearest first."""
    problem, random = inquiry.problem, np.random.default_rng(0)
    candidates, nothing = problem.candidates, inquiry.padded([[]])[:, 1:]
    singles = np.repeat(nothing, len(candidates.value), axis=0)
    singles[:, 0] = np.arange(len(singles))
    starts, lengths = candidates.start[:-1], np.diff(candidates.start)
    coarse = np.unique((starts + np.geomspace(1, lengths, 6).round() - 1).astype(np.int64))
    before = np.tanh(inquiry.ask(nothing)[0][0] / 2)

    # Steps toward real rows, and random ones, give a start even where no single change moves the model.
    plans = np.vstack([singles, _toward(problem, examples, random), random.choice(coarse, (500, nothing.size))])
    if inquiry.best:
        plans = np.vstack([plans, _neighbours(problem, inquiry.padded([inquiry.best])[0, :-1], coarse)])
    asked = 0
    for _ in range(_ROUNDS):
        plans = canonical(plans[inquiry.well_formed(plans)])
        plans, costs = price(problem, plans[_firsts(plans)])
        cheapest = inquiry.cheapest
        new = random.permutation(np.flatnonzero(inquiry.is_new(plans) & (costs < 1.2 * cheapest)))
        new = new[: int(min(max(_PER_ROUND, len(singles) + 1500), inquiry.budget / 3 + 1, inquiry.affordable))]
        if not len(new):
            break
        plans, costs, asked = plans[new], costs[new], asked + len(new)
        odds, valid = inquiry.ask(plans, _DOUBT if inquiry.budget > _PER_ROUND else 0.0)
        if not inquiry.is_open or (asked > _PATIENCE and cheapest == inquiry.cheapest < np.inf):
            break
        # Go on from the cheapest valid plans, those that bought most lead for their cost, and those that came nearest.
        lead = np.tanh(odds / 2)  # as a probability, since a gain in odds far from the boundary promises little
        winners, hopeful = np.flatnonzero(valid)[np.argsort(costs[valid])], np.flatnonzero(~valid & (lead > before))
        by_rate, by_lead = np.argsort(costs[hopeful] / (lead[hopeful] - before)), np.argsort(-lead[hopeful])
        front = [_varied(inquiry, plans[rows], 3) for rows in (winners, hopeful[by_rate], hopeful[by_lead])]
        plans = np.vstack([nothing, *(_neighbours(problem, plan, coarse) for plan in np.vstack(front))])


def _varied(inquiry: Inquiry, plans: IntArray, count: int) -> IntArray:
    """The first plans that differ in their features."""
    return plans[np.sort(_firsts(np.sort(inquiry.features(plans))))[:count]]


def _firsts(rows: IntArray) -> IntArray:
    """Where each distinct row first occurs. `np.unique` takes ten times as long along an axis."""
    order = np.lexsort(rows.T[::-1])
    return order[np.diff(rows[order], axis=0, prepend=-2).any(axis=1)]


def _toward(problem: Problem, examples: FloatArray, random: np.random.Generator) -> IntArray:
    """Plans that give some features the candidates nearest to an example's values."""
    candidates = problem.candidates
    feature = candidates.feature[candidates.move]
    nearest = [
        own[np.abs(np.nan_to_num(examples[:, [feature[own[0]]]]) - candidates.value[own]).argmin(axis=1)]
        for own in np.split(np.arange(len(feature)), np.flatnonzero(np.diff(feature)) + 1)
    ]
    return random.permuted(np.repeat(np.transpose(nearest), 10, axis=0), axis=1)[:, : problem.limits.max_changes]


def _neighbours(problem: Problem, plan: IntArray, coarse: IntArray) -> IntArray:
    """One step dropped, added, replaced or resized, or two resized together."""
    start, length = problem.candidates.start, int((plan >= 0).sum())
    ranges = [np.arange(start[m], start[m + 1]) for m in problem.candidates.move[plan[:length]]]
    parts = []
    for slot in range(min(length + 1, len(plan))):
        options = np.concatenate([[-1], coarse, *ranges[slot : slot + 1]])
        parts.append(np.tile(plan, (len(options), 1)))
        parts[-1][:, slot] = options
    for pair in combinations(range(length), 2):
        parts.append(np.tile(plan, (len(_SHIFTS) ** 2, 1)))
        for slot, shifts in zip(pair, np.meshgrid(_SHIFTS, _SHIFTS), strict=True):
            parts[-1][:, slot] = (plan[slot] + shifts.ravel()).clip(ranges[slot][0], ranges[slot][-1])
    return np.vstack(parts)
