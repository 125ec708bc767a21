"""A Concat of a slice that holds nothing, as exporters write a rotary embedding that turns the whole head."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import made_by, operand, size_of, small_constant

_OPEN_END = 2**31 - 1


def _may_be_empty(part: ir.Value | None, axis: int) -> bool:
    node = made_by(part, "Slice")
    if node is None:
        return False
    if (size := size_of(part, axis)) is not None:
        return size == 0
    end = small_constant(operand(node, 2))
    return part is not None and part.shape is None and end is not None and bool((end >= _OPEN_END).any())


def _applies(node: ir.Node) -> bool:
    axis = node.attributes.get_int("axis", 0)
    return len(node.inputs) > 1 and any(_may_be_empty(part, axis) for part in node.inputs)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    axis = node.attributes.get_int("axis", 0)
    parts = [part for part in node.inputs if part and size_of(part, axis) != 0] or [required(node, 0)]
    if len(parts) == len(node.inputs):
        raise Needless
    return [build.concat(parts, axis)]


REWRITE = Rewrite("Empty slice dropped from a Concat", {("", "Concat")}, _build, _applies)
