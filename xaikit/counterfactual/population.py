"""Recourse across many rows and by group. A row without a plan counts in every denominator."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.checks import listing, number, one_of, whole_number
from xaikit.counterfactual.pertcf.distance import Distance
from xaikit.counterfactual.result import LOADED, Counterfactual, Counterfactuals
from xaikit.display import paragraph, table
from xaikit.labels import by_row

__all__ = ["Recourse", "recourse"]

EVERYONE, NO_GROUP = "all rows", "(missing)"
TRIM = 0.01  # of each range, at either end. Else one outlier would make every change of its feature look cheap


@dataclass(frozen=True, eq=False, repr=False)
class Recourse:
    """Who has a plan, and at what cost. `rows` has each row's group, status, number of changes and cost.

    A plan's cost adds up its changes, each as a share of the feature's range without its outer 1% at either end; a
    change of category counts 1. So plans of different methods compare. A row without a plan has infinite cost.
    """

    plans: Counterfactuals
    rows: pd.DataFrame
    max_changes: int
    confidence: float

    def to_frame(self) -> pd.DataFrame:
        """A row per group. `short_share` counts plans of up to `max_changes`. Both intervals are distribution-free."""
        summaries = {name: self._summary(rows) for name, rows in self.rows.groupby("group", observed=True)}
        return pd.DataFrame(list(summaries.values()), pd.Index(list(summaries), name="group", tupleize_cols=False))

    def features(self) -> pd.DataFrame:
        """Per group, the share of all its rows whose plan changes each feature. The most used come first."""
        names = pd.Index(self.plans[0].model.schema.names, name="feature", tupleize_cols=False)
        used = pd.DataFrame([[name in plan.order for name in names] for plan in self.plans], columns=names)
        totals = used.sum().sort_values(ascending=False, kind="stable")
        shares = used.groupby(self.rows["group"].array, observed=True).mean().T.loc[totals.index[totals > 0]]
        return shares.set_axis(list(shares.columns), axis=1)

    def gaps(self, measure: str = "share") -> list[tuple[Hashable, Hashable]]:
        """The pairs of groups (lower, higher) whose intervals for "share" or "median_cost" don't overlap."""
        one_of("measure", measure, ("share", "median_cost"))
        frame = self.to_frame()
        apart = np.less.outer(frame[f"{measure}_high"].to_numpy(float), frame[f"{measure}_low"].to_numpy(float))
        groups = frame.index.tolist()
        return [(groups[a], groups[b]) for a, b in np.argwhere(apart)]

    def _summary(self, rows: pd.DataFrame) -> dict[str, Any]:
        from scipy.stats import binom, binomtest

        n, found = len(rows), rows[rows["found"]]
        low, high = binomtest(len(found), n).proportion_ci(self.confidence)
        # The k-th least and k-th greatest cost enclose the median. With too few rows, k is 0 and nothing is known.
        costs = np.concatenate([[0], np.sort(rows["cost"]), [np.inf]])
        k = int(binom.ppf((1 - self.confidence) / 2, n, 0.5))
        return {
            "rows": n,
            "with_plan": len(found),
            "share": len(found) / n,
            "share_low": low,
            "share_high": high,
            "short_share": (found["n_changes"] <= self.max_changes).sum() / n,
            "proved_impossible": int((rows["status"] == "infeasible").sum()),
            "median_cost": costs[(n + 1) // 2],
            "median_cost_low": costs[k],
            "median_cost_high": costs[n + 1 - k],
            "mean_changes": found["n_changes"].mean(),
        }

    def _readable(self) -> pd.DataFrame:
        def cost(value: float) -> str:
            return "unbounded" if np.isinf(value) else f"{value:.3g}"

        frame = self.to_frame()
        cells = [
            {
                "rows": f"{row.rows:,}",
                "with a plan": f"{row.share:.1%} ({row.share_low:.1%} to {row.share_high:.1%})",
                f"within {self.max_changes} changes": f"{row.short_share:.1%}",
                "median cost": f"{cost(row.median_cost)} ({cost(row.median_cost_low)} to {cost(row.median_cost_high)})",
            }
            for row in frame.itertuples()
        ]
        return pd.DataFrame(cells, frame.index.rename(None))

    def _caption(self) -> str:
        there = sum(plan.found and not plan.order for plan in self.plans)
        model, targets = self.plans[0].model, Counter(plan.target for plan in self.plans if plan.found)
        ends = [f"{model.class_names[model.position(label)]} ({count:,})" for label, count in targets.most_common()]
        most = max(plan.settings.get("max_changes", np.inf) for plan in self.plans)
        sentences = {
            f"The plans lead to {' and '.join(ends)}.": ends,
            f"Only plans of up to {most} change{'s' * (most > 1)} were sought.": most < len(model.schema),
            "A row without a plan counts too, at unbounded cost.": True,
            f"Rows that have the target already, here {there:,}, count as having a free plan.": there,
            f"In brackets: {100 * self.confidence:g}% intervals.": True,
            LOADED: any(plan.loaded for plan in self.plans),
        }
        return " ".join(sentence for sentence, applies in sentences.items() if applies)

    def __repr__(self) -> str:
        return f"{self._readable().to_string()}\n{self._caption()}"

    def _repr_html_(self) -> str:
        return table(self._readable()) + paragraph(self._caption())


def recourse(
    plans: Iterable[Counterfactual], groups: Any = None, *, max_changes: int = 3, confidence: float = 0.95
) -> Recourse:
    """Sum up the answers of `explain_many`, overall or by `groups`. None may leave a class that another aims at.

    `groups` is a Series under the rows' labels, or one value per plan. Missing is a group of its own.
    """
    answers = plans if isinstance(plans, Counterfactuals) else Counterfactuals(tuple(plans))
    if not len(answers):
        raise ValueError("There are no answers to sum up. Explain at least one row.")
    left = {plan.predicted for plan in answers if plan.predicted != plan.target}
    if both := left & {plan.target for plan in answers}:
        raise ValueError(
            f"Some plans lead to the class {listing(both)} and others away from it, and together they would hide a gap "
            "between groups. Explain only the rows that were denied, toward one target."
        )
    labels, distance = answers.labels, Distance(answers[0].model, trim=TRIM)
    columns = {
        "group": _groups(groups, labels),
        "status": [plan.status for plan in answers],
        "found": [plan.found for plan in answers],
        "n_changes": [len(plan.order) if plan.found else np.nan for plan in answers],
        "cost": [
            np.inf if plan.encoded_values is None else distance.gaps(plan.encoded_original, plan.encoded_values).sum()
            for plan in answers
        ],
    }
    limits = whole_number("max_changes", max_changes), number("confidence", confidence, 0.5, 0.9999)
    return Recourse(
        answers, pd.DataFrame(columns, index=labels.rename("row") if labels.nlevels == 1 else labels), *limits
    )


def _groups(groups: Any, labels: pd.Index) -> pd.Categorical:
    return with_missing_level([EVERYONE] * len(labels) if groups is None else by_row(groups, labels, "groups"))


def with_missing_level(values: Any) -> pd.Categorical:
    levels = pd.Categorical(values)
    if not levels.isna().any():
        return levels
    return (levels if NO_GROUP in levels.categories else levels.add_categories([NO_GROUP])).fillna(NO_GROUP)
