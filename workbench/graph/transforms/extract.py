"""Copy part of a graph into a model of its own. Weights are shared with the original, not read."""

from collections.abc import Callable, Sequence

import onnx_ir as ir

from workbench.graph.transforms.origins import mark_origin
from workbench.graph.transforms.values import reach


def extract(model: ir.Model, outputs: Sequence[ir.Value], given: Callable[[ir.Value], bool]) -> ir.Model:
    """What computes `outputs` from the graph's inputs and from the values that are `given`."""

    def maker(value: ir.Value) -> ir.Node | None:
        return None if given(value) else value.producer()

    needed = reach(outputs, lambda value: node.inputs if (node := maker(value)) else ())
    makers = set(map(maker, needed))
    copies = {value: _copy(value) for value in needed if maker(value) is None}
    leaves = list(copies.values())
    nodes = []
    for node in model.graph:
        if node in makers:
            copies.update((value, _copy(value)) for value in node.outputs)
            inputs = [value and copies[value] for value in node.inputs]
            made = [copies[value] for value in node.outputs]
            nodes.append(ir.Node(node.domain, node.op_type, inputs, node.attributes.values(), outputs=made))
            nodes[-1].name = node.name
            nodes[-1].meta.update(node.meta)
            mark_origin(nodes[-1:], node)
    graph = ir.Graph(
        [value for value in leaves if value.const_value is None],
        [copies[value] for value in outputs],
        nodes=nodes,
        initializers=[value for value in leaves if value.const_value is not None],
        opset_imports=dict(model.graph.opset_imports),
        name=model.graph.name,
    )
    return ir.Model(graph, ir_version=model.ir_version, functions=list(model.functions.values()))


def _copy(value: ir.Value) -> ir.Value:
    tensor = value.const_value if value.is_initializer() else None
    return ir.Value(name=value.name, type=value.type, shape=value.shape and value.shape.copy(), const_value=tensor)
