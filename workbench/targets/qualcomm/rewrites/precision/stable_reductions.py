"""Reductions whose intermediate values overflow half precision, though their results do not."""

import math

import numpy as np
import onnx_ir as ir

from workbench.graph.number_formats import HALF
from workbench.graph.rewrites.reductions import reduced_axes, reduced_shape
from workbench.graph.rewrites.rewrite import (
    FLOATS,
    Needless,
    Outputs,
    axis_of,
    required,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.targets.qualcomm.rewrites.precision.exp_floor import FLOOR

_MOST_TERMS = 2**14
_ONE_AXIS_SINCE = 13  # Before, LogSoftmax spans all the axes from `axis` on.


def _log_sum_exp(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, axes = required(node, 0), reduced_axes(node)
    limit = float(np.finfo(typed(source, FLOATS).numpy()).max)
    # A finite shift, since a row of infinities would otherwise become NaN.
    top = build.apply("Min", build.apply("Max", build.reduce("ReduceMax", source, axes, keep=True), -limit), limit)
    terms = build.apply("Exp", build.apply("Sub", source, top))
    count = math.prod(sizes(source)[axis] for axis in axes)
    if count > _MOST_TERMS:
        terms = build.apply("Mul", terms, _MOST_TERMS / count)
        top = build.apply("Add", top, math.log(count / _MOST_TERMS))
    result = build.apply("Add", build.apply("Log", build.reduce("ReduceSum", terms, axes, keep=True)), top)
    return [build.reshape(result, *reduced_shape(node))]


def _scaled_length(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, axes = required(node, 0), reduced_axes(node)
    typed(source, FLOATS)
    top = build.apply(
        "Max", build.reduce("ReduceMax", build.apply("Abs", source), axes, keep=True), HALF.smallest_normal
    )
    unit = build.apply("Div", source, top)
    length = build.apply("Sqrt", build.reduce("ReduceSum", build.apply("Mul", unit, unit), axes, keep=True))
    return [build.reshape(build.apply("Mul", length, top), *reduced_shape(node))]


def _log_softmax(build: NodeBuilder, node: ir.Node) -> Outputs:
    """The compiler's own is off by up to 80 once a score lies some hundreds below the best, as a masked one does."""
    source = required(node, 0)
    typed(source, FLOATS)
    is_old = build.opset < _ONE_AXIS_SINCE
    axis = axis_of(node, 1 if is_old else -1)
    axes = list(range(axis, len(sizes(source)))) if is_old else [axis]
    below = build.apply("Sub", source, build.reduce("ReduceMax", source, axes, keep=True))
    terms = build.apply("Exp", build.apply("Max", below, FLOOR))
    return [build.apply("Sub", below, build.apply("Log", build.reduce("ReduceSum", terms, axes, keep=True)))]


def _has_one_class(node: ir.Node) -> bool:
    return sizes(required(node, 0))[axis_of(node, -1)] == 1


def _zeros(build: NodeBuilder, node: ir.Node) -> Outputs:
    source = required(node, 0)
    typed(source, FLOATS)
    if build.opset < _ONE_AXIS_SINCE or not _has_one_class(node):
        raise Needless
    return [build.apply("Sub", source, source)]


LOG_SUM_EXP = standard_rewrite(
    "ReduceLogSumExp shifted by its maximum, so that it does not overflow half precision",
    ["ReduceLogSumExp"],
    _log_sum_exp,
    oldest_opset=8,
)
LENGTH = standard_rewrite(
    "ReduceL2 scaled by its maximum, so that its squares do not overflow half precision",
    ["ReduceL2"],
    _scaled_length,
    oldest_opset=8,
)
ONE_CLASS = standard_rewrite("LogSoftmax of one class rewritten as zeros", ["LogSoftmax"], _zeros, _has_one_class)
LOG_SOFTMAX = standard_rewrite(
    "LogSoftmax written out, so that very low scores do not spoil it", ["LogSoftmax"], _log_softmax, oldest_opset=8
)
