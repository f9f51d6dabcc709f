"""Interventional TreeSHAP (Lundberg et al., 2020), with 64 background rows going down a tree together as bits."""

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.compiled import inner_loop, lowest_bit
from xaikit.structure import Structure, Trees
from xaikit.structure.walk import goes_left

# Whose value a feature has on the way to a node. It is open while the row and the background rows go the same way.
OPEN, ROW, BACKGROUND = range(3)

# `length` features are decided, the last by `side`, and `own` of them by the row. `weight` is own! others! / length!.
VISIT = np.dtype(
    [(name, np.int64) for name in ("node", "members", "length", "own", "last", "side")] + [("weight", "f8")]
)


def tree_values(structure: Structure, background: FloatArray, Z: FloatArray) -> FloatArray:
    """Exact SHAP values of the sum of the leaves, as rows x features x classes."""
    trees, (C, _), (B, _) = structure.form, structure.coded(Z), structure.coded(background)
    assert isinstance(trees, Trees)
    values, most_nodes = np.zeros((*C.shape, len(trees.bias))), np.diff(trees.roots, append=len(trees.feature)).max()
    waiting, sides = np.empty(most_nodes + 2, VISIT), np.empty((most_nodes, 2), np.int64)
    for start in range(0, len(B), 64):
        _add_values(trees, C, B[start : start + 64], waiting, sides, np.zeros((2, C.shape[1]), np.int64), values)
    return values / len(B)


@inner_loop
def _add_values(
    trees: Trees, C: FloatArray, B: FloatArray, waiting: np.ndarray, sides: IntArray, work: IntArray, values: FloatArray
) -> None:
    source, path, length = work[0], work[1], 0
    for t, root in enumerate(trees.roots):
        sides[: (trees.roots[t + 1] if t + 1 < len(trees.roots) else len(trees.feature)) - root] = 0
        for i in range(len(C)):
            count = _push(waiting, 0, root, -1 if len(B) == 64 else (1 << len(B)) - 1, 0, 0, 0, OPEN, 1.0)
            while count:
                count -= 1
                visit = waiting[count]
                node, members, own, weight = visit["node"], visit["members"], visit["own"], visit["weight"]
                while length > visit["length"] - (visit["side"] != OPEN):
                    length -= 1
                    source[path[length]] = OPEN
                if visit["side"] != OPEN:
                    path[length], source[visit["last"]], length = visit["last"], visit["side"], length + 1
                while members != 0 and trees.feature[node] >= 0:
                    j = trees.feature[node]
                    to_left = goes_left(trees, node, C[i, j])
                    near = trees.left[node] if to_left else trees.right[node]
                    far = trees.left[node] + trees.right[node] - near
                    parting = 0 if source[j] == ROW else _parting(trees, node, B, members, to_left, sides[node - root])
                    if parting:
                        members &= ~parting
                        if source[j] == BACKGROUND:
                            count = _push(waiting, count, far, parting, length, own, j, OPEN, weight)
                        else:
                            more, share = length + 1, weight / (length + 1)
                            count = _push(waiting, count, near, parting, more, own + 1, j, ROW, share * (own + 1))
                            count = _push(waiting, count, far, parting, more, own, j, BACKGROUND, share * (more - own))
                    node = near
                # The leaf is reached by the coalitions that have all the row's features and none of the others.
                weight *= _size(members)
                for decided in path[: length if members else 0]:
                    share = weight / (own if source[decided] == ROW else own - length)
                    for c in range(values.shape[2]):
                        values[i, decided, c] += share * trees.value[node, c]


@inner_loop
def _parting(trees: Trees, node: int, B: FloatArray, members: int, to_left: bool, sides: IntArray) -> int:
    """The members that don't go the row's way. `sides` remembers which have gone right and left here."""
    unknown = members & ~(sides[0] | sides[1])
    while unknown:
        member = lowest_bit(unknown)
        sides[1 * goes_left(trees, node, B[member, trees.feature[node]])] |= 1 << member
        unknown &= unknown - 1
    return int(members & sides[1 - to_left])


@inner_loop
def _size(members: int) -> int:
    size = 0
    while members:
        members, size = members & (members - 1), size + 1
    return size


@inner_loop
def _push(
    waiting: np.ndarray, count: int, node: int, members: int, length: int, own: int, last: int, side: int, weight: float
) -> int:
    visit = waiting[count]
    visit["node"], visit["members"], visit["length"], visit["own"] = node, members, length, own
    visit["last"], visit["side"], visit["weight"] = last, side, weight
    return count + 1
