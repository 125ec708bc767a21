"""What bounds a number that the caller gives: its type, its name, and the table that it is an index into."""

import math
import re
from typing import NamedTuple

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import scalar
from workbench.graph.transforms.exact.operators import CASTS, REARRANGEMENTS
from workbench.graph.transforms.values import MICROSOFT, dtype_of, operand, operator, reach, shape_of


class Interval(NamedTuple):
    low: float
    high: float
    is_whole: bool = True
    """Whether it holds whole numbers only."""

    @property
    def magnitude(self) -> float:
        return max(-self.low, self.high)

    def within(self, other: "Interval") -> "Interval":
        low, high = max(self.low, other.low), min(self.high, other.high)
        return Interval(low, high, self.is_whole or other.is_whole) if low <= high else other


UNKNOWN = Interval(-math.inf, math.inf, False)
FLAGS = Interval(0, 1)
POSITIONS = Interval(-512, 2**18 - 513)
"""Of tokens. Padding may have negative ones."""
SIZES = Interval(0, 2**15)
COUNTS = Interval(0, 2**24)
INT32 = Interval(-(2**31), 2**31 - 1)

_COUNT = "(seq)?len(gth)?s?|offsets?|pos|positions?|(time)?steps?|counts?|num|frames|durations?"
_BY_NAME = (
    (re.compile(r"\b(pos(ition)? ids|cache position|past (\w+ )*len(gth)?s?)\b"), POSITIONS),
    (re.compile(rf"\b({_COUNT})\b"), COUNTS),
    (re.compile(r"\b(sizes?|shapes?|heights?|widths?)\b"), SIZES),
    (re.compile(r"\b(masks?|token types?|(type|segment) ids)\b"), FLAGS),
)
_WORD = re.compile("[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TABLE_OF_INDEX = {
    **{("", name): {1: 0} for name in ("Gather", "GatherElements", "GatherND", "ScatterElements", "ScatterND")},
    ("", "RotaryEmbedding"): {3: 1},
    (MICROSOFT, "EmbedLayerNormalization"): {0: 2, 1: 4, 8: 3},
    (MICROSOFT, "GatherBlockQuantized"): {1: 0},
    (MICROSOFT, "GroupQueryAttention"): {9: 7},
    (MICROSOFT, "RotaryEmbedding"): {1: 2},
}


def is_integer(value: ir.Value) -> bool:
    dtype = dtype_of(value)
    return dtype is not None and (dtype.is_integer() or dtype == ir.DataType.BOOL)


def type_bounds(value: ir.Value) -> Interval:
    dtype = dtype_of(value)
    if dtype == ir.DataType.BOOL:
        return FLAGS
    return Interval(float(dtype.min), float(dtype.max)) if dtype is not None and dtype.is_integer() else UNKNOWN


def words_of(value: ir.Value) -> str:
    """Its name as lower-case words with spaces between them."""
    return " ".join(_WORD.findall(value.name or "")).lower()


def name_bounds(value: ir.Value) -> Interval | None:
    words = words_of(value)
    return next((bounds for pattern, bounds in _BY_NAME if pattern.search(words)), None)


def input_bounds(value: ir.Value) -> Interval:
    """Of an integer input of the model, or of a loop's counter or state."""
    bounds = name_bounds(value)
    if bounds is None and _is_subtracted_from_one(value):
        bounds = FLAGS
    return (bounds or UNKNOWN).within(type_bounds(value))


def index_bounds(value: ir.Value) -> Interval:
    """What an integer is within in any valid run, since it picks rows of a table."""
    bounds = UNKNOWN
    for reader, place in value.uses():
        if reader.graph is not value.graph:  # the branch may be taken for some values only
            continue
        rows, offset = _rows(reader, place), _offset(reader, place)
        if rows:
            bounds = bounds.within(Interval(-rows, rows - 1))
        elif offset is not None and is_integer(reader.outputs[0]):
            low, high, _ = index_bounds(reader.outputs[0])
            bounds = bounds.within(Interval(low - offset, high - offset))
    return bounds


def _rows(reader: ir.Node, place: int) -> int | None:
    if reader.op_type == "OneHot" and place == 0:
        return int(scalar(operand(reader, 1)) or 0)
    table_place = _TABLE_OF_INDEX.get(operator(reader), {}).get(place)
    table = None if table_place is None else operand(reader, table_place)
    if table is None:
        return None
    shape = shape_of(table)
    if not shape or not shape.is_static():
        return int(INT32.high)
    if reader.op_type.endswith("ND"):
        return max(shape.numpy())
    axis = reader.attributes.get_int("axis", 0) or reader.attributes.get_int("gather_axis", 0)
    return shape.numpy()[axis % len(shape)]


def _offset(reader: ir.Node, place: int) -> float | None:
    """What the node adds to each element of that operand, if it does nothing else."""
    if reader.op_type == "Add":
        return scalar(operand(reader, 1 - place))
    if reader.op_type == "Sub" and place == 0:
        subtracted = scalar(operand(reader, 1))
        return None if subtracted is None else -subtracted
    if reader.op_type == "Cast":
        return 0 if reader.outputs[0].dtype in (ir.DataType.INT32, ir.DataType.INT64) else None
    return 0 if reader.op_type == "Concat" or (reader.op_type in REARRANGEMENTS and place == 0) else None


def _is_subtracted_from_one(value: ir.Value) -> bool:
    """As in `1 - mask`, which tells a mask of any name."""

    def onward(each: ir.Value) -> list[ir.Value]:
        readers = (reader for reader, place in each.uses() if place == 0)
        moves = (reader for reader in readers if reader.op_type in (*CASTS, *REARRANGEMENTS, "Slice"))
        return [move.outputs[0] for move in moves if move.attributes.get_int("to") != ir.DataType.BOOL]

    uses = (use for each in reach([value], onward) for use in each.uses())
    return any(reader.op_type == "Sub" and place == 1 and scalar(reader.inputs[0]) == 1 for reader, place in uses)
