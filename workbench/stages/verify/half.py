"""Round chosen tensors as an NPU does, in a graph that runs on the CPU."""

from collections.abc import Collection

import numpy as np
import onnx_ir as ir

from workbench.graph.number_formats import HALF
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.values import Array


def in_half_precision(model: ir.Model, names: Collection[str]) -> ir.Model:
    """A copy in which these float32 tensors are saturated and rounded wherever a node reads them."""
    model = model.clone()
    context = RewriteContext(model)
    for node in list(model.graph):
        build = NodeBuilder(context, node)
        for index, value in enumerate(node.inputs):
            if value and value.name in names:
                low, high = (build.constant(bound, ir.DataType.FLOAT) for bound in (-HALF.largest, HALF.largest))
                half = build.op("Cast", build.op("Min", build.op("Max", value, low), high), to=int(ir.DataType.FLOAT16))
                node.replace_input_with(index, build.op("Cast", half, to=int(ir.DataType.FLOAT)))
    return model


def rounded(array: Array) -> Array:
    if array.dtype != np.float32:
        return array
    return np.asarray(np.asarray(np.clip(array, -HALF.largest, HALF.largest), np.float16), np.float32)
