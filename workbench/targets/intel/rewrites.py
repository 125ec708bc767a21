"""The rewrites that Intel needs. Each is for a form that its compiler refuses, or that OpenVINO imports wrongly."""

import onnx_ir as ir

from workbench.graph.rewrites import (
    bfloat16_ends,
    causal_convolution,
    constant_if,
    embed_layer_norm,
    fourier,
    fused_layers,
    gelu,
    group_query_attention,
    mask_constants,
    masked_rows,
    multi_head_attention,
    onnx_attention,
    packed_attention,
    recurrent,
    rotary_angles,
    rotary_embedding,
    scan,
    sequences,
    skip_layer_norm,
)
from workbench.graph.rewrites.definitions import SUMMARY, build_definition
from workbench.graph.rewrites.many_axes import operators as many_axes
from workbench.graph.rewrites.quantized import qoperator
from workbench.graph.rewrites.rewrite import Rewrite, required, sizes, standard_rewrite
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
from workbench.graph.rewrites.spatial.windows import windows_of
from workbench.graph.transforms.values import is_used, operand
from workbench.targets.intel.refusals import imported_wrongly

_MISSING_COORDINATES = ("tf_crop_and_resize", "half_pixel_symmetric")


def _is_odd_max_pool(node: ir.Node) -> bool:
    if max(node.attributes.get_ints("dilations", [1])) > 1 or any(map(is_used, node.outputs[1:])):
        return True
    return bool(node.attributes.get_int("ceil_mode")) and any(each.drops_a_window for each in windows_of(node))


def _is_odd_pad(node: ir.Node) -> bool:
    return node.attributes.get_string("mode") == "wrap" or any(min(pair) < 0 for pair in pad.pads_of(node).values())


def _is_odd_resize(node: ir.Node) -> bool:
    is_missing = node.attributes.get_string("coordinate_transformation_mode") in _MISSING_COORDINATES
    return is_missing or bool(imported_wrongly(node))


def _gives_its_sum(node: ir.Node) -> bool:
    return node.op_type == "SkipLayerNormalization" and any(map(is_used, node.outputs[1:]))


def _needs_its_definition(node: ir.Node) -> bool:
    return node.op_type != "SpaceToDepth" or bool(imported_wrongly(node))


REWRITES: tuple[Rewrite, ...] = (
    constant_if.REWRITE,
    sequences.REWRITE,
    scan.REWRITE,
    fused_layers.REWRITE,
    # The compiler fails on a Cast to bfloat16.
    bfloat16_ends.REWRITE.only_for(lambda node: node.attributes.get_int("to") == ir.DataType.BFLOAT16),
    mask_constants.REWRITE,
    masked_rows.REWRITE,
    rotary_angles.REWRITE,
    qoperator.REWRITE,
    skip_layer_norm.REWRITE.only_for(_gives_its_sum),
    embed_layer_norm.REWRITE,
    gelu.REWRITE.only_for(lambda node: node.op_type == "FastGelu"),
    rotary_embedding.REWRITE,
    group_query_attention.WITH_MASKS_APART,
    multi_head_attention.REWRITE,
    packed_attention.REWRITE,
    onnx_attention.REWRITE,
    causal_convolution.REWRITE,
    standard_rewrite(
        SUMMARY,
        ("RMSNormalization", "SoftmaxCrossEntropyLoss", "SpaceToDepth"),
        build_definition,
        _needs_its_definition,
    ),
    average_pool.REWRITE.only_for(lambda node: node.op_type == "LpPool"),
    max_pool.REWRITE.only_for(_is_odd_max_pool),
    pad.REWRITE.only_for(_is_odd_pad),
    resize.REWRITE.only_for(_is_odd_resize),
    grid_sample.REWRITE.only_for(lambda node: len(sizes(required(node, 0))) != 4),
    fourier.DFT,
    fourier.STFT.only_for(lambda node: operand(node, 3) is None),
    recurrent.REWRITE,
    affine_grid.REWRITE,
    col2im.REWRITE,
    max_unpool.REWRITE,
    deform_conv.REWRITE,
    many_axes.REWRITE,
)

REPAIRS: tuple[Rewrite, ...] = (
    skip_layer_norm.REWRITE,
    gelu.REWRITE,
    average_pool.REWRITE,
    max_pool.REWRITE,
    pad.REWRITE,
    resize.REWRITE,
    grid_sample.REWRITE,
    fourier.STFT,
)
"""For a node that is refused or wrong in a form that is not known to fail."""
