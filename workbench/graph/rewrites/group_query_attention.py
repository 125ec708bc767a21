"""GroupQueryAttention without a cache."""

from functools import partial

import onnx_ir as ir

from workbench.graph.kv_cache.layout import head_size
from workbench.graph.rewrites.attention import attend, band, merge_heads, penalty, split_heads, within
from workbench.graph.rewrites.rewrite import Outputs, Rewrite, float_type, known, require_no_cache, required, understand
from workbench.graph.rewrites.rotary_embedding import rotate
from workbench.graph.transforms.attention_operators import GROUP_QUERY_ATTENTION
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import operand, size_of

_LAST_KEY, _COS, _SIN, _POSITION_IDS, _BIAS, _SINK, _Q_NORM, _K_NORM = 5, 7, 8, 9, 10, 11, 14, 15
ATTRIBUTES = (
    *("num_heads", "kv_num_heads", "scale", "softcap", "causal", "local_window_size", "smooth_softmax", "qk_output"),
    *("do_rotary", "rotary_interleaved", "qk_norm_epsilon", "q_norm_epsilon", "k_norm_epsilon"),
)


def _build(build: NodeBuilder, node: ir.Node, *, joins_masks: bool = True) -> Outputs:
    require_no_cache(node)
    understand(node, inputs=(*range(_SINK + 1), _Q_NORM, _K_NORM), attributes=ATTRIBUTES)
    setting, dtype = node.attributes, float_type(node)
    heads = known(setting.get_int("num_heads"), "number of heads")
    kv_heads = known(setting.get_int("kv_num_heads"), "number of key heads")
    size = known(head_size(node), "head size")
    query, key, value = projections(build, node, heads, kv_heads)
    query, key = _normalised(build, node, query, _Q_NORM, "q"), _normalised(build, node, key, _K_NORM, "k")
    positions = build.positions(required(node, 0), 1)
    if setting.get_int("do_rotary"):
        query, key = (_rotated(build, node, part, positions, size) for part in (query, key))
    last_key = required(node, _LAST_KEY)
    keys = positions if operand(node, 1) is None else build.positions(required(node, 1), 1)
    masks = [penalty(build, within(build, keys, build.add(last_key, build.constant(1, ir.DataType.INT32))), dtype)]
    if setting.get_int("causal", 1):
        window = setting.get_int("local_window_size", -1)
        in_order = penalty(build, band(build, positions, keys, back=window - 1), dtype)
        masks = [build.add(masks[0], in_order)] if joins_masks else [*masks, in_order]
    sink = operand(node, _SINK)
    if sink is None and setting.get_int("smooth_softmax", 0) == 1:
        sink = build.constant([0], dtype)
    attended, _ = attend(
        build,
        query,
        key,
        value,
        dtype=dtype,
        heads=heads,
        kv_heads=kv_heads,
        scale=setting.get_float("scale") or size**-0.5,
        biases=[operand(node, _BIAS), *masks],
        softcap=setting.get_float("softcap", 0.0),
        sink=sink,
    )
    return [merge_heads(build, attended)]


def projections(build: NodeBuilder, node: ir.Node, heads: int, kv_heads: int) -> list[ir.Value]:
    if operand(node, 1) is not None:
        return [split_heads(build, required(node, i), count) for i, count in enumerate((heads, kv_heads, kv_heads))]
    packed = split_heads(build, required(node, 0), heads + 2 * kv_heads)
    edges = 0, heads, heads + kv_heads, heads + 2 * kv_heads
    return [build.slice(packed, 1, edges[i], edges[i + 1]) for i in range(3)]


def _normalised(build: NodeBuilder, node: ir.Node, heads: ir.Value, slot: int, letter: str) -> ir.Value:
    if (weight := operand(node, slot)) is None:
        return heads
    epsilon = node.attributes.get_float(f"{letter}_norm_epsilon") or node.attributes.get_float("qk_norm_epsilon", 1e-6)
    return build.op("SimplifiedLayerNormalization", heads, weight, axis=-1, epsilon=epsilon, stash_type=1)


def _rotated(build: NodeBuilder, node: ir.Node, heads: ir.Value, positions: ir.Value, size: int) -> ir.Value:
    ids = build.unsqueeze(positions, 0)
    if given := operand(node, _POSITION_IDS):
        # With no past, the operator reads only the very first id, and counts on from it in every row.
        ids = build.add(ids, build.cast(build.slice(build.reshape(given, -1), 0, 0, 1), ir.DataType.INT32))
    cos, sin = (build.unsqueeze(build.op("Gather", required(node, slot), ids), 1) for slot in (_COS, _SIN))
    rotated = 2 * known(size_of(operand(node, _COS), -1), "rotary table's width")
    interleaved = bool(node.attributes.get_int("rotary_interleaved"))
    return rotate(build, heads, cos, sin, size=size, rotated=rotated, interleaved=interleaved)


REWRITE = Rewrite("GroupQueryAttention rewritten as MatMul and Softmax", {GROUP_QUERY_ATTENTION}, _build)
WITH_MASKS_APART = REWRITE._replace(build=partial(_build, joins_masks=False))
"""Intel's compiler fails on one computed mask of tokens × tokens that these layers share."""
