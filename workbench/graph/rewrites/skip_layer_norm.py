"""SkipLayerNormalization and SkipSimplifiedLayerNormalization."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Outputs, Rewrite, required, understand
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import MICROSOFT, operand


def normalise(build: NodeBuilder, node: ir.Node, op_type: str, *inputs: ir.Value | None) -> ir.Value:
    """The norm stays one operator, because its squares would overflow half precision as separate ones.

    ONNX Runtime has both norms in every opset.
    """
    epsilon = node.attributes.get_float("epsilon", 1e-12)
    return build.op(op_type, *(value for value in inputs if value), axis=-1, epsilon=epsilon, stash_type=1)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    is_simplified = "Simplified" in node.op_type
    bias = 3 if is_simplified else 4
    understand(node, inputs=range(bias + 1), attributes=("epsilon",))
    total = build.add(required(node, 0), required(node, 1), operand(node, bias))
    normalised = normalise(build, node, node.op_type.removeprefix("Skip"), total, *node.inputs[2:bias])
    return [normalised, None, None, total]


REWRITE = Rewrite(
    "{op} rewritten as Add and a plain norm",
    {(MICROSOFT, "SkipLayerNormalization"), (MICROSOFT, "SkipSimplifiedLayerNormalization")},
    _build,
    needs_shapes=False,
)
