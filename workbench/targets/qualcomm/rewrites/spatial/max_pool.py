"""MaxPool.

Qualcomm's compiler refuses dilation, three dimensions and the indices. With a stride, the last columns can be wrong
for a large kernel or a padded even one, and `ceil_mode` can give a window too many.
"""

import functools
import math

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import Array, is_used
from workbench.targets.qualcomm.rewrites.spatial.taps import combine
from workbench.targets.qualcomm.rewrites.spatial.windows import Windows, windows_of

_LARGEST_SOUND_KERNEL = 5


def _applies(node: ir.Node) -> bool:
    setting = node.attributes
    kernels = setting.get_ints("kernel_shape", ())
    if len(kernels) > 2 or max(setting.get_ints("dilations", [1])) > 1 or any(map(is_used, node.outputs[1:])):
        return True
    is_explicit = setting.get_string("auto_pad", "NOTSET") == "NOTSET" and not setting.get_int("ceil_mode")
    if max(setting.get_ints("strides", [1])) == 1 or (is_explicit and set(kernels) == {3}):
        return False
    return any(_is_unsound(windows, bool(setting.get_int("ceil_mode"))) for windows in windows_of(node))


def _is_unsound(windows: Windows, is_rounded: bool) -> bool:
    room = windows.size + windows.before + windows.after - windows.kernel
    drops_a_window = is_rounded and windows.outputs != math.ceil(room / windows.stride) + 1
    is_large = windows.kernel > max(windows.stride, _LARGEST_SOUND_KERNEL)
    return drops_a_window or is_large or (windows.kernel % 2 == 0 and windows.before > 0)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    value, axes = required(node, 0), windows_of(node)
    shape = sizes(value)
    typed(value, FLOATS)
    if any(map(is_used, node.outputs[1:])):
        return _with_indices(build, node, axes)
    for axis, windows in enumerate(axes, 2):
        value, shape = combine(build, value, shape, axis, windows.nearest_inside)
    return [value]


def _flat_places(axes: list[Windows], strides: list[int]) -> Array:
    """Taps × outputs, over all the axes at once."""

    def join(first: Array, second: Array) -> Array:
        return np.asarray(first[:, None, :, None] + second[None, :, None, :]).reshape(len(first) * len(second), -1)

    return functools.reduce(join, (w.nearest_inside * stride for w, stride in zip(axes, strides, strict=True)))


def _with_indices(build: NodeBuilder, node: ir.Node, axes: list[Windows]) -> Outputs:
    source = required(node, 0)
    batch, channels, *lengths = sizes(source)
    planes, result = batch * channels, (batch, channels, *(windows.outputs for windows in axes))
    places = numbers = _flat_places(axes, [math.prod(lengths[axis + 1 :]) for axis in range(len(axes))])
    if node.attributes.get_int("storage_order"):
        numbers = _flat_places(axes, [math.prod(lengths[:axis]) for axis in range(len(axes))])
    taps, outputs = places.shape
    picked = build.reshape(build.take(build.reshape(source, planes, -1), 1, places), planes, taps, outputs)
    winners = build.cast(build.op("ArgMax", picked, axis=1, keepdims=0), ir.DataType.INT32)
    table = build.constant(numbers.T.ravel(), ir.DataType.INT32)
    in_plane = build.op("Gather", table, build.apply("Add", winners, np.arange(outputs) * taps))
    indices = build.apply("Add", in_plane, np.arange(planes)[:, None] * math.prod(lengths))
    largest = build.reduce("ReduceMax", picked, [1])
    return [build.reshape(largest, *result), build.cast(build.reshape(indices, *result), ir.DataType.INT64)]


REWRITE = standard_rewrite(
    "MaxPool rewritten as Gather and ReduceMax, which the NPU computes right", ["MaxPool"], _build, _applies
)
