"""Indices that count from the end. Qualcomm's compiler allows for them in constants, but not in computed ones."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import (
    INTEGERS,
    Needless,
    Outputs,
    axis_of,
    required,
    scalar,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import made_by, operand, reach, stored_tensor

_MOVES = (
    *("Cast", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Tile", "Transpose"),
    "Unsqueeze",
)
_POSITIONS = ("Abs", "ArgMax", "ArgMin", "NonZero", "NonMaxSuppression")


def _same_sign_source(value: ir.Value) -> list[ir.Value | None]:
    node = made_by(value, "Div", *_MOVES)
    if node is None or (node.op_type == "Div" and not (scalar(operand(node, 1)) or 0) > 0):
        return []
    return [operand(node, 0)]


def is_never_negative(indices: ir.Value) -> bool:
    origin = reach([indices], _same_sign_source)[-1]
    if choice := made_by(origin, "Where"):  # the pattern that this rewrite makes
        test = made_by(operand(choice, 0), "Less")
        if test is None or test.inputs[0] is not choice.inputs[2]:
            return False
        return scalar(test.inputs[1]) == 0 and made_by(choice.inputs[1], "Add") is not None
    if floor := made_by(origin, "Max"):
        return any(scalar(term) == 0 for term in floor.inputs)
    return bool(made_by(origin, *_POSITIONS) or (made_by(origin, "TopK") and origin.index() == 1))


def _applies(node: ir.Node) -> bool:
    indices = required(node, 1)
    return stored_tensor(indices) is None and not is_never_negative(indices)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    shape, indices = np.array(sizes(required(node, 0))), required(node, 1)
    typed(indices, INTEGERS)
    depth = sizes(indices)[-1]
    if indices in build.context.foldable:
        raise Needless
    lengths = shape[:depth] if node.op_type == "ScatterND" else shape[axis_of(node, 0)]
    from_start = build.apply("Where", build.apply("Less", indices, 0), build.apply("Add", indices, lengths), indices)
    node.replace_input_with(1, from_start)
    return None


REWRITE = standard_rewrite(
    "{op} given indices that count from the start, which the NPU needs to compute it right",
    ("GatherElements", "ScatterElements", "ScatterND"),
    _build,
    _applies,
)
