"""The range that a graph's first constants suggest for an input: the one that they standardise, or scale to 1."""

from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.transforms.shapes import content_of, evaluate
from workbench.graph.transforms.values import Array, operand, shape_of, stored_tensor

_MOVES = ("Concat", "Flatten", "Gather", "Reshape", "Slice", "Split", "Squeeze", "Transpose", "Unsqueeze")
_KEEP_MOST_VALUES = ("Abs", "Cast", "Clip", "Identity", "Max", "Min", "Relu")
_INVERSES = {"Add": np.subtract, "Sub": np.add, "Mul": np.divide, "Div": np.multiply}
_MOST_STEPS = 10
_MOST_NODES = 2000
_FAR_FROM_ZERO = 3
"""In spreads."""
_USUAL_SPREADS = (1 / 8, 8)
_LARGEST_FACTOR = 2**16
"""That of 16-bit data. A larger one on a whole tensor has another purpose."""
_MOST_COLUMNS = 256
_SCALING_WEIGHTS = (1e-8, 1e-3)
"""The sizes of a row of weights that a scaler was folded into. Smaller ones are unused."""


class Suggested(NamedTuple):
    values: Array
    is_centred: bool
    """Whether a mean is subtracted. That says more of the input than a factor alone."""


def suggested_values(value: ir.Value, opset: int, random: np.random.Generator) -> Suggested | None:
    """None where the constants suggest nothing but the usual ranges. Shapes must be inferred."""
    with np.errstate(all="ignore"):
        found = _Inverter(opset, random).wanted(value, _MOST_STEPS)
    if found is None:
        return None
    mean, one, normal, uniform = np.where(np.isfinite(found).all(axis=0), found, _standard(found.shape[1:], random))
    spread, is_centred = np.abs(one - mean), bool(mean.any())
    if not is_centred and spread.min() == spread.max() > _LARGEST_FACTOR:
        return None
    is_shifted = (np.abs(mean) > _FAR_FROM_ZERO * spread).any()
    is_scaled = ((spread < _USUAL_SPREADS[0]) | (spread > _USUAL_SPREADS[1])).any()
    return Suggested(normal if is_centred else uniform, is_centred) if is_shifted or is_scaled else None


def _standard(shape: tuple[int, ...], random: np.random.Generator) -> Array:
    """Zeros, ones, standard normal values, and values from 0 to 1."""
    return np.stack([np.zeros(shape), np.ones(shape), random.standard_normal(shape), random.random(shape)])


def _sizes(value: ir.Value | None) -> tuple[int, ...] | None:
    shape = shape_of(value) if value else None
    return shape.numpy() if shape is not None and shape.is_static() else None


class _Inverter:
    """Takes the four standard tensors back from the last scaling to the input. NaN marks an element without one."""

    def __init__(self, opset: int, random: np.random.Generator) -> None:
        self._opset, self._random, self._visits = opset, random, 0

    def wanted(self, value: ir.Value, steps: int) -> Array | None:
        found = None
        self._visits += 1
        if not steps or self._visits > _MOST_NODES or not _sizes(value) or 0 in (_sizes(value) or ()):
            return None
        for node, index in value.uses():
            before = self._before(node, index, value, steps - 1)
            if before is not None:
                found = before if found is None else np.where(np.isnan(found), before, found)
        return found

    def _before(self, node: ir.Node, index: int, value: ir.Value, steps: int) -> Array | None:
        op, shape = node.op_type, _sizes(value) or ()
        if op in _MOVES and (not index or op == "Concat"):
            return self._moved_back(node, value, steps)
        if op in ("Gemm", "MatMul") and not index:
            return self._by_weights(node, shape)
        if _sizes(node.outputs[0]) != shape:
            return None
        if op in _KEEP_MOST_VALUES or (op == "Where" and index):
            return self.wanted(node.outputs[0], steps)
        if op in ("Log", "Sqrt"):
            after = self.wanted(node.outputs[0], steps)
            inverse = np.exp if op == "Log" else np.square
            return None if after is None else inverse(after)
        if op == "BatchNormalization" and not index:
            mean, variance = (content_of(each) for each in node.inputs[3:5])
            if mean is None or variance is None:
                return None
            along_channels = (-1, *[1] * (len(shape) - 2))
            standard = _standard(shape, self._random)
            return np.asarray(standard * np.sqrt(variance).reshape(along_channels) + mean.reshape(along_channels))
        constant = content_of(operand(node, 1 - index)) if op in _INVERSES else None
        if constant is None or (index and op in ("Sub", "Div")):
            return None
        after = self.wanted(node.outputs[0], steps)
        return np.asarray(_INVERSES[op](_standard(shape, self._random) if after is None else after, constant))

    def _moved_back(self, node: ir.Node, value: ir.Value, steps: int) -> Array | None:
        """The node runs on each element's number, which shows where that goes."""
        afters = [self.wanted(output, steps) for output in node.outputs]
        if all(after is None for after in afters):
            return None
        shape = _sizes(value) or ()
        numbers = np.arange(1, np.prod(shape) + 1).reshape(shape)
        operands: list[Array | None] = []
        for each in node.inputs:
            if each is value:
                operands.append(numbers)
            else:
                operands.append(
                    np.zeros(_sizes(each) or (), np.int64) if node.op_type == "Concat" else content_of(each)
                )
        before = np.full((4, numbers.size + 1), np.nan)
        for places, after in zip(evaluate(node, self._opset, operands), afters, strict=False):
            if after is not None:
                before[:, places.ravel()] = after.reshape(4, -1)
        return before[:, 1:].reshape(4, *shape)

    def _by_weights(self, node: ir.Node, shape: tuple[int, ...]) -> Array | None:
        second = operand(node, 1)
        tensor = stored_tensor(second) if second else None
        if tensor is None or len(tensor.shape.numpy()) != 2 or len(shape) != 2 or shape[1] > _MOST_COLUMNS:
            return None
        weights = in_memory(tensor).numpy()
        rows = np.abs(weights).max(axis=0 if node.attributes.get_int("transB", 0) else 1)
        is_scaling = (rows > _SCALING_WEIGHTS[0]) & (rows < _SCALING_WEIGHTS[1])
        if len(rows) != shape[1] or not is_scaling.any() or is_scaling.all():
            return None
        return np.asarray(_standard(shape, self._random) / np.where(is_scaling, rows, 1))
