"""MatMulNBits in its plain form: on three axes, with whole blocks, and with no bias or list of blocks."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.quantized.pairs import parameter
from workbench.graph.rewrites.rewrite import FLOATS, Declined, Needless, Outputs, Rewrite, required, sizes, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, operand, rank_of

_BLOCK_OF_EACH_ROW, _BIAS = 4, 5
_AXES = 3


def _padding(node: ir.Node) -> int:
    return -node.attributes.get_int("K", 0) % max(node.attributes.get_int("block_size", 1), 1)


def _applies(node: ir.Node) -> bool:
    has_more_inputs = any(value is not None for value in node.inputs[_BLOCK_OF_EACH_ROW:])
    return has_more_inputs or bool(_padding(node)) or rank_of(required(node, 0)) != _AXES


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, width, padding = required(node, 0), node.attributes.get_int("K", 0), _padding(node)
    if not _applies(node):
        raise Needless
    if operand(node, _BLOCK_OF_EACH_ROW) is not None:
        in_order = np.arange(width) // node.attributes.get_int("block_size", 1)
        if not np.array_equal(parameter(node, _BLOCK_OF_EACH_ROW)[:width], in_order):
            raise Declined("Its rows are not in the order of their blocks.")
    rows, is_reshaped = sizes(source)[:-1], rank_of(source) != _AXES
    if padding:  # The stored weights fill their last block already. Qualcomm's compiler gets a Pad wrong here.
        source = build.concat([source, build.constant(np.zeros([*rows, padding]), typed(source, FLOATS))], len(rows))
    if is_reshaped:
        source = build.reshape(source, 1, -1, width + padding)
    weights = node.inputs[1 : 3 if operand(node, 3) is None else 4]
    product = build.copy(node, [source, *weights], K=width + padding)
    return [build.add(build.reshape(product, *rows, -1) if is_reshaped else product, operand(node, _BIAS))]


REWRITE = Rewrite("MatMulNBits rewritten in its plain form", {(MICROSOFT, "MatMulNBits")}, _build, _applies)
