"""Rotary angles computed as frequency × position id. In half precision an angle near 1,000 is off by up to 0.5.

They are looked up instead, less their whole turns, as the sum of a coarse and a fine step.
"""

from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import Array, dtype_of, operand, rank_of, reach, size_of, small_constant

_STEPS = 512  # Two tables of this many rows serve the ids from -512 to 261,631.
_REARRANGE = ("Cast", "Concat", "Transpose")
_WIDEN = ("Cast", "Expand", "Reshape", "Unsqueeze")


def _origins(value: ir.Value | None) -> list[ir.Value]:
    def step(value: ir.Value) -> list[ir.Value | None]:
        node = value.producer()
        return [operand(node, 0)] if node and node.op_type in _WIDEN else []

    return reach([value], step)


def _frequencies(node: ir.Node) -> Array | None:
    origins = _origins(operand(node, 0))
    return small_constant(origins[-1]) if origins else None


def _whole_ids(node: ir.Node) -> ir.Value | None:
    """The ids just before they become floats, if the caller gives them. Those that are constant are folded exactly."""
    origins = _origins(operand(node, 1))
    if not origins or not origins[-1].is_graph_input():
        return None
    return origins[-1] if dtype_of(origins[-1]) in (ir.DataType.INT32, ir.DataType.INT64) else None


def _only_turns(node: ir.Node) -> bool:
    def onward(value: ir.Value) -> Iterator[ir.Value]:
        return (reader.outputs[0] for reader in value.consumers() if reader.op_type in _REARRANGE)

    values = reach(node.outputs, onward)
    readers = {reader.op_type for value in values for reader in value.consumers()}
    return readers <= {*_REARRANGE, "Cos", "Shape", "Sin"} and not any(value.is_graph_output() for value in values)


def _applies(node: ir.Node) -> bool:
    return _whole_ids(node) is not None and _frequencies(node) is not None and _only_turns(node)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    ids, frequencies, angles = _whole_ids(node), _frequencies(node), node.outputs[0]
    if ids is None or frequencies is None or angles.dtype != ir.DataType.FLOAT or rank_of(ids) != 2:
        raise Needless
    batch, length = size_of(ids, 0), size_of(ids, 1)
    expected = [batch, frequencies.size, 1], [batch, 1, length]
    if not (batch and length) or any(not v or v.shape != shape for v, shape in zip(node.inputs, expected, strict=True)):
        raise Needless

    def look_up(positions: Array, rows: ir.Value) -> ir.Value:
        table = (np.outer(positions, frequencies) + np.pi) % (2 * np.pi) - np.pi
        return build.op("Gather", build.constant(table, ir.DataType.FLOAT), rows)

    steps, counting = build.constant(_STEPS, ir.DataType.INT32), np.arange(_STEPS, dtype=np.float64)
    shifted = build.add(build.cast(ids, ir.DataType.INT32), steps)
    coarse = build.op("Div", shifted, steps)
    fine = build.op("Sub", shifted, build.op("Mul", coarse, steps))
    return [build.transpose(build.add(look_up((counting - 1) * _STEPS, coarse), look_up(counting, fine)), 0, 2, 1)]


REWRITE = Rewrite(
    "Rotary angles looked up, because half precision cannot hold large ones", {("", "MatMul")}, _build, _applies
)
