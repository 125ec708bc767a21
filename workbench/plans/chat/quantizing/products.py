"""A decoder's products with a stored matrix, read as float32 whatever form they are stored in."""

from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import append_tensor, in_memory, on_disk, replace_tensors
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.surgery import Names, remove_dead
from workbench.graph.transforms.values import MICROSOFT, Array, made_by, operand, operator, stored_tensor

FLOAT = ir.DataType.FLOAT
Reader = Callable[[], Array]
"""Gives a new array of inputs by outputs, which the caller may change."""

_PACKED = (MICROSOFT, "MatMulNBits")
_CHUNK_VALUES = 2**21


def is_product(node: ir.Node) -> bool:
    """For a graph that `unpack_products` has been over."""
    return operator(node) == ("", "MatMul") and not kept(node) and stored_matrix(operand(node, 1)) is not None


def matrix_of(node: ir.Node) -> ir.TensorProtocol:
    matrix = stored_matrix(operand(node, 1))
    assert matrix is not None
    return matrix


def read(tensor: ir.TensorProtocol) -> Array:
    """A new array."""
    if isinstance(tensor, ir.ExternalTensor):
        flat = np.fromfile(tensor.path, tensor.dtype.numpy(), tensor.size, offset=tensor.offset or 0)
        return flat.reshape(tensor.shape.numpy())
    return tensor.numpy() if isinstance(tensor, ir.LazyTensor) else tensor.numpy().copy()


def rounded_bits(model: ir.Model) -> int | None:
    """Those of most of its products, if their weights are rounded already."""
    bits = [node.attributes.get_int("bits", 4) for node in model.graph if operator(node) == _PACKED]
    return max(set(bits), key=bits.count) if bits else None


def unpack_products(model: ir.Model) -> None:
    """Make each product a MatMul with a float32 matrix, which is computed only when it is read."""
    names = Names(model.graph)
    for node in list(model.graph):
        found = None if kept(node) else _reader_of(node)
        if found:
            weight = initializer(model, names.fresh(f"{node.name}/matrix"), lazy(*found))
            replace_node(node, "", "MatMul", [node.inputs[0], weight])
    remove_dead(model.graph)


def lazy(reader: Reader, shape: Sequence[int]) -> ir.LazyTensor:
    return ir.LazyTensor(lambda: ir.Tensor(reader()), FLOAT, ir.Shape(shape))


def initializer(model: ir.Model, name: str, tensor: ir.TensorProtocol) -> ir.Value:
    tensor.name = name
    value = ir.val(name, tensor.dtype, ir.Shape(tensor.shape.numpy()), const_value=tensor)
    model.graph.register_initializer(value)
    return value


def replace_node(
    node: ir.Node, domain: str, op_type: str, inputs: Sequence[ir.Value | None], **attributes: int
) -> ir.Node:
    """The new node takes over the old one's name, and its result's."""
    graph, old = node.graph, node.outputs[0]
    assert graph
    result = ir.Value(name=old.name, type=old.type, shape=old.shape)
    new = ir.node(op_type, inputs, attributes, domain=domain, outputs=[result], name=node.name)
    mark_origin([new], node)
    graph.insert_before(node, new)
    old.replace_all_uses_with(result, replace_graph_outputs=True)
    graph.remove(node, safe=True)
    return new


def compute_weights(model: ir.Model, path: Path) -> None:
    """Write the tensors that are computed on reading to a file, one at a time, and refer to that."""
    with path.open("wb") as file:

        def place(tensor: ir.TensorProtocol) -> ir.TensorProtocol:
            if not isinstance(tensor, ir.LazyTensor):
                return tensor
            return on_disk(tensor, path, append_tensor(file, ir.Tensor(np.ascontiguousarray(tensor.numpy()))))

        replace_tensors(model, place)


def column_chunks(matrix: Array) -> list[slice]:
    """Runs of its outputs that are small enough for temporary copies."""
    step = max(_CHUNK_VALUES // len(matrix), 256)
    return [slice(start, start + step) for start in range(0, matrix.shape[1], step)]


def stored_matrix(value: ir.Value | None) -> ir.TensorProtocol | None:
    tensor = stored_tensor(value) if value else None
    return tensor if tensor is not None and tensor.dtype == FLOAT and len(tensor.shape) == 2 else None


def transposed_matrix(value: ir.Value | None) -> ir.TensorProtocol | None:
    """The stored matrix that the value is the transpose of."""
    turning = made_by(value, "Transpose")
    if turning is None or list(turning.attributes.get_ints("perm", [1, 0])) != [1, 0]:
        return None
    return stored_matrix(turning.inputs[0])


def _reader_of(node: ir.Node) -> tuple[Reader, Sequence[int]] | None:
    if operator(node) == _PACKED:
        return _packed_reader(node)
    table = transposed_matrix(operand(node, 1)) if operator(node) == ("", "MatMul") else None
    if table is None:
        return None
    return lambda: read(table).T, table.shape.numpy()[::-1]


def _packed_reader(node: ir.Node) -> tuple[Reader, Sequence[int]] | None:
    given = [operand(node, index) for index in (1, 2, 3)]
    packed, scales, zeros = (stored_tensor(value) if value else None for value in given)
    bits, block = node.attributes.get_int("bits", 4), node.attributes.get_int("block_size", 0)
    depth, width = node.attributes.get_int("K", 0), node.attributes.get_int("N", 0)
    if packed is None or scales is None or (given[2] and zeros is None) or any(node.inputs[4:]) or 8 % bits:
        return None

    def reader() -> Array:
        data, steps = read(packed).reshape(width, -1), read(scales).reshape(width, -1, 1)
        zero: Array = np.full((width, 1, 1), 2 ** (bits - 1), np.float32)
        if zeros is not None:
            zero = in_memory(zeros).numpy().reshape(width, -1)
            if zero.dtype == np.uint8:
                zero = _digits(zero, bits)
            zero = zero[:, : steps.shape[1], None].astype(np.float32)
        matrix = np.empty((depth, width), np.float32)
        for part in column_chunks(matrix):
            blocks = _digits(data[part], bits).reshape(-1, steps.shape[1], block)
            matrix[:, part] = ((blocks - zero[part]) * steps[part]).reshape(len(blocks), -1)[:, :depth].T
        return matrix

    return reader, (depth, width)


def _digits(rows: Array, bits: int) -> Array:
    """A byte holds its first number in its lowest bits."""
    return np.stack([(rows >> shift) & (2**bits - 1) for shift in range(0, 8, bits)], -1).reshape(len(rows), -1)
