"""The search of the paper: back and forth between the query and its nearest unlike neighbour."""

from collections.abc import Generator

import numpy as np

from xaikit.arrays import FloatArray, row_blocks
from xaikit.counterfactual.pertcf.judge import Answer, Search, Verdict
from xaikit.counterfactual.pertcf.space import Query, Settings, Space


def published_search(space: Space, query: Query, settings: Settings) -> Search:
    """The path is the neighbour, then each step. There is no answer if no neighbour keeps the constraints."""
    start = yield from _nearest_unlike_neighbour(space, query)
    if start is None:
        return None
    x, distance, (neighbour, target) = query.x, space.distance, start
    close_enough = distance(x, neighbour, target) / settings.coef
    miss, hit, point = x, neighbour, x
    hits: list[FloatArray] = []
    path = [neighbour]
    for _ in range(settings.num_iter):
        point = _step(space, query, point, miss if point is hit else hit, target)
        path.append(point)
        if (yield point[None]).reached[0] != target:
            miss = point
            continue
        settled = bool(hits) and distance(hit, point, target) <= close_enough
        hits.append(hit := point)
        if settled:
            break
    return Answer(min(hits or [neighbour], key=lambda z: float(distance(x, z, target))), target, np.array(path))


def _nearest_unlike_neighbour(
    space: Space, query: Query
) -> Generator[FloatArray, Verdict, tuple[FloatArray, int] | None]:
    """The nearest reference row that still has its class once it is brought within the constraints."""
    reference, predicted = space.model.encoded_reference, space.model.reference_classes
    for count in (8, 256, len(reference)):
        near, _ = space.distance.nearest(query.x, query.targets, count)
        for block in row_blocks((len(near), len(query.x))):
            rows = space.project(query, reference[near[block]])
            lawful = space.constraints.allows(query.x, rows)
            rows, classes = rows[lawful], predicted[near[block]][lawful]
            if len(rows) and (holds := (yield rows).reached == classes).any():
                return rows[holds.argmax()], int(classes[holds.argmax()])
    return None


def _step(space: Space, query: Query, source: FloatArray, toward: FloatArray, target: int) -> FloatArray:
    """Numbers move by their weight's share of the way. A level, or a missing value, is replaced if it is unlike."""
    numbers = source + space.distance.weights[target] * (toward - source)
    levels = np.where(space.distance.gaps(source, toward) > 0.5, toward, source)
    step = np.where(space.encoding.numeric & ~np.isnan(numbers), numbers, levels)
    step = space.project(query, step)
    # Both ends keep the rules, so the features of a broken rule can take the far end's values.
    constraints = space.constraints
    while len(constraints.limits) and (broken := constraints.broken_rules(query.x, step)).any():
        step = np.where(constraints.coefficients[broken].any(axis=0), toward, step)
    return step
