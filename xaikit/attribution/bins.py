"""LIME's view of a feature: a number by its quartile, a level as itself, and missing as a value of its own."""

from dataclasses import dataclass

import numpy as np

from xaikit.arrays import FloatArray, IntArray, sorted_present, sorted_quantiles
from xaikit.model import Model

MISSING = -1


@dataclass(frozen=True)
class Bins:
    """One feature's bins. `edges` is None for a feature with levels."""

    edges: FloatArray | None
    # Per bin of a number that has reference values: their least, greatest, mean and standard deviation.
    summaries: dict[int, tuple[float, float, float, float]]

    def codes(self, values: FloatArray) -> IntArray:
        codes = values if self.edges is None else np.searchsorted(self.edges, values)
        return np.where(np.isnan(values), MISSING, codes).astype(np.int64)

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
    columns = zip(model.encoded_reference.T, model.encoding.numeric, strict=True)
    return [_quartiles(column) if numeric else Bins(None, {}) for column, numeric in columns]


def _quartiles(column: FloatArray) -> Bins:
    present = sorted_present(column)
    edges = np.unique(sorted_quantiles(present, [0.25, 0.5, 0.75])) if len(present) else np.zeros(0)
    parts = enumerate(np.split(present, present.searchsorted(edges, "right")))
    return Bins(edges, {code: (p[0], p[-1], p.mean(), p.std()) for code, p in parts if len(p)})


def bin_codes(bins: list[Bins], Z: FloatArray) -> IntArray:
    return np.column_stack([feature.codes(column) for feature, column in zip(bins, Z.T, strict=True)])
