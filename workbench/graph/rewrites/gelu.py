"""BiasGelu, FastGelu and QuickGelu."""

import math

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Outputs, Rewrite, float_type, required, understand
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, operand


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    understand(node, inputs=range(2), attributes=("alpha",))
    dtype = float_type(node)
    x = build.add(required(node, 0), operand(node, 1))

    def times(value: ir.Value, factor: float) -> ir.Value:
        return build.op("Mul", value, build.constant(factor, dtype))

    if node.op_type == "QuickGelu":
        return [build.op("Mul", x, build.op("Sigmoid", times(x, node.attributes.get_float("alpha", 1.702))))]
    one = build.constant(1, dtype)
    if node.op_type == "BiasGelu":
        # Compilers recognise Gelu by this exact pattern, and some take Erf nowhere else.
        curve = build.op("Erf", build.op("Div", x, build.constant(math.sqrt(2), dtype)))
    else:
        # The curve is flat beyond ±10, and the cube of much more would overflow half precision.
        near = build.op("Clip", x, build.constant(-10, dtype), build.constant(10, dtype))
        cubic = build.op("Mul", near, build.add(times(build.op("Mul", near, near), 0.044715), one))
        curve = build.op("Tanh", times(cubic, math.sqrt(2 / math.pi)))
    return [build.op("Mul", times(x, 0.5), build.add(curve, one))]


REWRITE = Rewrite(
    "{op} rewritten as plain arithmetic",
    {(MICROSOFT, "BiasGelu"), (MICROSOFT, "FastGelu"), (MICROSOFT, "QuickGelu")},
    _build,
)
