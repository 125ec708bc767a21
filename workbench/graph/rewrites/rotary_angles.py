"""Angles computed as position × frequency, for rotary and sinusoidal embeddings.

In half precision an angle near 1,000 is off by up to 0.5. Where the positions are bounded, the angles are looked up
instead, less their whole turns: in one table, or as the sum of a coarse and a fine step.
"""

import math
from collections.abc import Iterator

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import INTEGERS, Needless, Outputs, Rewrite, required, scalar, sizes, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.exact.bounds import POSITIONS, Interval, is_integer
from workbench.graph.transforms.exact.intervals import SMALL_ANGLE, Intervals
from workbench.graph.transforms.exact.operators import CASTS, MOVES, PRODUCTS, RESHAPES, is_followed, numbers_of
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.values import Array, made_by, reach
from workbench.graph.transforms.work import elements_of

_MOST_ROWS = 1024
_LARGEST_ANGLE = 2**20  # Beyond it the original's own rounding, which a table lacks, passes 0.03.
_TURNS = ("Cos", "Sin")
_FLOAT = ir.DataType.FLOAT


def _only_turns(node: ir.Node) -> bool:
    def moves(reader: ir.Node) -> bool:
        return reader.op_type in MOVES and (reader.op_type not in CASTS or reader.attributes.get_int("to") == _FLOAT)

    def onward(value: ir.Value) -> Iterator[ir.Value]:
        return (output for reader in value.consumers() if moves(reader) for output in reader.outputs)

    values = reach(node.outputs, onward)
    ends = {reader.op_type for value in values for reader in value.consumers() if not moves(reader)} - {"Shape"}
    return bool(ends) and ends.issubset(_TURNS) and not any(value.is_graph_output() for value in values)


def _step_back(value: ir.Value) -> tuple[ir.Value, float] | None:
    """The value that this one is a multiple of, element by element, and the factor."""
    node = made_by(value, "Cast", "Div", "Expand", "Mul", *RESHAPES)
    if node is None or value.dtype not in (_FLOAT, *INTEGERS):
        return None
    source, *others = numbers_of(node)
    if node.op_type == "Mul" and scalar(source):
        source, others = others[0], [source]
    factor = scalar(others[0]) if others else 1.0
    if not factor or elements_of(source) != elements_of(value):
        return None
    if is_integer(value) and (others or not is_integer(source)):
        return None
    return source, 1 / factor if node.op_type == "Div" else factor


def _positions(node: ir.Node, factor: ir.Value) -> tuple[ir.Value, float, Interval]:
    """The whole numbers behind one factor of the product, what scales them, and their range."""
    ids, scale = factor, 1.0
    while step := _step_back(ids):
        ids, scale = step[0], scale * step[1]
    found = Intervals().of(ids)
    if node.op_type == "MatMul" and ids.is_graph_input() and is_integer(ids) and len(sizes(ids)) == 2:
        found = found.within(POSITIONS)  # only position ids take this form, whatever their name
    # Two values are a mask, or a guess from a name.
    if not found.is_whole or not 1 < found.high - found.low < _MOST_ROWS**2:
        raise Needless
    return ids, scale, found


def _frequencies(node: ir.Node, factor: ir.Value, constant: Array) -> tuple[Array, int | None]:
    """One row of them, and its axis in the product. There is no axis for a single frequency."""
    shape = sizes(node.outputs[0])
    if node.op_type == "Einsum":
        terms, _, result = node.attributes.get_string("equation", "").replace(" ", "").partition("->")
        if constant.ndim != 1 or not result.endswith(terms.split(",")[1 - node.inputs.index(factor)]):
            raise Needless
        if result[:-1] != terms.split(",")[node.inputs.index(factor)]:
            raise Needless
        return constant, len(shape) - 1
    own = (1,) * (len(shape) - len(sizes(factor))) + sizes(factor)
    axes = [axis for axis, size in enumerate(shape) if size != own[axis]]
    if len(axes) > 1:
        raise Needless
    spread = np.broadcast_to(constant, shape)
    rows = np.moveaxis(spread, axes[0], -1).reshape(-1, shape[axes[0]]) if axes else spread.ravel()
    if (rows != rows[0]).any():
        raise Needless
    return np.asarray(rows[0]), axes[0] if axes else None


def _look_up(build: NodeBuilder, ids: ir.Value, found: Interval, frequencies: Array) -> ir.Value:
    def angles(positions: Array, rows: ir.Value) -> ir.Value:
        table = (np.multiply.outer(positions, frequencies) + np.pi) % (2 * np.pi) - np.pi
        return build.op("Gather", build.constant(table, _FLOAT), rows)

    count = int(found.high - found.low) + 1
    rows = build.cast(ids, ir.DataType.INT32)
    if found.low:
        rows = build.apply("Add", rows, -found.low)
    if count <= _MOST_ROWS:
        return angles(found.low + np.arange(count), rows)
    steps = math.isqrt(count - 1) + 1
    coarse = build.apply("Div", rows, steps)
    fine = build.apply("Sub", rows, build.apply("Mul", coarse, steps))
    return build.apply("Add", angles(found.low + np.arange(steps) * steps, coarse), angles(np.arange(steps), fine))


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    typed(node.outputs[0], [_FLOAT])
    if not is_followed(node):
        raise Needless
    factor, other = required(node, 0), required(node, 1)
    if content_of(other) is None and node.op_type != "Div":
        factor, other = other, factor
    constant = content_of(other)
    if constant is None:
        raise Needless
    ids, scale, found = _positions(node, factor)
    frequencies, axis = _frequencies(node, factor, constant.astype(np.float64))
    with np.errstate(divide="ignore"):
        frequencies = scale / frequencies if node.op_type == "Div" else scale * frequencies
    if not SMALL_ANGLE < found.magnitude * np.abs(frequencies).max() <= _LARGEST_ANGLE:
        raise Needless

    shape = tuple(size for place, size in enumerate(sizes(node.outputs[0])) if place != axis)
    if sizes(ids) != shape:
        ids = build.reshape(ids, *shape)
    angles = _look_up(build, ids, found, frequencies)
    if axis is None or axis == len(shape):
        return [angles]
    return [build.transpose(angles, *range(axis), len(shape), *range(axis, len(shape)))]


REWRITE = Rewrite(
    "Angles of positions looked up, because half precision cannot hold large ones",
    {("", op_type) for op_type in PRODUCTS},
    _build,
    _only_turns,
    skips_constants=True,
)
