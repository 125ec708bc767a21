"""Say which nodes are quantized, and in which width.

The body lies between the first products and the last. What comes before it, such as an image step or a mask, and what
follows, such as top-k or the joining of boxes and scores, stays in float and keeps its meaning.
"""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import onnx_ir as ir

from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.values import dtype_of, operand, rank_of, reach
from workbench.graph.transforms.work import elements_of
from workbench.targets.backend import QdqForm
from workbench.worker.messages.quantizing import TensorType

PRODUCTS = ("Conv", "ConvTranspose", "Gemm", "MatMul")
_MOVES = (
    "Reshape",
    "Transpose",
    "Squeeze",
    "Unsqueeze",
    "Flatten",
    "Slice",
    "Split",
    "Gather",
    "MaxPool",
    "AveragePool",
    "Resize",
)
"""The quantizer gives their result their input's range."""
_NORMS = ("LayerNormalization", "InstanceNormalization")
_ARITHMETIC = (
    *("Add", "Sub", "Mul", "Div", "Relu", "Clip", "LeakyRelu", "Sigmoid", "Tanh", "Gelu", "HardSwish", "Softmax"),
    *("GlobalAveragePool", "GlobalMaxPool", "ReduceMean", "Concat", "Where", "Pad", "DepthToSpace", *_NORMS),
)
_SMALLEST_TABLE = 2**16
_LARGEST_WIDE_RESULT = 2**14

FLOAT = 32
Widths = Mapping[ir.Node, int]


@dataclass(frozen=True, eq=False)
class Layer:
    """A node's result, with the tensors that are only moved copies of it."""

    node: ir.Node
    values: list[ir.Value]
    nodes: set[ir.Node] = field(default_factory=set)
    """All that make or read them. Its rounding is gone only once these are all raised."""


class Layers:
    def __init__(self, model: ir.Model) -> None:
        self.model = model
        graph = model.graph
        products = {
            node for node in graph if node.op_type in PRODUCTS and _is_float(node.outputs[0]) and not kept(node)
        }
        after = _reached(products, graph, forwards=True)
        before = _reached(products, graph, forwards=False)
        self.tables = {node for node in graph if _is_look_up(node)}
        self._refused: set[ir.Node] = set()
        self.body: dict[ir.Node, None] = {}
        for node in graph:
            source = node.inputs[0].producer() if node.inputs and node.inputs[0] else None
            is_able = node.op_type in (*PRODUCTS, *_ARITHMETIC) or (node.op_type in _MOVES and source in self.body)
            is_inside = node in after and node in before
            if is_able and is_inside and not node.domain and _is_float(node.outputs[0]) and not kept(node):
                self.body[node] = None
        leads_on = _reached({each for node in products for each in node.predecessors()}, graph, forwards=False)
        self._last = {
            node for node in products - leads_on if (elements_of(node.outputs[0]) or 0) <= _LARGEST_WIDE_RESULT
        }

    @cached_property
    def all(self) -> list[Layer]:
        """Those whose input comes from outside the body are named after their first reader."""
        found = []
        for node in self.body:
            entering = [
                v for v in activations(node.inputs) if v.producer() not in self.body and v.producer() not in self.tables
            ]
            made = [] if node.op_type in _MOVES else activations(node.outputs)
            if values := reach([*entering, *made], self._moved):
                touching = (each for value in values for each in (value.producer(), *value.consumers()))
                found.append(Layer(node, values, {each for each in touching if each in self.body and each}))
        return found + [Layer(node, [], {node}) for node in self.model.graph if node in self.tables]

    def widths(self, bits: int, raised: Mapping[Layer, int]) -> dict[ir.Node, int]:
        """For each node that is quantized. A small final result, such as logits, gets 16 bits at no cost."""
        widths = {node: 16 if node in self._last else bits for node in self.body} | dict.fromkeys(self.tables, 8)
        for layer, width in raised.items():
            widths |= {node: max(width, widths[node]) for node in layer.nodes if width == FLOAT or node in self.body}
        return {node: width for node, width in widths.items() if width != FLOAT and node not in self._refused}

    def leave_in_float(self, user_nodes: Collection[str]) -> bool:
        """For nodes that the NPU refuses in quantized form. Returns whether any was quantized."""
        found = {node for node in (*self.body, *self.tables) if origin_of(node) in user_nodes} - self._refused
        self._refused |= found
        return bool(found)

    def _moved(self, value: ir.Value) -> list[ir.Value]:
        moves = (node for node in value.consumers() if node.op_type in _MOVES and node in self.body)
        return [each for node in moves if node.inputs[0] is value for each in activations(node.outputs)]


def tensor_types(widths: Widths, form: QdqForm) -> dict[str, TensorType]:
    types = {}
    for node, bits in widths.items():
        for value in activations((*node.inputs, *node.outputs)):
            readers = {each: widths[each] for each in value.consumers() if each in widths}
            maker = value.producer()
            own = widths[maker] if maker and maker in widths else max(readers.values())
            others = frozenset(each.name or "" for each, width in readers.items() if width != own)
            types[value.name or ""] = TensorType(own, form.signed, converted_for=others)
        for index, constant in enumerate(node.inputs):
            if constant and constant.is_initializer() and _is_float(constant) and not _is_bias(node, index):
                types[constant.name or ""] = _constant_type(node, index, bits, form)
    return types


def weight_axis(node: ir.Node) -> int | None:
    """That of the output channels, for a product with a constant weight."""
    weight = operand(node, 1)
    if node.op_type not in PRODUCTS or weight is None or not weight.is_initializer():
        return None
    if node.op_type == "MatMul":
        return 1 if rank_of(weight) == 2 else None
    if node.op_type == "ConvTranspose":
        return 1 if node.attributes.get_int("group", 1) == 1 else None
    return int(node.op_type == "Gemm" and not node.attributes.get_int("transB", 0))


def activations(values: Iterable[ir.Value | None]) -> list[ir.Value]:
    return [value for value in values if value and value.name and _is_float(value) and not value.is_initializer()]


def _constant_type(node: ir.Node, index: int, bits: int, form: QdqForm) -> TensorType:
    if node.op_type in PRODUCTS and index == 1:
        return TensorType(8, True, weight_axis(node) if form.per_channel else None)
    return TensorType(8 if node.op_type in _NORMS else bits, form.signed)


def _is_bias(node: ir.Node, index: int) -> bool:
    return index == 2 and node.op_type in (*PRODUCTS, *_NORMS)


def _is_float(value: ir.Value) -> bool:
    return dtype_of(value) == ir.DataType.FLOAT


def _is_look_up(node: ir.Node) -> bool:
    table = node.inputs[0] if node.op_type == "Gather" and not kept(node) else None
    return bool(table and table.is_initializer() and _is_float(table) and (elements_of(table) or 0) >= _SMALLEST_TABLE)


def _reached(starts: set[ir.Node], graph: ir.Graph, *, forwards: bool) -> set[ir.Node]:
    """With the starts themselves. A shape carries no data."""
    found = set(starts)
    neighbours = ir.Node.predecessors if forwards else ir.Node.successors
    ordered = iter(graph) if forwards else reversed(graph)
    for node in ordered:
        if node.op_type not in ("Shape", "Size") and not found.isdisjoint(neighbours(node)):
            found.add(node)
    return found
