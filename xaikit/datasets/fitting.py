"""Standard classifiers by name, each with the preprocessing that it and the data need."""

import re
from collections.abc import Hashable
from importlib import import_module
from typing import Any, NamedTuple

import numpy as np
from pandas.api import types

from xaikit.checks import listing, one_of
from xaikit.datasets.dataset import Dataset, Seed
from xaikit.datasets.own import without_decimals
from xaikit.model import Model
from xaikit.schema import Feature, Kind

# Rarer levels share one column, which keeps the one-hot table of a column such as a postcode in memory.
_MOST_DUMMIES = 100
_MOST_DUMMY_CELLS = 50_000_000  # 400 MB, of which fitting makes several copies


class Family(NamedTuple):
    module: str
    classifier: str
    defaults: dict[str, Any]
    scaled: bool = False
    accepts_missing: bool = False


FAMILIES = {
    "logistic": Family("sklearn.linear_model", "LogisticRegression", {"max_iter": 1000}, scaled=True),
    "naive_bayes": Family("sklearn.naive_bayes", "GaussianNB", {}, scaled=True),
    "network": Family("sklearn.neural_network", "MLPClassifier", {"max_iter": 500}, scaled=True),
    "decision_tree": Family("sklearn.tree", "DecisionTreeClassifier", {}, accepts_missing=True),
    "random_forest": Family("sklearn.ensemble", "RandomForestClassifier", {}, accepts_missing=True),
    "extra_trees": Family("sklearn.ensemble", "ExtraTreesClassifier", {}, accepts_missing=True),
    "gradient_boosting": Family("sklearn.ensemble", "GradientBoostingClassifier", {}),
    "hist_gradient_boosting": Family("sklearn.ensemble", "HistGradientBoostingClassifier", {}, accepts_missing=True),
    "xgboost": Family("xgboost", "XGBClassifier", {}, accepts_missing=True),
    "lightgbm": Family("lightgbm", "LGBMClassifier", {"verbose": -1}, accepts_missing=True),
}


def fit_model(
    name: str, train: Dataset, seed: Seed = 0, *, standardize: bool | None = None, **hyperparameters: Any
) -> Model:
    """Fit a classifier of the family `name` on `train`, which also becomes the model's reference data.

    `hyperparameters` go to the classifier, and `seed` is its random_state. Categories are one-hot encoded, or in a very
    large table target encoded, and ordinals ranked. Missing numbers get the median if the family refuses them. Numbers
    are standardised for "logistic", "naive_bayes" and "network", unless `standardize` says otherwise. Where none of
    this is needed, the estimator is the bare classifier; otherwise it is a Pipeline.
    """
    from sklearn.pipeline import make_pipeline

    one_of("model", name, FAMILIES)
    one_of("standardize", standardize, (None, True, False))
    if not isinstance(train, Dataset):
        raise TypeError(f"fit_model takes a Dataset, not a {type(train).__name__}. Make one with load_dataset.")
    if train.y.nunique() < 2:
        raise ValueError(f"The training rows have only the class {listing(train.y.unique())}. A classifier needs two.")
    family, train = FAMILIES[name], without_decimals(train)
    classifier = _classifier(name, train, seed, hyperparameters)
    impute = train.has_missing and not family.accepts_missing
    steps = _preprocessing(train, impute, family.scaled if standardize is None else standardize)
    if not steps and name in ("xgboost", "lightgbm") and any(re.search(r'[][<>{}:,"\r\n]', str(c)) for c in train.X):
        # The boosters refuse these characters in a name, so they get the columns as an array.
        steps = [_by_column(train, [("numbers", [], list(train.X))])]
    estimator = make_pipeline(*steps, classifier) if steps else classifier
    estimator.fit(train.X, train.y)
    names = dict(zip(train.labels, train.class_names, strict=True))
    return Model(estimator, train.X, train.schema, names, outcome=train.outcome)


