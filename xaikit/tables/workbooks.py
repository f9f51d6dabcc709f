"""An Excel sheet as numbered rows of text cells."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from xaikit.checks import listing, one_of
from xaikit.tables.rows import CELL_BREAK, Row


def sheet_rows(path: Path, sheet: str | None, skip_rows: int, decimal: str, notes: list[str]) -> Iterator[Row]:
    with closing(_workbook(path, values=True)) as book:
        names = [page.title for page in book.worksheets]
        if sheet is None:
            sheet = next((page.title for page in book.worksheets if page.sheet_state == "visible"), names[0])
            if len(names) > 1:
                notes.append(f"Of the sheets {listing(names)}, {sheet!r} was read; the option sheet picks another.")
        one_of("sheet", sheet, names)
        blanks, width = set(), 0
        for number, cells in _cells(book, sheet, skip_rows):
            # A formula that was never calculated looks like a cell with only a style.
            blanks |= {cell.coordinate for cell in cells if _is_stored_blank(cell)}
            row = [_cell_text(cell.value, decimal) for cell in cells]
            while row and not row[-1]:
                row.pop()
            width = max(width, len(row))
            yield number, row + [""] * (width - len(row))
    if blanks:
        _refuse_uncalculated(path, sheet, skip_rows, blanks)


def _workbook(path: Path, values: bool) -> Any:
    from openpyxl import load_workbook

    try:
        return load_workbook(path, read_only=True, data_only=values)
    except (zipfile.BadZipFile, KeyError, OSError) as error:
        raise ValueError(f"{path.name} is not an Excel workbook, or is damaged or encrypted ({error}).") from None


def _cells(book: Any, sheet: str, skip_rows: int) -> Iterator[tuple[int, Any]]:
    page = book[sheet]
    page.reset_dimensions()  # some programs record a wrong size, which would cut the table short
    return enumerate(page.iter_rows(min_row=skip_rows + 1), skip_rows + 1)


def _is_stored_blank(cell: Any) -> bool:
    return cell.value is None and cell.data_type == "n" and hasattr(cell, "coordinate")


def _refuse_uncalculated(path: Path, sheet: str, skip_rows: int, blanks: set[str]) -> None:
    with closing(_workbook(path, values=False)) as book:
        for _, cells in _cells(book, sheet, skip_rows):
            for cell in cells:
                if cell.data_type == "f" and cell.coordinate in blanks:
                    raise ValueError(
                        f"Cell {cell.coordinate} holds a formula that was never calculated. "
                        "Open the workbook in a spreadsheet program and save it again."
                    )


def _cell_text(value: Any, decimal: str) -> str:
    if isinstance(value, float):
        # A fourth decimal keeps 1.234 from being read as a thousand.
        return re.sub(r"(\.\d{3})$", r"\g<1>0", repr(value)).replace(".", decimal)
    return "" if value is None else str(value).replace("\r\n", "\n").replace(CELL_BREAK, "\n")
