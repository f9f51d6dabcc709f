import csv
import dataclasses
import json
from decimal import Decimal
from uuid import UUID

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import xaikit as xk
from xaikit.counterfactual.result import LOADED
from xaikit.files import replacing
from xaikit.storage import write_csv


@pytest.fixture
def X():
    return pd.DataFrame(
        {
            "<b>x</b>": [0.1 + 0.2, 1e-7, np.nan, 1e22],
            "=A1": np.array([0.1, 0.2, 0.3, 0.4], dtype=np.float32),
            "on": [1, 2, 3, 4],
            2020: ["no", "1e3", "010", None],
            "größe: #1": ["s", "m", "l", "s"],
            "band": pd.cut([1, 5, 9, 1], [0, 3, 6, 9]),
            "day": pd.to_datetime(["2024-01-01", "2024-01-02"] * 2),
            "member": [True, False, True, True],
            "c_red": [1, 0, 0, 0],
            "c_blue": [0, 1, 0, 1],
        }
    )


@pytest.fixture
def schema(X):
    schema = xk.Schema.infer(X, ordinal={"größe: #1": ["s", "m", "l"]}, one_hot={"colour": ["c_red", "c_blue"]})
    schema = schema.replace("on", change="increase", bounds=(0, np.inf)).replace("größe: #1", bounds=("m", "l"))
    return schema.replace("=A1", bounds=None).require("`=A1` <= 2 * on")


@pytest.fixture
def written(tmp_path):
    def written(text):
        (tmp_path / "schema.yaml").write_text(text, encoding="utf-8")
        return tmp_path / "schema.yaml"

    return written


def test_a_schema_round_trips(X, schema, tmp_path):
    path = tmp_path / "schema.yaml"
    xk.save_schema(schema, path)
    assert xk.load_schema(path, X) == schema
    plain = xk.Schema(tuple(feature for feature in schema if feature.name not in ("band", "day")), schema.rules)
    xk.save_schema(plain, path)
    assert xk.load_schema(path) == plain


def test_saved_rules_replace_inferred_ones_and_written_rules_add_to_them(X, tmp_path, written):
    inferred = xk.Schema.infer(X)
    xk.save_schema(inferred.without_rules(), tmp_path / "bare.yaml")
    assert inferred.rules and not xk.load_schema(tmp_path / "bare.yaml", X).rules
    assert xk.load_schema(written("rules: [on <= 3]"), X) == inferred.require("on <= 3")


def test_a_short_file_changes_only_what_it_names(X, written):
    text = """
    features:
      on: {kind: ordinal, change: increase}
      2020: {kind: ordinal, levels: [no, 010, "1e3"]}
      "=A1": {bounds: [1e-3, 1]}
      colour: {columns: [c_red, c_blue], change: fixed}
    ignore: [day]
    """
    expected = xk.Schema.infer(
        X.drop(columns="day"),
        ordinal={"on": [1, 2, 3, 4], 2020: ["no", "010", "1e3"]},
        one_hot={"colour": ["c_red", "c_blue"]},
    )
    expected = expected.replace("on", change="increase").replace("=A1", bounds=(0.001, 1))
    assert xk.load_schema(written(text), X) == expected.replace("colour", change="fixed")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version: 2", "version is 2"),
        ("version: '1'", "without quotes"),
        ("", "It is empty"),
        ("feature: {}", "Did you mean 'features'"),
        ("features: {membr: {change: fixed}}", "Did you mean 'member'"),
        ("features: {on: {chnage: fixed}}", "Did you mean 'change'"),
        ("features: {on: {change: increases}}", "Did you mean 'increase'"),
        ("features: {on: fixed}", "must be a mapping"),
        ("features: {on: {bounds: 3}}", "must be a list"),
        ("features: {on: {}, on: {}}", "'on' is listed twice"),
        ("features: {2020: {kind: ordinal}}", "list its levels"),
        ("features: {2020: {levels: [no]}}", "lack '010', '1e3'"),
        ("features: [", "Can't read the schema file"),
        ("features: !!python/name:builtins.abs", "Can't read the schema file"),
    ],
)
def test_mistakes_in_a_schema_file(X, written, text, message):
    with pytest.raises(ValueError, match=message):
        xk.load_schema(written(text), X)


def test_a_partial_file_needs_the_data(written):
    with pytest.raises(ValueError, match="no kind for 'age'"):
        xk.load_schema(written("features: {age: {change: fixed}}"))


