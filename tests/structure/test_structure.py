"""Every reader against the native model."""

import subprocess
import sys

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from sklearn import ensemble, linear_model, preprocessing
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.impute import SimpleImputer
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC, LinearSVC
from sklearn.tree import DecisionTreeClassifier

import xaikit as xk
from xaikit.structure import Linear, Network, Trees

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

TREES = {
    "tree": DecisionTreeClassifier(max_depth=5, random_state=0),
    "forest": ensemble.RandomForestClassifier(4, random_state=0),
    "extra": ensemble.ExtraTreesClassifier(4, max_depth=5, random_state=0),
    "boosting": ensemble.GradientBoostingClassifier(n_estimators=5, random_state=0),
    "histogram": ensemble.HistGradientBoostingClassifier(max_iter=5),
    "xgboost": xgboost.XGBClassifier(n_estimators=5, max_depth=4, enable_categorical=True, n_jobs=1),
    "lightgbm": lightgbm.LGBMClassifier(n_estimators=5, min_data_per_group=5, cat_smooth=1, verbose=-1, n_jobs=1),
}
SMOOTH = {
    "logistic": linear_model.LogisticRegression(),
    "discriminant": LinearDiscriminantAnalysis(),
    "network": MLPClassifier((8, 5), max_iter=30, random_state=0),
}
NUMBERS = ["age", "income", "loans"]


def labels(score, classes):
    return np.digitize(score, np.quantile(score, {2: [0.9], 3: [0.3, 0.7]}[classes]))


def with_gaps(X, columns):
    X = X.copy()
    for seed, column in enumerate(columns):
        X[column] = X[column].mask(np.random.default_rng(seed).random(len(X)) < 0.15)
    return X


def around_splits(model):
    """For every split on a number, reference rows with that feature on the nearest value each side of it."""
    trees, encoding = model.structure.form, model.encoding
    nodes = np.flatnonzero((trees.feature >= 0) & (trees.mask < 0) & (np.abs(trees.threshold) < 1e30))
    rows = [model.encoded_reference]
    for j, cut in set(zip(trees.feature[nodes], trees.threshold[nodes], strict=True)):
        if encoding.whole[j]:
            sides = [np.floor(cut), np.floor(cut) + 1]
        elif encoding.single[j]:
            sides = [np.nextafter(np.float32(cut), np.float32(way)) for way in (-np.inf, cut, np.inf)]
        else:
            sides = [cut, np.nextafter(cut, np.inf)]
        for value in sides:
            rows.append(model.encoded_reference[:60].copy())
            rows[-1][:, j] = value
    return np.vstack(rows)


def assert_same_as_native(model, form):
    structure = model.structure
    assert isinstance(structure.form, form)
    Z = np.random.default_rng(1).permuted(model.encoded_reference, axis=0)
    Z = np.vstack([Z, around_splits(model)]) if form is Trees else Z
    np.testing.assert_allclose(structure.probabilities(Z), model.probabilities(Z), atol=structure.tolerance, rtol=0)
    scores = structure.scores(Z)
    clear = np.diff(np.sort(scores, axis=1)[:, -2:], axis=1)[:, 0] > structure.tolerance
    assert clear.mean() > 0.5
    np.testing.assert_array_equal(scores.argmax(axis=1)[clear], model.classify(Z)[clear])


def form_of(name):
    return Trees if name in TREES else Network if name == "network" else Linear


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("name", [*TREES, *SMOOTH])
def test_bare_model(applicants, name, classes):
    X, score = applicants
    estimator = clone((TREES | SMOOTH)[name]).fit(X[NUMBERS], labels(score, classes))
    assert_same_as_native(xk.Model(estimator, X[NUMBERS], threshold=0.2 if classes == 2 else None), form_of(name))


@pytest.mark.parametrize("name", [*TREES, *SMOOTH])
def test_behind_scaler_imputer_and_encoders(applicants, name):
    X, score = applicants
    X = with_gaps(X, ["income", "purpose"])
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler()), ["income", "age"]),
        (preprocessing.OneHotEncoder(drop="first"), ["purpose", "loans"]),
        (preprocessing.OrdinalEncoder(), ["owner"]),
    )
    estimator = make_pipeline(steps, clone((TREES | SMOOTH)[name])).fit(X, labels(score, 3))
    assert_same_as_native(xk.Model(estimator, X), form_of(name))


