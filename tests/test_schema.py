import numpy as np
import pandas as pd
import pytest

import xaikit as xk
from xaikit.counterfactual.constraints import Constraints
from xaikit.encoding import Encoding

X = pd.DataFrame(
    {"a": [1.0, 5.0, np.nan], "b c": [0.5, 2.0, 9.0], "job": ["x", "y", None], "flat": 7, "ok": [True, False, True]}
)
SCHEMA = xk.Schema.infer(X)


def first_class(X):
    return np.zeros(len(X), dtype=int)


def test_inference():
    assert list(SCHEMA) == [
        xk.Feature("a", "integer", bounds=(1, 5)),
        xk.Feature("b c", "continuous", bounds=(0.5, 9.0)),
        xk.Feature("job", "categorical", levels=("x", "y")),
        xk.Feature("flat", "integer", "fixed", (7, 7)),
        xk.Feature("ok", "categorical", levels=(False, True)),
    ]


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("rows", [300, 60_000])
def test_numbers_are_described_alike_in_any_layout(rows, order):
    cells = np.tile([3.0, 3.0, 3.0, 3.0, np.nan], (rows, 1))
    cells[-1, :3] = 3.5, -8, np.nan
    cells[rows // 2, :2] = 1, 9
    assert [(f.kind, f.change, f.bounds) for f in xk.Schema.infer(np.asarray(cells, order=order))] == [
        ("continuous", "any", (1, 3.5)),
        ("integer", "any", (-8, 9)),
        ("integer", "fixed", (3, 3)),
        ("integer", "fixed", (3, 3)),
        ("continuous", "fixed", None),
    ]


def test_declared_kinds_and_a_category_dtypes_order():
    table = pd.DataFrame({"zip": [20, 10], "size": ["s", "l"], "grade": pd.Categorical(["A", "B"], ["B", "A"], True)})
    schema = xk.Schema.infer(table, categorical="zip", ordinal={"size": ["s", "m", "l"]})
    expected = [("categorical", (10, 20)), ("ordinal", ("s", "m", "l")), ("ordinal", ("B", "A"))]
    assert [(feature.kind, feature.levels) for feature in schema] == expected


def test_replace_and_require_leave_the_original_alone():
    changed = SCHEMA.replace("a", change="increase", bounds=(2, 3)).require("a <= 4")
    assert (changed["a"].change, changed["a"].bounds, len(changed.rules)) == ("increase", (2, 3), 1)
    assert xk.Schema.infer(X) == SCHEMA


@pytest.mark.parametrize("drop_first", [False, True])
@pytest.mark.parametrize("order", [1, -1])
def test_dummies_of_a_column_whose_name_starts_another(drop_first, order):
    random = np.random.default_rng(0)
    levels = {"loan": ["car", "home", "small_firm"], "loan_type": ["fixed", "float", "mixed"]}
    raw = pd.DataFrame({name: random.choice(own, 200) for name, own in levels.items()})
    schema = xk.Schema.infer(pd.get_dummies(raw.iloc[:, ::order], drop_first=drop_first))
    expected = {tuple(f"{name}_{level}" for level in own[drop_first:]) for name, own in levels.items()}
    assert {rule.features for rule in schema.rules} == expected
    assert all(rule.text.endswith("<= 1" if drop_first else "== 1") for rule in schema.rules)


def test_a_skewed_column_whose_name_starts_another_keeps_its_rule():
    raw = pd.DataFrame({"loan": ["yes"] * 2 + ["no"] * 98, "loan_type": ["fixed", "float"] * 50})
    assert xk.Schema.infer(pd.get_dummies(raw)).rules[0].text == "`loan_no` + `loan_yes` == 1"


def test_rare_levels_keep_their_rule_beside_the_dummies_of_a_longer_name():
    raw = pd.DataFrame({"loan": ["car"] * 37 + ["home", "home", "study"], "loan_type": np.resize(list("abc"), 40)})
    rules = xk.Schema.infer(pd.get_dummies(raw, drop_first=True)).rules
    assert [rule.features for rule in rules] == [("loan_home", "loan_study"), ("loan_type_b", "loan_type_c")]


@pytest.mark.parametrize(
    "columns", [["job_clerk", "job_worker", "job_type_part"], ["job_clerk", "job_type_part", "job_worker"]]
)
def test_dummies_keep_their_rule_beside_the_lone_dummy_of_a_longer_name(columns):
    raw = pd.DataFrame(
        {"job": ["admin"] * 30 + ["clerk", "worker"] * 5, "job_type": np.resize(["full", "full", "part"], 40)}
    )
    rules = xk.Schema.infer(pd.get_dummies(raw, drop_first=True)[columns]).rules
    assert [rule.features for rule in rules] == [("job_clerk", "job_worker")]


def test_sorted_dummies_keep_their_rule_around_such_a_dummy():
    jobs, kinds = np.resize(["admin", "self_employed", "worker"], 300), np.resize(["full", "part"], 300)
    dummies = pd.get_dummies(pd.DataFrame({"job": jobs, "job_type": kinds}), drop_first=True).sort_index(axis=1)
    assert [rule.features for rule in xk.Schema.infer(dummies).rules] == [("job_self_employed", "job_worker")]


@pytest.mark.parametrize("dtype", [bool, int, float])
def test_a_dummy_that_no_row_sets_is_in_its_rule(dtype):
    dummies = pd.get_dummies(pd.Series(list("ababc")), prefix="job", dtype=dtype)
    assert [rule.features for rule in xk.Schema.infer(dummies[:4]).rules] == [tuple(dummies)]


@pytest.mark.parametrize(("each", "rules"), [(20, 0), (150, 1), (300, 1)])
def test_a_shared_has_makes_no_dummies_unless_the_rows_do(each, rules):
    rows = np.arange(600)
    flags = pd.DataFrame({"has_guarantor": rows < each, "has_bankruptcy": rows >= 600 - each})
    assert len(xk.Schema.infer(flags).rules) == rules


def test_flags_beside_dummies_get_no_rule():
    random = np.random.default_rng(0)
    flags = pd.DataFrame(random.random((300, 30)) < 0.03).add_prefix("loan_late")
    dummies = pd.get_dummies(pd.Series(random.choice(["car", "home_new", "home_old"], 300)), prefix="loan")
    assert [rule.features for rule in xk.Schema.infer(dummies.join(flags)).rules] == [tuple(dummies)]


def test_rare_flags_that_never_meet_by_chance_get_no_rule():
    rows = np.arange(500)
    flags = {"has_cancer": rows < 15, "has_stroke": rows >= 480, "has_high_bp": rows % 3 == 0}
    assert not xk.Schema.infer(pd.DataFrame(flags)).rules


def test_a_column_that_applies_only_to_some_levels_of_another_keeps_its_own_dummies():
    kind = pd.Series(np.resize(["absent", "attached", "detached"], 300))
    finish = pd.Series(np.resize(["plain", "painted"], 300)).mask(kind == "absent")
    X = pd.get_dummies(pd.DataFrame({"garage_finish": finish, "garage_type": kind}))
    assert {rule.features for rule in xk.Schema.infer(X).rules} == {tuple(X)[:2], tuple(X)[2:]}


def test_the_rule_of_thousands_of_dummies_can_be_saved(tmp_path):
    schema = xk.Schema.infer(pd.get_dummies(pd.Series(range(3100)), prefix="zip"))
    assert [len(rule.features) for rule in schema.rules] == [3100]
    xk.save_schema(schema, tmp_path / "schema.yaml")
    assert xk.load_schema(tmp_path / "schema.yaml") == schema


def test_an_opening_sum_keeps_the_order_of_operations():
    (rule,) = xk.Schema.infer(pd.DataFrame({"a": [1.5], "b": [2.5]})).require("`a` + `a` + `b` * 3 <= 1").rules
    assert rule.inequalities == (((("a", 2), ("b", 3)), 1),)


@pytest.mark.parametrize(("drop_first", "rule"), [(False, "`c_b` + `c_g` + `c_r` == 1"), (True, "`c_g` + `c_r` <= 1")])
def test_dummies_get_a_rule_or_become_one_feature(drop_first, rule):
    dummies = pd.get_dummies(pd.DataFrame({"c": list("rgbr")}), drop_first=drop_first)
    assert [rule.text for rule in xk.Schema.infer(dummies).rules] == [rule]
    schema = xk.Schema.infer(dummies, one_hot={"c": list(dummies)})
    encoding = Encoding(schema, dummies)
    assert (len(schema), len(schema["c"].levels)) == (1, 3)
    pd.testing.assert_frame_equal(encoding.decode(encoding.encode(dummies)), dummies)
    with pytest.raises(ValueError, match="Row 0 must set exactly one"):
        encoding.encode(dummies | True)


@pytest.mark.parametrize(
    "rule", ["a <= `b c`", "2 * a - `b c` / 2 >= 3", "-(a - 3) * 2 == `b c`", "2 <= a + `b c` <= 6"]
)
def test_a_rule_holds_where_pandas_says_so(rule):
    grid = pd.MultiIndex.from_product([range(6), range(6)], names=["a", "b c"]).to_frame(index=False)
    constraints = Constraints(xk.Model(first_class, grid, xk.Schema.infer(grid).require(rule)))
    holds = (constraints.rule_values(grid.to_numpy(float)) <= constraints.limits).all(axis=1)
    assert holds.tolist() == grid.eval(rule).tolist()


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("a * `b c` <= 1", "not linear"),
        ("a / 0 <= 1", "not linear"),
        ("print(a) <= 1", "not linear"),
        ("a < 3", "must compare"),
        ("b c <= 1", "backticks"),
        ("flatt <= 1", "Did you mean 'flat'"),
        ("a - a <= 1", "no feature"),
        ("job <= 1", "needs numbers"),
    ],
)
def test_bad_rules_are_named(rule, message):
    with pytest.raises(ValueError, match=message):
        SCHEMA.require(rule)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("jobs", {"change": "fixed"}, "Did you mean 'job'"),
        ("a", {"change": "incrase"}, "Did you mean 'increase'"),
        ("a", {"bound": (1, 2)}, "Did you mean 'bounds'"),
        ("a", {"bounds": (3, 2)}, "low to high"),
        ("a", {"bounds": (np.nan, 2)}, "low to high"),
        ("a", {"bounds": 3}, "a pair"),
        ("a", {"kind": "ordinal"}, "needs levels"),
        ("job", {"change": "increase"}, "unordered"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(ValueError, match=message):
        SCHEMA.replace(name, **settings)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (X.head(0), "empty"),
        (X[["a", "a"]], "duplicate names: 'a'"),
        (X.assign(a=[1, np.inf, 2]), "'a' has an infinite value in row 1"),
        (X["a"], "DataFrame or a dense 2-D array"),
    ],
)
def test_bad_tables_are_named(table, message):
    with pytest.raises(ValueError, match=message):
        xk.Schema.infer(table)


