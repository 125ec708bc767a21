"""An int64 tensor that may leave the NPU through a Transpose, as the ArgMax of a convolution's channels does.

The provider gives such an output 32 bits, so the model compiles and then does not run. The runtime's optimiser moves
transposes down the graph, and adds its own around convolutions. It does not move one through a Flatten.
"""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, sizes, standard_rewrite
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, made_by, producer_inputs, reach

_TRANSPOSING = (
    *("AveragePool", "BatchNormalization", "Conv", "ConvTranspose", "DepthToSpace", "GlobalAveragePool"),
    *("GlobalMaxPool", "GridSample", "InstanceNormalization", "LRN", "MaxPool", "Resize", "SpaceToDepth", "Transpose"),
)
_IN_THE_WAY = ("Flatten", "Gemm", "MatMul", "MatMulNBits", "Shape", "Size")
_FARTHEST = 64


def _applies(node: ir.Node) -> bool:
    result = node.outputs[0]
    if node.op_type == "Cast" and node.attributes.get_int("to") != ir.DataType.INT64:
        return False
    if dtype_of(result) not in (None, ir.DataType.INT64):
        return False
    if not result.is_graph_output() and all(reader.op_type == "Flatten" for reader in result.consumers()):
        return False
    before = reach([result], lambda value: () if made_by(value, *_IN_THE_WAY) else producer_inputs(value), _FARTHEST)
    return any(made_by(value, *_TRANSPOSING) for value in before) and len(sizes(result)) > 1


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    shape = sizes(node.outputs[0])
    if dtype_of(node.outputs[0]) != ir.DataType.INT64 or not _applies(node):
        raise Needless
    return [build.reshape(build.op("Flatten", build.copy(node, node.inputs), axis=len(shape) - 1), *shape)]


REWRITE = standard_rewrite(
    "{op} followed by a Flatten, so that the NPU gives its integers 64 bits",
    ("ArgMax", "ArgMin", "Cast", "Transpose"),
    _build,
    _applies,
    oldest_opset=9,
)
