"""Checks of arguments, so that every method words its errors alike."""

import difflib
import math
import unicodedata
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

import numpy as np


def clean(text: str) -> str:
    """`text` without its padding, and with spaces and accents in one spelling each."""
    return unicodedata.normalize("NFC", text.replace("\xa0", " ").strip().strip("\0").strip())


def plain(value: Any) -> Any:
    """The Python value behind a NumPy scalar."""
    return value.item() if isinstance(value, np.number | np.bool_ | np.str_) else value


def listing(values: Iterable[Any], most: int = 12) -> str:
    shown = [repr(plain(value)) for value in values]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def unknown(what: str, value: Any, known: Iterable[Any]) -> ValueError:
    """The error for a name that is not among `known`, with the near match if there is one."""
    known = list(known)
    by_text = {str(option).casefold(): option for option in known}
    near = difflib.get_close_matches(str(value).casefold(), by_text, n=1)
    hint = f" Did you mean {plain(by_text[near[0]])!r}?" if near else ""
    return ValueError(f"Unknown {what} {plain(value)!r}.{hint} Choose from: {listing(known)}.")


def one_of(what: str, value: Any, known: Iterable[Any]) -> None:
    if value not in (known := list(known)):
        raise unknown(what, value, known)


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def number(name: str, value: Any, low: float = 0.0, high: float = math.inf) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not (low <= float(value) <= high) or math.isinf(value):
        allowed = f"of at least {low:g}" if math.isinf(high) else f"from {low:g} to {high:g}"
        raise ValueError(f"{name} must be a finite number {allowed}, not {value!r}.")
    return float(value)


def prediction_budget(max_predictions: int | None) -> int | None:
    return None if max_predictions is None else whole_number("max_predictions", max_predictions, 10)
