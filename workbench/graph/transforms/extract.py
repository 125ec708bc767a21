"""Copy part of a graph into a model of its own. Weights are shared with the original, not read."""

from collections.abc import Callable, Sequence

import onnx_ir as ir

from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import reach


def extract(model: ir.Model, outputs: Sequence[ir.Value], given: Callable[[ir.Value], bool]) -> ir.Model:
    """What computes `outputs` from the graph's inputs and from the values that are `given`.

    onnx-ir's `extract` must be told the inputs, and orders the initializers differently on every run.
    """

    def operands(value: ir.Value) -> list[ir.Value]:
        node = value.producer()
        if node is None or given(value):
            return []
        readers = [node, *(inner for body in bodies_of(node) for inner in body.all_nodes())]
        return [each for reader in readers for each in reader.inputs if each and each.graph is model.graph]

    needed = reach(outputs, operands)
    producers = {value.producer() for value in needed if not given(value)}
    leaves = [value for value in needed if given(value) or value.producer() is None]
    graph = ir.GraphView(
        [value for value in leaves if not value.is_initializer()],
        outputs,
        nodes=[node for node in model.graph if node in producers],
        initializers=[value for value in leaves if value.is_initializer()],
        opset_imports=model.graph.opset_imports,
        name=model.graph.name,
    ).clone()
    for node in graph:
        mark_origin([node], node)  # so that the origin survives a later renaming
    return ir.Model(graph, ir_version=model.ir_version, functions=list(model.functions.values()))