@pytest.mark.parametrize("name", ["tree", "forest", "extra", "histogram", "xgboost", "lightgbm"])
def test_missing_values_go_the_native_way(applicants, name):
    X, score = applicants
    estimator = clone(TREES[name]).fit(with_gaps(X[NUMBERS], ["income"]), labels(score, 3))
    # Age has gaps only after training.
    assert_same_as_native(xk.Model(estimator, with_gaps(X[NUMBERS], ["income", "age"])), Trees)


@pytest.mark.parametrize("name", ["histogram", "xgboost", "lightgbm"])
def test_native_categories(applicants, name):
    X, score = applicants
    X = with_gaps(X, ["purpose"]).astype({"purpose": "category", "loans": "category"})
    model = xk.Model(clone(TREES[name]).fit(X, labels(score, 3)), X)
    assert (model.structure.form.feature == model.schema.position("purpose")).any()
    assert_same_as_native(model, Trees)


@pytest.mark.parametrize("name", ["histogram", "xgboost", "lightgbm"])
def test_levels_in_another_order_than_in_training(applicants, name):
    X, score = applicants
    X = X.astype({"purpose": "category", "loans": "category"})
    estimator = clone(TREES[name]).fit(X, labels(score, 3))
    for column in ("purpose", "loans"):
        X[column] = X[column].cat.reorder_categories(X[column].cat.categories.tolist()[::-1])
    assert_same_as_native(xk.Model(estimator, X), Trees)


@pytest.mark.parametrize("dtype", ["category", object])
@pytest.mark.parametrize("name", ["tree", "forest", "extra"])
def test_categories_of_scikit_learns_trees(applicants, name, dtype):
    X, score = applicants
    X = with_gaps(X, ["purpose", "income"]).astype({"purpose": dtype})
    estimator = clone(TREES[name]).set_params(categorical_features=["purpose", "owner", "loans"])
    model = xk.Model(estimator.fit(X, score > np.median(score)), X)
    assert (model.structure.form.mask[model.structure.form.feature == model.schema.position("loans")] >= 0).any()
    assert_same_as_native(model, Trees)


@pytest.mark.parametrize(("splitter", "levels"), [("best", 250), ("random", 700)])
def test_every_code_of_a_large_category_goes_the_native_way(splitter, levels):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"branch": np.tile(3 * np.arange(levels), 4), "income": random.normal(size=4 * levels)})
    y = np.tile(random.normal(size=levels), 4) + X["income"] > 0
    estimator = DecisionTreeClassifier(splitter=splitter, categorical_features=["branch"], random_state=0)
    assert_same_as_native(xk.Model(estimator.fit(X, y), X), Trees)


@pytest.fixture(scope="module")
def downcast():
    random = np.random.default_rng(0)
    X = pd.DataFrame(random.integers(0, 9, (600, 3)) * [1.1, 0.7, 1], columns=["a", "b", "loans"])
    X = X.astype({"a": np.float32, "b": np.float32, "loans": np.int16}).assign(owner=random.random(600) < 0.5)
    steps = SimpleImputer(strategy="median"), preprocessing.StandardScaler()
    booster = xgboost.XGBClassifier(n_estimators=20, n_jobs=1)
    return xk.Model(make_pipeline(*steps, booster).fit(X, X.sum(axis=1) + random.normal(size=600) > 11), X), X[:100]


@pytest.mark.parametrize("column", ["a", "b", "loans", "owner"])
def test_a_gap_beside_float32_is_read_rightly_or_left_to_the_estimator(downcast, column):
    model, X = downcast
    gappy = X.assign(**{column: np.float32("nan")})
    Z = model.encoding.encode(gappy)
    assert model.structure.complete(Z).all() == (column in "ab")
    np.testing.assert_allclose(model.probabilities(Z, model.structure), model.probabilities(Z), atol=1e-4)
    assert xk.verify(xk.OrdCE(model).explain(gappy[:1]))
    # Nor does it change the other rows of its batch.
    both = model.probabilities(np.vstack([Z[:1], model.encoding.encode(X), Z[1:2]]))
    np.testing.assert_array_equal(both[1:-1], model.estimator.predict_proba(X))
    np.testing.assert_array_equal(both[[0, -1]], model.probabilities(Z[:2]))


