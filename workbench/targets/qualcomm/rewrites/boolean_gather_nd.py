"""A GatherND of single booleans, as torch.export looks up the padding mask."""

import math

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite, known, required
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, operand, rank_of, size_of


def _applies(node: ir.Node) -> bool:
    table = operand(node, 0)
    return table is not None and dtype_of(table) in (None, ir.DataType.BOOL)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    table, indices = required(node, 0), required(node, 1)
    sizes = [known(size_of(table, axis), "input's shape") for axis in range(known(rank_of(table), "input's shape"))]
    if node.attributes.get_int("batch_dims") or size_of(indices, -1) != len(sizes):
        raise Declined("The rewrite reproduces look-ups of single elements only.")
    strides = [math.prod(sizes[axis + 1 :]) for axis in range(len(sizes))]
    offsets = build.op("Mul", build.op("Mod", indices, build.constant(sizes)), build.constant(strides))
    return [build.op("Gather", build.reshape(table, -1), build.sum(offsets, -1))]


REWRITE = Rewrite("GatherND of booleans rewritten as Gather", {("", "GatherND")}, _build, _applies)
