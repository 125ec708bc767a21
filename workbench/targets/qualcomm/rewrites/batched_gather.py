"""A Gather whose result has five axes, as recent exports look up the padding mask, and as PyTorch exports `unfold`.

Qualcomm's compiler takes it, but the result is wrong, or does not load or run, once the first axis is longer than 1.
"""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import made_by, operand, rank_of, size_of

_AXES = 5


def _applies(node: ir.Node) -> bool:
    table, result = operand(node, 0), node.outputs[0]
    if table is None:
        return False
    if result.shape is None:
        return made_by(table, "Flatten", "Pad") is not None
    return rank_of(result) == _AXES and size_of(result, 0) != 1 and (rank_of(required(node, 1)) or 0) > 1


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    shape = node.outputs[0].shape
    if shape is None or not shape.is_static() or 0 in shape.numpy():
        raise Needless
    rows = build.copy(node, [required(node, 0), build.reshape(required(node, 1), -1)])
    return [build.reshape(rows, *shape.numpy())]


REWRITE = Rewrite(
    "Gather given its indices along one axis, which the NPU needs to compute it right",
    {("", "Gather")},
    _build,
    _applies,
)
