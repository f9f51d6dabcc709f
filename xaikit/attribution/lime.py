"""LIME: a weighted ridge fit of the class probability on whether a sample shares each of the row's bins."""

import zlib
from collections.abc import Callable
from copy import copy
from functools import partial
from typing import Any, Literal

import numpy as np

from xaikit.arrays import BoolArray, FloatArray, IntArray, sorted_present
from xaikit.attribution.bins import Bins, bin_codes, quartile_bins
from xaikit.attribution.result import Attributions, explained_rows, from_model
from xaikit.batch import gather, map_rows
from xaikit.checks import one_of, whole_number
from xaikit.encoding import Encoding
from xaikit.model import Model

# The lime package's settings. The kernel's width is this times the root of the number of features.
KERNEL_WIDTH, RIDGE_PENALTY = 0.75, 1.0


def lime_attributions(
    model: Model,
    X: Any,
    target: Any = None,
    seed: int = 0,
    *,
    n_samples: int = 5000,
    engine: Literal["batched", "lime"] = "batched",
    n_jobs: int | None = None,
) -> Attributions:
    """LIME's coefficient for every feature of every row, in probability units.

    Each row is explained for `target`, or else for its predicted class. The "batched" engine draws one set of
    `n_samples` for all rows, so their sampling errors are correlated; "lime" runs the lime package row by row.
    """
    one_of("engine", engine, ("batched", "lime"))
    seed, n_samples = whole_number("seed", seed, least=0), whole_number("n_samples", n_samples, least=10)
    index, Z, classes = explained_rows(model, X, target)
    prepare, chunk = (_batched, 512) if engine == "batched" else (_by_package, 16)
    explain = prepare(model, model.prepared(quartile_bins), n_samples, seed)
    shared = n_samples if engine == "batched" else None
    source = "shared by all rows" if shared else "per row, by the lime package"
    details = f"Estimated from {n_samples:,} samples {source}."
    parts = map_rows(lambda rows: explain(Z[rows], classes[rows]), len(Z), chunk, n_jobs=n_jobs, description="LIME")
    return gather(
        parts,
        partial(from_model, model, "LIME", index, classes, target, exact=False, details=details, shared_samples=shared),
    )


def _with_reference_codes(model: Model) -> Encoding:
    """A reference row may have a code that the estimator doesn't know. A sample of its bin must not get another."""
    encoding, reference = copy(model.encoding), model.encoded_reference
    encoding.codes = {j: np.union1d(codes, sorted_present(reference[:, j])) for j, codes in encoding.codes.items()}
    return encoding


def _samples(model: Model, n_samples: int, seed: int) -> tuple[np.ndarray, FloatArray]:
    """Their bins (features x samples) and probabilities (classes x samples). The first place is left for the row."""
    bins, rng = model.prepared(quartile_bins), np.random.default_rng(seed)
    columns = zip(bins, model.encoded_reference.T, strict=True)
    codes = np.array([feature.codes(rng.choice(column, n_samples - 1)) for feature, column in columns])
    samples = np.column_stack([b.draw(c, w, rng) for b, c, w in zip(bins, codes, model.encoding.whole, strict=True)])
    outputs = model.probabilities(model.prepared(_with_reference_codes).snap(samples)).T
    return np.pad(codes, ((0, 0), (1, 0))).astype(np.int32), np.pad(outputs, ((0, 0), (1, 0)))


def _batched(model: Model, bins: list[Bins], n_samples: int, seed: int) -> Callable[[FloatArray, IntArray], FloatArray]:
    """The samples don't depend on the row, so one call of the model serves all rows."""
    keep = model.notices_refit  # a function or a network may have changed since the last call
    codes, outputs = model.prepared(_samples, n_samples, seed) if keep else _samples(model, n_samples, seed)

    def explain(Z: FloatArray, classes: IntArray) -> FloatArray:
        own_codes, own_outputs = bin_codes(bins, Z).astype(np.int32), model.probabilities(Z)
        values = np.empty(Z.shape)
        for i, position in enumerate(classes):
            differs, output = codes != own_codes[i, :, None], outputs[position].copy()
            differs[:, 0], output[0] = False, own_outputs[i, position]
            values[i] = _ridge(differs, output)
        return values

    return explain


def _ridge(differs: BoolArray, output: FloatArray) -> FloatArray:
    """The coefficients, with a free intercept. `differs` is features x samples, and sample 0 is the row."""
    d = len(differs)
    root_weights = np.exp(-np.arange(d + 1) / (4 * KERNEL_WIDTH**2 * d))[differs.sum(axis=0, dtype=np.int32)]
    # Regressing the output's drop on the bins that differ gives lime's coefficients, and keeps those of a constant
    # feature or model at exactly 0.
    design = np.empty((d + 2, len(output)))
    np.multiply(differs, root_weights, out=design[:d])
    design[d], design[d + 1] = root_weights, root_weights * (output[0] - output)
    gram = design @ design.T
    gram[np.arange(d), np.arange(d)] += RIDGE_PENALTY
    return np.linalg.solve(gram[:-1, :-1], gram[:-1, -1])[:d].astype(float)


def _by_package(
    model: Model, bins: list[Bins], n_samples: int, seed: int
) -> Callable[[FloatArray, IntArray], FloatArray]:
    reference, whole = model.encoded_reference, model.encoding.whole
    reference_codes = bin_codes(bins, reference)
    # lime bins NaN as a number, draws fractions for whole numbers, draws 0 for a bin that holds one value, and adds
    # 1e-11 to each bin's spread. Such features reach it as categories of their bins, and get values in `predict`.
    awkward = np.isnan(reference).any(axis=0) | whole | (reference.std(axis=0) < 1e-8)
    awkward |= [b.edges is not None and least in b.edges for b, least in zip(bins, reference.min(axis=0), strict=True)]

    def predict(samples: FloatArray, z: FloatArray, binned: BoolArray, rng: np.random.Generator) -> FloatArray:
        samples = samples.copy()
        for j in np.flatnonzero(binned):
            samples[:, j] = bins[j].draw(samples[:, j].astype(np.int64), whole[j], rng)
        samples = model.prepared(_with_reference_codes).snap(samples)
        samples[0] = z
        return model.probabilities(samples)

    def explain(Z: FloatArray, classes: IntArray) -> FloatArray:
        from lime.lime_tabular import LimeTabularExplainer

        state, explainers, values = np.random.RandomState(), {}, np.zeros(Z.shape)
        for i, (z, codes, position) in enumerate(zip(Z, bin_codes(bins, Z), classes, strict=True)):
            binned = awkward | np.isnan(z)
            if (key := binned.tobytes()) not in explainers:
                explainers[key] = LimeTabularExplainer(
                    np.where(binned, reference_codes, reference),
                    categorical_features=np.flatnonzero(binned).tolist(),
                    feature_selection="none",
                    random_state=state,
                )
            # Seeded by the row's values, so that its place in a batch doesn't matter.
            rng = np.random.default_rng([seed, zlib.crc32(np.nan_to_num(z + 0.0).tobytes())])
            state.seed(rng.integers(2**32))
            explanation = explainers[key].explain_instance(
                np.where(binned, codes, z),
                partial(predict, z=z, binned=binned, rng=rng),
                labels=(position,),
                num_samples=n_samples,
            )
            features, coefficients = zip(*explanation.local_exp[position], strict=True)
            values[i, list(features)] = coefficients
        return values

    return explain
