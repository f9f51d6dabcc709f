"""The two scores, and the sets of features that they are asked of."""

from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, IntArray
from xaikit.checks import listing
from xaikit.labels import locate
from xaikit.schema import Schema

Score = Literal["necessity", "sufficiency"]
SCORES: tuple[Score, Score] = ("necessity", "sufficiency")
# Rows x features built for one call of the model.
CHUNK_CELLS = 1_000_000


class Sets(NamedTuple):
    """Column s of row i is about the features `masks[chosen[i, s]]`."""

    masks: BoolArray
    chosen: IntArray

    def of_rows(self, kept: BoolArray | slice) -> Sets:
        return Sets(self.masks, self.chosen[kept])


def shared_sets(masks: BoolArray, n_rows: int) -> Sets:
    return Sets(masks, np.broadcast_to(np.arange(len(masks)), (n_rows, len(masks))))


def own_sets(masks: BoolArray) -> Sets:
    """From rows x sets x features. Equal sets become one, so that they are scored once."""
    flat = masks.reshape(-1, masks.shape[2])
    packed = np.ascontiguousarray(np.packbits(flat, axis=1))
    _, first, chosen = np.unique(packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True)
    return Sets(flat[first], chosen.reshape(masks.shape[:2]))


def read_sets(sets: Mapping[Hashable, Any], schema: Schema, index: pd.Index) -> Sets:
    """Each set is a list of features, or a table of rows x features that is True for each row's own members."""
    if not isinstance(sets, Mapping) or not sets:
        raise ValueError("sets must map a name to each set, such as {'size': ['radius', 'area']}.")
    masks = np.zeros((len(index), len(sets), len(schema)), dtype=bool)
    for s, (name, members) in enumerate(sets.items()):
        if isinstance(members, pd.DataFrame):
            if not all(map(pd.api.types.is_bool_dtype, members.dtypes)):
                raise ValueError(f"The table of set {name!r} must hold True and False.")
            found = locate(index, members.index, f"The table of set {name!r}")
            if (found < 0).any():
                raise ValueError(f"The table of set {name!r} lacks the rows {listing(index[found < 0])}.")
            masks[:, s, [schema.position(feature) for feature in members]] = members.to_numpy(dtype=bool)[found]
            continue
        members = list(members) if isinstance(members, Iterable) and not isinstance(members, str) else [members]
        if not members:
            raise ValueError(f"The set {name!r} has no features.")
        masks[:, s, [schema.position(feature) for feature in members]] = True
    return own_sets(masks)
