"""The QOperator format, whose integer operators the NPU takes only as float ones between QDQ pairs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.quantized.pairs import constant, dequantize, parameter
from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, Array, dtype_of, operand, rank_of

_SOFTMAX_ON_ONE_AXIS_SINCE = 13


def _real(build: NodeBuilder, node: ir.Node, index: int, axis: int = 1) -> ir.Value:
    """The operand at `index`, which its scale and zero point follow."""
    zero = parameter(node, index + 2) if operand(node, index + 2) else None
    return dequantize(build, required(node, index), parameter(node, index + 1), zero, axis)


def _result(build: NodeBuilder, node: ir.Node, real: ir.Value, scale: int, first_operand: int = 0) -> ir.Value:
    if operand(node, scale + 1):
        zero = parameter(node, scale + 1)
    elif dtype := dtype_of(required(node, first_operand)):
        zero = np.zeros((), dtype.numpy())
    else:
        raise Declined("Its data type is not known.")
    return build.op("QuantizeLinear", real, *(constant(build, p.reshape(())) for p in (parameter(node, scale), zero)))


def _attributes(node: ir.Node, *without: str) -> dict[str, Any]:
    return {name: attribute.value for name, attribute in node.attributes.items() if name not in without}


def _bias(build: NodeBuilder, node: ir.Node, index: int, factor: float = 1) -> list[ir.Value]:
    if (bias := operand(node, index)) is None:
        return []
    scale: Array = (parameter(node, 1).reshape(-1) * parameter(node, 4).reshape(-1) * factor).astype(np.float32)
    return [dequantize(build, bias, scale, np.zeros((), np.int32), axis=(rank_of(bias) or 1) - 1)]


def _convolution(build: NodeBuilder, node: ir.Node) -> ir.Value:
    operands = _real(build, node, 0), _real(build, node, 3, axis=0), *_bias(build, node, 8)
    return _result(build, node, build.op("Conv", *operands, **_attributes(node)), 6)


def _gemm(build: NodeBuilder, node: ir.Node) -> ir.Value:
    weights = _real(build, node, 3, axis=1 - node.attributes.get_int("transB", 0))
    bias = _bias(build, node, 6, node.attributes.get_float("alpha", 1.0))
    product = build.op("Gemm", _real(build, node, 0), weights, *bias, **_attributes(node))
    return _result(build, node, product, 7) if operand(node, 7) else product


def _binary(build: NodeBuilder, node: ir.Node) -> ir.Value:
    if parameter(node, 1).size > 1 or parameter(node, 4).ndim > 1:
        raise Declined("It has a scale for each row.")
    operands = _real(build, node, 0), _real(build, node, 3, axis=(rank_of(required(node, 3)) or 0) - 1)
    return _result(build, node, build.op(node.op_type.removeprefix("QLinear"), *operands), 6)


def _unary(build: NodeBuilder, node: ir.Node) -> ir.Value:
    if node.attributes.get_int("channels_last", 0):
        raise Declined("Its channels come last, as in a model that was optimised for one CPU.")
    attributes = _attributes(node, "channels_last")
    return _result(build, node, build.op(node.op_type.removeprefix("QLinear"), _real(build, node, 0), **attributes), 3)


def _softmax(build: NodeBuilder, node: ir.Node) -> ir.Value:
    axis, rank = node.attributes.get_int("axis", -1), rank_of(required(node, 0))
    opsets = build.opset, node.attributes.get_int("opset", build.opset)
    if len({opset < _SOFTMAX_ON_ONE_AXIS_SINCE for opset in opsets}) > 1 and axis not in (-1, (rank or 0) - 1):
        raise Declined("It follows the Softmax of another opset than the model's.")
    return _result(build, node, build.op("Softmax", _real(build, node, 0), axis=axis), 3)


def _concat(build: NodeBuilder, node: ir.Node) -> ir.Value:
    parts = [_real(build, node, index) for index in range(2, len(node.inputs), 3)]
    return _result(build, node, build.op("Concat", *parts, **_attributes(node)), 0, first_operand=2)


def _where(build: NodeBuilder, node: ir.Node) -> ir.Value:
    chosen = build.op("Where", required(node, 0), _real(build, node, 1), _real(build, node, 4))
    return _result(build, node, chosen, 7, first_operand=1)


_FORMS: dict[tuple[str, str], Callable[[NodeBuilder, ir.Node], ir.Value]] = {
    ("", "QLinearConv"): _convolution,
    ("", "QLinearMatMul"): _binary,
    (MICROSOFT, "QGemm"): _gemm,
    (MICROSOFT, "QLinearAdd"): _binary,
    (MICROSOFT, "QLinearMul"): _binary,
    (MICROSOFT, "QLinearAveragePool"): _unary,
    (MICROSOFT, "QLinearGlobalAveragePool"): _unary,
    (MICROSOFT, "QLinearLeakyRelu"): _unary,
    (MICROSOFT, "QLinearSigmoid"): _unary,
    (MICROSOFT, "QLinearSoftmax"): _softmax,
    (MICROSOFT, "QLinearConcat"): _concat,
    (MICROSOFT, "QLinearWhere"): _where,
}


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    return [_FORMS[node.domain, node.op_type](build, node)]


REWRITE = Rewrite("{op} rewritten in the QDQ format", _FORMS.keys(), _build)
