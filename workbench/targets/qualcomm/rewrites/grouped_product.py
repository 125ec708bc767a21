"""One matrix applied to each part of a row: a Reshape that splits the last axis, a MatMul, and a Reshape back.

Qualcomm's compiler fuses the three, and then fails with QNN_COMMON_ERROR_MEM_ALLOC. It leaves a Gemm alone.
"""

import math

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.many_axes.views import VIEWS, unviewed, viewed
from workbench.graph.rewrites.rewrite import FLOATS, Needless, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import made_by, reach


def _applies(node: ir.Node) -> bool:
    source, result = required(node, 0), node.outputs[0]
    views = reach([result], lambda value: [each.outputs[0] for each in value.consumers() if each.op_type in VIEWS])
    if not made_by(source, *VIEWS) or not views[1:] or len(sizes(required(node, 1))) != 2:
        return False
    rows = math.prod(sizes(unviewed(source))[:-1])
    return rows < math.prod(sizes(source)[:-1]) and any(math.prod(sizes(view)[:-1]) == rows for view in views[1:])


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, weights = required(node, 0), required(node, 1)
    dtype, shape = typed(source, FLOATS), sizes(node.outputs[0])
    if not _applies(node):
        raise Needless
    rows = viewed(build, source, [math.prod(shape[:-1]), sizes(weights)[0]])
    return [build.reshape(build.op("Gemm", rows, weights, build.constant(np.zeros(shape[-1]), dtype)), *shape)]


REWRITE = standard_rewrite("MatMul between two reshapes rewritten as Gemm", ["MatMul"], _build, _applies)
