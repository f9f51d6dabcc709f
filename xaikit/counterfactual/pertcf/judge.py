"""Many searches, one model call at a time.

A search is a generator over a single query: it yields the rows that it wants judged, is sent the `Verdict`, and
returns its answer. It never sees another query, so its answer is the same alone and in a batch.
"""

from collections.abc import Generator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from xaikit.arrays import FloatArray, IntArray
from xaikit.counterfactual.verification import leads_by
from xaikit.model import Model

if TYPE_CHECKING:
    from xaikit.structure import Structure


class Verdict(NamedTuple):
    probabilities: FloatArray
    classes: IntArray
    reached: IntArray  # the class if it leads by the margin, else -1


class Answer(NamedTuple):
    values: FloatArray
    target: int
    path: FloatArray
    note: str = ""


type Search = Generator[FloatArray, Verdict, Answer | None]


class Judge(NamedTuple):
    """Predicts for a search: by default with the estimator's own labels and probabilities."""

    model: Model
    structure: "Structure | None" = None  # gives the probabilities in place of the estimator
    by_probability: bool = False  # whether the probabilities decide the class, which saves a call

    def probabilities(self, Z: FloatArray) -> FloatArray:
        return self.model.probabilities(Z, self.structure)

    def verdict(self, Z: FloatArray, margin: float = 0.0) -> Verdict:
        model, probabilities = self.model, np.ascontiguousarray(self.probabilities(Z))
        classes = model.decide(probabilities) if self.by_probability else model.classify(Z)
        reached = np.where(leads_by(model, probabilities, classes, margin), classes, -1) if margin else classes
        return Verdict(probabilities, classes, reached)

    def run(self, searches: Sequence[Search], margin: float) -> list[Answer | None]:
        # A search's first request grows with the square of the number of features. Only an estimator's call is so
        # slow that it pays to share it among more rows than the cache holds.
        size = max(1, (4_000 if self.structure else 40_000) // len(self.model.schema) ** 2)
        groups = (searches[start : start + size] for start in range(0, len(searches), size))
        return [answer for group in groups for answer in self._run_together(group, margin)]

    def _run_together(self, searches: Sequence[Search], margin: float) -> list[Answer | None]:
        answers: list[Answer | None] = [None] * len(searches)
        replies: dict[int, Verdict | None] = dict.fromkeys(range(len(searches)))
        while True:
            requests = {}
            for i, reply in replies.items():
                try:
                    requests[i] = next(searches[i]) if reply is None else searches[i].send(reply)
                except StopIteration as stop:
                    answers[i] = stop.value
            if not requests:
                return answers
            probabilities, classes, reached = self.verdict(np.concatenate(list(requests.values())), margin)
            replies, start = {}, 0
            for i, rows in requests.items():
                own = slice(start, start := start + len(rows))
                replies[i] = Verdict(probabilities[own], classes[own], reached[own])


def quickest_judge(model: Model) -> Judge:
    """The cheapest judge that agrees with the estimator on the reference rows.

    An estimator's predict may not follow its probabilities, as with an SVC or a tuned threshold.
    """
    judge = Judge(model, _search_structure(model), by_probability=True)
    if judge.structure:  # it was checked against the estimator's labels and probabilities when it was read
        return judge
    sample = slice(None, None, 1 + len(model.encoded_reference) // 400)
    agrees = judge.verdict(model.encoded_reference[sample]).classes == model.reference_classes[sample]
    return judge if agrees.all() else Judge(model)


def _search_structure(model: Model) -> "Structure | None":
    from xaikit.structure import Trees

    structure = model.structure
    if structure is None or structure.link is None:
        return None
    form: Any = structure.form
    if isinstance(form, Trees):
        from xaikit.counterfactual.pertcf.leaves import leaf_sets

        form = leaf_sets(form, len(model.schema)) or form
    # A search only makes levels that exist, and their positions need no coding.
    listed = {j: values for j, values in structure.listed.items() if model.encoding.numeric[j]}
    return replace(structure, form=form, listed=listed)
