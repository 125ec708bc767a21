"""Elementwise operators that Qualcomm's compiler lacks, in forms that suit half precision."""

import functools
import math
from collections.abc import Callable

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import (
    FLOATS,
    INTEGERS,
    Declined,
    Needless,
    Outputs,
    parameter,
    required,
    scalar,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, made_by, operand

_ERF = (1.128123, 0.104144, -0.001815)
"""erf(x) is tanh(x (a + b x² + c x⁴)) to within 1e-4, a tenth of half precision's step. From a least-squares fit."""
_ERF_IS_ONE = 4
_MOST_FACTORS = 16


def _cosh(build: NodeBuilder, x: ir.Value) -> ir.Value:
    halves = (build.apply("Exp", build.apply("Sub", each, math.log(2))) for each in (x, build.apply("Neg", x)))
    return build.apply("Add", *halves)


def _asinh(build: NodeBuilder, x: ir.Value) -> ir.Value:
    do, size = build.apply, build.apply("Abs", x)
    scale = do("Max", size, 1)  # so that no square overflows
    part, unit = do("Div", size, scale), do("Div", 1, scale)
    root = do("Sqrt", do("Add", do("Mul", part, part), do("Mul", unit, unit)))
    result = do("Add", do("Log", scale), do("Log", do("Add", part, root)))
    return do("Where", do("Less", x, 0), do("Neg", result), result)


def _one_plus_cosine(build: NodeBuilder, sine: ir.Value) -> ir.Value:
    do = build.apply
    return do("Add", do("Sqrt", do("Mul", do("Sub", 1, sine), do("Add", sine, 1))), 1)


def _asin(build: NodeBuilder, x: ir.Value) -> ir.Value:
    return build.apply("Mul", build.apply("Atan", build.apply("Div", x, _one_plus_cosine(build, x))), 2)


def _atanh(build: NodeBuilder, x: ir.Value) -> ir.Value:
    do = build.apply
    return do("Mul", do("Sub", do("Log", do("Add", x, 1)), do("Log", do("Sub", 1, x))), 0.5)


def _erf(build: NodeBuilder, x: ir.Value) -> ir.Value:
    do = build.apply
    x = do("Min", do("Max", x, -_ERF_IS_ONE), _ERF_IS_ONE)
    square = do("Mul", x, x)
    factor = do("Add", do("Mul", do("Add", do("Mul", square, _ERF[2]), _ERF[1]), square), _ERF[0])
    return do("Tanh", do("Mul", x, factor))


_FUNCTIONS: dict[str, Callable[[NodeBuilder, ir.Value], ir.Value]] = {
    "Acos": lambda build, x: build.apply("Sub", math.pi / 2, _asin(build, x)),
    "Acosh": lambda build, x: build.apply(
        "Add", build.apply("Log", x), build.apply("Log", _one_plus_cosine(build, build.apply("Div", 1, x)))
    ),
    "Asin": _asin,
    "Asinh": _asinh,
    "Atanh": _atanh,
    "Cosh": _cosh,
    "Erf": _erf,
    "Sinh": lambda build, x: build.apply("Mul", build.apply("Tanh", x), _cosh(build, x)),
}


def _is_in_gelu(node: ir.Node) -> bool:
    """The compiler fuses the Gelu pattern, Erf included."""
    readers = node.outputs[0].consumers()
    scaled = made_by(operand(node, 0), "Div", "Mul")
    return node.op_type == "Erf" and scaled is not None and [each.op_type for each in readers] == ["Add"]


def _function(build: NodeBuilder, node: ir.Node) -> Outputs:
    typed(required(node, 0), FLOATS)
    return [_FUNCTIONS[node.op_type](build, required(node, 0))]


def _has_odd_bounds(node: ir.Node) -> bool:
    low, high = (scalar(operand(node, index)) for index in (1, 2))
    is_computed = any(operand(node, index) and bound is None for index, bound in ((1, low), (2, high)))
    return is_computed or (low is not None and high is not None and low > high)


def _clip(build: NodeBuilder, node: ir.Node) -> Outputs:
    value = required(node, 0)
    typed(value, (*FLOATS, *INTEGERS))
    bounds = [(op_type, bound) for op_type, bound in zip(("Max", "Min"), node.inputs[1:], strict=False) if bound]
    if all(bound in build.context.foldable and scalar(bound) is None for _, bound in bounds):
        raise Needless
    for op_type, bound in bounds:
        value = build.apply(op_type, value, bound)
    return [value]


def _power(build: NodeBuilder, node: ir.Node) -> Outputs:
    base, exponent = required(node, 0), required(node, 1)
    dtype = typed(base, (*FLOATS, *INTEGERS))
    if dtype in FLOATS:
        return [build.apply("Pow", base, build.cast(exponent, dtype))]
    count = scalar(exponent)
    if count is None or count not in range(1, _MOST_FACTORS + 1):
        raise Declined("Half precision would round a power of integers.")
    return [functools.reduce(functools.partial(build.apply, "Mul"), [base] * int(count))]


def _has_odd_types(node: ir.Node) -> bool:
    base, exponent = (dtype_of(required(node, index)) for index in (0, 1))
    return base in INTEGERS or exponent in INTEGERS


def _triangle(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, offset = required(node, 0), parameter(node, 1)
    dtype = typed(source, (*FLOATS, *INTEGERS, ir.DataType.BOOL))
    side = np.triu if node.attributes.get_int("upper", 1) else np.tril
    kept = build.constant(side(np.ones(sizes(source)[-2:]), 0 if offset is None else offset.item()), ir.DataType.BOOL)
    if dtype == ir.DataType.BOOL:
        return [build.apply("And", source, kept)]
    narrow = build.cast(source, ir.DataType.INT32) if dtype in INTEGERS else source  # the NPU has no wider ones
    return [build.cast(build.apply("Where", kept, narrow, 0), dtype)]


FUNCTIONS = standard_rewrite(
    "{op} rewritten as Exp, Log, Tanh or Atan",
    _FUNCTIONS,
    _function,
    lambda node: not _is_in_gelu(node),
    oldest_opset=9,
)
CLIP = standard_rewrite("Clip with computed bounds rewritten as Max and Min", ["Clip"], _clip, _has_odd_bounds)
POWER = standard_rewrite("Pow of integers rewritten with one type", ["Pow"], _power, _has_odd_types)
TRIANGLE = standard_rewrite("Trilu rewritten as Where", ["Trilu"], _triangle)
