"""The named data sets, each with its schema and credit."""

import hashlib
import socket
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from xaikit.checks import listing
from xaikit.datasets.dataset import Dataset
from xaikit.datasets.download import cached_file, unavailable
from xaikit.schema import Schema
from xaikit.tables import read_table
from xaikit.tables.layout import UNNAMED

_BUNDLED = Path(__file__).parent / "files"

_GERMAN_ORDINALS: dict[Any, list[str]] = {
    "status": ["no checking account", "< 0 DM", "0 to < 200 DM", ">= 200 DM/salary for at least 1 year"],
    "savings": ["unknown/no savings account", "< 100 DM", "100 to < 500 DM", "500 to < 1000 DM", ">= 1000 DM"],
    "employment_duration": ["unemployed", "< 1 yr", "1 to < 4 yrs", "4 to < 7 yrs", ">= 7 yrs"],
    "installment_rate": ["< 20", "20 to < 25", "25 to < 35", ">= 35"],
    "present_residence": ["< 1 yr", "1 to < 4 yrs", "4 to < 7 yrs", ">= 7 yrs"],
    "number_credits": ["1", "2-3", "4-5", ">= 6"],
    "job": [
        "unemployed/unskilled - non-resident",
        "unskilled - resident",
        "skilled employee/official",
        "manager/self-empl/highly qualif. employee",
    ],
}

# Each left side is a part of its right side, or a minimum beside a mean.
_FICO_RULES = (
    "NumInqLast6Mexcl7days <= NumInqLast6M",
    "NumTrades90Ever2DerogPubRec <= NumTrades60Ever2DerogPubRec",
    "NumBank2NatlTradesWHighUtilization <= NumRevolvingTradesWBalance",
    "MSinceMostRecentTradeOpen <= AverageMInFile",
)

_DIABETES_COLUMNS = (
    "Pregnancies", "Glucose", "BloodPressure", "SkinThickness", "Insulin", "BMI", "DiabetesPedigreeFunction", "Age",
)  # fmt: skip

_ADULT_COLUMNS = (
    "age", "workclass", "education", "marital-status", "occupation", "relationship", "race", "sex",
    "capital-gain", "capital-loss", "hours-per-week", "native-country",
)  # fmt: skip


def _dataset(
    name: str, X: pd.DataFrame, y: Any, outcome: str, class_names: Sequence[str], schema: Schema, source: str
) -> Dataset:
    """A data set whose labels are the positions of `class_names`."""
    y = pd.Series(y, name=outcome).astype(np.int64)
    sha256 = hashlib.sha256(pd.concat([X, y], axis=1).to_csv(index=False, lineterminator="\n").encode()).hexdigest()
    return Dataset(X, y, schema, name, source, sha256, tuple(range(len(class_names))), tuple(class_names), outcome)


def _constrained(schema: Schema, *, fixed: Sequence[str] = (), increase: Sequence[str] = ()) -> Schema:
    for change, names in [("fixed", fixed), ("increase", increase)]:
        for name in names:
            schema = schema.replace(name, change=change)
    return schema


def _read_copy(name: str, file: Path, columns: Sequence[str]) -> pd.DataFrame:
    table = read_table(file).drop(columns=UNNAMED, errors="ignore")  # the row numbers that pandas and R write
    table.attrs = {}
    spelled = {column.casefold(): column for column in columns}
    table = table.rename(columns=lambda column: spelled.get(column.casefold(), column))
    if missing := [column for column in columns if column not in table]:
        raise ValueError(f"{file.name} is not a copy of the data set {name!r}: it lacks {listing(missing)}.")
    return table


def _positions(labels: pd.Series, known: dict[str, int]) -> pd.Series:
    positions = labels.astype(str).str.lower().str.replace("_", " ").str.rstrip(".").map(known)
    if positions.isna().any():
        raise ValueError(f"Column {labels.name!r} has the unknown class {listing(labels[positions.isna()].unique())}.")
    return positions


