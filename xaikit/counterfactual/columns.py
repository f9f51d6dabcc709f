"""What the reference rows show of the values that a feature takes."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray, sorted_present, sorted_quantiles
from xaikit.model import Model

_FEW_VALUES, _ROWS_PER_VALUE = 20, 20
_MOST_DECIMALS = 6


def without_spike(column: FloatArray) -> FloatArray:
    """A sorted column without a value that fills its middle half, as 0 does in many amounts, unless it has no other."""
    low, high = sorted_quantiles(column, [0.25, 0.75])
    return column[column != low] if low == high and column[0] < column[-1] else column


def robust_spread(columns: list[FloatArray]) -> FloatArray:
    """Per sorted column, 10 interquartile ranges: a wider range is due to a few rows. Infinite if quartiles meet."""
    low, high = np.transpose([sorted_quantiles(without_spike(column), [0.25, 0.75]) for column in columns])
    return np.where(high > low, 10 * (high - low), np.inf)


def few_values(model: Model) -> dict[int, FloatArray]:
    """The values of each continuous feature that keeps to a few, such as a scaled flag or a rating in half stars.

    A value between them would be no advice. Bounds that are not among them say that the user knows of others.
    """
    found = {}
    for j, (feature, sample) in enumerate(zip(model.schema, model.sampled_columns, strict=True)):
        if feature.kind != "continuous" or model.encoding.whole[j] or not _keeps_to_few(sample):
            continue
        values = sorted_present(pd.unique(model.encoded_reference[:, j]))
        if len(values) <= _FEW_VALUES and np.isin(feature.limits, values).all():
            found[j] = values
    return found


def _keeps_to_few(column: FloatArray) -> bool:
    """Of a sorted column. A value that only one row has suggests that new rows will bring others."""
    if not 0 < np.count_nonzero(steps := column[1:] > column[:-1]) < min(_FEW_VALUES, len(column) // _ROWS_PER_VALUE):
        return False
    return bool(np.diff([-1, *np.flatnonzero(steps), len(steps)]).min() > 1)


class Precision(NamedTuple):
    """The decimals that a column is recorded with. A finer value would be rounded on entry, which can undo a plan."""

    decimals: int
    single: bool  # whether the column holds float32

    @property
    def step(self) -> float:
        return 10.0**-self.decimals

    def round(self, values: FloatArray) -> FloatArray:
        rounded = values.round(self.decimals) + 0.0  # no -0.0
        return rounded.astype(np.float32).astype(float) if self.single else rounded

    def finer(self, values: FloatArray) -> BoolArray:
        """Sums of cents are a few bits off, and so is any float32."""
        tolerance = 1e-5 * self.step + np.finfo(np.float32 if self.single else float).eps * np.abs(values)
        return np.asarray(np.abs(values.round(self.decimals) - values) > tolerance)

    def around(self, cuts: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The nearest values up to and above each cut, if the dtype can tell them apart."""
        down, near, up = self.round(cuts.round(self.decimals) + self.step * np.array([[-1], [0], [1]]))
        return np.where(near <= cuts, near, down), np.where(near > cuts, near, up)

    def within(self, low: float, high: float) -> FloatArray:
        """The least and greatest value between two bounds; the bounds, if they leave none."""
        ends = np.clip([low, high], -1e15, 1e15)
        below, above = self.around(ends)
        inner = np.where(self.finer(ends), [above[0], below[1]], [low, high])
        return inner if inner[0] <= inner[1] else np.array([low, high])


def recorded_precisions(model: Model) -> dict[int, Precision]:
    """Of each continuous feature that is recorded with few decimals, as an amount is in cents."""
    found = {}
    for j, (feature, sample) in enumerate(zip(model.schema, model.sampled_columns, strict=True)):
        if feature.kind != "continuous" or model.encoding.whole[j]:
            continue
        values = sample[np.diff(sample, prepend=-np.inf) > 0]
        for precision in (Precision(decimals, model.encoding.single[j]) for decimals in range(_MOST_DECIMALS + 1)):
            # One value may be finer: the mean that fills the gaps. Most columns fail on a few values.
            if precision.finer(values[-_FEW_VALUES:]).sum() <= 1 and (count := precision.finer(values).sum()) <= 1:
                many = np.count_nonzero(np.diff(precision.round(values))) >= _FEW_VALUES
                if many and (precision.decimals or count):  # whole numbers are continuous only if the user says so
                    found[j] = precision
                break
    return found
