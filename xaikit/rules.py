"""Linear rules between features, read from text without running it."""

import ast
import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from itertools import pairwise

from xaikit.checks import unknown

_CONSTANT = object()
# A name in backticks, or a sum of them that opens the rule. That of many dummies would nest too deeply to parse.
_QUOTED = re.compile(r"^`[^`]*`(?: \+ `[^`]*`)*(?= [+<>=])|`[^`]*`")
_Terms = dict[Hashable, float]


@dataclass(frozen=True)
class Rule:
    """`text` as inequalities: for each, the sum of coefficient x feature is at most the limit."""

    text: str
    inequalities: tuple[tuple[tuple[tuple[Hashable, float], ...], float], ...]

    @property
    def features(self) -> tuple[Hashable, ...]:
        return tuple(dict.fromkeys(name for terms, _ in self.inequalities for name, _ in terms))


def parse_rule(text: str, names: Sequence[Hashable]) -> Rule:
    """Read a comparison such as "a + 2 * `b c` <= 10". Backticks quote a name, as in `DataFrame.query`."""
    by_text = {str(name): name for name in names}
    quoted: dict[str, list[str]] = {}

    def placeholder(match: re.Match[str]) -> str:
        key = f"_quoted_{len(quoted)}_"
        quoted[key] = re.findall(r"`([^`]*)`", match[0])
        return f" {key} "

    def terms(node: ast.expr) -> _Terms:
        match node:
            case ast.Constant(value=int() | float() as value):
                return {_CONSTANT: float(value)}
            case ast.Name(id=key):
                summed = Counter(quoted.get(key, [key]))
                if strays := [name for name in summed if name not in by_text]:
                    raise unknown("feature", strays[0], by_text)
                return {by_text[name]: float(count) for name, count in summed.items()}
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                return _add({}, terms(operand), -1 if isinstance(sign, ast.USub) else 1)
            case ast.BinOp(left=left, op=ast.Add() | ast.Sub() as sign, right=right):
                return _add(terms(left), terms(right), -1 if isinstance(sign, ast.Sub) else 1)
            case ast.BinOp(left=left, op=ast.Mult() | ast.Div() as operator, right=right):
                a, b = terms(left), terms(right)
                if set(b) == {_CONSTANT} and b[_CONSTANT]:
                    return _add({}, a, b[_CONSTANT] if isinstance(operator, ast.Mult) else 1 / b[_CONSTANT])
                if set(a) == {_CONSTANT} and isinstance(operator, ast.Mult):
                    return _add({}, b, a[_CONSTANT])
        raise ValueError(f"The rule {text!r} is not linear. Use features, numbers, +, - and multiples of a feature.")

    try:
        comparison = ast.parse(_QUOTED.sub(placeholder, text).strip(), mode="eval").body
    except SyntaxError:
        raise ValueError(f"Can't read the rule {text!r}. Put a name with spaces or signs in `backticks`.") from None
    if not isinstance(comparison, ast.Compare) or not all(
        isinstance(operator, ast.LtE | ast.GtE | ast.Eq) for operator in comparison.ops
    ):
        raise ValueError(f"The rule {text!r} must compare with <=, >= or ==. For a < b, state the gap: a + 1 <= b.")

    inequalities = []
    sides = [terms(side) for side in [comparison.left, *comparison.comparators]]
    for operator, (left, right) in zip(comparison.ops, pairwise(sides), strict=True):
        gap = _add(left, right, -1)
        constant = gap.pop(_CONSTANT, 0.0)
        if not any(gap.values()):
            raise ValueError(f"The rule {text!r} has a comparison that depends on no feature.")
        for sign in (1,) if isinstance(operator, ast.LtE) else (-1,) if isinstance(operator, ast.GtE) else (1, -1):
            inequalities.append((tuple((name, sign * c) for name, c in gap.items() if c), -sign * constant))
    return Rule(text, tuple(inequalities))


def _add(a: _Terms, b: _Terms, factor: float) -> _Terms:
    total = defaultdict(float, a)
    for name, coefficient in b.items():
        total[name] += factor * coefficient
    return dict(total)