def test_a_row_that_is_left_to_the_estimator_keeps_its_budget(downcast, monkeypatch):
    (model, X), asked = downcast, []
    pertcf, native = xk.PertCF(model, "uniform"), model.estimator.predict_proba
    monkeypatch.setattr(model, "_was_refitted", lambda: False)
    monkeypatch.setattr(model.estimator, "predict_proba", lambda rows: asked.append(len(rows)) or native(rows))
    assert pertcf.explain(X[:1].assign(loans=np.nan), max_predictions=100).found and 0 < sum(asked) <= 104


@pytest.mark.parametrize("name", ["xgboost", "lightgbm"])
def test_a_booster_cuts_off_the_fraction_of_a_code_that_was_filled_in(name):
    X = pd.DataFrame({"code": np.tile([0.0, 1, 1, 2, 3], 60), "age": np.arange(300.0)})
    pipeline = make_pipeline(SimpleImputer(), clone(TREES[name]))
    if name == "xgboost":
        pipeline.set_params(xgbclassifier__feature_types=["c", "q"]).fit(X, X.code == 1)
    else:
        pipeline.fit(X, X.code == 1, lgbmclassifier__categorical_feature=[0])
    gappy = X[:5].assign(code=np.nan)
    ours = xk.Model(pipeline, X).structure.probabilities(gappy.to_numpy())
    np.testing.assert_allclose(ours, pipeline.predict_proba(gappy), atol=1e-4)


def test_saturated_probabilities_of_another_loss_are_not_taken_for_a_softmax():
    X = pd.DataFrame({"income": np.random.default_rng(0).normal(0, 1e4, 300)})
    estimator = linear_model.SGDClassifier(loss="modified_huber", random_state=0).fit(X, X.income > 0)
    assert xk.Model(estimator, X).structure.link is None


def test_lightgbm_that_stops_predicting_early_is_a_black_box(applicants):
    estimator = clone(TREES["lightgbm"]).set_params(pred_early_stop=True)
    assert xk.Model(estimator.fit(applicants[0][NUMBERS], applicants[1] > 0), applicants[0][NUMBERS]).structure is None


def test_xgboost_levels_beyond_ascii(applicants):
    X, score = applicants
    X = X.assign(purpose=X["purpose"].replace("car", "vélo").astype("category"))
    estimator = clone(TREES["xgboost"]).fit(X, labels(score, 3))
    X["purpose"] = X["purpose"].cat.reorder_categories(X["purpose"].cat.categories.tolist()[::-1])
    assert_same_as_native(xk.Model(estimator, X), Trees)


@pytest.mark.parametrize("name", TREES)
def test_an_array_of_integers_too_large_for_float32(applicants, name):
    X, score = applicants
    X = (X[NUMBERS] * 1e7).to_numpy(np.int64)
    assert_same_as_native(xk.Model(clone(TREES[name]).fit(X, labels(score, 3)), X), Trees)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
@pytest.mark.parametrize("name", ["forest", "histogram"])
def test_a_release_that_predicts_in_another_way_makes_a_black_box(applicants, name, method, monkeypatch):
    X, score = applicants
    estimator = clone(TREES[name]).fit(X[NUMBERS], labels(score, 3))
    native = getattr(type(estimator), method)
    monkeypatch.setattr(type(estimator), method, lambda self, X: np.roll(native(self, X), 1, axis=0))
    assert xk.Model(estimator, X[NUMBERS]).structure is None


def test_once_a_model_is_made_its_trees_are_read_and_used_without_the_estimator(applicants, monkeypatch):
    X, score = applicants
    estimator = clone(TREES["histogram"]).fit(X[NUMBERS], labels(score, 3))
    model, expected = xk.Model(estimator, X[NUMBERS]), estimator.predict(X[NUMBERS])
    monkeypatch.setattr(type(estimator), "_raw_predict", None)
    assert model.structure.of_trees and (model.reference_classes == expected).all()


def test_a_linear_booster_that_stopped_early_is_a_black_box(applicants):
    X, y = applicants[0][NUMBERS], labels(applicants[1], 2)
    estimator = xgboost.XGBClassifier(booster="gblinear", early_stopping_rounds=1, n_jobs=1)
    assert xk.Model(estimator.fit(X, y, eval_set=[(X, 1 - y)], verbose=False), X).structure is None


