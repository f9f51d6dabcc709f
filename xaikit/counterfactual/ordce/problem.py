"""One query as arrays. Both solvers read these and nothing else."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.counterfactual.constraints import Constraints
from xaikit.counterfactual.ordce.candidates import Candidates
from xaikit.counterfactual.ordce.costs import Costs
from xaikit.structure import Linear, Network, Structure, Trees

_NO_NUMBERS, _NO_TABLE, _NO_INDICES = np.zeros(0), np.zeros((0, 0)), np.zeros(0, dtype=np.int64)


class Prices(NamedTuple):
    """The objective, in weighted units: a change of size 1 takes an effort of 1 if nothing has helped it."""

    gamma: float
    own: FloatArray  # per candidate: its own term of the distance, and gamma more for a category
    size: FloatArray  # per candidate: weight x |shift|; 0 for a category
    floor: FloatArray  # per candidate: no plan that has it costs less
    effects: FloatArray  # features x features; all 0 if the order doesn't count
    strongest: FloatArray  # per feature, the largest effect on it
    columns: FloatArray  # features x rows of the distance's joint part


class Limits(NamedTuple):
    max_changes: int
    coefficients: FloatArray  # rules x features: coefficients @ shifts <= slack
    slack: FloatArray
    forbidden: BoolArray  # sets x features: no plan changes every feature of a set


class Layers(NamedTuple):
    """A linear model or a network. Candidate c adds amount[c] x directions[row[c]] to the first layer's `start`.

    The last layer gives the target's lead over each rival class.
    """

    start: FloatArray
    directions: FloatArray
    row: IntArray
    amount: FloatArray
    widths: IntArray  # per layer
    weights: FloatArray  # later layers x outputs x inputs, padded with zeros
    biases: FloatArray


class Leaves(NamedTuple):
    """The leaves that the query can reach, tree by tree. Each has one condition per feature on its path.

    A condition is met by the candidates in its spans, and by leaving the feature as it is if `home`.
    """

    bias: FloatArray  # rivals
    tree: IntArray
    lead: FloatArray  # leaves x rivals
    conditions: IntArray  # per leaf, its first condition; then their number
    feature: IntArray
    home: BoolArray
    spans: IntArray  # per condition, its first span; then their number
    first: IntArray
    last: IntArray


class Problem(NamedTuple):
    """Choose candidates, and their order, at least cost, so that the target leads every rival by `need`.

    At most one of `layers` and `leaves` is filled, so that one compiled search serves every family.
    """

    candidates: Candidates
    prices: Prices
    limits: Limits
    layers: Layers = Layers(
        _NO_NUMBERS, _NO_TABLE, _NO_INDICES, _NO_NUMBERS, _NO_INDICES, np.zeros((0, 0, 0)), _NO_TABLE
    )
    leaves: Leaves = Leaves(
        _NO_NUMBERS, _NO_INDICES, _NO_TABLE, _NO_INDICES, _NO_INDICES, _NO_NUMBERS > 0, *[_NO_INDICES] * 3
    )
    need: FloatArray = _NO_NUMBERS
    extent: FloatArray = _NO_NUMBERS  # for the search, per candidate: how much a range that reaches it loosens bounds


class Solution(NamedTuple):
    steps: list[int] | None  # candidates, in the order to act
    lower_bound: float
    proved: bool  # that it is the cheapest, or that there is none


def make_problem(
    x: FloatArray,
    candidates: Candidates,
    costs: Costs,
    constraints: Constraints,
    gamma: float,
    max_changes: int,
    forbidden: Sequence[Sequence[int]],
) -> Problem:
    """The problem without its model, which `with_model` adds."""
    slack = constraints.rule_limits(x) - constraints.rule_values(x)
    judged = ~np.isnan(slack)
    sets = np.array([np.isin(np.arange(len(x)), features) for features in forbidden], dtype=bool).reshape(-1, len(x))
    max_changes = min(max_changes, len(set(candidates.feature)))
    limits = Limits(max_changes, constraints.coefficients[judged], slack[judged], sets)
    return Problem(candidates, _prices(candidates, costs, gamma), limits)


def _prices(candidates: Candidates, costs: Costs, gamma: float) -> Prices:
    feature, weights = candidates.feature[candidates.move], costs.weights
    category = costs.categorical[feature]
    own = candidates.distance + gamma * category
    size = np.where(category, 0, weights[feature] * np.abs(candidates.shift))
    effects = weights[:, None] * costs.effects / weights * (gamma > 0)
    strongest, rows = np.abs(effects).max(axis=1), costs.rows / weights
    # Some effort, its own or an earlier one, must bring the change about. Likewise some row must show it.
    rate = gamma / np.maximum(1, strongest)
    if len(rows):
        rate += 1 / np.maximum(np.abs(np.linalg.pinv(rows, 1e-14)).max(axis=1), 1e-12)
    return Prices(
        gamma,
        own,
        size,
        own + rate[feature] * size,
        np.ascontiguousarray(effects),
        strongest,
        np.ascontiguousarray(rows.T),
    )


def leads(classes: int, target: int) -> FloatArray:
    """Classes x rivals: turns scores into the target's lead over each other class."""
    return np.eye(classes)[:, [target]] - np.delete(np.eye(classes), target, axis=1)


