"""The light operators that the analysis follows, and which of their operands carry the numbers."""

import onnx_ir as ir

from workbench.graph.transforms.values import operand, rank_of, size_of
from workbench.graph.transforms.work import elements_of

CASTS = {"Cast", "CastLike"}
RESHAPES = {"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"}
REARRANGEMENTS = {*RESHAPES, "Concat", "Expand", "Tile", "Transpose"}
"""Every element of the operands is in the result."""
GATHERS = {"Gather", "GatherElements", "GatherND"}
SCATTERS = {"ScatterElements", "ScatterND"}
MOVES = {*CASTS, *REARRANGEMENTS, *GATHERS, *SCATTERS, "Pad", "Slice", "Split", "Trilu", "Where"}
"""Every element of the result is one of the operands', or zero."""
COMPARISONS = {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual"}
LOGIC = {"And", "Not", "Or", "Xor"}
ROUNDINGS = {"Ceil", "Floor", "Round"}
REDUCTIONS = {"CumSum", "ReduceMax", "ReduceMean", "ReduceMin", "ReduceSum"}
PRODUCTS = {"Div", "Einsum", "MatMul", "Mul"}
PERIODIC = {"Cos", "Mod", "Sin", "Tan"}

_BINARY = {"Add", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Clip", "Max", "Min", "Mod", "Pow", "Sub", "Sum"}
_UNARY = {"Abs", "Exp", "Log", "Neg", "Reciprocal", "Relu", "Resize", "Sigmoid", "Sign", "Softmax", "Sqrt", "Tanh"}
_READ_ALL = {*_BINARY, *COMPARISONS, *LOGIC, *PRODUCTS, "Concat", "Range"}
_FOLLOWED = {*_READ_ALL, *_UNARY, *MOVES, *ROUNDINGS, *REDUCTIONS, *PERIODIC}
_PLACES = {"Where": (1, 2), "Pad": (0, 2), **dict.fromkeys(SCATTERS, (0, 2))}


def is_followed(node: ir.Node) -> bool:
    if node.op_type in ("Einsum", "MatMul"):
        return _is_outer_product(node)
    return not node.domain and node.op_type in _FOLLOWED


def numbers_of(node: ir.Node) -> list[ir.Value]:
    """The operands whose numbers make the result: no index, shape, axis or condition."""
    places = range(len(node.inputs)) if node.op_type in _READ_ALL else _PLACES.get(node.op_type, (0,))
    return [value for place in places if (value := operand(node, place)) is not None]


def _is_outer_product(node: ir.Node) -> bool:
    """It sums nothing, so it is a Mul under another name."""
    if len(node.inputs) != 2:
        return False
    first, second = numbers_of(node)
    if node.op_type == "MatMul":
        return size_of(first, -1) == 1 and min(rank_of(first) or 0, rank_of(second) or 0) >= 2
    return elements_of(node.outputs[0]) == (elements_of(first) or 0) * (elements_of(second) or 0)
