"""What it takes to write out the steps of a Scan or a Loop."""

from collections.abc import Sequence

import onnx_ir as ir

from workbench.graph.rewrites.rewrite import Declined
from workbench.graph.transforms.builder import NodeBuilder

_MOST_NODES = 4096


def prepare_body(build: NodeBuilder, node: ir.Node, body: ir.Graph, steps: int) -> None:
    """For `steps` copies of it. Raises Declined if those are too many."""
    if steps * len(body) > _MOST_NODES:
        raise Declined(f"Its {steps:,} steps would take more than the rewrite's limit of {_MOST_NODES:,} nodes.")
    _lift_weights(build, node, body)


def stacked(build: NodeBuilder, parts: Sequence[ir.Value], axis: int) -> ir.Value:
    return build.concat([build.unsqueeze(part, axis) for part in parts], axis)


def _lift_weights(build: NodeBuilder, node: ir.Node, body: ir.Graph) -> None:
    """Move them out of the body, or each step would get a copy."""
    names, graph = build.context.names, node.graph
    assert graph is not None
    for name, weight in list(body.initializers.items()):
        if not weight.is_graph_output():
            del body.initializers[name]
            names.make_unique(weight)
            graph.register_initializer(weight)
    for constant in [each for each in body if each.op_type == "Constant" and not each.outputs[0].is_graph_output()]:
        body.remove(constant)
        names.make_unique(constant.outputs[0])
        graph.insert_before(node, constant)
