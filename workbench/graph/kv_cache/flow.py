"""Follow keys and values between a graph's boundary and its attention."""

from collections.abc import Iterable, Iterator

import onnx_ir as ir

from workbench.graph.transforms.attention_operators import ATTENTION_OPERATORS, CACHE_BOUND_OPERATORS
from workbench.graph.transforms.surgery import branch_of
from workbench.graph.transforms.values import operand, operator, reach, stored_tensor

FUSED = ATTENTION_OPERATORS | CACHE_BOUND_OPERATORS

# These hand on their first input, rearranged or converted.
CARRIERS = {
    *("Cast", "CastLike", "DequantizeLinear", "DynamicQuantizeLinear", "QuantizeLinear", "Identity"),
    *("Expand", "Flatten", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Transpose", "Unsqueeze"),
}
_WRITERS = {"ScatterElements", "ScatterND", "TensorScatter"}
_PRODUCTS = {"Einsum", "FusedMatMul", "MatMul", "MatMulInteger"}
_AROUND_SOFTMAX = CARRIERS | {"Add", "Clip", "Concat", "Div", "Dropout", "Max", "Mul", "Sub", "Tanh", "Where"}
_NEARBY = 200  # values searched around each Softmax, so that a long chain of them takes linear time


def keys_and_values(graph: ir.Graph) -> Iterator[ir.Value | None]:
    """What each attention reads as keys or values, be it one operator or a Softmax between two products."""
    for node in graph.all_nodes():
        if slots := FUSED.get(operator(node)):
            yield from (operand(node, index) for index in (*slots.keys_and_values, *slots.past))
        elif node.op_type == "Softmax":
            keys, values = _scored_keys(node), _weighted_values(node)
            if keys and values:
                yield from (*keys, *values)


def sources(values: Iterable[ir.Value | None], *, scaled: bool = False) -> list[ir.Value]:
    """The values, and all whose content they carry on unchanged or, if `scaled`, multiplied or rotated."""

    def step(value: ir.Value) -> Iterable[ir.Value | None]:
        node = value.producer()
        if node is None:
            return ()
        if node.op_type == "Concat":
            return node.inputs
        if node.op_type == "If":
            return [branch_of(node, taken).outputs[value.index() or 0] for taken in (True, False)]
        if is_fused_present(value):
            return [operand(node, index) for index in FUSED[operator(node)].past]
        is_scaling = scaled and node.op_type in ("Mul", "Div", "RotaryEmbedding")
        return node.inputs[:1] if is_scaling or node.op_type in CARRIERS or node.op_type in _WRITERS else ()

    return reach(values, step)


def is_fused_present(value: ir.Value) -> bool:
    node = value.producer()
    slots = FUSED.get(operator(node)) if node else None
    return slots is not None and value.index() in slots.present


def carried(past: ir.Value) -> list[ir.Value]:
    """The past, and its rearrangements before anything is joined to it."""

    def step(value: ir.Value) -> Iterator[ir.Value]:
        for node, index in value.uses():
            if index == 0 and node.op_type in CARRIERS:
                yield from node.outputs

    return reach([past], step)


def _weighted_values(softmax: ir.Node) -> list[ir.Value]:
    def step(value: ir.Value) -> list[ir.Value]:
        return [node.outputs[0] for node in value.consumers() if node.op_type in _AROUND_SOFTMAX - {"Add"}]

    return _second_factors(
        node for value in reach(softmax.outputs, step, _NEARBY) for node, index in value.uses() if index == 0
    )


def _scored_keys(softmax: ir.Node) -> list[ir.Value]:
    def step(value: ir.Value) -> Iterable[ir.Value | None]:
        node = value.producer()
        return node.inputs if node and node.op_type in _AROUND_SOFTMAX else ()

    return _second_factors(value.producer() for value in reach(softmax.inputs, step, _NEARBY))


def _second_factors(nodes: Iterable[ir.Node | None]) -> list[ir.Value]:
    factors = (operand(node, 1) for node in nodes if node and node.op_type in _PRODUCTS)
    return [factor for factor in factors if factor is not None and stored_tensor(factor) is None]
