"""Recognise a linear layer with stored weights, which a form can scale or split ahead of the run."""

from typing import NamedTuple

import onnx_ir as ir

from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.values import made_by, rank_of, size_of, stored_tensor

_FOLDED = ("Mul", "Slice", "Transpose", "Identity", "Unsqueeze")


class Projection(NamedTuple):
    product: ir.Node
    add: ir.Node | None = None
    bias_index: int = 0


def is_private(value: ir.Value) -> bool:
    """Whether one node alone reads it, and may be changed along with the node that makes it."""
    maker = value.producer()
    return len(value.uses()) == 1 and not value.is_graph_output() and maker is not None and not kept(maker)


def is_weight(value: ir.Value | None) -> bool:
    """Stored, or folded by the runtime. It does not fold DequantizeLinear."""
    if value is None or value.is_graph_input():
        return False
    node = made_by(value, *_FOLDED)
    return all(map(is_weight, node.inputs)) if node else stored_tensor(value) is not None


def projection_of(value: ir.Value) -> Projection | None:
    if not is_private(value):
        return None
    if product := made_by(value, "MatMul"):
        weight = product.inputs[1]
        return Projection(product) if weight and is_weight(weight) and rank_of(weight) == 2 else None
    add = made_by(value, "Add")
    for index, (bias, data) in enumerate((add.inputs, add.inputs[::-1]) if add else ()):
        is_bias = bias and is_weight(bias) and rank_of(bias) == 1 and size_of(bias, 0) == size_of(data, -1)
        found = projection_of(data) if is_bias and data else None
        if found and not found.add:
            return Projection(found.product, add, index)
    return None
