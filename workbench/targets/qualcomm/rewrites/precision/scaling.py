"""Recompute a value from inputs that are scaled, as the model runs, to fill half precision's range.

That leaves the result scaled by a known factor wherever f(s·x) = sᵈ·f(x), as for filters, squares and sums.
"""

import math
from typing import NamedTuple

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.number_formats import HALF
from workbench.graph.rewrites.reductions import reduced_axes
from workbench.graph.rewrites.rewrite import FLOATS, Needless, required, scalar, sizes, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.shapes import content_of, evaluate
from workbench.graph.transforms.values import Array, made_by, operand, stored_tensor
from workbench.graph.transforms.work import elements_of
from workbench.targets.qualcomm.rewrites.precision.means import squared

_MOVES = ("Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Transpose", "Unsqueeze")
_MOST_WEIGHTS = 1 << 23
_DEEPEST = 24
_DEEPEST_CONSTANT = 4
_SPREADING = (*_MOVES, "Cast", "Concat", "ConstantOfShape", "Expand", "Pad", "ScatterElements", "ScatterND")


class Step(NamedTuple):
    """With operands of at most b in size, a node's result is at most `gain` · b ** `power`."""

    operands: list[ir.Value]
    gain: float = 1.0
    power: float = 1.0
    keeps_sign: bool = True


class Region(NamedTuple):
    """Nodes in the order in which they run, and the values from outside that they scale with."""

    steps: dict[ir.Node, Step]
    leaves: list[ir.Value]


def _weights(value: ir.Value | None) -> Array | None:
    tensor = stored_tensor(value) if value else None
    if tensor is not None and tensor.size <= _MOST_WEIGHTS:
        return np.asarray(in_memory(tensor).numpy(), np.float32)
    return _computed(value, _DEEPEST_CONSTANT)


def _computed(value: ir.Value | None, depth: int) -> Array | None:
    """Also a constant that is too large for shape inference, such as a filter bank scattered into zeros."""
    content, node = content_of(value), value.producer() if value else None
    if content is not None or value is None:
        return content
    if not 0 < (elements_of(value) or 0) <= _MOST_WEIGHTS:
        return None
    if (tensor := stored_tensor(value)) is not None:
        return in_memory(tensor).numpy()
    if not depth or node is None or node.graph is None or node.op_type not in _SPREADING:
        return None
    operands = [_computed(each, depth - 1) for each in node.inputs]
    if any(each is None for each in operands):
        return None
    return next(iter(evaluate(node, node.graph.opset_imports.get("", 1), operands)), None)


def _weighted(node: ir.Node) -> Step | None:
    """A product with constants."""
    weight_slots = (1, 0) if node.op_type in ("Mul", "MatMul") else (1,)
    for index in weight_slots:
        if (weights := _weights(operand(node, index))) is None:
            continue
        if node.op_type == "Div":
            weights = 1 / weights if weights.all() else np.array(np.inf)
        summed = {"MatMul": (-2 if index and weights.ndim > 1 else -1,), "Conv": tuple(range(1, weights.ndim))}
        gain = float(np.abs(weights).sum(axis=summed.get(node.op_type, ())).max(initial=0))
        return Step([required(node, 1 - index)], gain, 1, bool((weights >= 0).all())) if 0 < gain < math.inf else None
    return None


def linear_step(node: ir.Node) -> Step | None:
    kind = "" if node.domain or not node.inputs else node.op_type
    if kind in _MOVES or (kind == "Pad" and not (node.attributes.get_float("value") or _has_filling(node))):
        return Step([required(node, 0)])
    if kind in ("Add", "Sub", "Concat") and not any(_is_constant(value) for value in node.inputs):
        terms = [value for value in node.inputs if value]
        return Step(terms, gain=1 if kind == "Concat" else 2, keeps_sign=kind != "Sub")
    if kind in ("ReduceMean", "ReduceSum"):
        return Step([required(node, 0)], 1 if kind == "ReduceMean" else _count(node))
    if kind == "STFT":
        gain = _window_sum(node)
        return Step([required(node, 0)], 2 * gain, keeps_sign=False) if gain else None
    return _weighted(node) if kind in ("Mul", "Div", "MatMul") or (kind == "Conv" and not operand(node, 2)) else None


