"""GridSample, as Gather and weights."""

import functools
import itertools
import math

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Declined, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder

_LARGEST_EXACT = 2048  # Half precision holds every whole number up to here.
_CUBIC_A = -0.75


def mode_of(node: ir.Node) -> str:
    return node.attributes.get_string("mode", "linear").removeprefix("bi")


def _cubic(build: NodeBuilder, distance: ir.Value, is_near: bool) -> ir.Value:
    a = _CUBIC_A
    first, *rest, last = (a + 2, -a - 3, 0, 1) if is_near else (a, -5 * a, 8 * a, -4 * a)
    result = build.apply("Mul", distance, first)
    for coefficient in rest:
        result = build.apply("Mul", build.apply("Add", result, coefficient), distance)
    return build.apply("Add", result, last)


def _neighbours(build: NodeBuilder, position: ir.Value, mode: str) -> list[tuple[ir.Value, ir.Value | None]]:
    """The whole positions that a sample reads along one axis, each with its weight."""
    if mode == "nearest":
        return [(build.apply("Round", position), None)]
    floor = build.apply("Floor", position)
    above = build.apply("Sub", position, floor)
    below = build.apply("Sub", 1, above)
    weights = {0: below, 1: above}
    if mode == "cubic":
        distances = {-1: build.apply("Add", above, 1), 0: above, 1: below, 2: build.apply("Add", below, 1)}
        weights = {step: _cubic(build, distance, step in (0, 1)) for step, distance in distances.items()}
    return [(build.apply("Add", floor, step) if step else floor, weight) for step, weight in weights.items()]


def _reflected(build: NodeBuilder, place: ir.Value, size: int, is_aligned: bool) -> ir.Value:
    period = max(2 * (size - 1 if is_aligned else size), 1)
    mirror = period if is_aligned else period - 1
    turns = build.apply("Floor", build.apply("Div", build.apply("Add", place, 0.5), period))
    within = build.apply("Sub", place, build.apply("Mul", turns, period))
    return build.apply("Min", within, build.apply("Sub", mirror, within))


def _taps(
    build: NodeBuilder, node: ir.Node, grid: ir.Value, size: int, stride: int
) -> list[tuple[ir.Value, list[ir.Value]]]:
    """Along one axis, each neighbour's offset in the flattened image and the factors of its weight."""
    is_aligned = bool(node.attributes.get_int("align_corners"))
    padding = node.attributes.get_string("padding_mode", "zeros")
    extent = size - 1 if is_aligned else size
    position = build.apply("Add", build.apply("Mul", grid, extent / 2), (size - 1) / 2)
    found = []
    for place, weight in _neighbours(build, position, mode_of(node)):
        read = _reflected(build, place, size, is_aligned) if padding == "reflection" else place
        read = build.apply("Min", build.apply("Max", read, 0), size - 1)
        factors = [weight] if weight else []
        if padding == "zeros":
            factors.append(build.cast(build.apply("Equal", read, place), typed(grid, FLOATS)))
        found.append((build.apply("Mul", build.cast(read, ir.DataType.INT32), stride), factors))
    return found


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, grid = required(node, 0), required(node, 1)
    dtype = typed(source, FLOATS)
    batch, channels, *lengths = sizes(source)
    points = sizes(grid)[1:-1]
    if max(lengths) > _LARGEST_EXACT:
        raise Declined(f"Half precision cannot address an axis longer than {_LARGEST_EXACT:,}.")
    pixels = build.reshape(build.transpose(build.reshape(source, batch, channels, -1), 0, 2, 1), -1, channels)
    grid = build.cast(build.reshape(grid, batch, -1, len(lengths)), dtype)
    per_axis = [
        _taps(build, node, build.take(grid, 2, len(lengths) - 1 - axis), size, math.prod(lengths[axis + 1 :]))
        for axis, size in enumerate(lengths)
    ]
    starts = build.constant(np.arange(batch)[:, None, None] * math.prod(lengths), ir.DataType.INT32)
    terms = []
    for corner in itertools.product(*per_axis):
        rows = build.reshape(build.add(starts, *(offset for offset, _ in corner)), -1)
        picked = build.reshape(build.op("Gather", pixels, rows), batch, -1, channels)
        factors = [*(factor for _, factors in corner for factor in factors), picked]
        terms.append(functools.reduce(functools.partial(build.apply, "Mul"), factors))
    return [build.reshape(build.transpose(build.add(*terms), 0, 2, 1), batch, channels, *points)]


REWRITE = standard_rewrite(
    "GridSample rewritten as Gather and weights, which the NPU computes right", ["GridSample"], _build
)
