"""The rewrites that any NPU gains from, in the order in which they are tried."""

from workbench.graph.rewrites import (
    cast_like,
    causal_convolution,
    constant_if,
    embed_layer_norm,
    empty_slice,
    fused_layers,
    gelu,
    group_query_attention,
    loop,
    mask_constants,
    masked_rows,
    multi_head_attention,
    noise,
    onnx_attention,
    or_equal,
    packed_attention,
    rotary_angles,
    rotary_embedding,
    scan,
    sequences,
    skip_layer_norm,
)

SIMPLIFICATIONS = (
    constant_if.REWRITE,
    sequences.REWRITE,
    scan.REWRITE,
    loop.REWRITE,
    cast_like.REWRITE,
    mask_constants.REWRITE,
    or_equal.REWRITE,
    empty_slice.REWRITE,
    masked_rows.REWRITE,
    noise.REWRITE,
)
"""Fixed branches, loops and sequences, and values that half precision holds."""

FUSED_OPERATORS = (
    fused_layers.REWRITE,
    skip_layer_norm.REWRITE,
    embed_layer_norm.REWRITE,
    gelu.REWRITE,
    rotary_angles.REWRITE,
    rotary_embedding.REWRITE,
    group_query_attention.REWRITE,
    multi_head_attention.REWRITE,
    packed_attention.REWRITE,
    onnx_attention.REWRITE,
    causal_convolution.REWRITE,
)
"""Plain operators in place of fused ones."""

PORTABLE = (*SIMPLIFICATIONS, *FUSED_OPERATORS)
