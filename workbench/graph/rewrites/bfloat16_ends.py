"""The Casts at a bfloat16 input or output."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Outputs, standard_rewrite
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.on_cpu import Kept, keep_on_cpu
from workbench.graph.transforms.retyping import touches

_AT_THE_END = Kept("exact", "The NPU has no bfloat16, so the CPU converts the model's inputs and outputs.")


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    keep_on_cpu([node], _AT_THE_END)
    return None


REWRITE = standard_rewrite(
    "Cast of a bfloat16 input or output kept on the CPU",
    ["Cast"],
    _build,
    lambda node: touches(node, ir.DataType.BFLOAT16),
)
