"""Fitting a family by name, and matching a model file to a table."""

from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest, chi2, f_classif, mutual_info_classif
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from xgboost import XGBClassifier, XGBRegressor

import xaikit as xk
from xaikit.datasets.fitting import FAMILIES

SMALL = {
    "network": {"hidden_layer_sizes": [8], "solver": "lbfgs"},
    "hist_gradient_boosting": {"max_iter": 20},
    **{name: {"n_estimators": 20} for name in ["random_forest", "extra_trees", "gradient_boosting"]},
    **{name: {"n_estimators": 20, "n_jobs": 1} for name in ["xgboost", "lightgbm"]},
}


@pytest.fixture
def table():
    rng, n = np.random.default_rng(0), 200
    table = pd.DataFrame(
        {
            "id": np.arange(n),
            "net income": rng.normal(size=n),
            "age": rng.integers(18, 70, n),
            "job": rng.choice(["clerk", "cook", "nurse"], n),
        }
    )
    return table.assign(y=np.where(table["net income"] + 2 * (table.job == "cook") > 0.5, "grant", "deny"))


@pytest.fixture
def prepare(table, tmp_path):
    def prepare(model, name="model.joblib", data=table, **options):
        if model is not None:
            (skops.io.dump if name.endswith("skops") else joblib.dump)(model, tmp_path / name)
        data.to_csv(tmp_path / "table.csv", index=False)
        return xk.prepare(tmp_path / "table.csv", tmp_path / name, target="y", **options)

    return prepare


@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_learns_from_text_missing_values_and_its_own_labels(table, family):
    table["grade"] = pd.Categorical(["low", "high", None, "low"] * 50, ["low", "high"], ordered=True)
    table["member"] = pd.array([True, False, None, True] * 50, dtype="boolean")
    table["visits"] = pd.array([1, None, 3, 4, 5] * 40, dtype="Int64")
    table["y"] = table["y"].map({"deny": 1, "grant": 2})
    model, _, test = xk.prepare(table, family, target="y", hyperparameters=SMALL.get(family))
    assert model.classes == (1, 2)
    assert (model.predict(test.X) == test.y).mean() > 0.8


def test_a_value_missing_only_in_the_test_rows(table):
    row = xk.load_dataset(table, "y").split()[1].X.index[0]
    table.loc[row, "age"] = np.nan
    model, train, test = xk.prepare(table, "logistic", target="y")
    assert train.X["age"].notna().all() and model.predict(test.X.loc[[row]])[0] == test.y[row]


@pytest.mark.parametrize("name", ["<b>[age]:</b>", "age\nin years"])
@pytest.mark.parametrize("family", ["xgboost", "lightgbm"])
def test_boosters_take_any_column_name(table, family, name):
    table = table.drop(columns="job").rename(columns={"age": name})
    model, train, _ = xk.prepare(table, family, target="y", hyperparameters=SMALL[family])
    assert (model.predict(train.X) == train.y).mean() > 0.7


def test_columns_named_by_numbers_are_not_taken_for_positions(table):
    named, _, test = xk.prepare(table, "logistic", target="y")
    numbered, _, same = xk.prepare(table.drop(columns="id").set_axis([3, 2, 1, 0], axis=1), "logistic", target=0)
    np.testing.assert_allclose(numbered.predict_proba(same.X), named.predict_proba(test.X))


def test_settings():
    data = xk.load_dataset("synthetic_loan")
    assert type(xk.fit_model("logistic", data, standardize=False).estimator) is LogisticRegression
    assert xk.prepare("iris", "logistic").model.class_names == ("setosa", "versicolor", "virginica")
    assert xk.prepare("synthetic_loan", "logistic", threshold=0.2).model.threshold == 0.2
    with pytest.raises(ValueError, match="Did you mean 'max_depth'"):
        xk.fit_model("xgboost", data, maxdepth=2)


@pytest.mark.parametrize("name", ["model.joblib", "model.skops"])
def test_a_pipeline_gets_the_columns_that_it_was_fitted_on(table, prepare, name):
    columns = ["job", "id", "net income"]
    encode = make_column_transformer((OneHotEncoder(), ["job"]), (SimpleImputer(), ["net income"]))
    pipeline = make_pipeline(encode, RandomForestClassifier(5, random_state=0)).fit(table[columns], table.y)
    model, train, test = prepare(pipeline, name)
    assert list(train.X) == columns and model.schema["id"].change == "fixed"
    assert (model.predict_proba(test.X) == pipeline.predict_proba(table.loc[test.X.index, columns])).all()
    assert any("'age'" in note and "fitted without it" in note for note in train.assumptions)


