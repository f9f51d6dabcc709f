"""Plans for a sample of the denied rows, and a few of them in order."""

from collections.abc import Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from xaikit.checks import listing, whole_number
from xaikit.counterfactual.ordce import OrdCE, interaction_matrix
from xaikit.counterfactual.pertcf import PertCF
from xaikit.counterfactual.population import TRIM, Recourse, recourse
from xaikit.counterfactual.result import Counterfactual, Counterfactuals, with_class_names
from xaikit.counterfactual.verification import cut_off
from xaikit.display import paragraph
from xaikit.model import Model
from xaikit.storage import save_results, save_schema
from xaikit.workbench.audit.subject import Subject
from xaikit.workbench.saving import claim_file

# An ordered plan chooses among this many features, so that its search ends by itself, long before the time limit.
_CHOICES = 4
_TIME_LIMIT = 10.0
_CAUSAL_FEATURES = 12  # the causal graph's time grows with the cube of this


@dataclass(frozen=True, eq=False, repr=False)
class DeniedPlans:
    """Recourse `overall` and `by_group` (None without such rows), and `examples` with their `ordered` plans."""

    n_denied: int  # among all test rows
    plans: Counterfactuals
    overall: Recourse | None
    by_group: Recourse | None
    examples: Counterfactuals
    ordered: Counterfactuals
    interactions: pd.DataFrame
    notes: tuple[str, ...]

    def to_frame(self) -> pd.DataFrame:
        """A row per searched row, with a plan or without."""
        frame = with_class_names(self.plans)[
            ["predicted", "status", "probability_before", "probability_after", "changes"]
        ]
        if (summed := self.by_group or self.overall) is not None:
            frame = summed.rows.drop(columns="status").join(frame)
        return _by_row(frame)

    def ordered_frame(self) -> pd.DataFrame:
        return _by_row(with_class_names(self.ordered))

    def _lines(self) -> list[str]:
        pairs = zip(self.examples, self.ordered, strict=True)
        kinds = ("nearest (PertCF)", "in order (OrdCE)")
        cases = [f"Row {p.label}, {kind}. {_words(p)}" for pair in pairs for kind, p in zip(kinds, pair, strict=True)]
        return [*cases, *self.notes]

    def __repr__(self) -> str:
        return "\n".join(self._lines())

    def _repr_html_(self) -> str:
        return "".join(map(paragraph, self._lines()))


