"""How a change in one feature moves the others."""

from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray, IntArray, by_blocks, none_between
from xaikit.checks import listing, one_of, unknown
from xaikit.counterfactual.ordce.lingam import estimate_effects
from xaikit.encoding import Encoding
from xaikit.model import Model
from xaikit.schema import Schema, as_table

# DirectLiNGAM's time grows with the rows, and its estimates settle well before this many rows.
_MOST_ROWS = 20_000


def interaction_matrix(X: Any = None, method: str = "causal", *, direct_effects: Any = None) -> pd.DataFrame:
    """The total effect of a unit change in one feature on another, as `M.loc[effect, cause]`.

    `X` is a table, or a Model, whose schema then says what is an ordinal or a category. "causal" estimates a graph
    by DirectLiNGAM, and "correlation" takes each correlation for an effect in standard deviations. Or give your own
    graph as `direct_effects`, a DataFrame of the same layout. Unordered categories, their dummies and constant columns
    have no interactions.
    """
    one_of("method", method, ("causal", "correlation"))
    if (X is None) == (direct_effects is None):
        raise ValueError("Give either the data X or the direct_effects of your own graph.")
    if direct_effects is not None:
        graph = pd.DataFrame(direct_effects)
        names = list(dict.fromkeys([*graph.columns, *graph.index]))
        direct = graph.reindex(index=names, columns=names).fillna(0).to_numpy(dtype=float)
        if not np.isfinite(direct).all():
            raise ValueError("The direct effects must be finite numbers.")
        return _labelled(_total_effects(direct, names), names)

    if isinstance(X, Model):
        encoding, Z, (low, high) = X.encoding, X.encoded_reference, X.reference_range
    else:
        encoding = Encoding(Schema.infer(X), as_table(X))
        Z, (low, high) = encoding.encode_by_column(as_table(X))
    unordered = encoding.categorical | _dummies(encoding.schema, Z, low, high)
    used = np.flatnonzero(~unordered & (high > low))
    names, effects = list(encoding.schema.names), np.zeros((Z.shape[1], Z.shape[1]))
    if len(used) > 1 and method == "causal":
        effects[np.ix_(used, used)] = _direct_lingam(Z, used)
        effects = _total_effects(effects, names)
    elif len(used) > 1:
        correlations = pd.DataFrame(Z, copy=False).corr().fillna(0).to_numpy()[np.ix_(used, used)]
        spreads = np.array([np.nanstd(Z[:, j]) for j in used])
        effects[np.ix_(used, used)] = correlations * spreads[:, None] / spreads
        np.fill_diagonal(effects, 0)
    return _labelled(effects, names)


def aligned_effects(interactions: Any, encoding: Encoding) -> FloatArray:
    """A user's interaction matrix in the schema's order. A feature that it leaves out has no interactions."""
    names = list(encoding.schema.names)
    if interactions is None:
        return np.zeros((len(names), len(names)))
    if isinstance(interactions, str):
        raise ValueError(f"interactions must be a matrix, such as interaction_matrix(model), not {interactions!r}.")
    if isinstance(interactions, pd.DataFrame):
        for name in [*interactions.index, *interactions.columns]:
            if name not in names:
                raise unknown("feature in the interaction matrix:", name, names)
        interactions = interactions.reindex(index=names, columns=names, fill_value=0)
    effects = np.array(interactions, dtype=float)
    if effects.shape != (len(names), len(names)) or not np.isfinite(effects).all():
        raise ValueError(f"interactions must be a {len(names)} x {len(names)} matrix of finite numbers.")
    np.fill_diagonal(effects, 0)
    effects[encoding.categorical] = effects[:, encoding.categorical] = 0
    return effects


def _dummies(schema: Schema, Z: FloatArray, low: FloatArray, high: FloatArray) -> BoolArray:
    """Per feature, whether it is one of several flags, scaled or not, of which a rule allows only one to be set."""
    found = np.zeros(len(schema), dtype=bool)
    for terms, limit in (inequality for rule in schema.rules for inequality in rule.inequalities):
        at, weights = [schema.position(name) for name, _ in terms], np.array([weight for _, weight in terms])
        steps = np.append((weights * (high - low)[at])[(high > low)[at]], limit - weights @ low[at])
        if len(at) > 1 and np.allclose(steps, 1, atol=0.02):
            found[at] |= all(none_between(Z[:, j], low[j], high[j]) for j in at)
    return found


def _direct_lingam(table: FloatArray, used: IntArray) -> FloatArray:
    if len(table) <= 2 * len(used):
        raise ValueError(
            f"Only {len(table):,} rows are too few to estimate a causal graph of {len(used):,} features. "
            "Give over twice as many rows as features, or use method='correlation'."
        )
    complete = np.flatnonzero(by_blocks(lambda rows: np.isnan(rows[:, used]).sum(axis=1), table) == 0)
    if len(complete) <= 2 * len(used) or not all(np.ptp(table[complete, j]) for j in used):
        raise ValueError(
            f"Only {len(complete)} rows have no missing number, too few or too alike to estimate a causal graph. "
            "Leave out the columns with most gaps, or use method='correlation'."
        )
    if len(complete) > _MOST_ROWS:
        complete = np.random.default_rng(0).choice(complete, _MOST_ROWS, replace=False)
    Z, direct = table[np.ix_(complete, used)], np.zeros((len(used), len(used)))
    varied = np.flatnonzero(np.ptp(Z, axis=0))  # a very rare value may be in none of the sampled rows
    if len(varied) > 1:
        direct[np.ix_(varied, varied)] = estimate_effects(Z[:, varied])
    return direct


def _total_effects(direct: FloatArray, names: list[Any]) -> FloatArray:
    """B + B^2 + ...: the sum over all paths. Term by term, so that no path gives exactly 0."""
    total, paths = np.zeros_like(direct), direct
    for _ in names:
        total, paths = total + paths, paths @ direct
    if paths.any():
        on_cycle = [name for name, effect in zip(names, np.diag(total), strict=True) if effect]
        raise ValueError(f"The direct effects must have no cycle, but {listing(on_cycle)} cause themselves.")
    return total


def _labelled(effects: FloatArray, names: list[Any]) -> pd.DataFrame:
    return pd.DataFrame(effects, index=pd.Index(names, name="effect"), columns=pd.Index(names, name="cause"))
