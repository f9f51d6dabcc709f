"""XGBoost for any labels. Import this module only when it is needed: xgboost is optional."""

from typing import Any

import numpy as np
from xgboost import XGBClassifier


class LabelledXGBClassifier(XGBClassifier):
    """XGBClassifier accepts only the labels 0..k-1. This one takes and predicts the user's own."""

    @property
    def classes_(self) -> np.ndarray:
        return self.labels_ if hasattr(self, "labels_") else super().classes_

    def fit(self, X: Any, y: Any, **options: Any) -> LabelledXGBClassifier:  # type: ignore[override]
        self.__dict__.pop("labels_", None)
        labels, positions = np.unique(y, return_inverse=True)
        super().fit(X, positions, **options)
        self.labels_ = labels
        return self

    def predict(self, X: Any, **options: Any) -> np.ndarray:  # type: ignore[override]
        output = super().predict(X, **options)
        if options.get("output_margin"):
            return output
        return self.labels_[output if output.ndim == 1 else output.argmax(axis=1)]  # multi:softprob with two classes