def test_numbers_that_a_booster_reads_as_categories(applicants):
    X, score = applicants
    estimator = clone(TREES["lightgbm"]).fit(X[NUMBERS], labels(score, 3), categorical_feature=["loans"])
    model = xk.Model(estimator, X[NUMBERS])
    assert_same_as_native(model, Trees)
    assert np.isnan(model.structure.scores(np.array([[30, 40.0, 9]]))).all()


def test_xgboost_reads_a_sparse_zero_as_missing(applicants):
    X, score = applicants
    steps = make_column_transformer(
        (preprocessing.OneHotEncoder(), ["purpose"]), ("passthrough", ["age", "loans"]), sparse_threshold=1
    )
    assert_same_as_native(xk.Model(make_pipeline(steps, clone(TREES["xgboost"])).fit(X, labels(score, 3)), X), Trees)


@pytest.mark.parametrize(
    "scaler",
    [
        preprocessing.MinMaxScaler(clip=True),
        preprocessing.RobustScaler(),
        preprocessing.QuantileTransformer(n_quantiles=50),
        preprocessing.PowerTransformer(),
    ],
    ids=lambda scaler: type(scaler).__name__,
)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_splits_behind_any_rising_scaler(applicants, scaler, dtype):
    X, score = applicants
    X = X[NUMBERS].to_numpy(dtype)
    estimator = make_pipeline(clone(scaler), clone(TREES["tree"])).fit(X, labels(score, 3))
    assert_same_as_native(xk.Model(estimator, X), Trees)


def test_native_boosters_and_their_variants(applicants):
    X, score = applicants
    X, y = X[NUMBERS], labels(score, 2)
    stopped = xgboost.XGBClassifier(n_estimators=50, learning_rate=1, early_stopping_rounds=2, n_jobs=1)
    for estimator in [
        xgboost.train({"objective": "binary:logistic", "nthread": 1}, xgboost.DMatrix(X, y), 5),
        lightgbm.train({"objective": "binary", "sigmoid": 2, "verbose": -1}, lightgbm.Dataset(X, y), 5),
        stopped.fit(X[:300], y[:300], eval_set=[(X[300:], y[300:])], verbose=False),
        xgboost.XGBClassifier(n_estimators=5, objective="reg:logistic", n_jobs=1).fit(X, y),
        xgboost.XGBClassifier(n_estimators=5, booster="dart", rate_drop=0.5, n_jobs=1).fit(X, y),
        clone(TREES["lightgbm"]).set_params(boosting_type="rf", subsample=0.6, subsample_freq=1).fit(X, y),
        ensemble.GradientBoostingClassifier(n_estimators=5, loss="exponential").fit(X, y),
        GridSearchCV(TREES["tree"], {"max_depth": [2, 3]}, cv=2).fit(X, y),
    ]:
        assert_same_as_native(xk.Model(estimator, X[NUMBERS[::-1]]), Trees)


def test_one_hot_group_is_one_feature(applicants):
    X, score = applicants
    X = pd.get_dummies(X, columns=["purpose"], drop_first=True)
    schema = xk.Schema.infer(X, one_hot={"purpose": [name for name in X if name.startswith("purpose")]})
    for name in ("forest", "logistic"):
        estimator = clone((TREES | SMOOTH)[name]).fit(X, labels(score, 3))
        assert_same_as_native(xk.Model(estimator, X, schema), form_of(name))


@pytest.mark.parametrize("estimator", [LinearSVC(), SVC(kernel="linear"), linear_model.RidgeClassifier()], ids=repr)
def test_linear_model_without_probabilities(applicants, estimator):
    X, score = applicants
    model = xk.Model(estimator.fit(X[NUMBERS], labels(score, 2)), X[NUMBERS])
    assert model.structure.link is None
    scores = model.structure.scores(model.encoded_reference)
    np.testing.assert_allclose(scores[:, 1] - scores[:, 0], estimator.decision_function(X[NUMBERS]), atol=1e-9)


class Policy(DecisionTreeClassifier):
    def predict(self, X):
        return np.where(X.a > 50, 0, super().predict(X))


class Weighted(DecisionTreeClassifier):
    predictors = ("a", "b")

    def fit(self, X, y):
        return super().fit(X, y, sample_weight=1 + y)


