"""The other leaves that rows reach when one feature moves.

Rows walk the trees in packs of 64, as the bits of an integer, so those that go the same way share each step.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.compiled import compiled, inner_loop, lowest_bit
from xaikit.necessity.sweeps.shared import Axes
from xaikit.structure import Trees
from xaikit.structure.walk import goes_left

PACK = 64


class Splits(NamedTuple):
    """How each node meets the values that are tried."""

    cut: IntArray  # the place of the first number that goes right
    first: BoolArray  # whether no split above it reads its feature


class Detours(NamedTuple):
    """A linked list per pack and feature."""

    entries: IntArray  # start and stop of the values, the rows, the other leaf, its tree, the previous entry
    last: IntArray  # packs x features
    own: IntArray  # packs x trees x rows: the leaf that a row reaches as it is


@compiled
def splits_of(trees: Trees, axes: Axes) -> Splits:
    cut, first = np.zeros(len(trees.feature), np.int64), np.zeros(len(trees.feature), np.bool_)
    above, pending = np.empty(len(cut), np.int64), [(root, 0) for root in trees.roots]
    while pending:
        node, depth = pending.pop()
        j = trees.feature[node]
        if j >= 0:
            numbers = axes.code[axes.offsets[j] : axes.ordered[j]]
            cut[node] = axes.offsets[j] + np.searchsorted(numbers, trees.threshold[node], side="right")
            first[node], above[depth] = j not in above[:depth], j
            pending.append((trees.left[node], depth + 1))
            pending.append((trees.right[node], depth + 1))
    return Splits(cut, first)


def packed(rows: FloatArray) -> FloatArray:
    """Packs x features x rows. The last pack is filled up."""
    packs = np.zeros((-(-len(rows) // PACK), PACK, rows.shape[1]))
    packs.reshape(-1, rows.shape[1])[: len(rows)] = rows
    return np.ascontiguousarray(packs.transpose(0, 2, 1))


def new_stack(axes: Axes) -> IntArray:
    """Room for what waits its turn, as `_push` writes it. Each push parts some rows or some values from the rest."""
    return np.empty((PACK + np.diff(axes.offsets).max(), 5), np.int64)


@inner_loop
def find_detours(
    trees: Trees, axes: Axes, splits: Splits, packs: FloatArray, scores: FloatArray, detours: Detours, stack: IntArray
) -> bool:
    """Fill `detours`, and add each row's own leaves to `scores`. False if the entries don't fit."""
    count = 0
    for t, root in enumerate(trees.roots):  # a tree stays in the cache while the packs take their turns
        for p in range(len(packs)):
            waiting = _push(stack, 0, root, (2 << (min(PACK, len(scores) - p * PACK) - 1)) - 1, 0, 0, 0)
            while waiting:
                waiting -= 1
                node, rows = stack[waiting, 0], stack[waiting, 1]
                while trees.feature[node] >= 0:
                    if splits.first[node]:
                        free = stack[waiting:]
                        count = _branch_off(trees, axes, splits.cut, packs, p, t, node, rows, detours, count, free)
                        if count < 0:
                            return False
                    lefts = _lefts(trees, node, packs, p, rows)
                    if (lefts != 0) & (lefts != rows):
                        waiting, rows = _push(stack, waiting, trees.right[node], rows ^ lefts, 0, 0, 0), lefts
                    node = trees.left[node] if lefts else trees.right[node]
                while rows:
                    i, rows = lowest_bit(rows), rows & (rows - 1)
                    detours.own[p, t, i] = node
                    for c in range(scores.shape[1]):
                        scores[p * PACK + i, c] += trees.value[node, c]
    return True


@njit(inline="always")
def _branch_off(
    trees: Trees,
    axes: Axes,
    cuts: IntArray,
    packs: FloatArray,
    p: int,
    t: int,
    node: int,
    rows: int,
    detours: Detours,
    count: int,
    stack: IntArray,
) -> int:
    """Enter the leaves below `node` that `rows` reach with other values of its feature. The new count, or -1.

    `on_own_path` are the rows that have so far gone the way of their own value, and so may end in their own leaf.
    """
    entries, j = detours.entries, trees.feature[node]
    waiting = _push(stack, 0, node, rows, rows, axes.offsets[j], axes.offsets[j + 1])
    while waiting:
        waiting -= 1
        node, rows, on_own_path = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2]
        start, stop = stack[waiting, 3], stack[waiting, 4]
        while trees.feature[node] >= 0:
            if trees.feature[node] == j:
                # Go on with the values that side with the first, and come back for the rest.
                to_left = goes_left(trees, node, axes.code[start])
                end = _piece_end(trees, axes, cuts, node, start, stop, to_left)
                if end < stop:
                    waiting, stop = _push(stack, waiting, node, rows, on_own_path, end, stop), end
                lefts = _lefts(trees, node, packs, p, on_own_path & rows)
                on_own_path &= lefts if to_left else ~lefts
            else:
                lefts = _lefts(trees, node, packs, p, rows)
                to_left = lefts != 0
                if to_left & (lefts != rows):
                    waiting = _push(stack, waiting, trees.right[node], rows ^ lefts, on_own_path, start, stop)
                    rows = lefts
            node = trees.left[node] if to_left else trees.right[node]
        rows &= ~on_own_path
        if rows:
            if count == len(entries):
                return -1
            entries[count, 0], entries[count, 1], entries[count, 2] = start, stop, rows
            entries[count, 3], entries[count, 4], entries[count, 5] = node, t, detours.last[p, j]
            detours.last[p, j], count = count, count + 1
    return count


@njit(inline="always")
def _push(stack: IntArray, top: int, node: int, rows: int, on_own_path: int, start: int, stop: int) -> int:
    stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3], stack[top, 4] = node, rows, on_own_path, start, stop
    return top + 1


@njit(inline="always")
def _lefts(trees: Trees, node: int, packs: FloatArray, p: int, rows: int) -> int:
    """Those `rows` of pack `p` that go left."""
    j, lefts, others = np.uint64(trees.feature[node]), 0, rows & (rows - 1)
    if others & (others - 1) and trees.mask[node] < 0:  # from three rows on, it is quicker to compare all at once
        threshold, missing_left = trees.threshold[node], trees.missing_left[node]
        for k in range(PACK):
            value = packs[p, j, np.uint64(k)]
            lefts |= int((value <= threshold) | (missing_left & np.isnan(value))) << k
        return lefts & rows
    while rows:
        i, rows = lowest_bit(rows), rows & (rows - 1)
        side = goes_left(trees, node, packs[p, j, np.uint64(i)])
        lefts |= int(side) << i
    return lefts


@inner_loop
def _piece_end(trees: Trees, axes: Axes, cuts: IntArray, node: int, start: int, stop: int, to_left: bool) -> int:
    """The values from `start` to here go the same way at `node`."""
    ordered = axes.ordered[trees.feature[node]]
    if start < ordered:
        return cuts[node] if to_left else ordered
    for place in range(start + 1, stop):
        side = goes_left(trees, node, axes.code[place])
        if side != to_left:
            return place
    return stop
