"""The PertCF explainer: prepares once, then answers queries."""

import time
from dataclasses import fields
from itertools import compress
from typing import Any, Literal

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.checks import number, one_of, whole_number
from xaikit.counterfactual.constraints import changed
from xaikit.counterfactual.pertcf.distance import Distance, Similarities
from xaikit.counterfactual.pertcf.judge import Answer, Judge, Search, quickest_judge
from xaikit.counterfactual.pertcf.published import published_search
from xaikit.counterfactual.pertcf.space import Query, Settings, Space
from xaikit.counterfactual.result import Counterfactual, Counterfactuals, Status, answer_rows
from xaikit.counterfactual.verification import check_margin, reached
from xaikit.model import Model


class PertCF:
    """Finds a nearby row that `model` predicts as another class, within the model's schema.

    `shap_values` weight the features in the distance: a table of classes x features (such as the `shap_values` of an
    earlier explainer), "uniform", or None to compute them. `similarity_matrices` maps a feature to the similarities
    of its levels, as {(level, level): similarity} or as a square table; pairs left out have similarity 0. A number's
    distance is a share of its range, which leaves out the share `trim` of the reference rows at either end.
    """

    def __init__(
        self,
        model: Model,
        shap_values: pd.DataFrame | Literal["uniform"] | None = None,
        similarity_matrices: Similarities | None = None,
        seed: int = 0,
        *,
        trim: float = 0.0,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(f"PertCF needs a Model, not a {type(model).__name__}. Pass xk.Model(estimator, X_train).")
        whole_number("seed", seed, 0)
        if shap_values is None:
            from xaikit.attribution import shap_importance

            shap_values = shap_importance(model, seed=seed)
        if isinstance(shap_values, str):
            one_of("shap_values", shap_values, ["uniform"])
        self.model = model
        self.similarity_matrices = similarity_matrices
        weights = None if isinstance(shap_values, str) else shap_values
        self.distance = Distance(model, weights, similarity_matrices, number("trim", trim, 0, 0.2))
        self._space = Space(model, self.distance, seed)
        self._judge = quickest_judge(model)

    @property
    def shap_values(self) -> pd.DataFrame:
        """The weights, classes x features. Save them with `to_csv`, and pass them to a later explainer."""
        classes = pd.Index(self.model.classes, name="class")
        return pd.DataFrame(self.distance.weights, index=classes, columns=list(self.model.schema.names), copy=True)

    def explain(
        self,
        x: Any,
        target: Any = None,
        coef: float = Settings.coef,
        num_iter: int = Settings.num_iter,
        refine: bool = Settings.refine,
        *,
        margin: float = Settings.margin,
        noise: float = Settings.noise,
        change_cost: float = Settings.change_cost,
        max_predictions: int | None = Settings.max_predictions,
    ) -> Counterfactual:
        """A row near `x` that is predicted as the label `target`; by default, as the nearest other class.

        A higher `coef` makes the search go on for smaller gains, for at most `num_iter` rounds. `refine=False` is the
        published algorithm. The target's probability must be `margin` past the point where the decision turns.

        The refined search looks for an answer that keeps its class when the numbers shift by up to `noise` of their
        range, and changes one more feature only if that shortens the distance by `change_cost`. For a slow
        black box, `max_predictions` replaces it by a search that puts at most so many rows to the model.
        """
        settings = Settings(coef, num_iter, refine, margin, noise, change_cost, max_predictions)
        return self._explain(*self._one_row(x, target), target, settings)[0]

    def explain_many(
        self, X: Any, n_jobs: int | None = None, *, target: Any = None, **settings: Any
    ) -> Counterfactuals:
        """`explain` for each row of `X`. The rows share their model calls."""
        checked = _settings(settings)
        labels, Z, predicted = self.model.rows(X, quick=target is None)

        def work(rows: slice) -> list[Counterfactual]:
            return self._explain(labels[rows], Z[rows], predicted[rows], target, checked)

        return answer_rows(self.model, work, labels, 64, n_jobs, "PertCF")

    def explain_diverse(self, x: Any, n: int = 3, *, target: Any = None, **settings: Any) -> Counterfactuals:
        """Up to `n` answers for one row. Each leaves alone the feature that each earlier answer relied on most."""
        whole_number("n", n)
        row, checked = self._one_row(x, target), _settings(settings)
        held = np.zeros(len(self.model.schema), dtype=bool)
        results = self._explain(*row, target, checked)
        while len(results) < n and (z := results[-1].encoded_values) is not None and results[-1].order:
            original, aim = results[-1].encoded_original, self.model.position(results[-1].target)
            shares = self.distance.gaps(original, z) * self.distance.weights[aim]
            held[np.where(changed(original, z), shares, -1).argmax()] = True
            results += self._explain(*row, target, checked, held)
        return Counterfactuals(tuple([result for result in results if result.found] or results))

    def _one_row(self, x: Any, target: Any) -> tuple[pd.Index, FloatArray, IntArray]:
        labels, Z, predicted = self.model.rows(x, quick=target is None)
        if len(Z) != 1:
            raise ValueError(f"Expected one row, but got {len(Z)}. Use explain_many for several.")
        return labels, Z, predicted

    def _explain(
        self,
        labels: pd.Index,
        X: FloatArray,
        predicted: IntArray,
        target: Any,
        settings: Settings,
        held: BoolArray | None = None,
    ) -> list[Counterfactual]:
        started, model = time.perf_counter(), self.model
        check_margin(model, settings.margin)
        wanted = None if target is None else model.position(target)
        classes = np.arange(len(model.classes))
        held = np.zeros(X.shape[1], dtype=bool) if held is None else held
        queries = [
            Query(x, classes[classes != own if wanted is None else classes == wanted], held)
            for x, own in zip(X, predicted, strict=True)
        ]
        answers = {i: Answer(X[i], int(own), X[i : i + 1]) for i, own in enumerate(predicted) if own == wanted}
        answers |= self._solve({i: query for i, query in enumerate(queries) if i not in answers}, settings)

        ends = [answers[i].values if i in answers else x for i, x in enumerate(X)]
        before, after = np.split(self._judge.probabilities(np.vstack([X, *ends])), 2)
        seconds = (time.perf_counter() - started) / len(X)
        results = []
        for i, (label, (x, targets, _)) in enumerate(zip(labels, queries, strict=True)):
            found: dict[str, Any] = {"encoded_values": None}
            aim = int(targets[0]) if len(targets) == 1 else None
            if i in answers:
                z, aim, path, note = answers[i]
                status: Status = "optimal" if aim == predicted[i] else "feasible"
                order = tuple(compress(model.schema.names, changed(x, z)))
                found = {"encoded_values": z, "order": order, "encoded_path": path, "note": note}
                found |= {"distance": float(self.distance(x, z, aim)), "probability_after": float(after[i, aim])}
            else:
                low, high = self._space.constraints.interval(x)
                status = "infeasible" if ((low > high) | ((low == x) & (high == x))).all() else "not_found"
            results.append(
                Counterfactual(
                    model=model,
                    label=label,
                    encoded_original=x,
                    predicted=model.classes[predicted[i]],
                    target=None if aim is None else model.classes[aim],
                    status=status,
                    method="PertCF",
                    probability_before=np.nan if aim is None else float(before[i, aim]),
                    settings=dict(vars(settings)),
                    seconds=seconds,
                    **found,
                )
            )
        return results

    def _solve(self, queries: dict[int, Query], settings: Settings) -> dict[int, Answer]:
        """The answers that the estimator confirms. A query whose answer it rejects is searched again on its word."""
        accepted: dict[int, Answer] = {}
        budget = settings.max_predictions
        for judge in (self._judge, Judge(self.model)):
            searches = [self._search(query, settings, budget) for query in queries.values()]
            outcomes = judge.run(searches, settings.margin)
            answers = {i: answer for i, answer in zip(queries, outcomes, strict=True) if answer is not None}
            if not answers:
                break
            X, Z = np.array([queries[i].x for i in answers]), np.array([a.values for a in answers.values()])
            targets = np.array([answer.target for answer in answers.values()])
            valid = reached(self.model, self._space.constraints, X, Z, settings.margin) == targets
            accepted |= {i: answers[i] for i, holds in zip(answers, valid, strict=True) if holds}
            queries = {i: queries[i] for i in answers if i not in accepted}
            budget = budget and budget // 2  # the estimator's word takes two predictions a row
        return accepted

    def _search(self, query: Query, settings: Settings, budget: int | None) -> Search:
        if not settings.refine and (answer := (yield from published_search(self._space, query, settings))):
            return answer
        # These load numba.
        from xaikit.counterfactual.pertcf.frugal import frugal_search
        from xaikit.counterfactual.pertcf.refined import refined_search

        structure = self._judge.structure
        if budget and (structure is None or np.isnan(structure.scores(query.x[None])).any()):
            return (yield from frugal_search(self._space, query, settings, budget))
        answer = yield from refined_search(self._space, query, settings)
        if answer is None or settings.refine:
            return answer
        return answer._replace(note="No reference row could serve as neighbour, so the refined search found this.")

    def __repr__(self) -> str:
        return f"PertCF({self.model!r})"


def _settings(given: dict[str, Any]) -> Settings:
    for name in given:
        one_of("setting", name, ["target", *(field.name for field in fields(Settings))])
    return Settings(**given)
