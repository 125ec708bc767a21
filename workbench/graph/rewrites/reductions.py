"""What all of ONNX's reductions share."""

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import parameter, required, sizes


def reduced_axes(node: ir.Node) -> list[int]:
    rank = len(sizes(required(node, 0)))
    axes = node.attributes.get_ints("axes") or parameter(node, 1)
    if axes is None:
        return [] if node.attributes.get_int("noop_with_empty_axes") else list(range(rank))
    return sorted({int(axis) % max(rank, 1) for axis in axes})


def keeps_axes(node: ir.Node) -> bool:
    return bool(node.attributes.get_int("keepdims", 1))


def reduced_shape(node: ir.Node) -> list[int]:
    axes, keep = reduced_axes(node), keeps_axes(node)
    return [
        1 if axis in axes else size for axis, size in enumerate(sizes(required(node, 0))) if keep or axis not in axes
    ]
