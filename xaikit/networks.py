"""PyTorch and Keras networks as functions from a table to probabilities."""

import sys
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from xaikit.arrays import FloatArray
from xaikit.checks import listing
from xaikit.predictors import Predict, is_instance, softmax

_ROUNDING = 0.02  # by which a softmax in half precision can miss a sum of 1


def network_probabilities(network: Any, reference: pd.DataFrame) -> Predict:
    """Its last step says what its outputs are. Where that is hidden, their values on the reference rows do."""
    outputs = partial(_outputs, network)
    if is_instance(network, "keras", "Model"):
        sample, last = outputs(reference), _keras_last_step(network)
    else:
        sample, last = _torch_last_step(network, reference)
    if last == "logsigmoid":
        return lambda X: _shares(np.exp(outputs(X)))
    if last == "linear" or not ((sample >= 0) & (sample <= 1)).all():
        return lambda X: softmax(outputs(X))
    if last != "sigmoid" and sample.shape[1] > 1 and not np.allclose(sample.sum(axis=1), 1, atol=_ROUNDING):
        raise ValueError(
            "The network's outputs lie between 0 and 1 but don't sum to 1, so they may be logits or a sigmoid per "
            "class. Pass a function that turns them into probabilities."
        )
    return lambda X: _shares(outputs(X))


def sampled_weights(network: Any) -> list[list[float]]:
    """Some values of each tensor. PyTorch's count of versions misses an update through `.data`."""
    if is_instance(network, "keras", "Model"):
        tensors = network.get_weights()
    else:
        import torch

        held = (t for t in (*network.parameters(), *network.buffers()) if not torch.nn.parameter.is_lazy(t))
        tensors = [t for t in held if t.layout == torch.strided and not t.is_quantized]
    return [flat[:: 1 + len(flat) // 100].tolist() for flat in (tensor.reshape(-1) for tensor in tensors)]


def _shares(outputs: FloatArray) -> FloatArray:
    if outputs.shape[1] == 1:
        return outputs
    outputs = outputs + np.finfo(float).tiny  # every sigmoid of a row may round to 0
    return outputs / outputs.sum(axis=1, keepdims=True)


def _keras_last_step(network: Any) -> str | None:
    """Such as "linear" or "sigmoid". A model with code of its own need not call its layers in their order."""
    if not is_instance(network, "keras", "Sequential", "Function"):
        return None
    last = getattr(network, "operations", network.layers)[-1]  # keras.ops.sigmoid is no layer
    name = getattr(getattr(last, "activation", None), "__name__", "").replace("_", "")
    passes_on = name == "linear" and not is_instance(last, "keras", "layers.Dense")
    return None if passes_on else name


def _torch_last_step(network: Any, reference: pd.DataFrame) -> tuple[FloatArray, str | None]:
    """The network's outputs, and the kind of the layer that they come from, wherever its code calls that."""
    from torch import compiler, nn

    last: dict[str, Any] = {}

    def note(layer: Any, _: Any, output: Any) -> None:
        # A linear layer's values prove nothing, as they may have passed a clamp that no row reached.
        values = None if type(layer) is nn.Linear else output.clone()
        last.update(kind=type(layer).__name__.lower(), output=output, state=_state(output), values=values)

    def compare(_network: Any, _: Any, output: Any) -> None:
        output = _only_head(output)
        same = last.get("state") is not None and last["state"] == _state(output)
        if not same and not _is_cast(last.get("values"), output):
            last.clear()

    with ExitStack() as hooks:
        if "torch._dynamo" in sys.modules:  # the compiler can't trace these hooks, and is slow to load if unused
            hooks.enter_context(compiler.set_stance("force_eager"))
        for layer in network.modules():
            if type(layer) in (nn.Linear, nn.Sigmoid, nn.LogSigmoid):
                hooks.enter_context(layer.register_forward_hook(note))
        hooks.enter_context(network.register_forward_hook(compare))
        return _outputs(network, reference), last.get("kind")


def _is_cast(values: Any, output: Any) -> bool:
    try:
        return values is not None and np.allclose(values.view_as(output).tolist(), output.tolist(), 1e-3, 1e-6)
    except RuntimeError:  # it has another size, or lived inside vmap
        return False


def _state(tensor: Any) -> tuple[int, int] | None:
    """The same for a live tensor and its views, until one of them is changed in place."""
    return None if tensor.is_inference() else (id(tensor if tensor._base is None else tensor._base), tensor._version)


def _outputs(network: Any, X: pd.DataFrame) -> FloatArray:
    # Keras first: on the PyTorch back end its models are Modules too, whose first parameter may be an integer seed.
    if is_instance(network, "keras", "Model"):
        output = _only_head(network.predict_on_batch(_numbers(X, np.float32)))
    else:
        output = _torch_outputs(network, X)
    return np.asarray(output, dtype=float).reshape(len(X), -1)


def _only_head(output: Any) -> Any:
    heads = list(output.values()) if isinstance(output, Mapping) else output
    if not isinstance(heads, list | tuple):
        return output
    if len(heads) != 1:
        raise TypeError(
            f"The network gives {len(heads)} outputs, and xaikit explains one. "
            "Pass a function that returns the probabilities of that one."
        )
    return heads[0]


def _torch_outputs(module: Any, X: pd.DataFrame) -> np.ndarray:
    import torch

    like = next(module.parameters(), torch.zeros(0))
    # Dropout and batch statistics would make answers random. The caller's modes are put back.
    modes = [(part, part.training) for part in module.modules()]
    module.eval()
    try:
        with torch.no_grad():
            rows = torch.tensor(_numbers(X, np.float64), dtype=like.dtype, device=like.device)
            return _only_head(module(rows)).double().cpu().numpy()
    finally:
        for part, training in modes:
            part.training = training


def _numbers(X: pd.DataFrame, dtype: Any) -> np.ndarray:
    try:
        return np.ascontiguousarray(X.to_numpy(dtype=dtype, na_value=np.nan))
    except TypeError, ValueError:
        text = X.select_dtypes(exclude=["number", "bool"]).columns
        raise ValueError(
            f"A network takes numbers, but the columns {listing(text)} are not. Pass a function that encodes them."
        ) from None
