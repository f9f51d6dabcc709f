"""The class of a row along each of its features, from a linear model's weights."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.compiled import compiled, inner_loop
from xaikit.necessity.runs import UNSETTLED, Runs
from xaikit.necessity.sweeps.shared import Axes, Found, as_array, leader
from xaikit.structure import Linear, Structure


class Effects(NamedTuple):
    slopes: FloatArray  # features x classes
    unordered: FloatArray  # values x classes
    shifts: IntArray  # per feature, from a value's place to its row of `unordered`
    least: FloatArray  # classes x features: the extremes over all values
    most: FloatArray


def linear_sweep(structure: Structure, form: Linear, axes: Axes) -> Callable[[FloatArray, IntArray], Runs]:
    # A number's effect is a product. Only the values without an order, levels and missing, are listed.
    starts, stops = axes.ordered, axes.offsets[1:]
    unordered = {j: form.effects(j, axes.code[starts[j] : stops[j]]) for j in np.flatnonzero(starts < stops).tolist()}
    ends = form.slopes.T[:, None] * np.nan_to_num(axes.code[[axes.offsets[:-1], np.maximum(starts - 1, 0)]])
    least, most = np.ascontiguousarray([ends.min(axis=1), ends.max(axis=1)])
    for j, own in unordered.items():
        least[:, j], most[:, j] = np.minimum(least[:, j], own.min(axis=0)), np.maximum(most[:, j], own.max(axis=0))
    listed = np.vstack([form.slopes[:0], *unordered.values()])
    effects = Effects(form.slopes, listed, (stops - starts).cumsum() - stops, least, most)
    return partial(_sweep, structure, form, axes, effects)


def _sweep(
    structure: Structure, form: Linear, axes: Axes, effects: Effects, rows: FloatArray, classes: IntArray
) -> Runs:
    coded, bias = structure.coded(rows)[0], form.bias + structure.offsets
    # A number without weight changes nothing, not even for a row on the boundary.
    idle = ~form.slopes.any(axis=1) & ~np.isnan(coded)
    return Runs(*_linear_runs(axes, idle, effects, form.row_effects(coded), bias, classes, structure.tolerance).T)


@inner_loop
def _least_leads(effects: Effects, own: FloatArray, i: int, k: int, total: FloatArray, leads: FloatArray) -> None:
    """Per feature, a bound on the lead of class `k` in row `i`: it gets its least effect, and a rival its greatest."""
    leads[:] = np.inf
    for c in range(len(total)):
        for j in range(len(leads) if c != k else 0):
            lead = total[k] - own[k, i, j] + effects.least[k, j] - (total[c] - own[c, i, j] + effects.most[c, j])
            leads[j] = np.minimum(leads[j], lead)


@compiled
def _linear_runs(
    axes: Axes,
    idle: BoolArray,
    effects: Effects,
    own: FloatArray,
    bias: FloatArray,
    classes: IntArray,
    tolerance: float,
) -> IntArray:
    """Along a number the scores are straight lines, so each class leads on one interval, whose end we bisect for."""
    found: Found = [(0, 0, 0, 0) for _ in range(0)]
    scores, total = np.empty(len(bias)), np.empty(len(bias))
    (code, offsets, ordered), (slopes, unordered, shifts, least, most) = axes, effects
    leads, sizes = np.empty(len(slopes)), (np.abs(least) + np.abs(most)).sum(axis=0)

    def label_at(i: int, j: int, place: int, size: float) -> int:
        for c in range(len(scores)):
            effect = code[place] * slopes[j, c] if place < ordered[j] else unordered[place + shifts[j], c]
            scores[c] = total[c] - own[c, i, j] + effect
            size += abs(effect)
        # Rounding grows with the terms of the sum, which an outlier makes large.
        return leader(scores, tolerance * max(1.0, size / 100))

    def last_in_the_lead(i: int, j: int, k: int, start: int) -> int:
        """The last place before another class's line crosses that of `k`. Rounding may shift it."""
        crossing, count = np.inf, ordered[j] - start
        for c in range(len(scores)):
            if slopes[j, c] > slopes[j, k]:
                lead = total[k] - own[k, i, j] - (total[c] - own[c, i, j])
                crossing = min(crossing, lead / (slopes[j, c] - slopes[j, k]))
        while count > 1 and crossing < np.inf:
            start += count // 2 * (code[np.uint64(start + count // 2)] < crossing)
            count -= count // 2
        return int(start + count - 1)

    for i in range(own.shape[1]):
        total[:], size = bias, 0.0
        for c in range(len(bias)):
            for effect in own[c, i]:
                total[c] += effect
                size += abs(effect)
        _least_leads(effects, own, i, classes[i], total, leads)
        for j in range(own.shape[2]):
            if leads[j] > tolerance * (1 + (size + sizes[j]) / 100):
                continue
            start = ordered[j] if idle[i, j] else offsets[j]
            while start < offsets[j + 1]:
                label, stop = label_at(i, j, start, size), start + 1
                beyond = ordered[j] if label != UNSETTLED else stop
                probe = guess = max(stop, last_in_the_lead(i, j, label, start)) if stop < beyond else stop
                while stop < beyond:
                    if label_at(i, j, probe, size) == label:
                        stop = probe + 1
                    else:
                        beyond = probe
                    # The guess is nearly always right, which the place after it confirms.
                    probe = stop if probe == guess else (stop + beyond) // 2
                if label != classes[i]:
                    found.append((i, start, stop, label))
                start = stop
    return as_array(found)
