"""Read from the graph what an output holds, so that it is judged as its users would judge it."""

import re
from dataclasses import dataclass
from typing import Literal

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.values import Array, shape_of

_RESHAPES = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Cast", "QuantizeLinear", "DequantizeLinear")
_MAKE_SCORES = ("Softmax", "LogSoftmax", "Gemm")
_NAMES_SCORES = re.compile("logit|score|prob|class", re.IGNORECASE)
_MOST_PARTS = 16
_DEEPEST = 16

Quantity = Literal["values", "probabilities", "distribution", "ranks"]


@dataclass(frozen=True)
class Part:
    name: str
    quantity: Quantity
    where: Array | None = None
    """Its elements, as a mask on the flattened output; None for all."""


@dataclass(frozen=True)
class Meaning:
    parts: tuple[Part, ...] = (Part("", "values"),)
    has_classes: bool = False
    is_quantized: bool = False


def meaning_of(output: ir.Value) -> Meaning:
    """Shapes must be inferred, or a joined output counts as one part."""
    sources: list[ir.Value] = []
    numbers = _number_parts(output, sources, 0)
    parts: tuple[Part, ...] = (Part("", _quantity(output)),)
    if numbers is not None and 1 < len(sources) <= _MOST_PARTS:
        parts = tuple(Part(each.name or "", _quantity(each), numbers.ravel() == n) for n, each in enumerate(sources))
    made_by = getattr(output.producer(), "op_type", "")
    has_classes = made_by in _MAKE_SCORES or bool(_NAMES_SCORES.search(output.name or ""))
    return Meaning(parts, has_classes, made_by == "DequantizeLinear")


def _quantity(value: ir.Value) -> Quantity:
    while (node := value.producer()) and node.op_type in (*_RESHAPES, "Transpose") and node.inputs[0]:
        value = node.inputs[0]
    if node and node.op_type == "TopK":
        return "ranks" if value.index() else "probabilities" if _is_probability(node.inputs[0]) else "values"
    if node and node.op_type in ("ReduceMax", "ReduceMean", "Slice", "Gather") and _is_probability(node.inputs[0]):
        return "probabilities"
    kinds: dict[str, Quantity] = {"Sigmoid": "probabilities", "Softmax": "distribution"}
    return kinds.get(node.op_type if node else "", "values")


def _is_probability(value: ir.Value | None) -> bool:
    return value is not None and _quantity(value) in ("probabilities", "distribution")


def _number_parts(value: ir.Value, sources: list[ir.Value], depth: int) -> Array | None:
    """For each element, the index in `sources` of the tensor that it came from."""
    if (shape := shape_of(value)) is None or not shape.is_static() or len(sources) > _MOST_PARTS:
        return None
    node = value.producer()
    if node and depth < _DEEPEST and node.op_type in (*_RESHAPES, "Transpose", "Concat"):
        terms = node.inputs if node.op_type == "Concat" else node.inputs[:1]
        found = [_number_parts(term, sources, depth + 1) for term in terms if term]
        if len(known := [each for each in found if each is not None]) < len(found):
            return None
        if node.op_type == "Concat":
            return np.concatenate(known, node.attributes.get_int("axis", 0))
        if node.op_type == "Transpose":
            return known[0].transpose(node.attributes.get_ints("perm"))
        return known[0].reshape(shape.numpy()) if known[0].size == np.prod(shape.numpy()) else None
    sources.append(value)
    return np.full(shape.numpy(), len(sources) - 1, np.int8)
