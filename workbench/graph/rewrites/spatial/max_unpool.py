"""MaxUnpool, with which segmentation networks undo a MaxPool."""

import math

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Outputs, parameter, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    values, indices, given = required(node, 0), required(node, 1), parameter(node, 2)
    shape = sizes(node.outputs[0]) if given is None else given.tolist()
    zeros = build.op("Expand", build.constant(0, typed(values, FLOATS)), build.constant([math.prod(shape)]))
    places = build.apply("Max", build.cast(build.reshape(indices, -1), ir.DataType.INT32), 0)
    return [build.reshape(build.op("ScatterElements", zeros, places, build.reshape(values, -1)), *shape)]


REWRITE = standard_rewrite("MaxUnpool rewritten as ScatterElements", ["MaxUnpool"], _build, oldest_opset=12)
