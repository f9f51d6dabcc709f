import numpy as np
import pandas as pd
import pytest
import shap
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from xgboost import XGBClassifier

import xaikit as xk

TABLE = pd.DataFrame({"a": [0.1, -0.2, 1 / 3], "<b>x</b>": [0.0, 0.5, -0.1]}, index=[7, 3, 5])


@pytest.fixture(scope="module")
def data():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 3)), columns=list("abc"), index=range(59, -1, -1))
    return X, np.array(["car", "truck", "bike"])[np.digitize(X["a"] + X["b"], [-0.5, 0.5])]


@pytest.mark.parametrize("name", ["tool.csv", "tool.tsv", "tool.xlsx"])
def test_a_file_keeps_its_row_labels(tmp_path, name):
    path = tmp_path / name
    TABLE.to_excel(path) if name.endswith("xlsx") else TABLE.to_csv(path, sep="\t" if "tsv" in name else ",")
    read = xk.as_attributions(path)
    assert read.method == "tool"
    pd.testing.assert_frame_equal(read.values, TABLE)


def test_rows_match_by_label_if_they_have_one_and_else_by_position(tmp_path):
    TABLE.to_csv(tmp_path / "bare.csv", index=False)
    TABLE[::-1].to_csv(tmp_path / "named.csv", index_label="id")
    sources = {
        "bare": tmp_path / "bare.csv",
        "table": TABLE,
        "turned": TABLE.iloc[::-1, ::-1],
        "array": TABLE.to_numpy(),
        "named": xk.as_attributions(tmp_path / "named.csv", index_column="id"),
    }
    for name, one in xk.aligned(sources).items():
        assert one.method == name
        pd.testing.assert_frame_equal(one.values, TABLE)


def test_an_explanations_class_axis_follows_each_rows_class(data):
    X, y = data
    forest = RandomForestClassifier(5, random_state=0).fit(X, y)
    ours, theirs = xk.shap_attributions(xk.Model(forest, X), X[:9]), shap.TreeExplainer(forest, X)(X[:9])
    assert ours.classes.nunique() == 3
    read = xk.aligned({"theirs": theirs, "ours": ours})["theirs"]
    assert read.scale == "probability"
    pd.testing.assert_frame_equal(read.values, ours.values, atol=1e-6)
    np.testing.assert_array_equal(xk.as_attributions(theirs, target=2).values, theirs.values[..., 2])
    with pytest.raises(ValueError, match="holds 3 classes"):
        xk.as_attributions(theirs)


def test_log_odds_against_probability_is_refused(data):
    X, y = data
    boosted = GradientBoostingClassifier(n_estimators=20).fit(X, y == "car")
    lime = xk.lime_attributions(xk.Model(boosted, X), X[:9], True, n_samples=50)
    with pytest.raises(ValueError, match="LIME is in probability units, but SHAP is in log-odds"):
        xk.aligned({"LIME": lime, "SHAP": shap.TreeExplainer(boosted)(X[:9])})


def test_a_boosters_one_output_is_not_compared_with_each_rows_own_class(data):
    X, y = data
    model = xk.Model(GradientBoostingClassifier(n_estimators=20).fit(X, y == "car"), X)
    theirs = shap.TreeExplainer(model.estimator, X, model_output="probability")(X)
    with pytest.raises(ValueError, match="B explains one output in all rows, but SHAP explains each row's predicted"):
        xk.disagreement(xk.shap_attributions(model, X), theirs)
    assert xk.disagreement(xk.shap_attributions(model, X, True), theirs).score < 0.05


def test_a_single_output_with_an_axis_of_its_own_is_not_the_first_class(data):
    X, y = data
    model = xk.Model(GradientBoostingClassifier(n_estimators=5).fit(X, y == "car"), X)
    theirs = shap.KernelExplainer(lambda rows: model.predict_proba(rows)[:, 1:], X)(X[:4], silent=True)
    assert theirs.shape == (4, 3, 1)
    assert xk.disagreement(xk.shap_attributions(model, X[:4], True), theirs).score < 1e-6


