"""The class of a row along each of its features, from a linear model's weights."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.compiled import compiled
from xaikit.necessity.runs import UNSETTLED, Runs
from xaikit.necessity.sweeps.shared import Axes, Found, as_array, leader
from xaikit.structure import Linear, Structure


class Effects(NamedTuple):
    slopes: FloatArray  # features x classes
    unordered: FloatArray  # values x classes
    shifts: IntArray  # per feature, from a value's place to its row of `unordered`


def linear_sweep(structure: Structure, form: Linear, axes: Axes) -> Callable[[FloatArray, IntArray], Runs]:
    # A number's effect is a product. Only the values without an order, levels and missing, are listed.
    starts, stops = axes.ordered, axes.offsets[1:]
    unordered = [form.effects(j, axes.code[starts[j] : stops[j]]) for j in np.flatnonzero(starts < stops).tolist()]
    effects = Effects(form.slopes, np.vstack([form.slopes[:0], *unordered]), (stops - starts).cumsum() - stops)
    return partial(_sweep, structure, form, axes, effects)


def _sweep(
    structure: Structure, form: Linear, axes: Axes, effects: Effects, rows: FloatArray, classes: IntArray
) -> Runs:
    coded = structure.coded(rows)[0]
    own = np.ascontiguousarray(form.row_effects(coded))
    # A number without weight changes nothing, not even for a row on the boundary.
    first = np.where(form.slopes.any(axis=1) | np.isnan(coded), axes.offsets[:-1], axes.ordered)
    bias = form.bias + structure.offsets
    return Runs(*_linear_runs(axes, np.ascontiguousarray(first), effects, own, bias, classes, structure.tolerance).T)


@compiled
def _linear_runs(
    axes: Axes,
    first: IntArray,
    effects: Effects,
    own: FloatArray,
    bias: FloatArray,
    classes: IntArray,
    tolerance: float,
) -> IntArray:
    """Along a number the scores are straight lines, so each class leads on one interval, whose end we bisect for."""
    found: Found = [(0, 0, 0, 0) for _ in range(0)]
    scores, total = np.empty(len(bias)), np.empty(len(bias))
    (code, offsets, ordered), (slopes, unordered, shifts) = axes, effects

    def label_at(i: int, j: int, place: int, size: float) -> int:
        for c in range(len(scores)):
            effect = code[place] * slopes[j, c] if place < ordered[j] else unordered[place + shifts[j], c]
            scores[c] = total[c] - own[i, j, c] + effect
            size += abs(effect)
        # Rounding grows with the terms of the sum, which an outlier makes large.
        return leader(scores, tolerance * max(1.0, size / 100))

    for i in range(len(own)):
        total[:], size = bias, 0.0
        for j, c in np.ndindex(own.shape[1], len(bias)):
            total[c] += own[i, j, c]
            size += abs(own[i, j, c])
        for j in range(own.shape[1]):
            start = first[i, j]
            while start < offsets[j + 1]:
                label, stop = label_at(i, j, start, size), start + 1
                beyond = ordered[j] if label != UNSETTLED else stop
                probe = beyond - 1  # most features change nothing, which the far end shows at once
                while stop < beyond:
                    if label_at(i, j, probe, size) == label:
                        stop = probe + 1
                    else:
                        beyond = probe
                    probe = (stop + beyond) // 2
                if label != classes[i]:
                    found.append((i, start, stop, label))
                start = stop
    return as_array(found)
