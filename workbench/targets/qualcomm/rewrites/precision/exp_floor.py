"""Qualcomm's Exp, and the Softplus that uses it, give -131,008 in place of 0 for an input below -88."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Outputs, required, standard_rewrite, typed, with_scalar
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import made_by

FLOOR = -80
"""Its Exp is 2e-35, which is 0 in any format that an NPU has."""


def _may_be_lower(node: ir.Node) -> bool:
    source = required(node, 0)
    bounded = with_scalar(made_by(source, "Max"))
    return not (
        made_by(source, "Abs", "DequantizeLinear", "Relu", "Sigmoid", "Tanh") or (bounded and bounded[1] >= FLOOR)
    )


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source = required(node, 0)
    typed(source, FLOATS)
    return [build.copy(node, [build.apply("Max", source, FLOOR)])]


REWRITE = standard_rewrite(
    f"{{op}} given a floor of {FLOOR}, below which it goes wrong",
    ["Exp", "Softplus"],
    _build,
    _may_be_lower,
    oldest_opset=8,
)
