"""The disagreement between two explainers, on a scale from their own noise to shuffled explanations."""

import dataclasses
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import combinations, permutations
from typing import Any

import numpy as np
import pandas as pd

from xaikit.agreement.compare import METRICS, Disagreement, disagreement
from xaikit.attribution import Attributions, aligned, lime_attributions, shap_attributions
from xaikit.checks import one_of, whole_number
from xaikit.display import paragraph, table
from xaikit.model import Model

SHUFFLED = "shuffled"
_BOOTSTRAP_CELLS = 10_000_000  # the most values in a bootstrap sample, which is held beside the reference rows


@dataclass(frozen=True, repr=False, eq=False)
class NoiseFloor:
    """`comparisons` holds the pairs of runs of each kind, in this order: each explainer against itself across seeds
    and across backgrounds, one against the other (`between`), and one against the other's values shuffled."""

    names: tuple[str, str]
    between: str
    comparisons: Mapping[str, tuple[Disagreement, ...]]
    runs: pd.DataFrame

    def to_frame(self) -> pd.DataFrame:
        """The mean of every metric for each kind of comparison, and the range of the score."""
        groups = self.runs.groupby("comparison", sort=False)
        frame = groups.mean()
        frame.insert(1, "score_low", groups["score"].min())
        frame.insert(2, "score_high", groups["score"].max())
        return frame

    @property
    def own(self) -> list[str]:
        """The comparisons of an explainer with itself."""
        return [name for name in self.comparisons if name not in (self.between, SHUFFLED)]

    @property
    def scale(self) -> pd.DataFrame:
        """Per metric: the `floor` (the noisiest of `own`), `between`, `shuffled`, and the `reading` of `between`."""
        means = self.to_frame()[list(METRICS)]
        floor = means.loc[self.own].min()
        floor["score"] = means.loc[self.own, "score"].max()
        scale = pd.DataFrame({"floor": floor, "between": means.loc[self.between], SHUFFLED: means.loc[SHUFFLED]})
        span = scale[SHUFFLED] - floor
        # Where shuffling does no more harm than noise, there is no scale to read from.
        usable = span * np.where(span.index == "score", 1, -1) > 1e-12
        return scale.assign(reading=(scale["between"] - floor) / span.where(usable)).rename_axis("metric")

    def reading(self, value: float | None = None, metric: str = "score") -> float:
        """Where a value (by default `between`) lies from the noise floor, 0, to shuffled explanations, 1."""
        one_of("metric", metric, METRICS)
        floor, _, shuffled, reading = self.scale.loc[metric]
        return float(reading if value is None or np.isnan(reading) else (value - floor) / (shuffled - floor))

    @property
    def beyond_noise(self) -> bool:
        """Whether every score between the explainers exceeds every score of an explainer against itself."""
        frame = self.to_frame()
        return bool(frame.loc[self.between, "score_low"] > frame.loc[self.own, "score_high"].max() + 1e-12)

    @property
    def features(self) -> pd.DataFrame:
        """Each feature's mean score for each kind of comparison."""
        means = {
            name: pd.concat([result.features["score"] for result in results], axis=1).mean(axis=1)
            for name, results in self.comparisons.items()
        }
        return pd.DataFrame(means)

    @property
    def verdict(self) -> str:
        floor, between, shuffled, reading = self.scale.loc["score"]
        start = f"{self.names[0]} and {self.names[1]} disagree by {between:.3f}"
        if not self.beyond_noise:
            return f"{start}, which these runs can't tell from their own noise ({floor:.3f})."
        if np.isnan(reading) or reading >= 1:
            return f"{start}, beyond their own noise ({floor:.3f}) and as much as shuffled values do ({shuffled:.3f})."
        return (
            f"{start}, beyond their own noise ({floor:.3f}): {reading:.0%} of the way from there to shuffled "
            f"explanations ({shuffled:.3f})."
        )

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.scale.to_string(float_format='{:.3f}'.format)}"

    def _repr_html_(self) -> str:
        return paragraph(self.verdict) + table(self.scale)


def noise_floor(
    model: Model,
    X: Any,
    target: Any = None,
    seed: int = 0,
    *,
    repeats: int = 3,
    explainers: Mapping[str, Callable[..., Any]] | None = None,
    **settings: Any,
) -> NoiseFloor:
    """Rerun two explainers, to see whether they differ from each other by more than each does from itself.

    Each runs with `repeats` seeds, and as often again on a bootstrap sample of the reference rows, which changes
    SHAP's background and LIME's bins. `explainers` maps two names to functions of (model, X, target, seed), by default
    LIME and SHAP. `settings` are those of `disagreement`.
    """
    explainers = {"LIME": lime_attributions, "SHAP": shap_attributions} if explainers is None else explainers
    if len(explainers) != 2 or not all(map(callable, explainers.values())):
        raise ValueError("explainers must map two names to functions of (model, X, target, seed).")
    repeats, rng = whole_number("repeats", repeats, least=2), np.random.default_rng(whole_number("seed", seed, 0))
    (first, second), (size, width) = explainers, model.encoded_reference.shape

    def run(i: int) -> dict[str, Any]:
        one = model if i < repeats else model.with_rows(rng.integers(size, size=min(size, _BOOTSTRAP_CELLS // width)))
        return {name: explain(one, X, target, seed + i) for name, explain in explainers.items()}

    results = [run(i) for i in range(2 * repeats)]
    named = {f"{name}, run {i + 1}": result[name] for name in explainers for i, result in enumerate(results)}
    runs = list(aligned(named).values())
    seeds_a, backgrounds_a, seeds_b, backgrounds_b = (runs[i : i + repeats] for i in range(0, len(runs), repeats))
    # Runs with one seed may share their random draws, so they are never paired.
    across = [(seeds_a[i], seeds_b[j]) for i, j in permutations(range(repeats), 2)]
    pairs = {
        f"{first}, other seed": combinations(seeds_a, 2),
        f"{first}, other background": combinations(backgrounds_a, 2),
        f"{second}, other seed": combinations(seeds_b, 2),
        f"{second}, other background": combinations(backgrounds_b, 2),
        (between := f"{first} against {second}"): across,
        SHUFFLED: [(a, _shuffled(b, rng)) for a, b in across],
    }
    comparisons = {name: tuple(disagreement(a, b, **settings) for a, b in kind) for name, kind in pairs.items()}
    kinds = pd.Index([name for name, results in comparisons.items() for _ in results], name="comparison")
    metrics = pd.DataFrame([result.metrics for results in comparisons.values() for result in results], index=kinds)
    return NoiseFloor((first, second), between, comparisons, metrics.rename_axis(columns=None))


def _shuffled(attributions: Attributions, rng: np.random.Generator) -> Attributions:
    """Each row's values dealt to its features at random: the same sizes, and no information."""
    values = attributions.values
    dealt = pd.DataFrame(rng.permuted(values.to_numpy(), axis=1), values.index, values.columns)
    return dataclasses.replace(attributions, values=dealt, method=SHUFFLED)
