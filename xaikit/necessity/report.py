"""The result of a robustness analysis."""

import dataclasses
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray
from xaikit.checks import one_of, whole_number
from xaikit.display import paragraph, table
from xaikit.necessity.intervals import Estimate, estimate
from xaikit.necessity.ranks import monotonicity, scores_by_rank
from xaikit.necessity.result import Scores, rows_of_class
from xaikit.necessity.sets import SCORES
from xaikit.necessity.verdict import RANDOM, Support, compare, decide, half_width

BEST = "best found"
BASES = ("global", "local")


@dataclass(frozen=True, repr=False, eq=False)
class Robustness:
    """How well each explainer's rankings agree with the necessity and sufficiency of the features."""

    scores: Scores
    top_k: int
    error_rate: float
    seed_noise: float
    n_perturbations: int | None  # reference rows per score of a set; None if exact
    at: IntArray  # the positions in `scores` of the rows that were analysed
    importance: Mapping[Hashable, FloatArray]  # absolute attributions: runs x rows x features
    together: Mapping[Hashable, FloatArray]  # scores of the top features: runs x scores x rows x sizes
    reruns: Mapping[Hashable, FloatArray]  # the same under other seeds, for explainers that were given as one run

    @property
    def explainers(self) -> list[Hashable]:
        return list(self.importance)

    @property
    def winner(self) -> Hashable | None:
        """The explainer that beats all others and a random ranking, if there is one."""
        return decide(self.explainers, self.comparisons)[0]

    @property
    def verdict(self) -> str:
        terms = f"top {self.top_k}, {len(self.at):,} row{'s' * (len(self.at) > 1)}"
        return f"{decide(self.explainers, self.comparisons)[1]} ({terms}, error rate {100 * self.error_rate:g}%)."

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """For each pair, the lead in support: the mean necessity and sufficiency of the top 1 to k features."""
        support = {name: self._support(name, [0, 1]) for name in [*self.explainers, RANDOM]}
        return compare(support, self.error_rate)

    def by_rank(self) -> pd.DataFrame:
        """The mean score of the feature at each rank: its global score, as published, or the row's own (local)."""
        index = _grid(explainer=self.explainers, basis=BASES, score=SCORES, rank=range(1, self.top_k + 1))
        return self._means(self._curves, index)

    def monotonicity(self) -> pd.DataFrame:
        """For each curve of `by_rank`: the share of steps that don't rise, and the number of rises beyond noise."""
        records = [monotonicity(curves, self.scores.confidence) for curves in self._curves]
        index = _grid(explainer=self.explainers, basis=BASES, score=SCORES)
        return pd.DataFrame(records, index=index).assign(monotone=lambda frame: frame["monotonicity"] == 1)

    def by_size(self) -> pd.DataFrame:
        """The scores of the top 1, 2, ... k features together, also for a random ranking and the best found."""
        curves = [curve for runs in self.together.values() for curve in runs.mean(axis=0)]
        index = _grid(explainer=list(self.together), score=SCORES, size=range(1, self.top_k + 1))
        return self._means(curves, index)

    def to_frame(self) -> pd.DataFrame:
        """A row per explainer and score.

        `top_k` is the mean score of the top 1 to k features together. `scaled` puts it on a scale from a random
        ranking (0) to the best found (1), with the interval `low` to `high`.
        """
        ends = [[self._support(name, [s]).runs[0] for name in (RANDOM, BEST)] for s in range(len(SCORES))]
        records = [
            _on_scale(self._support(name, [s]), random, best, self.scores.confidence)
            for name in self.explainers
            for s, (random, best) in enumerate(ends)
        ]
        falling = self.monotonicity()["monotonicity"]
        columns = {f"{basis}_monotonicity": falling.xs(basis, level="basis").to_numpy() for basis in BASES}
        return pd.DataFrame(records, _grid(explainer=self.explainers, score=SCORES)).assign(**columns)

    def select(
        self, *, top_k: int | None = None, target: Any = None, explainers: Iterable[Hashable] | None = None
    ) -> Robustness:
        """The analysis for fewer ranks, the rows of one class or some explainers, without asking the model again."""
        top_k = self.top_k if top_k is None else whole_number("top_k", top_k)
        if top_k > self.top_k:
            raise ValueError(f"This analysis goes to rank {self.top_k}. Run robustness again for top_k={top_k}.")
        explainers = [explainers] if isinstance(explainers, str) else explainers
        names = self.explainers if explainers is None else list(explainers)
        if not names:
            raise ValueError("Select at least one explainer.")
        for name in names:
            one_of("explainer", name, self.explainers)
        scores, at, kept = self.scores, self.at, np.ones(len(self.at), dtype=bool)
        if target is not None:
            kept = rows_of_class(scores.model, scores.classes[at], target)
            at = np.flatnonzero(rows_of_class(scores.model, scores.classes, target)).searchsorted(at[kept])
            scores = scores.for_class(target)
        return dataclasses.replace(
            self,
            scores=scores,
            top_k=top_k,
            at=at,
            importance={name: self.importance[name][:, kept] for name in names},
            together={name: self.together[name][:, :, kept, :top_k] for name in [*names, RANDOM, BEST]},
            reruns={name: runs[:, :, kept, :top_k] for name, runs in self.reruns.items() if name in names},
        )

    def _means(self, curves: list[FloatArray], index: pd.Index) -> pd.DataFrame:
        columns = np.hstack([estimate(curve, self.scores.confidence) for curve in curves])
        return pd.DataFrame(columns.T, index, Estimate._fields)

    def _support(self, name: Hashable, which: list[int]) -> Support:
        """The mean over the sizes and the scores `which`, on the rows where one of them is defined."""
        defined = ~np.isnan(self.together[BEST][0, which]).all(axis=(0, 2))
        runs, seeds = (
            np.nanmean(values[:, which][:, :, defined], axis=(1, 3))
            for values in (self.together[name], self.reruns.get(name, self.together[name]))
        )
        return Support(runs, seeds.sum(axis=1) / max(1, int(defined.sum())), 0.0 if name == RANDOM else self.seed_noise)

    @cached_property
    def _curves(self) -> list[FloatArray]:
        """Rows x ranks, for each explainer, basis and score."""
        tables = [self.scores.overall(score).mean for score in SCORES]
        tables += [self.scores.local(score).to_numpy()[self.at] for score in SCORES]
        return [
            np.mean([scores_by_rank(run, values, self.top_k) for run in runs], axis=0)
            for runs in self.importance.values()
            for values in tables
        ]

    @property
    def _method(self) -> str:
        rows = "" if len(self.at) == len(self.scores.rows) else f" {len(self.at):,} of the scored rows were analysed."
        how = "exact" if self.n_perturbations is None else f"each sampled from {self.n_perturbations:,} reference rows"
        return f"Scaled scores run from a random ranking (0) to the best found (1). Scores of sets are {how}.{rows}"

    def __repr__(self) -> str:
        return "\n".join([self.verdict, self.to_frame().to_string(float_format="{:.3f}".format), self._method])

    def _repr_html_(self) -> str:
        return paragraph(self.verdict) + table(self.to_frame().round(3)) + paragraph(self._method)


def _on_scale(support: Support, random: FloatArray, best: FloatArray, confidence: float) -> dict[str, float]:
    record = dict.fromkeys(["top_k", "random", "best", "scaled", "low", "high"], np.nan)
    if not len(best):
        return record
    own = support.runs.mean(axis=0)
    record |= {"top_k": own.mean(), "random": random.mean(), "best": best.mean()}
    gain, room = own - random, best - random
    if room.mean() > 1e-12:
        record["scaled"] = scaled = gain.mean() / room.mean()
        if len(own) > 1:  # the delta method for a ratio of paired means
            reach = half_width(gain - scaled * room, [support], 1 - confidence) / room.mean()
            record |= {"low": scaled - reach, "high": min(1.0, scaled + reach)}
    return record


def _grid(**levels: Sequence[Hashable]) -> pd.MultiIndex:
    """Every combination of the levels. Unlike from_product it keeps their order, so pandas takes it as sorted."""
    codes = np.indices([len(level) for level in levels.values()]).reshape(len(levels), -1)
    return pd.MultiIndex([list(level) for level in levels.values()], list(codes), names=list(levels))
