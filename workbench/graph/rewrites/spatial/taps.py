"""Combine chosen elements along one axis: what pools, Resize and Col2Im come down to."""

import math
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import Array


def combine(
    build: NodeBuilder,
    value: ir.Value,
    shape: Sequence[int],
    axis: int,
    indices: Array,
    weights: Array | None = None,
) -> tuple[ir.Value, tuple[int, ...]]:
    """The weighted sum of each output's taps, or without weights their maximum, and the result's shape.

    `indices` and `weights` are taps × outputs.
    """
    taps, outputs = indices.shape
    result = (*shape[:axis], outputs, *shape[axis + 1 :])
    if taps == 1 and (weights is None or (weights == 1).all()):
        if not np.array_equal(indices[0], np.arange(shape[axis])):
            value = build.take(value, axis, indices)
        return value, result
    before, after = math.prod(shape[:axis]), math.prod(shape[axis + 1 :])
    trailing = [after] if after > 1 else []
    picked = build.take(build.reshape(value, before, shape[axis], *trailing), 1, indices)
    picked = build.reshape(picked, before, taps, outputs, *trailing)
    if weights is not None:
        picked = build.apply("Mul", picked, weights.reshape(1, taps, outputs, *[1] * len(trailing)))
    combined = build.reduce("ReduceMax" if weights is None else "ReduceSum", picked, [1])
    return build.reshape(combined, *result), result
