"""The padding masks that MultiHeadAttention and Attention of com.microsoft share."""

import onnx_ir as ir

from workbench.graph.rewrites.attention import band, penalty, within
from workbench.graph.rewrites.rewrite import Declined, known
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import rank_of, shape_of, size_of


def masks(
    build: NodeBuilder, node: ir.Node, mask: ir.Value | None, queries: ir.Value, keys: ir.Value, dtype: ir.DataType
) -> list[ir.Value | None]:
    """What the padding mask and `unidirectional` add to the scores. `queries` and `keys` are positions."""
    found: list[ir.Value | None] = []
    if mask is not None:
        amount = node.attributes.get_float("mask_filter_value", -10000.0)
        found.append(penalty(build, _unpadded(build, node, mask, keys), dtype, amount))
    if node.attributes.get_int("unidirectional"):
        found.append(penalty(build, band(build, queries, keys), dtype))
    return found


def _unpadded(build: NodeBuilder, node: ir.Node, mask: ir.Value, keys: ir.Value) -> ir.Value:
    rank = known(rank_of(mask), "mask's rank")
    if rank in (2, 3):
        is_set = build.op("Greater", mask, build.constant(0, ir.DataType.INT32))
        return build.unsqueeze(is_set, 1, 2) if rank == 2 else build.unsqueeze(is_set, 1)
    shape, source = shape_of(mask), node.inputs[0]
    if rank == 1 and shape and source and source.shape:
        if shape[0] == source.shape[0]:
            return within(build, keys, mask)
        batch = size_of(source, 0)
        if batch and shape[0] == 2 * batch:
            ends, starts = build.slice(mask, 0, 0, batch), build.slice(mask, 0, batch, 2 * batch)
            return build.op("And", within(build, keys, ends), build.op("Not", within(build, keys, starts)))
    raise Declined(f"The rewrite does not reproduce a mask of the shape {shape}.")