def _from_scikit_learn(name: str, outcome: str, source: str) -> Dataset:
    from sklearn import datasets

    data = getattr(datasets, f"load_{name}")(as_frame=True)
    names, source = data.target_names.tolist(), f"{source} Loaded from scikit-learn."
    return _dataset(name, data.data, data.target, outcome, names, Schema.infer(data.data), source)


def _german_credit() -> Dataset:
    X = pd.read_csv(_BUNDLED / "german_credit.csv")
    y = X.pop("credit_risk") == "bad"
    schema = _constrained(
        Schema.infer(X, ordinal=_GERMAN_ORDINALS),
        fixed=["credit_history", "personal_status_sex", "people_liable", "foreign_worker"],
        increase=["age", "employment_duration", "present_residence"],
    )
    source = "Statlog German Credit (Hofmann), with the labels of South German Credit (Grömping). UCI, CC BY 4.0."
    return _dataset("german_credit", X, y, "credit_risk", ("good", "bad"), schema, source)


def _wine_quality() -> Dataset:
    X = pd.read_csv(_BUNDLED / "wine_quality.csv")
    y = X.pop("quality") <= 5
    source = "Wine Quality (Cortez, Cerdeira, Almeida, Matos and Reis). UCI, CC BY 4.0."
    schema = _constrained(Schema.infer(X), fixed=["red"])
    return _dataset("wine_quality", X, y, "quality", ("good", "bad"), schema, source)


def _diabetes(file: Path | None) -> Dataset:
    if file:
        table = _read_copy("diabetes", file, _DIABETES_COLUMNS)
    else:
        table = pd.read_csv(cached_file("diabetes"), comment="@", names=[*_DIABETES_COLUMNS, "Diabetes"])
    X = table[list(_DIABETES_COLUMNS)]
    y = _positions(table.iloc[:, -1], {"negative": 0, "0": 0, "positive": 1, "1": 1})
    schema = _constrained(Schema.infer(X), fixed=["DiabetesPedigreeFunction"], increase=["Pregnancies", "Age"])
    source = (
        "Pima Indians Diabetes (US National Institute of Diabetes and Digestive and Kidney Diseases; Smith et al.). "
        "No licence is known, and UCI has withdrawn it."
    )
    return _dataset("diabetes", X, y, "Diabetes", ("negative", "positive"), schema, source)


def _fico(file: Path | None) -> Dataset:
    X = _read_copy("fico", file, ["RiskPerformance"]) if file else pd.read_csv(cached_file("fico"))
    y = _positions(X.pop("RiskPerformance"), {"good": 0, "bad": 1})
    if X.shape[1] != 23:
        raise ValueError(f"The data set 'fico' has 23 features, but this copy has {X.shape[1]}: {listing(X, 30)}.")
    # -9 throughout means no bureau record. -7 and -8 mean that there was nothing to count.
    known = (X != -9).any(axis=1)
    X, y = X[known].clip(lower=0).reset_index(drop=True), y[known].reset_index(drop=True)
    source = "HELOC data of FICO's Explainable Machine Learning Challenge, under FICO's own terms."
    return _dataset("fico", X, y, "RiskPerformance", ("Good", "Bad"), Schema.infer(X).require(*_FICO_RULES), source)


def _adult(file: Path | None) -> Dataset:
    if file:
        table = _read_copy("adult", file, [*_ADULT_COLUMNS, "education-num"])
    else:
        table = pd.read_csv(cached_file("adult"), skipinitialspace=True)
    y = _positions(table.iloc[:, -1], {"<=50k": 0, ">50k": 1})
    X = table[list(_ADULT_COLUMNS)].replace("?", "unknown")
    education = table.sort_values("education-num")["education"].unique().tolist()
    schema = _constrained(
        Schema.infer(X, ordinal={"education": education}),
        fixed=["marital-status", "relationship", "race", "sex", "native-country"],
        increase=["age", "education"],
    )
    source = "Adult, from the 1994 US census (Becker and Kohavi). UCI, CC BY 4.0."
    return _dataset("adult", X, y, "income", ("<=50K", ">50K"), schema, source)


