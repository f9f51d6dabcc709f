"""Behind a step of the user's own we can't tell which column an encoder reads, so we watch what reaches it."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pandas as pd

from xaikit.checks import plain
from xaikit.datasets.inspection import encoders, key
from xaikit.tables.columns import MISSING_WORDS


@contextmanager
def refusing_misspelt_levels(estimator: Any) -> Iterator[bool]:
    """Fails if an encoder gets one of its levels only in another spelling. Yields whether any is watched."""
    watched: list[tuple[Any, list[set[Any]]]] = [
        (encoder, [set() for _ in encoder.categories_]) for encoder in encoders(estimator)
    ]
    for encoder, seen in watched:
        encoder.transform = partial(_noting_transform, encoder, seen)
    try:
        yield bool(watched)
    finally:  # the encoder's own error for such a level names no cause
        for encoder, _ in watched:
            del encoder.transform
        for encoder, seen in watched:
            for levels, values in zip(encoder.categories_, seen, strict=True):
                _check(type(encoder).__name__, pd.Index(levels), values)


def _noting_transform(encoder: Any, seen: list[set[Any]], X: Any) -> Any:
    for (_, column), values in zip(pd.DataFrame(X).items(), seen, strict=True):
        values.update(column.dropna().unique())
    return type(encoder).transform(encoder, X)


def _check(encoder: str, levels: pd.Index, values: set[Any]) -> None:
    unmet = {key(level): level for level in levels.dropna() if level not in values}
    for value in sorted(values - set(levels), key=str):
        if key(value) in unmet or (levels.hasnans and key(value).lower() in MISSING_WORDS):
            level = plain(unmet.get(key(value), float("nan")))
            raise ValueError(
                f"The model's {encoder} knows the level {level!r}, but gets {plain(value)!r} from this table. "
                "Pass a DataFrame with the dtypes and spellings that the model was fitted on."
            )
