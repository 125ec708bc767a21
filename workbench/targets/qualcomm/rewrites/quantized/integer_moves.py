"""A look-up, pool or reshape of bare integers. The NPU takes it only between a QDQ pair, which changes no value."""

from collections.abc import Sequence

import onnx_ir as ir

from workbench.graph.rewrites.quantized.pairs import DEQUANTIZE, constant, in_domain, repeat, scale_count
from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.values import dtype_of, made_by, operand, producer_inputs, reach, stored_tensor

_MOVES = {"Concat", "Flatten", "Gather", "MaxPool", "Pad", "Reshape", "Resize", "Slice", "Split", "Squeeze"}
_MOVES |= {"DepthToSpace", "Expand", "SpaceToDepth", "Tile", "Transpose", "Unsqueeze"}
_NARROW = (ir.DataType.UINT8, ir.DataType.INT8, ir.DataType.UINT16, ir.DataType.INT16)


def _move(node: ir.Node) -> ir.Node | None:
    move = made_by(operand(node, 0), *_MOVES)
    if move is None or move.domain or scale_count(node) != 1:
        return None
    if move.op_type == "Resize" and move.attributes.get_string("mode", "nearest") != "nearest":
        return None  # the integer kernel truncates
    if move.op_type == "Pad" and move.attributes.get_string("mode", "constant") == "constant" and not operand(move, 2):
        return None  # it pads with the integer 0, which is not the real 0
    return None if _is_constant(move) else move


def _is_constant(move: ir.Node) -> bool:
    """Then the optimiser folds it."""
    sources = reach(move.inputs, producer_inputs)
    return all(value.producer() or stored_tensor(value) is not None for value in sources)


def _data_slots(move: ir.Node) -> Sequence[int]:
    if move.op_type == "Concat":
        return range(len(move.inputs))
    return (0, 2) if move.op_type == "Pad" else (0,)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    move, integers = _move(node), required(node, 0)
    assert move is not None and node.graph is not None
    dtype = dtype_of(operand(node, 2) or integers)
    if dtype is None or dtype not in _NARROW:
        raise Declined("Its operand is not of 8 or 16 bits.")
    parameters = required(node, 1), operand(node, 2) or constant(build, dtype.numpy().type(0).reshape(()))
    data = _data_slots(move)
    inputs = [repeat(build, node, x, *parameters) if x and place in data else x for place, x in enumerate(move.inputs)]
    key = move, *inputs
    if key not in build.context.made:  # the outputs of a Split share one copy
        copy = ir.node(move.op_type, inputs, move.attributes, num_outputs=len(move.outputs))
        copy.name = build.context.names.fresh(f"{move.name}/{move.op_type}")
        for value in copy.outputs:
            value.name = build.context.names.fresh(f"{copy.name}/output")
        mark_origin([copy], move)
        node.graph.insert_before(node, copy)
        build.context.made[key] = copy.outputs[0]
    made = build.context.made[key].producer()
    assert made is not None
    again = in_domain(build, build.op("QuantizeLinear", made.outputs[integers.index() or 0], *parameters), node.domain)
    return [repeat(build, node, again, *parameters)]


REWRITE = Rewrite(
    "Look-up or move of quantized values put between a QDQ pair", DEQUANTIZE, _build, lambda n: _move(n) is not None
)
