"""Qualcomm's rewrites, in the order in which they are tried."""

from workbench.graph.rewrites import bfloat16_ends, fourier, group_norm, hard_swish, recurrent
from workbench.graph.rewrites.many_axes import operators as many_axes
from workbench.graph.rewrites.portable import FUSED_OPERATORS, SIMPLIFICATIONS
from workbench.graph.rewrites.quantized import block_product, block_table, qoperator
from workbench.graph.rewrites.rewrite import Rewrite
from workbench.graph.rewrites.spatial import (
    affine_grid,
    average_pool,
    col2im,
    deform_conv,
    grid_sample,
    max_pool,
    max_unpool,
    pad,
    resize,
)
from workbench.targets.qualcomm.rewrites import (
    batch_broadcast,
    batched_gather,
    boolean_gather_nd,
    conv_transpose,
    defined,
    grouped_product,
    half_to_bool,
    narrow_cast,
    norm_rows,
    rms_norm,
    shared_head,
    spatial_faults,
)
from workbench.targets.qualcomm.rewrites.arithmetic import einsum, elementwise, norms, reducing
from workbench.targets.qualcomm.rewrites.indexing import negative_indices, one_hot, open_counts, transposed_integers
from workbench.targets.qualcomm.rewrites.precision import (
    casts,
    exp_floor,
    integer_mod,
    log_floor,
    means,
    stable_reductions,
)
from workbench.targets.qualcomm.rewrites.quantized import (
    dynamic,
    float_weights,
    integer_moves,
    signed,
)

_QNN_WORKAROUNDS = (
    bfloat16_ends.REWRITE,  # both are refused, and draw a Conv's Transpose onto the CPU
    half_to_bool.REWRITE,
    narrow_cast.REWRITE,
    batched_gather.REWRITE,
    boolean_gather_nd.REWRITE,
    batch_broadcast.REWRITE,
    shared_head.REWRITE,
    grouped_product.REWRITE,
    norm_rows.REWRITE,
    rms_norm.REWRITE,
)
_QUANTIZED_ELSEWHERE = (
    qoperator.REWRITE,
    dynamic.REWRITE,
    dynamic.FUSED_REWRITE,
    block_table.REWRITE,
    block_product.REWRITE,
    integer_moves.REWRITE,
    float_weights.REWRITE,
    signed.REWRITE,
)
_MISCOMPILED = (
    average_pool.REWRITE.only_for(spatial_faults.average_pool),
    max_pool.REWRITE.only_for(spatial_faults.max_pool),
    pad.REWRITE.only_for(spatial_faults.pad),
    resize.REWRITE.only_for(spatial_faults.resize),
    conv_transpose.REWRITE,
    grid_sample.REWRITE.only_for(spatial_faults.grid_sample),
    integer_mod.REWRITE,
    one_hot.REWRITE,
    stable_reductions.LOG_SUM_EXP,
    stable_reductions.LENGTH,
)
"""Each is equal to its operator in every form, though only some forms need it."""
_REFUSED = (
    norms.OTHER_AXES,
    norms.L1,
    reducing.SUMS,
    reducing.PRODUCT,
    reducing.FLAGS,
    reducing.LAST_INDEX,
    elementwise.FUNCTIONS,
    elementwise.CLIP,
    elementwise.POWER,
    elementwise.TRIANGLE,
    einsum.REWRITE,
    fourier.DFT,
    fourier.STFT,
    recurrent.REWRITE,
    affine_grid.REWRITE,
    col2im.REWRITE,
    max_unpool.REWRITE,
    deform_conv.REWRITE,
    group_norm.REWRITE,
    defined.REFUSED,
    many_axes.REWRITE,
)

KNOWN_FAULTS: tuple[Rewrite, ...] = (
    means.MEAN,
    means.VARIANCE,
    log_floor.REWRITE,
    exp_floor.REWRITE,
    hard_swish.REWRITE,  # the provider's fusion gives wrong numbers
    *_MISCOMPILED,
    casts.ROUND_TRIP,
    casts.TO_BOOL,
    negative_indices.REWRITE,
    open_counts.REWRITE,
    stable_reductions.ONE_CLASS,
    stable_reductions.LOG_SOFTMAX,
    defined.MISCOMPILED,
    defined.LOSS,
)
"""For what Qualcomm's compiler takes and then computes wrongly."""

REPAIRS: tuple[Rewrite, ...] = tuple(
    rewrite._replace(applies=lambda _: True) if rewrite in _MISCOMPILED else rewrite for rewrite in KNOWN_FAULTS
)
"""The same for a node that was found wrong, also in a form that is not known to fail."""

REWRITES: tuple[Rewrite, ...] = (
    *SIMPLIFICATIONS,
    *_QUANTIZED_ELSEWHERE,
    *_QNN_WORKAROUNDS,
    *FUSED_OPERATORS,
    *KNOWN_FAULTS,
    *_REFUSED,
    transposed_integers.REWRITE,
)
"""The portable rewrites, and the workarounds for the faults and gaps of Qualcomm's compiler."""
