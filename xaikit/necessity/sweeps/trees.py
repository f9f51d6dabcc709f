"""The class of a row along each of its features, from a tree ensemble's splits."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.compiled import compiled, inner_loop, lowest_bit
from xaikit.necessity.runs import UNSETTLED, Runs
from xaikit.necessity.sweeps.detours import PACK, Detours, Splits, find_detours, new_stack, packed, splits_of
from xaikit.necessity.sweeps.shared import Axes, Found, as_array, leader
from xaikit.structure import Structure, Trees

# Rows x trees whose other leaves are held at once, rounded up to whole packs.
_BLOCK_WALKS = 30_000


class Ends(NamedTuple):
    """Where one feature's detours start and stop, as a linked list per place. An end is 2 x entry, + 1 for a stop."""

    first: IntArray  # per place, or -1
    following: IntArray  # per end
    marked: IntArray  # a bit for each place that has an end


def tree_sweep(structure: Structure, trees: Trees, axes: Axes) -> Callable[[FloatArray, IntArray], Runs]:
    # Numbers between two splits all go the same way, so the first of them stands for the rest.
    splits, starts = splits_of(trees, axes), np.ones(len(axes.code) + 1, dtype=bool)
    for first, end in zip(axes.offsets[:-1], axes.ordered, strict=True):
        starts[first + 1 : end] = False
    starts[splits.cut] = True
    places = np.flatnonzero(starts)
    few = Axes(axes.code[places[:-1]], places.searchsorted(axes.offsets), places.searchsorted(axes.ordered))
    # Rounding grows with the leaves that are added and taken away again, and a diverged booster has huge ones.
    structure = replace(structure, tolerance=structure.tolerance * max(1.0, np.abs(trees.value).max() / 100))
    return partial(_sweep, structure, trees, few, splits._replace(cut=places.searchsorted(splits.cut)), places)


def _sweep(
    structure: Structure,
    trees: Trees,
    axes: Axes,
    splits: Splits,
    places: IntArray,
    rows: FloatArray,
    classes: IntArray,
) -> Runs:
    coded, n_trees = structure.coded(rows)[0], len(trees.roots)
    block, parts = PACK * (1 + _BLOCK_WALKS // (PACK * n_trees)), []
    entries = np.empty((16 * min(block, len(rows)) * n_trees, 6), np.int64)
    stack = new_stack(axes)
    for start in range(0, len(rows), block):
        packs, own = packed(coded[start : start + block]), classes[start : start + block]
        while True:
            detours = Detours(entries, np.full(packs.shape[:2], -1), np.empty((len(packs), n_trees, PACK), np.int64))
            scores = np.tile(trees.bias + structure.offsets, (len(own), 1))
            if find_detours(trees, axes, splits, packs, scores, detours, stack):
                break
            entries = np.empty((4 * len(entries), 6), np.int64)
        found = _tree_runs(trees.value, axes.offsets, detours, scores, own, structure.tolerance)
        parts.append(found + np.array([start, 0, 0, 0]))
    row, first, stop, label = np.concatenate(parts).T
    return Runs(row, places[first], places[stop], label)


@compiled
def _tree_runs(
    value: FloatArray, offsets: IntArray, detours: Detours, scores: FloatArray, classes: IntArray, tolerance: float
) -> IntArray:
    """Between two ends of detours every tree keeps its leaf, so one value speaks for the whole run, even in a tie."""
    found: Found = [(0, 0, 0, 0) for _ in range(0)]
    entries, last, own = detours
    following = np.empty(2 * last.max() + 2, np.int64)
    ends = Ends(np.full(offsets[-1], -1), following, np.zeros(offsets[-1] // 64 + 1, np.int64))
    marked, starts = ends.marked, np.empty(PACK, np.int64)
    for p, j in zip(*np.nonzero(last >= 0)):  # noqa: B905, as numba has no strict zip
        _sort_ends(entries, last[p, j], offsets[j + 1], ends)
        top, leaves = p * PACK, own[p]
        running, labels = scores[top : top + PACK].copy(), classes[top : top + PACK].copy()
        for word in range(offsets[j] >> 6, (offsets[j + 1] >> 6) + 1):
            while marked[word]:
                place = 64 * word + lowest_bit(marked[word])
                marked[word] &= marked[word] - 1
                moved = _pass_ends(value, entries, leaves, ends, place, running)
                while moved:
                    i, moved = lowest_bit(moved), moved & (moved - 1)
                    label = leader(running[i], tolerance)
                    if label != labels[i] or label == UNSETTLED:
                        if labels[i] != classes[top + i]:
                            found.append((top + i, starts[i], place, labels[i]))
                        starts[i], labels[i] = place, label
        for i, label in enumerate(labels):
            if label != classes[top + i]:
                found.append((top + i, starts[i], offsets[j + 1], label))
    return as_array(found)


@inner_loop
def _sort_ends(entries: IntArray, entry: int, last_stop: int, ends: Ends) -> None:
    """File the ends of a list of detours under their places. Nothing follows the last stop, so that is left out."""
    while entry >= 0:
        for side in range(1 + (entries[entry, 1] < last_stop)):
            place, end = entries[entry, side], 2 * entry + side
            ends.following[end], ends.first[place] = ends.first[place], end
            ends.marked[place >> 6] |= 1 << (place & 63)
        entry = entries[entry, 5]


@inner_loop
def _pass_ends(value: FloatArray, entries: IntArray, own: IntArray, ends: Ends, place: int, scores: FloatArray) -> int:
    """Swap the leaves of the detours that start or stop at `place`. Returns the rows whose scores changed."""
    end, moved = ends.first[place], 0
    ends.first[place] = -1
    while end >= 0:
        entry, sign = np.uint64(end >> 1), 1.0 - 2 * (end & 1)  # unsigned, an index needs no check for negatives
        rows, leaf, tree = entries[entry, 2], np.uint64(entries[entry, 3]), np.uint64(entries[entry, 4])
        moved |= rows
        while rows:
            i, rows = np.uint64(lowest_bit(rows)), rows & (rows - 1)
            for c in range(scores.shape[1]):
                scores[i, c] += sign * (value[leaf, c] - value[np.uint64(own[tree, i]), c])
        end = ends.following[end]
    return moved
