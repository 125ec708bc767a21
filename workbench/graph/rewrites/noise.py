"""Noise in the shape of a tensor. Drawn from a fixed shape, it comes first and no longer splits the NPU's part."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Outputs, required, sizes, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    like = required(node, 0)
    settings = {"dtype": int(typed(like, FLOATS))} | {name: each.value for name, each in node.attributes.items()}
    shape = list(sizes(like))
    return [build.op_anew(node.op_type.removesuffix("Like"), shape=shape, **settings)]


REWRITE = standard_rewrite("{op} given a fixed shape", ["RandomNormalLike", "RandomUniformLike"], _build)._replace(
    skips_constants=False
)
