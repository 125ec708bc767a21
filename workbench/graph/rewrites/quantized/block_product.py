"""MatMulNBits in its plain form: with no bias, no list of blocks, and rows that end with a whole block."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.quantized.pairs import parameter
from workbench.graph.rewrites.rewrite import Declined, Needless, Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, operand, rank_of

_BLOCK_OF_EACH_ROW, _BIAS = 4, 5


def _padding(node: ir.Node) -> int:
    return -node.attributes.get_int("K", 0) % max(node.attributes.get_int("block_size", 1), 1)


def _applies(node: ir.Node) -> bool:
    return bool(_padding(node)) or any(value is not None for value in node.inputs[_BLOCK_OF_EACH_ROW:])


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, width, padding = required(node, 0), node.attributes.get_int("K", 0), _padding(node)
    if operand(node, _BLOCK_OF_EACH_ROW) is not None:
        in_order = np.arange(width) // node.attributes.get_int("block_size", 1)
        if not np.array_equal(parameter(node, _BLOCK_OF_EACH_ROW)[:width], in_order):
            raise Declined("Its rows are not in the order of their blocks.")
    if padding:  # the stored weights fill their last block already
        if (rank := rank_of(source)) is None:
            raise Needless
        source = build.op("Pad", source, build.constant([*[0] * (2 * rank - 1), padding]))
    weights = node.inputs[1 : 3 if operand(node, 3) is None else 4]
    return [build.add(build.copy(node, [source, *weights], K=width + padding), operand(node, _BIAS))]


REWRITE = Rewrite(
    "MatMulNBits rewritten with whole blocks and its bias apart", {(MICROSOFT, "MatMulNBits")}, _build, _applies
)
