"""GroupNormalization, as an InstanceNormalization of the groups. That is how PyTorch exports it for older opsets."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Needless, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, groups = required(node, 0), node.attributes.get_int("num_groups", 1)
    dtype, shape = typed(source, FLOATS), sizes(source)
    if len(shape) < 2 or groups < 1 or shape[1] % groups:
        raise Needless
    plain = build.op(
        "InstanceNormalization",
        build.reshape(source, shape[0], groups, -1),
        build.constant(np.ones(groups), dtype),
        build.constant(np.zeros(groups), dtype),
        epsilon=node.attributes.get_float("epsilon", 1e-5),
    )

    def per_channel(value: ir.Value) -> ir.Value:
        if sizes(value) != shape[1:2]:  # before opset 21 there is one for each group
            value = build.take(value, 0, np.arange(groups).repeat(shape[1] // groups))
        return build.reshape(value, -1, *[1] * (len(shape) - 2))

    scaled = build.op("Mul", build.reshape(plain, *shape), per_channel(required(node, 1)))
    return [build.add(scaled, per_channel(required(node, 2)))]


REWRITE = standard_rewrite("GroupNormalization rewritten as InstanceNormalization", ["GroupNormalization"], _build)
