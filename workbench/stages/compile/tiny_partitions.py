"""A partition of a few cheap nodes costs more in transfers than it saves, so those nodes stay on the CPU."""

from collections.abc import Callable
from dataclasses import replace

import onnx_ir as ir

from workbench.graph.model.loading import load_model
from workbench.graph.transforms.on_cpu import Kept, keep_on_cpu
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.sink_constants import foldable_values
from workbench.graph.transforms.values import reach
from workbench.graph.transforms.work import is_heavy, work_of
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.targets.compiled import CONTEXT_OP

_TINY = Kept("crumb", "A partition of so few cheap nodes would cost more in transfers than it saves.")


def without_tiny_partitions(artifact: Artifact, compile_again: Callable[[CompileUnit], Artifact]) -> Artifact:
    """A tiny one is a small share of the NPU's work, so the largest partition always stays."""
    unit, limits = artifact.unit, artifact.unit.choice.backend.tiny_partition
    if limits is None or artifact.placement.partitions < 2 or not unit.options.fit or unit.options.require_full_npu:
        return artifact
    model = unit.model.clone()
    infer_shapes(model)
    partitions = _partitions(load_model(artifact.path).graph, model)
    work = [sum(work_of(node) or 0 for node in nodes) for nodes in partitions]
    tiny = [
        nodes
        for nodes, amount in zip(partitions, work, strict=True)
        if len(nodes) <= limits.nodes
        and amount <= min(limits.elements, limits.share * max(work))
        and not any(map(is_heavy, nodes))
    ]
    if not any(tiny) or len(tiny) == len(partitions):
        return artifact
    keep_on_cpu((node for nodes in tiny for node in nodes), _TINY)
    label = ", ".join(filter(None, [unit.label, "without tiny partitions"]))
    return compile_again(replace(unit, model=model, label=label))


def _partitions(compiled: ir.Graph, sent: ir.Model) -> list[list[ir.Node]]:
    """The sent nodes in each partition that can be told by its tensors' names."""
    values = {value.name: value for node in sent.graph for value in node.outputs}
    boundary, constants = {value.name for node in compiled for value in node.outputs}, foldable_values(sent)
    found = []
    for context in (node for node in compiled if node.op_type == CONTEXT_OP):
        ends = [values[value.name] for value in context.outputs if value.name in values]

        def back(value: ir.Value) -> list[ir.Value]:
            inputs = getattr(value.producer(), "inputs", ())
            return [each for each in inputs if each and each.name not in boundary and each not in constants]

        nodes = [node for value in reach(ends, back) if (node := value.producer())]
        found.append(list(dict.fromkeys(nodes)) if len(ends) == len(context.outputs) else list(sent.graph))
    return found
