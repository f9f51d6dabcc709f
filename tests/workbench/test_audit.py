"""The parts of an audit, against pandas and the estimator itself."""

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import xaikit as xk
from xaikit.workbench.audit.quality import approved_in_another_group


@pytest.fixture
def table(applicants):
    X, score = applicants
    return X.assign(y=np.where(score > 0, "yes", "no"))


@pytest.fixture
def saved(tmp_path):
    def save(estimator):
        return joblib.dump(estimator, tmp_path / "model.joblib")[0]

    return save


def findings_of(subject, denied):
    model, X = subject.model, subject.shuffled.head(6)
    explainers = {"LIME": xk.lime_attributions, "SHAP": xk.shap_attributions}
    scores = xk.necessity_sufficiency(model, X)
    robustness = xk.robustness(scores, {name: explain(model, X) for name, explain in explainers.items()}, 2)
    floor = xk.noise_floor(model, X, repeats=2, top_k=1)
    return dict(xk.audit_findings(subject, xk.model_quality(subject), robustness, floor, denied).answers)


def test_quality_is_that_of_the_saved_model_at_its_cut_off(table, saved):
    numbers = table[["age", "income"]]
    estimator = LogisticRegression().fit(numbers, table["y"])
    subject = xk.prepare_audit(table, saved(estimator), target="y", group="purpose", favourable="yes", threshold=0.3)
    chance = estimator.predict_proba(numbers)[:, 1]
    predicted = pd.Series(np.where(chance >= 0.3, "yes", "no"))
    quality = xk.model_quality(subject)
    assert quality.scores["accuracy"] == (predicted == table["y"]).mean()
    assert quality.scores["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(table["y"], predicted))
    assert quality.scores["auc"] == pytest.approx(roc_auc_score(table["y"], chance))
    assert quality.groups["denied_share"].to_dict() == (predicted == "no").groupby(table["purpose"]).mean().to_dict()
    assert "The group column 'purpose' is no input of the model." in subject.assumptions


@pytest.mark.parametrize(
    ("rare", "common", "given", "expected"),
    [
        ("Good", "bad", None, "Good"),
        ("yes", "no", None, "no"),
        (0, 1, None, 1),
        (2, 1, "2", 2),
        (True, False, "True", True),
    ],
)
def test_the_favourable_class(table, rare, common, given, expected):
    table["y"] = np.where(table["age"] > 55, rare, common)
    subject = xk.prepare_audit(table, "decision_tree", target="y", favourable=given)
    assert subject.favourable_name == expected
    assert (subject.guess is None) == (given is not None)


def test_no_plan_changes_the_group_or_its_dummy(table):
    table = table.assign(sex=np.where(table["owner"], "f", "m"), y=np.where(table["owner"] | (table["age"] > 60), 1, 0))
    subject = xk.prepare_audit(table, "decision_tree", target="y", group="sex", favourable=1)
    assert [f.name for f in subject.model.schema if f.change == "fixed"] == ["owner", "sex"]
    denied = xk.denied_plans(subject, n_denied=10, n_per_group=2)
    assert {plan.order for plan in [*denied.plans, *denied.ordered]} == {("age",)}


@pytest.mark.parametrize("blank", ["a few rows", "one of the groups"])
def test_rows_without_a_group_leave_its_dummy_held(table, blank):
    lost = np.arange(len(table)) < 20 if blank == "a few rows" else table["owner"]
    table["sex"] = pd.Series(np.where(table["owner"], "f", "m"), table.index).mask(lost)
    subject = xk.prepare_audit(table, "decision_tree", target="y", group="sex")
    assert subject.model.schema["owner"].change == "fixed"


def test_a_feature_that_varies_only_among_rows_without_a_group_is_not_held(table):
    firm = np.arange(len(table)) < 100
    table["sex"] = pd.Series(np.where(table["owner"], "f", "m"), table.index).mask(firm)
    table["listed"] = firm * (np.arange(len(table)) % 2)
    assert xk.prepare_audit(table, "decision_tree", target="y", group="sex").model.schema["listed"].change == "any"


def test_a_group_that_is_a_declared_dummy_is_called_an_input(table, tmp_path):
    table = table.assign(sex_f=table["owner"], sex_m=~table["owner"]).drop(columns="owner")
    (schema := tmp_path / "schema.yaml").write_text("version: 1\nfeatures:\n  sex: {columns: [sex_f, sex_m]}\n")
    subject = xk.prepare_audit(table, "decision_tree", target="y", group="sex_f", schema=schema)
    assert "The group column 'sex_f' is held fixed." in subject.assumptions


def test_a_quantity_that_is_mostly_at_its_top_has_two_groups(table, saved):
    table["paid"] = [*range(1, 41), *[100] * 360]
    estimator = saved(LogisticRegression().fit(table[["age"]], table["y"]))
    groups = xk.prepare_audit(table, estimator, target="y", group="paid").groups
    assert groups.value_counts(sort=False).tolist() == [40, 360]


@pytest.mark.parametrize("favourable", [1, 2])
def test_the_tables_labels_1_and_2_are_not_taken_for_the_models_0_and_1(table, saved, favourable):
    table = table.assign(y=1 + (table.y == "yes")).set_index([table.index, table.index % 2])
    fitted = LogisticRegression().fit(table[["age"]], table["y"] - 1)
    subject = xk.prepare_audit(table, saved(fitted), target="y", favourable=favourable)
    denied = xk.denied_plans(subject, 3, n_examples=1)
    assert denied.n_denied == (fitted.predict(table[["age"]]) + 1 != favourable).sum()
    assert set(denied.ordered_frame().target) == {favourable} and set(denied.to_frame().predicted) == {3 - favourable}


def test_a_quantity_is_cut_at_its_quartiles_and_missing_is_a_group(table, saved):
    table["years"] = [*range(1, 397), *[np.nan] * 4]
    subject = xk.prepare_audit(
        table, saved(LogisticRegression().fit(table[["age"]], table["y"])), target="y", group="years"
    )
    expected = {"1 to 99": 99, "100 to 198": 99, "199 to 297": 99, "298 to 396": 99, "(missing)": 4}
    assert subject.groups.value_counts(sort=False).to_dict() == expected


def test_a_small_group_gets_rows_that_stay_out_of_the_overall_share(table, saved):
    table["rare"] = table.index < 12
    table["y"] = np.where(~table["rare"] & (table["income"] > 45), "good", "bad")
    tree = DecisionTreeClassifier(random_state=0).fit(table[["rare", "income"]], table["y"])
    subject = xk.prepare_audit(table, saved(tree), target="y", group="rare", n_reference=300)
    denied = xk.denied_plans(subject, n_denied=20, n_per_group=10)
    assert len(subject.model.reference) == 300
    assert denied.n_denied == (table["y"] == "bad").sum()
    assert len(denied.overall.rows) == 20
    frame = denied.by_group.to_frame()
    assert frame.loc["True", ["rows", "with_plan"]].tolist() == [10, 0]
    assert frame.loc["False", "share"] == 1
    text = findings_of(subject, denied)["Do the groups fare alike?"]
    assert "The share with a plan differs beyond its intervals: 0.0% for 'True' against 100.0% for 'False'." in text


@pytest.mark.parametrize(("favourable", "words"), [("no", "denies 0 of 400"), ("yes", "found for 0 of 5 drawn")])
def test_a_model_that_predicts_one_class_gets_true_findings(table, saved, favourable, words):
    file = saved(LogisticRegression().fit(table[["age"]], table["y"]))
    subject = xk.prepare_audit(table, file, target="y", group="owner", favourable=favourable, threshold=0.999)
    findings = findings_of(subject, xk.denied_plans(subject, 5, 1))
    assert words in findings["Can those who are denied change the outcome?"]
    assert "which is more" in findings["How good is the model?"]
    always_yes = xk.prepare_audit(table, file, target="y", threshold=0.001)
    assert "not clearly better" in xk.model_quality(always_yes).verdict
    assert "No single feature was necessary" in findings["Which features decide?"]


def test_too_few_complete_rows_for_a_causal_graph_is_said(table):
    table["y"] = np.where(np.where(table["owner"], table["age"] > 45, table["income"] > 40), "good", "bad")
    table = table.assign(age=table["age"].where(table["owner"]), income=table["income"].mask(table["owner"]))
    denied = xk.denied_plans(xk.prepare_audit(table, "decision_tree", target="y", group="owner"), 10, 5)
    assert "Too few rows are complete" in repr(denied)
    assert all(plan.found for plan in denied.ordered)


def test_a_constant_model_is_refused(table):
    with pytest.raises(ValueError, match="very same output"):
        xk.prepare_audit(table, "decision_tree", target="y", hyperparameters={"min_samples_split": 1000})


@pytest.mark.parametrize(("dataset", "warned"), [("synthetic_loan", False), ("wine", True)])
def test_only_a_data_set_without_constraints_is_said_to_lack_them(dataset, warned):
    subject = xk.prepare_audit(dataset, "logistic")
    recourse = findings_of(subject, xk.denied_plans(subject, 2, 1, 1))["Can those who are denied change the outcome?"]
    assert ("No schema file" in recourse) == ("No schema file" in repr(subject)) == warned


def test_repeated_row_labels_change_nothing(table):
    plain, stacked = (xk.prepare_audit(table.set_axis(np.arange(len(table)) % n), target="y") for n in (len(table), 50))
    first, second = (xk.denied_plans(subject, 10, n_examples=1).to_frame() for subject in (plain, stacked))
    pd.testing.assert_frame_equal(first, second)
    assert any("repeats row labels" in note for note in stacked.assumptions)


def test_a_quantity_holds_the_features_that_it_determines():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(18, 70, 800), "income": random.normal(size=800)})
    table = table.assign(born=2026 - table.age, y=np.where(table.income + table.age / 20 > 2, "approved", "denied"))
    schema = xk.prepare_audit(table, target="y", group="age").model.schema
    assert [feature.name for feature in schema if feature.change == "fixed"] == ["age", "born"]


