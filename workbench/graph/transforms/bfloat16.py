"""bfloat16, which neither the NPUs' providers nor the CPU's kernels take. float32 holds each of its values."""

import onnx_ir as ir

from workbench.graph.transforms.functions import inline_functions
from workbench.graph.transforms.retyping import mentions, to_float32, touches
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.values import stored_tensor

WIDENED = "bfloat16 converted to float32"

_BFLOAT16 = ir.DataType.BFLOAT16


def widen_bfloat16(model: ir.Model) -> int:
    """Compute in float32, with the same signature. Returns how many nodes that changed."""
    if not mentions(model, _BFLOAT16):
        return 0
    inline_functions(model)
    infer_shapes(model)
    ends = (*model.graph.inputs, *model.graph.outputs)
    if any(value.dtype == _BFLOAT16 and not isinstance(value.type, ir.TensorType) for value in ends):
        return 0  # no Cast takes a sequence
    nodes = [node for node in model.graph.all_nodes() if node.op_type not in ("BitCast", "Constant")]
    count = sum(touches(node, _BFLOAT16) and not _is_at_the_boundary(node) for node in nodes)
    if count:
        to_float32(model, _BFLOAT16, nodes)
    return count


def _is_at_the_boundary(node: ir.Node) -> bool:
    """A Cast between float32 and a weight, an input or an output, as an earlier conversion leaves them."""
    source, result = node.inputs[0] if node.inputs else None, node.outputs[0]
    if node.op_type != "Cast" or source is None:
        return False
    if result.dtype == ir.DataType.FLOAT:
        return source.producer() is None or stored_tensor(source) is not None
    return source.dtype == ir.DataType.FLOAT and not result.uses()
