"""The search's memory: the stack of open boxes, and tables that each box fills anew."""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.counterfactual.ordce.problem import Problem

# Stands for "no limit", and unlike infinity it can be multiplied by zero.
HUGE = 1e30
# From this depth boxes are halved, which bounds the height of the stack.
HALVING_DEPTH = 48

BOX = np.dtype(
    [
        ("count", np.int64),  # moves still in play
        ("chosen", np.int64),  # the first of them, which every plan in the box makes
        ("placed", np.int64),  # the first of those, which are the plan's first steps, in this order
        ("cursor", np.int64),  # while branching on the next step, how many have been tried
        ("leaves", np.int64),
        ("judged_at", np.float64),  # the cap under which its bounds were worked out; negative if they are stale
        ("bound", np.float64),  # no plan in the box costs less
        ("source", np.int64),  # the level whose `gain` last bounded this box; -1 if none has
        ("need", np.float64),  # the sum of that gain which reaches the target
        ("rate", np.float64),  # the price of a unit of lead that gave this bound
    ]
)


class Stack(NamedTuple):
    """Per level, a box: the plans that make each chosen move, and any of the free ones, within `low`..`high`."""

    boxes: np.ndarray
    moves: IntArray
    low: IntArray  # per move; above `high` once the move is ruled out
    high: IntArray
    guess: IntArray  # per move, its candidate in the relaxation's best plan
    appeal: FloatArray  # per move; the lower, the more the relaxation wants it
    gain: FloatArray  # per candidate: a plan leads by at most a constant plus the sum of these
    leaves: np.ndarray  # the leaves that the box can reach, in the trees that have more than one
    settled: FloatArray  # per rival, the lead from the other trees


class Tables(NamedTuple):
    """What each box works out anew."""

    cost: FloatArray  # per candidate: a plan costs at least the sum of these
    corner: IntArray  # the plan in which each chosen move takes its nearest candidate
    # The rest is scratch space, for the knapsack,
    pick: IntArray
    least: FloatArray
    top: IntArray
    # the costs,
    loads: FloatArray
    efforts: FloatArray
    forms: FloatArray
    steps: FloatArray
    orders: IntArray
    duals: FloatArray
    # networks,
    parts: FloatArray
    units: FloatArray
    responses: FloatArray
    # and trees.
    taken: IntArray
    entries: IntArray
    shares: FloatArray


class Best(NamedTuple):
    cap: FloatArray  # one number: only plans cheaper than this are of interest
    steps: IntArray  # the candidates of the best plan, in order, then -1
    counts: IntArray  # the level of the open box (-1 when done), and the boxes judged


def allocate(problem: Problem) -> tuple[Stack, Tables, Best]:
    moves, candidates = len(problem.candidates.feature), len(problem.candidates.value)
    features, rows = problem.prices.columns.shape
    changes, rivals, leaves = problem.limits.max_changes, len(problem.need), problem.leaves
    levels = HALVING_DEPTH + changes * (3 + candidates.bit_length())

    def integers(*shape: int) -> IntArray:
        return np.empty(shape, dtype=np.int64)

    stack = Stack(
        boxes=np.empty(levels, dtype=BOX),
        moves=integers(levels, moves),
        low=integers(levels, moves),
        high=integers(levels, moves),
        guess=integers(levels, moves),
        appeal=np.empty((levels, moves)),
        gain=np.zeros((levels, candidates)),
        leaves=np.empty((levels, len(leaves.tree)), dtype=np.int32),
        settled=np.empty((levels, rivals)),
    )
    widths = problem.layers.widths
    tables = Tables(
        cost=np.empty(candidates),
        corner=integers(changes),
        pick=integers(moves),
        least=np.empty(moves),
        parts=np.ones(moves),
        top=integers(changes + 1),
        taken=np.full(features, -1),
        loads=np.empty((2, features)),
        efforts=np.empty((4, changes)),
        forms=np.empty((changes, changes)),
        steps=np.empty((5, changes + 1)),
        orders=integers(3, changes + 1),
        duals=np.empty((2, rows)),
        units=np.empty((len(widths) + 3, 6, widths.max(initial=0))),
        responses=np.empty((2, moves, widths.max(initial=0))),
        entries=integers(2, len(leaves.first) + 1),
        shares=np.empty(len(leaves.first) + 1),
    )
    return stack, tables, Best(np.empty(1), np.full(changes + 1, -1), np.zeros(2, dtype=np.int64))


def extent_of(problem: Problem) -> FloatArray:
    """The least cost; for a network, blended with the swing of its units, which a cheap move can make large."""
    layers, floor, nearest = problem.layers, problem.prices.floor, problem.candidates.start[:-1]
    if len(layers.widths) < 2:
        return floor
    pull = np.ones(layers.widths[-1])
    for k in reversed(range(len(layers.widths) - 1)):
        pull = pull @ np.abs(layers.weights[k, : len(pull), : layers.widths[k]])
    swing = (np.abs(layers.directions) @ pull)[layers.row] * np.abs(layers.amount)
    live = nearest[swing[nearest] > 1e-100]
    return 0.6 * floor + 0.4 * swing * np.median(floor[live] / swing[live]) if len(live) else floor


def restart(problem: Problem, stack: Stack, best: Best, cap: float, kept: tuple[int, ...] = ()) -> None:
    """Open the box of all plans that are cheaper than `cap` and make the `kept` moves, which must leave a slot free."""
    start, feature, leaves = problem.candidates.start, problem.candidates.feature, len(problem.leaves.tree)
    free = (feature[:, None] != feature[list(kept)]).all(axis=1)
    moves = [*kept, *np.flatnonzero(free).tolist()]
    stack.boxes[0] = (len(moves), len(kept), 0, 0, leaves, -1.0, 0.0, -1, 0.0, 0.0)
    stack.moves[0, : len(moves)], stack.leaves[0] = moves, np.arange(leaves)
    stack.low[0], stack.high[0], stack.guess[0] = start[:-1], -1, start[:-1]
    stack.high[0, moves] = start[1:][moves] - 1
    stack.settled[0] = problem.leaves.bias if leaves else 0
    best.cap[0], best.counts[0] = cap, 0
