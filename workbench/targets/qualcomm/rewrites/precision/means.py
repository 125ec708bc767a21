"""Means and variances written with sums, as JAX and TensorFlow export their norms.

The sum overflows half precision long before the mean does, and mean(x²) - mean(x)² cancels what precision there is.
"""

import math

import onnx_ir as ir

from workbench.graph.rewrites.reductions import keeps_axes, reduced_axes
from workbench.graph.rewrites.rewrite import (
    FLOATS,
    Needless,
    Outputs,
    required,
    scalar,
    sizes,
    standard_rewrite,
    typed,
    with_scalar,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import made_by, operand

_SUMS = ("ReduceSum", "ReduceSumSquare")


def squared(value: ir.Value | None) -> ir.Value | None:
    """The x of x² or x · x."""
    power = made_by(value, "Pow")
    if power and scalar(operand(power, 1)) == 2:
        return operand(power, 0)
    product = made_by(value, "Mul")
    return operand(product, 0) if product and operand(product, 0) is operand(product, 1) else None


def _scaled_sum(node: ir.Node) -> tuple[ir.Node, float] | None:
    """The sum that the node makes smaller, and the factor."""
    if node.op_type == "Mul":
        value, factor = with_scalar(node) or (None, 1.0)
    else:
        value, factor = operand(node, 0), 1 / (scalar(operand(node, 1)) or 1)
    total = made_by(value, *_SUMS)
    return (total, factor) if total and 0 < factor < 1 else None


def _shrinks_a_sum(node: ir.Node) -> bool:
    if not any(made_by(term, *_SUMS) for term in node.inputs):
        return False
    sizes(node.outputs[0])  # A divisor that comes from a shape is known only once shapes are.
    match = _scaled_sum(node)
    return match is not None and _share(*match) < math.inf


def _share(total: ir.Node, factor: float) -> float:
    """What the mean must be multiplied by; infinite if the factor is too far from 1/n for a mean to be meant."""
    shape = sizes(required(total, 0))
    share = factor * math.prod(shape[axis] for axis in reduced_axes(total))
    return share if 0.5 <= share <= 2 else math.inf


def _as_mean(build: NodeBuilder, node: ir.Node) -> Outputs:
    match = _scaled_sum(node)
    if match is None:
        raise Needless
    total, factor = match
    share = _share(total, factor)
    if share == math.inf:
        raise Needless
    source = required(total, 0)
    typed(source, FLOATS)
    terms = source if total.op_type == "ReduceSum" else build.apply("Mul", source, source)
    mean = build.reduce("ReduceMean", terms, reduced_axes(total), keep=keeps_axes(total))
    shape = sizes(node.outputs[0])
    if shape != sizes(total.outputs[0]):
        mean = build.reshape(mean, *shape)
    return [mean if math.isclose(share, 1, rel_tol=1e-6) else build.apply("Mul", mean, share)]


def _variance(node: ir.Node) -> ir.Node | None:
    """The mean of x, if the node is mean(x²) - mean(x)²."""
    first, second = made_by(operand(node, 0), "ReduceMean"), made_by(squared(operand(node, 1)), "ReduceMean")
    if not first or not second or squared(operand(first, 0)) is not operand(second, 0):
        return None
    return second if (reduced_axes(first), keeps_axes(first)) == (reduced_axes(second), keeps_axes(second)) else None


def _centred(build: NodeBuilder, node: ir.Node) -> Outputs:
    mean = _variance(node)
    if mean is None or sizes(node.outputs[0]) != sizes(mean.outputs[0]):
        raise Needless
    source, axes, keep = required(mean, 0), reduced_axes(mean), keeps_axes(mean)
    typed(source, FLOATS)
    centre = mean.outputs[0] if keep else build.unsqueeze(mean.outputs[0], *axes)
    deviation = build.apply("Sub", source, centre)
    return [build.reduce("ReduceMean", build.apply("Mul", deviation, deviation), axes, keep=keep)]


MEAN = standard_rewrite(
    "Scaled sum rewritten as a mean, so that it does not overflow half precision",
    ("Mul", "Div"),
    _as_mean,
    _shrinks_a_sum,
)
VARIANCE = standard_rewrite(
    "Variance taken from the deviations, which half precision holds better",
    ["Sub"],
    _centred,
    lambda node: _variance(node) is not None,
)