def with_model(problem: Problem, structure: Structure, x: FloatArray) -> Callable[[int], Problem]:
    """The whole problem for each target. The leaves within reach are the same for all."""
    candidates, classes, form = problem.candidates, len(structure.offsets), structure.form
    coded, feature = structure.coded(x[None])[0][0], candidates.feature[candidates.move]
    codes = candidates.value.copy()
    for j in structure.listed:
        codes[feature == j] = structure.code(j, codes[feature == j])
    if not isinstance(form, Trees):
        layers = partial(_layers, form, structure.offsets, coded, candidates, codes)
        return lambda target: problem._replace(layers=layers(leads(classes, target)))
    from xaikit.counterfactual.ordce.search.leaves import reachable_leaves

    nodes, tree, *conditions = reachable_leaves(form, coded, candidates, codes, problem.limits.max_changes)
    bias, values = form.bias + structure.offsets, form.value[nodes]

    def toward(target: int) -> Problem:
        to_leads = leads(classes, target)
        return problem._replace(leaves=Leaves(bias @ to_leads, tree, values @ to_leads, *conditions))

    return toward


def _layers(
    form: Linear | Network,
    offsets: FloatArray,
    coded: FloatArray,
    candidates: Candidates,
    codes: FloatArray,
    to_leads: FloatArray,
) -> Layers:
    first, later = (form.first, list(form.layers)) if isinstance(form, Network) else (form, [])
    row, amount, directions = candidates.feature[candidates.move], candidates.shift.copy(), [first.slopes]
    for j in first.tables:
        own = np.flatnonzero(candidates.feature[candidates.move] == j)
        row[own], amount[own] = sum(map(len, directions)) + np.arange(len(own)), 1
        directions.append(first.effects(j, codes[own]) - first.effects(j, coded[j : j + 1]))
    start, stacked = first.outputs(coded[None])[0], np.vstack(directions)
    if later:
        later[-1] = later[-1][0] @ to_leads, (later[-1][1] + offsets) @ to_leads
    else:
        start, stacked = (start + offsets) @ to_leads, stacked @ to_leads
    widths = np.array([len(start), *(len(bias) for _, bias in later)])
    weights = np.zeros((len(later), max(widths[1:], default=0), widths.max()))
    biases = np.zeros(weights.shape[:2])
    for k, (matrix, bias) in enumerate(later):
        weights[k, : len(bias), : len(matrix)], biases[k, : len(bias)] = matrix.T, bias
    return Layers(start, np.ascontiguousarray(stacked), row, amount, widths, weights, biases)
