"""Compiled walks down the trees."""

import numpy as np
from numba import njit

from xaikit.arrays import FloatArray
from xaikit.compiled import inner_loop
from xaikit.structure.forms import Trees


@njit(inline="always")
def goes_left(trees: Trees, node: int, value: float) -> bool:
    if np.isnan(value):
        return trees.missing_left[node]
    if trees.mask[node] >= 0:
        return trees.masks[trees.mask[node], int(value)]
    return value <= trees.threshold[node]


@inner_loop
def add_leaves(trees: Trees, C: FloatArray, scores: FloatArray, walkers: np.ndarray) -> None:
    """A block of rows stays in the cache while each tree takes its turn. `walkers` is room for their rows and nodes.

    They go down a level at a time, so the processor overlaps their steps and has no branch to guess. Unsigned
    positions spare numba's check for negative ones.
    """
    rows, nodes = walkers[0], walkers[1]
    for start in range(0, len(C), max(1, len(rows))):
        block = C[start : start + len(rows)]
        plain = len(trees.masks) == 0
        for value in block.flat:
            plain &= not np.isnan(value)
        for root in trees.roots:
            for k in range(len(block)):
                rows[k], nodes[k] = k, root
            walking = len(block) if trees.feature[root] >= 0 else 0
            while walking:
                still = 0
                for place in range(walking):
                    row = rows[place]
                    node = nodes[row]
                    value = block[row, np.uint64(trees.feature[node])]
                    to_left = value <= trees.threshold[node] if plain else goes_left(trees, node, value)
                    nodes[row] = trees.right[node] ^ (-np.int64(to_left) & (trees.left[node] ^ trees.right[node]))
                    rows[np.uint64(still)] = row
                    still += trees.feature[nodes[row]] >= 0
                walking = still
            for c in range(scores.shape[1]):
                for k in range(len(block)):
                    scores[start + k, c] += trees.value[nodes[k], c]
