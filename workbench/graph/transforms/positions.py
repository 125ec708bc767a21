"""Find a length that is past the end of a model's table of positions."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.shell import quote
from workbench.graph.transforms.values import (
    made_by,
    operand,
    rank_of,
    reach,
    shape_of,
    size_of,
    small_constant,
    stored_tensor,
)

# Indices that pass through these still count positions. Anything else, such as T5's buckets, may fold them.
_KEEP_COUNTING = {"Add", "Cast", "Expand", "Identity", "Mul", "Reshape", "Squeeze", "Tile", "Unsqueeze"}
_BROADCASTING = {"Add", "Div", "Mul", "Sub", "Where"}
_NEARBY = 32


class _Table(NamedTuple):
    """`length` is a tensor whose last axis counts the tokens; it is None for a table that is sliced."""

    reader: ir.Node
    name: str
    positions: int
    length: ir.Value | None
    depends_on_data: bool = False


def check_positions(model: ir.Model, dims: Mapping[str, int]) -> list[str]:
    """Raise if the model cannot run at its fixed `dims`. Returns a note where only the longest inputs would fail."""
    longest = max(dims.values(), default=0)
    tables = [table for node in model.graph for table in _tables(node) if 1 < table.positions < longest]
    if not tables:
        return []
    from workbench.graph.transforms.shapes import infer_shapes  # few jobs get this far

    infer_shapes(model)
    notes = []
    for table in tables:
        length = _mismatched_size(table) if table.length is None else size_of(table.length, -1)
        if length is None or length <= table.positions:
            continue
        name = next((name for name, value in dims.items() if value == length), None)
        message = (
            f"{name or 'The length'} is {length:,}, but the model has {table.positions:,} positions ({table.name})."
        )
        if not table.depends_on_data:
            limit = "--dim " + quote(f"{name}={table.positions}") if name else f"a length of {table.positions:,}"
            raise WorkbenchError(message, f"Use {limit} or less.")
        notes.append(f"{message} An input that reaches past them fails.")
    return list(dict.fromkeys(notes))


def _tables(node: ir.Node) -> Iterator[_Table]:
    if node.op_type == "EmbedLayerNormalization":
        if table := operand(node, 3):
            yield _Table(node, table.name or "", size_of(table, 0) or 0, operand(node, 0), bool(operand(node, 8)))
        return
    table = operand(node, 0)
    if node.op_type not in ("Gather", "Slice") or table is None or stored_tensor(table) is None:
        return
    if node.op_type == "Slice":
        axes, end = small_constant(operand(node, 3)), operand(node, 2)
        if end is not None and stored_tensor(end) is None and (axes is None or axes.size == 1):
            axis = 0 if axes is None else axes.item()
            yield _Table(node, table.name or "", size_of(table, axis) or 0, None)
    elif (rank_of(table) or 0) >= 2 and not node.attributes.get_int("axis", 0):
        yield from _counted(node, table)


def _counted(gather: ir.Node, table: ir.Value) -> Iterator[_Table]:
    """Follow the indices back to what counts the tokens. Some models start counting at 2."""
    value, positions = operand(gather, 1), size_of(table, 0) or 0
    while node := made_by(value, *_KEEP_COUNTING):
        value = operand(node, 0)
        offset = small_constant(operand(node, 1)) if node.op_type == "Add" else None
        if offset is not None and offset.size == 1:
            positions -= int(offset.item())
    if value is None:
        return
    name = table.name or ""
    if made_by(value, "Range"):
        yield _Table(gather, name, positions, value)
    elif made_by(value, "CumSum"):  # it counts from 1
        yield _Table(gather, name, positions - 1, value, depends_on_data=True)
    elif value.producer() is None and "position" in (value.name or ""):
        yield _Table(gather, name, positions, value, depends_on_data=True)


def _mismatched_size(table: _Table) -> int | None:
    """A slice past the end is silently truncated, and then fails to broadcast with the tokens."""
    following = reach(table.reader.outputs, lambda v: [o for node in v.consumers() for o in node.outputs], _NEARBY)
    for node in (node for value in following for node in value.consumers() if node.op_type in _BROADCASTING):
        recorded = [shape_of(value) for value in node.inputs if value]
        shapes = [shape.numpy() for shape in recorded if shape and shape.is_static()]
        for sizes in map(np.array, zip(*(reversed(shape) for shape in shapes), strict=False)):
            if table.positions in sizes and sizes.max() > table.positions:
                return int(sizes.max())
    return None
