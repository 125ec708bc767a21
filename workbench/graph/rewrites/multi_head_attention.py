"""MultiHeadAttention without a cache."""

import onnx_ir as ir

from workbench.graph.rewrites.attention import attend, merge_heads, split_heads
from workbench.graph.rewrites.key_padding import masks
from workbench.graph.rewrites.rewrite import (
    Declined,
    Outputs,
    Rewrite,
    float_type,
    known,
    require_no_cache,
    required,
    understand,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, operand, rank_of, width_of

_BIAS, _PADDING, _SCORE_BIAS = 3, 4, 5


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    require_no_cache(node)
    understand(node, inputs=range(6), attributes=("num_heads", "scale", "unidirectional", "mask_filter_value"))
    if operand(node, 2) is None:
        raise Declined("The rewrite does not reproduce packed keys and values.")
    dtype, heads = float_type(node), known(node.attributes.get_int("num_heads"), "number of heads")
    query, key, value = (required(node, index) for index in range(3))
    is_split = known(rank_of(key), "keys' rank") == 4
    key_axis = 2 if is_split else 1
    query_positions, key_positions = build.positions(query, 1), build.positions(key, key_axis)
    padding = masks(build, node, operand(node, _PADDING), query_positions, key_positions, dtype)
    scale = node.attributes.get_float("scale") or (known(width_of(query), "width") // heads) ** -0.5
    if (bias := operand(node, _BIAS)) is not None:
        width, total = known(width_of(query), "width"), known(width_of(bias), "bias's size")
        query = build.add(query, build.slice(bias, 0, 0, width))
        if not is_split:  # Keys and values that come in heads have their bias already.
            key = build.add(key, build.slice(bias, 0, width, 2 * width))
            value = build.add(value, build.slice(bias, 0, 2 * width, total))
    attended, _ = attend(
        build,
        split_heads(build, query, heads),
        *(part if is_split else split_heads(build, part, heads) for part in (key, value)),
        dtype=dtype,
        heads=heads,
        kv_heads=heads,
        scale=scale,
        biases=[operand(node, _SCORE_BIAS), *padding],
    )
    return [merge_heads(build, attended)]


REWRITE = Rewrite("MultiHeadAttention rewritten as MatMul and Softmax", {(MICROSOFT, "MultiHeadAttention")}, _build)