@pytest.mark.parametrize("repeats", [1, 30], ids=["few rows", "many rows"])
def test_every_dtype_comes_back_from_its_encoding(repeats):
    columns = {
        "float32": [0.1, np.nan, 3], "uint8": [0, 255, 3], "Int64": [1, None, 3], "Float64": [0.5, None, 3],
        "boolean": [True, None, False], "bool": [True, False, True], "string": ["a", None, "b"],
        "object": ["a", None, 3], "category": ["b", None, "a"], "datetime64[ns]": ["2020-01-01", None, "2021-01-01"],
    }  # fmt: skip
    table = pd.DataFrame({dtype: pd.Series(values * repeats, dtype=dtype) for dtype, values in columns.items()})
    encoding = Encoding(xk.Schema.infer(table), table)
    pd.testing.assert_frame_equal(encoding.decode(encoding.encode(table)), table, check_exact=True)


def test_nothing_is_forced_to_move():
    schema = SCHEMA.replace("a", bounds=(2, 4), change="increase").require("`b c` <= 3")
    constraints, x = Constraints(xk.Model(first_class, X, schema)), np.array([1, 8, 0, 7, 0.0])
    moves = {(0, 1): True, (0, 3): True, (0, 2.5): False, (0, 5): False, (1, 6): True, (1, 9): False, (3, 8): False}
    assert {(j, to): constraints.allows(x, np.where(np.arange(5) == j, to, x)) for j, to in moves} == moves


def test_names_stay_text():
    html = (
        xk.Schema.infer(pd.DataFrame({"<b>x</b>": [1, 2], "c": ["<i>", "b"]})).require("`<b>x</b>` <= 2")._repr_html_()
    )
    assert "&lt;b&gt;x" in html
    assert "<b>" not in html and "<i>" not in html
