"""GroupQueryAttention with its cache, as plain operators that join the new keys and values to the past ones.

The result goes by the attention mask and the position ids, and not by the operator's lengths. So it is still right
when a runtime fixes the shapes by padding: the past at the start of the cache, and the new tokens at the very end.
"""

from functools import partial

import onnx_ir as ir

from workbench.graph.rewrites.attention import attend, band, merge_heads, penalty
from workbench.graph.rewrites.group_query_attention import ATTRIBUTES, projections
from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite, known, required, typed, understand
from workbench.graph.rewrites.rotary_embedding import rotate
from workbench.graph.transforms.attention_operators import GROUP_QUERY_ATTENTION
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import operand, size_of

_PAST_KEY, _PAST_VALUE, _COS, _SIN, _POSITION_IDS, _SINK = 3, 4, 7, 8, 9, 11
_INT32 = ir.DataType.INT32


def cached_attention(mask: ir.Value, positions: ir.Value) -> Rewrite:
    """For one sequence. `mask` covers the past and the new tokens, and `positions` the new ones."""
    build = partial(_build, mask=mask, positions=positions)
    summary = "GroupQueryAttention rewritten as Concat, MatMul and Softmax"
    return Rewrite(summary, {GROUP_QUERY_ATTENTION}, build, needs_shapes=False)


def _build(build: NodeBuilder, node: ir.Node, *, mask: ir.Value, positions: ir.Value) -> Outputs:
    understand(node, inputs=(*range(_POSITION_IDS + 1), _SINK), attributes=(*ATTRIBUTES, "sliding_window_cache"))
    setting, pasts = node.attributes, (required(node, _PAST_KEY), required(node, _PAST_VALUE))
    if not setting.get_int("causal", 1):
        raise Declined("It is not causal.")
    dtype = typed(pasts[0], (ir.DataType.FLOAT, ir.DataType.FLOAT16))
    heads = known(setting.get_int("num_heads"), "number of heads")
    kv_heads = known(setting.get_int("kv_num_heads"), "number of key heads")
    size = known(size_of(pasts[0], 3), "head size")
    query, key, value = projections(build, node, heads, kv_heads)
    if setting.get_int("do_rotary"):
        query, key = (_rotated(build, node, part, positions, size) for part in (query, key))
    keys, values = build.concat([pasts[0], key], 2), build.concat([pasts[1], value], 2)
    sink = operand(node, _SINK)
    if sink is None and setting.get_int("smooth_softmax", 0) == 1:
        sink = build.constant([0], dtype)
    allowed = _allowed(build, mask, positions, setting.get_int("local_window_size", -1))
    attended, _ = attend(
        build,
        query,
        keys,
        values,
        dtype=dtype,
        heads=heads,
        kv_heads=kv_heads,
        scale=setting.get_float("scale") or size**-0.5,
        biases=[penalty(build, each, dtype) for each in allowed],
        softcap=setting.get_float("softcap", 0.0),
        sink=sink,
    )
    return [merge_heads(build, attended), keys, values]


def _rotated(build: NodeBuilder, node: ir.Node, heads: ir.Value, positions: ir.Value, size: int) -> ir.Value:
    cos, sin = (build.unsqueeze(build.op("Gather", required(node, slot), positions), 1) for slot in (_COS, _SIN))
    rotated = 2 * known(size_of(operand(node, _COS), -1), "rotary table's width")
    interleaved = bool(node.attributes.get_int("rotary_interleaved"))
    return rotate(build, heads, cos, sin, size=size, rotated=rotated, interleaved=interleaved)


def _allowed(build: NodeBuilder, mask: ir.Value, positions: ir.Value, window: int) -> list[ir.Value]:
    """The keys that are real, and those that a query may see. Intel's compiler fails on the two as one mask."""
    total, new = (build.slice(build.op("Shape", each), 0, 1, 2) for each in (mask, positions))
    slots, past = build.positions(mask, 1), build.op("Sub", total, new)
    is_real = build.unsqueeze(build.op("Greater", build.cast(mask, _INT32), build.constant(0, _INT32)), 1, 2)
    # By positions, since padding may lie between the past and the new tokens. Also, Intel's NPU plugin fails to
    # compile a decoder whose mask becomes a constant in fixed shapes.
    own = build.reshape(build.cast(positions, _INT32), -1)
    of_keys = build.concat([build.op("Slice", slots, build.constant([0]), past), own], 0)
    return [is_real, band(build, own, of_keys, back=window - 1)]
