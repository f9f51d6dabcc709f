"""LIME's view of a feature: a number by its quartile, a level as itself, and missing as a value of its own."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xaikit.arrays import FloatArray, IntArray, sorted_quantiles
from xaikit.model import Model

MISSING = -1


@dataclass(frozen=True)
class Bins:
    """One feature's bins. `edges` is None for a feature with levels."""

    reference: FloatArray
    present: FloatArray  # the reference values in rising order, without the missing ones
    edges: FloatArray | None

    def codes(self, values: FloatArray) -> IntArray:
        codes = values if self.edges is None else np.searchsorted(self.edges, values)
        return np.where(np.isnan(values), MISSING, codes).astype(np.int64)

    @cached_property
    def summaries(self) -> dict[int, tuple[float, float, float, float]]:
        """Per bin of a number that has reference values: their least, greatest, mean and standard deviation."""
        parts = [] if self.edges is None else np.split(self.present, self.present.searchsorted(self.edges, "right"))
        return {code: (part[0], part[-1], part.mean(), part.std()) for code, part in enumerate(parts) if len(part)}

    def draw(self, codes: IntArray, whole: bool, rng: np.random.Generator) -> FloatArray:
        """A value in each bin: normal with the moments of the bin's reference values, cut off at its edges."""
        from scipy.special import ndtr, ndtri

        values = np.where(codes == MISSING, np.nan, codes)
        if self.edges is None:
            return values
        for code, (least, most, mean, spread) in self.summaries.items():
            drawn = codes == code
            if least == most:
                values[drawn] = least
                continue
            low = self.edges[code - 1] if code else least
            high = self.edges[code] if code < len(self.edges) else most
            quantiles = rng.uniform(ndtr((low - mean) / spread), ndtr((high - mean) / spread), drawn.sum())
            if whole:  # rounding must not carry a value into the next bin
                low, high = np.floor(low) + (code > 0), np.floor(high)
            values[drawn] = np.clip(mean + spread * ndtri(quantiles), low, high)
        return values


def quartile_bins(model: Model) -> list[Bins]:
    bins = []
    for j, present in enumerate(model.reference_columns):
        edges = np.unique(sorted_quantiles(present, [0.25, 0.5, 0.75])) if len(present) else present
        bins.append(Bins(model.encoded_reference[:, j], present, edges if model.encoding.numeric[j] else None))
    return bins


def bin_codes(bins: list[Bins], Z: FloatArray) -> IntArray:
    return np.column_stack([feature.codes(column) for feature, column in zip(bins, Z.T, strict=True)])
