"""AveragePool and LpPool, as weighted sums."""

import functools
import math
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.rewrites.spatial.taps import combine
from workbench.graph.rewrites.spatial.windows import Windows, windows_of
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import Array


def _mean(build: NodeBuilder, value: ir.Value, shape: Sequence[int], axes: list[Windows]) -> ir.Value:
    """Each window's sum over the kernel's size, so with the padding counted as zeros."""
    if len(axes) > 2:  # The compiler has no dilated Conv in three dimensions.
        for axis, windows in enumerate(axes, 2):
            indices = windows.places.clip(0, windows.size - 1)
            value, shape = combine(build, value, shape, axis, indices, windows.inside / windows.kernel)
        return value
    kernel = [windows.kernel for windows in axes]
    return build.op(
        "Conv",
        value,
        build.constant(np.full((shape[1], 1, *kernel), 1 / math.prod(kernel)), typed(value, FLOATS)),
        group=shape[1],
        kernel_shape=kernel,
        strides=[windows.stride for windows in axes],
        dilations=[windows.dilation for windows in axes],
        pads=[windows.before for windows in axes] + [windows.overhang for windows in axes],
    )


def _correction(windows: Windows, counts_padding: bool) -> Array:
    counted = windows.places < windows.size + windows.after if counts_padding else windows.inside
    return np.asarray(windows.kernel / np.maximum(counted.sum(axis=0), 1))


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, axes = required(node, 0), windows_of(node)
    typed(source, FLOATS)
    if node.op_type == "LpPool":
        power, count = node.attributes.get_int("p", 2), math.prod(windows.kernel for windows in axes)
        mean = _mean(build, build.apply("Pow", build.apply("Abs", source), power), sizes(source), axes)
        return [build.apply("Mul", build.apply("Pow", mean, 1 / power), count ** (1 / power))]
    mean = _mean(build, source, sizes(source), axes)
    counts_padding = bool(node.attributes.get_int("count_include_pad"))
    factors = functools.reduce(np.multiply.outer, [_correction(windows, counts_padding) for windows in axes])
    return [mean if (factors == 1).all() else build.apply("Mul", mean, factors[None, None])]


REWRITE = standard_rewrite(
    "{op} rewritten as a weighted sum, which the NPU computes right", ("AveragePool", "LpPool"), _build
)
