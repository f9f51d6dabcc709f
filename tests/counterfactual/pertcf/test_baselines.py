import numpy as np
import pandas as pd
import pytest

import xaikit as xk


def test_cf_shap_measures_in_quantiles():
    # From the first row, (0, 3) is 3% of a range away but past three rows; (100, 0) is a whole range but one row away.
    X = pd.DataFrame({"a": [0, 100, 0, 0, 0, 0], "b": [0, 0, 1, 2, 3, 100]}, index=list("uvwxyz"))
    model = xk.Model(lambda X: (X["a"] == 100) | (X["b"] == 3), X)
    answers = xk.cf_shap_counterfactuals(model, X[:1])
    assert answers.to_dict("index") == {"u": {"a": 100, "b": 0}}


@pytest.mark.parametrize("threshold", [0.15, 0.85])
def test_dice_aims_at_the_models_cut_off(threshold):
    pytest.importorskip("dice_ml")
    X = pd.DataFrame(np.random.default_rng(0).random((100, 2)).round(1), columns=["a", "b"])
    model = xk.Model(lambda X: X["a"].clip(0, 1), X, threshold=threshold)
    assert xk.metrics.validity(model, X[:6], xk.dice_counterfactuals(model, X[:6])).all()


def test_dice_answers_in_the_raw_columns_and_leaves_no_trace(applicants, capsys):
    pytest.importorskip("dice_ml")
    X = applicants[0]
    schema = xk.Schema.infer(X).replace("age", change="fixed")
    model = xk.Model(lambda X: (X["purpose"] == "car") ^ (X["income"] > 45), X, schema)
    state = np.random.get_state()[1].copy()
    answers = xk.dice_counterfactuals(model, X[:2])
    assert xk.metrics.validity(model, X[:2], answers).all()
    assert answers["age"].equals(X["age"][:2])
    assert (np.random.get_state()[1] == state).all()
    assert capsys.readouterr() == ("", "")
