"""A piece is a few nodes of a graph, cut out and fed the CPU's own inputs. Many run side by side in one model."""

import hashlib
import math
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.rounding import FROM_A_TABLE
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import Array, dtype_of, shape_of, stored_tensor
from workbench.stages.model_keys import is_random
from workbench.stages.verify.activations import Activations
from workbench.stages.verify.inputs import numpy_type

_GELU_AFTER_ERF = 3
_MOST_SETTINGS = 16
_NO_ARITHMETIC = ("Constant", "Identity", "Dropout", "QuantizeLinear", "DequantizeLinear")


@dataclass(frozen=True, eq=False)
class Piece:
    subject: ir.Node
    nodes: Sequence[ir.Node]
    """In the order in which they run."""

    @cached_property
    def inputs(self) -> list[ir.Value]:
        inside = set(self.nodes)
        return list(dict.fromkeys(v for node in self.nodes for v in node.inputs if v and v.producer() not in inside))

    @cached_property
    def exits(self) -> list[ir.Value]:
        inside, results = set(self.nodes), (value for node in self.nodes for value in node.outputs)
        used = (value for value in results if value.is_graph_output() or not inside.issuperset(value.consumers()))
        return [value for value in used if not _is_weight(value)]


def node_pieces(values: Activations, is_on_cpu: Callable[[ir.Node], bool]) -> list[Piece]:
    """One for each node that the NPU computes, with the neighbours that the compiler takes only together with it."""
    order = {node: index for index, node in enumerate(values.model.graph)}
    pieces = []
    for node in order:
        if node.op_type not in _NO_ARITHMETIC and node.outputs[0] not in values.constants and not is_on_cpu(node):
            group = sorted(set(_with_quantization(_with_pattern(node))), key=order.__getitem__)
            if all(map(can_cut_out, group)):
                pieces.append(Piece(node, group))
    return pieces


def can_cut_out(node: ir.Node) -> bool:
    if bodies_of(node) or is_random(node) or kept(node):
        return False
    fed = [value for value in node.inputs if value and stored_tensor(value) is None]
    shapes = map(shape_of, fed)
    return all(map(numpy_type, fed)) and all(shape is not None and shape.is_static() for shape in shapes)


def form_of(piece: Piece, constants: Container[ir.Value], peak: Callable[[ir.Value], float] = lambda _: 0) -> str:
    """Equal for pieces with the same operators, attributes, types, shapes and small constants.

    The error of a lone function that is read from a table depends on how large its input is, so that counts too.
    """
    is_looked_up = len(piece.nodes) == 1 and piece.subject.op_type in FROM_A_TABLE

    def describe(value: ir.Value | None) -> object:
        if value is None:
            return None
        content = content_of(value)
        is_scale = any(reader.op_type.endswith("izeLinear") for reader in value.consumers())
        setting = None
        if content is not None and content.size <= _MOST_SETTINGS and not is_scale:
            setting = content.tobytes()
        size = math.frexp(peak(value))[1] if is_looked_up else None
        return dtype_of(value), str(shape_of(value)), value in constants, setting, size

    facts = [
        (node.domain, node.op_type, sorted(map(str, node.attributes.items())), *map(describe, node.inputs))
        for node in piece.nodes
    ]
    return hashlib.sha256(repr(facts).encode()).hexdigest()


def joined(pieces: Sequence[Piece]) -> Piece:
    inside = {node for piece in pieces for node in piece.nodes}
    return Piece(pieces[0].subject, [node for node in pieces[0].subject.graph or () if node in inside])


def _with_pattern(node: ir.Node) -> list[ir.Node]:
    """A compiler may have Erf only as a part of Gelu."""
    group = [node]
    if node.op_type == "Erf":
        for _ in range(_GELU_AFTER_ERF):
            readers = group[-1].successors()
            if len(readers) == 1 and readers[0].op_type in ("Add", "Mul"):
                group += readers
        group += [before for each in group for before in each.predecessors() if before.op_type in ("Div", "Mul")]
    return group


def _with_quantization(group: list[ir.Node]) -> list[ir.Node]:
    before = [each for node in group for each in node.predecessors() if each.op_type == "DequantizeLinear"]
    after = [each for node in group for each in node.successors() if each.op_type == "QuantizeLinear"]
    return [*before, *group, *after]


def _is_weight(value: ir.Value) -> bool:
    node = value.producer()
    return bool(node and all(each is None or stored_tensor(each) is not None for each in node.inputs))


@dataclass(frozen=True)
class PieceModel:
    model: ir.Model
    feeds: dict[str, Array]
    outputs: dict[Piece, list[str]]
    """The names of each one's exits."""


def needed_values(pieces: Iterable[Piece]) -> list[ir.Value]:
    return list(dict.fromkeys(value for piece in pieces for value in piece.inputs if stored_tensor(value) is None))


def piece_model(pieces: Sequence[Piece], values: Activations, arrays: Mapping[ir.Value, Array]) -> PieceModel:
    source = values.model
    graph = ir.Graph([], [], nodes=[], opset_imports=dict(source.opset_imports), name="pieces")
    built = PieceModel(
        ir.Model(graph, ir_version=max(source.ir_version, 4), functions=list(source.functions.values())), {}, {}
    )
    for number, piece in enumerate(pieces):
        copies: dict[ir.Value | None, ir.Value | None] = {None: None}
        for index, value in enumerate(piece.inputs):
            name, tensor = f"p{number}/in{index}", stored_tensor(value)
            if tensor is None:
                array = np.asarray(arrays[value], order="C")
                tensor = ir.tensor(array)
                if value not in values.constants:
                    built.feeds[name] = array
            copy = copies[value] = ir.val(name, tensor.dtype, tensor.shape.numpy())
            if name in built.feeds:
                graph.inputs.append(copy)
            else:  # as a Constant, since an initializer would rename the tensor that it shares with the source
                graph.append(ir.node("Constant", [], {"value": tensor}, outputs=[copy], name=f"{name}/constant"))
        for index, node in enumerate(piece.nodes):
            name = f"p{number}/n{index}"
            results = [
                ir.Value(name=each.name and f"{name}/{n}", type=each.type) for n, each in enumerate(node.outputs)
            ]
            inputs = [copies[value] for value in node.inputs]
            graph.append(
                ir.Node(node.domain, node.op_type, inputs, node.attributes.values(), outputs=results, name=name)
            )
            copies.update(zip(node.outputs, results, strict=True))
        exits = [twin for value in piece.exits if (twin := copies[value])]
        graph.outputs.extend(exits)
        built.outputs[piece] = [value.name or "" for value in exits]
    return built
