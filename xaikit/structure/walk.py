"""Compiled walks down the trees."""

import numpy as np
from numba import njit

from xaikit.arrays import FloatArray
from xaikit.compiled import inner_loop
from xaikit.structure.forms import Trees

BLOCK = 256  # rows, which stay in the cache while each tree takes its turn


@njit(inline="always")
def goes_left(trees: Trees, node: int, value: float) -> bool:
    if np.isnan(value):
        return trees.missing_left[node]
    if trees.mask[node] >= 0:
        return (trees.masks[trees.mask[node], int(value) >> 3] >> (int(value) & 7)) & 1 != 0
    return value <= trees.threshold[node]


@inner_loop
def add_leaves(trees: Trees, C: FloatArray, scores: FloatArray, walkers: np.ndarray) -> None:
    """`walkers` is room for the positions and nodes of a block of rows. Unsigned, they need no check for negatives."""
    rows, nodes = walkers[0], walkers[1]
    for start in range(0, len(C), BLOCK):
        block, plain = C[start : start + BLOCK], len(trees.masks) == 0
        for value in block.flat:
            plain &= not np.isnan(value)
        for root in trees.roots:
            _descend(trees, root, block, plain, rows, nodes)
            for c in range(scores.shape[1]):
                for k in range(len(block)):
                    scores[start + k, c] += trees.value[nodes[k], c]


@njit(inline="always")
def _descend(trees: Trees, root: int, block: FloatArray, plain: bool, rows: np.ndarray, nodes: np.ndarray) -> None:
    """Take all rows to their leaves a level at a time, so that their steps overlap and have no branch to guess."""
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
            # The left child or the right, by a mask.
            nodes[row] = trees.right[node] ^ (-np.int64(to_left) & (trees.left[node] ^ trees.right[node]))
            still += trees.feature[nodes[row]] >= 0
        # Dropping the rows that have arrived in the loop above would halve its speed on some processors.
        if 0 < still < walking:
            still = 0
            for place in range(walking):
                rows[np.uint64(still)] = row = rows[place]
                still += trees.feature[nodes[row]] >= 0
        walking = still