def test_csv_keeps_text_as_text_and_every_digit(tmp_path):
    frame = pd.DataFrame(
        {"=A1": ["@sum", " +x", "-5", "a\r=b"], "value": [0.1 + 0.2, -1e-300, -2.0, 0.5040000000000001]},
        index=pd.Index(["=1", "b", "c", "d"], name="-name"),
    )
    before = frame.copy()
    write_csv(frame.astype({"=A1": "category"}), tmp_path / "t.csv")
    with (tmp_path / "t.csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["'-name", "'=A1", "value"]
    assert [row[:2] for row in rows] == [["'=1", "'@sum"], ["b", "' +x"], ["c", "-5"], ["d", "a\r=b"]]
    assert [float(row[2]) for row in rows] == frame["value"].tolist()
    assert frame.equals(before)


def test_csv_with_several_levels_of_labels(tmp_path):
    labels = pd.MultiIndex.from_tuples([("=a", 1), ("b", 2)])
    write_csv(pd.DataFrame(np.eye(2), labels, labels), tmp_path / "t.csv")
    text = (tmp_path / "t.csv").read_text()
    assert text.count("'=a") == text.count("=a") == 2
    write_csv(pd.DataFrame(np.eye(2), labels).iloc[:0], tmp_path / "t.csv")
    assert len((tmp_path / "t.csv").read_text().splitlines()) == 1


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("old")
    with pytest.raises(KeyboardInterrupt), replacing(path) as partial:
        partial.write_text("half")
        raise KeyboardInterrupt
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_table_as_strict_json(tmp_path):
    frame = pd.DataFrame({"n": [1, 2, 3], "x": [0.1 + 0.2, np.nan, np.inf]}, pd.Index(list("abc"), name="feature"))
    xk.save_results(frame, tmp_path / "t.json")
    content = json.loads((tmp_path / "t.json").read_text(), parse_constant=pytest.fail)
    assert (content["version"], content["index"], content["columns"]) == (1, list("abc"), ["n", "x"])
    assert content["data"] == [[1, 0.1 + 0.2], [2, None], [3, "inf"]]
    with pytest.raises(ValueError, match=r"'\.csv', '\.json'"):
        xk.save_results(frame, tmp_path / "t.xlsx")


def model_with_cut_off(X, schema, cut_off):
    return xk.Model(lambda rows: np.where(rows["on"] >= cut_off, "grant", "deny"), X, schema, ["deny", "grant"])


@pytest.fixture
def plans(X, schema):
    model = model_with_cut_off(X, schema, 3)
    x, other = model.encoded_reference[[0, 2]]
    z = x.copy()
    z[[1, 2]] = np.float32(0.7), 3
    found = xk.Counterfactual(
        model, ("a", 1), x, z, "deny", "grant", "optimal", "OrdCE", ("on", "=A1"), 0.1 + 0.2, 1 / 3, 2 / 3, 2 / 3, 1.0,
        efforts=(2.0, 0.6), precedence=(("on", "=A1"),), encoded_path=np.array([other, z]), note="ä",
        settings={"time_limit": np.inf, "solver": None, "range": (1, 2)},
    )  # fmt: skip
    label = pd.Timestamp("2024-05-01")
    failed = xk.Counterfactual(model, label, other, None, "grant", None, "infeasible", "OrdCE", lower_bound=np.inf)
    return xk.Counterfactuals((found, failed))


@pytest.mark.parametrize("cells", [0, 10**6])
def test_plans_round_trip_exactly(plans, tmp_path, monkeypatch, cells):
    monkeypatch.setattr("xaikit.counterfactual.result._BLOCK_CELLS", cells)
    plans = xk.Counterfactuals(plans.results * 2)
    xk.save_results(plans, tmp_path / "plans.json")
    json.loads((tmp_path / "plans.json").read_bytes(), parse_constant=pytest.fail)
    for loaded, plan in zip(xk.load_plans(tmp_path / "plans.json", plans[0].model), plans, strict=True):
        expected = dataclasses.replace(plan, loaded=True)
        for field in dataclasses.fields(plan):
            np.testing.assert_equal(getattr(loaded, field.name), getattr(expected, field.name), field.name)
        assert repr(loaded) == f"{plan!r}\n\t* {LOADED}"


def test_one_bad_plan_in_a_later_block_fails_the_check(plans, monkeypatch):
    monkeypatch.setattr("xaikit.counterfactual.result._BLOCK_CELLS", 0)
    bad = dataclasses.replace(plans[0], encoded_values=plans[0].encoded_original)
    assert xk.verify([*plans, *plans]) and not xk.verify([*plans, *plans, bad])


def test_plans_are_verified_against_a_later_model(X, schema, plans, tmp_path):
    xk.save_results(plans, tmp_path / "plans.json")
    reordered = X[X.columns[::-1]]
    assert xk.verify(xk.load_plans(tmp_path / "plans.json", model_with_cut_off(reordered, None, 2).with_schema(schema)))
    assert not xk.verify(xk.load_plans(tmp_path / "plans.json", model_with_cut_off(X, schema, 4)))
    with pytest.raises(ValueError, match="'member'"):
        xk.load_plans(tmp_path / "plans.json", model_with_cut_off(X.drop(columns="member"), None, 3))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,b", "not JSON"),
        ("[]", "no counterfactuals"),
        ('{"format": "xaikit-plans", "version": 3}', "version is 3"),
        ('{"format": "xaikit-plans", "version": 1}', "lacks the entry 'plans'"),
        ('{"format": "xaikit-plans", "version": 1, "plans": {"a": 1}}', "Can't load plans.*indices"),
    ],
)
def test_other_files_are_not_plans(plans, written, text, message):
    with pytest.raises(ValueError, match=message):
        xk.load_plans(written(text), plans[0].model)


