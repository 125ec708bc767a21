"""Casts that Qualcomm's compiler gets wrong: it merges float → integer → float, and takes negative numbers as false."""

from collections.abc import Iterator

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, INTEGERS, Outputs, required, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, made_by, operand, reach

_WHOLE_TYPES = (*INTEGERS, ir.DataType.UINT8)
_MOVES = (
    *("Concat", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Tile"),
    *("Transpose", "Unsqueeze"),
)
_ROUNDINGS = ("Floor", "Ceil", "Round")
_SIGNED = ("Add", "Div", "Mul", "Neg", "Sign", "Sub")


def truncated(build: NodeBuilder, value: ir.Value) -> ir.Value:
    return build.apply("Mul", build.apply("Sign", value), build.apply("Floor", build.apply("Abs", value)))


def _target(node: ir.Node) -> int | None:
    return node.attributes.get_int("to") if node.op_type == "Cast" else None


def _is_whole(value: ir.Value) -> bool:
    if product := made_by(value, "Mul"):
        return all(made_by(factor, "Sign", *_ROUNDINGS) for factor in product.inputs)
    return made_by(value, "Shape", "Size", *_ROUNDINGS) is not None


def _returns_to_float(node: ir.Node) -> bool:
    def onward(value: ir.Value) -> Iterator[ir.Value]:
        for reader, index in value.uses():
            is_moved = reader.op_type in _MOVES and (index == 0 or reader.op_type == "Concat")
            if is_moved or _target(reader) in _WHOLE_TYPES:
                yield from reader.outputs

    source = required(node, 0)
    if _target(node) not in _WHOLE_TYPES or dtype_of(source) not in (None, *FLOATS) or _is_whole(source):
        return False
    return any(_target(reader) in FLOATS for value in reach(node.outputs, onward) for reader in value.consumers())


def _truncate_first(build: NodeBuilder, node: ir.Node) -> Outputs:
    source = required(node, 0)
    typed(source, FLOATS)
    return [build.op("Cast", truncated(build, source), to=_target(node))]


def _may_be_negative(node: ir.Node) -> bool:
    """Masks, which are by far the most of these casts, come from no arithmetic and are left as they are."""
    source = required(node, 0)
    if _target(node) != ir.DataType.BOOL or dtype_of(source) not in (None, *INTEGERS):
        return False
    origin: ir.Value | None = source
    while move := made_by(origin, *_MOVES):
        origin = operand(move, 0)
    return made_by(origin, *_SIGNED) is not None


def _compare_with_zero(build: NodeBuilder, node: ir.Node) -> Outputs:
    source = required(node, 0)
    typed(source, INTEGERS)
    return [build.apply("Not", build.apply("Equal", source, 0))]


ROUND_TRIP = standard_rewrite(
    "Fraction dropped before a Cast to an integer, which the NPU would skip",
    ["Cast"],
    _truncate_first,
    _returns_to_float,
    oldest_opset=9,
)
TO_BOOL = standard_rewrite(
    "Cast from an integer to bool rewritten as a comparison", ["Cast"], _compare_with_zero, _may_be_negative
)
