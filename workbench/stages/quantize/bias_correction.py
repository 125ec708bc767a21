"""Take the mean error of a product's rounded weights out of its bias.

It is the same on every sample, so it adds up from layer to layer where the rest averages out.
"""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.transforms.values import operand
from workbench.samples.sample import Array
from workbench.stages.quantize.layers import weight_axis

Means = Mapping[str, Array]
"""For each product by name, the mean of each input channel over the samples."""

_INT32 = np.iinfo(np.int32)


def is_correctable(node: ir.Node) -> bool:
    weight, bias = (getattr(operand(node, index), "const_value", None) for index in (1, 2))
    if node.op_type not in ("Conv", "Gemm") or weight is None or bias is None:
        return False
    attributes = node.attributes
    is_plain = not attributes.get_int("transA", 0) and all(attributes.get_float(k, 1.0) == 1 for k in ("alpha", "beta"))
    return is_plain and bias.shape.numpy() == (weight.shape[weight_axis(node) or 0],)


def input_channels(node: ir.Node) -> int:
    """Of a correctable one."""
    weight = node.inputs[1]
    assert weight and weight.const_value is not None
    return weight.const_value.shape.numpy()[1 - (weight_axis(node) or 0)] * node.attributes.get_int("group", 1)


def mean_error(node: ir.Node, weight_error: Array, means: Array) -> Array:
    """Of each output channel. A convolution's padding is ignored."""
    rows = np.moveaxis(weight_error, weight_axis(node) or 0, 0)
    groups = node.attributes.get_int("group", 1)
    grouped = rows.reshape(groups, len(rows) // groups, rows.shape[1], -1).sum(-1)
    error: Array = np.einsum("goi,gi->go", grouped, means.reshape(groups, -1)).ravel()
    return error


def correct_biases(quantized: ir.Model, source: ir.Model, means: Means) -> None:
    originals = {node.name: node for node in source.graph}
    for node in quantized.graph:
        name = node.name or ""
        if name not in means:
            continue
        weight, bias = _dequantizer(node, 1), _dequantizer(node, 2)
        stored = operand(bias, 0) if bias else None
        if weight and bias and stored:
            original = originals[name]
            axis = weight_axis(original) or 0
            steps = np.moveaxis(_constant(weight, 0), axis, -1)  # symmetric, so there is no zero point
            rounded = np.moveaxis(steps * _constant(weight, 1), -1, axis)
            error = mean_error(original, rounded - _constant(original, 1), means[name])
            corrected = _constant(bias, 0) - np.round(error.astype(np.float64) / _constant(bias, 1))
            stored.const_value = ir.tensor(corrected.clip(_INT32.min, _INT32.max).astype(np.int32), name=stored.name)


def _dequantizer(node: ir.Node, index: int) -> ir.Node | None:
    value = operand(node, index)
    producer = value.producer() if value else None
    return producer if producer and producer.op_type == "DequantizeLinear" else None


def _constant(node: ir.Node, index: int) -> Array:
    value = node.inputs[index]
    assert value and value.const_value is not None
    return in_memory(value.const_value).numpy()
