"""AffineGrid, as a product with the points of the grid. Its definition in ONNX does not load once it is inlined."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import FLOATS, Needless, Outputs, parameter, required, standard_rewrite, typed
from workbench.graph.transforms.builder import NodeBuilder


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    theta, size = required(node, 0), parameter(node, 1)
    if size is None:
        raise Needless
    extent = size[2:].tolist()
    edges = [1 if node.attributes.get_int("align_corners") else 1 - 1 / count for count in extent]
    along = np.meshgrid(
        *(np.linspace(-edge, edge, count) for edge, count in zip(edges, extent, strict=True)), indexing="ij"
    )
    points = np.stack([*reversed(along), np.ones(extent)]).reshape(len(extent) + 1, -1)
    moved = build.op("MatMul", theta, build.constant(points, typed(theta, FLOATS)))
    return [build.reshape(build.transpose(moved, 0, 2, 1), -1, *extent, len(extent))]


REWRITE = standard_rewrite("AffineGrid rewritten as MatMul", ["AffineGrid"], _build)
