"""EmbedLayerNormalization."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Outputs, Rewrite, required, understand
from workbench.graph.rewrites.skip_layer_norm import normalise
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, operand

_IDS, _SEGMENT_IDS, _WORDS, _POSITIONS, _SEGMENTS, _GAMMA, _BETA, _MASK, _POSITION_IDS = range(9)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    understand(node, inputs=range(9), attributes=("epsilon", "mask_index_type"))
    ids = required(node, _IDS)
    look_ups = [(_WORDS, ids), (_POSITIONS, operand(node, _POSITION_IDS) or build.positions(ids, 1))]
    if segment_ids := operand(node, _SEGMENT_IDS):
        look_ups.append((_SEGMENTS, segment_ids))
    total = build.add(*(build.op("Gather", required(node, table), rows) for table, rows in look_ups))
    normalised = normalise(build, node, "LayerNormalization", total, required(node, _GAMMA), operand(node, _BETA))
    mask = operand(node, _MASK) or build.op("Mul", ids, build.constant(0, ir.DataType.INT32))
    return [normalised, build.sum(mask, 1), total]


REWRITE = Rewrite(
    "EmbedLayerNormalization rewritten as Gather, Add and LayerNormalization",
    {(MICROSOFT, "EmbedLayerNormalization")},
    _build,
    needs_shapes=False,
)
