"""Linear classifiers and ReLU networks: affine layers, the first of them folded into the raw features."""

from typing import Any

import numpy as np

from xaikit.arrays import FloatArray
from xaikit.predictors import is_instance
from xaikit.structure.forms import Linear, Network
from xaikit.structure.inputs import Inputs
from xaikit.structure.preprocessing import Unreadable

Layers = list[tuple[FloatArray, FloatArray]]


def read_layers(classifier: Any) -> Layers | None:
    """The weights (inputs x outputs) and bias of each layer, with a ReLU between two; None for another family."""
    if is_instance(classifier, "sklearn.neural_network", "MLPClassifier"):
        if classifier.activation != "relu":
            raise Unreadable
        return list(zip(classifier.coefs_, classifier.intercepts_, strict=True))
    if is_instance(classifier, "torch", "nn.Sequential"):
        return _torch_layers(classifier)
    if type(classifier).__module__.startswith("sklearn") and hasattr(classifier, "coef_"):
        weights = classifier.coef_
        weights = np.atleast_2d(weights.toarray() if hasattr(weights, "toarray") else weights).T
        if hasattr(classifier, "support_") and weights.shape[1] > 1:  # an SVC's classes vote in pairs
            raise Unreadable
        return [(weights, np.broadcast_to(classifier.intercept_, weights.shape[1]))]
    return None


def _torch_layers(network: Any) -> Layers:
    import torch
    from torch import nn

    def flat(module: Any) -> list[Any]:
        return [part for child in module for part in flat(child)] if type(module) is nn.Sequential else [module]

    def array(tensor: Any, default: float = 0.0) -> Any:
        if tensor is None:
            return np.float32(default)
        if tensor.dtype not in (torch.float32, torch.float64):  # rounds too coarsely for any proof
            raise Unreadable
        return tensor.detach().cpu().numpy()

    def may_have_own_rule(part: Any) -> bool:
        # Pruning and weight norms use hooks too, but only to renew the weights.
        before = [hook for hook in part._forward_pre_hooks.values() if not type(hook).__module__.startswith("torch.nn")]
        return bool(before or part._forward_hooks or "forward" in vars(part))

    if any(map(may_have_own_rule, network.modules())):
        raise Unreadable
    parts = [part for part in flat(network) if type(part) not in (nn.Dropout, nn.Identity, nn.Flatten)]
    if parts and type(parts[-1]) in (nn.Sigmoid, nn.Softmax, nn.LogSoftmax):
        parts.pop()
    layers: Layers = []
    after_relu = False
    for part in parts:
        if type(part) is nn.ReLU and layers:
            after_relu = True
            continue
        if type(part) is nn.Linear:
            weights, bias = array(part.weight).T, array(part.bias) + np.zeros(part.out_features, np.float32)
        elif type(part) is nn.BatchNorm1d and part.running_var is not None:
            scale = array(part.weight, 1) / np.sqrt(array(part.running_var) + part.eps)
            weights, bias = np.diag(scale), array(part.bias) - scale * array(part.running_mean)
        else:
            raise Unreadable
        if layers and not after_relu:  # two affine maps in a row are one
            earlier_weights, earlier_bias = layers.pop()
            weights, bias = earlier_weights @ weights, earlier_bias @ weights + bias
        layers.append((weights, bias))
        after_relu = False
    if after_relu or not layers:
        raise Unreadable
    return layers


def fold(layers: Layers, inputs: Inputs) -> Linear | Network:
    layers = [(np.array(weights, dtype=float, order="C"), np.array(bias, dtype=float)) for weights, bias in layers]
    weights, bias = layers[-1]
    if len(bias) == 1:  # one output is the second class's lead over the first
        layers[-1] = np.hstack([np.zeros_like(weights), weights]), np.array([0, bias[0]])
    weights, bias = layers[0]
    bias = bias + inputs.at_anchor[inputs.owner < 0] @ weights[inputs.owner < 0]
    slopes, missing = np.zeros((2, len(inputs.values), len(bias)))
    tables = {}
    for j, values in enumerate(inputs.values):
        own, probes = inputs.owned_by(j), inputs.probes[j]
        at_zero = np.zeros(len(own))
        if j in inputs.listed:
            parts = (table @ weights[columns] for columns, table in probes.blocks(own))
            tables[j] = sum(parts, np.zeros((len(values), len(bias))))
        else:
            slope, at_zero = _line(values, probes.table(own), 1e-5 if inputs.single else 1e-10)
            slopes[j] = slope @ weights[own]
            bias += at_zero @ weights[own]
        missing[j] = (inputs.missing[j, own] - at_zero) @ weights[own]
    first = Linear(bias, slopes, missing, tables)
    return Network(first, tuple(layers[1:])) if len(layers) > 1 else first


def _line(values: FloatArray, columns: FloatArray, tolerance: float) -> tuple[FloatArray, FloatArray]:
    """The slope and intercept of each column against `values`, which must be a straight line."""
    slope = (columns[-1] - columns[0]) / ((values[-1] - values[0]) or 1)
    middle = len(values) // 2
    at_zero = columns[middle] - slope * values[middle]
    along = np.outer(values, slope)
    if not (np.abs(along + at_zero - columns) <= tolerance * (np.abs(along) + np.abs(at_zero) + 1)).all():
        raise Unreadable
    return slope, at_zero
