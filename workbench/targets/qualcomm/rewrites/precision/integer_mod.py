"""Mod. Qualcomm's compiler has no `fmod`, and its half precision is wrong for integers above 2,048."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, INTEGERS, Outputs, required, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.values import dtype_of
from workbench.targets.qualcomm.rewrites.precision.casts import truncated


def _applies(node: ir.Node) -> bool:
    dtype = dtype_of(required(node, 0))
    return dtype in (None, *INTEGERS) or (dtype in FLOATS and bool(node.attributes.get_int("fmod")))


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    x, divisor = required(node, 0), required(node, 1)
    is_float = typed(x, (*FLOATS, *INTEGERS)) in FLOATS

    quotient = build.apply("Div", x, divisor)
    if is_float:
        quotient = truncated(build, quotient)
    # The quotient is truncated toward zero, so the remainder has the sign of x.
    rest = build.apply("Sub", x, build.apply("Mul", quotient, divisor))
    if node.attributes.get_int("fmod"):
        return [rest]
    # The result takes the divisor's sign.
    is_opposed = build.apply("Less", rest, 0)
    known = content_of(divisor)
    if known is None or (known < 0).any():
        both = build.apply("And", is_opposed, build.apply("Greater", divisor, 0))
        reverse = build.apply("And", build.apply("Greater", rest, 0), build.apply("Less", divisor, 0))
        is_opposed = build.apply("Or", both, reverse)
    return [build.apply("Add", rest, build.apply("Mul", build.cast(is_opposed, typed(x, INTEGERS)), divisor))]


REWRITE = standard_rewrite("Mod rewritten as Div, Mul and Sub, which the NPU computes right", ["Mod"], _build, _applies)
