"""The logarithm of a value with a tiny floor, as in a log-mel spectrogram.

Half precision holds neither the floor nor the range of a power spectrum, and the NPU's Log of 0 is about -7.6.
So the floor is applied after the Log, and a power is computed from a scaled signal, whose scale is added back.
"""

import math
from typing import NamedTuple

import onnx_ir as ir

from workbench.graph.number_formats import HALF
from workbench.graph.rewrites.rewrite import (
    FLOATS,
    Needless,
    Outputs,
    required,
    scalar,
    standard_rewrite,
    typed,
    with_scalar,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import made_by, operand
from workbench.targets.qualcomm.rewrites.precision.scaling import Region, linear_region, power_region, rescale

_FLOORS = ("Add", "Clip", "Max")


class _Floor(NamedTuple):
    value: ir.Value
    low: float
    high: float = math.inf
    is_added: bool = False


def _floor(log: ir.Node) -> _Floor | None:
    if (node := made_by(operand(log, 0), *_FLOORS)) is None:
        return None
    if node.op_type != "Clip":
        pair = with_scalar(node)
        found = _Floor(*pair, is_added=node.op_type == "Add") if pair else None
    else:
        low = scalar(operand(node, 1)) or node.attributes.get_float("min", 0.0)
        high = scalar(operand(node, 2)) if operand(node, 2) else node.attributes.get_float("max", math.inf)
        found = None if high is None else _Floor(required(node, 0), low, high)
    return found if found and 0 < found.low < min(HALF.smallest_normal, found.high) else None


def _applies(node: ir.Node) -> bool:
    source = made_by(operand(node, 0), *_FLOORS)
    if source is None or _is_guarded(node):
        return False
    typed(required(node, 0), FLOATS)  # A floor that is computed from constants is known only once types are.
    return _floor(node) is not None


def _is_guarded(log: ir.Node) -> bool:
    return (
        all(reader.op_type == "Where" for reader in log.outputs[0].consumers()) and not log.outputs[0].is_graph_output()
    )


def _scaled_log(build: NodeBuilder, value: ir.Value, power: Region) -> tuple[ir.Value, ir.Value]:
    """The value's scaled copy, and the value's logarithm wherever that copy is positive."""
    scaled: dict[ir.Value, ir.Value] = {}
    filters, shifts = linear_region(power.leaves), []
    if any(step.gain != 1 for step in filters.steps.values()):  # They could overflow, or underflow, by themselves.
        shifts.append(rescale(build, filters, scaled)[0])
    shift, degrees = rescale(build, power, scaled)
    total = build.apply("Add", shift, *shifts) if shifts else shift
    return scaled[value], build.apply(
        "Add", build.apply("Log", scaled[value]), build.apply("Mul", total, degrees[value])
    )


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    if (floor := _floor(node)) is None:
        raise Needless
    value, lowest = floor.value, math.log(floor.low)
    typed(value, FLOATS)
    power = power_region(value)
    if floor.is_added and not (power and all(step.keeps_sign for step in power.steps.values())):
        return [build.apply("Where", build.apply("Equal", value, 0), lowest, build.apply("Log", required(node, 0)))]
    if power:
        value, log = _scaled_log(build, value, power)
    else:
        log = build.apply("Log", value)
    is_positive = build.apply("Greater", value, 0)
    if floor.is_added:
        # log(x + floor) is the larger of their logarithms, and a little more where the two are close.
        gap = build.apply("Neg", build.apply("Abs", build.apply("Sub", log, lowest)))
        log = build.apply("Add", build.apply("Max", log, lowest), build.apply("Softplus", gap))
    result = build.apply("Max", build.apply("Where", is_positive, log, lowest), lowest)
    return [result if floor.high > 1e38 else build.apply("Min", result, math.log(floor.high))]


REWRITE = standard_rewrite(
    "Log with a tiny floor rewritten to stay within half precision", ["Log"], _build, _applies, oldest_opset=11
)
