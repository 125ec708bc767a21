"""Read from the graph what an output holds."""

import math
from dataclasses import replace

import numpy as np
import onnx_ir as ir

from workbench.graph.model.signature import tensor_info
from workbench.graph.transforms.values import made_by, plain_dims, shape_of
from workbench.samples.meaning import Choice, Meaning, Part, Quantity
from workbench.samples.outputs import with_kind
from workbench.samples.sample import Array

_RESHAPES = ("Reshape", "Squeeze", "Unsqueeze", "Flatten", "Identity", "Cast", "QuantizeLinear", "DequantizeLinear")
_MOVES = (*_RESHAPES, "Transpose")
_DEFAULT_AXES = {"ArgMax": 0, "ArgMin": 0, "TopK": -1}
_MOST_PARTS = 16
_DEEPEST = 16


def meaning_of(output: ir.Value) -> Meaning:
    """Shapes must be inferred, or a joined output counts as one part."""
    meaning = Meaning(_parts(output), is_quantized=made_by(output, "DequantizeLinear") is not None)
    chooser = chooser_of(output)
    if chooser:
        takes_largest = chooser.op_type != "ArgMin" and chooser.attributes.get_int("largest", 1) == 1
        among = _quantity(chooser.inputs[0]) if chooser.inputs[0] else "values"
        meaning = replace(meaning, choice=Choice(chosen_axis(chooser), takes_largest, among))
    others = output.graph.outputs if output.graph is not None and output.is_graph_output() else [output]
    return with_kind(meaning, tensor_info(output), list(map(tensor_info, others)))


def chooser_of(output: ir.Value) -> ir.Node | None:
    """The ArgMax, ArgMin or TopK whose indices the output holds, in their order."""
    source = _before(output, _RESHAPES)
    node = made_by(source, *_DEFAULT_AXES)
    return node if node and source is node.outputs[-1] else None


def chosen_axis(chooser: ir.Node) -> int:
    return chooser.attributes.get_int("axis", _DEFAULT_AXES[chooser.op_type])


def ranking_node(output: ir.Value) -> ir.Node | None:
    """The ArgMax or TopK that gives the output, as indices or as scores."""
    return made_by(_before(output, _RESHAPES), "ArgMax", "TopK")


def _before(value: ir.Value, op_types: tuple[str, ...]) -> ir.Value:
    while True:
        node = made_by(value, *op_types)
        if node is None or node.inputs[0] is None:
            return value
        value = node.inputs[0]


def _quantity(value: ir.Value) -> Quantity:
    value = _before(value, _MOVES)
    node = value.producer()
    if value.dtype == ir.DataType.BOOL:
        return "flags"
    if node is None:
        return "values"
    if node.op_type == "TopK" and value.index():
        return "ranks"
    if node.op_type in ("TopK", "ReduceMax", "ReduceMean", "Slice", "Gather") and _is_probability(node.inputs[0]):
        return "probabilities"
    quantities: dict[str, Quantity] = {"Sigmoid": "probabilities", "Softmax": "distribution"}
    return quantities.get(node.op_type, "values")


def _is_probability(value: ir.Value | None) -> bool:
    return value is not None and _quantity(value) in ("probabilities", "distribution")


def _parts(output: ir.Value) -> tuple[Part, ...]:
    sources: list[ir.Value] = []
    numbers = _number_parts(output, sources, 0) if made_by(_before(output, _MOVES), "Concat") else None
    if numbers is None or not 1 < len(sources) <= _MOST_PARTS:
        return (Part("", _quantity(output)),)
    return tuple(Part(each.name or "", _quantity(each), numbers == number) for number, each in enumerate(sources))


def _number_parts(value: ir.Value, sources: list[ir.Value], depth: int) -> Array | None:
    """For each element, the index in `sources` of the tensor that it came from. An open axis has the size 1."""
    dims = plain_dims(shape_of(value))
    if dims is None or len(sources) > _MOST_PARTS:
        return None
    shape = tuple(dim if isinstance(dim, int) else 1 for dim in dims)
    node = made_by(value, *_MOVES, "Concat")
    if node is None or depth >= _DEEPEST:
        sources.append(value)
        return np.full(shape, len(sources) - 1, np.int8)
    terms = node.inputs if node.op_type == "Concat" else node.inputs[:1]
    found = [_number_parts(term, sources, depth + 1) for term in terms if term]
    known = [each for each in found if each is not None]
    if len(known) < len(found):
        return None
    try:
        if node.op_type == "Concat":
            numbers = np.concatenate(known, node.attributes.get_int("axis", 0))
        elif node.op_type == "Transpose":
            numbers = known[0].transpose(node.attributes.get_ints("perm"))
        else:
            numbers = known[0]
    except ValueError:  # one term's axis is open where another's is fixed
        return None
    return numbers.reshape(shape) if numbers.size == math.prod(shape) else None