def test_levels_are_spelled_as_the_model_knows_them(table, prepare):
    saved = table.assign(job=table.job.map({"clerk": " clerk", "cook": " cook", "nurse": "NA"}))
    X = saved[["job", "net income"]].replace("NA", np.nan).rename(columns={"job": " job"})
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), [" job"]), remainder="passthrough")
    pipeline = make_pipeline(encode, LogisticRegression()).fit(X, table.y)
    model, _, test = prepare(pipeline, data=saved)
    np.testing.assert_allclose(model.predict_proba(test.X), pipeline.predict_proba(X.loc[test.X.index]))


def test_a_schema_file_may_describe_columns_that_the_model_lacks(table, prepare, tmp_path):
    (tmp_path / "s.yaml").write_text("features:\n  job: {change: fixed}\n  age: {change: increase}\nignore: [id]\n")
    fitted = LogisticRegression().fit(table[["age", "id"]], table.y)
    schema = prepare(fitted, schema=tmp_path / "s.yaml").model.schema
    assert [(feature.name, feature.change) for feature in schema] == [("age", "increase"), ("id", "fixed")]


@pytest.mark.parametrize("name", ["model.json", "model.ubj", "model.txt", "model.pkl"])
def test_boosters_with_categories_and_early_stopping(table, prepare, tmp_path, name):
    X, y = table[["job", "net income"]].astype({"job": "category"}), (table.y == "grant").astype(int)
    if name.endswith("txt"):
        fitted = LGBMClassifier(n_estimators=10, min_data_per_group=5, verbose=-1, n_jobs=1).fit(X, y)
        fitted.booster_.save_model(tmp_path / name)
    else:
        fitted = XGBClassifier(enable_categorical=True, early_stopping_rounds=3, n_jobs=1)
        fitted.fit(X, y, eval_set=[(X, 1 - y)], verbose=False).save_model(tmp_path / name.replace("pkl", "json"))
    model, _, test = prepare(fitted if name.endswith("pkl") else None, name)
    np.testing.assert_allclose(model.predict_proba(test.X), fitted.predict_proba(X.loc[test.X.index]), atol=1e-6)
    assert model.class_names == ("deny", "grant")
    assert ((model.predict(test.X) == test.y) == (fitted.predict(X) == y)[test.X.index]).all()


def test_dummies_stay_exclusive_when_the_model_drops_one(table, prepare):
    table = pd.get_dummies(table, columns=["job"], dtype=int)
    model = prepare(LogisticRegression().fit(table[["job_cook", "job_nurse"]], table.y), data=table).model
    assert [rule.text for rule in model.schema.rules] == ["`job_cook` + `job_nurse` <= 1"]


def test_a_model_fitted_on_an_array(table, prepare):
    X = table[["net income", "age"]].to_numpy()
    fitted = LogisticRegression().fit(X, table.y)
    model, _, test = prepare(fitted, data=table.drop(columns="job"))
    assert (model.predict(test.X) == fitted.predict(X[test.X.index])).all()
    with pytest.raises(ValueError, match="2 columns without names"):
        prepare(fitted)


