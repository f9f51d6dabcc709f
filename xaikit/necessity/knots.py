"""Knots: a few values per feature that stand for all of them, in a model that can be swept.

Between two knots, trees change nothing, and a linear model changes only rows whose class differs at the two.
"""

import numpy as np
import pandas as pd

from xaikit.model import Model
from xaikit.necessity.runs import Values, values_in
from xaikit.structure import Trees


def knots(model: Model, most: int) -> Values:
    """Per feature: its levels; or the greatest value left of each split; or up to `most` quantiles, ends included."""
    structure, encoding, columns = model.structure, model.encoding, []
    assert structure is not None
    for j, (column, (low, high)) in enumerate(zip(model.encoded_reference.T, model.reference_range.T, strict=True)):
        missing = np.isnan(column)
        # An estimator may refuse a missing value or a level that the reference rows don't have.
        if j in structure.listed or missing.all():
            values = pd.unique(column)
        elif isinstance(trees := structure.form, Trees):
            cuts = trees.threshold[trees.feature == j]
            # The last knot lies well past the reference rows, unless that is more than trees can read, in float32.
            end = min(high + 100 * (high - low), encoding.storable[1, j])
            end = end if end < 1e30 else high
            values = encoding.at_most(j, np.append(cuts[(encoding.storable[0, j] <= cuts) & (cuts < end)], end))
        else:
            present = np.concatenate([[low], model.sampled_columns[j], [high]])
            values = present[np.linspace(0, len(present) - 1, min(len(present), most), dtype=int)]
        columns.append(np.unique(np.append(values, [np.nan] * int(missing.any())), return_counts=True))
    return values_in(columns)