def _by_row(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.rename_axis("row") if frame.index.nlevels == 1 else frame


def _words(plan: Counterfactual) -> str:
    if not plan.found:
        names = plan.settings["features"]
        gaps = [name for name in names if pd.isna(plan.original[name]) and plan.model.schema[name].numeric]
        reason = f" An ordered plan doesn't fill in a missing number, as in {listing(gaps)}." if gaps else ""
        return f"No plan was found that changes only {listing(names)}.{reason}"
    if not plan.model.has_probabilities:
        return f"{plan.sentence} {plan.note}".strip()
    chance = f"That class's probability goes from {plan.probability_before:.1%} to {plan.probability_after:.1%}"
    if plan.model.cut_off is not None:
        chance += f", and the cut-off is {cut_off(plan.model, plan.model.position(plan.target)):.1%}"
    return f"{plan.sentence} {chance}. {plan.note}".strip()


def denied_plans(
    subject: Subject, n_denied: int = 200, n_per_group: int = 30, n_examples: int = 3, max_changes: int = 3
) -> DeniedPlans:
    """Search a random `n_denied` of the test rows that don't get the favourable class.

    A group with fewer than `n_per_group` rows among them gets more, which count only by group. PertCF does this
    search, since its work is bounded by rounds and not by a clock: every machine gives the same shares.
    """
    model, denied, n_examples = subject.model, subject.denied, whole_number("n_examples", n_examples)
    chosen = np.arange(len(denied)) < whole_number("n_denied", n_denied)
    if subject.groups is not None:
        groups = subject.groups.loc[denied.index]
        chosen |= groups.groupby(groups, observed=True).cumcount().to_numpy() < whole_number("n_per_group", n_per_group)
    none = Counterfactuals(())
    if denied.empty:
        return DeniedPlans(0, none, None, None, none, none, pd.DataFrame(), ("No test row is denied.",))

    pertcf = PertCF(model, "uniform", seed=subject.seed, trim=TRIM)
    plans = pertcf.explain_many(denied[chosen], target=subject.favourable)
    overall = recourse(plans[:n_denied], max_changes=max_changes)
    by_group = None if subject.groups is None else recourse(plans, subject.groups, max_changes=max_changes)
    examples = _typical(overall, n_examples)
    if not examples:
        return DeniedPlans(len(denied), plans, overall, by_group, none, none, pd.DataFrame(), ("No row has a plan.",))

    popular = list(overall.features().index)
    choices = [list(dict.fromkeys([*plan.order, *popular]))[:_CHOICES] for plan in examples]
    interactions, note = _interactions(model, [*(name for names in choices for name in names), *popular])
    ordce = OrdCE(model, interactions)
    ordered = tuple(
        ordce.explain(denied.loc[[plan.label]], subject.favourable, features=names, time_limit=_TIME_LIMIT)
        for plan, names in zip(examples, choices, strict=True)
    )
    notes = [
        f"An ordered plan chooses among up to {_CHOICES} features: those of the nearest plan, then the most used.",
        note,
    ]
    if late := [plan.label for plan in ordered if plan.seconds >= _TIME_LIMIT]:
        notes.append(f"The ordered search ran out of time for the rows {listing(late)}, so a replay may differ there.")
    ordered_plans = Counterfactuals(ordered)
    return DeniedPlans(len(denied), plans, overall, by_group, examples, ordered_plans, interactions, tuple(notes))


def _typical(overall: Recourse, count: int) -> Counterfactuals:
    """Plans at evenly spaced ranks of cost, among the short ones if there are any."""
    rows = overall.rows.reset_index(drop=True)
    short = rows["n_changes"] <= _CHOICES
    ranked = rows.loc[short if short.any() else rows["found"], "cost"].sort_values(kind="stable").index
    places = sorted({int((i + 0.5) / count * len(ranked)) for i in range(count) if len(ranked)})
    return Counterfactuals(tuple(overall.plans[ranked[place]] for place in places))


def _interactions(model: Model, names: list[Hashable]) -> tuple[pd.DataFrame, str]:
    quantities = [name for name in dict.fromkeys(names) if model.schema[name].kind != "categorical"][:_CAUSAL_FEATURES]
    if len(quantities) < 2:
        return pd.DataFrame(), "The plans use fewer than two quantities, so the order of their steps doesn't matter."
    values = pd.DataFrame(model.encoded_reference, columns=list(model.schema.names))[quantities]
    try:
        effects = interaction_matrix(values)
    except ValueError:
        return pd.DataFrame(), "Too few rows are complete to estimate a causal graph, so the order of steps is free."
    return effects, (
        f"The order comes from a linear causal graph (DirectLiNGAM) over the {len(quantities)} quantities that the "
        "plans use most. It is an estimate from the table alone: check it before anyone acts on it."
    )


def save_plans_and_schema(subject: Subject, denied: DeniedPlans) -> None:
    """Write nearest.json, ordered.json and schema.yaml into plans/. Outside a batch run nothing is written."""
    if path := claim_file("plans", "schema", "yaml"):
        save_schema(subject.model.schema, path)
    for name, plans in {"nearest": denied.plans, "ordered": denied.ordered}.items():
        if path := claim_file("plans", name, "json"):
            # Without the search's trail and time, two runs write the same bytes.
            save_results([replace(plan, encoded_path=None, seconds=np.nan) for plan in plans], path)