def test_models_that_do_not_fit_the_table(table, prepare):
    X = table[["age"]]
    for model, message in [
        (LinearRegression().fit(X, X.age), "regressor"),
        (LogisticRegression(), "not fitted"),
        (XGBClassifier(), "not fitted"),
        (LGBMClassifier(), "not fitted"),
        ({"model": 1}, "Can't predict with a dict"),
        (LogisticRegression().fit(X.set_axis(["ages"], axis=1), table.y), "lacks a column.*Did you mean 'age'"),
        (LogisticRegression().fit(X, table.job), "predicts 'clerk', 'cook', 'nurse', but the target"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            prepare(model)


def test_native_regressors_are_refused(table, tmp_path):
    X, y = table[["age"]], table.age / 100
    XGBRegressor(n_estimators=1, n_jobs=1).fit(X, y).save_model(tmp_path / "m.json")
    LGBMRegressor(n_estimators=1, n_jobs=1, verbose=-1).fit(X, y).booster_.save_model(tmp_path / "m.txt")
    for name in ["m.json", "m.txt"]:
        with pytest.raises(ValueError, match="regressor"):
            xk.load_estimator(tmp_path / name)


class Announces:
    def __reduce__(self):
        return print, ("unpickled",)


@pytest.mark.parametrize("name", ["m.skops", "m.json", "m.ubj", "m.txt", "m.bin"])
def test_only_a_file_named_as_a_pickle_is_unpickled(tmp_path, capsys, name):
    joblib.dump(Announces(), tmp_path / name)
    with pytest.raises(ValueError, match=name):
        xk.load_estimator(tmp_path / name)
    assert "unpickled" not in capsys.readouterr().out


def test_skops_functions_must_be_trusted_by_name(tmp_path):
    skops.io.dump(FunctionTransformer(abs), tmp_path / "m.skops")
    with pytest.raises(ValueError, match=r"'builtins\.abs'"):
        xk.load_estimator(tmp_path / "m.skops")
    assert xk.load_estimator(tmp_path / "m.skops", trusted=["builtins.abs"]).func is abs


def test_a_partial_function_is_trusted_no_more_than_the_function(tmp_path):
    skops.io.dump(FunctionTransformer(partial(abs)), tmp_path / "m.skops")
    with pytest.raises(ValueError, match=r"holds 'builtins\.abs',"):
        xk.load_estimator(tmp_path / "m.skops")


@pytest.mark.parametrize(
    "estimator",
    [
        HistGradientBoostingClassifier(max_iter=2, categorical_features=["age"]),
        RandomForestClassifier(2, categorical_features=["age"]),
        CalibratedClassifierCV(LogisticRegression(), method="temperature", cv=KFold(2)),
        VotingClassifier(
            [("only", GridSearchCV(RandomForestClassifier(2), {"max_depth": [1, 2]}, cv=2))], voting="soft"
        ),
        *(
            make_pipeline(SelectKBest(score, k=1), LogisticRegression())
            for score in (f_classif, chi2, mutual_info_classif)
        ),
    ],
)
def test_ordinary_skops_files_need_no_further_trust(table, tmp_path, estimator):
    X = table[["age", "id"]]
    skops.io.dump(estimator.fit(X, table.y), tmp_path / "m.skops")
    assert (xk.load_estimator(tmp_path / "m.skops").predict_proba(X) == estimator.predict_proba(X)).all()


def assert_predicts_alike(prepared, fitted, X):
    model, _, test = prepared
    np.testing.assert_allclose(model.predict_proba(test.X), fitted.predict_proba(X.loc[test.X.index]), atol=1e-6)


def one_hot_model(*columns):
    encode = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), list(columns)), remainder="passthrough")
    return make_pipeline(encode, LogisticRegression())


TAKE_CATEGORIES = {
    "lightgbm": lambda: LGBMClassifier(n_estimators=5, min_data_per_group=5, verbose=-1, n_jobs=1),
    "xgboost": lambda: XGBClassifier(n_estimators=5, enable_categorical=True, n_jobs=1),
    "histogram": lambda: HistGradientBoostingClassifier(max_iter=5),
    "forest": lambda: RandomForestClassifier(3, categorical_features="from_dtype", random_state=0),
    "one-hot": lambda: one_hot_model("job", "former", "zone"),
}
WRAPPERS = {
    "bare": lambda model: model,
    "calibrated": lambda model: CalibratedClassifierCV(model, cv=2),
    "voting": lambda model: VotingClassifier([("only", model)], voting="soft"),
}


@pytest.mark.parametrize("wrapper", WRAPPERS)
@pytest.mark.parametrize("kind", TAKE_CATEGORIES)
def test_categories_reach_the_model_as_it_was_fitted_on_them(table, prepare, kind, wrapper):
    former = table.job.to_numpy()[::-1]
    zone = pd.Categorical([10, 20, 30, 20, None] * 40, [10, 20, 30])
    X = pd.DataFrame({"former": former, "job": " " + table.job, "zone": zone}).astype("category")
    y = ((table.job == "cook") | (zone == 30) & (former == "nurse")).astype(int)
    fitted = WRAPPERS[wrapper](TAKE_CATEGORIES[kind]()).fit(X, y)
    assert_predicts_alike(prepare(fitted, data=X.assign(y=y)), fitted, X)


