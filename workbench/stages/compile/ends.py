"""Find the CPU nodes at either end of a compiled model, which steps can cut off for the user's own code to do."""

from collections.abc import Callable, Collection, Iterable, Sequence

import onnx_ir as ir

from workbench.graph.steps.spec import Side, Step
from workbench.graph.steps.syntax import format_spec
from workbench.graph.transforms.edits import Edits
from workbench.graph.transforms.surgery import bodies_of
from workbench.records.request.remedy import Remedy
from workbench.targets.compiled import CONTEXT_OP

_MOST_STEPS = 6


def end_remedies(compiled: ir.Graph, user_tensors: Collection[str]) -> dict[ir.Node, Remedy]:
    """For each such node. `user_tensors` are the names that a step can use: those from before any rewrite."""
    nodes = list(compiled)
    if all(node.op_type != CONTEXT_OP for node in nodes) or any(map(bodies_of, nodes)):
        return {}
    head, tail = _outside(nodes, ir.Node.predecessors), _outside(nodes[::-1], ir.Node.successors)
    head, tail = head - tail, tail - head
    made_by_head = [v for node in nodes if node in head for v in node.outputs if set(v.consumers()) - head]
    read_by_tail = [v for node in nodes if node not in tail for v in node.outputs if tail & set(v.consumers())]
    remedies: dict[ir.Node, Remedy] = {}
    if _can_name(made_by_head, user_tensors):
        advice = "It runs before the NPU's part. Leave it, or start the model after it and do it in your own code."
        remedies |= dict.fromkeys(head, _remedy("Start the model after it", advice, _steps("pre", "cut", made_by_head)))
    if _can_name(read_by_tail, user_tensors):
        advice = "It runs after the NPU's part. Leave it, or end the model before it and do it in your own code."
        steps = _steps("post", "expose", [value for value in read_by_tail if not value.is_graph_output()])
        steps += _steps("post", "drop", [value for value in compiled.outputs if value.producer() in tail])
        remedies |= dict.fromkeys(tail, _remedy("End the model before it", advice, steps))
    return {node: remedy for node, remedy in remedies.items() if len(remedy.edits.steps) <= _MOST_STEPS}


def _outside(nodes: Sequence[ir.Node], neighbours: Callable[[ir.Node], Iterable[ir.Node]]) -> set[ir.Node]:
    """The CPU nodes from which those neighbours never lead to a partition."""
    found: set[ir.Node] = set()
    for node in nodes:
        if node.op_type != CONTEXT_OP and found.issuperset(neighbours(node)):
            found.add(node)
    return found


def _can_name(values: Sequence[ir.Value], user_tensors: Collection[str]) -> bool:
    return bool(values) and all(value.name in user_tensors for value in values)


def _steps(side: Side, kind: str, values: Iterable[ir.Value]) -> list[Step]:
    return [Step(side, format_spec(kind, {"on": value.name or ""})) for value in values]


def _remedy(label: str, advice: str, steps: Iterable[Step]) -> Remedy:
    return Remedy(label, advice, edits=Edits(steps=tuple(steps)))
