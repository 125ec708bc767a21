"""Which forms of the spatial operators Qualcomm's compiler refuses or gets wrong."""

import math

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, required, sizes, typed
from workbench.graph.rewrites.spatial.grid_sample import mode_of
from workbench.graph.rewrites.spatial.pad import pads_of
from workbench.graph.rewrites.spatial.resampling import Axis, Method, taps
from workbench.graph.rewrites.spatial.resize import CUBIC_A, axes_of, method_of
from workbench.graph.rewrites.spatial.windows import Windows, is_plain, windows_of
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.values import dtype_of, is_used, operand

_LARGEST_SOUND_KERNEL = 5
_MOST_REFLECTED_AXES = 4
_SOUND_COORDINATES = ("half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")


def average_pool(node: ir.Node) -> bool:
    """It refuses dilation. With any padding, `ceil_mode` included, the result is wrong for many sizes."""
    if node.op_type == "LpPool":
        return not is_plain(node) or node.attributes.get_int("p", 2) != 2 or len(windows_of(node)) != 2
    if is_plain(node):
        return False
    is_rounded = bool(node.attributes.get_int("ceil_mode"))
    return any(
        windows.before
        or windows.after
        or windows.dilation > 1
        or windows.kernel < windows.stride
        or (is_rounded and (windows.size - windows.kernel) % windows.stride)
        for windows in windows_of(node)
    )


def max_pool(node: ir.Node) -> bool:
    """It refuses dilation, three dimensions and the indices.

    With a stride, the last columns can be wrong for a large kernel or a padded even one, and `ceil_mode` can give a
    window too many.
    """
    setting = node.attributes
    kernels = setting.get_ints("kernel_shape", ())
    if len(kernels) > 2 or max(setting.get_ints("dilations", [1])) > 1 or any(map(is_used, node.outputs[1:])):
        return True
    is_explicit = setting.get_string("auto_pad", "NOTSET") == "NOTSET" and not setting.get_int("ceil_mode")
    if max(setting.get_ints("strides", [1])) == 1 or (is_explicit and set(kernels) == {3}):
        return False
    return any(_is_unsound(windows, bool(setting.get_int("ceil_mode"))) for windows in windows_of(node))


def _is_unsound(windows: Windows, is_rounded: bool) -> bool:
    drops_a_window = is_rounded and windows.drops_a_window
    is_large = windows.kernel > max(windows.stride, _LARGEST_SOUND_KERNEL)
    return drops_a_window or is_large or (windows.kernel % 2 == 0 and windows.before > 0)


def pad(node: ir.Node) -> bool:
    """It gets `edge` wrong, and refuses `wrap`, `axes`, integers and a computed value."""
    source, filling = required(node, 0), operand(node, 2)
    mode = node.attributes.get_string("mode", "constant")
    if mode not in ("constant", "reflect") or operand(node, 3) or dtype_of(source) not in (None, *FLOATS):
        return True
    if mode == "constant":
        return filling is not None and content_of(filling) is None
    return len(sizes(source)) > _MOST_REFLECTED_AXES or any(min(pair) < 0 for pair in pads_of(node).values())


def grid_sample(node: ir.Node) -> bool:
    """It breaks the ties of `nearest` the wrong way, and refuses `cubic` and volumes."""
    return mode_of(node) != "linear" or len(sizes(required(node, 0))) != 4


def resize(node: ir.Node) -> bool:
    """It works from the two shapes alone and has one way to round, so many forms come out wrong.

    It refuses antialiasing, cropping, and any layout but channels first.
    """
    axes, method = axes_of(node), method_of(node)
    if len(axes) not in (3, 4) or axes[0].changes or axes[1].changes or method.coordinates not in _SOUND_COORDINATES:
        return True
    typed(required(node, 0), FLOATS)
    return not all(_is_sound(axis, method, node.op_type) for axis in axes if axis.changes)


def _is_sound(axis: Axis, method: Method, op_type: str) -> bool:
    if not math.isclose(axis.size * axis.scale, axis.outputs, rel_tol=1e-6) or axis.outputs == 1:
        return False
    is_multiple = axis.outputs % axis.size == 0
    if method.rounding == "legacy":
        return is_multiple and (method.mode == "nearest" or op_type == "Upsample")
    if method.mode != "nearest":
        is_usual = method.mode == "linear" or (method.cubic_a == CUBIC_A and not method.excludes_outside)
        return is_usual and not method.antialias
    if method.coordinates == "asymmetric" and method.rounding == "floor":
        # The runtime's rounding errors can move a sample that lies exactly on an input.
        return np.array_equal(taps(axis, method)[0][0], np.arange(axis.outputs) * axis.size // axis.outputs)
    return is_multiple and method.coordinates.endswith("half_pixel") and method.rounding.startswith("round")
