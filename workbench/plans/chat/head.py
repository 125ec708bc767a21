"""Split the projection onto the vocabulary, which can outweigh several layers, into slices that compile apart."""

import itertools
import math
from collections.abc import Callable, Sequence

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.surgery import Names, remove_dead, replace_value
from workbench.graph.transforms.values import Array, operand, reach, size_of, stored_tensor
from workbench.targets.chat_layout import Weights

_ROW_MULTIPLE = 64
_PER_ROW_INPUTS = (1, 2, 3, 5)  # MatMulNBits: weights, scales, zero points, bias


def weights_of(node: ir.Node) -> Weights:
    behind = (_stored_behind(value) for value in node.inputs if value)
    stored = [tensor for tensor in behind if tensor is not None]
    packed = 0
    if node.op_type == "MatMulNBits":
        packed = node.attributes.get_int("K", 0) * node.attributes.get_int("N", 0)
    return Weights(packed or sum(tensor.size for tensor in stored), sum(tensor.nbytes for tensor in stored))


def find_head(logits: ir.Value) -> ir.Node | None:
    upstream = reach([logits], lambda value: getattr(value.producer(), "inputs", ()))
    makers = (value.producer() for value in upstream)
    return next((node for node in makers if node and node.op_type in ("MatMul", "MatMulNBits")), None)


def split_head(model: ir.Model, head: ir.Node, count: int) -> list[str]:
    """Returns the names of the nodes that the head now consists of."""
    width = _width(head)
    if count < 2 or not width:
        return [head.name or ""]
    step = math.ceil(width / count / _ROW_MULTIPLE) * _ROW_MULTIPLE
    names = Names(model.graph)
    slices = [
        _slice(model.graph, head, range(start, stop), width, names)
        for start, stop in itertools.pairwise([*range(0, width, step), width])
    ]
    joined = ir.node("Concat", [each.outputs[0] for each in slices], {"axis": -1}, name=names.fresh(f"{head.name}/all"))
    joined.outputs[0].name = names.fresh(f"{joined.name}/output")
    model.graph.insert_before(head, [*slices, joined])
    mark_origin([*slices, joined], head)
    replace_value(head.outputs[0], joined.outputs[0], names)
    remove_dead(model.graph)
    return [node.name or "" for node in slices]


def _stored_behind(value: ir.Value) -> ir.TensorProtocol | None:
    node = value.producer()
    if node and node.op_type in ("Transpose", "Cast", "DequantizeLinear") and node.inputs[0]:
        return _stored_behind(node.inputs[0])
    return stored_tensor(value)


def _tied_table(head: ir.Node) -> ir.TensorProtocol | None:
    """The embedding table, where the head multiplies by its transpose."""
    weight = operand(head, 1)
    node = weight.producer() if weight else None
    if node is None or node.op_type != "Transpose" or node.inputs[0] is None:
        return None
    return stored_tensor(node.inputs[0]) if list(node.attributes.get_ints("perm", [1, 0])) == [1, 0] else None


def _width(head: ir.Node) -> int | None:
    """The size of the vocabulary, or None if the weights are in a form that cannot be sliced."""
    table = _tied_table(head)
    if head.op_type == "MatMul" and table is not None:
        return table.shape.numpy()[0]
    if any(value is not None and stored_tensor(value) is None for value in head.inputs[1:]):
        return None
    return head.attributes.get_int("N") if head.op_type == "MatMulNBits" else size_of(operand(head, 1), 1)


def _slice(graph: ir.Graph, head: ir.Node, part: range, width: int, names: Names) -> ir.Node:
    name = names.fresh(f"{head.name}/from_{part.start}")
    inputs, attributes = list(head.inputs), dict(head.attributes)

    def store(index: int, tensor: ir.TensorProtocol) -> None:
        tensor.name = names.fresh(f"{name}/weight_{index}")
        inputs[index] = weight = ir.Value(name=tensor.name, const_value=tensor)
        weight.type, weight.shape = ir.TensorType(tensor.dtype), ir.Shape(tensor.shape.numpy())
        graph.register_initializer(weight)

    found = {index: stored_tensor(value) for index, value in enumerate(inputs) if value}
    stored = {index: tensor for index, tensor in found.items() if tensor is not None}
    table = _tied_table(head)
    if head.op_type == "MatMulNBits":
        attributes["N"] = ir.AttrInt64("N", len(part))
        for index in stored.keys() & _PER_ROW_INPUTS:
            store(index, _rows(stored[index], part, width))
    elif table is not None:
        rows = _rows(table, part, width)
        store(1, _lazy(lambda: np.ascontiguousarray(in_memory(rows).numpy().T), rows, rows.shape.numpy()[::-1]))
    else:
        store(1, _lazy(lambda: _columns(stored[1], part), stored[1], (stored[1].shape.numpy()[0], len(part))))
    whole = head.outputs[0]
    shape = ir.Shape([*whole.shape[:-1], len(part)]) if whole.shape else None
    result = ir.Value(name=names.fresh(f"{name}/output"), type=whole.type, shape=shape)
    return ir.Node(head.domain, head.op_type, inputs, attributes.values(), outputs=[result], name=name)


def _lazy(read: Callable[[], Array], like: ir.TensorProtocol, shape: Sequence[int]) -> ir.LazyTensor:
    return ir.LazyTensor(lambda: ir.Tensor(read()), like.dtype, ir.Shape(shape))


def _rows(tensor: ir.TensorProtocol, part: range, width: int) -> ir.TensorProtocol:
    """A share of a tensor that holds `width` equal rows, whether or not it is stored flat."""
    first, *rest = tensor.shape.numpy()
    start, stop = first * part.start // width, first * part.stop // width
    if not isinstance(tensor, ir.ExternalTensor):
        return ir.Tensor(tensor.numpy()[start:stop], tensor.dtype)
    row_bytes, shape = tensor.nbytes // first, ir.Shape([stop - start, *rest])
    offset = (tensor.offset or 0) + start * row_bytes
    return ir.ExternalTensor(tensor.path, offset, (stop - start) * row_bytes, tensor.dtype, shape=shape, name="rows")


def _columns(matrix: ir.TensorProtocol, part: range) -> Array:
    """Read row by row, so that the whole matrix is never in memory."""
    height = matrix.shape.numpy()[0]
    rows = (in_memory(_rows(matrix, range(row, row + 1), height)).numpy() for row in range(height))
    return np.concatenate([row[:, part.start : part.stop].copy() for row in rows])
