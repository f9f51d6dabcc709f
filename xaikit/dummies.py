"""Finding undeclared dummies: 0/1 columns that share the start of their name and are never set together."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from xaikit.arrays import IntArray

_SEPARATOR = re.compile(r"(?<=.)[_=.:]", re.DOTALL)
# Independent flags that should meet in so many rows meet in none once in 20,000 tables.
_EXPECTED_MEETINGS = 10
# These start the names of unrelated flags, so sharing one is no sign of a common source.
_FLAG_WORDS = frozenset({"can", "flag", "had", "has", "is", "was"})


class _Set(NamedTuple):
    """Columns that are never set together."""

    columns: list[str]
    rows: IntArray  # those that set one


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
            whole = None if prefix.lower() in _FLAG_WORDS else _exclusive(X, groups[prefix])
            for columns, rows in [whole] if whole else _sets_among(X, prefix, groups[prefix]):
                taken.update(columns)
                yield " + ".join(f"`{column}`" for column in columns) + (" == 1" if len(rows) == len(X) else " <= 1")


def _exclusive(X: pd.DataFrame, columns: list[str]) -> _Set | None:
    covered = np.zeros(len(X), dtype=bool)
    for column in columns:
        is_set = X[column].to_numpy(dtype=float, na_value=np.nan) == 1
        if (covered & is_set).any():
            return None
        covered |= is_set
    return _Set(columns, np.flatnonzero(covered))


def _sets_among(X: pd.DataFrame, prefix: str, columns: list[str]) -> Iterator[_Set]:
    """Where a prefix mixes dummies with others, as those of loan do with those of loan_type.

    The columns of a longer prefix stay together as one part. A part that joins no others gets its own turn later.
    """
    by_start = defaultdict(list)
    for column in columns:
        separator = _SEPARATOR.search(column, len(prefix) + 1)
        by_start[column[: separator.end()] if separator else column].append(column)
    parts = [part for own in by_start.values() if (part := _exclusive(X, own))]
    free = dict(enumerate(parts))
    # Sorted columns have those of a longer prefix in their midst, so the single columns are also tried as neighbours.
    singles = {k: part for k, part in free.items() if len(part.columns) == 1}
    # A longer prefix may have a single dummy too.
    plain = {k: part for k, part in singles.items() if part.columns[0] in by_start}
    alone = [list(singles), list(plain)] if len(parts) == len(by_start) else []
    runs = [run for some in (free, singles, plain) for run in _runs(some, len(X))]
    # Such a dummy cuts a run in two. Skipping many columns, though, would pick out flags that miss by chance.
    if 2 * len(around := _runs(singles, len(X), skip=True)[0]) > len(singles):
        runs.append(around)
    for run in sorted(runs, key=lambda run: -sum(len(parts[k].rows) for k in run)):
        counts = np.array([len(parts[k].rows) for k in run if k in free])
        # Without the dummies of the longer prefixes, a run of all single columns would have had its rule.
        named = np.count_nonzero(counts) > 1 and run in alone and prefix.lower() not in _FLAG_WORDS
        if not named and not _no_chance(counts, len(X)):
            continue
        members, covered = set(), np.zeros(len(X), dtype=bool)
        for k in [*run, *free]:
            if k in free and not covered[parts[k].rows].any():
                covered[parts[k].rows] = True
                members.update(free.pop(k).columns)
        yield _Set([column for column in columns if column in members], np.flatnonzero(covered))


def _no_chance(counts: IntArray, n_rows: int) -> bool:
    """Whether columns that are set in so many rows, and never together, can't be independent flags."""
    complete = np.count_nonzero(counts) > 1 and counts.sum() == n_rows
    return bool(complete or counts.sum() ** 2 - counts @ counts >= 2 * _EXPECTED_MEETINGS * n_rows)


def _runs(parts: dict[int, _Set], n_rows: int, skip: bool = False) -> list[list[int]]:
    """The parts in their order, cut wherever one meets an earlier one of its run; or with `skip`, without that one."""
    runs: list[list[int]] = [[]]
    covered = np.zeros(n_rows, dtype=bool)
    for k, part in parts.items():
        if covered[part.rows].any():
            if skip:
                continue
            runs.append([])
            covered[:] = False
        runs[-1].append(k)
        covered[part.rows] = True
    return runs
