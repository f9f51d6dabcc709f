"""Each library's trees in one neutral form, still over the classifier's own input columns."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from xaikit.arrays import BoolArray, FloatArray, IntArray, float32_at_most
from xaikit.known_values import xgboost_levels
from xaikit.predictors import is_instance
from xaikit.structure.preprocessing import Unreadable

# scikit-learn's kinds of split: on a number, on the codes that have a bit set, and on those with an odd hash.
_BY_NUMBER, _BY_BITS, _BY_HASH = range(3)


class Tree(NamedTuple):
    """Node 0 is the root. A value goes left if, in float64, it is at most the threshold."""

    column: IntArray  # -1 at a leaf
    threshold: FloatArray
    missing_left: BoolArray
    left: IntArray
    right: IntArray
    value: FloatArray  # nodes x classes
    categories: dict[int, Any]  # per categorical split, the set of codes that go left, as `Ensemble.among` reads it


def _in_lists(lists: list[list[int]], codes: FloatArray) -> BoolArray:
    """A booster cuts off a code's fraction, such as that of a mean that was filled in."""
    return np.array(list(map(np.isin, np.floor(codes), lists, strict=True)))


class Ensemble(NamedTuple):
    trees: list[Tree]
    bias: FloatArray
    link: str = "softmax"
    single: bool = False  # whether the native model adds its leaves in float32
    prepare: Callable[[Any], Any] | None = None  # what the classifier itself does to its input
    omitted_is_missing: bool = False  # whether the zeros that a sparse matrix leaves out count as missing
    among: Callable[[list[Any], FloatArray], BoolArray] = _in_lists  # for sets x codes, whether each is in its set


def read_ensemble(classifier: Any) -> Ensemble | None:
    if is_instance(classifier, "sklearn.tree", "DecisionTreeClassifier"):
        return _forest(classifier, [classifier])
    if is_instance(classifier, "sklearn.ensemble", "RandomForestClassifier", "ExtraTreesClassifier"):
        return _forest(classifier, classifier.estimators_)
    if is_instance(classifier, "sklearn.ensemble", "GradientBoostingClassifier"):
        return _gradient_boosting(classifier)
    if is_instance(classifier, "sklearn.ensemble", "HistGradientBoostingClassifier"):
        return _histogram_boosting(classifier)
    if is_instance(classifier, "xgboost", "XGBClassifier"):
        if not pd.isna(classifier.missing) or classifier.booster == "gblinear":
            raise Unreadable
        booster = classifier.get_booster()
        stopped = hasattr(classifier, "best_iteration")
        return _xgboost(booster[: classifier.best_iteration + 1] if stopped else booster)
    if is_instance(classifier, "xgboost", "Booster"):
        return _xgboost(classifier)
    if is_instance(classifier, "lightgbm", "LGBMClassifier", "Booster"):
        if getattr(classifier, "pred_early_stop", False):  # skips trees once a class is far ahead
            raise Unreadable
        return _lightgbm(getattr(classifier, "booster_", classifier))
    return None


def _before_cast(threshold: FloatArray) -> FloatArray:
    """The greatest float64 that is at most `threshold` after a cast to float32."""
    with np.errstate(over="ignore", invalid="ignore"):
        below = float32_at_most(threshold)
        middle = (below.astype(float) + np.nextafter(below, np.float32(np.inf))) / 2
        return np.where(middle.astype(np.float32) <= threshold, middle, np.nextafter(middle, -np.inf))


def _for_class(values: Any, k: int, outputs: int) -> FloatArray:
    """Leaf values of one of a booster's `outputs`, as nodes x classes. A single output scores the second class."""
    return np.outer(values, np.eye(max(2, outputs))[k + (outputs == 1)])


def _bias(values: Any) -> FloatArray:
    return np.append([0.0] * (np.size(values) == 1), values)


def _scikit_tree(tree: Any, value: FloatArray) -> Tree:
    left, right = tree.children_left, tree.children_right
    column, missing_left = np.where(left < 0, -1, tree.feature), tree.missing_go_to_left.astype(bool)
    categories = {}
    if len(nodes := np.flatnonzero(tree.split_kind > _BY_NUMBER)):
        if tree.split_kind.max() > _BY_HASH:  # a later release's, which may act on too few rows for any check
            raise Unreadable
        sets = np.column_stack([tree.split_kind[nodes].astype(np.uint32), tree._left_cat_bitset[nodes]])
        categories = dict(zip(nodes.tolist(), sets, strict=True))
    return Tree(column, _before_cast(tree.threshold), missing_left, left, right, value, categories)


