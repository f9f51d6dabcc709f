"""Hold explainers' rankings against the necessity and sufficiency of the features."""

import dataclasses
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray, IntArray, by_blocks, sample_of
from xaikit.attribution import Attributions, aligned, as_attributions, lime_attributions
from xaikit.attribution.result import from_model, taken
from xaikit.checks import number, whole_number
from xaikit.labels import locate
from xaikit.necessity.ranks import ranks_of
from xaikit.necessity.report import BEST, Robustness
from xaikit.necessity.result import Scores
from xaikit.necessity.top_k import score_top_k
from xaikit.necessity.verdict import RANDOM

# Further seeds with which a lone run of batched LIME is repeated, to measure the luck of its seed.
_RERUNS = 5

# By explainer and number of the run.
Runs = dict[tuple[Hashable, int], Attributions]


def robustness(
    scores: Scores,
    explainers: Mapping[Any, Any],
    top_k: int = 5,
    *,
    error_rate: float = 0.05,
    seed_noise: float = 0.005,
    n_perturbations: int | None = 50,
    max_rows: int = 1000,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Robustness:
    """Which of `explainers` ranks first the features that are necessary and sufficient for the model?

    `explainers` maps a name to anything that `as_attributions` reads, or to a list of such runs with different seeds.
    All are judged on the scored rows that all of them cover, at most `max_rows`, drawn by `seed`. The top features of
    each row are scored together, against `n_perturbations` reference rows (None: all).

    The chance that the verdict claims a lead that is not there is at most `error_rate`. It allows for the luck of an
    explainer's seed, which several runs show. A lone run of batched LIME is repeated to that end; for any other lone
    run, a seed is assumed to move the mean score by a standard deviation of `seed_noise`.
    """
    if not isinstance(scores, Scores):
        raise TypeError(f"Expected the result of necessity_sufficiency, not a {type(scores).__name__}.")
    if scores.necessity.columns.name == "set":
        raise ValueError("Robustness needs the scores of single features. Call necessity_sufficiency without sets.")
    if not isinstance(explainers, Mapping) or not explainers:
        raise ValueError("explainers must map a name to each one's attributions, such as {'LIME': lime}.")
    if RANDOM in explainers or BEST in explainers:
        raise ValueError(f"The names {RANDOM!r} and {BEST!r} are taken by the two ends of the scale.")
    top_k = min(whole_number("top_k", top_k), scores.rows.shape[1])
    error_rate, seed_noise = number("error_rate", error_rate, 1e-9, 0.5), number("seed_noise", seed_noise, 0, 1)
    seed, max_rows = whole_number("seed", seed, 0), whole_number("max_rows", max_rows)
    size = len(scores.model.encoded_reference)
    draws = size if n_perturbations is None else whole_number("n_perturbations", n_perturbations)

    runs = _read(scores, explainers)
    at, importance = _importance(scores, runs, max_rows, seed)
    repeated = _repeat_lime(scores, at, runs, seed, n_jobs)
    tables = [*importance.values(), *repeated.values()]
    found = score_top_k(scores, at, np.concatenate(tables), top_k, draws, seed, n_jobs)
    parts = iter(np.split(found.rankings, np.cumsum([len(table) for table in tables])))
    together = {name: next(parts) for name in importance} | {RANDOM: found.random[None], BEST: found.best[None]}
    reruns = {name: next(parts) for name in repeated}
    sampled = draws if draws < size else None
    return Robustness(scores, top_k, error_rate, seed_noise, sampled, at, importance, together, reruns)


def top_features(attributions: Any, k: int, seed: int = 0) -> pd.DataFrame:
    """Rows x features, True for each row's `k` largest absolute attributions. `seed` draws lots between ties."""
    values = as_attributions(attributions).values
    rng, k = np.random.default_rng(whole_number("seed", seed, 0)), whole_number("k", k)
    top = by_blocks(lambda rows: ranks_of(np.abs(rows), rng.random(rows.shape)) < k, values.to_numpy())
    return pd.DataFrame(top, values.index, values.columns, copy=False)


def _read(scores: Scores, explainers: Mapping[Any, Any]) -> Runs:
    model, given = scores.model, scores.given
    blank = np.zeros((len(given), len(model.schema)))
    like = from_model(model, "X", given.index, given.to_numpy(), None, [blank])
    runs = {}
    for name, sources in explainers.items():
        sources = sources if isinstance(sources, list | tuple) else [sources]
        if not sources:
            raise ValueError(f"The list of runs of {name} is empty.")
        for i, source in enumerate(sources):
            runs[name, i] = as_attributions(source, method=str(name), like=like)
    return runs


def _repeat_lime(scores: Scores, at: IntArray, runs: Runs, seed: int, n_jobs: int | None) -> dict[Hashable, FloatArray]:
    """Batched LIME gives all rows one sampling error, which only other seeds can reveal."""
    rng, repeated = np.random.default_rng([seed, 2]), {}
    for (name, _), run in runs.items():
        if run.shared_samples and (name, 1) not in runs:
            X = scores.model.encoding.decode(scores.rows[at])
            again = partial(lime_attributions, scores.model, X, n_samples=run.shared_samples, n_jobs=n_jobs)
            repeated[name] = np.abs([again(seed=other).values for other in rng.integers(2**31, size=_RERUNS)])
    return repeated


def _importance(scores: Scores, runs: Runs, max_rows: int, seed: int) -> tuple[IntArray, dict[Hashable, FloatArray]]:
    """The positions of the rows to analyse, and each explainer's absolute values there: runs x rows x features."""
    model = scores.model
    places = {key: _places(run, scores) for key, run in runs.items()}
    at = np.flatnonzero(np.all([place >= 0 for place in places.values()], axis=0))
    if not len(at):
        raise ValueError("No scored row is in every explainer's table. Explain the same rows, under the same labels.")
    at = at[sample_of(len(at), max_rows, seed)]

    index = scores.necessity.index[at]
    anchor = from_model(model, "the scores", index, scores.classes[at], scores.target, [np.zeros_like(scores.rows[at])])
    # With two classes, the attributions for one are those for the other negated, and rank alike.
    if len(model.classes) == 2:
        anchor = dataclasses.replace(anchor, target=None, classes=None)
        runs = {
            key: dataclasses.replace(run, one_output=False, target=None, classes=None) if run.one_output else run
            for key, run in runs.items()
        }
    labels = {(name, i): f"{name} (run {i + 1})" if (name, 1) in runs else str(name) for name, i in runs}
    cut = {labels[key]: taken(run, places[key][at], index) for key, run in runs.items()}
    tables = aligned({"the model's prediction": dataclasses.replace(anchor, scale=None), **cut})
    return at, {
        name: np.abs([tables[label].values.to_numpy() for key, label in labels.items() if key[0] == name])
        for name in dict.fromkeys(name for name, _ in runs)
    }


def _places(run: Attributions, scores: Scores) -> IntArray:
    """The position in `run` of each scored row, or -1."""
    index, given = scores.necessity.index, scores.given
    if run.values.index.equals(given.index) or (not run.labelled and len(run) == len(given)):
        return np.flatnonzero(np.isin(given, scores.classes))
    if run.labelled:
        places = locate(index, run.values.index, run.method)
        # Such a table was made from an array, and its labels meet those of the rows only by chance.
        renumbered = run.model_classes is None and run.values.index.equals(pd.RangeIndex(len(run)))
        if renumbered and len(run) in (len(given), len(index)) and -1 in places:
            raise ValueError(
                f"{run.method} has as many rows as were scored, but numbers them from 0, unlike the scored rows. "
                "Give it the index of X, or pass an array to match rows by position."
            )
        return places
    if len(run) != len(index):
        raise ValueError(f"{run.method} has {len(run):,} rows without labels, but {len(index):,} rows were scored.")
    return np.arange(len(index))
