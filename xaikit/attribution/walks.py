"""Permutation SHAP: walk from each background row to the explained row, one feature a step, and credit each step.

shap's PermutationExplainer gives all background rows the same orders, and calls the model on every step. Here each
background row has its own orders, so their errors average out, and a model's structure spares most of the work.
"""

from collections.abc import Callable, Iterator

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.model import Model
from xaikit.structure import Linear, Trees

# (model, rows, background, an order per background row) -> each step's gain, as rows x background x steps x classes
Walk = Callable[[Model, FloatArray, FloatArray, IntArray], FloatArray]

# Values held at once.
CELLS = 2_000_000


def permutation_values(
    walk: Walk, model: Model, background: FloatArray, n_pairs: int, seed: int, Z: FloatArray
) -> FloatArray:
    """Rows x features x classes, from `n_pairs` orders per background row, each walked both ways."""
    (b, d), rng = background.shape, np.random.default_rng(seed)
    values = np.zeros((*Z.shape, len(model.classes)))
    step = max(1, CELLS // (b * values[0].size))
    for forward in _orders(n_pairs, b, d, rng):
        for order in (forward, forward[:, ::-1]):
            by_feature = (np.arange(b)[:, None] * d + order.argsort(axis=1)).ravel()
            for start in range(0, len(Z), step):
                gains = walk(model, Z[start : start + step], background, order)
                gains = gains.reshape(len(gains), b * d, -1).take(by_feature, axis=1).reshape(gains.shape)
                values[start : start + step] += gains.sum(axis=1)
    return values / (2 * n_pairs * b)


def _orders(count: int, b: int, d: int, rng: np.random.Generator) -> Iterator[IntArray]:
    """Random orders and their rotations, which spread each feature's places evenly and so lower the error."""
    most = d if d <= 8 else 4  # few features can each take every place; among many, close rotations are too alike
    for done in range(0, count, most):
        drawn, turns = rng.permuted(np.tile(np.arange(d), (b, 1)), axis=1), min(most, count - done)
        for turn in range(turns):
            yield np.roll(drawn, turn * d // turns, axis=1)


def has_quick_walk(model: Model) -> bool:
    structure = model.structure
    return structure is not None and structure.link is not None and isinstance(structure.form, Linear | Trees)


def walk_estimator(model: Model, Z: FloatArray, background: FloatArray, order: IntArray) -> FloatArray:
    """Asks the estimator, but only about the steps that change a value."""
    (b, d), place, start = background.shape, order.argsort(axis=1), model.probabilities(background)
    differs = (Z[:, None] != background) & ~(np.isnan(Z)[:, None] & np.isnan(background))
    row, origin, step = np.nonzero(np.take_along_axis(differs, order[None], axis=2))
    after, batch = np.empty((len(row), start.shape[1])), max(1, CELLS // d)
    for part in (slice(i, i + batch) for i in range(0, len(row), batch)):
        moved = place[origin[part]] <= step[part, None]
        after[part] = model.probabilities(np.where(moved, Z[row[part]], background[origin[part]]))
    first = np.diff(row * b + origin, prepend=-1) != 0
    gains = np.zeros((len(Z), b, d, start.shape[1]))
    gains[row, origin, step] = after - np.where(first[:, None], start[origin], np.roll(after, 1, axis=0))
    return gains


def walk_structure(model: Model, Z: FloatArray, background: FloatArray, order: IntArray) -> FloatArray:
    """The same gains. In a linear model or trees, a step's change of the scores is cheaper than the scores."""
    structure = model.structure
    assert structure is not None and isinstance(structure.form, Linear | Trees)
    (C, known), B = structure.coded(Z), structure.coded(background)[0]
    if isinstance(form := structure.form, Trees):
        from xaikit.attribution.tree_walk import tree_changes

        changes = tree_changes(form, C, B, np.ascontiguousarray(order.argsort(axis=1)))
    else:
        changes = _linear_changes(form, C, B, order)
    outputs = changes.cumsum(axis=3)
    if structure.link == "softmax":
        outputs = np.exp(outputs - outputs.max(axis=0))
        outputs /= outputs.sum(axis=0)
    gains = np.moveaxis(np.diff(outputs, axis=3), 0, 3)
    if not known.all():
        gains[~known] = walk_estimator(model, Z[~known], background, order)
    return gains


def _linear_changes(form: Linear, C: FloatArray, B: FloatArray, order: IntArray) -> FloatArray:
    """Classes x rows x background rows x (the background row's scores, then each step's change)."""
    own, other = form.row_effects(C), form.row_effects(B)
    changes = np.empty((len(form.bias), len(C), len(B), C.shape[1] + 1))
    changes[..., 0] = form.outputs(B).T[:, None]
    changes[..., 1:] = own[:, :, order] - np.take_along_axis(other, order[None], axis=2)[:, None]
    return changes
