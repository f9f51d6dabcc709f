"""Points that are worth a prediction before the model has said anything, going by the reference rows."""

from typing import NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.counterfactual.pertcf.ladders import Ladders, rungs_of
from xaikit.counterfactual.pertcf.space import Query, Space
from xaikit.model import Model

# How far a number moves, as a share of the way to the far end of its reference values, and how promising that is.
# A negative share goes the other way, which pays only if the model is not monotone.
_STEPS = ((0.7, 1.0), (0.3, 0.3), (-0.7, 0.2), (1.0, 0.1), (0.12, 0.08), (-0.3, 0.05), (0.5, 0.03), (-1.0, 0.02))


class Trend(NamedTuple):
    """How the reference rows of the target classes stand out in one feature."""

    excess: np.ndarray  # per level, among the rows that have it; and last 0, for a missing value
    correlation: float
    mean: float
    ends: FloatArray  # of the values, without the outliers; empty if there are none


def suggested_changes(space: Space, query: Query, ladders: Ladders) -> tuple[IntArray, IntArray]:
    """Features and rungs of single changes, first those in which the target's reference rows stand out most."""
    found = []
    known, targets = space.model.prepared(_trends_by_targets), tuple(query.targets.tolist())
    known[targets] = trends = known.get(targets) or _trends(space.model, targets)
    for j, (home, (by_level, correlation, mean, ends)) in enumerate(zip(ladders.home, trends, strict=True)):
        values = ladders.values[j, : ladders.sizes[j]]
        if not ladders.ordered[j] and not space.encoding.numeric[j]:
            excess = by_level[np.nan_to_num(values, nan=-1).astype(np.intp)]
            others = [rung for rung in np.argsort(-excess, kind="stable") if rung != home]
            found += [(max(excess[rung] - excess[home], 0.01) / (1 + k), j, rung) for k, rung in enumerate(others)]
        elif len(ends):
            start = mean if np.isnan(query.x[j]) else query.x[j]
            for share, promise in _STEPS:
                end = ends[int((correlation > 0) == (share > 0))]
                rung = min(values.searchsorted(start + abs(share) * (end - start)), len(values) - 1)
                if rung != home:
                    found.append((promise * (abs(correlation) + 0.01), j, rung))
    found.sort(key=lambda change: -change[0])
    features, rungs = np.array([change[1:] for change in found], dtype=np.int64).reshape(-1, 2).T
    return features, rungs


def _trends_by_targets(model: Model) -> dict[tuple[int, ...], list[Trend]]:
    """Filled on first use. The rows of a batch differ in their targets, so the last one alone would not do."""
    return {}


def _trends(model: Model, targets: tuple[int, ...]) -> list[Trend]:
    wanted, trends = np.isin(model.reference_classes[model.sampled], targets), []
    contrast = (wanted - wanted.mean()) / max(wanted.std(), 1e-9) / len(wanted)
    for feature, cells in zip(model.schema, model.encoded_reference[model.sampled].T, strict=True):
        column, own = cells[~np.isnan(cells)], contrast[~np.isnan(cells)]
        excess = np.zeros(0) if feature.numeric else np.bincount(column.astype(np.intp), own, len(feature.levels) + 1)
        if len(column):
            correlation = own @ (column - column.mean()) / max(column.std(), 1e-300)
            trends.append(Trend(excess, correlation, column.mean(), np.quantile(column, [0.002, 0.998])))
        else:
            trends.append(Trend(excess, 0.0, 0.0, column))
    return trends


def far_points(space: Space, query: Query, ladders: Ladders, count: int) -> tuple[IntArray, IntArray]:
    """For when nothing nearby hits: `count` neighbours, and as many random points that change few or many features."""
    neighbours = rungs_of(ladders, space.neighbours(query, count))
    rng, shape = np.random.default_rng(space.seed), (count, len(ladders.home))
    # A third of the draws land on an end of the ladder, where a monotone model is most extreme.
    rungs = np.clip(rng.uniform(-0.25, 1.25, shape) * ladders.sizes, 0, ladders.sizes - 1).astype(np.int64)
    return neighbours, np.where(rng.random(shape) < rng.uniform(0, 1.5, (count, 1)), rungs, ladders.home)
