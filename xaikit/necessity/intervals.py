"""Means of scores over rows, with intervals."""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray

# With fewer rows off its least score, a column hasn't shown how high it can go, and the table's highest stands in.
# Likewise 0, with fewer rows off its greatest.
_FEW_ROWS = 5


class Estimate(NamedTuple):
    mean: FloatArray
    low: FloatArray
    high: FloatArray


def class_weights(classes: IntArray) -> FloatArray:
    """Row weights under which every class counts the same."""
    return 1 / np.bincount(classes)[classes]


def estimate(scores: FloatArray, confidence: float, weights: FloatArray | None = None) -> Estimate:
    """The mean of each column of `scores`. NaN, an undefined score, is left out, and one row gives no interval.

    Most local scores are 0 and a few are large, so a t interval would reach below 0 and stop short above. Each bound
    therefore allows for one more row at the column's extreme, and is a quantile of the mean under Dirichlet weights,
    by its beta approximation. On a mixture of zeros and ones this is Clopper and Pearson's interval.
    """
    from scipy.special import betaincinv

    defined = ~np.isnan(scores)
    weight = defined * (1.0 if weights is None else weights[:, None])
    least, most = np.fmin.reduce(scores), np.fmax.reduce(scores)
    unseen_above, unseen_below = (off.sum(axis=0) < _FEW_ROWS for off in (scores > least, scores < most))
    least = least * ~unseen_below
    width = np.where(unseen_above, np.fmax.reduce(most), most) - least
    unit = np.where(defined, scores - least, 0) / np.where(width > 0, width, 1)
    extra, total, weighted = weight.max(axis=0), weight.sum(axis=0), (weight * unit).sum(axis=0)
    bounds = []
    with np.errstate(invalid="ignore", divide="ignore"):
        mean = weighted / total
        for end, level in [(0, (1 - confidence) / 2), (1, (1 + confidence) / 2)]:
            centre = (weighted + extra * end) / (total + extra)
            squares = ((weight * (unit - centre)) ** 2).sum(axis=0) + (extra * (end - centre)) ** 2
            variance = squares / ((total + extra) ** 2 + (weight**2).sum(axis=0) + extra**2)
            size = centre * (1 - centre) / variance - 1
            bound = (np.fmax if end else np.fmin)(betaincinv(centre * size, (1 - centre) * size, level), mean)
            bounds.append(np.where(defined.sum(axis=0) > 1, bound, np.nan))
    return Estimate(*(least + width * part for part in (mean, *bounds)))
