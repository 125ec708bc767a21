"""Edits that keep a graph valid: rewiring a value, inlining a branch, clearing away what is dead."""

from collections.abc import Iterable

import onnx_ir as ir

from workbench.transforms.values import is_used


class Names:
    """Hands out names that no node or value of a graph has."""

    def __init__(self, graph: ir.Graph) -> None:
        self._taken = {node.name for node in graph.all_nodes()} | {value.name for value in all_values(graph)}

    def fresh(self, wish: str) -> str:
        name, number = wish, 1
        while name in self._taken:
            number += 1
            name = f"{wish}_{number}"
        self._taken.add(name)
        return name


def replace_value(old: ir.Value, new: ir.Value, names: Names) -> None:
    """Make every reader of `old` read `new`. A graph output keeps its name and its declared type."""
    graph = old.graph
    if old.is_graph_output():
        assert graph is not None
        if new.producer() is None or new.graph is not graph or new.is_graph_output():
            copy = ir.node("Identity", [new], name=names.fresh(f"{old.name}/Identity"))
            graph.append(copy)
            new = copy.outputs[0]
        new.name = old.name
    if old.shape is not None and (new.shape is None or old.is_graph_output()):
        new.shape = old.shape
    new.type = new.type or old.type
    old.replace_all_uses_with(new, replace_graph_outputs=True)


def branch_of(node: ir.Node, condition: bool) -> ir.Graph:
    return node.attributes["then_branch" if condition else "else_branch"].as_graph()


def inline_branch(model: ir.Model, node: ir.Node, condition: bool, names: Names) -> None:
    """Replace an If by the branch that it takes."""
    graph, branch = node.graph, branch_of(node, condition)
    assert graph is not None
    nodes, weights, results = list(branch), list(branch.initializers.values()), list(branch.outputs)
    branch.outputs.clear()
    branch.initializers.clear()
    branch.remove(nodes)
    _detach(branch_of(node, not condition).all_nodes())
    node.attributes.clear()
    # A name that was private to the branch may be in use elsewhere.
    elsewhere = {value.name for value in all_values(model.graph)}
    for value in (*weights, *(output for inner in nodes for output in inner.outputs)):
        if value.name and value.name in elsewhere:
            value.name = names.fresh(value.name)
    for weight in weights:
        graph.register_initializer(weight)
    graph.insert_before(node, nodes)
    for old, new in zip(node.outputs, results, strict=True):
        replace_value(old, new, names)
    graph.remove(node, safe=True)


def remove_dead(graph: ir.Graph) -> None:
    """Sort the graph, and drop the nodes and weights that no output depends on."""
    graph.sort()
    _sweep(graph)


def _sweep(graph: ir.Graph) -> None:
    for node in reversed(graph):
        bodies = [a.as_graph() for a in node.attributes.values() if a.type == ir.AttributeType.GRAPH]
        if any(map(is_used, node.outputs)):
            for body in bodies:
                _sweep(body)
        else:
            _detach(inner for body in bodies for inner in body.all_nodes())
            graph.remove(node, safe=True)
    for name, weight in list(graph.initializers.items()):
        if not is_used(weight):
            if weight.is_graph_input():
                graph.inputs.remove(weight)
            del graph.initializers[name]


def _detach(nodes: Iterable[ir.Node]) -> None:
    for node in nodes:
        for index in range(len(node.inputs)):
            node.replace_input_with(index, None)


def all_values(graph: ir.Graph) -> Iterable[ir.Value]:
    for body in (graph, *graph.subgraphs()):
        yield from body.inputs
        yield from body.initializers.values()
        for node in body:
            yield from node.outputs
