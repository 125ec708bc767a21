"""Arithmetic with one matrix for the whole batch, as position embeddings are added.

Qualcomm's compiler takes it, but when a LayerNormalization follows, the result is wrong for most sizes.
"""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required, takes_a_batch
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import shape_of


def _sizes(node: ir.Node) -> tuple[int, ...] | None:
    """Batch, rows and width, if one operand has all three and the other lacks the batch."""
    shapes = [shape_of(value) for value in node.inputs if value]
    fixed = [shape.numpy() for shape in shapes if shape is not None and shape.is_static()]
    if len(fixed) != 2:
        return None
    for full, shared in (fixed, fixed[::-1]):
        if len(full) == 3 and min(full) > 1 and shared in (full[1:], (1, *full[1:])):
            return full
    return None


def _applies(node: ir.Node) -> bool:
    if any(shape_of(value) is None for value in node.inputs if value):
        return takes_a_batch(node)
    return _sizes(node) is not None


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    if (sizes := _sizes(node)) is None:
        raise Needless
    terms = (build.reshape(required(node, index), -1, sizes[1] * sizes[2]) for index in range(2))
    return [build.reshape(build.op(node.op_type, *terms), *sizes)]


REWRITE = Rewrite(
    "{op} across a batch given each item as one row, which the NPU needs to compute it right",
    {("", op_type) for op_type in ("Add", "Mul", "Sub")},
    _build,
    _applies,
)