@pytest.mark.parametrize("absent", [None, "clerk"])
def test_xgboost_gets_levels_beyond_ascii(table, prepare, absent):
    X = table[["job"]].replace({"clerk": "bäcker", "cook": "köchin"}).astype("category")
    fitted = TAKE_CATEGORIES["xgboost"]().fit(X, (table.y == "grant").astype(int))
    data = X.assign(y=table.y)[table.job != absent]
    model, _, test = prepare(fitted, data=data)
    assert (model.predict_proba(test.X) == fitted.predict_proba(data[["job"]].iloc[test.X.index])).all()


@pytest.mark.parametrize("wrapper", ["bare", "calibrated"])
@pytest.mark.parametrize(
    "levels", [["a", "b", None], [True, False, None], [12, 36, None], np.float32([1.21, 0.3, 7.7])]
)
@pytest.mark.parametrize("kind", ["one-hot", "forest"])
def test_none_and_float32_levels_come_back_from_a_file(table, prepare, kind, levels, wrapper):
    codes = np.arange(len(table)) % 3
    X = table[["age"]].assign(code=pd.Series([levels[k] for k in codes], dtype=getattr(levels, "dtype", object)))
    passing = make_column_transformer(("passthrough", ["code", "age"]))
    forest = make_pipeline(passing, RandomForestClassifier(3, categorical_features=[0], random_state=0))
    fitted = WRAPPERS[wrapper](forest if kind == "forest" else one_hot_model("code")).fit(X, codes == 2)
    assert_predicts_alike(prepare(fitted, data=X.assign(y=codes == 2)), fitted, X)


def grouped_jobs(X):
    return X.assign(job=pd.Categorical(np.where(X["job"] == "cook", "cook", "other"), ["cook", "other"]))


def test_a_step_may_give_xgboost_other_levels_than_the_tables(table, prepare):
    X, y = table[["job"]], (table.y == "grant").astype(int)
    fitted = make_pipeline(FunctionTransformer(grouped_jobs), TAKE_CATEGORIES["xgboost"]()).fit(X, y)
    assert_predicts_alike(prepare(fitted, data=X.assign(y=y)), fitted, X)


def test_a_level_that_xgboost_has_not_met_is_named(table, prepare):
    X = table[["job"]].astype("category")
    fitted = TAKE_CATEGORIES["xgboost"]().fit(X, (table.y == "grant").astype(int))
    with pytest.raises(ValueError, match=r"^Column 'job' has 'pilot', but XGBoost .* 'clerk', 'cook', 'nurse'"):
        prepare(fitted, data=table[["job", "y"]].replace({"clerk": "pilot"}))


def test_a_header_in_capitals_gives_the_same_model(table, prepare, tmp_path):
    (tmp_path / "s.yaml").write_text("features:\n  Age: {bounds: [0, 120]}\n  job: {change: fixed}\nignore: [id]\n")
    fitted = one_hot_model("job").fit(table[["job", "age", "net income"]], table.y)
    clean, _, test = prepare(fitted, schema=tmp_path / "s.yaml")
    model, _, same = prepare(fitted, data=table.rename(columns=str.upper), schema=tmp_path / "s.yaml")
    assert model.schema == clean.schema and model.schema["age"].bounds == (0, 120)
    assert (model.predict_proba(same.X) == clean.predict_proba(test.X)).all()
    with pytest.raises(ValueError, match="Unknown target column 'job'"):
        xk.load_dataset(table.rename(columns={"job": "Job", "age": "JOB"}), "job")


def test_a_model_that_refers_to_itself(table, prepare):
    fitted = one_hot_model("job").fit(table[["job"]], table.y)
    fitted[-1].owner = fitted
    assert list(prepare(fitted).train.X) == ["job"]


TEXT_LEVELS = {
    "a mark for missing": ["?", "3", "6", "7"],
    "numbers as text": ["1", "2", "3", "4"],
    "floats as text": ["nan", "2.0", "3.0", "4.5"],
    "a word that the table lacks": ["0", "1", "2", "3+"],
    "an empty word": ["", "a", "b", "c"],
    "flags": ["true", "false"],
}
READ_TEXT = {
    **TAKE_CATEGORIES,
    "one-hot": lambda: one_hot_model("code"),
    "on an array": lambda: make_pipeline(
        make_column_transformer(
            (make_pipeline(make_column_transformer(("passthrough", [0])), OneHotEncoder(handle_unknown="ignore")), [1])
        ),
        LogisticRegression(),
    ),
}


