"""Real PyTorch and Keras networks, and plain functions, under every method that needs only predictions.

Each network has the weights of a fitted scikit-learn one, whose answers are the oracle.
"""

import copy
import os

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.neural_network import MLPClassifier

import xaikit as xk

os.environ.setdefault("KERAS_BACKEND", "torch")


def torch_network(twin, squashed=False):
    import torch

    layers = []
    for weights, bias in zip(twin.coefs_, twin.intercepts_, strict=True):
        linear = torch.nn.Linear(*weights.shape)
        linear.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
        # The module is left in training mode, where dropout would make every answer random.
        layers += [linear, torch.nn.ReLU(), torch.nn.Dropout(0.5)]
    last = [torch.nn.Sigmoid() if twin.n_outputs_ == 1 else torch.nn.Softmax(dim=1)] if squashed else []
    return torch.nn.Sequential(*layers[:-2], *last)


def keras_network(twin, squashed=True):
    import keras

    last = ("sigmoid" if twin.n_outputs_ == 1 else "softmax") if squashed else None
    hidden = keras.layers.Dense(len(twin.intercepts_[0]), "relu")
    layers = [hidden, keras.layers.Dropout(0.5), keras.layers.Dense(twin.n_outputs_, last)]
    network = keras.Sequential([keras.Input((twin.n_features_in_,)), *layers])
    network.set_weights([part for pair in zip(twin.coefs_, twin.intercepts_, strict=True) for part in pair])
    return network


WRAPPERS = [
    pytest.param(torch_network, id="torch logits", marks=pytest.mark.frameworks),
    pytest.param(lambda twin: torch_network(twin, True), id="torch probabilities", marks=pytest.mark.frameworks),
    pytest.param(keras_network, id="keras probabilities", marks=pytest.mark.frameworks),
    pytest.param(lambda twin: keras_network(twin, False), id="keras logits", marks=pytest.mark.frameworks),
    pytest.param(lambda twin: lambda X: twin.predict_proba(X), id="function"),
    pytest.param(lambda twin: (twin.predict, twin.predict_proba), id="pair of functions"),
]


@pytest.fixture(scope="module", params=[2, 3], ids=["binary", "three classes"])
def twin(request):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(120, 4)), columns=list("abcd"))
    y = pd.qcut(X["a"] + X["b"] * X["c"] / 2, request.param, labels=False)
    estimator = MLPClassifier(8, alpha=1, learning_rate_init=0.05, tol=1e-2, random_state=0).fit(X, y)
    return xk.Model(estimator, X)


@pytest.fixture(scope="module", params=WRAPPERS)
def model(request, twin):
    return xk.Model(request.param(twin.estimator), twin.reference)


@pytest.fixture
def X(twin):
    return twin.reference[:8]


def test_predictions(model, twin):
    assert model.predict_proba(twin.reference) == pytest.approx(twin.estimator.predict_proba(twin.reference), abs=1e-5)
    assert (model.predict(twin.reference) == twin.estimator.predict(twin.reference)).all()


@pytest.mark.parametrize("refine", [True, False])
def test_pertcf(model, twin, X, refine):
    pertcf = xk.PertCF(model)
    results = pertcf.explain_many(X, refine=refine)
    assert twin.estimator.predict(results.rows).tolist() == [result.target for result in results]
    assert all(result.target != result.predicted for result in results)
    assert pertcf.explain(X.iloc[3], refine=refine).row.equals(results[3].row)
    expected = xk.PertCF(twin).explain_many(X, refine=refine).to_frame()["distance"]
    assert results.to_frame()["distance"].mean() == pytest.approx(expected.mean(), rel=0.05)


def test_necessity_and_sufficiency(model, twin, X):
    ours, expected = xk.necessity_sufficiency(model, X), xk.necessity_sufficiency(twin, X)
    pd.testing.assert_frame_equal(ours.necessity, expected.necessity, atol=0.01)
    pd.testing.assert_frame_equal(ours.sufficiency, expected.sufficiency, atol=0.02)


