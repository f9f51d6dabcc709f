"""A text file as numbered rows of text cells."""

import csv
import glob
import io
import re
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from xaikit.tables.limits import check_size

Row = tuple[int, list[str]]  # the line or sheet row, counted from 1, and its cells

CELL_BREAK = "\r"  # between the cells of a column that is held as one text. Line ends in a cell are read as \n

_SNIFFED_LINES = 200
_DECIMAL_COMMA = re.compile(r"(?:^|(?<=[;\t|]))[-+\d.\s]*\d,\d+(?:[eE][-+]?\d+)? *(?=[;\t|]|$)")


def option(name: str) -> str:
    """An option as Python and the command line spell it."""
    return f"{name} (--{name.replace('_', '-')})"


def read_text(path: Path, encoding: str | None) -> str:
    try:
        text = path.read_text(encoding=encoding or "utf-8").removeprefix("\ufeff")
    except LookupError:
        raise ValueError(f"Unknown encoding {encoding!r}. Common ones are utf-8, cp1252 and utf-16.") from None
    except UnicodeError:
        raise ValueError(
            f"{path.name} is not {encoding or 'UTF-8'} text. Name its encoding with {option('encoding')}: Excel on "
            "Windows writes cp1252 in western Europe and the Americas, and utf-16 as 'Unicode Text'."
        ) from None
    check_size(text.count("\n") - 1, 1)
    return text


def sniff_separator(text: str, skip_rows: int) -> str:
    import duckdb

    lines = (match[0].rstrip("\n") for match in islice(re.finditer(r".*\n?", text), skip_rows, None))
    sample = list(islice(filter(str.strip, lines), _SNIFFED_LINES))
    check_size(0, max((line.count(mark) for line in sample[:1] for mark in ",;\t|"), default=0) // 2)
    if "".join(sample).count('"') % 2:  # don't end the sample inside a quoted cell of several lines
        sample = sample[: max(i for i, line in enumerate(sample) if line.count('"') % 2)] or sample
    # DuckDB would take the decimal commas of 1,5;2,5 for separators, and the header for a title.
    sample = [_DECIMAL_COMMA.sub("0", line) if re.search(r"[;\t|]", line) else line for line in sample]
    with tempfile.TemporaryDirectory() as folder, duckdb.connect() as connection:
        file = Path(folder, "sample.csv")
        file.write_text("\n".join(sample) + "\n", encoding="utf-8")
        query = "SELECT Delimiter FROM sniff_csv(?, all_varchar=true, comment='', null_padding=true)"
        try:
            return connection.execute(query, [glob.escape(str(file))]).fetchall()[0][0]
        except duckdb.Error:
            raise ValueError(f"Can't tell what separates the columns. Name it with {option('sep')}.") from None


def text_rows(text: str, sep: str, skip_rows: int) -> Iterator[Row]:
    # Over bytes, since a StringIO takes four for each character.
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), encoding="utf-8")
    reader = csv.reader(islice(lines, skip_rows, None), delimiter=sep, skipinitialspace=True, strict=True)
    start = skip_rows + 1
    try:
        for cells in reader:
            yield start, cells
            start = skip_rows + reader.line_num + 1
    except csv.Error as error:
        raise ValueError(
            f'Line {start} has a stray or unclosed quote ({error}). Write a quote inside a quoted cell as "", '
            f"or name the separator with {option('sep')} if it is not {sep!r}."
        ) from None
