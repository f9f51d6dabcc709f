"""A schema's constraints, over encoded rows."""

from copy import copy

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, float32_at_most
from xaikit.encoding import Encoding
from xaikit.model import Model

# Sums of floats are inexact, so a rule may be exceeded by this share of the size of its terms.
RULE_TOLERANCE = 1e-9


def changed(x: FloatArray, z: FloatArray) -> BoolArray:
    """Where `z` differs from `x`. Missing equals missing."""
    return (x != z) & ~(np.isnan(x) & np.isnan(z))


class Constraints:
    """What a query `x` may be changed to. Every method broadcasts over leading axes.

    No feature is ever forced to move: a value outside its bounds may stay, and a rule that the query already
    breaks may stay broken, though not get worse.
    """

    def __init__(self, model: Model) -> None:
        schema, encoding = model.schema, model.encoding
        self.encoding = encoding
        low, high = encoding.limits
        # Subtracting from 0, unlike negating, gives no -0.0.
        self.low, self.high = 0 - _at_most(-low, encoding), _at_most(high, encoding)
        self.may_rise = np.array([feature.change in ("any", "increase") for feature in schema])
        self.may_fall = np.array([feature.change in ("any", "decrease") for feature in schema])
        rows = [(rule.text, dict(terms), limit) for rule in schema.rules for terms, limit in rule.inequalities]
        # Inequality r reads: coefficients[r] @ z <= limits[r].
        self.rule_texts = [text for text, _, _ in rows]
        self.coefficients = np.array([[terms.get(name, 0.0) for name in schema.names] for _, terms, _ in rows])
        self.coefficients = self.coefficients.reshape(len(rows), len(schema))
        self.limits = np.array([limit for _, _, limit in rows], dtype=float)
        # The room up to a limit on the same sum from the other side: 0 in an equation.
        self.widths, self._rounding = np.empty(len(rows)), np.zeros(len(rows))
        for r, (side, limit) in enumerate(zip(self.coefficients, self.limits, strict=True)):
            self.widths[r] = limit + self.limits[(self.coefficients == -side).all(axis=1)].min(initial=np.inf)
            if self.widths[r] == 0:  # no float32 may meet it exactly
                sizes = np.abs(model.reference_range).max(axis=0) * (encoding.single & ~encoding.whole)
                self._rounding[r] = np.abs(side) @ sizes * np.finfo(np.float32).eps

    def without_rule(self, text: str) -> Constraints:
        other, kept = copy(self), np.array(self.rule_texts) != text
        other.rule_texts = [own for own in self.rule_texts if own != text]
        for name in ("coefficients", "limits", "widths", "_rounding"):
            setattr(other, name, getattr(self, name)[kept])
        return other

    def interval(self, x: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The least and greatest value that each feature may be changed to. Low above high means none."""
        # A missing value has no direction, so only a feature that is free both ways may be filled in.
        stuck = np.isnan(x) & ~(self.may_rise & self.may_fall)
        stuck |= ~self.may_rise & ~self.may_fall
        low = np.where(self.may_fall, self.low, np.fmax(self.low, x))
        high = np.where(self.may_rise, self.high, np.fmin(self.high, x))
        return np.where(stuck, np.inf, low), np.where(stuck, -np.inf, high)

    def project(self, x: FloatArray, z: FloatArray) -> FloatArray:
        """The nearest allowed value to each of `z`, or the query's where there is none. Rules are not applied."""
        low, high = self.interval(x)
        nearest = np.minimum(np.maximum(self.encoding.snap(z), low), high)
        stays = ~changed(x, z) | np.isnan(z) | (low > high) | (np.sign(nearest - x) * (z - x) < 0)
        nearest = np.where(stays, x, nearest)
        return np.where(self.permitted(x, nearest), nearest, x)

    def permitted(self, x: FloatArray, z: FloatArray) -> BoolArray:
        """Per feature, whether its value in `z` keeps its bounds, direction and type."""
        low, high = self.interval(x)
        return ~changed(x, z) | ((low <= z) & (z <= high) & (self.encoding.snap(z) == z))

    def rule_limits(self, x: FloatArray) -> FloatArray:
        """Per inequality, the most that its left side may be for this query, with the tolerance."""
        size = np.nan_to_num(np.abs(x)) @ np.abs(self.coefficients.T) + np.abs(self.limits)
        return np.fmax(self.limits, self.rule_values(x)) + RULE_TOLERANCE * size + self._rounding

    def rule_values(self, z: FloatArray) -> FloatArray:
        """The left side of each inequality; NaN where it involves a missing value, which no rule judges."""
        unknown = np.isnan(z) @ (self.coefficients.T != 0)
        return np.where(unknown, np.nan, np.nan_to_num(z) @ self.coefficients.T)

    def broken_rules(self, x: FloatArray, z: FloatArray) -> BoolArray:
        return self.rule_values(z) > self.rule_limits(x)

    def allows(self, x: FloatArray, z: FloatArray) -> BoolArray:
        """Per row, whether `z` keeps every constraint."""
        permitted = np.asarray(self.permitted(x, z).all(axis=-1))
        return permitted & ~self.broken_rules(x, z).any(axis=-1) if len(self.limits) else permitted


def _at_most(bounds: FloatArray, encoding: Encoding) -> FloatArray:
    """Per feature, the greatest value up to its bound that it can take."""
    bounds = np.where(encoding.whole, np.floor(bounds), bounds)
    return np.where(encoding.single, float32_at_most(bounds), bounds)
