"""What a fitted estimator remembers of its training table."""

import json
import math
import re
from collections.abc import Hashable, Iterator
from contextlib import suppress
from typing import Any

import pandas as pd

from xaikit.checks import clean
from xaikit.known_values import is_encoder, xgboost_levels
from xaikit.predictors import is_instance


def fitted_columns(estimator: Any) -> tuple[list[str] | None, int | None]:
    """The names and the number of the columns that `estimator` was fitted on, as far as it tells."""
    if is_instance(estimator, "xgboost", "Booster"):
        return estimator.feature_names, estimator.num_features()
    if is_instance(estimator, "lightgbm", "Booster"):
        names = estimator.feature_name()
    else:
        names = getattr(estimator, "feature_names_in_", None)
    if names is None:
        return None, getattr(estimator, "n_features_in_", None)
    made_up = list(names) == [f"Column_{i}" for i in range(len(names))]
    return None if made_up else [str(name) for name in names], len(names)


def vocabularies(estimator: Any) -> Iterator[tuple[str | None, list[Any]]]:
    """The levels of each column that an encoder or booster in `estimator` knows, with its name where that is kept."""
    for part in _parts(estimator):
        if is_instance(part, "xgboost", "Booster"):
            known = _xgboost_levels(part)
        else:
            known = getattr(part, "categories_", None) or getattr(part, "pandas_categorical", None) or []
        names = fitted_columns(part)[0] if known else None
        for j, levels in enumerate(known):
            name = names[j] if names and len(names) == len(known) else None
            yield name, list(levels)


def booster_levels(estimator: Any, X: pd.DataFrame) -> dict[Hashable, list[Any]]:
    """The columns that a booster in `estimator` takes only as the category dtype, which no text file keeps."""
    if not any(contains(estimator, library, "Booster") for library in ("xgboost", "lightgbm")):
        return {}
    if found := _booster_levels(estimator, X):
        return found
    rest, passed, kept = past_functions(estimator, X)
    return {name: levels for name, levels in _booster_levels(rest, passed).items() if name in kept}


def past_functions(estimator: Any, X: pd.DataFrame) -> tuple[Any, pd.DataFrame, set[Hashable]]:
    """What follows a pipeline's first functions, the table that it gets, and the columns that kept their values."""
    passed = X
    with suppress(TypeError, ValueError, AttributeError):  # such a function may need another spelling
        while is_instance(estimator, "sklearn.pipeline", "Pipeline") and len(estimator) > 1:
            if not is_instance(estimator[0], "sklearn.preprocessing", "FunctionTransformer"):
                break
            if not isinstance(output := estimator[0].transform(passed.copy()), pd.DataFrame):
                break
            estimator, passed = estimator[1:], output
    shared = [name for name in passed if name in X]
    return estimator, passed, {c for c in shared if passed is X or passed[c].astype(object).equals(X[c].astype(object))}


def _booster_levels(estimator: Any, X: pd.DataFrame) -> dict[Hashable, list[Any]]:
    for part in _parts(estimator):
        if is_instance(part, "xgboost", "Booster") and _reads(part, X):
            known = dict(zip(X, _xgboost_levels(part), strict=False))
            return {c: known.get(c, []) for c, kind in zip(X, part.feature_types or (), strict=False) if kind == "c"}
        if is_instance(part, "lightgbm", "Booster") and part.pandas_categorical and _reads(part, X):
            return dict(zip(_lightgbm_columns(part, X), part.pandas_categorical, strict=True))
    return {}


def _lightgbm_columns(booster: Any, X: pd.DataFrame) -> list[Hashable]:
    """LightGBM lists each category's levels without its name, so take the columns with the most signs of being one."""
    infos, text = booster.dump_model(num_iteration=1)["feature_infos"], X.select_dtypes(exclude=["number", "bool"])
    known = [set(map(key, levels)) for levels in booster.pandas_categorical]
    # For each number of lists, the best score so far and the columns that give it. The lists are in column order.
    best: list[tuple[float, list[Hashable]]] = [(0, []), *[(-math.inf, [])] * len(known)]
    for column, name in zip(X, booster.feature_name(), strict=True):
        keys, info = set(map(key, X[column].dropna().unique()[:100])), infos.get(name, {})
        sure = 8 * (column in text) + 2 * bool(info.get("values")) + (not info) / 2
        # An ordered category was read as a number: its position among the levels.
        low, high = info.get("min_value", 0), info.get("max_value", 0)
        for k, own in reversed(list(enumerate(known))):
            score = best[k][0] + sure + share(keys, own) + (low >= 0 and high < len(own))
            if score > best[k + 1][0]:
                best[k + 1] = score, [*best[k][1], column]
    return best[-1][1]


def key(level: Any) -> str:
    """What the spellings of a level have in common."""
    text = re.sub(r"(?<=\d)[ T]00:00:00(\.0+)?$", "", clean(str(level)))
    if number := re.fullmatch(r"\+?(-?)0*(\d+)(?:\.0*|(\.\d*?)0*)?", text):
        return "".join(number.groups(""))
    return text.lower() if text.lower() in ("true", "false") else text


def share(keys: set[str], others: set[str]) -> float:
    return len(keys & others) / max(len(keys), 1)


def missing_marks(estimator: Any) -> list[str]:
    """The words that imputers in `estimator` take for missing."""
    return [mark for part in _parts(estimator) if isinstance(mark := getattr(part, "missing_values", None), str)]


def encoders(estimator: Any) -> list[Any]:
    return list({id(p): p for p in _parts(estimator) if is_encoder(p) and hasattr(p, "categories_")}.values())


def contains(estimator: Any, module: str, name: str) -> bool:
    return any(is_instance(part, module, name) for part in _parts(estimator))


def runs_own_code(estimator: Any) -> bool:
    """Whether it runs a user's function, or a class from elsewhere than the libraries that we know."""
    return any(
        getattr(part, "func", None) or type(part).__module__.split(".")[0] not in ("sklearn", "xgboost", "lightgbm")
        for part in _parts(estimator)
    )


def _parts(thing: Any, outer: tuple[int, ...] = ()) -> Iterator[Any]:
    """`thing` and every estimator inside it: the steps of a pipeline, a search's best one, an ensemble's members."""
    if isinstance(thing, list | tuple):
        for item in thing:
            yield from _parts(item, outer)
    elif id(thing) not in outer and any(hasattr(type(thing), name) for name in ("fit", "predict", "predict_proba")):
        yield thing
        yield from _parts(list(getattr(thing, "__dict__", {}).values()), (*outer, id(thing)))


def _reads(booster: Any, X: pd.DataFrame) -> bool:
    """Whether the booster gets the table's own columns, and not the output of an earlier step."""
    names = fitted_columns(booster)[0] or []
    return [name.replace(" ", "_") for name in names] == [str(column).replace(" ", "_") for column in X]


def _xgboost_levels(booster: Any) -> list[list[Any]]:
    if "c" not in (booster.feature_types or ()):
        return []
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]
    return xgboost_levels(trees.get("gbtree", trees)["model"])
