"""What the reference rows show of the values that a feature takes."""

from functools import partial

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, sorted_present, sorted_quantiles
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


def recorded_decimals(model: Model) -> dict[int, int]:
    """The decimals of each continuous feature that is recorded with few, as an amount is in cents.

    A finer value would be rounded when it is entered, which can undo a plan.
    """
    found = {}
    for j, (feature, sample) in enumerate(zip(model.schema, model.sampled_columns, strict=True)):
        if feature.kind != "continuous" or model.encoding.whole[j]:
            continue
        values = sample[np.diff(sample, prepend=-np.inf) > 0]
        finer = partial(_count_finer, single=model.encoding.single[j])
        for decimals in range(_MOST_DECIMALS + 1):
            # One value may be finer: the mean that fills the gaps. Most columns fail on a few values.
            if finer(values[-_FEW_VALUES:], decimals) <= 1 and (count := finer(values, decimals)) <= 1:
                # Whole numbers are continuous only if the user says so.
                if (decimals or count) and np.count_nonzero(np.diff(values.round(decimals))) >= _FEW_VALUES:
                    found[j] = decimals
                break
    return found


def _count_finer(values: FloatArray, decimals: int, single: bool) -> int:
    """Sums of cents are a few bits off, and so is any float32."""
    tolerance = 1e-5 * 10.0**-decimals + single * np.finfo(np.float32).eps * np.abs(values)
    return int(np.count_nonzero(np.abs(values.round(decimals) - values) > tolerance))
