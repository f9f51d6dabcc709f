import numpy as np
import pandas as pd
import pytest

import xaikit as xk

X = pd.DataFrame({"income": [0.0, 100.0, 40.0, 50.0], "<b>$job$</b>": ["a", "b", "a", "b"], "unused": [0, 1, 2, 3]})
MODEL = xk.Model(lambda rows: (rows["income"] > 45).astype(int), X)


def plan(label, rise=None, job=False, status="feasible"):
    x = MODEL.encoded_reference[0]
    z = None if rise is None else x + np.array([rise, job, 0])
    order = () if rise is None else tuple(X.columns[: 1 + job])
    return xk.Counterfactual(MODEL, label, x, z, 0, 1, status, "by hand", order)


@pytest.fixture
def result():
    plans = [plan(7, 50), plan(8, 80, job=True), plan(9, status="not_found"), plan(3, 60)]
    plans += [plan(4, status="infeasible"), plan(5, status="not_found"), plan(6, 70)]
    groups = pd.Series({3: "_b", 4: "_b", 5: "_b", 6: None, 7: "a", 8: "a", 9: "a", 99: "never searched"})
    return xk.recourse(plans, groups, max_changes=1)


def test_failed_rows_stay_in_every_denominator(result):
    frame = result.to_frame()
    assert list(frame.index) == ["_b", "a", "(missing)"]
    assert frame["share"].tolist() == pytest.approx([1 / 3, 2 / 3, 1])
    assert frame["short_share"].tolist() == pytest.approx([1 / 3, 1 / 3, 1])
    assert frame["median_cost"].tolist() == pytest.approx([np.inf, 1.8, 0.7])
    assert frame["proved_impossible"].tolist() == [1, 0, 0]
    assert list(result.features().index) == ["income", "<b>$job$</b>"]
    assert result.features()["a"].tolist() == pytest.approx([2 / 3, 1 / 3])


def test_intervals_match_the_textbook():
    [row] = xk.recourse([plan(i, i) for i in range(1, 101)]).to_frame().itertuples()
    assert (row.median_cost_low, row.median_cost_high) == pytest.approx((0.40, 0.61))  # ranks 40 and 61 of 100
    assert (row.share_low, row.share_high) == pytest.approx((0.025 ** (1 / 100), 1))


@pytest.mark.parametrize(("size", "gaps"), [(5, []), (6, [("cheap", "dear")])])
def test_a_gap_needs_enough_rows(size, gaps):
    plans = [plan(i, 50 if i < size else 90) for i in range(2 * size)]
    result = xk.recourse(plans, ["cheap"] * size + ["dear"] * size)
    assert (result.gaps("median_cost"), result.gaps("share")) == (gaps, [])


def test_figures_show_the_numbers_and_names_stay_text(result):
    costs, features = xk.plot.recourse_costs(result), xk.plot.recourse_features(result)
    assert [line.get_ydata()[-1] for line in costs.lines] == pytest.approx([1 / 3, 2 / 3, 1])
    assert costs.get_legend().get_texts()[0].get_text() == "_b (n = 3)"
    assert [bar.get_width() for bar in features.patches] == pytest.approx([4 / 7, 1 / 7])
    assert features.get_yticklabels()[1].get_text() == r"<b>\$job\$</b>"
    assert "<i>" not in xk.recourse([plan(0, 50)], ["<i>"])._repr_html_()


def test_nobody_has_a_plan():
    result = xk.recourse([plan(0, status="not_found")])
    assert "0.0%" in repr(result)
    assert xk.plot.recourse_costs(result).lines[0].get_ydata().max() == 0
    assert not xk.plot.recourse_features(result).patches


@pytest.mark.parametrize(
    ("plans", "groups", "message"),
    [
        ([], None, "no answers"),
        ([plan(0, 50)], ["a", "b"], "each of the 1 rows"),
        ([plan(0, 50)], "sex", "must be a Series"),
        ([plan(0, 50)], pd.Series({1: "a"}), "lacks the rows 0"),
        ([plan(0, 50)], pd.Series(["a", "b"], [0, 0]), "repeats row labels"),
    ],
)
def test_bad_input_is_named(plans, groups, message):
    with pytest.raises(ValueError, match=message):
        xk.recourse(plans, groups)


def test_a_misspelt_measure_is_named(result):
    with pytest.raises(ValueError, match="Did you mean 'median_cost'"):
        result.gaps("median cost")


def test_the_summary_says_how_many_rows_had_the_target_already():
    X = pd.DataFrame({"pay": np.arange(10.0)})
    plans = xk.PertCF(xk.Model(lambda X: X.pay > 6, X), "uniform").explain_many(X, target=True)
    assert "already, here 3," in repr(xk.recourse(plans)) and "already" not in repr(xk.recourse(plans[:7]))


def test_plans_in_opposite_directions_are_refused():
    with pytest.raises(ValueError, match="others away from it"):
        xk.recourse(xk.PertCF(MODEL, "uniform").explain_many(X))
