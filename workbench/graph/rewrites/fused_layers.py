"""The layers that ONNX Runtime's optimiser fuses for the CPU, as their parts."""

from collections.abc import Sequence

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Declined, Needless, Outputs, Rewrite, float_type, required, understand
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, operand, rank_of

_CONV_SETTINGS = ("auto_pad", "dilations", "group", "kernel_shape", "pads", "strides")
_GEMM_SETTINGS = ("alpha", "beta", "transA", "transB")
_GEMM_PARAMETERS = ("activation_alpha", "activation_beta", "activation_gamma")
_PLAIN = ("Relu", "Sigmoid", "Tanh", "Softplus", "Softsign")
_PARAMETERS = {
    "Elu": ("alpha",),
    "HardSigmoid": ("alpha", "beta"),
    "LeakyRelu": ("alpha",),
    "Selu": ("alpha", "gamma"),
    "ThresholdedRelu": ("alpha",),
}
_BOUNDS_AS_INPUTS = 11


def _activated(build: NodeBuilder, node: ir.Node, value: ir.Value, parameters: Sequence[float]) -> ir.Value:
    name = node.attributes.get_string("activation", "")
    if not name:
        return value
    if name in _PLAIN:
        return build.op(name, value)
    if name in _PARAMETERS:
        return build.op(name, value, **dict(zip(_PARAMETERS[name], parameters, strict=False)))
    if name == "HardSwish":
        return build.op("Mul", value, build.op("HardSigmoid", value, alpha=1 / 6, beta=0.5))
    if name == "Clip" and len(parameters) == 2:
        if build.opset < _BOUNDS_AS_INPUTS:
            return build.op("Clip", value, min=parameters[0], max=parameters[1])
        return build.op("Clip", value, *(build.constant(bound, float_type(node)) for bound in parameters))
    raise Declined(f"The rewrite does not reproduce its activation {name}.")


def _layer(build: NodeBuilder, node: ir.Node, op_type: str, settings: Sequence[str]) -> ir.Value:
    given = {name: node.attributes[name].value for name in settings if name in node.attributes}
    return build.op(op_type, *(value for value in node.inputs[:3] if value), **given)


def _conv(build: NodeBuilder, node: ir.Node) -> Outputs:
    understand(node, inputs=range(4), attributes=(*_CONV_SETTINGS, "activation", "activation_params"))
    total = build.add(_layer(build, node, "Conv", _CONV_SETTINGS), operand(node, 3))
    return [_activated(build, node, total, node.attributes.get_floats("activation_params", ()))]


def _gemm(build: NodeBuilder, node: ir.Node) -> Outputs:
    understand(node, inputs=range(3), attributes=(*_GEMM_SETTINGS, "activation", *_GEMM_PARAMETERS))
    parameters = [node.attributes[name].as_float() for name in _GEMM_PARAMETERS if name in node.attributes]
    return [_activated(build, node, _layer(build, node, "Gemm", _GEMM_SETTINGS), parameters)]


def _factor(build: NodeBuilder, node: ir.Node, index: int) -> ir.Value:
    value = required(node, index)
    turns, rows_come_first = (node.attributes.get_int(name + "AB"[index]) for name in ("trans", "transBatch"))
    if not (turns or rows_come_first):
        return value
    if (rank := rank_of(value)) is None:
        raise Needless
    if rank < 2:
        return value
    *batch, rows, columns = [*range(1, rank - 1), 0, rank - 1] if rows_come_first else range(rank)
    return build.transpose(value, *batch, *((columns, rows) if turns else (rows, columns)))


def _matmul(build: NodeBuilder, node: ir.Node) -> Outputs:
    understand(node, inputs=range(2), attributes=("alpha", "transA", "transB", "transBatchA", "transBatchB"))
    left, right, alpha = _factor(build, node, 0), _factor(build, node, 1), node.attributes.get_float("alpha", 1.0)
    if alpha == 1:
        return [build.op("MatMul", left, right)]
    scale = build.constant(alpha, float_type(node))
    if abs(alpha) < 1:  # first, so that the product does not overflow half precision
        return [build.op("MatMul", build.op("Mul", left, scale), right)]
    return [build.op("Mul", build.op("MatMul", left, right), scale)]


_BUILDS = {"FusedConv": _conv, "FusedGemm": _gemm, "FusedMatMul": _matmul}

REWRITE = Rewrite(
    "{op} rewritten as its parts",
    {(MICROSOFT, op_type) for op_type in _BUILDS},
    lambda build, node: _BUILDS[node.op_type](build, node),
    oldest_opset=7,
    comes_first=True,
)