def _window_sum(stft: ir.Node) -> float | None:
    if operand(stft, 2) is None:
        return scalar(operand(stft, 3))  # the frame's length, since the default window is all ones
    window = _weights(operand(stft, 2))
    return None if window is None else float(np.abs(window).sum())


def magnitude_step(node: ir.Node) -> Step | None:
    """A node whose result is never negative, such as a square."""
    if base := squared(node.outputs[0]):
        return Step([base], 1, 2)
    if node.op_type == "ReduceSumSquare":
        return Step([required(node, 0)], _count(node), 2)
    return None


def power_step(node: ir.Node) -> Step | None:
    """A node that may lie between the squares and the result."""
    if node.op_type == "Sqrt":
        return Step([required(node, 0)], power=0.5)
    exponent = scalar(operand(node, 1)) if node.op_type == "Pow" else None
    if exponent is not None and exponent > 0:
        return Step([required(node, 0)], power=exponent)
    return linear_step(node)


def _is_constant(value: ir.Value | None) -> bool:
    return value is not None and (stored_tensor(value) is not None or content_of(value) is not None)


def _has_filling(node: ir.Node) -> bool:
    return operand(node, 2) is not None and scalar(operand(node, 2)) != 0


def _count(node: ir.Node) -> int:
    return math.prod(sizes(required(node, 0))[axis] for axis in reduced_axes(node))


def power_region(result: ir.Value) -> Region | None:
    """The nodes from squares to the result, if all of it comes from squares."""
    region = Region({}, [])

    def visit(value: ir.Value, depth: int) -> bool:
        node = value.producer()
        if node is None or node in region.steps or depth > _DEEPEST:
            return node in region.steps
        step = magnitude_step(node)
        if step and not made_by(step.operands[0], "Sqrt"):
            region.leaves.extend(leaf for leaf in step.operands if leaf not in region.leaves)
        else:
            step = step or power_step(node)
            if step is None or not all(visit(term, depth + 1) for term in step.operands):
                return False
        region.steps[node] = step
        return True

    return region if visit(result, 0) else None


def linear_region(results: list[ir.Value]) -> Region:
    """The filters, windows and transforms that lead to the results."""
    region = Region({}, [])

    def visit(value: ir.Value, depth: int) -> None:
        node = value.producer()
        if node in region.steps or value in region.leaves:
            return
        step = linear_step(node) if node and depth <= _DEEPEST else None
        if node is None or step is None:
            region.leaves.append(value)
            return
        for term in step.operands:
            visit(term, depth + 1)
        region.steps[node] = step

    for result in results:
        visit(result, 0)
    return region


def rescale(
    build: NodeBuilder, region: Region, scaled: dict[ir.Value, ir.Value]
) -> tuple[ir.Value, dict[ir.Value, float]]:
    """Add a scaled copy of each of the region's values to `scaled`, where a leaf may have one already.

    Returns the logarithm of what the leaves were divided by, and each value's degree in them.
    """
    bounds, degrees = dict.fromkeys(region.leaves, 1.0), dict.fromkeys(region.leaves, 1.0)
    for node, step in region.steps.items():
        if len({degrees[term] for term in step.operands}) > 1:
            raise Needless
        bounds[node.outputs[0]] = step.gain * max(bounds[term] for term in step.operands) ** step.power
        degrees[node.outputs[0]] = step.power * degrees[step.operands[0]]
    # The largest power of two at which no value can pass half of the range.
    size = 2.0 ** math.floor(min(math.log2(HALF.largest / 2 / bounds[value]) / degrees[value] for value in bounds))
    peaks = []
    for leaf in region.leaves:
        typed(leaf, FLOATS)
        peaks.append(build.reduce("ReduceMax", build.apply("Abs", scaled.get(leaf, leaf)), range(len(sizes(leaf)))))
    peak = build.apply("Max", peaks[0], HALF.smallest_normal)
    for other in peaks[1:]:
        peak = build.apply("Max", peak, other)
    for leaf in region.leaves:
        scaled[leaf] = build.apply("Mul", build.apply("Div", scaled.get(leaf, leaf), peak), size)
    for node in region.steps:
        scaled[node.outputs[0]] = build.copy(
            node, [scaled.get(value, value) if value else None for value in node.inputs]
        )
    return build.apply("Sub", build.apply("Log", peak), math.log(size)), degrees