@pytest.mark.parametrize("levels", TEXT_LEVELS.values(), ids=TEXT_LEVELS)
@pytest.mark.parametrize("kind", READ_TEXT)
def test_text_levels_that_a_file_shows_as_numbers_or_missing(table, prepare, kind, levels):
    X = table[["age"]].assign(code=pd.Categorical(np.resize(levels, len(table))))
    fitted = READ_TEXT[kind]().fit(X, (X.code == levels[0]).astype(int))
    X = X[X.code != "3+"].reset_index(drop=True)
    assert_predicts_alike(prepare(fitted, data=X.assign(y=(X.code == levels[0]).astype(int))), fitted, X)


@pytest.mark.parametrize("kind", TAKE_CATEGORIES)
def test_number_levels_that_a_file_pads_with_zeros(table, prepare, kind):
    X = table[["age"]].assign(code=pd.Categorical(np.resize([1, 2, 10], len(table))))
    fitted = READ_TEXT[kind]().fit(X, y := (X.code == 2).astype(int))
    assert_predicts_alike(prepare(fitted, data=X.assign(code=X.code.map("{:02}".format), y=y)), fitted, X)


@pytest.mark.parametrize(
    ("fitted_on", "given", "message"),
    [(["a", "b"], [1, 2], "'code' has 1, 2, but the model was fitted on 'a', 'b'"), (["?", "-", "1"], None, "kinds")],
)
def test_levels_that_cannot_be_matched(table, prepare, fitted_on, given, message):
    X = table[["age"]].assign(code=np.resize(fitted_on, len(table)))
    with pytest.raises(ValueError, match=message):
        data = X.assign(code=np.resize(given or fitted_on, len(X)), y=table.y)
        prepare(one_hot_model("code").fit(X, table.y), data=data)


def test_labels_from_one_for_a_model_that_counts_from_zero(table, prepare):
    data = table[["age"]].assign(y=np.digitize(table.age, [0, 35, 50]))
    fitted = XGBClassifier(n_estimators=3, n_jobs=1).fit(data[["age"]], data.y - 1)
    model, _, test = prepare(fitted, data=data)
    assert (model.predict(test.X) == test.y).all() and model.class_names == (1, 2, 3)
    with pytest.raises(ValueError, match="may count from 0 or from 1"):
        prepare(fitted, data=data[data.y < 3])


def capped(X):
    return X.assign(code=X.code.map({0: "0", 1: "1", 2: "2+", 3: "2+"}))


def test_numbers_stay_numbers_for_a_step_that_makes_the_levels(table, prepare):
    X = table[["age"]].assign(code=np.resize([0, 1, 2, 3], len(table)))
    fitted = make_pipeline(FunctionTransformer(capped), one_hot_model("code")).fit(X, X.code == 1)
    assert_predicts_alike(prepare(fitted, data=X.assign(y=X.code == 1)), fitted, X)


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost"])
def test_a_missing_cell_is_not_the_level_none(table, prepare, kind):
    X = table[["age"]].assign(code=pd.Categorical(np.resize(np.array(["None", "Basic", "Gold", None]), len(table))))
    fitted = READ_TEXT[kind]().fit(X, X.code.isna().astype(int))
    X = X[X.code != "None"].reset_index(drop=True)
    assert_predicts_alike(prepare(fitted, data=X.assign(y=X.code.isna().astype(int))), fitted, X)


@pytest.mark.parametrize(
    ("levels", "imputer"),
    [(["-1", "0", "+1"], []), (["0.50", "1.0"], []), (["a", None], []), (["a", "?", "b", "b"], ["?"])],
)
def test_signs_zeros_and_other_marks_for_missing(table, prepare, levels, imputer):
    X = pd.DataFrame({"code": np.resize(np.array(levels, dtype=object), len(table))}, dtype=object)
    steps = [SimpleImputer(missing_values=mark, strategy="most_frequent") for mark in imputer]
    fitted = make_pipeline(*steps, OneHotEncoder(handle_unknown="ignore"), LogisticRegression())
    fitted.fit(X, y := X.code == levels[0])
    assert_predicts_alike(prepare(fitted, data=X.assign(y=y)), fitted, X)


