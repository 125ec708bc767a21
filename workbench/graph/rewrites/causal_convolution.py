"""CausalConvWithState without a state."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite, known, require_no_cache, required, understand
from workbench.graph.transforms.attention_operators import CAUSAL_CONVOLUTIONS
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import operand, size_of


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    require_no_cache(node)
    understand(node, inputs=range(3), attributes=("activation", "dilation", "ndim", "state_window"))
    activation = node.attributes.get_string("activation", "none")
    if node.attributes.get_int("ndim", 1) != 1 or activation not in ("none", "silu", "swish"):
        raise Declined("The rewrite reproduces one spatial axis only, and no activation but SiLU.")
    weight, dilation = required(node, 1), node.attributes.get_int("dilation", 1)
    result = build.op(
        "Conv",
        *(value for value in (required(node, 0), weight, operand(node, 2)) if value),
        group=known(size_of(weight, 0), "number of channels"),
        dilations=[dilation],
        pads=[(known(size_of(weight, -1), "kernel's size") - 1) * dilation, 0],
    )
    return [result if activation == "none" else build.op("Mul", result, build.op("Sigmoid", result))]


REWRITE = Rewrite("CausalConvWithState rewritten as Conv", CAUSAL_CONVOLUTIONS, _build)
