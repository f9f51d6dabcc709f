"""How good counterfactuals are, whichever tool made them.

`counterfactuals` is the result of `explain_many`, or a DataFrame with each answer under the label of its query in
`X`; a query without a row has no answer. `weights` (classes x features, such as `PertCF.shap_values`; equal by
default) and `similarity_matrices` define the distance, which is taken toward the class predicted for the answer.
"""

import itertools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray
from xaikit.checks import listing, number, whole_number
from xaikit.counterfactual.constraints import Constraints, changed
from xaikit.counterfactual.pertcf.distance import Distance, Similarities
from xaikit.counterfactual.result import Counterfactuals
from xaikit.model import Model

__all__ = [
    "benchmark", "compare", "dissimilarity", "evaluate", "instability", "nudged", "plausibility", "share_changed",
    "summarize", "survival", "sweep", "trial", "validity",
]  # fmt: skip

type Answers = Counterfactuals | pd.DataFrame
type Weights = pd.DataFrame | None


def validity(model: Model, X: Any, counterfactuals: Answers, target: Any = None) -> pd.Series:
    """Whether each answer is predicted as `target`. By default any class but the query's will do, unless the answer
    names its own target."""
    return _Pairs(model, X, counterfactuals).validity(target)


def dissimilarity(
    model: Model,
    X: Any,
    counterfactuals: Answers,
    weights: Weights = None,
    similarity_matrices: Similarities | None = None,
) -> pd.Series:
    """The distance from each query to its answer."""
    return _Pairs(model, X, counterfactuals).dissimilarity(Distance(model, weights, similarity_matrices))


def share_changed(model: Model, X: Any, counterfactuals: Answers) -> pd.Series:
    """The share of the features that each answer changes. The PertCF paper's sparsity is one minus this."""
    return _Pairs(model, X, counterfactuals).share_changed()


def nudged(model: Model, X: Any, by: float = 0.01) -> pd.DataFrame:
    """`X` with its numbers times 1 + `by`, kept whole where they must be and within their bounds."""
    X = model.encoding.align(X)
    Z = model.encoding.encode(X)
    return model.encoding.decode(Distance(model).shift(Z, Z * model.encoding.numeric * number("by", by)), X.index)


def instability(
    model: Model,
    X: Any,
    counterfactuals: Answers,
    for_nudged: Answers,
    weights: Weights = None,
    similarity_matrices: Similarities | None = None,
) -> pd.Series:
    """The distance between each answer and the same tool's answer for the row of `nudged(model, X)`."""
    return _Pairs(model, X, counterfactuals).instability(Distance(model, weights, similarity_matrices), for_nudged)


def survival(
    model: Model, X: Any, counterfactuals: Answers, noise: float = 0.01, n_draws: int = 200, seed: int = 0
) -> pd.Series:
    """The share of draws in which each answer keeps its class, under uniform noise on every number of up to `noise`
    of its range. Whole numbers stay whole, and bounds hold."""
    return _Pairs(model, X, counterfactuals).survival(number("noise", noise), whole_number("n_draws", n_draws), seed)


def plausibility(model: Model, X: Any, counterfactuals: Answers, n_neighbours: int = 5) -> pd.Series:
    """The mean unweighted distance from each answer to the nearest reference rows of its class. Lower is better."""
    return _Pairs(model, X, counterfactuals).plausibility(whole_number("n_neighbours", n_neighbours))


def evaluate(
    model: Model,
    X: Any,
    counterfactuals: Answers,
    *,
    target: Any = None,
    for_nudged: Answers | None = None,
    weights: Weights = None,
    similarity_matrices: Similarities | None = None,
) -> pd.DataFrame:
    """Every metric, a row per query. Only valid answers are measured, and instability needs `for_nudged`.

    A query that has the target already would flatter every mean, so all its metrics are missing, validity too.
    """
    pairs, distance = _Pairs(model, X, counterfactuals), Distance(model, weights, similarity_matrices)
    valid, idle = pairs.validity(target), pairs.had_target(target)
    measures = [
        pairs.series("keeps_schema", Constraints(model).allows(pairs.X, pairs.Z)),
        pairs.dissimilarity(distance),
        pairs.dissimilarity(Distance(model, None, similarity_matrices)).rename("unweighted_dissimilarity"),
        pairs.share_changed(),
        *([] if for_nudged is None else [pairs.instability(distance, for_nudged)]),
        pairs.survival(),
        pairs.plausibility(),
    ]
    columns = {measure.name: np.where(valid & ~idle, measure, np.nan) for measure in measures}
    verdicts = pd.arrays.BooleanArray(valid.to_numpy(), idle) if idle.any() else valid.to_numpy()
    return pd.DataFrame({"validity": verdicts, **columns}, index=pairs.labels)


