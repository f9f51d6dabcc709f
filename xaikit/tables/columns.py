"""Columns of text cells as numbers, booleans or text, with a note or an error wherever that is not plain."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.checks import clean, listing
from xaikit.tables.rows import CELL_BREAK, option

# Missing in a column of numbers. Among words they stay words: NA is Namibia, and None is a level.
MISSING_WORDS = frozenset({"na", "n/a", "n.a.", "#n/a", "<na>", "nan", "null", "none", "\\n", "?", "-", "."})

_BOOLEANS = {"true": True, "false": False}
_THOUSANDS = {".": ", '\u2019", ",": ". '\u2019"}
_NUMBER = {
    mark: re.compile(
        rf"[+-]?(?:(?:\d+(?:[{mark}]\d*)?|[{mark}]\d+)(?:e[+-]?\d+)?"
        rf"|[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})+(?:[{mark}]\d*)?|inf|infinity)",
        re.IGNORECASE | re.ASCII,
    )
    for mark, thousands in _THOUSANDS.items()
}
_TO_PYTHON = {mark: str.maketrans(mark, ".", thousands) for mark, thousands in _THOUSANDS.items()}
_TWO_READINGS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_WITH_UNIT = re.compile(r"[-(]?[$€£¥] ?-?[\d., ]+\)?|-?[\d., ]+[%$€£¥]")
_ERROR = re.compile(r"#[A-Z/0]+[!?]")
_UNCLEAN = re.compile(r"[^!-~]")  # without such a character, cleaning changes nothing
_PLAIN_INTEGERS = re.compile(rf"(?:(?:0|-?[1-9][0-9]{{0,14}}+)(?:{CELL_BREAK}(?!\Z)|\Z))++")  # a whole column of them
_CODE = re.compile(r"0\d+|[+-]?\d{16,}")


@dataclass
class _Column:
    """A column as its distinct cells, so that each is judged once."""

    name: str
    cells: list[str]
    codes: np.ndarray
    lines: np.ndarray

    @classmethod
    def of(cls, name: str, cells: list[str], lines: np.ndarray) -> _Column:
        codes, distinct = pd.factorize(np.fromiter(cells, object, len(cells)))
        if _UNCLEAN.search("".join(distinct)):
            merged, distinct = pd.factorize(np.array([clean(cell) for cell in distinct], dtype=object))
            codes = merged[codes]
        return cls(name, distinct.tolist(), codes, lines)

    def where(self, cell: str) -> str:
        line = self.lines[(self.codes == self.cells.index(cell)).argmax()]
        return f"Column {self.name!r} has {cell!r} in line {line}"

    def count(self, cells: Collection[str]) -> int:
        return int(np.array([cell in cells for cell in self.cells])[self.codes].sum())

    def fill(self, values: dict[str, Any], dtype: Any) -> np.ndarray:
        return np.array([values.get(cell, np.nan) for cell in self.cells], dtype=dtype)[self.codes]


@dataclass
class ColumnReader:
    """Types the columns of one file, which share a decimal mark.

    `usual_mark` settles a number such as 1.234 when no other number of the file does.
    """

    decimal: str | None
    usual_mark: str | None
    missing: Collection[str]
    text: Collection[str]
    notes: list[str]

    def read(self, names: Sequence[str], columns: Sequence[str], lines: np.ndarray) -> pd.DataFrame:
        marks: set[str] = set()
        typed: dict[str, Any] = {}
        undecided = []
        for name, text in zip(names, columns, strict=True):
            if not self.missing and _PLAIN_INTEGERS.fullmatch(text):
                typed[name] = np.fromstring(text, np.int64, sep=CELL_BREAK)
                continue
            raw = text.split(CELL_BREAK)
            if "_" not in text and (floats := self._plain_floats(raw)) is not None:
                typed[name] = floats
                marks.add(".")
                continue
            column = _Column.of(name, raw, lines)
            values = [cell for cell in self._present(column) if cell.lower() not in MISSING_WORDS]
            digits = _all_plain_digits(values)
            possible = [mark for mark in self.decimal or ".," if all(map(_NUMBER[mark].fullmatch, digits))]
            if values and all(cell.lower() in _BOOLEANS for cell in values):
                typed[name] = self._booleans(column, values)
            elif not values or not possible:
                typed[name] = self._words(column, values)
            elif code := next(filter(_loses_digits, filter(_CODE.fullmatch, values)), None):
                self.notes.append(f"Column {name!r} was kept as text, since a number would lose digits of {code!r}.")
                typed[name] = self._as_text(column)
            elif len(possible) == 2 and any(map(_TWO_READINGS.fullmatch, values)):
                undecided.append((column, values))
            else:
                marks.update(possible if len(possible) == 1 else ())
                typed[name] = self._numbers(column, values, possible[0])
        for column, values in undecided:
            typed[column.name] = self._numbers(column, values, self._settle(column, values, marks))
        if "," in marks and not self.decimal:
            self.notes.append("Numbers such as 1,5 were read with a decimal comma.")
        return pd.DataFrame({name: typed[name] for name in names}, copy=False)

    def _plain_floats(self, cells: list[str]) -> np.ndarray | None:
        """Measurements seldom repeat, so a column of nothing but ordinary decimals is converted in one call."""
        if self.decimal == "," or not any(is_number(cell, ".") and not is_number(cell, ",") for cell in cells[:100]):
            return None
        if self.missing and not set(self.missing).isdisjoint(cells):
            return None
        gaps = cells.count("")
        try:
            values = np.array([cell or "nan" for cell in cells] if gaps else cells, dtype=float)
        except ValueError:
            return None
        return values if np.count_nonzero(np.abs(values) < 2**53) == len(cells) - gaps else None

    def _present(self, column: _Column) -> list[str]:
        return [cell for cell in column.cells if cell and cell not in self.missing]

    def _settle(self, column: _Column, values: list[str], marks: set[str]) -> str:
        cell = next(filter(_TWO_READINGS.fullmatch, values))
        if len(marks) == 1:
            return next(iter(marks))
        if not marks and self.usual_mark and self.usual_mark in cell:
            return self.usual_mark
        raise ValueError(
            f"{column.where(cell)}, where {cell[-4]!r} could mark decimals or thousands. "
            f"Name the decimal mark, '.' or ',', with {option('decimal')}."
        )

    def _note_missing(self, column: _Column) -> None:
        if words := [cell for cell in self._present(column) if cell.lower() in MISSING_WORDS]:
            count = column.count(words)
            self.notes.append(
                f"In column {column.name!r}, {listing(words)} was read as missing ({counted_rows(count)})."
            )

    def _booleans(self, column: _Column, values: list[str]) -> np.ndarray:
        self._note_missing(column)
        complete = len(values) == len(column.cells)
        return column.fill({cell: _BOOLEANS[cell.lower()] for cell in values}, bool if complete else object)

    def _numbers(self, column: _Column, values: list[str], mark: str) -> np.ndarray:
        self._note_missing(column)
        spelled = "\n".join(_all_plain_digits(values)).translate(_TO_PYTHON[mark])
        whole = len(values) == len(column.cells) and not re.search(r"[^\d\n+-]", spelled)
        numbers = map(int if whole else float, spelled.split("\n"))
        return column.fill(dict(zip(values, numbers, strict=True)), np.int64 if whole else float)

    def _words(self, column: _Column, values: list[str]) -> np.ndarray:
        name = column.name
        if not values and len(self._present(column)) < 2:
            self._note_missing(column)
            return column.fill({}, float)
        words = [cell for cell in values if not is_any_number(cell)]
        if name not in self.text and values and not words:
            mark = self.decimal or max(".,", key=lambda mark: sum(is_number(cell, mark) for cell in values))
            raise ValueError(
                f"{column.where(next(cell for cell in values if not is_number(cell, mark)))}, which is no number if "
                f"{mark!r} marks decimals. Use one decimal mark throughout, and name it with {option('decimal')}."
            )
        numbers = len(values) - len(words)
        # A few whole numbers beside a word, such as 0, 1, 2 and 3+, are levels. Anything more is a damaged number.
        quantities = numbers >= 5 or any(not cell.isdigit() for cell in set(values) - set(words))
        damaged = (quantities and numbers >= 4 * len(words)) or (numbers and all(map(_ERROR.fullmatch, words)))
        if name not in self.text and damaged:
            raise ValueError(
                f"{column.where(words[0])}, among numbers. Correct or remove it, list it in the option missing if it "
                "means 'no value', or use a schema file to ignore the column or declare it categorical."
            )
        if numbers:
            self.notes.append(f"Column {name!r} mixes numbers with words such as {words[0]!r}, so it was kept as text.")
        elif words and all(map(_WITH_UNIT.fullmatch, words)):
            self.notes.append(f"Column {name!r} was kept as text, since values such as {words[0]!r} carry a unit.")
        if marks := [cell for cell in self._present(column) if cell.lower() in MISSING_WORDS and cell != "none"]:
            self.notes.append(f"In the text column {name!r}, {listing(marks)} was kept as a value, not as missing.")
        spellings = defaultdict(list)
        for cell in words:
            spellings[unicodedata.normalize("NFKC", cell).casefold().rstrip(".")].append(cell)
        if alike := next((cells for cells in spellings.values() if len(cells) > 1), None):
            self.notes.append(f"In column {name!r}, the spellings {listing(alike)} were kept as different values.")
        return self._as_text(column)

    def _as_text(self, column: _Column) -> np.ndarray:
        return column.fill({cell: cell for cell in self._present(column)}, object)


def _plain_digits(cell: str) -> str:
    """No-break spaces, full-width digits and the typographic minus in ASCII. Superscripts are left alone."""
    if cell.isascii() or any(unicodedata.category(character) == "No" for character in cell):
        return cell
    return unicodedata.normalize("NFKC", cell).replace("\u2212", "-")


def _all_plain_digits(cells: list[str]) -> list[str]:
    return cells if "".join(cells).isascii() else list(map(_plain_digits, cells))


def is_number(cell: str, mark: str) -> bool:
    return _NUMBER[mark].fullmatch(_plain_digits(cell)) is not None


def is_any_number(cell: str) -> bool:
    return any(is_number(cell.strip(), mark) for mark in _NUMBER)


def _loses_digits(code: str) -> bool:
    return code[0] == "0" or abs(float(code)) >= 2**53


def counted_rows(count: int) -> str:
    return f"{count:,} row{'' if count == 1 else 's'}"