@pytest.mark.parametrize("method", ["lime_attributions", "shap_attributions"])
def test_attributions(model, twin, X, method):
    ours, expected = (getattr(xk, method)(each, X) for each in (model, twin))
    pd.testing.assert_frame_equal(ours.values, expected.values, atol=1e-4)
    assert xk.disagreement(ours, expected).score < 0.01


def test_robustness(model, twin, X):
    ours, expected = (
        xk.robustness(xk.necessity_sufficiency(each, X), {"SHAP": xk.shap_attributions(each, X)}, top_k=2).to_frame()
        for each in (model, twin)
    )
    pd.testing.assert_frame_equal(ours, expected, atol=0.02)


def test_a_function_that_gives_only_labels(twin, X):
    names = np.array(["low", "mid", "top"])
    model = xk.Model(lambda rows: names[twin.estimator.predict(rows)], twin.reference)
    rows = xk.PertCF(model).explain_many(X, target="low").rows
    assert twin.estimator.predict(rows).tolist() == [0] * len(X)
    ours, expected = xk.necessity_sufficiency(model, X), xk.necessity_sufficiency(twin, X)
    pd.testing.assert_frame_equal(ours.necessity, expected.necessity)


@pytest.mark.frameworks
@pytest.mark.parametrize("wrap", [torch_network, lambda twin: keras_network(twin, False)])
def test_a_logit_between_0_and_1_is_no_probability(wrap):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 3)), columns=list("abc"))
    twin = MLPClassifier((6,), solver="lbfgs", alpha=20, random_state=0).fit(X, X.a > 0)
    chance = twin.predict_proba(X)[:, 1]
    model = xk.Model(wrap(twin), X[(chance > 0.52) & (chance < 0.7)])
    np.testing.assert_allclose(model.predict_proba(X)[:, 1], chance, atol=1e-5)


@pytest.mark.frameworks
@pytest.mark.parametrize("last", ["softmax in half precision", "sigmoid per class", "log-sigmoid", "compiled logit"])
def test_a_networks_last_step_is_taken_for_what_it_is(last):
    import torch
    from torch import nn

    X = pd.DataFrame({"a": np.linspace(0, 1, 40) if "logit" in last else np.linspace(-6, 6, 40)})
    one, two = nn.Linear(1, 1, bias=False), nn.Linear(1, 2, bias=False)
    one.weight.data, two.weight.data = torch.tensor([[1.0]]), torch.tensor([[-1.0], [1.0]])
    network, slope = {
        "softmax in half precision": lambda: (nn.Sequential(two, nn.Softmax(dim=1)).bfloat16(), 2),
        "sigmoid per class": lambda: (nn.Sequential(two, nn.Threshold(-3, -9), nn.Sigmoid()), 1),
        "log-sigmoid": lambda: (nn.Sequential(one, nn.LogSigmoid()), 1),
        "compiled logit": lambda: (torch.compile(nn.Sequential(one, nn.Flatten(0)), backend="eager"), 1),
    }[last]()
    np.testing.assert_allclose(xk.Model(network, X).predict_proba(X)[:, 1], expit(slope * X["a"]), atol=0.05)


@pytest.mark.frameworks
@pytest.mark.parametrize("how", ["in place", "in part"])
def test_a_network_that_is_compiled_as_one_graph(how):
    import torch

    X, layer = pd.DataFrame({"a": np.linspace(0, 1, 9)}), torch.nn.Linear(1, 1, bias=False)
    layer.weight.data = torch.ones(1, 1)
    network = torch.nn.Sequential(layer)
    if how == "in place":
        network.compile(fullgraph=True, backend="eager")
    else:
        network = torch.nn.Sequential(torch.compile(network, fullgraph=True, backend="eager"))
    np.testing.assert_allclose(xk.Model(network, X).predict_proba(X)[:, 1], expit(X["a"]), atol=1e-6)


