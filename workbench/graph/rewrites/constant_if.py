"""An If whose condition follows from constants and fixed shapes."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.shapes import branch_taken
from workbench.graph.transforms.surgery import inline_branch


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    if (taken := branch_taken(node)) is None:
        raise Declined("Its condition is not known before the model runs.")
    inline_branch(build.context.model, node, taken, build.context.names)
    return None


REWRITE = Rewrite("If replaced by the branch that it always takes", {("", "If")}, _build, comes_first=True)