@pytest.mark.parametrize("grades", [["low", "high"], [1, 2, 3]])
def test_lightgbm_with_an_ordered_category_beside_codes(table, prepare, grades):
    random = np.random.default_rng(0)
    X = pd.DataFrame({name: random.integers(1, 4, len(table)) for name in ("count", "code")})
    X = X.assign(grade=pd.Categorical(random.choice(grades, len(X)), grades, ordered=True))
    X = X.assign(code=X.code.astype(str).astype("category"))
    y = (X.code == "2") | (X.grade == grades[0]) & (X["count"] > 1)
    fitted = TAKE_CATEGORIES["lightgbm"]().fit(X, y)
    assert_predicts_alike(prepare(fitted, data=X.assign(y=y)), fitted, X)


@pytest.mark.parametrize(("kind", "dtype"), [("one-hot", str), ("xgboost", int)])
def test_declared_bounds_hold_when_numbers_become_levels(table, prepare, tmp_path, kind, dtype):
    X = table[["age"]].assign(code=pd.Categorical(np.resize([0, 1, 2, 10], len(table)).astype(dtype)))
    fitted = READ_TEXT[kind]().fit(X, y := (X.code == dtype(10)).astype(int))
    (tmp_path / "schema.yaml").write_text("features: {code: {bounds: [0, 3]}}")
    model, _, _ = prepare(fitted, data=X.assign(y=y), schema=tmp_path / "schema.yaml")
    assert model.schema["code"].bounds == (dtype(0), dtype(2)) and model.schema["code"].levels[-1] == dtype(10)


def merged(X):
    return X.assign(code=X.code.replace({3: 2, "3": "2"}))


def test_levels_that_reach_an_encoder_in_another_spelling_are_refused(table, prepare, tmp_path):
    X = table[["age"]].assign(code=np.resize(["1", "2", "3"], len(table)))
    fitted = make_pipeline(FunctionTransformer(merged), one_hot_model("code")).fit(X, y := X.code == "1")
    with pytest.raises(ValueError, match=r"knows the level '\d', but gets \d from"):
        prepare(fitted, data=X.assign(y=y))
    assert_predicts_alike(xk.prepare(X.assign(y=y), tmp_path / "model.joblib", target="y"), fitted, X)


def looked_up(X, scores):
    return X.assign(code=X.code.map(scores).fillna(0))


def length_of(X):
    return X.assign(code=X.code.str.len())


@pytest.mark.parametrize(
    ("fitted_on", "saved_as"),
    [([1, 2, 3], ["01", "02", "03"]), (list(map(str, range(150))),) * 2, (["True", "False"],) * 2],
)
def test_a_function_that_would_miss_every_value_of_a_file_is_refused(table, prepare, tmp_path, fitted_on, saved_as):
    X = table[["age"]].assign(code=np.resize(fitted_on, len(table)))
    recode = FunctionTransformer(looked_up, kw_args={"scores": {code: k for k, code in enumerate(fitted_on)}})
    fitted = make_pipeline(recode, LogisticRegression()).fit(X, y := X.code == fitted_on[0])
    with pytest.raises(ValueError, match=r"values of column 'code' as it was read.*DataFrame"):
        prepare(fitted, data=X.assign(code=np.resize(saved_as, len(X)), y=y))
    assert_predicts_alike(xk.prepare(X.assign(y=y), tmp_path / "model.joblib", target="y"), fitted, X)


def recoded(X):
    return X.assign(code=X.code.replace({"1": 30, "2": 10, "3": 0}).astype(float), other=0)


def both_set(X):
    return X.assign(code=1 * ((X.code == "1") & (X.other == "1")), other=0)


def guarded(X):
    return X.assign(code=X.code.map(lambda v: {"1": 30, "2": 10, "3": 0}[v] if isinstance(v, str) else 0), other=0)


@pytest.mark.parametrize("step", [recoded, both_set, guarded])
def test_a_lookup_of_texts_is_noticed_in_its_several_forms(table, prepare, step):
    X = table[["age"]].assign(code=np.resize(["1", "2", "3"], len(table)), other=np.resize(["1", "2"], len(table)))
    fitted = make_pipeline(FunctionTransformer(step), LogisticRegression()).fit(X, y := X.code == "1")
    with pytest.raises(ValueError, match=r"values of column 'code' as it was read.*DataFrame"):
        prepare(fitted, data=X.assign(y=y))


def test_a_function_may_recode_numbers_and_a_model_may_ignore_a_column(table, prepare):
    X = table[["age"]].assign(code=np.resize([1, 2, 3], len(table)), idle=np.resize([0, 1], len(table)))
    recode = FunctionTransformer(looked_up, kw_args={"scores": {1: 5}})
    fitted = make_pipeline(recode, RandomForestClassifier(3, max_features=None)).fit(X, y := X.code == 1)
    assert_predicts_alike(prepare(fitted, data=X.assign(y=y)), fitted, X)


