"""Resize and Upsample, as Gather and weights."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import (
    FLOATS,
    INTEGERS,
    Needless,
    Outputs,
    parameter,
    required,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.rewrites.spatial.resampling import Axis, Method, positions, taps
from workbench.graph.rewrites.spatial.taps import combine
from workbench.graph.transforms.builder import NodeBuilder

_CROP = "tf_crop_and_resize"
CUBIC_A = -0.75


def _is_legacy(node: ir.Node) -> bool:
    """Before opset 11 there is no region, and so at most two inputs."""
    return len(node.inputs) <= 2


def method_of(node: ir.Node) -> Method:
    setting, is_legacy = node.attributes, _is_legacy(node)
    return Method(
        setting.get_string("mode", "nearest"),
        "asymmetric" if is_legacy else setting.get_string("coordinate_transformation_mode", "half_pixel"),
        "legacy" if is_legacy else setting.get_string("nearest_mode", "round_prefer_floor"),
        setting.get_float("cubic_coeff_a", CUBIC_A),
        bool(setting.get_int("exclude_outside")),
        bool(setting.get_int("antialias")),
    )


def axes_of(node: ir.Node) -> list[Axis]:
    shape, setting = sizes(required(node, 0)), node.attributes
    chosen = list(setting.get_ints("axes", range(len(shape))))
    lengths = np.array([shape[axis] for axis in chosen], np.float32)
    given = setting.get_floats("scales") or parameter(node, 1 if _is_legacy(node) else 2)
    wanted = parameter(node, 3)
    if np.shape(given if wanted is None else wanted) != lengths.shape:  # type: ignore[arg-type]
        raise Needless
    if wanted is None:
        scales = np.asarray(given, np.float32)
        wanted = np.floor(scales * lengths)
    else:
        scales = wanted.astype(np.float32) / lengths
        policy = setting.get_string("keep_aspect_ratio_policy", "stretch")
        if policy != "stretch":
            scales[:] = scales.min() if policy == "not_larger" else scales.max()
            wanted = np.floor(scales * lengths + 0.5)
    if not (wanted >= 1).all():
        raise Needless
    region = parameter(node, 1) if method_of(node).coordinates == _CROP else None
    axes = [Axis(size, size, 1.0) for size in shape]
    for index, axis in enumerate(chosen):
        ends = (0.0, 1.0) if region is None else (float(region[index]), float(region[len(chosen) + index]))
        axes[axis] = Axis(shape[axis], int(wanted[index]), float(scales[index]), ends)
    return axes


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    value, axes, method = required(node, 0), axes_of(node), method_of(node)
    dtype = typed(value, (*FLOATS, *INTEGERS, ir.DataType.UINT8) if method.mode == "nearest" else FLOATS)
    shape = sizes(value)
    if all(axis.size == axis.outputs for axis in axes) and method.coordinates != _CROP:
        return [value]  # The runtime copies the input then, whatever the scales.
    changing = [(index, axis) for index, axis in enumerate(axes) if axis.changes]
    for index, axis in sorted(changing, key=lambda pair: pair[1].outputs / pair[1].size):  # Shrinking first saves work.
        value, shape = combine(build, value, shape, index, *taps(axis, method))
    if method.coordinates != _CROP:
        return [value]
    for index, axis in changing:
        centres = positions(axis, _CROP).reshape(-1, *[1] * (len(shape) - index - 1))
        outside = (centres < 0) | (centres > axis.size - 1)
        if outside.any():
            filling = build.constant(node.attributes.get_float("extrapolation_value", 0.0), dtype)
            value = build.apply("Where", build.constant(outside, ir.DataType.BOOL), filling, value)
    return [value]


REWRITE = standard_rewrite(
    "{op} rewritten as Gather and weights, which the NPU computes right", ("Resize", "Upsample"), _build
)
