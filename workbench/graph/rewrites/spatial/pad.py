"""Pad, as Gather or Concat."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import (
    FLOATS,
    INTEGERS,
    Needless,
    Outputs,
    parameter,
    required,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import operand

_TYPES = (*FLOATS, *INTEGERS, ir.DataType.BOOL)


def pads_of(node: ir.Node) -> dict[int, tuple[int, int]]:
    """What goes before and after each axis that changes."""
    rank, axes = len(sizes(required(node, 0))), parameter(node, 3)
    listed = parameter(node, 1) if len(node.inputs) > 1 else node.attributes.get_ints("pads")
    chosen = range(rank) if axes is None else [int(axis) % rank for axis in axes]
    if listed is None or np.size(listed) != 2 * len(chosen):
        raise Needless
    pairs = np.reshape(listed, (2, -1)).T.tolist()
    return {axis: (before, after) for axis, (before, after) in zip(chosen, pairs, strict=True) if before or after}


def pad_with(
    build: NodeBuilder, value: ir.Value, shape: list[int], axis: int, before: int, after: int, filling: ir.Value
) -> ir.Value:
    """Pad one axis with a scalar, or crop it where an amount is negative. `shape` is brought up to date."""

    def border(length: int) -> list[ir.Value]:
        if not length:
            return []
        return [build.op("Expand", filling, build.constant([*shape[:axis], length, *shape[axis + 1 :]]))]

    places = np.arange(-before, shape[axis] + after)
    kept = places[(places >= 0) & (places < shape[axis])]
    if not kept.size:
        raise Needless
    middle = [value] if kept.size == shape[axis] else [build.take(value, axis, kept)]
    parts = [*border(int((places < 0).sum())), *middle, *border(int((places >= shape[axis]).sum()))]
    shape[axis] = places.size
    return build.concat(parts, axis)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    value, mode = required(node, 0), node.attributes.get_string("mode", "constant")
    dtype, shape = typed(value, _TYPES), list(sizes(value))
    for axis, (before, after) in pads_of(node).items():
        if mode == "constant":
            filling = operand(node, 2) or build.constant(node.attributes.get_float("value", 0.0), dtype)
            value = pad_with(build, value, shape, axis, before, after, filling)
            continue
        kept = np.arange(max(-before, 0), shape[axis] + min(after, 0))
        if not kept.size or mode not in ("edge", "reflect", "wrap"):
            raise Needless
        value = build.take(value, axis, np.pad(kept, (max(before, 0), max(after, 0)), mode))  # type: ignore[call-overload]
    return [value]


REWRITE = standard_rewrite("Pad rewritten as Gather or Concat, which the NPU computes right", ["Pad"], _build)
