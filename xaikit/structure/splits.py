"""Trees over a classifier's input columns, rewritten to split on the raw features."""

from collections.abc import Callable

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray, row_blocks
from xaikit.structure.ensembles import Ensemble
from xaikit.structure.forms import Trees
from xaikit.structure.inputs import Inputs
from xaikit.structure.preprocessing import Unreadable
from xaikit.structure.probes import BLOCK_CELLS

_FARTHEST = 1e30  # well within float32, in which trees compare


def on_raw_features(ensemble: Ensemble, inputs: Inputs) -> Trees:
    sizes = [len(tree.column) for tree in ensemble.trees]
    roots = np.cumsum([0, *sizes[:-1]])
    column, cut, native_missing, left, right, value = (
        np.concatenate(part) for part in list(zip(*ensemble.trees, strict=True))[:-1]
    )
    categories = {
        root + node: codes
        for root, tree in zip(roots, ensemble.trees, strict=True)
        for node, codes in tree.categories.items()
    }
    categorical = np.isin(np.arange(len(column)), list(categories))

    def go_left(nodes: IntArray, values: FloatArray) -> np.ndarray:
        """For nodes x values of their columns."""
        passes = values <= cut[nodes, None]
        if (by_set := categorical[nodes]).any():
            passes[by_set] = ensemble.among([categories[node] for node in nodes[by_set].tolist()], values[by_set])
        return np.where(np.isnan(values), native_missing[nodes, None], passes)

    # A column that no feature moves is given to the first, where every value then goes the same way.
    feature = np.where(column < 0, -1, np.maximum(inputs.owner[column], 0))
    missing_left, mask = np.zeros(len(column), dtype=bool), np.full(len(column), -1)
    threshold, changed = cut.astype(float), np.zeros(len(column), dtype=bool)
    width = max((len(inputs.values[j]) + 7) // 8 for j in inputs.listed) if inputs.listed else 0
    masks = [np.zeros((0, width), np.uint8)]
    for j, values in enumerate(inputs.values):
        nodes, probes = np.flatnonzero(feature == j), inputs.probes[j]
        missing_left[nodes] = go_left(nodes, inputs.missing[j, column[nodes], None])[:, 0]
        if j not in inputs.listed:
            read, places = np.unique(column[nodes], return_inverse=True)
            changed[nodes] = (probes.table(read) != values[:, None]).any(axis=0)[places]
            continue
        # Splits between the same two values of a column share a mask, or deep trees over many levels would fill memory.
        step = np.unique(np.append(probes.value, probes.at_anchor)).searchsorted(cut[nodes], "right")
        kinds = np.array([column[nodes], np.where(categorical[nodes], -1 - nodes, step), native_missing[nodes]])
        _, first, kind = np.unique(kinds, axis=1, return_index=True, return_inverse=True)
        mask[nodes] = sum(map(len, masks)) + kind.ravel()
        for block in row_blocks((len(first), len(values)), BLOCK_CELLS):
            part = nodes[first[block]]
            read, places = np.unique(column[part], return_inverse=True)
            bits = np.packbits(go_left(part, probes.table(read).T[places]), axis=1, bitorder="little")
            masks.append(np.pad(bits, ((0, 0), (0, width - bits.shape[1]))))
    if changed.any():
        threshold[changed] = _raw_thresholds(inputs, feature[changed], column[changed], cut[changed])
    offsets = np.repeat(roots, sizes)
    children = left.astype(np.int64) + offsets, right.astype(np.int64) + offsets
    value = np.where(column[:, None] < 0, value, 0.0)
    return Trees(ensemble.bias, roots, feature, threshold, missing_left, mask, np.vstack(masks), *children, value)


def _raw_thresholds(inputs: Inputs, feature: IntArray, column: IntArray, cut: FloatArray) -> FloatArray:
    """Per split, the greatest raw value whose column is at most the cut.

    It bisects through the pipeline itself, over the floats in their order, so the answer is exact to the last bit.
    """
    order = np.lexsort((cut, column, feature))
    is_new = np.append(True, (np.diff(column[order]) != 0) | (cut[order][1:] != cut[order][:-1]))
    distinct = np.empty(len(order), dtype=np.intp)
    distinct[order] = np.cumsum(is_new) - 1
    feature, column, cut = feature[order][is_new], column[order][is_new], cut[order][is_new]
    row = np.arange(len(feature)) - np.searchsorted(feature, feature)  # the features' splits share rows
    Z = np.tile(inputs.anchor, (row.max() + 1, 1))

    def passes(values: FloatArray) -> np.ndarray:
        Z[row, feature] = values
        try:
            return inputs.at(Z)[row, column] <= cut
        except ValueError:  # a step overflowed, far out
            raise Unreadable from None

    bottom, top = _bracket(inputs, feature, inputs.follows[column] & (np.abs(cut) < _FARTHEST), passes)
    low, high, none, every = _rank(bottom.view(np.int64)), _rank(top.view(np.int64)), ~passes(bottom), passes(top)
    while (low + 1 < high).any():
        middle = (low >> 1) + (high >> 1) + (low & high & 1)
        goes_left = passes(_rank(middle).view(float))
        low, high = np.where(goes_left, middle, low), np.where(goes_left, high, middle)
    return np.where(none, -np.inf, np.where(every, np.inf, _rank(low).view(float)))[distinct]


def _bracket(
    inputs: Inputs, feature: IntArray, crossed: BoolArray, passes: Callable[[FloatArray], BoolArray]
) -> tuple[FloatArray, FloatArray]:
    """Raw values on either side of each split that can be `crossed`. It may lie far outside a few reference rows."""
    low, high = inputs.low[feature], inputs.high[feature]
    least, most = np.clip([[-_FARTHEST], [_FARTHEST]], *inputs.storable[:, feature])
    while True:
        down, up = crossed & ~passes(low) & (low > least), crossed & passes(high) & (high < most)
        if not (down | up).any():
            return low, high
        reach = 1e3 * (high - low)
        low = np.where(down, np.maximum(low - reach, least), low)
        high = np.where(up, np.minimum(high + reach, most), high)


def _rank(bits: IntArray) -> IntArray:
    """Between the bits of a float and its rank among all floats, in either direction."""
    return np.where(bits < 0, np.iinfo(np.int64).min - bits, bits)
