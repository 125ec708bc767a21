"""Interval arithmetic on a graph whose shapes are inferred."""

import itertools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import onnx_ir as ir

from workbench.graph.model.weights import in_memory
from workbench.graph.transforms.exact.bounds import (
    COUNTS,
    FLAGS,
    INT32,
    UNKNOWN,
    Interval,
    index_bounds,
    input_bounds,
    is_integer,
    type_bounds,
)
from workbench.graph.transforms.exact.operators import (
    CASTS,
    COMPARISONS,
    LOGIC,
    MOVES,
    RESHAPES,
    ROUNDINGS,
    is_followed,
    numbers_of,
)
from workbench.graph.transforms.shapes import content_of
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import Array, made_by, operand, reach, size_of, stored_tensor
from workbench.graph.transforms.work import elements_of

LARGE_TENSOR = 2**20
"""In elements. A larger one is neither read here nor moved to the CPU."""
SMALL_ANGLE = 16.0
"""Half precision holds an angle up to this to within 0.004, and looked-up angles stay below it."""

_UNIT = Interval(-1, 1, False)
_ZERO = Interval(0, 0)
_FIXED = {
    **dict.fromkeys((*COMPARISONS, *LOGIC), FLAGS),
    **dict.fromkeys(("Cos", "Sin", "Tanh"), _UNIT),
    **dict.fromkeys(("Sigmoid", "Softmax"), Interval(0, 1, False)),
    "Sign": Interval(-1, 1),
}
# Each is monotonic in each operand, so its extremes are at the operands' extremes.
_KEEPING_WHOLE: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("Einsum", "MatMul", "Mul"), np.multiply),
    **dict.fromkeys(("Add", "Sum"), lambda *terms: sum(terms)),
    "Sub": np.subtract,
    "Neg": np.negative,
    "Max": lambda *terms: max(terms),
    "Min": lambda *terms: min(terms),
    "Relu": lambda x: max(x, 0),
}
_MONOTONIC: dict[str, Callable[..., Any]] = {
    **_KEEPING_WHOLE,
    "Ceil": np.ceil,
    "Floor": np.floor,
    "Round": np.round,
    "Exp": np.exp,
    "Log": np.log,
    "Sqrt": np.sqrt,
}


class Intervals:
    """Works out each value's interval when it is first asked for."""

    def __init__(self) -> None:
        self._known: dict[ir.Value, Interval] = {}

    def of(self, value: ir.Value) -> Interval:
        pending = [value]
        while pending:
            last = pending[-1]
            if last in self._known:
                pending.pop()
            elif (content := _content(last)) is not None:
                self._known[last] = _spanning(content)
            elif missing := [each for each in sources_of(last) if each not in self._known]:
                pending += missing
            else:
                self._known[last] = self._computed(last)
        return self._known[value]

    def _computed(self, value: ir.Value) -> Interval:
        node, operands = value.producer(), [self._known[each] for each in sources_of(value)]
        found = _given(value) if node is None else self._result(node, value, operands)
        if not is_integer(value):
            return found
        if value.dtype == ir.DataType.BOOL:
            return FLAGS
        found = Interval(float(np.trunc(found.low)), float(np.trunc(found.high))).within(index_bounds(value))
        bounds = type_bounds(value)
        if bounds.low <= found.low and found.high <= bounds.high:
            return found
        # A hash overflows int32 on purpose. The CPU wraps it and the NPU saturates, so the excess must show.
        is_hash = node and node.op_type not in CASTS and (node.op_type == "Mul" or any(map(is_wide, operands)))
        return found if bounds == INT32 and is_hash and found.magnitude < np.inf else bounds

    def _result(self, node: ir.Node, value: ir.Value, operands: Sequence[Interval]) -> Interval:
        kind = node.op_type
        if kind in ("ArgMax", "ArgMin") or (kind == "TopK" and value.index() == 1):
            axis = node.attributes.get_int("axis", -1 if kind == "TopK" else 0)
            return Interval(0, (size_of(operand(node, 0), axis) or COUNTS.high) - 1)
        if kind in ("Shape", "Size"):
            return COUNTS
        if kind == "ConstantOfShape":
            filling = node.attributes.get_tensor("value")
            return _ZERO if filling is None else _spanning(filling.numpy())
        if not operands:
            return UNKNOWN
        if kind in _FIXED:
            return _FIXED[kind]
        if kind in ("CumSum", "ReduceSum"):
            return _summed(node, operands[0])
        if kind == "Clip":
            return self._clipped(node, operands[0])
        if kind == "Div" and _normalises(node):
            return _UNIT
        return _arithmetic(kind, operands)

    def _clipped(self, node: ir.Node, found: Interval) -> Interval:
        for place, (name, kind) in enumerate((("min", "Max"), ("max", "Min")), 1):
            limit, number = operand(node, place), node.attributes.get_float(name)
            if limit is not None:
                found = _arithmetic(kind, [found, self._known[limit]])
            elif number is not None:
                found = _arithmetic(kind, [found, _spanning(np.array(number))])
        return found


def is_wide(interval: Interval) -> bool:
    """Whether it is known to pass 32 bits."""
    return -INT32.low < interval.magnitude < np.inf


