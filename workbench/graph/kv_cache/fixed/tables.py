"""Replace what depends on the position alone by constants, and by tables with a row for each position."""

import bisect
from collections.abc import Callable, Mapping

import numpy as np
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.files import format_bytes
from workbench.base.limits import MAX_POSITION_TABLE_BYTES
from workbench.graph.kv_cache.fixed.growth import Growth
from workbench.graph.kv_cache.fixed.positional import Positional, PositionalProgram
from workbench.graph.kv_cache.refusals import cannot_fix
from workbench.graph.rewrites.attention import MASKED
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.values import Array

_SHAPED_BY_OPERANDS = ("Expand", "Reshape", "Slice", "Split", "Squeeze", "Tile", "Unsqueeze")
_SHORTER = "Choose a smaller --context-length."


class TooFewPositions(WorkbenchError):
    def __init__(self, positions: int, length: int) -> None:
        super().__init__(
            f"The model has {positions:,} positions, so its cache cannot hold {length:,} tokens.",
            f"Choose a --context-length of at most {positions}.",
        )
        self.positions = positions


def tabulate(
    positional: Positional,
    growth: Mapping[ir.Value, Growth],
    position: ir.Value,
    length: int,
    context: RewriteContext,
    check_cancelled: Callable[[], None],
) -> None:
    """Rewire every reader of a varying value. Shapes become those of a full cache, and rows are padded on the left."""
    uses = [
        (node, index, value)
        for node in positional.model.graph
        if not positional.computes(node)
        for index, value in enumerate(node.inputs)
        if value is not None and value in positional.varying
    ]
    sizing = [use for use in uses if use[0].op_type in _SHAPED_BY_OPERANDS and use[1] > 0]
    reading = [use for use in uses if not (use[0].op_type in _SHAPED_BY_OPERANDS and use[1] > 0)]
    for node, _, value in reading:
        if value not in growth or not _grows_with_the_keys(growth[value]):
            raise cannot_fix(node, f"reads {value.name}, whose shape does not follow the length of the cache")
    rows = _Rows(positional, [value for _, _, value in reading], growth, length)
    tables = rows.tables([node for node, _, _ in reading], check_cancelled)
    program = PositionalProgram(positional, [value for _, _, value in sizing])
    for (node, index, _), early, full in zip(sizing, program.at(1), program.at(length - 1), strict=True):
        is_cut = node.op_type == "Slice" and growth[node.outputs[0]] != growth.get(node.inputs[0] or node.outputs[0])
        if is_cut and not np.array_equal(early, full):
            raise cannot_fix(node, "cuts a tensor at a place that depends on the position")
        node.replace_input_with(index, _constant(NodeBuilder(context, node), full))
    for (node, index, _), table in zip(reading, tables, strict=True):
        node.replace_input_with(index, _look_up(NodeBuilder(context, node), table, position))


def _grows_with_the_keys(growth: Growth) -> bool:
    return len(growth.axes) <= 1 and all(growth.base[axis] == growth.rate[axis] == 1 for axis in growth.axes)


class _Rows:
    def __init__(
        self, positional: Positional, values: list[ir.Value], growth: Mapping[ir.Value, Growth], length: int
    ) -> None:
        self._program = PositionalProgram(positional, values)
        self._growths = [growth[value] for value in values]
        self._length = length

    def tables(self, readers: list[ir.Node], check_cancelled: Callable[[], None]) -> list[Array]:
        """A table for each value. It has one row if every position's is the end of the last position's."""
        last = self._require(self._length - 1)
        distinct = {id(row): index for index, row in enumerate(last)}
        tables = {index: last[index][np.newaxis] for index in distinct.values()}
        for position in range(self._length - 1):
            check_cancelled()
            rows = self._require(position)
            for index, table in tables.items():
                end = tuple(
                    slice(whole - size, None) for whole, size in zip(table.shape[1:], rows[index].shape, strict=True)
                )
                if len(table) == 1 and not np.array_equal(last[index][end], rows[index]):
                    table = tables[index] = self._repeated(table, readers[index])
                if len(table) > 1:
                    table[position, ...][end] = rows[index]
        for index, table in tables.items():
            if self._growths[index].axes and table.dtype.kind == "f":  # a mask must survive half precision
                tables[index] = np.maximum(table, table.dtype.type(MASKED))
        return [tables[distinct[id(row)]] for row in last]

    def _repeated(self, table: Array, reader: ir.Node) -> Array:
        size = table.nbytes * self._length
        if size > MAX_POSITION_TABLE_BYTES:
            limit = format_bytes(MAX_POSITION_TABLE_BYTES)
            raise cannot_fix(reader, f"needs a table of {format_bytes(size)}, and the limit is {limit}", _SHORTER)
        return np.repeat(table, self._length, axis=0)

    def _require(self, position: int) -> list[Array]:
        if (rows := self._at(position)) is not None:
            return rows
        self._program.at(0)  # This raises if the fault is not caused by the length.
        positions = bisect.bisect_left(range(position), True, key=lambda earlier: self._at(earlier) is None)
        raise TooFewPositions(positions, self._length)

    def _at(self, position: int) -> list[Array] | None:
        """None past the end of the model's own tables, where a Gather fails and a Slice is truncated."""
        try:
            rows = self._program.at(position)
        except (IndexError, ValueError):
            return None
        is_whole = all(row.shape == growth.at(position) for row, growth in zip(rows, self._growths, strict=True))
        return rows if is_whole else None


def _look_up(build: NodeBuilder, table: Array, position: ir.Value) -> ir.Value:
    if len(table) == 1:
        return _constant(build, table[0])
    dtype = ir.DataType.from_numpy(table.dtype)
    if table.size == len(table) and np.array_equal(table.ravel(), np.arange(len(table))):
        row = position
    else:  # The NPU gathers neither booleans nor 64-bit integers.
        flat = table.reshape(len(table), -1)
        row = build.op("Gather", _constant(build, flat.astype(np.int32) if flat.dtype.kind in "bi" else flat), position)
    shaped = build.reshape(row, *table.shape[1:])
    return shaped if row is not position and table.dtype.kind not in "bi" else build.cast(shaped, dtype)


def _constant(build: NodeBuilder, content: Array) -> ir.Value:
    return build.constant(content, ir.DataType.from_numpy(np.asarray(content).dtype))
