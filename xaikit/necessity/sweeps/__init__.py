"""The class of a row along each of its features, read from the model's structure."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.model import Model
from xaikit.necessity.runs import Runs, Values
from xaikit.necessity.sweeps.linear import linear_sweep
from xaikit.necessity.sweeps.shared import Axes
from xaikit.necessity.sweeps.trees import tree_sweep
from xaikit.structure import Linear, Structure, Trees


def can_sweep(model: Model, rows: FloatArray) -> BoolArray:
    """Which rows the structure can answer for."""
    structure = model.structure
    if structure is None or not isinstance(structure.form, Linear | Trees):
        return np.zeros(len(rows), dtype=bool)
    return structure.coded(rows)[1]


def sweep_for(structure: Structure, values: Values) -> Callable[[FloatArray, IntArray], Runs]:
    """A function from rows and their classes to the runs of `values` that change the class or are too close to call."""
    code, spans = values.value, enumerate(pairwise(values.offsets))
    if structure.listed:
        code = np.concatenate([structure.code(j, values.value[start:stop]) for j, (start, stop) in spans])
    ordered = values.offsets[1:] - np.isnan(values.value[values.offsets[1:] - 1])
    ordered[list(structure.listed)] = values.offsets[list(structure.listed)]
    axes, form = Axes(code, values.offsets, ordered), structure.form
    if isinstance(form, Linear):
        return linear_sweep(structure, form, axes)
    assert isinstance(form, Trees)
    return tree_sweep(structure, form, axes)
