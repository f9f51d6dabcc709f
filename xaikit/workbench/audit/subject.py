"""What is audited: the model, its rows, the favourable class and the groups."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from xaikit.checks import whole_number
from xaikit.datasets import Dataset, prepare
from xaikit.datasets.fitting import FAMILIES
from xaikit.datasets.named import FETCHED, INCLUDED
from xaikit.display import numbered, paragraph
from xaikit.model import Model
from xaikit.storage.schemas import by_text
from xaikit.workbench.audit.groups import group_column, grouped, held_note, standing_for

# Shallow boosted trees take any column as it is, also with gaps, and every method has a quick way through them.
DEFAULT_FAMILY = "hist_gradient_boosting"
_DEFAULT_SETTINGS = {"max_depth": 4, "min_samples_leaf": 5, "early_stopping": False}
# "Yes" and 1 are absent on purpose: they are good news under "approved" and bad news under "default".
_GOOD_NEWS = {"good", "approved", "accepted", "granted", "admitted", "hired", "paid", "repaid", "healthy", "benign"}
_FEW_DENIED = 20


@dataclass(frozen=True, eq=False, repr=False)
class Subject:
    """A model under audit. `groups` has the group of each test row, and `assumptions` lists every decision made."""

    model: Model
    test: Dataset
    favourable: Any  # a class label
    guess: str | None  # why that class, if the user named none
    origin: str  # where the model and the test rows come from
    groups: pd.Series | None
    assumptions: tuple[str, ...]
    constrained: bool  # whether a schema file, or a named data set, says what can't change
    seed: int
    held: tuple[Hashable, ...] = ()  # the features that stand for the group

    @property
    def favourable_name(self) -> Any:
        return self.model.class_names[self.model.position(self.favourable)]

    @cached_property
    def predicted(self) -> pd.Series:
        return pd.Series(self.model.predict(self.test.X), index=self.test.X.index)

    @cached_property
    def shuffled(self) -> pd.DataFrame:
        """The test rows in a seeded order, so that the first rows of any part of them are a random sample."""
        return self.test.X.sample(frac=1, random_state=self.seed)

    @cached_property
    def denied(self) -> pd.DataFrame:
        """Those of `shuffled` that don't get the favourable class."""
        return self.shuffled[self.predicted.loc[self.shuffled.index] != self.favourable]

    def to_explain(self, n_rows: int) -> pd.DataFrame:
        """Denied rows, unless there are too few. A sample of all would mostly describe the approved majority."""
        return (self.denied if len(self.denied) >= _FEW_DENIED else self.shuffled).head(n_rows)

    def __repr__(self) -> str:
        return "\n".join([self.origin, *self.assumptions])

    def _repr_html_(self) -> str:
        return paragraph(self.origin) + numbered(self.assumptions)


def prepare_audit(
    dataset: Any,
    estimator: Any = None,
    *,
    target: Hashable | None = None,
    schema: Any = None,
    hyperparameters: Mapping[str, Any] | None = None,
    read_options: Mapping[str, Any] | None = None,
    threshold: float | None = None,
    group: Hashable | None = None,
    favourable: Any = None,
    stratify: bool = True,
    n_reference: int = 5000,
    seed: int = 0,
) -> Subject:
    """`prepare`, with the column `group` held fixed and at most `n_reference` reference rows.

    Without `estimator`, boosted trees are fitted. A model file is judged on every row of the table. Without
    `favourable`, that is the one class whose name is plainly good news, or else the most common one.
    """
    seed, n_reference = whole_number("seed", seed, 0), whole_number("n_reference", n_reference, 10)
    renumbered = isinstance(dataset, pd.DataFrame) and dataset.index.has_duplicates
    dataset = dataset.reset_index(drop=True) if renumbered else dataset
    fitted_here = estimator is None or estimator in FAMILIES
    model, train, test = prepare(
        dataset,
        DEFAULT_FAMILY if estimator is None else estimator,
        target=target,
        schema=schema,
        hyperparameters=_DEFAULT_SETTINGS | dict(hyperparameters or {}) if estimator is None else hyperparameters,
        read_options=read_options,
        threshold=threshold,
        test_size=0.25 if fitted_here else 0,
        stratify=stratify,
        seed=seed,
    )
    split = f"on {len(train):,} rows, and kept the other {len(test):,} as test rows."
    if estimator is None:
        origin = (
            f"No model was given, so xaikit fitted gradient-boosted trees {split} The findings are about that model."
        )
    elif fitted_here:
        origin = f"xaikit fitted a {estimator} model {split}"
    else:
        origin = (
            f"The model was loaded from a file, and all {len(test):,} rows of the table are its test rows. "
            "If it was fitted on them, its scores are too high."
        )
    notes = [f"Source: {train.source} SHA-256: {train.sha256}.", *train.assumptions]
    if renumbered:
        notes.append("The table repeats row labels, so its rows are named by their positions, from 0.")

    features, groups, held = model.schema, None, []
    if group is not None:
        column = group_column(test, group)
        groups, note = grouped(column)
        held = standing_for(model, group_column(train, group))
        for name in held:
            features = features.replace(name, change="fixed")
        notes += [*note, held_note(model, column.name, held)]
    named = isinstance(dataset, str) and dataset in INCLUDED | FETCHED
    preset = named and any(feature.change != "any" for feature in train.schema)
    if schema is None and preset:
        notes.append(f"What a plan may change is xaikit's own choice for {dataset!r}. Use --schema to say otherwise.")
    elif schema is None:
        notes.append(
            "No schema file was given, so a plan may move any feature that isn't marked fixed, up or down, within the "
            "range of the data. Use --schema to say otherwise."
        )
    reference = train.X
    if len(reference) > n_reference:
        reference = reference.sample(n_reference, random_state=seed)
        notes.append(f"Explanations compare with {n_reference:,} of {len(train):,} reference rows, drawn at random.")
    if threshold is not None:
        notes.append(f"The model predicts {model.class_names[1]!r} from a probability of {threshold:g}.")
    model = Model(model.estimator, reference, features, model.class_names, model.threshold, model.outcome)
    if not np.ptp(model.probabilities(model.encoded_reference), axis=0).any():
        raise ValueError(
            f"The model gives all {len(reference):,} reference rows the very same output, so there is nothing to "
            "explain. It may have been fitted on too few rows, or on other data."
        )
    label, guess = _favourable(model, train.y, favourable)
    notes.append(f"Every sample is drawn with seed {seed}.")
    constrained = preset or schema is not None
    return Subject(model, test, label, guess, origin, groups, tuple(notes), constrained, seed, tuple(held))


def _favourable(model: Model, y: pd.Series, given: Any) -> tuple[Any, str | None]:
    if given is not None:
        known = dict.fromkeys([*model.class_names, *model.classes])
        return model.classes[model.position(by_text("favourable class", given, known))], None
    good = [name for name in model.class_names if str(name).casefold() in _GOOD_NEWS]
    if len(good) == 1:
        return model.classes[model.position(good[0])], "of its name"
    # What a classifier is built to catch, such as default, fraud or disease, is usually the rarer class.
    counts = y.value_counts().to_dict()
    return max(model.classes, key=lambda label: counts.get(label, 0)), "no class is more common"