def _in_scikit_sets(sets: list[np.ndarray], codes: FloatArray) -> BoolArray:
    """A set is its kind, and then its bits or the seed of its hash. As lists, many levels would fill memory."""
    table, whole = np.array(sets), np.nan_to_num(codes).astype(np.uint32)
    bits = np.take_along_axis(table[:, 1:], (whole & 255) >> 5, axis=1) >> (whole & 31)
    hashes = table[:, 1:2] ^ whole
    for shift, factor in [(16, 0x7FEB352D), (15, 0x846CA68B), (16, 1)]:  # the mixer "lowbias32"
        hashes = (hashes ^ (hashes >> shift)) * np.uint32(factor)
    return np.where(table[:, :1] == _BY_BITS, bits, hashes) & 1 == 1


def _forest(model: Any, members: list[Any]) -> Ensemble:
    trees = [_scikit_tree(member.tree_, member.tree_.value[:, 0] / len(members)) for member in members]
    prepare = None if getattr(model, "is_categorical_", None) is None else partial(model._preprocess_X, reset=False)
    return Ensemble(trees, np.zeros(trees[0].value.shape[1]), "vote", prepare=prepare, among=_in_scikit_sets)


def _gradient_boosting(model: Any) -> Ensemble:
    if model.init not in (None, "zero") or getattr(model, "is_categorical_", None) is not None:
        raise Unreadable
    scale, outputs = 2 if model.loss == "exponential" else 1, model.estimators_.shape[1]
    trees = [
        _scikit_tree(member.tree_, _for_class(scale * model.learning_rate * member.tree_.value[:, 0, 0], k, outputs))
        for stage in model.estimators_
        for k, member in enumerate(stage)
    ]
    if model.init == "zero":
        return Ensemble(trees, _bias(np.zeros(outputs)))
    prior = np.log(model.init_.class_prior_)
    return Ensemble(trees, prior - prior[0])


def _histogram_boosting(model: Any) -> Ensemble:
    # scikit-learn has no public view of these trees. The check against the native model guards the private one.
    trees = []
    for stage in model._predictors:
        for k, predictor in enumerate(stage):
            nodes = predictor.nodes
            bits = np.unpackbits(predictor.raw_left_cat_bitsets.view(np.uint8), axis=1, bitorder="little")
            categories = {
                int(node): np.flatnonzero(bits[nodes["bitset_idx"][node]]).tolist()
                for node in np.flatnonzero(nodes["is_categorical"])
            }
            column = np.where(nodes["is_leaf"], -1, nodes["feature_idx"])
            splits = nodes["num_threshold"], nodes["missing_go_to_left"].astype(bool), nodes["left"], nodes["right"]
            trees.append(Tree(column, *splits, _for_class(nodes["value"], k, len(stage)), categories))
    prepare = None if model._preprocessor is None else model._preprocessor.transform
    return Ensemble(trees, _bias(model._baseline_prediction), prepare=prepare)


def _xgboost(booster: Any) -> Ensemble:
    learner = json.loads(booster.save_raw("json"))["learner"]
    objective, gradient_booster = learner["objective"]["name"], learner["gradient_booster"]
    model = gradient_booster.get("gbtree", gradient_booster)["model"]
    if objective not in ("binary:logistic", "reg:logistic", "multi:softprob", "multi:softmax") or "trees" not in model:
        raise Unreadable
    outputs = max(1, int(learner["learner_model_param"]["num_class"]))
    weights = gradient_booster.get("weight_drop") or model.get("weight_drop") or np.ones(len(model["trees"]))
    trees = []
    for tree, k, weight in zip(model["trees"], model["tree_info"], weights, strict=True):
        if int(tree["tree_param"]["size_leaf_vector"]) > 1:
            raise Unreadable
        left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
        missing_left, cuts = np.array(tree["default_left"], bool), np.array(tree["split_conditions"], np.float32)
        # XGBoost compares strictly, in float32, and sends the categories that it lists to the right.
        threshold = _before_cast(np.nextafter(cuts, np.float32(-np.inf)).astype(float))
        listed, starts, sizes = tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"]
        categories = {n: tree["categories"][at : at + size] for n, at, size in zip(listed, starts, sizes, strict=True)}
        left[listed], right[listed], missing_left[listed] = right[listed], left[listed], ~missing_left[listed]
        column = np.where(left < 0, -1, tree["split_indices"])
        value = _for_class(weight * np.where(left < 0, cuts, 0), k, outputs)
        trees.append(Tree(column, threshold, missing_left, left, right, value, categories))
    base = np.broadcast_to(json.loads(learner["learner_model_param"]["base_score"]), outputs)
    bias = _bias(np.log(base / (1 - base)) if outputs == 1 else base)
    levels = list(filter(None, xgboost_levels(model)))
    return Ensemble(trees, bias, single=True, prepare=lambda X: _xgboost_input(X, levels), omitted_is_missing=True)


