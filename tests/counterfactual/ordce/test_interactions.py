import numpy as np
import pandas as pd
import pytest
from causallearn.search.FCMBased.lingam import DirectLiNGAM

import xaikit as xk

# As the published demo prints it.
LOAN = [[0, 0, 0, 0, 0], [1, 0, 0, 0, 0], [6, 6, 0, 4, 0], [0, 0, 0, 0, 0], [0, 0, 0, -0.5, 0]]


def test_a_known_graph_gives_the_sum_over_its_paths(loan):
    assert loan[0].interactions.to_numpy().tolist() == LOAN
    effects = xk.interaction_matrix(direct_effects={"a": {"b": 2, "c": 1}, "b": {"c": 3}})
    assert (effects.loc["b", "a"], effects.loc["c", "a"], effects.loc["a", "c"]) == (2, 7, 0)


def test_the_loan_graph_is_recovered_from_its_rows(loan):
    effects = xk.interaction_matrix(loan[0].model.reference)
    assert ((effects != 0) == (np.array(LOAN) != 0)).all(axis=None)
    np.testing.assert_allclose(effects, LOAN, rtol=0.06)


@pytest.mark.parametrize("method", ["causal", "correlation"])
def test_categories_constants_and_gaps(loan, method):
    X = loan[0].model.reference[["WorkPerDay", "Income"]].assign(same=1, kind=["a", "b"] * 500)
    X["Income"] = X["Income"].mask(X.index < 20)
    effects = xk.interaction_matrix(X, method)
    expected = 4 if method == "causal" else np.polyfit(*X.dropna()[["WorkPerDay", "Income"]].T.to_numpy(), 1)[0]
    assert effects.loc["Income", "WorkPerDay"] == pytest.approx(expected, rel=0.06)
    assert not effects[["same", "kind"]].any(axis=None) and not effects.loc[["same", "kind"]].any(axis=None)
    assert not np.diag(effects).any()


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["wine_quality", "breast_cancer"])
def test_the_graph_is_the_one_that_causal_learn_finds(name):
    X = xk.load_dataset(name).X.iloc[:500, :11]
    direct = DirectLiNGAM().fit(X).adjacency_matrix_
    total = np.linalg.inv(np.eye(len(direct)) - direct) - np.eye(len(direct))
    np.testing.assert_allclose(xk.interaction_matrix(X), total, rtol=1e-6, atol=1e-6)


def test_a_very_rare_flag_does_not_stop_a_causal_graph():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"cause": random.uniform(size=200_000)})
    X["effect"] = 2 * X["cause"] + random.uniform(size=len(X))
    for row in range(3):  # most of these rows are outside the sample
        X[f"flag {row}"] = (X.index == row) * 1.0
    assert xk.interaction_matrix(X).loc["effect", "cause"] == pytest.approx(2, rel=0.02)


def test_a_matrix_is_aligned_by_name(loan):
    ordce = loan[0]
    assert xk.OrdCE(ordce.model, ordce.interactions.iloc[::-1, [3, 0, 1]]).interactions.equals(ordce.interactions)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "either the data"),
        ({"X": np.eye(3), "direct_effects": np.eye(3)}, "either the data"),
        ({"X": np.eye(3), "method": "casual"}, "Did you mean 'causal'"),
        ({"X": np.eye(3)}, "Only 3 rows are too few.*3 features"),
        ({"X": np.where(np.eye(9, 3, -5), np.nan, np.arange(27).reshape(9, 3))}, "Only 6 rows have no missing"),
        ({"direct_effects": {"a": {"b": 1}, "b": {"a": 1, "c": 1}}}, "'a', 'b' cause themselves"),
        ({"direct_effects": {"a": {"b": np.inf}}}, "finite"),
    ],
)
def test_bad_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        xk.interaction_matrix(**arguments)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.zeros((4, 4)), "5 x 5"),
        (np.full((5, 5), np.nan), "finite"),
        (pd.DataFrame({"Incme": {"JobSkill": 1}}), "Did you mean 'Income'"),
        ("causal", "interaction_matrix"),
    ],
)
def test_a_matrix_that_does_not_fit(loan, matrix, message):
    with pytest.raises(ValueError, match=message):
        xk.OrdCE(loan[0].model, matrix)


@pytest.mark.parametrize("method", ["causal", "correlation"])
def test_dummies_that_are_numbers_have_no_interactions(method):
    X = xk.load_dataset("synthetic_loan").X[:300]
    dummies = pd.get_dummies(pd.Series(np.resize(list("abc"), 300), X.index), prefix="kind", dtype=int)
    effects = xk.interaction_matrix(X.join(dummies), method)
    assert not effects[dummies.columns].any().any() and not effects.loc[dummies.columns].any().any()
    assert np.allclose(effects.loc[X.columns, X.columns], xk.interaction_matrix(X, method))
