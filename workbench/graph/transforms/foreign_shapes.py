"""The output shapes of ONNX Runtime's own operators, which ONNX does not know."""

import onnx_ir as ir

from workbench.graph.transforms.values import MICROSOFT, dtype_of, operand, operator, rank_of, shape_of, size_of

_Typed = tuple[ir.DataType | None, ir.Shape | None]

# The runtime has these norms in every opset.
_NORMS = {("", "LayerNormalization"), ("", "SimplifiedLayerNormalization")}
_SAME_SHAPE = {(MICROSOFT, name) for name in ("BiasGelu", "FastGelu", "Gelu", "QuickGelu", "RotaryEmbedding")}
_SKIP_NORMS = {(MICROSOFT, "SkipLayerNormalization"), (MICROSOFT, "SkipSimplifiedLayerNormalization")}
_NEW_WIDTH = {(MICROSOFT, name) for name in ("Attention", "GroupQueryAttention", "MatMulNBits", "MultiHeadAttention")}


def foreign_shapes(node: ir.Node) -> list[_Typed]:
    """The type and shape of the node's leading outputs; empty for an operator that is not listed here."""
    kind, source = operator(node), operand(node, 0)
    if source is None:
        return []
    dtype, shape = dtype_of(source), shape_of(source)
    if kind in _NORMS or kind in _SAME_SHAPE:
        return [(dtype, shape)]
    if kind in _SKIP_NORMS:
        return [(dtype, shape), (None, None), (None, None), (dtype, shape)]
    if kind == (MICROSOFT, "CausalConvWithState") and not node.attributes.get_int("input_channels"):
        return [(dtype, shape)]
    if shape and kind in _NEW_WIDTH and (node.op_type == "MatMulNBits" or rank_of(source) == 3):
        return [(dtype, ir.Shape([*shape[:-1], node.attributes.get_int("N")]))]
    if shape and kind == (MICROSOFT, "EmbedLayerNormalization"):
        words = operand(node, 2)
        if words is None:
            return []
        embedded = dtype_of(words), ir.Shape([*shape, size_of(words, -1)])
        return [embedded, (ir.DataType.INT32, ir.Shape(shape[:1])), embedded]
    if kind == (MICROSOFT, "GatherBlockQuantized"):
        ids, scales = operand(node, 1), operand(node, 2)
        if ids is None or scales is None:
            return []
        is_table = ids.shape is not None and rank_of(source) == 2 and not node.attributes.get_int("gather_axis")
        return [(dtype_of(scales), ir.Shape([*(ids.shape or ()), None]) if is_table else None)]
    return []
