"""Finding undeclared dummies: flags that are never set together, and are named alike or stand side by side."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, IntArray

_SEPARATOR = re.compile(r"(?<=.)[_=.:]", re.DOTALL)
# Independent flags that should meet in so many rows meet in none once in 20,000 tables.
_EXPECTED_MEETINGS = 10
# These start the names of unrelated flags, so sharing one is no sign of a common source.
_FLAG_WORDS = frozenset({"can", "flag", "had", "has", "is", "was"})
_FEW_ROWS = 40  # in a shorter table, columns can look like dummies by chance
_MOST_SCALED = 300  # a longer sum of scaled terms would nest too deeply to parse


class _Flags(NamedTuple):
    table: pd.DataFrame
    values: dict[str, tuple[float, float]]  # per flag, unset and set

    def is_set(self, column: str, rows: int | None = None) -> BoolArray:
        return self.table[column].iloc[:rows].to_numpy(dtype=float, na_value=np.nan) == self.values[column][1]

    def unscaled(self, column: str) -> str:
        """What is 1 if the flag is set, and else 0."""
        low, high = self.values[column]
        return f"(`{column}` {-low:+.10g}) / {high - low:.10g}"


class _Set(NamedTuple):
    """Columns that are never set together."""

    columns: list[str]
    rows: IntArray  # those that set one


def dummy_rules(X: pd.DataFrame, two_valued: Mapping[Hashable, tuple[float, float]]) -> Iterator[str]:
    """A rule for each set of dummies among the columns that hold only the two given values."""
    long = len(X) >= _FEW_ROWS
    quotable = {name: own for name, own in two_valued.items() if isinstance(name, str) and "`" not in name}
    flags = _Flags(X, {name: own for name, own in quotable.items() if long or own == (0, 1)})
    sets = list(_named_sets(flags))
    if long:
        sets += _adjacent_sets(flags, flags.values.keys() - {column for own in sets for column in own.columns})
    for columns, rows in sets:
        complete = len(rows) == len(X)
        if all(flags.values[column] == (0, 1) for column in columns):
            yield " + ".join(f"`{column}`" for column in columns) + (" == 1" if complete else " <= 1")
        elif len(columns) <= _MOST_SCALED:  # with room for a query whose values were rounded
            yield "0.99 <= " * complete + " + ".join(map(flags.unscaled, columns)) + " <= 1.01"


def _named_sets(flags: _Flags) -> Iterator[_Set]:
    groups = defaultdict(list)
    for name in flags.values:
        for separator in _SEPARATOR.finditer(name):
            groups[name[: separator.start()]].append(name)
    taken: set[str] = set()
    for prefix in sorted(groups, key=len):  # shortest first, since a level may have a separator in it
        if len(columns := groups[prefix]) > 1 and taken.isdisjoint(columns):
            whole = _exclusive(flags, columns) if _names_a_source(flags, prefix, columns) else None
            for found in [whole] if whole else _sets_among(flags, prefix, columns):
                taken.update(found.columns)
                yield found


def _names_a_source(flags: _Flags, prefix: str, columns: list[str]) -> bool:
    """A ColumnTransformer starts every name in the table with its step's, as in remainder__age."""
    start = prefix.removesuffix("_") + "__"
    transformed = start == "remainder__" or all("__" in str(name) for name in flags.table)
    of_step = transformed and all(column.startswith(start) for column in columns)
    return not of_step and prefix.rpartition("__")[2].lower() not in _FLAG_WORDS


def _adjacent_sets(flags: _Flags, columns: set[str]) -> Iterator[_Set]:
    """Where names tell nothing, as in an array, an encoder has left each source's dummies side by side."""
    stretches: list[list[str]] = []
    before = None
    for column in flags.table.columns if len(columns) > 1 else ():
        head = flags.is_set(column, 1000) if column in columns else None
        if head is not None:
            if before is None or (before & head).any():  # which spares common flags a pass over all rows
                stretches.append([])
            stretches[-1].append(column)
        before = head
    for stretch in (stretch for stretch in stretches if len(stretch) > 1):
        parts = [_Set([column], np.flatnonzero(flags.is_set(column))) for column in stretch]
        yield from _runs_without_strays(parts, len(flags.table))


