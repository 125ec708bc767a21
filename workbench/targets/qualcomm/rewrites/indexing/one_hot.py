"""OneHot. Qualcomm's compiler gets negative indices wrong, and refuses float ones and any axis but the last."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import (
    FLOATS,
    INTEGERS,
    Needless,
    Outputs,
    parameter,
    required,
    sizes,
    standard_rewrite,
    typed,
)
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of
from workbench.targets.qualcomm.rewrites.indexing.negative_indices import is_never_negative


def _applies(node: ir.Node) -> bool:
    is_usual = node.attributes.get_int("axis", -1) == -1 and dtype_of(required(node, 2)) in FLOATS
    return not (is_usual and is_never_negative(required(node, 0)))


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    indices, depth, values = required(node, 0), parameter(node, 1), required(node, 2)
    typed(indices, (*FLOATS, *INTEGERS))
    typed(values, (*FLOATS, *INTEGERS))
    if depth is None:
        raise Needless
    shape, count = sizes(indices), int(depth.item())
    axis = node.attributes.get_int("axis", -1) % (len(shape) + 1)
    whole = build.reshape(build.cast(indices, ir.DataType.INT32), *shape[:axis], 1, *shape[axis:])
    whole = build.apply("Where", build.apply("Less", whole, 0), build.apply("Add", whole, count), whole)
    is_hot = build.apply("Equal", whole, np.arange(count).reshape(-1, *[1] * (len(shape) - axis)))
    return [build.apply("Where", is_hot, build.take(values, 0, 1), build.take(values, 0, 0))]


REWRITE = standard_rewrite("OneHot rewritten as a comparison", ["OneHot"], _build, _applies, oldest_opset=9)
