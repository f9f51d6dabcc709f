"""Points that are worth a prediction before the model has said anything, going by the reference rows."""

import numpy as np

from xaikit.arrays import IntArray
from xaikit.counterfactual.pertcf.ladders import Ladders, rungs_of
from xaikit.counterfactual.pertcf.space import Query, Space

# How far a number moves, as a share of the way to the far end of its reference values, and how promising that is.
# A negative share goes the other way, which pays only if the model is not monotone.
_STEPS = ((0.7, 1.0), (0.3, 0.3), (-0.7, 0.2), (1.0, 0.1), (0.12, 0.08), (-0.3, 0.05), (0.5, 0.03), (-1.0, 0.02))


def suggested_changes(space: Space, query: Query, ladders: Ladders) -> tuple[IntArray, IntArray]:
    """Features and rungs of single changes, first those in which the target's reference rows stand out most."""
    found = []
    wanted = np.isin(space.sample_classes, query.targets)
    contrast = (wanted - wanted.mean()) / max(wanted.std(), 1e-9) / len(wanted)
    for j, home in enumerate(ladders.home):
        values, present = ladders.values[j, : ladders.sizes[j]], ~np.isnan(space.sample[:, j])
        column = space.sample[present, j]
        if not ladders.ordered[j] and not space.encoding.numeric[j]:
            # The target's excess among the rows that have each level. A missing query value counts as no level.
            levels = np.nan_to_num(values, nan=-1).astype(np.intp)
            excess = np.bincount(column.astype(np.intp), contrast[present], levels.max() + 2)[levels] * (levels >= 0)
            others = [rung for rung in np.argsort(-excess, kind="stable") if rung != home]
            found += [(max(excess[rung] - excess[home], 0.01) / (1 + k), j, rung) for k, rung in enumerate(others)]
        elif len(column):
            correlation = contrast[present] @ (column - column.mean()) / max(column.std(), 1e-300)
            start = column.mean() if np.isnan(query.x[j]) else query.x[j]
            ends = np.quantile(column, [0.002, 0.998])
            for share, promise in _STEPS:
                end = ends[int((correlation > 0) == (share > 0))]
                rung = min(values.searchsorted(start + abs(share) * (end - start)), len(values) - 1)
                if rung != home:
                    found.append((promise * (abs(correlation) + 0.01), j, rung))
    found.sort(key=lambda change: -change[0])
    features, rungs = np.array([change[1:] for change in found], dtype=np.int64).reshape(-1, 2).T
    return features, rungs


def far_points(space: Space, query: Query, ladders: Ladders, count: int) -> tuple[IntArray, IntArray]:
    """For when nothing nearby hits: `count` neighbours, and as many random points that change few or many features."""
    neighbours = rungs_of(ladders, space.neighbours(query, count))
    rng, shape = np.random.default_rng(space.seed), (count, len(ladders.home))
    # A third of the draws land on an end of the ladder, where a monotone model is most extreme.
    rungs = np.clip(rng.uniform(-0.25, 1.25, shape) * ladders.sizes, 0, ladders.sizes - 1).astype(np.int64)
    return neighbours, np.where(rng.random(shape) < rng.uniform(0, 1.5, (count, 1)), rungs, ladders.home)