def _runs_without_strays(parts: list[_Set], n_rows: int) -> Iterator[_Set]:
    """A rare flag at either end of a run may miss the others by chance, unless it fills the rows that they leave."""
    while parts:
        counts = np.array([len(parts[k].rows) for k in next(_runs(enumerate(parts), n_rows))])
        sure = np.flatnonzero((counts * (counts.sum() - counts) >= 3 * n_rows) | (counts.sum() == n_rows))
        if len(sure) and sure[0] == 0 and _no_chance(counts[: sure[-1] + 1], n_rows):
            run, parts = parts[: sure[-1] + 1], parts[sure[-1] + 1 :]
            yield _Set([part.columns[0] for part in run], np.concatenate([part.rows for part in run]))
        else:  # without its first flags, the run may go further
            parts = parts[max([1, *sure[:1]]) :]


def _exclusive(flags: _Flags, columns: list[str]) -> _Set | None:
    covered = np.zeros(len(flags.table), dtype=bool)
    for is_set in map(flags.is_set, columns):
        if (covered & is_set).any():
            return None
        covered |= is_set
    return _Set(columns, np.flatnonzero(covered))


def _sets_among(flags: _Flags, prefix: str, columns: list[str]) -> Iterator[_Set]:
    """Where a prefix mixes dummies with others, as those of loan do with those of loan_type.

    The columns of a longer prefix stay together as one part. A part that joins no others gets its own turn later.
    """
    by_start, n_rows = defaultdict(list), len(flags.table)
    for column in columns:
        separator = _SEPARATOR.search(column, len(prefix) + 1)
        by_start[column[: separator.end()] if separator else column].append(column)
    parts = [part for own in by_start.values() if (part := _exclusive(flags, own))]
    free = dict(enumerate(parts))
    # Sorted columns have those of a longer prefix in their midst, so the single columns are also tried as neighbours.
    singles = {k: part for k, part in free.items() if len(part.columns) == 1}
    # A longer prefix may have a single dummy too.
    plain = {k: part for k, part in singles.items() if part.columns[0] in by_start}
    alone = [list(singles), list(plain)] if len(parts) == len(by_start) else []
    runs = [run for some in (free, singles, plain) for run in _runs(some.items(), n_rows)]
    # Such a dummy cuts a run in two. Skipping many columns, though, would pick out flags that miss by chance.
    if 2 * len(around := next(_runs(singles.items(), n_rows, skip=True))) > len(singles):
        runs.append(around)
    for run in sorted(runs, key=lambda run: -sum(len(parts[k].rows) for k in run)):
        counts = np.array([len(parts[k].rows) for k in run if k in free])
        # Without the dummies of the longer prefixes, a run of all single columns would have had its rule.
        named = np.count_nonzero(counts) > 1 and run in alone and _names_a_source(flags, prefix, columns)
        if not named and not _no_chance(counts, n_rows):
            continue
        members, covered = set(), np.zeros(n_rows, dtype=bool)
        for k in [*run, *free]:
            if k in free and not covered[parts[k].rows].any():
                covered[parts[k].rows] = True
                members.update(free.pop(k).columns)
        yield _Set([column for column in columns if column in members], np.flatnonzero(covered))


def _no_chance(counts: IntArray, n_rows: int) -> bool:
    """Whether columns that are set in so many rows, and never together, can't be independent flags."""
    complete = np.count_nonzero(counts) > 1 and counts.sum() == n_rows
    return bool(complete or counts.sum() ** 2 - counts @ counts >= 2 * _EXPECTED_MEETINGS * n_rows)


def _runs(parts: Iterable[tuple[int, _Set]], n_rows: int, skip: bool = False) -> Iterator[list[int]]:
    """The parts in their order, cut wherever one meets an earlier one of its run; or with `skip`, without that one."""
    run: list[int] = []
    covered = np.zeros(n_rows, dtype=bool)
    for k, part in parts:
        if covered[part.rows].any():
            if skip:
                continue
            yield run
            run, covered[:] = [], False
        run.append(k)
        covered[part.rows] = True
    yield run
