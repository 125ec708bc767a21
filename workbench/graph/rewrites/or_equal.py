"""LessOrEqual and GreaterOrEqual before opset 16, where ONNX gives them no shape and so the NPU takes nothing after."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.shapes import COMPARISONS, SHAPED_SINCE


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    if build.opset >= SHAPED_SINCE:
        raise Needless
    pair = required(node, 0), required(node, 1)
    return [build.op("Or", build.op(node.op_type.removesuffix("OrEqual"), *pair), build.op("Equal", *pair))]


REWRITE = Rewrite("{op} rewritten as two comparisons", {("", name) for name in COMPARISONS}, _build, needs_shapes=False)
