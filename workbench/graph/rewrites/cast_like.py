"""CastLike, as Cast. The runtime expands it too late to fold a constant, which can then be a partition of its own."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    source, dtype = required(node, 0), dtype_of(required(node, 1))
    if dtype is None:
        raise Needless
    if dtype_of(source) == dtype:
        return [source]
    settings = {name: attribute.value for name, attribute in node.attributes.items()}
    return [build.op("Cast", source, to=int(dtype), **settings)]


REWRITE = Rewrite("CastLike rewritten as Cast", {("", "CastLike")}, _build, comes_first=True)
