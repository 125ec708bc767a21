"""A MatMul in which all heads share one matrix, as in multi-query attention.

Qualcomm's compiler takes it, but with a batch the result can be wrong.
"""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required, takes_a_batch
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import operand, rank_of, size_of


def _sharing_heads(left: ir.Value, right: ir.Value) -> int:
    is_batched = rank_of(left) == rank_of(right) == 4 and (size_of(right, 0) or 0) > 1
    if is_batched and size_of(right, 1) == 1:
        return size_of(left, 1) or 1
    return 1


def _applies(node: ir.Node) -> bool:
    left, right = operand(node, 0), operand(node, 1)
    if left is None or right is None:
        return False
    return takes_a_batch(node) if rank_of(right) is None else _sharing_heads(left, right) > 1


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    left, right = required(node, 0), required(node, 1)
    heads = _sharing_heads(left, right)
    if heads == 1:
        raise Needless
    return [build.op("MatMul", left, build.op("Concat", *[right] * heads, axis=1))]


REWRITE = Rewrite(
    "MatMul given a matrix for each head, which the NPU needs to compute it right", {("", "MatMul")}, _build, _applies
)
