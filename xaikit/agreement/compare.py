"""Two explainers compared on the same rows."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaikit.agreement.ranks import RANK_METRICS, rank_metrics
from xaikit.agreement.score import ScoreSettings, fit_features, kept_pairs, overall, score_terms
from xaikit.arrays import FloatArray, row_blocks
from xaikit.attribution import Attributions, aligned
from xaikit.checks import one_of, whole_number
from xaikit.display import paragraph, table
from xaikit.labels import by_row

METRICS = ("score", *RANK_METRICS)


@dataclass(frozen=True, repr=False, eq=False)
class Disagreement:
    """How far two aligned tables of attributions disagree. Differences are `second` less `first`.

    `score` is 0 for perfect agreement and stays below 1. The rank metrics run the other way: 1 is perfect.
    """

    first: pd.DataFrame
    second: pd.DataFrame
    names: tuple[str, str]
    scale: str | None
    top_k: int
    settings: ScoreSettings
    features: pd.DataFrame

    @property
    def score(self) -> float:
        return overall(self.features)

    @property
    def angular(self) -> float:
        return overall(self.features, "angular")

    @property
    def linear(self) -> float:
        return overall(self.features, "linear")

    @cached_property
    def rank_metrics(self) -> pd.DataFrame:
        """The six rank metrics of each row. Trimming doesn't apply, since a ranking needs the whole row."""
        metrics = rank_metrics(self.first.to_numpy(), self.second.to_numpy(), self.top_k)
        return pd.DataFrame(metrics, index=self.first.index, columns=RANK_METRICS)

    @property
    def rows_left_out(self) -> int:
        """The rows without rank metrics, since an explainer gives them only zeros."""
        return int(self.rank_metrics["feature_agreement"].isna().sum())

    @property
    def metrics(self) -> pd.Series:
        """The score and the mean of each rank metric."""
        return pd.Series([self.score, *self.rank_metrics.mean()], index=pd.Index(METRICS, name="metric"), name="value")

    def to_frame(self) -> pd.DataFrame:
        """Each feature's score, its share of the overall score's weight, its fitted line and its statistics."""
        return self.features.copy()

    def pairs(self, feature: Hashable) -> tuple[FloatArray, FloatArray]:
        """The two explainers' attributions to a feature, without the trimmed pairs."""
        one_of("feature", feature, self.first.columns)
        a, b = self.first[feature].to_numpy(), self.second[feature].to_numpy()
        keep = kept_pairs(a, b, self.settings.trim)
        return a[keep], b[keep]

    def worst_features(self, n: int = 5) -> pd.DataFrame:
        """The features that add most to the score. All features' `contribution`s sum to it."""
        features = self.to_frame()
        features.insert(0, "contribution", features["score"] * features["share"])
        return features.nlargest(whole_number("n", n), "contribution")

    def worst_rows(self, n: int = 5) -> pd.DataFrame:
        """The rows that lie furthest from y = x on average, each with the feature of its largest difference."""
        a, b = self.first.to_numpy(), self.second.to_numpy()
        distance = np.concatenate([np.abs(a[part] - b[part]).mean(axis=1) for part in row_blocks(a.shape)]) / np.sqrt(2)
        rows = np.argsort(-distance, kind="stable")[: whole_number("n", n)]
        widest = np.abs(a[rows] - b[rows]).argmax(axis=1)
        columns = {
            "distance": distance[rows],
            "feature": self.first.columns[widest],
            "first": a[rows, widest],
            "second": b[rows, widest],
            **dict(zip(RANK_METRICS, rank_metrics(a[rows], b[rows], self.top_k).T, strict=True)),
        }
        frame = pd.DataFrame(columns, index=self.first.index[rows])
        return frame.rename(columns=dict(zip(("first", "second"), self.names, strict=True)))

    def _heading(self) -> str:
        text = (
            f"{self.names[0]} and {self.names[1]} disagree by {self.score:.3f} on {len(self.first):,} rows "
            f"(angular {self.angular:.3f}, linear {self.linear:.3f}; 0 is perfect agreement)."
        )
        if len(self.first) == 1:
            text += " One row has no slope, so the angular term is 0: compare the linear term, not the score."
        if self.rows_left_out < len(self.first) and self.top_k < self.first.shape[1]:  # else they share all
            text += f" They share {self.metrics['feature_agreement']:.0%} of their top {self.top_k} features."
        if self.rows_left_out:
            text += f" Rows without any attribution, left out of the rank metrics: {self.rows_left_out:,}."
        return text

    def _worst(self) -> pd.DataFrame:
        return self.worst_features()[["contribution", "score", "slope", "sign_match", "correlation"]]

    def __repr__(self) -> str:
        parts = [self.metrics.to_frame(), self._worst()]
        return "\n\n".join([self._heading(), *(part.to_string(float_format="{:.3f}".format) for part in parts)])

    def _repr_html_(self) -> str:
        metrics = table(self.rank_metrics.mean().to_frame("mean").T.rename(columns=lambda name: name.replace("_", " ")))
        return paragraph(self._heading()) + metrics + paragraph("The features that add most:") + table(self._worst())


def disagreement(
    first: Any,
    second: Any,
    *,
    rows: Any = None,
    top_k: int | None = None,
    weight: float = 0.5,
    steepness: float = 3.0,
    midpoint: float = 1.0,
    normalize: bool = True,
    trim: float = 0.0,
    names: tuple[str, str] | None = None,
) -> Disagreement:
    """Compare two explainers' attributions, each in any form that `as_attributions` takes.

    Rows and features are matched by label. `rows` is true for each row to compare (see `select_rows`). `top_k` is for
    the rank metrics: 5, or all features if fewer. `weight` is the angular term's share of the score. The distance to
    y = x, divided by the tables' root mean square if `normalize`, passes through a logistic with `steepness` and
    `midpoint`. `trim` drops, feature by feature, the pairs in which either value is in that share of a tail.
    """
    settings = ScoreSettings(weight, steepness, midpoint, normalize, trim)
    names = names or _names(first, second)
    if isinstance(names, str) or len(set(names)) != 2:
        raise ValueError(f"names must be two different names, not {names!r}.")
    one, other = aligned(dict(zip(names, (first, second), strict=True))).values()
    a, b = one.values, other.values
    if rows is not None:
        keep = _selected(rows, one)
        a, b = a[keep], b[keep]
    top_k = min(5, a.shape[1]) if top_k is None else whole_number("top_k", top_k)
    if top_k > a.shape[1]:
        raise ValueError(f"top_k is {top_k}, but there are only {a.shape[1]} features.")
    fits = fit_features(a.to_numpy(), b.to_numpy(), trim)
    features = pd.DataFrame(score_terms(fits, settings) | fits, a.columns.to_flat_index().rename("feature"))
    features = features.drop(columns=["total", "size"])
    return Disagreement(a, b, (one.method, other.method), one.scale or other.scale, top_k, settings, features)


def _names(first: Any, second: Any) -> tuple[str, str]:
    a, b = (one.method if isinstance(one, Attributions) else name for one, name in [(first, "A"), (second, "B")])
    return (f"{a} 1", f"{b} 2") if a == b else (a, b)


def _selected(rows: Any, attributions: Attributions) -> np.ndarray:
    keep = np.asarray(by_row(rows if attributions.labelled else np.asarray(rows), attributions.values.index, "rows"))
    if keep.dtype != bool:
        raise ValueError("rows must be true or false for each row, as select_rows gives it.")
    if not keep.any():
        raise ValueError(f"The filter keeps none of the {len(keep):,} rows.")
    return keep
