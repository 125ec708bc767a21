"""Norms. Qualcomm's compiler takes them only over the last axis, with one output, and has no L1 norm."""

import math

import numpy as np
import onnx_ir as ir

from workbench.graph.number_formats import HALF
from workbench.graph.rewrites.rewrite import FLOATS, Outputs, axis_of, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import is_used, operand


def _is_unusual(node: ir.Node) -> bool:
    if any(map(is_used, node.outputs[1:])):
        return True
    return node.attributes.get_int("axis", -1) != -1 and axis_of(node, -1) != len(sizes(required(node, 0))) - 1


def _over_one_axis(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, axis = required(node, 0), axis_of(node, -1)
    dtype, shape = typed(source, FLOATS), sizes(source)
    width, epsilon = math.prod(shape[axis:]), node.attributes.get_float("epsilon", 1e-5)
    rows = build.reshape(source, 1, -1, width)
    plain = build.op(node.op_type, rows, build.constant(np.ones(width), dtype), axis=-1, epsilon=epsilon)
    result = build.add(build.op("Mul", build.reshape(plain, *shape), required(node, 1)), operand(node, 2))
    if node.op_type != "LayerNormalization" or not any(map(is_used, node.outputs[1:])):
        return [result]
    mean = build.reduce("ReduceMean", rows, [2], keep=True)
    centred = build.apply("Sub", rows, mean)
    variance = build.reduce("ReduceMean", build.apply("Mul", centred, centred), [2], keep=True)
    inverse = build.apply("Div", 1, build.apply("Sqrt", build.apply("Add", variance, epsilon)))
    kept = (*shape[:axis], *[1] * (len(shape) - axis))
    return [result, *(build.cast(build.reshape(each, *kept), ir.DataType.FLOAT) for each in (mean, inverse))]


def _by_sum(build: NodeBuilder, node: ir.Node) -> Outputs:
    source = required(node, 0)
    typed(source, FLOATS)
    total = build.reduce("ReduceSum", build.apply("Abs", source), [axis_of(node, -1)], keep=True)
    return [build.apply("Div", source, build.apply("Max", total, HALF.smallest_normal))]


OTHER_AXES = standard_rewrite(
    "{op} rewritten as one over the last axis",
    ["LayerNormalization", "RMSNormalization", "SimplifiedLayerNormalization"],
    _over_one_axis,
    _is_unusual,
)
L1 = standard_rewrite(
    "LpNormalization rewritten as a division by a sum",
    ["LpNormalization"],
    _by_sum,
    lambda node: node.attributes.get_int("p", 2) == 1,
    oldest_opset=8,
)
