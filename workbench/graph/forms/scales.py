"""Fold constant factors into the weights of a linear layer."""

import math

import onnx_ir as ir

from workbench.graph.forms.projections import Projection, is_private, projection_of
from workbench.graph.rewrites.rewrite import FLOATS, Needless, Outputs, required, scalar, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.values import made_by

_LEAST, _MOST = 1 / 64, 64
"""Beyond these, scaled weights may leave the range that half precision holds well."""


def _factor_of(node: ir.Node) -> tuple[ir.Value, float] | None:
    """The other operand and the number, if the node scales by one."""
    if node.op_type not in ("Mul", "Div"):
        return None
    for data, other in (node.inputs, node.inputs[::-1])[: 1 + (node.op_type == "Mul")]:
        number = scalar(other)
        if data and number and math.isfinite(number) and sizes(data) == sizes(node.outputs[0]):
            return data, number if node.op_type == "Mul" else 1 / number
    return None


def _behind(value: ir.Value) -> Projection | None:
    """The layer that the value comes from, through nodes that a factor passes."""
    while is_private(value) and (node := made_by(value, "Transpose", "Reshape", "Mul", "Div")):
        factor = _factor_of(node)
        if node.op_type in ("Mul", "Div") and not factor:
            return None
        value = factor[0] if factor else required(node, 0)
    return projection_of(value)


def _across(value: ir.Value) -> Projection | None:
    """The layer behind the other operand of the product that reads the value, as for keys from a cache."""
    if not is_private(value):
        return None
    [(product, index)] = value.uses()
    return _behind(required(product, 1 - index)) if product.op_type == "MatMul" and not kept(product) else None


def _fold(build: NodeBuilder, node: ir.Node) -> Outputs:
    found = _factor_of(node)
    if not found or not _LEAST <= abs(found[1]) <= _MOST:
        raise Needless
    data, factor = found
    dtype, layer = typed(data, FLOATS), _behind(data) or _across(node.outputs[0])
    if not layer:
        raise Needless
    for owner, index in ((layer.product, 1), (layer.add, layer.bias_index)):
        if owner:
            before, weight = NodeBuilder(build.context, owner), required(owner, index)
            scaled = before.op("Mul", weight, before.constant(factor, dtype))
            scaled.shape, scaled.dtype = ir.Shape(sizes(weight)), dtype
            owner.replace_input_with(index, scaled)
    return [data]


FOLD = standard_rewrite("Constant factors folded into weights", {"Mul", "Div"}, _fold)
