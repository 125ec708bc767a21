"""NonMaxSuppression and NonZero whose count of results is recorded as fixed, though it depends on the data.

Qualcomm's compiler then takes them, and the result has the wrong rows or does not run.
"""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Outputs, standard_rewrite
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import size_of

_COUNTED_AXIS = {"NonMaxSuppression": 0, "NonZero": 1}


def _applies(node: ir.Node) -> bool:
    result = node.outputs[0]
    is_fixed = size_of(result, _COUNTED_AXIS[node.op_type]) is not None
    return is_fixed and (node.op_type == "NonMaxSuppression" or result.is_graph_output())


def _build(_: NodeBuilder, node: ir.Node) -> Outputs:
    result, counted = node.outputs[0], _COUNTED_AXIS[node.op_type]
    result.shape = ir.Shape([None if axis == counted else size_of(result, axis) for axis in range(2)])
    return None


REWRITE = standard_rewrite(
    "{op} given an open count of results, which keeps it on the CPU", _COUNTED_AXIS, _build, _applies
)