@pytest.mark.parametrize("wrap", [lambda tree: tree, make_pipeline])
def test_a_rule_for_rare_rows_makes_a_black_box(wrap):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(100, 2)), columns=["a", "b"])
    y, patched = X.b > 0, DecisionTreeClassifier().fit(X, X.b > 0)
    patched.predict = lambda rows: DecisionTreeClassifier.predict(patched, rows) & (rows.a <= 50)
    assert xk.Model(wrap(Weighted()).fit(X, y), X).structure is not None
    for estimator in (wrap(Policy()).fit(X, y), wrap(patched)):
        scores = xk.necessity_sufficiency(xk.Model(estimator, X), {"a": 99, "b": 1})
        assert scores.necessity.to_numpy().tolist() == [[1, 0]]


class Contrary(DecisionTreeClassifier):
    """Only the comparison of predictions can notice this."""

    def _validate_X_predict(self, X, check_input):
        return -super()._validate_X_predict(X, check_input)


@pytest.mark.parametrize(
    "estimator",
    [
        GaussianNB(),
        Contrary(),
        MLPClassifier((4,), activation="tanh", max_iter=5),
        make_pipeline(PCA(2), linear_model.LogisticRegression()),
        make_pipeline(preprocessing.PowerTransformer(), linear_model.LogisticRegression()),
        make_pipeline(SimpleImputer(missing_values=2), DecisionTreeClassifier()),
    ],
    ids=repr,
)
def test_anything_else_is_a_black_box(applicants, estimator):
    X, score = applicants
    assert xk.Model(estimator.fit(X[NUMBERS], labels(score, 2)), X[NUMBERS]).structure is None


@pytest.mark.frameworks
@pytest.mark.parametrize("outputs", [1, 3])
def test_torch_sequential(applicants, outputs):
    import torch
    from torch import nn

    torch.manual_seed(0)
    X = applicants[0][NUMBERS]
    hidden = nn.Sequential(nn.Linear(3, 8), nn.BatchNorm1d(8), nn.ReLU(), nn.Dropout(0.5))
    network = nn.Sequential(hidden, nn.Linear(8, 6), nn.ReLU(), nn.Linear(6, outputs, bias=False))
    network(torch.tensor(X.to_numpy(np.float32)))  # gives the batch norm statistics of its own
    network.append(nn.Sigmoid() if outputs == 1 else nn.Softmax(dim=1))
    assert_same_as_native(xk.Model(network, X), Network)


@pytest.mark.frameworks
def test_a_network_in_half_precision_is_a_black_box(applicants):
    from torch import nn

    assert xk.Model(nn.Sequential(nn.Linear(3, 2)).bfloat16(), applicants[0][NUMBERS] / 1e3).structure is None


@pytest.mark.frameworks
@pytest.mark.parametrize("hook", ["register_forward_hook", "register_forward_pre_hook"])
def test_a_network_with_a_hook_is_a_black_box(applicants, hook):
    from torch import nn

    network, X = nn.Sequential(nn.Linear(3, 2)), applicants[0][NUMBERS] / 1e5
    assert xk.Model(network, X).structure is not None
    getattr(network[0], hook)(lambda *given: None)
    assert xk.Model(network, X).structure is None


def test_reading_a_model_loads_no_other_family():
    code = """
import sys, numpy as np, xaikit as xk
from sklearn import linear_model, pipeline, preprocessing
X = np.random.default_rng(0).random((20, 2))
estimator = pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression())
estimator.fit(X, X[:, 0] > 0.5)
before = set(sys.modules)
assert xk.Model(estimator, X).structure is not None
print(*set(sys.modules) - before)
"""
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "xaikit.structure" in loaded
    assert not [name for name in loaded if name.startswith(("sklearn", "scipy", "xgboost", "lightgbm", "torch"))]


@pytest.mark.parametrize("name", TREES)
@pytest.mark.parametrize("scaler", [preprocessing.StandardScaler, preprocessing.PowerTransformer])
@pytest.mark.parametrize("size", [1e4, -1e9])
def test_splits_far_outside_the_reference_rows(name, scaler, size):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.normal(40, 10, 600), "gain": size * random.uniform(1, 2, 600)})
    X.loc[100:, "gain"] = 0
    pipeline = make_pipeline(scaler(), clone(TREES[name])).fit(X, (X.gain != 0) | (X.age > 55))
    structure = xk.Model(pipeline, X[100:]).structure
    np.testing.assert_allclose(structure.probabilities(X.to_numpy()), pipeline.predict_proba(X), atol=1e-6)