def test_a_slice_of_the_class_axis_is_compared_only_with_that_class(data):
    X, y = data
    forest = RandomForestClassifier(5, random_state=0).fit(X, np.where(y == "car", "yes", "no"))
    ours, theirs = xk.shap_attributions(xk.Model(forest, X), X[:9], "yes"), shap.TreeExplainer(forest, X)(X[:12])
    assert xk.as_attributions(theirs[:9, :, 0] * -1, like=ours).classes is None
    for right in (theirs[:9, :, 1], theirs[..., -1][:9], theirs[:9, :, 1:]):
        assert xk.disagreement(ours, right).score < 1e-6
    for wrong in (theirs[:, :, 0][:9], theirs[:9, :, :1]):
        with pytest.raises(ValueError, match="SHAP explains class 'yes', but B explains class 'no'"):
            xk.disagreement(ours, wrong)


def test_an_explanations_features_are_named_by_its_data():
    for table in (TABLE.iloc[:, ::-1], pd.DataFrame(TABLE.to_numpy())):
        explanation = shap.Explanation(table.to_numpy(), data=table)
        pd.testing.assert_frame_equal(xk.aligned({"table": TABLE, "shap": explanation})["shap"].values, TABLE)


@pytest.mark.parametrize("named_by", ["instance_names", "data"])
def test_an_explanation_that_names_the_same_rows_is_matched_by_them(data, named_by):
    X, y = data
    forest = RandomForestClassifier(5, random_state=0).fit(X, y)
    model, turned = xk.Model(forest, X), X[:9][::-1]
    values = shap.TreeExplainer(forest, X)(turned).values
    labels = {"instance_names": list(turned.index)} if named_by == "instance_names" else {"data": turned}
    theirs = shap.Explanation(values, feature_names=list(X), **labels)
    ours = xk.shap_attributions(model, X[:9])
    assert xk.disagreement(ours, theirs).score < 1e-6
    ranks = xk.robustness(xk.necessity_sufficiency(model, X[:9]), {"ours": ours, "theirs": theirs})
    np.testing.assert_allclose(ranks.importance["theirs"], ranks.importance["ours"], atol=1e-6)


def test_interactions_and_losses_are_refused(data):
    X, y = data
    booster = XGBClassifier(n_estimators=5, enable_categorical=False, n_jobs=1).fit(X, y == "car")
    with pytest.raises(ValueError, match="holds interactions"):
        xk.as_attributions(shap.TreeExplainer(booster)(X[:3], interactions=True), target=1)
    with pytest.raises(ValueError, match="the model's loss"):
        xk.as_attributions(shap.TreeExplainer(booster, X, model_output="log_loss")(X, y == "car"))


def test_a_label_is_not_taken_for_a_position_on_the_class_axis(data):
    X, y = data
    forest = RandomForestClassifier(5, random_state=0).fit(X, 1 + (y == "car"))
    ours, theirs = xk.shap_attributions(xk.Model(forest, X), X[:9], 1), shap.TreeExplainer(forest, X)(X[:9])
    with pytest.raises(ValueError, match="has the classes 1, 2, but SHAP 2 has 0, 1"):
        xk.disagreement(ours, xk.as_attributions(theirs, target=1))
    assert xk.disagreement(ours, theirs).score < 1e-6
    theirs.output_names = [1, 2]
    assert xk.disagreement(ours, xk.as_attributions(theirs, target=1)).score < 1e-6


