"""The axes of a cache tensor: which one grows, and the sizes that the exporter left open."""

import math

import onnx_ir as ir

from workbench.graph.kv_cache.flow import FUSED, carried
from workbench.graph.transforms.values import made_by, operand, operator, rank_of, size_of, width_of


def length_axis(tensor: ir.Value) -> int:
    """The axis that counts tokens. The tensor's shape must be recorded."""
    assert tensor.shape is not None
    rank = len(tensor.shape)
    for node in tensor.consumers():
        if node.op_type == "Concat" and tensor.is_graph_input():
            return node.attributes.get_int("axis", 0) % rank
    if _fused_neighbour(tensor):
        return rank - 2
    open_axes = [axis for axis in range(rank) if size_of(tensor, axis) is None]
    named = [axis for axis in open_axes if any(word in str(tensor.shape[axis]).lower() for word in ("past", "seq"))]
    return (named or open_axes[1:] or [rank - 2])[-1]


def known_sizes(tensor: ir.Value) -> list[int | None]:
    """Each axis's size, where the shape or the attention that uses the tensor gives it."""
    assert tensor.shape is not None
    sizes = [size_of(tensor, axis) for axis in range(len(tensor.shape))]
    attention = _fused_neighbour(tensor) if len(sizes) >= 4 else None
    if attention is not None:
        heads = attention.attributes.get_int("kv_num_heads") or attention.attributes.get_int("num_heads")
        sizes[-3], sizes[-1] = sizes[-3] or heads, sizes[-1] or head_size(attention)
    concatenated = [value for node in tensor.consumers() if node.op_type == "Concat" for value in node.inputs]
    for other in concatenated:
        for axis in range(1, len(sizes)):
            if sizes[axis] is None and axis != length_axis(tensor):
                sizes[axis] = size_of(other, axis)
    return sizes


def head_size(attention: ir.Node) -> int | None:
    heads = attention.attributes.get_int("num_heads") or attention.attributes.get_int("q_num_heads")
    query = operand(attention, 0)
    if query is not None and rank_of(query) == 4:
        return width_of(query)
    if not FUSED[operator(attention)].keys_and_values:
        query, heads = operand(attention, 1), 3 * (heads or 0)
    elif operand(attention, 1) is None:
        heads = (heads or 0) + 2 * attention.attributes.get_int("kv_num_heads", 0)
    width = width_of(query)
    return width // heads if width and heads else None


def bytes_per_token(tensor: ir.Value) -> int | None:
    if tensor.shape is None or len(tensor.shape) < 3 or tensor.dtype is None:
        return None
    sizes = known_sizes(tensor)
    del sizes[length_axis(tensor)]
    # What is still open can only be the batch. Where nothing is, the batch leads, after the axis that stacks K and V.
    batch = sizes.index(None) if None in sizes else max(len(sizes) - 3, 0)
    per_token = [size or 0 for axis, size in enumerate(sizes) if axis != batch]
    return math.prod(per_token) * tensor.dtype.bitwidth // 8 or None


def _fused_neighbour(tensor: ir.Value) -> ir.Node | None:
    converted = [value for value in carried(tensor) if value is tensor or made_by(value, "Cast")]
    nodes = [tensor.producer(), *(node for value in converted for node in value.consumers())]
    return next((node for node in nodes if node and operator(node) in FUSED), None)