def summarize(scores: pd.DataFrame) -> pd.Series:
    """The mean of each column of `evaluate` or `benchmark`: validity and time over the queries that need an answer,
    the rest over the valid answers."""
    return scores.astype(float).mean()


def benchmark(explainer: Any, X: Any, *, weights: Weights = None, **settings: Any) -> pd.DataFrame:
    """`evaluate` for the answers of a PertCF or OrdCE `explainer` under `settings`, with the seconds per row.

    The distance is the explainer's own if it is PertCF and unweighted otherwise, unless `weights` are given.
    """
    return trial(
        explainer.model,
        X,
        lambda rows: explainer.explain_many(rows, **settings),
        target=settings.get("target"),
        weights=getattr(explainer, "shap_values", None) if weights is None else weights,
        similarity_matrices=getattr(explainer, "similarity_matrices", None),
    )


def compare(
    model: Model,
    X: Any,
    methods: Mapping[str, Callable[[pd.DataFrame], Answers]],
    *,
    target: Any = None,
    weights: Weights = None,
    similarity_matrices: Similarities | None = None,
) -> pd.DataFrame:
    """A row of mean metrics per method, where a method is a function from queries to their counterfactuals."""
    scoring = {"target": target, "weights": weights, "similarity_matrices": similarity_matrices}
    means = {name: summarize(trial(model, X, method, **scoring)) for name, method in methods.items()}
    return pd.DataFrame(means).T.rename_axis("method")


def sweep(explainer: Any, X: Any, grid: Mapping[str, Sequence[Any]], **settings: Any) -> pd.DataFrame:
    """A row of mean metrics for each combination of the values in `grid`, such as {"coef": [1, 5, 50]}."""
    combinations = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    return pd.DataFrame([own | dict(summarize(benchmark(explainer, X, **settings, **own))) for own in combinations])


def trial(model: Model, X: Any, method: Callable[[pd.DataFrame], Answers], **scoring: Any) -> pd.DataFrame:
    """`evaluate`, with the options `scoring`, for a function from queries to counterfactuals. Adds seconds per row."""
    X = model.encoding.align(X)
    if X.empty:
        raise ValueError("There are no rows to explain.")
    # The nudged rows go first, so that the timed call finds the method warm.
    for_nudged = method(nudged(model, X))
    started = time.perf_counter()
    answers = method(X)
    seconds = time.perf_counter() - started
    if isinstance(answers, Counterfactuals) and (target := scoring.get("target")) is not None:
        goal = model.classes[model.position(target)]
        if any(answer.found and goal not in (answer.target, answer.predicted) for answer in answers):
            raise ValueError(
                f"The method aims at other classes than {target!r}. Give it the target too, as in "
                "lambda rows: explainer.explain_many(rows, target=...)."
            )
    scores = evaluate(model, X, answers, for_nudged=for_nudged, **scoring)
    if not (asked := scores["validity"].notna()).any():
        raise ValueError("Every row has the target already, so there is nothing to measure.")
    return scores.assign(seconds=np.where(asked, seconds / asked.sum(), np.nan))


