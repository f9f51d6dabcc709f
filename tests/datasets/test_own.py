import hashlib

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import xaikit as xk
from xaikit.datasets import LOADED
from xaikit.tables.limits import MAX_LEVELS


@pytest.fixture
def loans():
    rng, n = np.random.default_rng(0), 60
    return pd.DataFrame(
        {
            "customer_id": rng.permutation(n) * 7,
            "row": np.arange(n),
            "reference": [f"A{i * 31:x}" for i in range(n)],
            "opened": pd.date_range("2024-01-01", periods=n).strftime("%d/%m/%Y"),
            "remark": [f"called on day {i}" for i in range(n)],
            "blank": np.nan,
            "paid": rng.permutation(n) * 1000,
            "zip": rng.choice(["01234", "20500"], n),
            "grade": rng.choice(["low", "mid", "high"], n),
            "default": rng.choice([0, 1], n),
        }
    )


def test_a_file_says_what_was_assumed(loans, tmp_path):
    loans.loc[[3, 5], "default"] = np.nan
    path = tmp_path / "loans.csv"
    loans.to_csv(path)
    data = xk.load_dataset(path, "default")
    assert list(data.X) == ["paid", "zip", "grade"]
    assert len(data) == 58 and data.y.dtype == np.int64 and 3 not in data.X.index
    text = " ".join(data.assumptions)
    assert "2 rows without a value for 'default'" in text
    for column, reason in [("customer_id", "identifier"), ("opened", "dates"), ("remark", "free text")]:
        assert any(repr(column) in note and reason in note for note in data.assumptions)
    assert all(repr(column) in text for column in data.set_aside)
    assert LOADED[str(path)] == data.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_callers_frame_is_untouched_and_its_text_is_escaped(loans):
    loans = loans.rename(columns={"default": "<b>y</b>"})
    before = loans.copy()
    assert "<b>" not in xk.load_dataset(loans, "<b>y</b>")._repr_html_()
    assert_frame_equal(loans, before)


@pytest.mark.parametrize(
    ("change", "target", "message"),
    [
        (lambda t: t, "defualt", "Did you mean 'default'"),
        (lambda t: t, None, "Name the column"),
        (lambda t: t.assign(default=1), "default", "only the class 1"),
        (lambda t: t.assign(default=t.paid / 7), "default", "looks like a quantity"),
        (lambda t: t, "paid", "looks like a quantity"),
        (lambda t: t.iloc[:0], "default", "empty"),
        (lambda t: t.rename(columns={"zip": "grade"}), "default", "duplicate names: 'grade'"),
        (lambda t: t.assign(paid=t.paid.replace(0, np.inf)), "default", "'paid' has an infinite value in row"),
        (lambda t: t[["remark", "default"]], "default", "no feature.*free text"),
    ],
)
def test_bad_tables(loans, change, target, message):
    with pytest.raises(ValueError, match=message):
        xk.load_dataset(change(loans), target)


def test_too_many_levels():
    codes = [f"c{i}" for i in range(MAX_LEVELS + 1)] * 2
    with pytest.raises(ValueError, match="'code' has 10,001 levels"):
        xk.load_dataset(pd.DataFrame({"code": codes, "y": np.arange(len(codes)) % 2}), "y")


def test_bounds_come_from_the_training_rows_and_levels_stay_complete():
    table = pd.DataFrame({"x": np.linspace(0, 1, 12), "level": list("abcdefghijkl"), "y": [0, 1] * 6})
    train, test = xk.load_dataset(table, "y").split(test_size=0.75, seed=1)
    assert train.schema["x"].bounds == (train.X.x.min(), train.X.x.max()) != (0, 1)
    assert len(train.schema["level"].levels) == 12 and test.schema == train.schema
    assert sorted([*train.X.index, *test.X.index]) == list(range(12))


def test_a_stratified_split_keeps_the_shares():
    _, test = xk.load_dataset("iris").split(0.2, stratify=True)
    assert test.y.value_counts().tolist() == [10, 10, 10]


def test_a_schema_file_overrules_what_was_assumed(loans, tmp_path):
    loans.to_csv(tmp_path / "loans.csv", index=False)
    (tmp_path / "schema.yaml").write_text(
        "features:\n  row: {bounds: [0, 1e3]}\n  zip: {kind: integer}\nignore: [grade]\nrules: [row <= paid]\n"
    )
    data = xk.load_dataset(tmp_path / "loans.csv", "default", schema=tmp_path / "schema.yaml")
    assert list(data.X) == ["row", "paid", "zip"] and set(data.X["zip"]) == {1234, 20500}
    assert not any("'row'" in note for note in data.assumptions)
    train, _ = data.split()
    assert train.schema["row"].bounds == (0, 1000)
    assert [rule.text for rule in train.schema.rules] == ["row <= paid"]


def test_read_options_reach_the_reader(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("a;y\n1.234;0\n2.500;1\n")
    options = {"decimal": ",", "sep": None}
    assert xk.prepare(path, "logistic", target="y", read_options=options, test_size=0).train.X["a"][0] == 1234
    with pytest.raises(ValueError, match="Did you mean 'skip_rows'"):
        xk.load_dataset(path, "y", skiprows=1)
