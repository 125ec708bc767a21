"""Work out from a compiled model what runs where, in terms of the user's own nodes."""

from collections import Counter
from collections.abc import Mapping

import onnx_ir as ir

from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.work import work_of
from workbench.records.report.report import Place, Placement, joint_place
from workbench.stages.compile.fallbacks import Explainer, Why
from workbench.stages.compile.unit import CompileUnit
from workbench.targets.compiled import CONTEXT_OP
from workbench.worker.messages.compiling import Trace

_FOLDS_ON_ITS_OWN = ("Constant", "Shape", "Size")
_MAY_DO_NOTHING = ("Identity", "Dropout", "Cast", "Expand")


def read_placement(unit: CompileUnit, compiled: ir.Model, trace: Trace, log: str) -> Placement:
    sent, user_ops, choice = unit.model, unit.fitting.user_ops, unit.choice
    nodes = list(compiled.graph.all_nodes())
    on_cpu = [node for node in nodes if node.op_type != CONTEXT_OP]
    places = _place_sent_nodes(sent, compiled, trace.taken)
    partitions = len(nodes) - len(on_cpu)
    npu_nodes = len(trace.taken) or sum(place == "npu" for place in places.values())
    placement = Placement(
        npu_nodes if partitions else 0, len(on_cpu), partitions, device=choice.backend.device_name(choice.device_kind)
    )

    placement.nodes = dict.fromkeys(user_ops, "removed")
    for node, place in places.items():
        name = origin_of(node)
        placement.nodes[name] = joint_place(place, placement.nodes.get(name, "removed"))
    for name, fused_into in unit.fitting.fused_into.items():
        placement.nodes[name] = placement.nodes.get(fused_into, "removed")
    if partitions:
        # The user's own nodes, as the graph shows them; the provider's count only where none is wholly on the NPU.
        placement.npu_nodes = sum(place == "npu" for place in placement.nodes.values()) or len(trace.taken)
        placement.npu_share = _share_of_work(sent, places) if on_cpu else 1.0

    if on_cpu and choice.target.is_npu:
        infer_shapes(compiled)
        explainer = Explainer(compiled, unit, log)
        by_name = {node.name or "": node for node in places}
        by_output = {value.name: node for node in places for value in node.outputs}
        for node in on_cpu:
            source = named_after(node.name or "", by_name) or by_output.get(node.outputs[0].name)
            name = origin_of(source) if source else node.name or ""
            why = explainer.explain(
                node, name, trace.refused.get(node.name or "", ""), kept(source) if source else None
            )
            placement.fallbacks.append(why.of(name, node.op_type))
    placement.count_operators(user_ops)
    return placement


def planned_placement(unit: CompileUnit) -> Placement:
    """With no compiler, all that is known is what the app itself keeps on the CPU."""
    marked = ((node, kept(node)) for node in unit.model.graph.all_nodes())
    fallbacks = [Why(why.reason, "", why.cause).of(origin_of(node), node.op_type) for node, why in marked if why]
    return Placement(cpu_nodes=len(fallbacks), fallbacks=fallbacks)


def _share_of_work(sent: ir.Model, places: Mapping[ir.Node, Place]) -> float | None:
    infer_shapes(sent)
    totals: Counter[Place] = Counter()
    for node, place in places.items():
        work = work_of(node)
        if work is None and place == "cpu":
            return None
        totals[place] += work or 0
    total = totals["npu"] + totals["cpu"]
    return totals["npu"] / total if total else None


def named_after(name: str, by_name: Mapping[str, ir.Node]) -> ir.Node | None:
    """The optimiser names a fused node after one of its parts, as in `name/MatMulAddFusion`."""
    while name and name not in by_name:
        name = name.rpartition("/")[0]
    return by_name.get(name)


def _place_sent_nodes(sent: ir.Model, compiled: ir.Model, taken: set[str]) -> dict[ir.Node, Place]:
    nodes = list(sent.graph.all_nodes())
    by_name = {node.name or "": node for node in nodes}
    places: dict[ir.Node, Place] = {node: "npu" for name in taken if (node := named_after(name, by_name))}
    made_on: dict[str | None, Place] = {}
    for survivor in compiled.graph.all_nodes():
        place: Place = "npu" if survivor.op_type == CONTEXT_OP else "cpu"
        made_on.update({value.name: place for value in survivor.outputs if value.name})
        node = named_after(survivor.name or "", by_name)
        if node and place == "cpu":
            places[node] = place

    folded: set[ir.Value] = set()
    for node in nodes:
        is_constant = all(value is None or value.is_initializer() or value in folded for value in node.inputs)
        if node not in places and (is_constant or node.op_type in _FOLDS_ON_ITS_OWN):
            places[node] = "removed"
            folded.update(node.outputs)

    # The rest were fused into a neighbour, and run wherever their result is made or next used.
    downstream = dict(places)
    for node in reversed(nodes):
        if node not in places:
            candidates = [made_on.get(value.name) for value in node.outputs]
            candidates += [downstream.get(successor) for successor in node.successors()]
            downstream[node] = next((place for place in candidates if place and place != "removed"), "removed")
            places[node] = "removed" if taken and node.op_type in _MAY_DO_NOTHING else downstream[node]
    return places
