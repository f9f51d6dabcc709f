"""Data of any size, and models of them."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder


class BlackBox:
    """Stands for a slow model: its cost is the number of rows that it is asked about."""

    def __init__(self, estimator: Any) -> None:
        self._estimator, self.classes_, self.asked = estimator, estimator.classes_, 0

    def predict_proba(self, X: Any) -> np.ndarray:
        self.asked += len(X)
        return self._estimator.predict_proba(X)

    def predict(self, X: Any) -> np.ndarray:
        return self.classes_[self.predict_proba(X).argmax(axis=1)]


def table(
    rows: int, features: int = 20, classes: int = 2, levels: int = 0, decimals: int = 3
) -> tuple[pd.DataFrame, np.ndarray]:
    """With `levels`, a further column holds the codes of a category."""
    random = np.random.default_rng(7)
    X = pd.DataFrame(random.normal(size=(rows, features)).round(decimals)).add_prefix("x")
    score = X.to_numpy() @ (1 / np.arange(1, features + 1)) + random.normal(0, 0.3, rows)
    if levels:
        codes = random.permutation(np.arange(rows) % levels)
        X["kind"], score = codes.astype(float), score + random.normal(size=levels)[codes]
    return X, pd.qcut(score, classes, labels=False)


def fitted(X: Any, y: np.ndarray, family: str = "forest", category: bool = False) -> Any:
    """Fitted on at most 5,000 rows. The forest has 50 trees of depth 5."""
    estimator = RandomForestClassifier(50, max_depth=5, random_state=0) if family == "forest" else LogisticRegression()
    if category:
        encoder = make_column_transformer((OneHotEncoder(sparse_output=False), [-1]), remainder="passthrough")
        estimator = make_pipeline(encoder, estimator)
    return estimator.fit(X[:5000], y[:5000])