def sources_of(value: ir.Value) -> list[ir.Value]:
    """The values whose numbers make this one's, as far as the analysis follows them."""
    node = value.producer()
    if node is None:
        return []
    if node.op_type == "If":
        return [branch.outputs[value.index() or 0] for branch in bodies_of(node)]
    return numbers_of(node) if is_followed(node) else []


def _content(value: ir.Value) -> Array | None:
    tensor = stored_tensor(value)
    if tensor is not None and tensor.dtype != ir.DataType.STRING and tensor.size <= LARGE_TENSOR:
        return in_memory(tensor).numpy()
    content = content_of(value)
    return None if content is None or content.dtype.kind in "OSU" else content


def _spanning(content: Array) -> Interval:
    if not content.size:
        return _ZERO
    numbers = content.astype(np.float64)
    if np.isnan(numbers).any():
        return UNKNOWN
    return Interval(float(numbers.min()), float(numbers.max()), bool((numbers == np.trunc(numbers)).all()))


def _given(value: ir.Value) -> Interval:
    if not is_integer(value) or value.is_initializer():
        return UNKNOWN
    return input_bounds(value)


def _union(intervals: Iterable[Interval]) -> Interval:
    lows, highs, wholes = zip(*intervals, strict=True)
    return Interval(min(lows), max(highs), all(wholes))


def _at_corners(function: Callable[..., Any], operands: Sequence[Interval], *, is_whole: bool) -> Interval:
    corners = itertools.product(*((np.float64(each.low), np.float64(each.high)) for each in operands))
    with np.errstate(all="ignore"):
        results = np.array([function(*corner) for corner in corners])
    if np.isnan(results).any():
        return UNKNOWN
    return Interval(float(results.min()), float(results.max()), is_whole)


def _arithmetic(kind: str, operands: Sequence[Interval]) -> Interval:
    first, last = operands[0], operands[-1]
    is_whole = all(each.is_whole for each in operands)
    if kind in ("Max", "Min", "Sum") and len(operands) > 2:
        return _arithmetic(kind, [_arithmetic(kind, operands[:-1]), last])
    if kind in _MONOTONIC:
        is_whole = kind in ROUNDINGS or (is_whole and kind in _KEEPING_WHOLE)
        return _at_corners(_MONOTONIC[kind], operands, is_whole=is_whole)
    if kind in ("Pad", "Trilu"):
        return _union([*operands, _ZERO])
    if kind in (*MOVES, "If", "Range", "ReduceMax", "ReduceMin"):
        return _union(operands)
    if kind in ("ReduceMean", "Resize"):
        return first._replace(is_whole=False)
    if kind == "Abs":
        return Interval(max(first.low, -first.high, 0), first.magnitude, is_whole)
    if kind in ("Div", "Reciprocal"):
        return _quotient(first if kind == "Div" else Interval(1, 1), last)
    if kind == "Pow" and first.low >= 0:
        return _at_corners(np.power, operands, is_whole=is_whole and last.low >= 0)
    if kind == "Mod":
        if min(first.low, last.low) < 0:
            return Interval(-last.magnitude, last.magnitude, is_whole)
        return Interval(0, min(first.high, last.high), is_whole)
    if kind == "BitwiseAnd":
        return min((Interval(0, each.high) for each in operands if each.low >= 0), default=UNKNOWN)
    return UNKNOWN


def _quotient(dividend: Interval, divisor: Interval) -> Interval:
    if divisor.low > 0 or divisor.high < 0:
        return _at_corners(np.divide, [dividend, divisor], is_whole=False)
    if divisor.is_whole:  # in a valid run it is not zero
        return _union([_at_corners(np.negative, [dividend], is_whole=False), dividend])
    return UNKNOWN


def _summed(node: ir.Node, term: Interval) -> Interval:
    source = numbers_of(node)[0]
    if node.op_type == "CumSum":
        axis = content_of(operand(node, 1))
        terms = None if axis is None else size_of(source, int(axis.item()))
    else:
        terms = (elements_of(source) or 0) // (elements_of(node.outputs[0]) or 1)
    return _union([_ZERO, _arithmetic("Mul", [term, Interval(1, terms or COUNTS.high)])])


def _normalises(division: ir.Node) -> bool:
    """Whether it divides by the sum or the largest of the dividend, as DETR's position embedding and a mean do."""

    def unchanged(value: ir.Value) -> list[ir.Value]:
        node = made_by(value, *CASTS, *RESHAPES, "Expand", "Add", "Sub", "Clip", "Max")
        sources = numbers_of(node) if node else []
        contents = [content_of(each) for each in sources[1:]]
        is_nearly_so = all(content is not None and np.abs(content).max(initial=0) <= 1 for content in contents)
        return sources[:1] if is_nearly_so else []

    dividend, divisor = (reach([value], unchanged) for value in division.inputs)
    whole = made_by(divisor[-1], "ReduceSum", "ReduceMax", "Slice", "Gather")
    if whole is None or (whole.op_type in MOVES and not made_by(whole.inputs[0], "CumSum")):
        return False
    return reach(whole.inputs[:1], unchanged)[-1] is dividend[-1]
