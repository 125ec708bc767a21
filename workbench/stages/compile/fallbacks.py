"""Say why a node stayed on the CPU, and what to do."""

import re
from typing import NamedTuple

import onnx_ir as ir

from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.on_cpu import TAIL, Kept, KeptFor, detection_tail
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import reach
from workbench.records.report.report import Fallback
from workbench.records.request.remedy import NAMED_REMEDIES, Remedy, remedy_name
from workbench.stages.compile.branches import setting_of
from workbench.stages.compile.ends import end_remedies
from workbench.stages.compile.open_shapes import OpenShapes
from workbench.stages.compile.unit import CompileUnit

_CONTROL_FLOW = ("If", "Loop", "Scan")
_ATTENTION = ("GroupQueryAttention", "MultiHeadAttention", "Attention")
_OLDEST_OPSET = 7
_KEPT_ADVICE: dict[KeptFor, str] = {
    "asked": "",
    "repair": "A later compiler may do without it.",
    "crumb": "",
    "tail": "That is normal for a detector.",
    "exact": "The CPU computes it as the original does, at almost no cost.",
    "lookup": "Tuning found that faster.",
    "attention": "",
}
_CONTRADICTION = re.compile(r"Error merging shape info for output\. '(.+)' source:\{(.*?)\} target:\{(.*?)\}")


class Why(NamedTuple):
    reason: str
    advice: str | Remedy
    kept_for: KeptFor | None = None

    def of(self, node: str, op: str) -> Fallback:
        fix = None if isinstance(self.advice, str) else self.advice
        advice = fix.on_the_command_line() if fix else str(self.advice)
        planned = self.kept_for not in (None, "repair")
        return Fallback(node, op, self.reason, advice, remedy_name(fix), planned, fix, self.kept_for)


class Explainer:
    def __init__(self, compiled: ir.Model, unit: CompileUnit, log: str) -> None:
        self._unit, sent = unit, unit.model
        self._main_graph = compiled.graph
        self._openings = OpenShapes(compiled.graph, sent.graph).of_node
        self._opset = sent.opset_imports.get("", _OLDEST_OPSET)
        self._shapeless = _without_shape(sent, log)
        self._tail = detection_tail(compiled.graph)
        self._ends = end_remedies(compiled.graph, unit.fitting.user_tensors)
        self._settings = _settings(compiled.graph, sent.graph)

    def explain(self, node: ir.Node, user_name: str, provider_reason: str, on_purpose: Kept | None) -> Why:
        if on_purpose:
            return Why(on_purpose.reason, _KEPT_ADVICE[on_purpose.cause], kept_for=on_purpose.cause)
        why = (
            self._by_setting(node, user_name)
            or self._by_role(node)
            or self._by_structure(node, user_name)
            or self._by_export(provider_reason)
            or self._by_shape(node)
            or Why(*self._unit.choice.backend.explain_refusal(node, provider_reason))
        )
        # A remedy that the app can apply replaces advice to export again.
        if isinstance(why.advice, str) and not why.kept_for and node in self._ends:
            return why._replace(advice=self._ends[node])
        return why

    def _by_role(self, node: ir.Node) -> Why | None:
        if node in self._tail:
            return Why(TAIL.reason, _KEPT_ADVICE["tail"], kept_for="tail")
        if node.op_type.startswith("Random") and not node.inputs:
            return Why("The NPU draws no random numbers.", "Harmless: they are drawn first, and split nothing.")
        if setting := self._settings.get(node):
            name, remedy = setting
            return Why(f"The model branches on its input {name}, and the NPU runs one fixed sequence.", remedy)
        return None

    def _by_setting(self, node: ir.Node, user_name: str) -> Why | None:
        in_branches = node.op_type == "If" or node.graph is not self._main_graph
        if self._unit.fitting.has_cache and (node.op_type in _ATTENTION or in_branches):
            return Why(
                "It chooses between passes with and without the KV cache, which the NPU cannot do."
                if in_branches
                else "The NPU does not take attention with a KV cache.",
                NAMED_REMEDIES["exclude_kv_cache"],
            )
        if user_name in self._unit.fitting.fittable:
            return Why(
                "The NPU does not take this operator as it is, and fitting is off.",
                NAMED_REMEDIES["fit"],
            )
        if self._unit.options.optimize == "none" and (node in self._openings or node.op_type == "Shape"):
            return Why(
                "With optimisation off, shapes are computed at run time.",
                NAMED_REMEDIES["optimize"],
            )
        return None

    def _by_structure(self, node: ir.Node, user_name: str) -> Why | None:
        if node.op_type in _CONTROL_FLOW or node.graph is not self._main_graph:
            return Why(
                "The NPU runs one fixed sequence of operators: no branches or loops, nor what is inside them.",
                "Export the branch or the loop's body as a model of its own, and call it from your code.",
            )
        if because := self._unit.fitting.declined.get(user_name):
            return Why(
                f"The NPU does not take this operator, and it was not rewritten: {because.rstrip('.')}.",
                "Export the model with plain operators in its place.",
            )
        return None

    def _by_export(self, provider_reason: str) -> Why | None:
        if self._opset < _OLDEST_OPSET and not provider_reason:
            return Why(
                f"The model has opset {self._opset}, and the runtime supports {_OLDEST_OPSET} and later.",
                "Convert it with onnx.version_converter, or export it again.",
            )
        return self._shapeless if self._unit.choice.backend.blames_a_missing_shape(provider_reason) else None

    def _by_shape(self, node: ir.Node) -> Why | None:
        opening = self._openings.get(node)
        if opening is None:
            return None
        return Why(
            f"The shape depends on the data, through {opening.source}. The NPU needs fixed shapes.", opening.advice
        )


def _settings(compiled: ir.Graph, sent: ir.Graph) -> dict[ir.Node, tuple[str, Remedy]]:
    """For each If that a setting decides, and all that is inside it. Its condition may have gone to the NPU."""
    branches = {node.name: node for node in sent if node.op_type == "If"}
    found: dict[ir.Node, tuple[str, Remedy]] = {}
    for node in compiled:
        setting = setting_of(branches[node.name]) if node.name in branches else None
        if setting:
            inside = (inner for body in bodies_of(node) for inner in body.all_nodes())
            found |= dict.fromkeys([node, *inside, *_condition_of(node)], setting)
    return found


def _condition_of(branch: ir.Node) -> list[ir.Node]:
    values = reach(branch.inputs, lambda value: getattr(value.producer(), "inputs", ()))
    return [node for value in values if (node := value.producer())]


def _without_shape(model: ir.Model, log: str) -> Why | None:
    """A fault in what the model declares that leaves the compiler without shapes."""
    for value in fed_inputs(model.graph):
        if isinstance(value.type, ir.TensorType) and value.shape is None:
            return Why(f"The input {value.name} declares no shape.", "Export the model with that input's shape.")
    if found := _CONTRADICTION.search(log):
        return Why(
            f"The model records the shape [{found[3]}] for {found[1]}, but these dimensions make it [{found[2]}].",
            "Use the dimensions that it was exported with, or export it again with that axis open.",
        )
    return None
