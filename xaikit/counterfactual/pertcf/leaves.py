"""A tree ensemble as sets of leaves, which scores a run of similar rows far faster than a walk down each tree.

Each value of a feature admits a set of leaves, and a row's leaves are the intersection over its features. From one
row to the next, only the leaves that differ are added or taken away.
"""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.compiled import compiled, lowest_bit
from xaikit.structure import Trees
from xaikit.structure.walk import goes_left

_MOST_BYTES = 64_000_000
_MOST_LEAVES_PER_TREE = 512  # past this, the walk reads less memory
# Sums of integers are exact, so a row's score doesn't depend on the rows before it.
_UNIT = 2.0**-42


class LeafSets(NamedTuple):
    """Feature j has the bins `starts[j]` to `starts[j + 1] - 1`. The last is for missing."""

    bias: FloatArray
    starts: IntArray
    tops: FloatArray  # each bin's greatest value
    admitted: IntArray  # bins x words of 64 leaves
    values: IntArray  # leaves x classes, in units of _UNIT

    def outputs(self, C: FloatArray) -> FloatArray:
        # Rounding makes a tied vote an exact tie, as it is for the estimator.
        return (_sums(self, np.ascontiguousarray(C)) * _UNIT + self.bias).round(10)


def leaf_sets(trees: Trees, n_features: int) -> LeafSets | None:
    """The same ensemble as `trees`, or None if it is too large for this form to pay."""
    tops = []
    for j in range(n_features):
        splits = trees.feature == j
        by_level = (trees.mask[splits] >= 0).any()
        edges = np.arange(8 * trees.masks.shape[1]) if by_level else np.unique([*trees.threshold[splits], np.inf])
        tops.append(np.append(edges, np.nan))
    starts, n_leaves = np.cumsum([0, *map(len, tops)]), int(np.count_nonzero(trees.feature < 0))
    if (
        starts[-1] * n_leaves / 8 > _MOST_BYTES
        or n_leaves > _MOST_LEAVES_PER_TREE * len(trees.roots)
        or np.abs(trees.value).max(initial=0) * len(trees.roots) > 2**61 * _UNIT
    ):
        return None
    leaves, admitted = _admitted(trees, starts, np.concatenate(tops), n_leaves)
    values = np.rint(trees.value[leaves] / _UNIT).astype(np.int64)
    return LeafSets(trees.bias, starts, np.concatenate(tops), admitted, values)


@compiled
def _admitted(trees: Trees, starts: IntArray, tops: FloatArray, n_leaves: int) -> tuple[IntArray, IntArray]:
    """Number the leaves from left to right, so that those under a node are a run, then strike runs out."""
    first, stop = np.zeros(len(trees.feature), np.int64), np.zeros(len(trees.feature), np.int64)
    leaves, count = np.empty(n_leaves, np.int64), 0
    pending, splits = [(root, False) for root in trees.roots], []
    while pending:
        node, done = pending.pop()
        if done:
            stop[node] = count
            continue
        first[node] = count
        pending.append((node, True))
        if trees.feature[node] < 0:
            leaves[count], count = node, count + 1
        else:
            splits.append(node)
            pending.append((trees.right[node], False))
            pending.append((trees.left[node], False))

    admitted = np.full((len(tops), (count + 63) // 64), -1, np.int64)
    if count % 64:
        admitted[:, -1] = ~(-1 << (count % 64))
    for node in splits:
        for b in range(starts[trees.feature[node]], starts[trees.feature[node] + 1]):
            barred = trees.right[node] if goes_left(trees, node, tops[b]) else trees.left[node]
            for word in range(first[barred] // 64, (stop[barred] + 63) // 64):
                low, high = max(first[barred] - 64 * word, 0), stop[barred] - 64 * word
                admitted[b, word] &= ~(-1 << low) | (-1 << high if high < 64 else 0)
    return leaves[:count], admitted


@compiled
def _sums(sets: LeafSets, C: FloatArray) -> IntArray:
    starts, tops, admitted, values = sets.starts, sets.tops, sets.admitted, sets.values
    words, classes = admitted.shape[1], values.shape[1]
    sums, total = np.empty((len(C), classes), np.int64), np.zeros(classes, np.int64)
    width, size = C.shape[1], 1 + int(np.sqrt(C.shape[1]))
    bins, before, now = np.full(width, -1), np.zeros(words, np.int64), np.empty(words, np.int64)
    # A row differs from the last in few features, so the intersection of each group of `size` features is kept.
    shared = np.empty(((width + size - 1) // size, words), np.int64)
    for i in range(len(C)):
        now[:] = -1
        for group in range(len(shared)):
            first, stop, moved = group * size, min(group * size + size, width), False
            for j in range(first, stop):
                if i == 0 or C[i, j] != C[i - 1, j]:
                    low, high = starts[j], starts[j + 1] - 2
                    while low < high:
                        middle = (low + high) >> 1
                        low, high = (low, middle) if C[i, j] <= tops[middle] else (middle + 1, high)
                    low += np.isnan(C[i, j])
                    moved, bins[j] = moved or low != bins[j], low
            if moved:
                shared[group] = -1
                for j in range(first, stop):
                    for word in range(words):
                        shared[group, word] &= admitted[bins[j], word]
            for word in range(words):
                now[word] &= shared[group, word]
        for word in range(words):
            differing = now[word] ^ before[word]
            while differing:
                bit = differing & -differing
                differing ^= bit
                leaf = 64 * word + lowest_bit(bit)
                sign = 1 if now[word] & bit else -1
                for c in range(classes):
                    total[c] += sign * values[leaf, c]
            before[word] = now[word]
        for c in range(classes):
            sums[i, c] = total[c]
    return sums
