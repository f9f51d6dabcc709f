"""Fitted classifiers from files."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any

from xaikit.checks import listing
from xaikit.files import PathLike, existing_file
from xaikit.predictors import is_instance

_PICKLES = (".joblib", ".pkl", ".pickle")

# The parts of ordinary models that skops doesn't trust by itself. It can't check the arrays inside a tree.
_MODEL_PARTS = frozenset(
    {
        "collections.OrderedDict",
        "functools.partial",  # its function is checked by itself
        "lightgbm.basic.Booster",
        "lightgbm.sklearn.LGBMClassifier",
        "numpy.dtype",
        "sklearn.calibration._CalibratedClassifier",
        "sklearn.calibration._SigmoidCalibration",
        "sklearn.calibration._TemperatureScaling",
        "sklearn.compose._column_transformer.make_column_selector",
        "sklearn.ensemble._hist_gradient_boosting.predictor.TreePredictor",
        "sklearn.feature_selection._mutual_info.mutual_info_classif",
        "sklearn.feature_selection._univariate_selection.chi2",
        "sklearn.feature_selection._univariate_selection.f_classif",
        "sklearn.metrics._scorer._PassthroughScorer",  # not _Scorer, which calls any method that the file names
        "sklearn.model_selection._split.KFold",
        "sklearn.model_selection._split.StratifiedKFold",
        "sklearn.neural_network._stochastic_optimizers.AdamOptimizer",
        "sklearn.neural_network._stochastic_optimizers.SGDOptimizer",
        "sklearn.tree._tree.Tree",
        "sklearn.utils._bunch.Bunch",
        "sklearn.utils.validation.check_array",
        "xgboost.core.Booster",
        "xgboost.sklearn.XGBClassifier",
    }
)


def load_estimator(path: PathLike, *, trusted: Collection[str] = ()) -> Any:
    """Load a model by its extension: .skops, .joblib, .pkl or .pickle, XGBoost's .json or .ubj, or LightGBM's .txt.

    A pickle, joblib's too, runs code as it loads, so name only one that you trust. No other extension is ever
    unpickled. `trusted` names further types that a skops file may hold, such as your own transformer.
    """
    path = existing_file(path, "model file")
    suffix = path.suffix.lower()
    loaders = {".skops": lambda file: _skops(file, trusted), ".json": _xgboost, ".ubj": _xgboost, ".txt": _lightgbm}
    loaders |= dict.fromkeys(_PICKLES, _pickle)
    if suffix not in loaders:
        raise ValueError(f"Can't tell the format of {path.name}. A model file ends in one of {listing(loaders)}.")
    if not path.stat().st_size:
        raise ValueError(f"The model file {path.name} is empty.")
    try:
        estimator = loaders[suffix](path)
    except ModuleNotFoundError as error:
        raise ValueError(f"{path.name} needs the module {error.name!r}, which is not installed.") from None
    except Exception as error:  # a damaged file makes each library fail in ways of its own
        cause = (str(error).splitlines() or [type(error).__name__])[0]
        raise ValueError(f"Can't load the model file {path.name}: {cause}") from error
    _refuse_other_objectives(estimator, path)
    return estimator


def _pickle(path: Path) -> Any:
    import joblib

    return joblib.load(path)


def _skops(path: Path, trusted: Collection[str]) -> Any:
    from skops import io

    unusual = io.get_untrusted_types(file=path)
    if unknown := [name for name in unusual if name not in _MODEL_PARTS and name not in trusted]:
        raise ValueError(
            f"It holds {listing(unknown)}, which could run code. If you trust the file, pass these names as "
            "load_estimator(path, trusted=[...]), or save the model with joblib."
        )
    return io.load(path, trusted=unusual)


def _xgboost(path: Path) -> Any:
    from xgboost import Booster

    booster = Booster(model_file=bytearray(path.read_bytes()))
    best = booster.attr("best_iteration")
    # After early stopping, XGBClassifier predicts with the best round, and a bare Booster with every round.
    return booster[: int(best) + 1] if best is not None and booster.attr("scikit_learn") else booster


def _lightgbm(path: Path) -> Any:
    from lightgbm import Booster

    text = path.read_text(encoding="utf-8")
    # LightGBM ends the whole process if the trees are cut short.
    if "\nend of trees" not in text:
        raise ValueError("It is not a whole LightGBM model.")
    return Booster(model_str=text)


def _refuse_other_objectives(estimator: Any, path: Path) -> None:
    """A bare booster's regression output could pass for probabilities or labels."""
    if is_instance(estimator, "xgboost", "Booster"):
        objective = json.loads(estimator.save_config())["learner"]["objective"]["name"]
    elif is_instance(estimator, "lightgbm", "Booster"):
        objective = estimator.dump_model(num_iteration=1).get("objective", "custom").split()[0]
    else:
        return
    if not objective.startswith(("binary", "multi", "cross_entropy")) or objective == "binary:logitraw":
        raise ValueError(
            f"{path.name} has the objective {objective!r}, so it is a regressor or gives raw scores, "
            "and xaikit explains classifiers."
        )