def test_plans_name_the_tables_classes_where_the_model_counts_them(table, saved):
    X = table.select_dtypes("number")
    fitted = LogisticRegression(max_iter=500).fit(X, (table.y == "yes").astype(int))
    denied = xk.denied_plans(xk.prepare_audit(table, saved(fitted), target="y", favourable="yes"), 5, n_examples=1)
    assert set(denied.to_frame().predicted) == {"no"} and set(denied.ordered_frame().target) == {"yes"}


def test_the_denied_are_explained_unless_they_are_few(table, saved):
    file = saved(estimator := LogisticRegression().fit(table[["income"]], table["y"]))
    chances = np.sort(estimator.predict_proba(table[["income"]])[:, 1])
    for n_denied, rows in [(30, 30), (10, 50)]:
        subject = xk.prepare_audit(table, file, target="y", favourable="yes", threshold=chances[n_denied])
        explained = subject.predicted[subject.to_explain(50).index]
        assert len(explained) == rows and (explained == "no").all() == (n_denied == 30)


def test_denials_that_turn_on_the_group_are_counted(table, saved):
    X = table[["income", "owner"]]
    estimator = LogisticRegression().fit(X, table["y"])
    subject = xk.prepare_audit(table, saved(estimator), target="y", group="owner", favourable="yes")
    denied = X[estimator.predict(X) == "no"]
    turned = (estimator.predict(denied.assign(owner=~denied["owner"])) == "yes").sum()
    words = findings_of(subject, xk.denied_plans(subject, 5, 1, 1))["Do the groups fare alike?"]
    assert turned and f"as 'owner'. With another group's values there, {turned} of {len(denied)} denied" in words