def _user_knowledge(file: Path | None) -> Dataset:
    columns, names = ["STG", "SCG", "STR", "LPR", "PEG"], ("very low", "low", "middle", "high")
    table = _read_copy("user_knowledge", file, [*columns, "UNS"]) if file else _from_uci("user_knowledge", 257)
    y = _positions(table["UNS"], {key: i for i, name in enumerate(names) for key in (name, str(i))})
    source = "User Knowledge Modeling (Kahraman, Sagiroglu and Colak). UCI."
    return _dataset("user_knowledge", table[columns], y, "UNS", names, Schema.infer(table[columns]), source)


def _from_uci(name: str, number: int) -> pd.DataFrame:
    from ucimlrepo import fetch_ucirepo
    from ucimlrepo.fetch import DatasetNotFoundError

    # ucimlrepo sets no time limit, so a firewall that drops packets would stall it for minutes.
    timeout = socket.getdefaulttimeout()
    socket.setdefaulttimeout(10)
    try:
        return fetch_ucirepo(id=number).data.original.rename(columns=str.strip)
    except (OSError, ValueError, DatasetNotFoundError) as error:  # ValueError: a proxy's page in place of JSON
        file = f"data set {number} of the UCI Machine Learning Repository as one CSV file"
        raise unavailable(name, f"ucimlrepo could not fetch it ({error})", file) from None
    finally:
        socket.setdefaulttimeout(timeout)


def _synthetic_loan() -> Dataset:
    random, n = np.random.RandomState(0), 1000
    education = random.randint(1, 5, n)
    skill = education + random.randint(-1, 1, n)
    work = 2 * random.randint(2, 6, n)
    income = 6 * skill + 4 * work + random.randint(-2, 2, n)
    health = -work // 2 + random.randint(6, 13, n)
    columns = {"Education": education, "JobSkill": skill, "Income": income, "WorkPerDay": work, "HealthStatus": health}
    X = pd.DataFrame(columns, dtype=np.int64)
    y = income / income.mean() + health / health.mean() < 2

    effects = pd.DataFrame(0.0, index=X.columns.rename("effect"), columns=X.columns.rename("cause"))
    effects.loc["JobSkill", "Education"] = 1
    effects.loc["Income", ["JobSkill", "WorkPerDay"]] = [6, 4]
    effects.loc["HealthStatus", "WorkPerDay"] = -0.5
    schema = _constrained(Schema.infer(X), increase=["Education", "JobSkill"])
    source = "Synthetic, generated as in the loan example of OrdCE (Kanamori et al. 2021)."
    data = _dataset("synthetic_loan", X, y, "Loan", ("Accept", "Reject"), schema, source)
    return replace(data, direct_effects=effects)


INCLUDED: dict[str, Callable[[], Dataset]] = {
    "breast_cancer": partial(
        _from_scikit_learn,
        "breast_cancer",
        "diagnosis",
        "Breast Cancer Wisconsin, Diagnostic (Wolberg, Street and Mangasarian). UCI, CC BY 4.0.",
    ),
    "iris": partial(_from_scikit_learn, "iris", "species", "Iris (Fisher). UCI, CC BY 4.0."),
    "wine": partial(_from_scikit_learn, "wine", "cultivar", "Wine (Aeberhard and Forina). UCI, CC BY 4.0."),
    "german_credit": _german_credit,
    "wine_quality": _wine_quality,
    "synthetic_loan": _synthetic_loan,
}

# These take the user's own copy, or None to fetch one.
FETCHED: dict[str, Callable[[Path | None], Dataset]] = {
    "fico": _fico,
    "adult": _adult,
    "diabetes": _diabetes,
    "user_knowledge": _user_knowledge,
}