@pytest.mark.parametrize(
    ("scaler", "dtype", "size"),
    [(preprocessing.MinMaxScaler(clip=True), "f8", 1e4), (preprocessing.StandardScaler(), "f4", 1e11)],
)
def test_a_linear_model_far_outside_a_constant_reference_column(scaler, dtype, size):
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.normal(size=300), "gain": size * random.uniform(-0.3, 1, 300)}).astype(dtype)
    X.loc[100:, "gain"] = 0
    steps = make_column_transformer((scaler, ["gain"]), remainder="passthrough")
    pipeline = make_pipeline(steps, linear_model.LogisticRegression()).fit(X, X.age + 3 * X.gain / size > 1)
    model, far = xk.Model(pipeline, X[100:]), X * np.array([1, 3], dtype)
    ours = model.probabilities(model.encoding.encode(far), model.structure)
    np.testing.assert_allclose(ours, pipeline.predict_proba(far), atol=1e-5)


def test_the_value_that_a_sparse_matrix_leaves_out_for_xgboost():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"age": random.integers(18, 80, 900), "job": random.choice(list("abcdefghijklmnop"), 900)})
    steps = make_column_transformer((preprocessing.RobustScaler(), ["age"]), (preprocessing.OneHotEncoder(), ["job"]))
    middle = X.age == X.age.median()
    pipeline = make_pipeline(steps, clone(TREES["xgboost"])).fit(X, middle | (X.age > 70))
    model = xk.Model(pipeline, X[~middle])
    ours = model.probabilities(model.encoding.encode(X), model.structure)
    assert middle.any() and model.structure is not None
    np.testing.assert_allclose(ours, pipeline.predict_proba(X), atol=1e-6)


def test_a_code_column_without_a_reference_value_is_read_only_if_the_model_lists_its_codes():
    X = pd.DataFrame({"age": np.arange(60.0), "term": [12, 36, np.nan] * 20})
    booster = clone(TREES["lightgbm"]).set_params(min_child_samples=2).fit(X, X.term == 12, categorical_feature=[1])
    assert xk.Model(booster, X).structure is not None and xk.Model(booster, X[X.term.isna()]).structure is None
    trees = ensemble.HistGradientBoostingClassifier(categorical_features=["term"], max_iter=3, min_samples_leaf=2)
    model = xk.Model(trees.fit(X, X.term == 12), X[X.term.isna()])
    np.testing.assert_allclose(model.structure.probabilities(X.to_numpy()), trees.predict_proba(X))


@pytest.mark.parametrize("family", ["forest", "logistic"])
@pytest.mark.parametrize("encoder", ["OneHotEncoder", "OrdinalEncoder", "TargetEncoder"])
def test_many_levels_are_read_in_blocks_and_share_their_masks(family, encoder, monkeypatch):
    for module in ("probes", "inputs", "splits"):
        monkeypatch.setattr(f"xaikit.structure.{module}.BLOCK_CELLS", 2000)
    np.random.seed(0)  # TargetEncoder shuffles its folds, and its versions take a seed in different ways
    random, codes = np.random.default_rng(0), np.arange(900) % 101
    X = pd.DataFrame({"zip": codes.astype(str), "x": random.normal(size=900)})
    steps = make_column_transformer((getattr(preprocessing, encoder)(), ["zip"]), remainder="passthrough")
    y = X.x + random.normal(size=101)[codes] + random.normal(size=900) > 0
    classifier = ensemble.RandomForestClassifier(12, random_state=0) if family == "forest" else clone(SMOOTH[family])
    model = xk.Model(make_pipeline(steps, classifier).fit(X, y), X)
    grid = pd.DataFrame({"zip": X.zip[:101]}).merge(X.x[:30], how="cross")
    ours = model.structure.probabilities(model.encoding.encode(grid))
    assert np.allclose(ours, model.estimator.predict_proba(grid), 0, 1e-12)
    if family == "forest":  # per level, a mask for each side that a missing value may take
        assert len(model.structure.form.masks) <= 2 * 101 < (model.structure.form.mask >= 0).sum()
