"""Reading a table as people save it. Nothing is dropped or retyped without a note."""

import glob
from collections.abc import Collection
from pathlib import Path

import pandas as pd

from xaikit.checks import one_of, whole_number
from xaikit.files import PathLike, existing_file
from xaikit.tables.columns import ColumnReader
from xaikit.tables.layout import grid
from xaikit.tables.limits import MAX_BYTES, check_size
from xaikit.tables.rows import option, read_text, sniff_separator, text_rows
from xaikit.tables.workbooks import sheet_rows

_EXCEL = (".xlsx", ".xlsm")
_PARQUET = (".parquet", ".pq")
_UNREADABLE = (".xls", ".xlsb", ".ods", ".numbers", ".json", ".zip", ".gz", ".feather", ".pkl", ".sav", ".dta")


def read_table(
    path: PathLike,
    *,
    sep: str | None = None,
    decimal: str | None = None,
    skip_rows: int | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    missing: Collection[str] = (),
    text: Collection[str] = (),
) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file. `attrs["assumptions"]` of the result says what was decided.

    The separator `sep`, the `decimal` mark and the number of lines above the header, `skip_rows`, are found unless
    given. `encoding` is UTF-8 unless given. `missing` lists cells that mean "no value", and `text` the columns that
    may mix numbers with words. A file that can be read in two ways raises a ValueError that names the option.
    """
    path = existing_file(path, "table")
    suffix = path.suffix.lower()
    one_of("decimal mark", decimal, (None, ".", ","))
    skipped = 0 if skip_rows is None else whole_number("skip_rows", skip_rows, 0)
    if suffix in _UNREADABLE:
        raise ValueError(f"Can't read {suffix} files. Save {path.name} as CSV, .xlsx or Parquet.")
    notes: list[str] = []
    if suffix in _PARQUET:
        table = _read_parquet(path, notes)
    else:
        if path.stat().st_size > MAX_BYTES:
            raise ValueError(f"{path.name} has more than {MAX_BYTES:,} bytes, which is the limit. Use a sample.")
        if suffix in _EXCEL:
            rows = sheet_rows(path, sheet, skipped, decimal or ".", notes)
        else:
            content = read_text(path, encoding)
            sep = sniff_separator(content, skipped) if sep is None else _separator(sep)
            rows = text_rows(content, sep, skipped)
        try:
            names, cells, lines = grid(rows, skip_rows is not None, notes)
        except ValueError as error:  # the cause may be a choice made on the way, such as the sheet
            raise ValueError(" ".join([str(error), *notes])) from None
        # Where commas can't be decimal marks without quotes, a point is one.
        usual_mark = "." if sep == "," or suffix in _EXCEL else None
        table = ColumnReader(decimal, usual_mark, _texts(missing), _texts(text), notes).read(names, cells, lines)
    table.attrs["assumptions"] = tuple(notes)
    return table


def _texts(values: Collection[str]) -> set[str]:
    return {values} if isinstance(values, str) else set(map(str, values))


def _separator(sep: str) -> str:
    sep = "\t" if sep in (r"\t", "tab") else sep
    if not isinstance(sep, str) or len(sep) != 1 or sep in '"\r\n':
        raise ValueError(f"{option('sep')} must be one character or 'tab', not {sep!r}.")
    return sep


def _read_parquet(path: Path, notes: list[str]) -> pd.DataFrame:
    import duckdb

    with duckdb.connect() as connection:
        try:
            relation = connection.read_parquet(glob.escape(str(path.absolute())), hive_partitioning=False)
            check_size(*relation.shape)
            table = relation.df()
            for k, (name, kind) in enumerate(zip(table, relation.types, strict=True)):
                if kind.id == "decimal" and table[name].abs().max() >= 2**53:  # DuckDB makes floats of them
                    table[name] = relation.project(f"#{k + 1}::VARCHAR").df().iloc[:, 0]
                    notes.append(f"Column {name!r} was kept as text, since its numbers would lose digits.")
        except duckdb.Error as error:
            raise ValueError(f"{path.name} is not a readable Parquet file: {str(error).splitlines()[0]}") from None
    if table.empty:
        raise ValueError("The table is empty: it has a header but no rows.")
    return table
