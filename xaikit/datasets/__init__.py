"""Named data sets, the user's own tables, and models for them."""

from xaikit.datasets.dataset import Dataset
from xaikit.datasets.download import DataUnavailable
from xaikit.datasets.fitting import fit_model
from xaikit.datasets.loading import LOADED as LOADED
from xaikit.datasets.loading import load_dataset, prepare

__all__ = [
    "DataUnavailable",
    "Dataset",
    "fit_model",
    "load_dataset",
    "prepare",
]
