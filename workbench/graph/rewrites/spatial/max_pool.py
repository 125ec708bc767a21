"""MaxPool, as Gather and ReduceMax."""

import functools
import math

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.rewrites.spatial.taps import combine
from workbench.graph.rewrites.spatial.windows import Windows, windows_of
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import Array, is_used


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
    "MaxPool rewritten as Gather and ReduceMax, which the NPU computes right", ["MaxPool"], _build
)