@pytest.mark.frameworks
def test_a_network_with_two_heads_or_unclear_outputs_is_refused():
    import keras

    X, given = pd.DataFrame({"a": [0.1, 0.4, 0.3]}), keras.Input((1,))
    with pytest.raises(TypeError, match="gives 2 outputs"):
        xk.Model(keras.Model(given, [keras.layers.Dense(1, "sigmoid")(given) for _ in range(2)]), X)
    with pytest.raises(ValueError, match="may be logits or a sigmoid per class"):
        xk.Model(keras.Model(given, keras.layers.Concatenate()([given, given])), X)


@pytest.mark.frameworks
@pytest.mark.parametrize("last", ["operation", "layer", "idle layer", "log-sigmoid", "logit"])
def test_the_last_step_of_a_functional_keras_model(last):
    import keras

    X, given = pd.DataFrame({"a": np.linspace(0, 1, 9)}), keras.Input((1,))
    output = keras.layers.Dense(1, "log_sigmoid" if last == "log-sigmoid" else None, kernel_initializer="ones")(given)
    if "layer" in last or last == "operation":
        output = (keras.ops.sigmoid if last == "operation" else keras.layers.Activation("sigmoid"))(output)
    network = keras.Model(given, keras.layers.Activation("linear")(output) if last == "idle layer" else output)
    np.testing.assert_allclose(xk.Model(network, X).predict_proba(X)[:, 1], expit(X["a"]), atol=1e-6)


@pytest.mark.frameworks
@pytest.mark.parametrize("end", ["squeeze", "sigmoid", "sigmoid_"])
def test_a_module_with_its_own_code_is_known_by_the_layer_that_it_returns(end):
    import torch

    class Scorer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.score, self.unused = torch.nn.Linear(1, 1, bias=False), torch.nn.Sigmoid()
            self.score.weight.data.fill_(1)

        def forward(self, rows):
            return getattr(self.score(rows), end)()

    X, network = pd.DataFrame({"a": np.linspace(0, 1, 9)}), Scorer()
    np.testing.assert_allclose(xk.Model(network, X).predict_proba(X)[:, 1], expit(X["a"]), atol=1e-6)
    assert not network.score._forward_hooks


@pytest.mark.frameworks
def test_a_clamp_that_no_reference_row_reaches_still_makes_a_probability():
    from torch import nn

    network, X = nn.Sequential(nn.Linear(1, 1, bias=False), nn.Hardtanh(0, 1)), pd.DataFrame({"a": [0.25, 0.75]})
    network[0].weight.data.fill_(1)
    assert xk.Model(network, X).predict_proba(X)[:, 1].tolist() == [0.25, 0.75]


@pytest.mark.frameworks
def test_a_cast_does_not_hide_a_log_sigmoid():
    from torch import nn

    class Scorer(nn.Sequential):
        def forward(self, rows):
            return super().forward(rows).double()

    X = pd.DataFrame({"a": np.linspace(-2, 2, 9)})
    np.testing.assert_allclose(xk.Model(Scorer(nn.LogSigmoid()), X).predict_proba(X)[:, 1], expit(X["a"]), atol=1e-6)


@pytest.mark.frameworks
@pytest.mark.parametrize("build", [torch_network, keras_network])
def test_further_training_of_a_network_is_noticed(twin, X, build):
    network = build(twin.estimator)
    model = xk.Model(network, twin.reference)
    xk.necessity_sufficiency(model, X)
    if build is torch_network:
        network[0].weight.data += 0.1
    else:
        network.set_weights([part + 0.1 for part in network.get_weights()])
    with pytest.raises(ValueError, match="Make a new Model"):
        xk.necessity_sufficiency(model, X)


@pytest.mark.frameworks
def test_a_noisy_network_with_an_unused_head_and_vmap_is_taken_and_can_be_copied(twin, X):
    import torch

    class Scorer(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.body = torch.nn.Sequential(torch.nn.Linear(4, 1), torch.nn.Sigmoid())
            self.unused = torch.nn.LazyLinear(3)

        def forward(self, rows):
            return torch.vmap(self.body)(torch.nn.functional.dropout(rows, 0.5))

    model = copy.deepcopy(xk.Model(Scorer(), twin.reference))
    assert len(model.rows(X)[2]) == len(X)
