"""A Loop that always takes the same number of steps, written out. TorchScript exports `tensor_split` as one."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Needless, Outputs, Rewrite, required, scalar
from workbench.graph.rewrites.unrolling import prepare_body, stacked
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import made_by, operand, rank_of


def _never_stops(node: ir.Node, body: ir.Graph) -> bool:
    first, later = operand(node, 1), body.outputs[0]
    while copy := made_by(later, "Identity"):
        later = required(copy, 0)
    return (first is None or scalar(first) == 1) and (later is body.inputs[1] or scalar(later) == 1)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    body, steps = node.attributes["body"].as_graph(), int(scalar(operand(node, 0)) or 0)
    if steps < 1 or not _never_stops(node, body):
        raise Needless
    prepare_body(build, node, body, steps)
    # The runtime gives the counter and the condition the ranks that the body declares.
    counter, condition = ([1] * (rank_of(value) or 0) for value in body.inputs[:2])
    goes_on = build.constant(np.ones(condition), ir.DataType.BOOL)
    carried, made = [required(node, index) for index in range(2, len(node.inputs))], []
    for step in range(steps):
        _, *results = build.inline(body, [build.constant(np.full(counter, step)), goes_on, *carried])
        made.append(results[len(carried) :])
        carried = results[: len(carried)]
    return [*carried, *(stacked(build, parts, 0) for parts in zip(*made, strict=True))]


REWRITE = Rewrite("Loop of a fixed length written out", {("", "Loop")}, _build, comes_first=True)
