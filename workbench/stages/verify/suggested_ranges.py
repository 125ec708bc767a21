"""The range that a graph's first constants suggest for an input: the one that they standardise, or scale to 1."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.values import Array, shape_of

_RESHAPES = ("Cast", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze")
_MOST_STEPS = 8
_FAR_FROM_ZERO = 3
"""In spreads."""
_LARGEST_FACTOR = 2**16
"""That of 16-bit data. A larger one has another purpose."""
_USUAL_SPREADS = (1 / 8, 8)

_Undo = Callable[[Array], Array]


class Suggested(NamedTuple):
    values: Array
    is_centred: bool
    """Whether a mean is subtracted. That says more of the input than a factor alone."""


def suggested_values(value: ir.Value, random: np.random.Generator) -> Suggested | None:
    """None where the constants suggest nothing but the usual ranges. Shapes must be inferred."""
    steps: list[_Undo] = []
    while len(steps) < _MOST_STEPS:
        undone = next(((node, undo) for node in value.consumers() if (undo := _undo(node, value))), None)
        if undone is None:
            break
        steps.append(undone[1])
        value = undone[0].outputs[0]
    shape = _sizes(value)
    if not steps or shape is None:
        return None

    def before(array: Array) -> Array:
        for step in reversed(steps):
            array = step(array)
        return array

    with np.errstate(all="ignore"):
        mean = before(np.zeros(shape))
        spread = np.abs(before(np.ones(shape)) - mean)
        values = before(random.standard_normal(shape) if mean.any() else random.random(shape))
    if not np.isfinite(values).all() or (not mean.any() and spread.max() > _LARGEST_FACTOR):
        return None
    is_shifted = bool((np.abs(mean) > _FAR_FROM_ZERO * spread).any())
    is_scaled = bool(((spread < _USUAL_SPREADS[0]) | (spread > _USUAL_SPREADS[1])).any())
    return Suggested(values, bool(mean.any())) if is_shifted or is_scaled else None


def _sizes(value: ir.Value) -> tuple[int, ...] | None:
    shape = shape_of(value)
    return shape.numpy() if shape is not None and shape.is_static() else None


def _undo(node: ir.Node, value: ir.Value) -> _Undo | None:
    """What gives the node's input from its output, if it only moves, shifts or scales the value."""
    before, after, op = _sizes(value), _sizes(node.outputs[0]), node.op_type
    if before is None or after is None or np.prod(before) != np.prod(after):
        return None
    is_first = node.inputs[0] is value
    if op in _RESHAPES and is_first:
        return lambda array: array.reshape(before)
    if op == "Transpose":
        order = node.attributes.get_ints("perm") or range(len(before))[::-1]
        return lambda array: array.transpose(np.argsort(order))
    if op == "BatchNormalization" and is_first:
        mean, variance = (content_of(each) for each in node.inputs[3:5])
        if mean is None or variance is None:
            return None
        along_channels = (-1, *[1] * (len(before) - 2))
        return lambda array: array * np.sqrt(variance).reshape(along_channels) + mean.reshape(along_channels)
    if op not in ("Add", "Sub", "Mul", "Div") or not (is_first or op in ("Add", "Mul")):
        return None
    constant = content_of(node.inputs[1] if is_first else node.inputs[0])
    if constant is None:
        return None
    inverse = {"Add": np.subtract, "Sub": np.add, "Mul": np.divide, "Div": np.multiply}[op]
    return lambda array: np.asarray(inverse(array, constant)).reshape(before)
