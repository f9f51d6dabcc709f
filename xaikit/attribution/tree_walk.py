"""The compiled walk through trees, for permutation SHAP."""

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.compiled import compiled
from xaikit.structure import Trees
from xaikit.structure.walk import goes_left


@compiled
def tree_changes(trees: Trees, C: FloatArray, B: FloatArray, place: IntArray) -> FloatArray:
    """Classes x rows x background rows x (the background row's scores, then each step's change).

    After s steps, feature j has the row's value if s > place[j]. So all the steps go down a tree together as one span,
    which is cut in two only at a split where the row and the background row part.
    """
    n_classes, ends = len(trees.bias), C.shape[1] + 1
    changes = np.zeros((n_classes, len(C), len(B), ends + 1))
    waiting = np.empty((ends, 3), dtype=np.int64)  # spans don't overlap, so there are never more
    for k in range(n_classes):
        changes[k, :, :, 0] = trees.bias[k]
    for t, root in enumerate(trees.roots):
        # A boosted tree scores one class alone.
        end = trees.roots[t + 1] if t + 1 < len(trees.roots) else len(trees.value)
        scored = np.flatnonzero((trees.value[root:end] != 0).sum(axis=0))
        for i in range(len(C)):
            for r in range(len(B)):
                node, start, stop, count = root, 0, ends, 0
                while True:
                    j = trees.feature[node]
                    if j < 0:
                        for c in scored:
                            changes[c, i, r, start] += trees.value[node, c]
                            changes[c, i, r, stop] -= trees.value[node, c]
                        if count == 0:
                            break
                        count -= 1
                        node, start, stop = waiting[count, 0], waiting[count, 1], waiting[count, 2]
                        continue
                    own = trees.left[node] if goes_left(trees, node, C[i, j]) else trees.right[node]
                    other = trees.left[node] if goes_left(trees, node, B[r, j]) else trees.right[node]
                    switch = place[r, j] + 1
                    if own != other and start < switch < stop:
                        waiting[count, 0], waiting[count, 1], waiting[count, 2] = own, switch, stop
                        count, stop = count + 1, switch
                    node = own if switch <= start else other
    return changes[:, :, :, :ends]
