"""The one check that every returned counterfactual passes."""

from collections.abc import Iterable

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.counterfactual.constraints import Constraints, changed
from xaikit.counterfactual.result import Counterfactual, in_blocks
from xaikit.model import Model


def lead(model: Model, probabilities: FloatArray, targets: IntArray) -> FloatArray:
    """How far each target's probability is past the point where the decision turns. `margin` asks for this much.

    With two classes that is its distance above the cut-off; with more, half its lead over the next class, which is
    the same thing at a cut-off of one half.
    """
    own, rival = _own_and_rival(probabilities, targets)
    if model.cut_off is not None:
        return own - np.where(targets == 1, model.cut_off, 1 - model.cut_off)
    return (own - rival) / 2


def _own_and_rival(probabilities: FloatArray, targets: IntArray) -> tuple[FloatArray, FloatArray]:
    rows, others = np.arange(len(probabilities)), probabilities.copy()
    others[rows, targets] = -np.inf
    return probabilities[rows, targets], others.max(axis=1)


def leads_by(model: Model, probabilities: FloatArray, targets: IntArray, margin: float) -> BoolArray:
    return lead(model, probabilities, targets) >= margin - 1e-12  # in floats, 0.6 - 0.5 is less than 0.1


def cut_off(model: Model, target: int) -> float:
    """The probability from which one of two classes is predicted."""
    return 0.5 if model.cut_off is None else model.cut_off if target else 1 - model.cut_off


def odds_ahead(model: Model, probabilities: FloatArray, targets: list[int], margin: float) -> FloatArray:
    """`lead` of the likeliest target less `margin`, in log-odds, in which effects come nearer to adding up.

    Exact in sign for two classes.
    """
    own, rival = _own_and_rival(probabilities, np.take(targets, probabilities[:, targets].argmax(axis=1)))
    cut = min(cut_off(model, targets[0]) + margin, 1.0)
    return np.log((own + 1e-12) / (rival + 1e-12)) - np.log((cut + 1e-12) / (1 - cut + 1e-12))


def check_margin(model: Model, margin: float) -> None:
    if margin and not model.has_probabilities:
        raise ValueError("margin needs a model that gives probabilities, and this one gives only labels.")


def reached(model: Model, constraints: Constraints, X: FloatArray, Z: FloatArray, margin: float = 0.0) -> IntArray:
    """Per row, the class that the user's own estimator predicts for `Z`; -1 if it breaks the schema or lacks margin.

    The estimator gets the rows in their final dtypes, and the constraints refuse any value that those would round.
    """
    valid, classes = constraints.allows(X, Z), model.classify(Z)
    if margin:
        valid &= leads_by(model, model.probabilities(Z), classes, margin) | ~changed(X, Z).any(axis=-1)
    return np.where(valid, classes, -1)


def verify(results: Counterfactual | Iterable[Counterfactual], model: Model | None = None) -> bool:
    """Whether every found row, as the user gets it, keeps the schema and is predicted as its target.

    `model` defaults to the one that was explained. Pass another to check old plans against a retrained model. For that,
    and for loaded plans, inferred bounds don't count, since they move with the reference rows.
    """
    found = [r for r in ([results] if isinstance(results, Counterfactual) else results) if r.found]
    for source, own in in_blocks(found):
        judge = model or source
        X, Z = (
            judge.encoding.encode(source.encoding.decode(np.array([getattr(result, part) for result in own])))
            for part in ("encoded_original", "encoded_values")
        )
        targets = np.array([judge.position(result.target) for result in own])
        constraints = Constraints(judge)
        if judge is not source or all(result.loaded for result in own):
            observed = [feature.observed and feature.numeric for feature in judge.schema]
            constraints.low[observed], constraints.high[observed] = -np.inf, np.inf
        if (reached(judge, constraints, X, Z) != targets).any():
            return False
    return True
