"""Attention of com.microsoft, which holds the projection of queries, keys and values too."""

import itertools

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
from workbench.graph.transforms.values import MICROSOFT, operand, width_of

_WEIGHTS, _BIAS, _PADDING, _SCORE_BIAS = 1, 2, 3, 5
_ATTRIBUTES = (
    *("num_heads", "scale", "unidirectional", "mask_filter_value", "qkv_hidden_sizes"),
    *("do_rotary", "rotary_embedding_dim", "past_present_share_buffer"),
)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    require_no_cache(node)
    understand(node, inputs=range(6), attributes=_ATTRIBUTES)
    if node.attributes.get_int("do_rotary"):
        raise Declined("The rewrite does not reproduce its built-in rotary embedding.")
    dtype, heads = float_type(node), known(node.attributes.get_int("num_heads"), "number of heads")
    source, weights = required(node, 0), required(node, _WEIGHTS)
    widths = node.attributes.get_ints("qkv_hidden_sizes") or [known(width_of(weights), "width") // 3] * 3
    projected = build.add(build.op("MatMul", source, weights), operand(node, _BIAS))
    edges = itertools.pairwise(itertools.accumulate(widths, initial=0))
    positions = build.positions(source, 1)
    attended, _ = attend(
        build,
        *(split_heads(build, build.slice(projected, 2, start, stop), heads) for start, stop in edges),
        dtype=dtype,
        heads=heads,
        kv_heads=heads,
        scale=node.attributes.get_float("scale") or (widths[0] // heads) ** -0.5,
        biases=[operand(node, _SCORE_BIAS), *masks(build, node, operand(node, _PADDING), positions, positions, dtype)],
    )
    return [merge_heads(build, attended)]


REWRITE = Rewrite("Attention (com.microsoft) rewritten as MatMul and Softmax", {(MICROSOFT, "Attention")}, _build)