def without_marks(X):
    return X.replace(-1, np.nan)


def test_a_column_that_an_imputer_makes_constant_is_no_misreading(table, prepare):
    X = table[["age"]].assign(flag=np.resize([1, -1], len(table)))
    fitted = make_pipeline(FunctionTransformer(without_marks), SimpleImputer(), LogisticRegression())
    assert_predicts_alike(prepare(fitted.fit(X, y := X.age > 40), data=X.assign(y=y)), fitted, X)


def test_a_function_that_needs_text_names_the_cause(table, prepare):
    X = table[["age"]].assign(code=np.resize(["1", "22"], len(table)))
    fitted = make_pipeline(FunctionTransformer(length_of), LogisticRegression()).fit(X, y := X.code == "1")
    with pytest.raises(ValueError, match=r"\.str accessor.*may lose dtypes"):
        prepare(fitted, data=X.assign(y=y))


def as_category(X):
    return X.astype({"code": "category"})


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost", "one-hot"])
def test_text_levels_behind_a_function_that_keeps_their_values(table, prepare, kind):
    X = table[["age"]].assign(code=np.resize(["1", "2", "3"], len(table)))
    fitted = make_pipeline(FunctionTransformer(as_category), READ_TEXT[kind]()).fit(X, y := (X.code == "1").astype(int))
    assert_predicts_alike(prepare(fitted, data=X.assign(y=y)), fitted, X)


def test_gaps_get_the_word_that_they_were_filled_with_for_fitting(table, prepare):
    X = table[["age"]].assign(code=np.resize(["None", "Basic", "Gold"], len(table)))
    fitted = one_hot_model("code").fit(X, y := X.code == "None")
    assert_predicts_alike(prepare(fitted, data=X.assign(code=X.code.mask(y), y=y)), fitted, X)


@pytest.mark.parametrize(
    ("fitted_on", "given"),
    [(["a", "b"], ["a", "a ", "b"]), (["3.1", "x"], ["3.1", "3.10", "x"]), (["", np.nan, "a"], [np.nan, "a"])],
)
def test_a_dataframe_with_levels_that_are_only_alike_stays_as_it_is(table, tmp_path, fitted_on, given):
    old, X = (table[["age"]].assign(code=np.resize(np.array(own, object), len(table))) for own in (fitted_on, given))
    joblib.dump(fitted := one_hot_model("code").fit(old, old.code == fitted_on[0]), tmp_path / "model.joblib")
    assert_predicts_alike(xk.prepare(X.assign(y=X.age > 40), tmp_path / "model.joblib", target="y"), fitted, X)


def with_decades(X):
    return X.assign(decades=X.age / 10)


@pytest.mark.parametrize("kind", ["lightgbm", "xgboost"])
def test_a_booster_gets_its_categories_through_a_function_that_adds_a_column(table, prepare, kind):
    X = table[["age", "job"]].astype({"job": "category"})
    fitted = make_pipeline(FunctionTransformer(with_decades), READ_TEXT[kind]())
    fitted.fit(X, y := (X.job == "cook").astype(int))
    assert_predicts_alike(prepare(fitted, data=X.assign(y=y)), fitted, X)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("family", ["logistic", "hist_gradient_boosting"])
def test_categories_whose_dummies_would_not_fit_get_one_column(table, family, monkeypatch):
    monkeypatch.setattr("xaikit.datasets.fitting._MOST_DUMMY_CELLS", 100)
    (model, _, test), (again, *_) = (xk.prepare(table, family, target="y") for _ in range(2))
    assert model.estimator[-1].n_features_in_ == 3 and (model.predict(test.X) == test.y).mean() > 0.85
    assert np.array_equal(model.predict_proba(test.X), again.predict_proba(test.X))
    assert test.assumptions[-1].startswith("The model target encodes")
    assert xk.OrdCE(model).explain(test.X.iloc[0]).status == "optimal"


def test_levels_that_were_float32(table, prepare):
    X = table[["age"]].assign(code=np.resize(np.float32([0.1, 0.2, 0.7]), len(table)))
    fitted = one_hot_model("code").fit(X, y := X.code < 0.15)
    assert_predicts_alike(prepare(fitted, data=X.assign(y=y)), fitted, X)
