"""The class of a row along each of its features, from a tree ensemble's splits."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from xaikit.arrays import FloatArray, IntArray
from xaikit.compiled import compiled, inner_loop
from xaikit.necessity.runs import UNSETTLED, Runs
from xaikit.necessity.sweeps.shared import Axes, Found, as_array, leader
from xaikit.structure import Structure, Trees
from xaikit.structure.walk import goes_left

# Rows x trees whose other leaves are held at once.
_BLOCK_WALKS = 30_000


class Detours(NamedTuple):
    """The other leaves that rows reach when one feature moves, as a linked list per row and feature."""

    entries: np.ndarray  # start, stop, the other leaf, the row's own leaf, the previous entry
    last: IntArray  # rows x features
    reach: FloatArray  # rows x features: the most that the row's class can lose of its lead


class Scratch(NamedTuple):
    fork: IntArray  # per feature, its first split on the row's path, or -1
    met: IntArray  # the features on that path
    pending: IntArray  # node, start, stop. The ranges never overlap, so there are no more of them than values


def tree_sweep(structure: Structure, trees: Trees, axes: Axes) -> Callable[[FloatArray, IntArray], Runs]:
    # Numbers between two splits all go the same way, so the first of them stands for the rest.
    cuts, starts = _cuts(trees, axes), np.ones(len(axes.code) + 1, dtype=bool)
    for first, end in zip(axes.offsets[:-1], axes.ordered, strict=True):
        starts[first + 1 : end] = False
    starts[cuts] = True
    places = np.flatnonzero(starts)
    few = Axes(axes.code[places[:-1]], places.searchsorted(axes.offsets), places.searchsorted(axes.ordered))
    return partial(_sweep, structure, trees, few, places.searchsorted(cuts), places)


def _sweep(
    structure: Structure,
    trees: Trees,
    axes: Axes,
    cuts: IntArray,
    places: IntArray,
    rows: FloatArray,
    classes: IntArray,
) -> Runs:
    coded, block = np.ascontiguousarray(structure.coded(rows)[0]), max(1, _BLOCK_WALKS // len(trees.roots))
    entries, parts = np.empty((16 * min(block, len(rows)) * len(trees.roots), 5), np.int32), []
    width, most_values = rows.shape[1], np.diff(axes.offsets).max()
    for start in range(0, len(rows), block):
        part, own = coded[start : start + block], classes[start : start + block]
        while True:
            detours = Detours(entries, np.full(part.shape, -1), np.zeros(part.shape))
            scores = np.tile(trees.bias + structure.offsets, (len(part), 1))
            scratch = Scratch(np.full(width, -1), np.empty(width, np.int64), np.empty((most_values, 3), np.int64))
            if _find_detours(trees, axes, cuts, part, own, scores, detours, scratch):
                break
            entries = np.empty((4 * len(entries), 5), np.int32)
        found = _tree_runs(trees.value, axes.offsets, detours, scores, own, structure.tolerance)
        parts.append(found + np.array([start, 0, 0, 0]))
    row, first, stop, label = np.concatenate(parts).T
    return Runs(row, places[first], places[stop], label)


@compiled
def _cuts(trees: Trees, axes: Axes) -> IntArray:
    """Per split, the place of the first number that goes right."""
    cuts = np.zeros(len(trees.feature), np.int64)
    for node, j in enumerate(trees.feature):
        if j >= 0:
            numbers = axes.code[axes.offsets[j] : axes.ordered[j]]
            cuts[node] = axes.offsets[j] + np.searchsorted(numbers, trees.threshold[node], side="right")
    return cuts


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


@inner_loop
def _find_detours(
    trees: Trees,
    axes: Axes,
    cuts: IntArray,
    rows: FloatArray,
    classes: IntArray,
    scores: FloatArray,
    detours: Detours,
    scratch: Scratch,
) -> bool:
    """Fill `detours`, and add each row's own leaves to `scores`. False if the entries don't fit."""
    feature, left, right, value = trees.feature, trees.left, trees.right, trees.value
    entries, last, reach = detours
    fork, met, pending = scratch
    count = 0
    for root in trees.roots:  # a tree stays in the cache while the rows take their turns
        for i in range(len(rows)):
            own, n_met = root, 0
            while feature[own] >= 0:
                j = feature[own]
                if fork[j] < 0:
                    fork[j], met[n_met], n_met = own, j, n_met + 1
                to_left = goes_left(trees, own, rows[i, j])
                own = left[own] if to_left else right[own]
            for c in range(scores.shape[1]):
                scores[i, c] += value[own, c]
            for m in range(n_met):
                j = met[m]
                pending[0, 0], pending[0, 1], pending[0, 2] = fork[j], axes.offsets[j], axes.offsets[j + 1]
                fork[j], waiting, worst = -1, 1, 0.0
                while waiting:
                    waiting -= 1
                    node, start, stop = pending[waiting, 0], pending[waiting, 1], pending[waiting, 2]
                    while feature[node] >= 0:
                        k = feature[node]
                        read = axes.code[start] if k == j else rows[i, k]
                        to_left = goes_left(trees, node, read)
                        if k == j:
                            # Go on with the values that side with the first, and come back for the rest.
                            end = _piece_end(trees, axes, cuts, node, start, stop, to_left)
                            if end < stop:
                                pending[waiting, 0], pending[waiting, 1], pending[waiting, 2] = node, end, stop
                                waiting, stop = waiting + 1, end
                        node = left[node] if to_left else right[node]
                    if node == own:
                        continue
                    if count == len(entries):
                        return False
                    entries[count, 0], entries[count, 1], entries[count, 2] = start, stop, node
                    entries[count, 3], entries[count, 4] = own, last[i, j]
                    last[i, j], count = count, count + 1
                    drop = value[own, classes[i]] - value[node, classes[i]]
                    for c in range(scores.shape[1]):
                        worst = max(worst, drop + value[node, c] - value[own, c])
                reach[i, j] += worst
    return True


@compiled
def _tree_runs(
    value: FloatArray, offsets: IntArray, detours: Detours, scores: FloatArray, classes: IntArray, tolerance: float
) -> IntArray:
    """Between two ends of detours every tree keeps its leaf, so one value speaks for the whole run, even in a tie."""
    found: Found = [(0, 0, 0, 0) for _ in range(0)]
    entries, running = detours.entries, np.empty(scores.shape[1])
    # Per place, how the scores change there; and a bit for whether a detour ends there.
    changes, ends = np.zeros((offsets[-1] + 1, len(running))), np.zeros(offsets[-1] // 64 + 1, np.int64)
    for i in range(len(scores)):
        running[:] = scores[i]
        running[classes[i]] = -np.inf
        lead = scores[i, classes[i]] - running.max()
        for j in range(detours.last.shape[1]):
            entry = detours.last[i, j]
            if entry < 0 or lead - detours.reach[i, j] > tolerance:
                continue
            while entry >= 0:
                start, stop = entries[entry, 0], entries[entry, 1]
                for c in range(len(running)):
                    change = value[entries[entry, 2], c] - value[entries[entry, 3], c]
                    changes[start, c] += change
                    changes[stop, c] -= change
                ends[start >> 6] |= 1 << (start & 63)
                ends[stop >> 6] |= 1 << (stop & 63)
                entry = entries[entry, 4]
            running[:], start, label = scores[i], 0, classes[i]
            for word in range(offsets[j] >> 6, (offsets[j + 1] >> 6) + 1):
                while ends[word]:
                    stop = 64 * word + trailing_zeros(ends[word])  # type: ignore[call-arg]
                    ends[word] &= ends[word] - 1
                    for c in range(len(running)):
                        running[c] += changes[stop, c]
                        changes[stop, c] = 0
                    following = leader(running, tolerance)
                    if following != label or label == UNSETTLED:
                        if label != classes[i]:
                            found.append((i, start, stop, label))
                        start, label = stop, following
    return as_array(found)
