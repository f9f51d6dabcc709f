"""A search that asks little. It takes the effects of single changes to add up, which the exact search can solve.

The model's answer to each solution corrects how much effect is needed. Then the effects are measured again around the
best plan, where they may differ.
"""

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.counterfactual.ordce import search
from xaikit.counterfactual.ordce.black_box.inquiry import Inquiry
from xaikit.counterfactual.ordce.problem import Layers, Problem

_ROUNDS, _TRIES = 3, 6
_BOXES = 1500  # per solve. A proof would be wasted on a guess at the model
_PROBES = (4 / 9, 1, 1 / 9)  # shares of a move's candidates, the most telling first


def search_additive(inquiry: Inquiry) -> None:
    centre = inquiry.best or []
    for _ in range(_ROUNDS):
        if not inquiry.is_open:
            break
        cheapest = inquiry.cheapest
        nearest = _solve(inquiry, centre, _effects(inquiry, centre))
        reached = inquiry.best if inquiry.cheapest < cheapest else nearest or inquiry.best
        if reached is None or sorted(reached) == sorted(centre):
            break
        centre = reached


def load(problem: Problem) -> None:
    """Load the compiled code, without a question to the model."""
    search.solve(_additive(problem, np.zeros(len(problem.candidates.value))), 0.0, 0.0)
    search.price(problem, np.zeros((0, 1), dtype=np.int64))


def _additive(problem: Problem, effects: FloatArray) -> Problem:
    """With a model of one layer, in which each candidate has a direction of its own."""
    layers = Layers(
        start=np.zeros(1),
        directions=effects[:, None].copy(),
        row=np.arange(len(effects)),
        amount=np.ones(len(effects)),
        widths=np.array([1]),
        weights=np.zeros((0, 0, 1)),
        biases=np.zeros((0, 0)),
    )
    return problem._replace(layers=layers, need=np.ones(1))


def _probes(inquiry: Inquiry, centre: list[int]) -> IntArray:
    """The candidates to measure, the most telling first."""
    candidates, floor = inquiry.problem.candidates, inquiry.problem.prices.floor
    starts, lengths, ordered = candidates.start[:-1], np.diff(candidates.start), candidates.sign != 0
    own = np.array(centre, dtype=np.int64)
    first, last = starts[candidates.move[own]], candidates.start[candidates.move[own] + 1] - 1
    around_centre = [own, (first + own) // 2, np.minimum(own + 1 + (own - first) // 3, last)]
    numbers = []
    for share in _PROBES:
        # A probe says nothing new if the one before it already costs more than the best plan.
        before = max((other for other in _PROBES if other < share), default=0)
        useful = ordered & (floor[starts + (before * lengths).astype(np.int64)] < inquiry.cheapest)
        numbers.append((starts + np.ceil(share * lengths).astype(np.int64) - 1)[useful])
    levels = np.flatnonzero(~ordered[candidates.move] & (floor < inquiry.cheapest))
    levels = levels[np.argsort(levels - starts[candidates.move[levels]], kind="stable")]  # the features take turns
    probes = np.concatenate([*around_centre, numbers[0], levels, *numbers[1:]])
    probes = np.array(list(dict.fromkeys(probes.tolist())), dtype=np.int64)
    return probes[: int(min(len(probes), max(inquiry.budget - 2 * _TRIES - len(centre), inquiry.budget / 2)))]


def _effects(inquiry: Inquiry, centre: list[int]) -> FloatArray:
    """Per candidate, what it adds to the odds when the other features are as in `centre`; between probes, a line."""
    candidates, probes = inquiry.problem.candidates, np.sort(_probes(inquiry, centre))
    feature = candidates.feature[candidates.move]
    others = [[step for step in centre if feature[step] != feature[probe]] for probe in probes]
    plans = inquiry.padded([centre, *others, *([*rest, probe] for rest, probe in zip(others, probes, strict=True))])
    without, with_probe = np.split(inquiry.ask(plans)[0][1:], 2)
    measured, effects, size = np.nan_to_num(with_probe - without), np.zeros(len(feature)), np.abs(candidates.shift)
    for move in np.unique(candidates.move[probes]):
        own, span = candidates.move[probes] == move, slice(*candidates.start[move : move + 2])
        if candidates.sign[move]:
            effects[span] = np.interp(size[span], [0, *size[probes[own]]], [0, *measured[own]])
        else:
            effects[probes[own]] = measured[own]
    return effects


def _solve(inquiry: Inquiry, centre: list[int], effects: FloatArray) -> list[int] | None:
    """Close in on the least sum of effects that the model accepts. Returns the last plan tried."""
    problem = _additive(inquiry.problem, effects)
    strongest = np.zeros(len(problem.prices.strongest))
    np.maximum.at(strongest, problem.candidates.feature[problem.candidates.move], effects)
    reach = 0.999 * np.sort(strongest)[-problem.limits.max_changes :].sum()  # just short of the most that a plan does
    at_start, at_centre = inquiry.ask(inquiry.padded([[], centre]))[0]
    need, last = max(effects[centre].sum() - at_centre, 1e-3), None
    refused, accepted = 0.0, np.inf  # the sums between which the boundary lies
    for _ in range(_TRIES):
        need = min(need, reach)
        if not need > refused or not inquiry.is_open:
            break
        additive = problem._replace(need=np.array([need]))
        steps = search.solve(additive, inquiry.deadline, inquiry.cheapest, boxes=_BOXES).steps
        if steps is None:  # none was found that is cheaper than the best plan
            accepted, need = need, (refused + need) / 2 if refused else 0.9 * need
            continue
        (odds,), (valid,) = inquiry.ask(inquiry.padded([steps]), doubt=np.inf)
        last, total = steps, effects[steps].sum()
        refused, accepted = (refused, need) if valid else (total, accepted)
        # Take the model's response to be in proportion, and aim a little beyond. Failing that, bisect or step up.
        need = total * (at_start / (at_start - odds) if odds > at_start else 2) * (0.99 if valid else 1.03)
        if not refused < need < accepted:
            need = (refused + accepted) / 2 if accepted < np.inf else 1.3 * refused
    return last