@pytest.mark.parametrize(
    "labels",
    [
        pd.date_range("2020-03-28", periods=2, freq="2D", tz="Europe/Berlin"),
        pd.date_range("2020-01-01", periods=2).date,
        pd.period_range("2020-01-01", periods=2, freq="W"),
        pd.to_timedelta([1, 2], unit="h"),
        pd.interval_range(0, 2),
        [UUID(int=1), UUID(int=2)],
        [Decimal("0.1"), Decimal(2)],
        [("north", 1), ("south", 2)],
    ],
)
def test_plans_keep_their_row_labels_and_the_names_of_those(tmp_path, labels):
    index = pd.Index(labels)
    rows = pd.DataFrame({"a": [0.0, 1.0]}, index.set_names(["branch", "customer"][: index.nlevels]))
    model = xk.Model(lambda X: (X["a"] > 0.5).astype(int), rows)
    xk.save_results(xk.PertCF(model, "uniform").explain_many(rows, target=1), tmp_path / "plans.json")
    plans = xk.load_plans(tmp_path / "plans.json", model)
    for frame in (plans.to_frame(), plans[:].rows, *[xk.recourse(plans).rows] * (index.nlevels > 1)):
        assert frame.index.equals(rows.index) and frame.index.names == rows.index.names


def test_a_private_file_stays_private(tmp_path):
    (path := tmp_path / "table.csv").touch(0o600)
    xk.save_results(pd.DataFrame({"a": [1]}), path)
    assert path.stat().st_mode & 0o777 == 0o600 and path.read_text()


def test_a_level_with_an_unusual_line_break(tmp_path):
    schema = xk.Schema.infer(pd.DataFrame({"kind": ["other\x85", "a\u2028b"]}))
    xk.save_schema(schema, tmp_path / "schema.yaml")
    assert xk.load_schema(tmp_path / "schema.yaml") == schema


@pytest.mark.parametrize(("stored", "version"), [((1, 0), 1), ((2, 1), 1), ((2, 1), 2)])
def test_plans_open_with_the_right_classes_where_names_and_labels_clash(tmp_path, stored, version):
    X = pd.DataFrame({"a": np.linspace(0, 1, 20)})
    model = xk.Model(LogisticRegression().fit(X, (X.a > 0.5).astype(int)), X, class_names=[1, 2])
    xk.save_results(xk.PertCF(model, "uniform").explain(X.iloc[-1], target=1), path := tmp_path / "plans.json")
    content = json.loads(path.read_text())
    assert (content["version"], content["plans"][0]["target"]) == (2, 1)
    content["plans"][0] |= dict(zip(["predicted", "target"], stored, strict=True))
    path.write_text(json.dumps(content | {"version": version}))
    [plan] = xk.load_plans(path, model)
    assert (plan.predicted, plan.target) == (2, 1) and xk.verify(plan) and model.estimator.predict(X[:1]) == 0


def test_a_later_models_reference_range_is_not_held_against_a_plan(tmp_path):
    rows = pd.DataFrame({"debt": np.arange(20)})
    model, later = (xk.Model(lambda X: X["debt"] < 3, own, class_names=[False, True]) for own in (rows, rows[5:]))
    xk.save_results(plan := xk.OrdCE(model).explain({"debt": 9}), tmp_path / "plans.json")
    for judge, holds in [(later, True), (later.with_schema(later.schema.replace("debt", bounds=(5, 19))), False)]:
        assert xk.verify(plan, judge) == xk.verify(xk.load_plans(tmp_path / "plans.json", judge)) == holds
