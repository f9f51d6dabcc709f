"""How well the model predicts its test rows, and how it treats their groups."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from xaikit.counterfactual.population import NO_GROUP
from xaikit.display import paragraph, table
from xaikit.workbench.audit.groups import MOST_GROUPS
from xaikit.workbench.audit.subject import Subject


@dataclass(frozen=True, eq=False, repr=False)
class Quality:
    """`scores` of the whole model, a row per class in `classes`, and a row per group in `groups`."""

    scores: pd.Series
    classes: pd.DataFrame
    groups: pd.DataFrame | None

    def to_frame(self) -> pd.DataFrame:
        return self.scores.to_frame()

    @property
    def verdict(self) -> str:
        scores, recall = self.scores, self.classes["recall"].dropna()
        text = (
            f"The model is right on {scores['accuracy']:.1%} of {self.classes['rows'].sum():,} test rows (95% interval "
            f"{scores['accuracy_low']:.1%} to {scores['accuracy_high']:.1%}). Always naming the most common class "
            f"would be right on {scores['majority_share']:.1%}"
        )
        if scores["accuracy_high"] < scores["majority_share"]:
            text += ", which is more. With the classes weighted equally, the model"
            text += f" is right on {scores['balanced_accuracy']:.1%}, against {1 / len(recall):.1%}"
        elif scores["accuracy_low"] <= scores["majority_share"]:
            text += ", so its accuracy is not clearly better"
        text += "."
        if not np.isnan(scores["auc"]):
            text += f" Its AUC is {scores['auc']:.3f}, where 0.5 is chance and 1 is perfect."
        if recall.min() < 1:
            text += f" It does worst on the class {recall.index.tolist()[recall.argmin()]!r}"
            text += f", of which it recognises {recall.min():.0%}."
        return text

    def __repr__(self) -> str:
        return "\n".join(
            [self.verdict, *(part.to_string() for part in (self.classes, self.groups) if part is not None)]
        )

    def _repr_html_(self) -> str:
        parts = (part.round(3).rename_axis(index=None) for part in (self.classes, self.groups) if part is not None)
        return paragraph(self.verdict) + "".join(map(table, parts))


def model_quality(subject: Subject) -> Quality:
    """Accuracy beside the majority class, AUC (the mean over classes, each against the rest), and rates by group."""
    from scipy.stats import binomtest
    from sklearn.metrics import roc_auc_score

    model, y, predicted = subject.model, subject.test.y, subject.predicted
    right = predicted == y
    actual, named = (np.array([labels == label for label in model.classes]) for labels in (y, predicted))
    classes = pd.DataFrame(
        {"rows": actual.sum(axis=1), "predicted": named.sum(axis=1), "right": (actual & named).sum(axis=1)},
        index=pd.Index(model.class_names, name="class"),
    )
    classes = classes.assign(
        recall=classes["right"] / classes["rows"], precision=classes["right"] / classes["predicted"]
    )
    auc = np.nan
    if model.has_probabilities and y.nunique() > 1:
        pairs = zip(actual, model.predict_proba(subject.test.X).T, strict=True)
        auc = float(np.mean([roc_auc_score(truth, chance) for truth, chance in pairs if truth.any()]))
    low, high = binomtest(int(right.sum()), len(y)).proportion_ci()
    scores = {
        "accuracy": right.mean(),
        "accuracy_low": low,
        "accuracy_high": high,
        "majority_share": classes["rows"].max() / len(y),
        "balanced_accuracy": classes["recall"].mean(),
        "auc": auc,
    }
    groups = None
    if subject.groups is not None:
        rows = pd.DataFrame({"right": right, "denied": predicted != subject.favourable})
        groups = rows.groupby(subject.groups.rename("group"), observed=True).agg(
            rows=("right", "size"),
            accuracy=("right", "mean"),
            denied=("denied", "sum"),
            denied_share=("denied", "mean"),
        )
        ends = [binomtest(row.denied, row.rows).proportion_ci() for row in groups.itertuples()]
        groups[["denied_low", "denied_high"]] = ends
    return Quality(pd.Series(scores, name="value").rename_axis("score"), classes, groups)


def approved_in_another_group(subject: Subject, denied: pd.DataFrame) -> int:
    """How many of these test rows get the favourable class once the features that stand for their group change."""
    assert subject.groups is not None
    model, names = subject.model, set(subject.held)
    columns = zip(model.schema.names, model.sampled_columns, strict=True)
    flags = {name for name, column in columns if len(np.unique(column)) <= 2}
    for rule in model.schema.rules:  # one dummy can't change without the others of its source
        if flags.issuperset(rule.features) and not set(subject.held).isdisjoint(rule.features):
            names.update(rule.features)
    at, known = sorted(map(model.schema.position, names)), subject.groups[subject.groups != NO_GROUP]
    values = pd.DataFrame(model.encoding.encode(subject.test.X.loc[known.index])[:, at], known.array)
    if len(others := values[~values.duplicated().to_numpy()]) > MOST_GROUPS:
        others = values.groupby(level=0, observed=True).quantile(0.5, interpolation="lower")
    Z, groups = model.encoding.encode(denied), subject.groups.loc[denied.index]
    approved = np.zeros(len(denied), dtype=bool)
    for group, other in zip(others.index, others.to_numpy(), strict=True):
        Z[:, at] = other
        approved |= (model.classify(Z) == model.position(subject.favourable)) & (groups != group).to_numpy()
    return int(approved.sum())
