"""Edits that keep a graph valid: rewiring a value, inlining a branch, removing dead nodes."""

from collections import Counter
from collections.abc import Iterable

import onnx_ir as ir

from workbench.graph.transforms.values import is_used


class Names:
    """Hands out names that no node or value of a graph has."""

    def __init__(self, graph: ir.Graph) -> None:
        self._counts = Counter(value.name for value in all_values(graph))
        self._taken = {node.name for node in graph.all_nodes()} | self._counts.keys()

    def fresh(self, preferred: str) -> str:
        name, number = preferred, 1
        while name in self._taken:
            number += 1
            name = f"{preferred}_{number}"
        self._taken.add(name)
        return name

    def forget(self, values: Iterable[ir.Value]) -> None:
        self._counts.subtract(value.name for value in values)

    def make_unique(self, value: ir.Value) -> None:
        """A name that was private to a branch may be in use elsewhere."""
        if value.name and self._counts[value.name] > 1:
            self.forget([value])
            value.name = self.fresh(value.name)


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


def bodies_of(node: ir.Node) -> list[ir.Graph]:
    return [attribute.as_graph() for attribute in node.attributes.values() if attribute.type == ir.AttributeType.GRAPH]


def take_contents(graph: ir.Graph) -> tuple[list[ir.Node], list[ir.Value]]:
    """Empty a graph, so that its nodes and weights can join another."""
    nodes, weights = list(graph), list(graph.initializers.values())
    graph.outputs.clear()
    graph.initializers.clear()
    graph.remove(nodes)
    return nodes, weights


def inline_branch(model: ir.Model, node: ir.Node, condition: bool, names: Names) -> None:
    """Replace an If by the branch that it takes."""
    graph, branch = node.graph or model.graph, branch_of(node, condition)
    results = list(branch.outputs)
    nodes, weights = take_contents(branch)
    _detach(branch_of(node, not condition).all_nodes())
    names.forget(all_values(branch_of(node, not condition)))
    node.attributes.clear()
    for value in (*weights, *(output for inner in nodes for output in inner.outputs)):
        names.make_unique(value)
    for weight in weights:
        graph.register_initializer(weight)
    graph.insert_before(node, nodes)
    for old, new in zip(node.outputs, results, strict=True):
        replace_value(old, new, names)
    graph.remove(node, safe=True)


def remove_dead(graph: ir.Graph) -> None:
    """Sort the graph, and drop the nodes and weights that no output depends on.

    Unlike onnx-ir's RemoveUnusedNodesPass, this keeps unread optional outputs, which can decide the kernel that runs,
    and drops unread weights that are listed as inputs or lie in a subgraph.
    """
    graph.sort()
    _sweep(graph)


def _sweep(graph: ir.Graph) -> None:
    for node in reversed(graph):
        bodies = bodies_of(node)
        if any(map(is_used, node.outputs)):
            for body in bodies:
                _sweep(body)
        else:
            _detach(inner for body in bodies for inner in body.all_nodes())
            graph.remove(node, safe=True)
    unused = {weight: name for name, weight in graph.initializers.items() if not is_used(weight)}
    if any(weight.is_graph_input() for weight in unused):
        graph.inputs[:] = [value for value in graph.inputs if value not in unused]
    for name in unused.values():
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
