"""A Cast to float32 from int16, which QNN refuses, or from uint8, where it silently gives only 0 and 1."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, operand

_NARROW = (ir.DataType.UINT8, ir.DataType.INT16)
_KEEP_THE_TYPE = (
    *("Transpose", "Reshape", "Squeeze", "Unsqueeze", "Flatten", "Slice", "Split", "Gather", "Concat"),
    *("Identity", "Expand", "Tile", "Pad", "Resize", "MaxPool", "Clip", "BitShift", "BitwiseAnd"),
)


def _is_narrow(value: ir.Value | None) -> bool:
    """Where no type is recorded, looking upstream avoids inferring the whole model."""
    while value is not None and dtype_of(value) is None:
        node = value.producer()
        if node is None:
            return False
        if node.op_type not in _KEEP_THE_TYPE:
            return node.attributes.get_int("to") in _NARROW or node.op_type.endswith("QuantizeLinear")
        value = operand(node, 0)
    return value is not None and dtype_of(value) in _NARROW


def _applies(node: ir.Node) -> bool:
    source = operand(node, 0)
    is_computed = source is not None and not source.is_initializer()
    return node.attributes.get_int("to") == ir.DataType.FLOAT and is_computed and _is_narrow(source)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source = required(node, 0)
    if dtype_of(source) not in _NARROW:
        raise Needless
    return [build.op("Cast", build.op("Cast", source, to=ir.DataType.INT32), to=ir.DataType.FLOAT)]


REWRITE = Rewrite("Cast from a narrow integer routed through int32", {("", "Cast")}, _build, _applies)
