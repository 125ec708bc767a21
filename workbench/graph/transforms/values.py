"""What can be told about a graph's values without running it."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory, is_large

Array = np.ndarray[Any, Any]
Operator = tuple[str, str]

MICROSOFT = "com.microsoft"
_KEEP_WIDTH = {"Cast", "Clip", "Identity", "LayerNormalization", "RotaryEmbedding", "SimplifiedLayerNormalization"}


def operator(node: ir.Node) -> Operator:
    return node.domain, node.op_type


def operand(node: ir.Node, index: int) -> ir.Value | None:
    return node.inputs[index] if index < len(node.inputs) else None


def made_by(value: ir.Value | None, *op_types: str) -> ir.Node | None:
    node = value.producer() if value else None
    return node if node and node.op_type in op_types else None


def producer_inputs(value: ir.Value) -> Sequence[ir.Value | None]:
    node = value.producer()
    return node.inputs if node else ()


def is_used(value: ir.Value) -> bool:
    return bool(value.uses()) or value.is_graph_output()


def reach(
    starts: Iterable[ir.Value | None], step: Callable[[ir.Value], Iterable[ir.Value | None]], limit: int | None = None
) -> list[ir.Value]:
    """The starting values and all that repeated steps lead to, nearest first. At most `limit` steps are taken."""
    found = [value for value in dict.fromkeys(starts) if value is not None]
    seen = set(found)
    for value in itertools.islice(found, limit):
        for neighbour in step(value):
            if neighbour is not None and neighbour not in seen:
                seen.add(neighbour)
                found.append(neighbour)
    return found


def stored_tensor(value: ir.Value) -> ir.TensorProtocol | None:
    """The tensor of an initializer or a Constant node. Its bytes are not read."""
    return ir.convenience.get_const_tensor(value)


def small_constant(value: ir.Value | None) -> Array | None:
    tensor = None if value is None else stored_tensor(value)
    return None if tensor is None or is_large(tensor) else in_memory(tensor).numpy()


def shape_of(value: ir.Value) -> ir.Shape | None:
    tensor = stored_tensor(value)
    return value.shape if tensor is None else ir.Shape(tensor.shape.numpy())


def plain_dims(shape: ir.Shape | None) -> list[int | str | None] | None:
    """Each axis's size or name, or None where it has neither. Some exporters write an unknown size as -1."""

    def plain(dim: int | ir.SymbolicDim) -> int | str | None:
        if isinstance(dim, ir.SymbolicDim):
            return dim.value
        return dim if dim >= 0 else None

    return None if shape is None else list(map(plain, shape))


def dtype_of(value: ir.Value) -> ir.DataType | None:
    tensor = stored_tensor(value)
    return value.dtype if tensor is None else tensor.dtype


def rank_of(value: ir.Value) -> int | None:
    shape = shape_of(value)
    return None if shape is None else len(shape)


def size_of(value: ir.Value | None, axis: int) -> int | None:
    shape = None if value is None else shape_of(value)
    size = shape[axis] if shape is not None and -len(shape) <= axis < len(shape) else None
    return size if isinstance(size, int) and size >= 0 else None


def width_of(value: ir.Value | None) -> int | None:
    """The size of the last axis: as recorded, or else as the projection that made the value implies."""
    while value is not None and size_of(value, -1) is None:
        node = value.producer()
        if node is None:
            return None
        if node.op_type == "MatMulNBits":
            return node.attributes.get_int("N")
        if node.op_type == "Reshape":
            target = small_constant(operand(node, 1))
            return int(target[-1]) if target is not None and target.size and target[-1] > 0 else None
        if node.op_type == "Add":
            widest = max(size_of(term, -1) or 0 for term in node.inputs)
            return widest if widest > 1 else None
        if node.op_type == "MatMul":
            value = operand(node, 1)
        elif node.op_type in _KEEP_WIDTH:
            value = operand(node, 0)
        else:
            return None
    return size_of(value, -1)
