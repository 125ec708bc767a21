"""Make a graph say which branches of its If nodes ran."""

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.surgery import Names, bodies_of

BRANCH_RECORD = "workbench.branches"


def recorded_branches(graph: ir.Graph) -> list[tuple[ir.Node, ir.Graph]]:
    """Each with its If, nested ones too. Those inside a loop are left out."""
    found = []
    for node in graph:
        if node.op_type == "If":
            for body in bodies_of(node):
                found += [(node, body), *recorded_branches(body)]
    return found


def with_branch_record(model: ir.Model) -> ir.Model:
    """A copy with one more output, BRANCH_RECORD: 1 for each of `recorded_branches` that ran, and else 0."""
    model = model.clone()
    names, bodies = Names(model.graph), [body for _, body in recorded_branches(model.graph)]

    def named(value: ir.Value) -> ir.Value:
        value.name, value.dtype, value.shape = names.fresh(BRANCH_RECORD), ir.DataType.FLOAT, ir.Shape([len(bodies)])
        return value

    def record(graph: ir.Graph) -> None:
        own = ir.node("Constant", [], {"value": ir.tensor(np.array([graph is each for each in bodies], np.float32))})
        terms = [named(own.outputs[0])]
        for node in [each for each in graph if each.op_type == "If"]:
            for body in bodies_of(node):
                record(body)
            node.resize_outputs(len(node.outputs) + 1)
            terms.append(named(node.outputs[-1]))
        total = ir.node("Sum", terms)
        graph.extend([own, total])
        graph.outputs.append(named(total.outputs[0]))

    names.fresh(BRANCH_RECORD)
    record(model.graph)
    model.graph.outputs[-1].name = BRANCH_RECORD
    return model
