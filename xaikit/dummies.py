"""Finding undeclared dummies: 0/1 columns that share the start of their name and are never set together."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

_SEPARATOR = re.compile(r"(?<=.)[_=.:]", re.DOTALL)


class _Run(NamedTuple):
    columns: list[str]
    complete: bool  # whether every row sets one of them


def dummy_rules(X: pd.DataFrame, binary: list[Hashable]) -> Iterator[str]:
    """A rule for each set of dummies among the `binary` columns."""
    groups = defaultdict(list)
    for name in binary:
        if isinstance(name, str) and "`" not in name:
            for separator in _SEPARATOR.finditer(name):
                groups[name[: separator.start()]].append(name)
    taken: set[str] = set()
    for prefix in sorted(groups, key=len):  # shortest first, since a level may have a separator in it
        if len(groups[prefix]) > 1 and taken.isdisjoint(groups[prefix]):
            for columns, complete in _sets_among(X, prefix, groups[prefix]):
                taken.update(columns)
                yield " + ".join(f"`{column}`" for column in columns) + (" == 1" if complete else " <= 1")


def _sets_among(X: pd.DataFrame, prefix: str, columns: list[str]) -> list[_Run]:
    """All the columns, unless they mix several sets, as the dummies of loan and of loan_type do."""
    if len(runs := _exclusive_runs(X, columns)) == 1:
        return runs
    # Rare flags may exclude each other by chance, but not so that they cover every row.
    found = [run for run in runs if run.complete and len(run.columns) > 1]
    taken = {column for run in found for column in run.columns}
    # What has a further separator gets its turn under a longer prefix.
    rest = [column for column in columns if column not in taken and not _SEPARATOR.search(column, len(prefix) + 1)]
    return found + runs if len(rest) > 1 and len(runs := _exclusive_runs(X, rest)) == 1 else found


def _exclusive_runs(X: pd.DataFrame, columns: list[str]) -> list[_Run]:
    """The columns in their order, cut wherever one is set together with an earlier one of its run."""
    runs, start, covered = [], 0, np.zeros(len(X), dtype=bool)
    for k, column in enumerate(columns):
        is_set = X[column].to_numpy(dtype=float, na_value=np.nan) == 1
        if (covered & is_set).any():
            runs.append(_Run(columns[start:k], bool(covered.all())))
            start, covered[:] = k, False
        covered |= is_set
    return [*runs, _Run(columns[start:], bool(covered.all()))]
