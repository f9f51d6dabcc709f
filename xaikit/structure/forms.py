"""The three shapes of model that we can reason about, as arrays over the raw features.

All of them read coded rows (see `Structure.coded`), where a listed feature holds a position and any other its number.
"""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray


class Linear(NamedTuple):
    """`bias` plus one effect per feature. Its outputs are class scores, or the first layer of a network."""

    bias: FloatArray  # outputs
    slopes: FloatArray  # features x outputs; zero for a listed feature
    missing: FloatArray  # features x outputs: the effect of a missing value, NaN if the model refuses one
    tables: dict[int, FloatArray]  # per listed feature, positions x outputs

    def effects(self, j: int, values: FloatArray) -> FloatArray:
        """Values x outputs: what feature `j` adds at each of its coded `values`."""
        absent = np.isnan(values)
        values = np.where(absent, 0, values)
        effects = self.tables[j][values.astype(np.intp)] if j in self.tables else np.outer(values, self.slopes[j])
        effects[absent] = self.missing[j]
        return effects

    def row_effects(self, C: FloatArray) -> FloatArray:
        """Outputs x rows x features: `effects` of every cell."""
        effects = np.multiply(C, self.slopes.T[:, None], order="C")
        for j in {*self.tables, *np.flatnonzero(np.isnan(C).any(axis=0)).tolist()}:
            effects[:, :, j] = self.effects(j, C[:, j]).T
        return effects

    def outputs(self, C: FloatArray) -> FloatArray:
        if not self.tables and not np.isnan(C.min(initial=0)):
            return (self.slopes.T @ C.T + self.bias[:, None]).T  # NumPy is slow along an axis as short as the classes
        absent = np.isnan(C)
        C = np.where(absent, 0, C)
        outputs = C @ self.slopes + self.bias
        for j, table in self.tables.items():
            outputs += np.where(absent[:, j, None], 0, table[C[:, j].astype(np.intp)])
        for j in np.flatnonzero(absent.any(axis=0)).tolist():
            outputs[absent[:, j]] += self.missing[j]
        return outputs


class Network(NamedTuple):
    """`first`, then for each of `layers` a ReLU and an affine map (weights of inputs x outputs, bias)."""

    first: Linear
    layers: tuple[tuple[FloatArray, FloatArray], ...]

    def outputs(self, C: FloatArray) -> FloatArray:
        values = self.first.outputs(C)
        for weights, bias in self.layers:
            values = np.maximum(values, 0) @ weights + bias
        return values


class Trees(NamedTuple):
    """`bias` plus one leaf's `value` per tree. All nodes share the arrays; `walk.goes_left` reads a split."""

    bias: FloatArray  # classes
    roots: IntArray
    feature: IntArray  # -1 at a leaf
    threshold: FloatArray  # a number goes left if it is at most this, exactly as in the native model
    missing_left: BoolArray
    mask: IntArray  # for a split on a listed feature, its row of `masks`; else -1
    masks: np.ndarray  # masks x bytes, with a bit per position, lowest first: whether it goes left
    left: IntArray
    right: IntArray
    value: FloatArray  # nodes x classes

    def outputs(self, C: FloatArray) -> FloatArray:
        from xaikit.structure.walk import BLOCK, add_leaves

        scores = np.tile(self.bias, (len(C), 1))
        add_leaves(self, np.require(C, requirements=["C", "W"]), scores, np.empty((2, min(len(C), BLOCK)), np.uint64))
        return scores