class _Pairs:
    """The queries that have an answer and those answers, encoded."""

    def __init__(self, model: Model, X: Any, answers: Answers) -> None:
        model = _taking(model, answers)
        self.model, self.answers = model, answers
        self.labels, queries, self.predicted = model.rows(X)
        Z, self.found = _aligned(model, self.labels, answers)
        self.X, self.Z = queries[self.found], Z[self.found]
        self.after = model.classify(self.Z)
        if isinstance(answers, pd.DataFrame):  # a tool that works in float32 has changed nothing by rounding
            for exact in (*model.encoding.limits, self.X):
                with np.errstate(over="ignore"):
                    self.Z = np.where(exact.astype(np.float32) == self.Z, exact, self.Z)

    def series(self, name: str, values: Any) -> pd.Series:
        full = np.full(len(self.labels), np.nan)
        full[self.found] = values
        return pd.Series(full, index=self.labels, name=name)

    def validity(self, target: Any) -> pd.Series:
        if target is not None:
            valid = self.after == self.model.position(target)
        elif isinstance(self.answers, Counterfactuals):
            valid = self.after == [self.model.position(answer.target) for answer in self.answers if answer.found]
        else:
            valid = self.after != self.predicted[self.found]
        return self.series("validity", valid) == 1

    def had_target(self, target: Any) -> BoolArray:
        if target is not None:
            return self.predicted == self.model.position(target)
        if isinstance(self.answers, Counterfactuals):
            return self.predicted == [self.model.position(own.target) if own.found else -1 for own in self.answers]
        return np.zeros(len(self.labels), dtype=bool)

    def dissimilarity(self, distance: Distance) -> pd.Series:
        return self.series("dissimilarity", distance(self.X, self.Z, self.after))

    def share_changed(self) -> pd.Series:
        return self.series("share_changed", changed(self.X, self.Z).mean(axis=1))

    def instability(self, distance: Distance, for_nudged: Answers) -> pd.Series:
        others, found = _aligned(_taking(self.model, for_nudged), self.labels, for_nudged)
        apart = distance(self.Z, others[self.found], self.after)
        return self.series("instability", np.where(found[self.found], apart, np.nan))

    def survival(self, noise: float = 0.01, n_draws: int = 200, seed: int = 0) -> pd.Series:
        distance, width = Distance(self.model), self.Z.shape[1]
        moves = np.random.default_rng(seed).uniform(-noise, noise, (n_draws, width)) * distance.ranges
        shares, step = np.empty(len(self.Z)), max(1, 2_000_000 // moves.size)
        for rows in (slice(start, start + step) for start in range(0, len(self.Z), step)):
            classes = self.model.classify(distance.shift(self.Z[rows, None], moves).reshape(-1, width))
            shares[rows] = (classes.reshape(-1, n_draws) == self.after[rows, None]).mean(axis=1)
        return self.series("survival", shares)

    def plausibility(self, n_neighbours: int = 5) -> pd.Series:
        model, distance, means = self.model, Distance(self.model), np.full(len(self.Z), np.nan)
        for i in np.flatnonzero(np.isin(self.after, model.reference_classes)):
            means[i] = distance.nearest(self.Z[i], self.after[i : i + 1], n_neighbours)[1].mean()
        return self.series("plausibility", means)


def _taking(model: Model, answers: Answers) -> Model:
    """The model with floats for the whole numbers to which another tool has given fractions."""
    if not isinstance(answers, pd.DataFrame) or answers.empty:
        return model
    numbers = model.encoding.align(answers)[[f.name for f in model.schema if f.numeric]].select_dtypes("floating")
    split = [c for c in numbers if model.encoding.dtypes[c].kind in "iu" and (numbers[c] % 1 > 0).any()]
    return model.prepared(Model.with_floats, *split) if split else model


def _aligned(model: Model, labels: pd.Index, answers: Answers) -> tuple[FloatArray, Any]:
    """The encoded answer of each query, and whether it has one."""
    Z, found = np.full((len(labels), len(model.schema)), np.nan), np.zeros(len(labels), dtype=bool)
    places: Any
    if isinstance(answers, Counterfactuals):
        if not answers.labels.equals(pd.Index(list(labels))):
            raise ValueError("The counterfactuals must answer the rows of X, one each and in order.")
        places, answers = [i for i, answer in enumerate(answers) if answer.found], answers.rows
    elif not isinstance(answers, pd.DataFrame):
        raise TypeError(f"Pass the result of explain_many or a DataFrame, not a {type(answers).__name__}.")
    elif answers.index.equals(labels):
        places = np.arange(len(labels))
    elif labels.has_duplicates or answers.index.has_duplicates:
        raise ValueError("Answers are matched to queries by row label, so no label may repeat.")
    elif ((places := labels.get_indexer(answers.index)) < 0).any():
        raise ValueError(
            f"The counterfactuals have the row labels {listing(answers.index[places < 0])}, which X lacks."
        )
    if len(answers):
        Z[places] = model.encoding.encode(answers)
        found[places] = ~np.isnan(Z[places]).all(axis=1)  # some tools mark a failure with an empty row
    return Z, found
