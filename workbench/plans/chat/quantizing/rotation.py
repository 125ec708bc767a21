"""Rotate a decoder's residual stream, which leaves its answers as they are.

A few channels of that stream are thousands of times larger than the rest, so 16 bits cannot hold it. An orthogonal
matrix spreads them over all channels. An RMS norm does not notice it, once its weights are moved into the products
that read the norm, and each product that writes or reads the stream takes the matrix into its own.
"""

import math
from dataclasses import dataclass, field

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.surgery import Names, remove_dead
from workbench.graph.transforms.values import Array, is_used, operand, reach, small_constant, stored_tensor
from workbench.plans.chat.quantizing.products import (
    FLOAT,
    Reader,
    column_chunks,
    initializer,
    is_product,
    lazy,
    matrix_of,
    read,
)

_RMS_NORMS = ("SimplifiedLayerNormalization", "RMSNormalization")


class Rotation:
    """Random signs, and then a Hartley transform along each axis of the channels folded into a rectangle."""

    def __init__(self, size: int) -> None:
        rows = max(each for each in range(1, math.isqrt(size) + 1) if size % each == 0)
        self.signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), size)
        self.left, self.right = _hartley(rows), _hartley(size // rows)

    def turn(self, matrix: Array) -> Array:
        """Rotate each column, in place."""
        rows = len(self.left)
        for part in column_chunks(matrix):
            signed = np.multiply(matrix[:, part], self.signs[:, None], order="C")
            mixed = (self.left @ signed.reshape(rows, -1)).reshape(rows, len(self.right), -1)
            matrix[:, part] = (self.right @ mixed).reshape(signed.shape)
        return matrix


@dataclass
class _Stream:
    writers: list[ir.Node] = field(default_factory=list)
    norms: list[ir.Node] = field(default_factory=list)
    biases: list[ir.Value] = field(default_factory=list)


def rotate(model: ir.Model, look_up: ir.Model) -> bool:
    """False, with nothing changed, if the stream has other readers or writers, as with a LayerNormalization."""
    entry = next((value for value in model.graph.inputs if value.name == look_up.graph.outputs[0].name), None)
    stream = _find_stream(entry) if entry and len(look_up.graph.outputs) == 1 else None
    if stream is None or not stream.writers:
        return False
    size = matrix_of(stream.writers[0]).shape.numpy()[1]
    constants = [*stream.biases, *(norm.inputs[1] for norm in stream.norms)]
    if any(_vector(value, size) is None for value in constants):
        return False
    rotation, names = Rotation(size), Names(model.graph)

    def give(node: ir.Node, index: int, tensor: ir.TensorProtocol) -> None:
        node.replace_input_with(index, initializer(model, names.fresh(f"{node.name}/rotated"), tensor))

    for node in stream.writers:
        give(node, 1, lazy(_writing(matrix_of(node), rotation), matrix_of(node).shape.numpy()))
    for norm in stream.norms:
        weights = _vector(norm.inputs[1], size)
        assert weights is not None
        for node in norm.successors():
            give(node, 1, lazy(_reading(matrix_of(node), weights, rotation), matrix_of(node).shape.numpy()))
        give(norm, 1, ir.tensor(np.ones(size, np.float32)))
    for bias in stream.biases:
        values = _vector(bias, size)
        assert values is not None
        turned = rotation.turn(values[:, None]).ravel()
        for node, index in list(bias.uses()):
            give(node, index, ir.tensor(turned))
    remove_dead(model.graph)
    _rotate_output(look_up, rotation)
    return True


def _hartley(size: int) -> Array:
    """It is orthogonal and symmetric, for any size."""
    angles = 2 * np.pi * np.outer(np.arange(size), np.arange(size)) / size
    return np.asarray((np.cos(angles) + np.sin(angles)) / math.sqrt(size), np.float32)


def _writing(matrix: ir.TensorProtocol, rotation: Rotation) -> Reader:
    return lambda: rotation.turn(read(matrix).T).T


def _reading(matrix: ir.TensorProtocol, norm_weights: Array, rotation: Rotation) -> Reader:
    def reader() -> Array:
        values = read(matrix)
        values *= norm_weights[:, None]
        return rotation.turn(values)

    return reader


def _vector(value: ir.Value | None, size: int) -> Array | None:
    tensor = stored_tensor(value) if value else None
    return read(tensor) if tensor is not None and tensor.shape.numpy() == (size,) else None


def _terms(node: ir.Node | None) -> list[ir.Value]:
    """The inputs of a node that commutes with a rotation; empty for any other."""
    if node is None or node.domain or kept(node):
        return []
    inputs = [value for value in node.inputs if value]
    if node.op_type in ("Add", "Sub", "Identity"):
        return inputs
    factor = small_constant(operand(node, 1)) if node.op_type in ("Mul", "Div") else None
    return inputs[:1] if factor is not None and factor.size == 1 else []


def _find_stream(entry: ir.Value) -> _Stream | None:
    def neighbours(value: ir.Value) -> list[ir.Value]:
        sums = [node.outputs[0] for node in value.consumers() if value in _terms(node)]
        return [*sums, *_terms(value.producer())]

    stream = _Stream()
    for value in reach([entry], neighbours):
        maker = value.producer()
        if maker and is_product(maker):
            stream.writers.append(maker)
        elif stored_tensor(value) is not None:
            stream.biases.append(value)
        elif value is not entry and not _terms(maker):
            return None
        readers = [node for node in value.consumers() if value not in _terms(node) and node.op_type != "Shape"]
        if value.is_graph_output() or not all(_is_plain_norm(node, value) for node in readers):
            return None
        stream.norms += readers
    return stream


def _is_plain_norm(node: ir.Node, value: ir.Value) -> bool:
    """An RMS norm of that value which only products read."""
    if node.op_type not in _RMS_NORMS or node.inputs[0] is not value or node.attributes.get_int("axis", -1) != -1:
        return False
    is_seen = node.outputs[0].is_graph_output() or any(map(is_used, node.outputs[1:]))
    return not is_seen and all(map(is_product, node.successors()))


def _rotate_output(look_up: ir.Model, rotation: Rotation) -> None:
    """The two small factors take the CPU less time than a second table would take space."""
    graph, rows = look_up.graph, look_up.graph.outputs[0]
    maker = rows.producer()
    assert maker
    context = RewriteContext(look_up)
    end = ir.node("Identity", [rows], name=context.names.fresh("rotation"))
    mark_origin([end], maker)
    graph.append(end)
    build = NodeBuilder(context, end)
    signed = build.op("Mul", rows, build.constant(rotation.signs, FLOAT))
    folded = build.reshape(signed, 0, 0, len(rotation.left), len(rotation.right))
    mixed = build.op("MatMul", build.constant(rotation.left, FLOAT), folded)
    turned = build.reshape(build.op("MatMul", mixed, build.constant(rotation.right, FLOAT)), 0, 0, -1)
    turned.type, turned.shape, name = rows.type, rows.shape, rows.name
    rows.name = context.names.fresh(f"{name}/unrotated")
    turned.name, graph.outputs[0] = name, turned
    remove_dead(graph)
