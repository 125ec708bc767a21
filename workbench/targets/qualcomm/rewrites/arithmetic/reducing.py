"""The reductions that Qualcomm's compiler lacks."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.reductions import keeps_axes, reduced_axes, reduced_shape
from workbench.graph.rewrites.rewrite import FLOATS, Outputs, axis_of, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of


def _sum_of(build: NodeBuilder, node: ir.Node) -> Outputs:
    source = required(node, 0)
    typed(source, FLOATS)
    terms = build.apply("Abs", source) if node.op_type == "ReduceL1" else build.apply("Mul", source, source)
    return [build.reduce("ReduceSum", terms, reduced_axes(node), keep=keeps_axes(node))]


def _product(build: NodeBuilder, node: ir.Node) -> Outputs:
    value = required(node, 0)
    typed(value, FLOATS)
    shape = sizes(value)
    if not shape:
        return [build.reshape(value, *reduced_shape(node))]
    for axis in reduced_axes(node):
        length = shape[axis]
        while length > 1:  # one half times the other, so that the depth is logarithmic
            half, odd = divmod(length, 2)
            parts = [build.apply("Mul", build.slice(value, axis, 0, half), build.slice(value, axis, half, 2 * half))]
            if odd:
                parts.append(build.slice(value, axis, length - 1, length))
            value = build.concat(parts, axis)
            length = half + odd
    return [build.reshape(value, *reduced_shape(node))]


def _of_flags(build: NodeBuilder, node: ir.Node) -> Outputs:
    typed(required(node, 0), [ir.DataType.BOOL])
    numbers = build.cast(required(node, 0), ir.DataType.FLOAT)
    return [build.apply("Greater", build.reduce(node.op_type, numbers, reduced_axes(node), keep=keeps_axes(node)), 0.5)]


def _last_index(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, axis = required(node, 0), axis_of(node, 0)
    last = sizes(source)[axis] - 1
    backwards = build.take(source, axis, np.arange(last, -1, -1))
    first = build.op(node.op_type, backwards, axis=axis, keepdims=int(keeps_axes(node)))
    return [build.cast(build.apply("Sub", last, build.cast(first, ir.DataType.INT32)), ir.DataType.INT64)]


SUMS = standard_rewrite("{op} rewritten as ReduceSum", ["ReduceL1", "ReduceSumSquare"], _sum_of)
PRODUCT = standard_rewrite("ReduceProd rewritten as Mul", ["ReduceProd"], _product)
FLAGS = standard_rewrite(
    "{op} of booleans computed on numbers",
    ["ReduceMax", "ReduceMin"],
    _of_flags,
    lambda node: dtype_of(required(node, 0)) == ir.DataType.BOOL,
)
LAST_INDEX = standard_rewrite(
    "{op} of the last index rewritten as that of the first, backwards",
    ["ArgMax", "ArgMin"],
    _last_index,
    lambda node: bool(node.attributes.get_int("select_last_index")),
)
