"""An audit's results in plain words."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from xaikit.agreement import NoiseFloor
from xaikit.checks import listing
from xaikit.counterfactual.population import Recourse
from xaikit.display import paragraph
from xaikit.necessity import Robustness, Scores
from xaikit.workbench.audit.plans import DeniedPlans
from xaikit.workbench.audit.quality import Quality, approved_in_another_group
from xaikit.workbench.audit.subject import Subject

_FLIPPED_ROWS = 1000


@dataclass(frozen=True, repr=False)
class Findings:
    """Pairs of a question and its answer."""

    answers: tuple[tuple[str, str], ...]

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.answers, columns=["question", "answer"])

    def __repr__(self) -> str:
        return "\n\n".join(f"{question}\n{answer}" for question, answer in self.answers)

    def _repr_html_(self) -> str:
        return "".join(f"<h3>{escape(question)}</h3>{paragraph(answer)}" for question, answer in self.answers)


def audit_findings(
    subject: Subject, quality: Quality, robustness: Robustness, floor: NoiseFloor, denied: DeniedPlans
) -> Findings:
    """What a reviewer should know first. Every sentence is computed from the results."""
    answers = {
        "What was audited?": _audited(subject),
        "How good is the model?": [quality.verdict],
        "Which features decide?": _deciding(subject, robustness.scores),
        "Which explainer can be trusted?": _trust(robustness),
        "Do the explainers agree?": _agreement(floor),
        "Can those who are denied change the outcome?": _recourse(subject, denied),
        "Do the groups fare alike?": _fairness(subject, quality, denied.by_group),
    }
    texts = {question: " ".join(sentences) for question, sentences in answers.items()}
    return Findings(tuple((question, text) for question, text in texts.items() if text))


def _audited(subject: Subject) -> Iterator[str]:
    model = subject.model
    yield f"A model that predicts {model.outcome!r} from {len(model.schema)} features of {subject.test.name!r}."
    yield subject.origin
    if model.cut_off is not None:
        yield f"It predicts {model.class_names[1]!r} from a probability of {model.cut_off:g}."
    yield f"A row counts as denied if it is not predicted as {subject.favourable_name!r}."
    if subject.guess:
        yield f"That class was assumed to be the favourable one because {subject.guess}."
        yield "If it isn't, run the audit again with --favourable."


def _deciding(subject: Subject, scores: Scores) -> Iterator[str]:
    meanings = {
        "necessity": ("necessary", "changing it alone overturns the prediction"),
        "sufficiency": ("sufficient", "its value alone brings the prediction to a row that had another"),
    }
    means = scores.to_frame()
    for score, (word, meaning) in meanings.items():
        if leaders := scores.leaders(score):  # type: ignore[arg-type]
            yield f"The most {word} feature is {leaders[0]!r}: {meaning} in {means[score].max():.1%} of tries."
            if leaders[1:]:
                yield f"The sample can't separate it from {listing(leaders[1:], most=3)}."
        else:
            yield f"No single feature was {word} in any row."
    count, denied = len(scores.rows), np.count_nonzero(scores.classes != subject.model.position(subject.favourable))
    rows = "denied test rows" if denied == count else f"test rows, with {denied:,} denied among them"
    yield f"This and the next two answers rest on {count:,} {rows}."


def _trust(robustness: Robustness) -> Iterator[str]:
    winner = robustness.winner
    yield "Neither is a clear winner." if winner is None else f"Prefer {winner}."
    yield robustness.verdict
    yield "The test is whether an explainer ranks first the features that really change the prediction."


def _agreement(floor: NoiseFloor) -> Iterator[str]:
    yield "They differ by more than chance explains." if floor.beyond_noise else "No difference shows beyond noise."
    shared, own = floor.scale.loc["feature_agreement", ["between", "floor"]]
    compared = floor.comparisons[floor.between][0]
    if not np.isnan(shared + own) and compared.top_k < compared.first.shape[1]:  # else they share all
        yield f"They share {shared:.0%} of a row's top {compared.top_k} features;"
        yield f"two runs of the noisier one share {own:.0%}."
    yield f"On a scale where 0 is full agreement, {floor.verdict}"


def _recourse(subject: Subject, denied: DeniedPlans) -> Iterator[str]:
    total = len(subject.test)
    yield f"The model denies {denied.n_denied:,} of {total:,} test rows ({denied.n_denied / total:.1%})."
    if denied.overall is None:
        return
    [row] = denied.overall.to_frame().itertuples()
    searched = "them" if row.rows == denied.n_denied else f"{row.rows:,} drawn at random"
    yield (
        f"A plan that reaches {subject.favourable_name!r} was found for {row.with_plan:,} of {searched} "
        f"({row.share:.1%}), and one of at most {denied.overall.max_changes} changes for {row.short_share:.1%}."
    )
    if row.proved_impossible:
        yield f"For {row.proved_impossible:,} the schema allows none."
    if unproved := row.rows - row.with_plan - row.proved_impossible:
        yield f"For {unproved:,} the search found none, which doesn't prove that there is none."
    if np.isfinite(row.median_cost):
        yield f"Half have a plan that costs at most {row.median_cost:.3g}, where 1 is a move across one feature's usual"
        yield "range, or one change of category."
    if len(used := denied.overall.features().iloc[:3, 0]):
        shares = ", ".join(f"{name!r} ({share:.0%})" for name, share in used.items())
        yield f"Plans most often change {shares}, in shares of the rows searched."
    if denied.examples:
        example = denied.examples[len(denied.examples) // 2]
        yield f"Row {example.label} is an example. {example.sentence}"
    if not subject.constrained:
        yield "No schema file says what can't change in life, such as age, so recourse may look easier than it is."


def _fairness(subject: Subject, quality: Quality, by_group: Recourse | None) -> Iterator[str]:
    if subject.groups is None or quality.groups is None:
        return
    rates = quality.groups.sort_values("denied_share", kind="stable")
    if len(rates) < 2:
        yield f"Every test row has the same {subject.groups.name!r}, so there is nothing to compare."
        return
    shown = rates if len(rates) <= 5 else rates.iloc[[0, -1]]
    shares = [f"{r.denied_share:.1%} for {r.Index!r} ({r.denied:,} of {r.rows:,})" for r in shown.itertuples()]
    span = f"is {', '.join(shares)}" if shown is rates else f"runs from {shares[0]} to {shares[1]}"
    yield f"By {subject.groups.name!r}, the share denied {span}."
    if rates["denied_high"].min() < rates["denied_low"].max():
        pair = rates["denied_high"].idxmin(), rates["denied_low"].idxmax()
        yield f"The gap between {pair[0]!r} and {pair[1]!r} lies beyond their intervals."
    elif (closest := _least_alike(rates))[0] < 0.05:
        chance, one, other = closest
        yield f"The intervals overlap, but Fisher's test tells {one!r} from {other!r} (p = {chance:.2g})."
    else:
        yield "The intervals of these shares overlap."
    if subject.held:
        yield f"The group is among the model's inputs, as {listing(subject.held, most=4)}."
        if len(denied := subject.denied.head(_FLIPPED_ROWS)):
            count = approved_in_another_group(subject, denied)
            yield f"With another group's values there, {count:,} of {len(denied):,} denied rows would be approved."
    if by_group is None or len(frame := by_group.to_frame()) < 2:
        yield "Fewer than two groups have denied rows, so their recourse can't be compared."
        return
    for measure, what, form in [("share", "The share with a plan", ".1%"), ("median_cost", "The median cost", ".3g")]:
        values = frame[measure]
        gaps = by_group.gaps(measure)
        widest = max(gaps, key=lambda gap: values[gap[1]] - values[gap[0]]) if gaps else None
        low, high = (
            f"{_worded(values[name], form)} for {name!r}" for name in widest or (values.idxmin(), values.idxmax())
        )
        if widest:
            yield f"{what} differs beyond its intervals: {low} against {high}."
        elif values.nunique() == 1:
            yield f"{what} is the same in every group: {_worded(values.iloc[0], form)}."
        else:
            yield f"{what} runs from {low} to {high}, but the intervals overlap."
    if small := list(frame.index[frame["rows"] < 20]):
        yield f"Fewer than 20 denied rows were searched for {listing(small, most=4)}, so a real gap could go unseen."


def _least_alike(rates: pd.DataFrame) -> tuple[float, Any, Any]:
    """The least p-value among the pairs of groups, times their number, and that pair."""
    from scipy.stats import fisher_exact

    pairs = list(combinations(rates.itertuples(), 2))
    chances = [fisher_exact([[row.denied, row.rows - row.denied] for row in pair]).pvalue for pair in pairs]
    one, other = pairs[np.argmin(chances)]
    return min(chances) * len(pairs), one.Index, other.Index


def _worded(value: float, form: str) -> str:
    return "unbounded (most rows have no plan)" if np.isinf(value) else format(value, form)
