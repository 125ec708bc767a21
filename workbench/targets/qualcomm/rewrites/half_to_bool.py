"""A Cast from half precision to boolean, as half-precision models turn their mask into a condition."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, operand

_HALF = ir.DataType.FLOAT16


def _may_be_half(value: ir.Value) -> bool:
    """Where no type is recorded, looking at the operands avoids inferring the whole model."""
    node = value.producer()
    if dtype_of(value) is not None or node is None:
        return dtype_of(value) == _HALF
    return node.attributes.get_int("to") == _HALF or any(dtype_of(term) == _HALF for term in node.inputs if term)


def _applies(node: ir.Node) -> bool:
    source = operand(node, 0)
    return node.attributes.get_int("to") == ir.DataType.BOOL and source is not None and _may_be_half(source)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source = required(node, 0)
    if dtype_of(source) != _HALF:
        raise Needless
    return [build.op("Not", build.op("Equal", source, build.constant(0, _HALF)))]


REWRITE = Rewrite("Cast from float16 to bool rewritten as a comparison", {("", "Cast")}, _build, _applies)
