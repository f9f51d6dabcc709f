import numpy as np
import pandas as pd
import pytest

import xaikit as xk

X = pd.DataFrame(
    {
        "age": np.array([20, 45, 120, 33], dtype=np.int8),
        "job": ["cook", "a & `b`", "clerk", None],
        "net pay": pd.array([1.5, None, -2, 4], dtype="Float64"),
        "owner": [True, False, True, False],
    },
    index=list("pqrs"),
)


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (" ", "pqrs"),
        ("age > 40", "qr"),
        ("20 < age <= 45", "qs"),
        ("age > 30 & ~owner | job == 'cook'", "pqs"),
        ("job in ['cook', 'clerk'] and not age == 20", "r"),
        ("job not in ('cook',)", "qrs"),
        ("job == 'a & `b`'", "q"),
        ("`net pay` > -1", "ps"),
        ("`net pay`.isna() or job.isna()", "qs"),
        ("age + age > 200", "r"),
        ("owner == False", "qs"),
    ],
)
def test_queries(query, rows):
    assert "".join(X.index[xk.select_rows(X, query)]) == rows


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("agee > 1", "Did you mean 'age'"),
        ("age >", "Can't read"),
        ("age", "true or false"),
        ("age > 'old'", "doesn't fit"),
        ("job * 3 == 'x'", "needs numbers"),
        ("age ** 2 > 1", "Can't read"),
        ("age.__class__ == 1", "Can't read"),
        ("@X.age > 1", "Can't read"),
    ],
)
def test_bad_queries_are_named(query, message):
    with pytest.raises(ValueError, match=message):
        xk.select_rows(X, query)


@pytest.mark.parametrize("query", ["age.to_csv({!r})", "open({!r}, 'w') == age"])
def test_a_query_runs_no_code(tmp_path, query):
    with pytest.raises(ValueError, match="Can't read"):
        xk.select_rows(X, query.format(str(tmp_path / "written")))
    assert not list(tmp_path.iterdir())


def test_right_and_wrong_predictions_use_labels_and_the_cut_off():
    model = xk.Model(lambda X: X["age"] / 200, X, class_names=["young", "old"], threshold=0.2)
    y = pd.Series({"s": "old", "r": "old", "q": "young", "p": "young"})
    assert "".join(X.index[xk.select_rows(X, predictions="right", model=model, y=y)]) == "pr"
    assert "".join(X.index[xk.select_rows(X, "age > 40", predictions="wrong", model=model, y=y)]) == "q"
    with pytest.raises(ValueError, match="true labels"):
        xk.select_rows(X, predictions="wrong", model=model)


@pytest.mark.parametrize("dtype", [object, "string", "category"])
def test_a_missing_value_is_unequal_to_everything(dtype):
    jobs = X[["job"]].astype(dtype)
    assert xk.select_rows(jobs, "job != 'cook'").tolist() == [False, True, True, True]


def test_in_agrees_with_equals_on_dates_and_float32():
    X = pd.DataFrame(
        {"day": pd.to_datetime(["2020-01-01", "2021-01-01", None]), "rate": np.float32([0.1, 0.2, np.nan])}
    )
    for test in ("day {} ['2020-01-01', '1999-01-01']", "rate {} [0.1, 7]"):
        assert xk.select_rows(X, test.format("in")).tolist() == [True, False, False]
        assert xk.select_rows(X, test.format("not in")).tolist() == [False, True, True]


def test_a_query_knows_the_models_ordinals_and_the_tables_other_columns():
    X = pd.DataFrame({"school": ["primary", "secondary", "bachelor", "master"]})
    model = xk.Model(lambda X: X.school == "master", X, xk.Schema.infer(X, ordinal={"school": list(X.school)}))
    table, right = X.assign(sex=list("fmff")), {"predictions": "right", "y": [False] * 4}
    assert xk.select_rows(table, "school >= 'bachelor'", model=model).tolist() == [False, False, True, True]
    with pytest.raises(ValueError, match="'Master'"):
        xk.select_rows(table.replace("master", "Master"), "school.isna()", model=model)
    assert xk.select_rows(table, "sex == 'f'", model=model, **right).tolist() == [True, False, True, False]


def test_ordinals_with_other_levels_can_be_equal():
    X = pd.DataFrame({"now": ["A", "B", None], "before": ["A", "C", None]})
    model = xk.Model(lambda X: X.now == "A", X, xk.Schema.infer(X, ordinal={"now": "AB", "before": "ABC"}))
    assert xk.select_rows(X, "now == before", model=model).tolist() == [True, False, False]
    assert xk.select_rows(X, "now != before", model=model).tolist() == [False, True, True]