def test_a_gap_within_the_intervals_and_an_accuracy_below_the_majority_are_named(saved):
    score = np.concatenate([np.arange(1500) < 384, np.arange(1500) < 443]) + np.linspace(0, 0.1, 3000)
    table = pd.DataFrame({"score": score, "group": np.repeat(["a", "b"], 1500), "y": np.arange(3000) % 1500 < 100})
    file = saved(DecisionTreeClassifier().fit(table[["score"]], score > 0.5))
    subject = xk.prepare_audit(table, file, target="y", group="group", favourable=False)
    findings = findings_of(subject, xk.denied_plans(subject, 5, 1, 1))
    assert "Fisher's test tells 'a' from 'b'" in findings["Do the groups fare alike?"]
    assert "93.3%, which is more" in findings["How good is the model?"]


def test_one_outlier_leaves_the_costs_as_they_were(table, saved):
    file, costs = saved(LogisticRegression().fit(table[["age", "income"]], table["y"])), []
    for income in (table["income"], table["income"].mask(table["income"] == table["income"].max(), 1e5)):
        subject = xk.prepare_audit(table.assign(income=income), file, target="y", favourable="yes")
        costs.append(xk.denied_plans(subject, 30, n_examples=1).overall.to_frame()["median_cost"].item())
    assert costs[1] == pytest.approx(costs[0], rel=0.15)


@pytest.mark.parametrize(("unset", "is_set"), [(False, True), (-0.6, 1.7)])
def test_a_group_that_is_one_dummy_changes_with_the_others_of_its_source(table, saved, unset, is_set):
    X = table[["income"]].join(pd.get_dummies(table[["purpose"]]).map(lambda flag: is_set if flag else unset))
    estimator, dummies = LogisticRegression().fit(X, table["y"]), list(X)[1:]
    subject = xk.prepare_audit(X.join(table["y"]), saved(estimator), target="y", group="purpose_car", favourable="yes")
    denied, turned = X[estimator.predict(X) == "no"], False
    for level in dummies:
        moved = denied.assign(**{name: is_set if name == level else unset for name in dummies})
        turned |= (estimator.predict(moved) == "yes") & (moved["purpose_car"] != denied["purpose_car"])
    assert approved_in_another_group(subject, denied) == turned.sum() > 0
