"""Col2Im, which adds overlapping blocks back into an image, as an inverse STFT does with its frames."""

import math

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import (
    FLOATS,
    Needless,
    Outputs,
    parameter,
    required,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.rewrites.spatial.taps import combine
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import Array


def _sources(size: int, block: int, stride: int, dilation: int, before: int, after: int) -> tuple[Array, Array, int]:
    """For each pixel along an axis, its places among block × blocks, which of them are real, and `blocks`."""
    blocks = (size + before + after - (block - 1) * dilation - 1) // stride + 1
    pixels = np.add.outer(np.arange(block) * dilation, np.arange(blocks) * stride).ravel() - before
    order = np.argsort(pixels, kind="stable")
    first, beyond = (np.searchsorted(pixels[order], np.arange(size), side) for side in ("left", "right"))
    ranks = first + np.arange(max((beyond - first).max(), 1))[:, None]
    return order[ranks.clip(0, order.size - 1)], ranks < beyond, blocks


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    value, image, block = required(node, 0), parameter(node, 1), parameter(node, 2)
    typed(value, FLOATS)
    if image is None or block is None:
        raise Needless
    batch, rows, columns = sizes(value)
    count = len(image)
    strides, dilations = (node.attributes.get_ints(name, [1] * count) for name in ("strides", "dilations"))
    pads = node.attributes.get_ints("pads", [0] * 2 * count)
    axes = [_sources(*each) for each in zip(image, block, strides, dilations, pads[:count], pads[count:], strict=True)]
    counts = [blocks for _, _, blocks in axes]
    if math.prod(counts) != columns:
        raise Needless
    # Each axis of the block goes beside the same axis of the blocks' grid.
    paired = [axis + half * count for axis in range(count) for half in range(2)]
    if count > 1:
        order = np.arange(block.prod() * columns).reshape(*block, *counts).transpose(paired)
        value = build.take(build.reshape(value, -1, order.size), 1, order)
    shape = (batch, rows // int(block.prod()), *(block * counts).tolist())
    value = build.reshape(value, *shape)
    for axis, (indices, is_real, _) in enumerate(axes, 2):
        value, shape = combine(build, value, shape, axis, indices, is_real)
    return [value]


REWRITE = standard_rewrite("Col2Im rewritten as Gather and ReduceSum", ["Col2Im"], _build)