def test_one_rows_features_by_classes_are_not_read_as_rows_by_features(data):
    X, y = data
    explanation = shap.TreeExplainer(RandomForestClassifier(2, random_state=0).fit(X, y))(X[:2])
    with pytest.raises(ValueError, match="For one row"):
        xk.as_attributions(explanation[0])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: xk.as_attributions(TABLE, target="truck"), "A explains class 'car', but B explains class 'truck'"),
        (lambda: TABLE[:2], "same rows, but only A has 5"),
        (lambda: TABLE.assign(z=1.0), "same features, but only B has 'z'"),
        (lambda: TABLE.set_axis([7, 7, 5]), "B repeats 7"),
        (lambda: TABLE.to_numpy()[:2], "2 rows without labels"),
        (lambda: TABLE.assign(a=[0, np.nan, 0]), "nan for 'a' in row 3"),
        (lambda: TABLE.assign(a="text"), "must hold numbers"),
        (lambda: "values.pickle", "Unknown kind of file"),
    ],
)
def test_mismatches_are_named(other, message):
    with pytest.raises(ValueError, match=message):
        xk.aligned({"A": xk.as_attributions(TABLE, target="car"), "B": other()})


def test_names_stay_text():
    html = xk.as_attributions(TABLE, method="<i>")._repr_html_()
    assert "&lt;b&gt;x" in html and "<b>" not in html and "<i>" not in html


@pytest.mark.parametrize("options", [{"sep": ";", "decimal": ","}, {"encoding": "utf-8-sig"}, {"sep": "|"}])
def test_a_file_from_another_locale_reads_the_same(tmp_path, options):
    TABLE.to_csv(tmp_path / "tool.csv", **options)
    pd.testing.assert_frame_equal(xk.as_attributions(tmp_path / "tool.csv").values, TABLE)


def test_the_columns_of_a_saved_array_are_numbers(tmp_path):
    pd.DataFrame(TABLE.to_numpy()).to_csv(tmp_path / "tool.csv")
    assert xk.as_attributions(tmp_path / "tool.csv").values.to_dict("list") == {"0": list(TABLE.a), "1": [0, 0.5, -0.1]}


def test_named_row_labels_are_never_taken_for_a_feature(tmp_path):
    xk.save_results(TABLE.rename_axis("customer"), tmp_path / "saved.csv")
    with pytest.raises(ValueError, match="index_column='customer'"):
        xk.as_attributions(tmp_path / "saved.csv")
    assert xk.as_attributions(tmp_path / "saved.csv", index_column="customer").values.equals(TABLE)


def test_one_class_of_an_explanation_is_refused_on_every_route(data):
    X, y = data
    forest = RandomForestClassifier(5, random_state=0).fit(X, y)
    model, one_class = xk.Model(forest, X), shap.TreeExplainer(forest, X)(X)[:, :, 2]
    with pytest.raises(ValueError, match="one output in all rows"):
        xk.disagreement(xk.shap_attributions(model, X), xk.as_attributions(one_class))
    for target in (None, "bike"):
        with pytest.raises(ValueError, match="but SHAP explains class 'truck'"):
            xk.robustness(xk.necessity_sufficiency(model, X, target), {"SHAP": one_class})
    assert xk.robustness(xk.necessity_sufficiency(model, X, "truck"), {"SHAP": one_class}).explainers == ["SHAP"]
    # Of two classes, either ranks the features alike.
    forest = RandomForestClassifier(5, random_state=0).fit(X, y == "car")
    model = xk.Model(forest, X)
    both = {"ours": xk.shap_attributions(model, X), "theirs": shap.TreeExplainer(forest, X)(X)[:, :, 1]}
    assert xk.robustness(xk.necessity_sufficiency(model, X), both).winner is None


@pytest.mark.parametrize("name", ["tool.csv", "tool.xlsx"])
@pytest.mark.parametrize("index", [pd.date_range("2020-01-01", periods=3), [2**60, 2**60 + 1, 5], ["b ", "a", " c"]])
def test_a_file_matches_the_table_that_it_was_saved_from(tmp_path, name, index):
    table, path = TABLE.set_axis([" a", "b\xa0"], axis=1).set_axis(index), tmp_path / name
    if name.endswith("csv"):
        table[::-1].to_csv(path)
    else:  # Excel rounds a long number unless it is text
        table[::-1].rename(index=lambda label: str(label) if isinstance(label, int) else label).to_excel(path)
    for sources in ({"table": table, "file": path}, {"file": path, "table": table}):
        one, other = xk.aligned(sources).values()
        pd.testing.assert_frame_equal(one.values, other.values)
