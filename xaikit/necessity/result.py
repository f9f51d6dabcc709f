"""Local and global scores, and the rows behind them."""

import dataclasses
from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray, IntArray
from xaikit.checks import listing, one_of, plain, unknown
from xaikit.display import paragraph, table
from xaikit.model import Model
from xaikit.necessity.intervals import Estimate, class_weights, estimate
from xaikit.necessity.sets import SCORES, Score, Sets

QUADRANTS = ("neither", "necessary", "sufficient", "necessary and sufficient")


def rows_of_class(model: Model, classes: IntArray, target: Any) -> BoolArray:
    position = model.position(target)
    if position not in classes:
        raise ValueError(
            f"No row is predicted as {model.class_names[position]!r}, so there is nothing to score. "
            f"The rows are predicted as {listing(model.class_names[c] for c in np.unique(classes))}."
        )
    return classes == position


@dataclass(frozen=True, repr=False, eq=False)
class ForwardCounterfactuals:
    """The changed rows behind one local score, each under the label of the reference row that it draws on."""

    rows: pd.DataFrame
    predictions: pd.Series
    counts: pd.Series  # whether the row counts toward the score
    score: float
    summary: str

    def to_frame(self) -> pd.DataFrame:
        return pd.concat([self.predictions, self.counts, self.rows], axis=1)

    def __repr__(self) -> str:
        return f"{self.summary}\n{self.to_frame()}"

    def _repr_html_(self) -> str:
        return paragraph(self.summary) + table(self.to_frame(), max_rows=12)


@dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """Local scores (`necessity` and `sufficiency`, rows x features or sets) and their global means (`to_frame`)."""

    necessity: pd.DataFrame
    sufficiency: pd.DataFrame
    target: Any
    n_perturbations: int | None  # reference rows per score; None if exact
    budget: int | None  # None if the caller chose n_perturbations
    seed: int
    confidence: float
    model: Model
    rows: FloatArray  # encoded
    classes: IntArray  # predicted, as positions
    sets: Sets
    given: pd.Series  # the predicted class position of every row of X, also those that target left out

    @property
    def exact(self) -> bool:
        return self.n_perturbations is None

    def local(self, score: Score) -> pd.DataFrame:
        one_of("score", score, SCORES)
        return self.necessity if score == "necessity" else self.sufficiency

    def overall(self, score: Score) -> Estimate:
        """Necessity averages the rows; sufficiency averages the classes equally."""
        weights = class_weights(self.classes) if score == "sufficiency" else None
        return estimate(self.local(score).to_numpy(), self.confidence, weights)

    def to_frame(self) -> pd.DataFrame:
        estimates = {score: self.overall(score) for score in SCORES}
        columns: dict[str, FloatArray] = {score: estimates[score].mean for score in SCORES}
        for score, (_, low, high) in estimates.items():
            columns |= {f"{score}_low": low, f"{score}_high": high}
        return pd.DataFrame(columns, index=self.necessity.columns)

    def leaders(self, score: Score = "necessity") -> list[Hashable]:
        """The feature with the top global score, then those whose intervals overlap its own. Empty if all are 0."""
        mean, low, high = self.overall(score)
        low, high = np.fmin(low, mean), np.fmax(high, mean)  # one row has no interval
        order = np.argsort(-mean, kind="stable")
        return [self.necessity.columns[j] for j in order if mean[j] > 0 and not high[j] < low[order[0]]]

    def quadrants(self, cuts: tuple[float, float] | None = None) -> pd.Series:
        """Whether each feature's global necessity and sufficiency lie above `cuts`, by default their means."""
        frame = self.to_frame()[list(SCORES)]
        high = frame.to_numpy() > np.asarray(frame.mean() if cuts is None else cuts) + 1e-12
        return pd.Series(np.array(QUADRANTS)[high @ [1, 2]], index=frame.index, name="quadrant")

    def for_class(self, target: Any) -> Scores:
        """The scores of the rows predicted as `target`. Nothing is computed again."""
        kept = rows_of_class(self.model, self.classes, target)
        return dataclasses.replace(
            self,
            necessity=self.necessity.loc[kept],
            sufficiency=self.sufficiency.loc[kept],
            target=self.model.classes[self.model.position(target)],
            rows=self.rows[kept],
            classes=self.classes[kept],
            sets=self.sets.of_rows(kept),
        )

    def counterfactuals(self, row: Hashable, feature: Hashable, score: Score = "necessity") -> ForwardCounterfactuals:
        """The forward counterfactuals behind the score of `feature` (or a set) in the row labelled `row`."""
        from xaikit.necessity.hybrids import hybrids, queries_by_content, shuffled_donors

        model, local, row = self.model, self.local(score), plain(row)
        i, j = [_position(local.index, row, "row")], _position(local.columns, feature, str(local.columns.name))
        donors, query = model.prepared(shuffled_donors, self.seed), queries_by_content(self.rows[i], self.classes[i])
        mask = self.sets.masks[self.sets.chosen[i, j]]
        draws = self.n_perturbations or len(donors.order)
        distinct, hybrid, _, donor = hybrids(model, donors, query, mask, score, draws)
        order = np.argsort(donor)
        hybrid, index = hybrid[order], model.reference_index[donor[order]]
        predicted = model.classify(distinct)[hybrid]
        counts = (predicted == query.classes) == (score == "sufficiency")
        own = model.class_names[query.classes[0]]
        finding = (
            f"Row {row!r} stops being {own!r} with {counts.sum():,} of {len(counts):,} other values of {feature!r}"
            if score == "necessity"
            else f"{counts.sum():,} of {len(counts):,} unlike rows become {own!r} with {feature!r} as in row {row!r}"
        )
        value = float(local.iloc[i[0], j])
        return ForwardCounterfactuals(
            rows=model.encoding.decode(distinct[hybrid], index),
            predictions=pd.Series(pd.Index(model.class_names)[predicted], index=index, name="prediction"),
            counts=pd.Series(counts, index=index, name="counts"),
            score=value,
            summary=f"{finding}: {score} {value:.3g}.",
        )

    @property
    def notes(self) -> list[str]:
        """How the scores were computed, which features lead, and what limits them."""
        model, count = self.model, len(self.rows)
        which = "" if self.target is None else f" predicted as {model.class_names[self.classes[0]]!r}"
        how = f"exact over {len(model.reference_index):,} reference rows"
        if not self.exact:
            how = f"each sampled from {self.n_perturbations:,} of {len(model.reference_index):,} reference rows"
            if self.budget is not None:
                how += f", since exact scores would exceed the budget of {self.budget:,} predictions"
        notes = [f"Scores of {count:,} row{'s' * (count > 1)}{which}, {how}. Intervals: {100 * self.confidence:g}%."]
        for score in SCORES:
            if leaders := self.leaders(score):
                tie = "a tie within the intervals between " * (len(leaders) > 1)
                notes.append(f"Highest {score}: {tie}{listing(leaders, most=4)}.")
        if (undefined := self.sufficiency.iloc[:, 0].isna().to_numpy()).any():
            name = model.class_names[self.classes[undefined][0]]
            notes.append(f"Sufficiency is undefined for rows predicted as {name!r}: so is every reference row.")
        if model.schema.rules:
            notes.append(
                "Values are exchanged without regard to the schema's rules. To move dummy columns together, declare "
                "them as one feature with Schema.infer(X, one_hot=...); for other linked features, pass sets."
            )
        return notes

    def __repr__(self) -> str:
        return "\n".join([*self.notes, self.to_frame().to_string(float_format="{:.3f}".format, max_rows=60)])

    def _repr_html_(self) -> str:
        return "".join(map(paragraph, self.notes)) + table(self.to_frame().round(4))


def _position(index: pd.Index, label: Hashable, what: str) -> int:
    found = index.get_indexer_for(pd.Index([label], tupleize_cols=False))
    if len(found) > 1:
        raise ValueError(f"{len(found)} rows have the label {label!r}. Reset the index to tell them apart.")
    if found[0] < 0:
        raise unknown(what, label, index)
    return int(found[0])