def _classifier(name: str, train: Dataset, seed: Seed, hyperparameters: dict[str, Any]) -> Any:
    family = FAMILIES[name]
    try:
        kind = getattr(import_module(family.module), family.classifier)
    except ModuleNotFoundError:
        raise ValueError(f"The model {name!r} needs {family.module}: pip install 'xaikit[boosters]'.") from None
    labels = np.unique(train.y)
    if name == "xgboost" and (labels.dtype.kind != "i" or labels.tolist() != list(range(len(labels)))):
        from xaikit.datasets.labelled_xgboost import LabelledXGBClassifier

        kind = LabelledXGBClassifier
    # The boosters accept any keyword, so a misspelt one would silently be ignored.
    known = kind(**family.defaults).get_params()
    for key in hyperparameters:
        one_of(f"hyperparameter of {name}:", key, known)
    seeded = {"random_state": seed} if "random_state" in known else {}
    return kind(**(family.defaults | seeded | hyperparameters))


def _preprocessing(train: Dataset, impute: bool, scale: bool) -> list[Any]:
    from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

    def for_numbers() -> list[Any]:
        steps = [StandardScaler()] if scale else []
        if impute:
            from sklearn.impute import SimpleImputer  # brings the neighbours and decomposition modules

            steps.insert(0, SimpleImputer(strategy="median", keep_empty_features=True))
        return steps

    X = train.X
    categories = _levelled(train, "categorical")
    ordinals = [f for f in _levelled(train, "ordinal") if not types.is_numeric_dtype(X[f.name])]
    if not categories and not ordinals:
        return for_numbers()

    encoded = {feature.name for feature in categories + ordinals}
    ranks = OrdinalEncoder(
        categories=[list(f.levels) for f in ordinals], handle_unknown="use_encoded_value", unknown_value=np.nan
    )
    most = _MOST_DUMMIES if any(len(f.levels) > _MOST_DUMMIES for f in categories) else None
    dummies = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=most)
    wide = target_encoded(train)
    parts = [
        ("numbers", for_numbers(), [column for column in X if column not in encoded]),
        ("ordinals", [ranks, *for_numbers()], [f.name for f in ordinals]),
        ("categories", [dummies], [f.name for f in categories if f.name not in wide]),
    ]
    if wide:
        parts.append(("wide", [_target_encoder(), *([StandardScaler()] if scale else [])], wide))
    return [_by_column(train, parts)]


def _levelled(train: Dataset, kind: Kind) -> list[Feature]:
    return [f for f in train.schema if f.kind == kind and not f.columns and not types.is_bool_dtype(train.X[f.name])]


def target_encoded(train: Dataset) -> list[Hashable]:
    """The widest categories, until the others' dummies fit. In place of dummies they get a column per class."""
    widths = {f.name: min(len(f.levels), _MOST_DUMMIES) for f in _levelled(train, "categorical")}
    excess, wide = sum(widths.values()) - _MOST_DUMMY_CELLS // len(train.X), []
    for name, width in sorted(widths.items(), key=lambda item: -item[1]):
        if excess > 0 and width > len(train.labels):
            wide.append(name)
            excess -= width - len(train.labels)
    return wide


def _target_encoder() -> Any:
    from sklearn.model_selection import StratifiedKFold
    from sklearn.preprocessing import TargetEncoder

    return TargetEncoder(cv=StratifiedKFold(shuffle=True, random_state=0))


def _by_column(train: Dataset, parts: list[tuple[str, list[Any], list[Any]]]) -> Any:
    from sklearn.compose import ColumnTransformer
    from sklearn.pipeline import make_pipeline

    def joined(steps: list[Any]) -> Any:
        return make_pipeline(*steps) if len(steps) > 1 else steps[0] if steps else "passthrough"

    def selected(columns: list[Any]) -> list[Any]:
        # ColumnTransformer takes a name that is a number for a position.
        return columns if isinstance(columns[0], str) else train.X.columns.get_indexer(columns).tolist()

    return ColumnTransformer([(name, joined(steps), selected(columns)) for name, steps, columns in parts if columns])
