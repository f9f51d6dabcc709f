"""Where the table lies among a file's rows: below any title and units, and above any totals."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, compress, islice

import numpy as np

from xaikit.checks import clean, listing
from xaikit.tables.columns import MISSING_WORDS, is_any_number
from xaikit.tables.limits import check_size
from xaikit.tables.rows import CELL_BREAK, Row, option

UNNAMED = "Unnamed: 0"  # what pandas calls a first column without a name
_HEAD_ROWS = 100
_BLOCK_ROWS = 100  # few enough to be gone before Python's collector looks at them
_TOTAL = re.compile(r"((grand )?totals?|sum):?", re.IGNORECASE)


def grid(rows: Iterator[Row], header_first: bool, notes: list[str]) -> tuple[list[str], list[str], np.ndarray]:
    """The names, the cells of each named column as one text, and the line of each row."""
    rows = (row for row in rows if row[1] and (row[1][0].strip() or any(map(str.strip, row[1]))))
    head = list(islice(rows, _HEAD_ROWS))
    if not head:
        raise ValueError("The table is empty: it has no header and no rows.")
    start = 0 if header_first else _find_header(head)
    line, header = head[start]
    if start:
        notes.append(f"The header is in line {line}; what stands above it was skipped as a title.")
    names = _names(line, header, header_first)

    below = head[start + 1 :]
    if _starts_with_units(below):
        notes.append(f"Line {below.pop(0)[0]} was skipped as a row of units, since it has no numbers.")

    columns, lines = _columns(chain(below, rows), len(names), line)
    if len(lines) > 1 and _ends_in_total(columns):
        notes.append(f"Line {lines.pop()} was skipped as a row of totals.")
        columns = [column.rpartition(CELL_BREAK)[0] for column in columns]

    for j in (j for j, name in enumerate(names) if not name):
        filled = re.search(r"[^\s\0]", columns[j])
        if filled and j > 0:
            raise ValueError(_no_name(j, lines[columns[j].count(CELL_BREAK, 0, filled.start())], line))
        names[j] = UNNAMED if filled else ""
    return list(filter(None, names)), list(compress(columns, names)), np.array(lines)


def _columns(body: Iterator[Row], width: int, header_line: int) -> tuple[list[str], list[int]]:
    """One text per column takes a tenth of the memory of one per cell."""
    blocks: list[list[str]] = []
    lines: list[int] = []
    while block := list(islice(body, _BLOCK_ROWS)):
        numbers, rows = zip(*block, strict=True)
        lines += numbers
        check_size(len(lines), width)
        if set(map(len, rows)) != {width}:
            rows = tuple(_fitted(row, width, header_line) for row in block)
        blocks.append(list(map(CELL_BREAK.join, zip(*rows, strict=True))))
    if not blocks:
        raise ValueError("The table is empty: it has a header but no rows.")
    return list(map(CELL_BREAK.join, zip(*blocks, strict=True))), lines


def _find_header(head: list[Row]) -> int:
    """The first row that is nearly as full as the table's rows. A title or a line of details has a cell or two."""
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    spans = Counter(len(cells) for _, cells in head)
    span = max(spans, key=lambda size: (spans[size], size))
    width = max(count for count, (_, cells) in zip(filled, head, strict=True) if len(cells) == span)
    for i, (_, cells) in enumerate(head):
        unnamed_first = not cells[0].strip()
        reaches_the_end = any(map(str.strip, cells[width - 1 :]))
        if filled[i] + unnamed_first >= width or (filled[i] > width / 2 and (filled[i] > 2 or reaches_the_end)):
            return i
    return 0


def _names(line: int, header: list[str], confirmed: bool) -> list[str]:
    names = [clean(cell) for cell in header]
    while not names[-1] and len(names) > 1:
        names.pop()
    check_size(0, len(names))
    given = [name for name in names if name]
    elsewhere = f"If the header is in another line, give the number of lines above it with {option('skip_rows')}."
    if len(given) == 1 and len(names) == 1:
        raise ValueError(
            f"Line {line} was taken for the header, but has only the column {given[0][:80]!r}. "
            f"Name the separator with {option('sep')}. {elsewhere}"
        )
    counting = len(names) > 2 and given == [str(j) for j in range(len(given))]  # as pandas names an array's columns
    if not confirmed and not counting and 2 * sum(is_any_number(name) for name in given) > len(given):
        raise ValueError(
            f"Line {line} should name the columns, but holds numbers: {listing(given, 4)}. Add a header, "
            f"or set {option('skip_rows')} to {line - 1} if these are the names."
        )
    if repeated := [name for name, count in Counter(given).items() if count > 1]:
        raise ValueError(f"The header in line {line} has duplicate column names: {listing(repeated)}. {elsewhere}")
    return names


def _fitted(row: Row, width: int, header_line: int) -> list[str]:
    line, cells = row
    if len(cells) < width or any(map(str.strip, cells[width:])):
        raise ValueError(
            f"Line {line}, which starts with {cells[0][:30]!r}, does not fit the header in line {header_line}: it has "
            f"{len(cells)} of {width} cells. Correct or remove the line, or name the separator with {option('sep')} "
            f"or the number of lines above the header with {option('skip_rows')}."
        )
    return cells[:width]


def _no_name(j: int, line: int, header_line: int) -> str:
    return (
        f"Column {j + 1} has a value in line {line}, but no name in line {header_line}. Name it, or, if the header "
        f"is in another line, give the number of lines above it with {option('skip_rows')}."
    )


def _starts_with_units(rows: list[Row]) -> bool:
    """Whether the first row has no number, but two or more signs such as kg or - above columns of numbers."""
    if len(rows) < 4 or any(map(is_any_number, rows[0][1])):
        return False
    columns = zip(*([cell.strip() for cell in cells] for _, cells in rows), strict=False)
    signs = [top for top, *rest in columns if top and any(rest) and all(map(is_any_number, filter(None, rest)))]
    return sum(sign == "-" or sign.lower() not in MISSING_WORDS for sign in signs) >= 2


def _ends_in_total(columns: list[str]) -> bool:
    """Whether the last row starts with a word such as Total that no other row has there, and has no other words."""
    last = (column[column.rfind(CELL_BREAK) + 1 :] for column in columns)
    (j, first), *rest = ((j, cell) for j, cell in enumerate(last) if cell.strip())
    looks_so = _TOTAL.fullmatch(first.strip()) and all(is_any_number(cell) for _, cell in rest)
    return bool(looks_so and columns[j].split(CELL_BREAK).count(first) == 1)