def _xgboost_input(X: Any, trained_levels: list[Any]) -> Any:
    if not hasattr(X, "tocoo"):
        return _codes(X, trained_levels)
    # To XGBoost, an entry that a sparse matrix leaves out is missing, not zero.
    entries, dense = X.tocoo(), np.full(X.shape, np.nan)
    dense[entries.row, entries.col] = entries.data
    return dense


def _lightgbm(booster: Any) -> Ensemble:
    model = booster.dump_model()
    objective, *options = model.get("objective", "custom").split()
    if objective not in ("binary", "multiclass", "cross_entropy"):
        raise Unreadable
    outputs = model["num_tree_per_iteration"]
    scale = float(dict(option.split(":") for option in options).get("sigmoid", 1))
    if model["average_output"]:
        scale *= outputs / len(model["tree_info"])
    trees = [
        _lightgbm_tree(tree["tree_structure"], scale, i % outputs, outputs) for i, tree in enumerate(model["tree_info"])
    ]
    return Ensemble(
        trees,
        _bias(np.zeros(outputs)),
        prepare=lambda X: _lightgbm_input(X, booster.pandas_categorical),
        among=lambda lists, codes: _in_lists(lists, np.trunc(codes)),
    )


def _lightgbm_input(X: Any, trained_levels: list[Any] | None) -> Any:
    if isinstance(X, pd.DataFrame):
        return _codes(X, trained_levels)
    return X.astype(np.float32) if X.dtype.kind in "iu" else X  # as LightGBM does, though it rounds past 2^24


def _lightgbm_tree(root: dict[str, Any], scale: float, k: int, outputs: int) -> Tree:
    nodes, rows, categories = [root], [], {}
    for i, node in enumerate(nodes):  # grows as children are found
        if node.get("missing_type") == "Zero" or "leaf_coeff" in node:
            raise Unreadable
        if "leaf_value" in node:
            rows.append((-1, 0.0, False, -1, -1, scale * node["leaf_value"]))
            continue
        if node["decision_type"] == "==":
            categories[i] = [int(code) for code in str(node["threshold"]).split("||")]
            threshold, missing_left = 0.0, False
        else:
            # LightGBM reads a tiny number as 0, and NaN too where it met none in training.
            threshold = node["threshold"]
            threshold = np.nextafter(threshold, -1) if -2e-35 < threshold < 0 else threshold
            missing_left = node["default_left"] if node["missing_type"] == "NaN" else threshold >= 0
        rows.append((node["split_feature"], threshold, missing_left, len(nodes), len(nodes) + 1, 0.0))
        nodes += [node["left_child"], node["right_child"]]
    column, thresholds, missing, left, right, value = map(np.array, zip(*rows, strict=True))
    return Tree(column, thresholds, missing, left, right, _for_class(value, k, outputs), categories)


def _codes(X: Any, trained_levels: list[Any] | None) -> Any:
    """A table with each category column as the codes that its levels had in training, as the boosters read it."""
    if not isinstance(X, pd.DataFrame):
        return X
    X = X.copy()
    for i, name in enumerate(X.select_dtypes("category")):
        levels = trained_levels[i] if trained_levels else None
        codes = (X[name] if levels is None else X[name].cat.set_categories(levels)).cat.codes
        X[name] = codes.where(codes >= 0)
    return X
