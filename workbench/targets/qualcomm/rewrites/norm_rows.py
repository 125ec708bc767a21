"""An RMS norm over a batch, or over heads.

Qualcomm's compiler takes it, but for many sizes its result is wrong unless all rows lie along one axis.
"""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Outputs, Rewrite, float_type, known, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, is_used, operand, rank_of, shape_of, width_of


def _applies(node: ir.Node) -> bool:
    source, weight = operand(node, 0), operand(node, 1)
    if source is None or weight is None or rank_of(weight) != 1 or any(map(is_used, node.outputs[1:])):
        return False
    shape = shape_of(source) or node.outputs[0].shape
    is_last_axis = node.attributes.get_int("axis", -1) in (-1, len(shape or ()) - 1)
    return is_last_axis and (shape is None or any(size != 1 for size in shape[:-2]))


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, weight = required(node, 0), required(node, 1)
    width = known(width_of(source) or width_of(weight), "width")
    rows = build.reshape(source, 1, -1, width)
    rows.dtype, rows.shape = dtype_of(source) or float_type(node), ir.Shape([1, None, width])
    settings = {name: attribute.value for name, attribute in node.attributes.items()} | {"axis": -1}
    return [build.op("Reshape", build.op(node.op_type, rows, weight, **settings), build.op("Shape", source))]


REWRITE = Rewrite(
    "RMS norm given its rows along one axis, which the NPU needs to compute it right",
    {("", "RMSNormalization"), ("", "SimplifiedLayerNormalization")},
    _build,
    _applies,
)
