"""Choose a repair for each fault: an equal rewrite or a rescaling where there is one, and else the CPU."""

import math
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.number_formats import HALF
from workbench.graph.rewrites.definitions import expand_nodes
from workbench.graph.rewrites.run import rewrite_nodes
from workbench.graph.transforms.on_cpu import nodes_of
from workbench.graph.transforms.origins import origin_of
from workbench.records.report.report import Repair
from workbench.records.request.compiler import SHIFT
from workbench.stages.compile.repairs import Pins, with_repairs
from workbench.stages.compile.unit import CompileUnit
from workbench.stages.verify.fault import Fault
from workbench.worker.process import TaskFailed, WorkerDied

_MOST_ALONE = 3
_HEADROOM = 8
"""Other inputs may give larger values than those that were seen."""


class Repairer:
    """Keeps the repairs of one unit over the rounds. A node that is blamed again gets the next repair."""

    def __init__(self, unit: CompileUnit) -> None:
        self._unit, self._rewrites = unit, unit.choice.backend.repairs()
        self._repairs: dict[str, Repair] = {}
        self._before_last: dict[str, Repair] = {}
        self._refusals: dict[str, str] = {}
        self._tried: set[tuple[str, frozenset[tuple[str, str]]]] = set()

    @property
    def repairs(self) -> tuple[Repair, ...]:
        return tuple(self._repairs.values())

    @property
    def pins(self) -> Pins:
        found = {node: action for repair in self.repairs for node, action in repair.pins.items()}
        return self._unit.options.pinned_repairs | found

    def unit(self) -> CompileUnit:
        return replace(self._unit, model=self._apply(self.pins))

    def undo(self) -> bool:
        """Take the last repairs back. False if they only moved nodes to the CPU, which harms no other input."""
        last = [repair for name, repair in self._repairs.items() if repair != self._before_last.get(name)]
        if all(repair.action == "cpu" for repair in last):
            return False
        self._repairs = dict(self._before_last)
        return True

    def drop(self, nodes: Collection[str]) -> bool:
        """Take back the repairs for these nodes. False if there are none."""
        before = self.pins
        self._repairs = {name: repair for name, repair in self._repairs.items() if name not in nodes}
        self._before_last = dict(self._repairs)
        return self.pins != before

    def repair(self, faults: Sequence[Fault]) -> bool:
        """Whether anything new was found to try."""
        before, self._before_last = self.pins, dict(self._repairs)
        for name, fault in {fault.user_name: fault for fault in reversed(faults)}.items():
            earlier = self._repairs.get(name)
            if fault.kind == "refused":
                self._refusals |= dict.fromkeys(map(origin_of, fault.region), f"It {fault.problem}.")
            for repair in self._candidates(fault):
                attempt = repair.action, frozenset(repair.pins.items())
                if attempt in self._tried:
                    continue
                self._tried.add(attempt)
                # The simulation sees the graph with the earlier repair, which it may still need.
                adds = earlier and (earlier.action == repair.action or not fault.is_compilers)
                pins = earlier.pins | repair.pins if earlier and adds else repair.pins
                if repair.action == "cpu" or self._may_cure(fault, pins):
                    problem = earlier.problem if earlier else repair.problem
                    self._repairs[name] = Repair(name, repair.op, problem, repair.action, pins)
                    break
        order = {origin_of(node): index for index, node in enumerate(self._unit.model.graph.all_nodes())}
        self._repairs = dict(sorted(self._repairs.items(), key=lambda pair: order.get(pair[0], 0)))
        return self.pins != before

    def _candidates(self, fault: Fault) -> Iterator[Repair]:
        name, model = fault.user_name, self._unit.model
        op, problem = self._unit.fitting.user_ops.get(name, fault.node.op_type), f"It {fault.problem}."
        region = list(dict.fromkeys(map(origin_of, fault.region)))
        if rewritable := self._rewritable(region, in_parts=fault.kind == "refused"):
            yield Repair(name, op, problem, "rewrite", dict.fromkeys(rewritable, "rewrite"))
        if shifts := self._shifts(fault):
            yield Repair(name, op, problem, "rescale", shifts)
        if fault.is_compilers and len(region) == 1 and expand_nodes(model.clone(), region):
            yield Repair(name, op, problem, "expand", {name: "expand"})
        if not fault.may_leave_npu:
            return
        if fault.is_compilers:
            for each in region[:_MOST_ALONE]:  # one node on the CPU is enough to break a fusion
                yield Repair(name, op, problem, "cpu", {each: "cpu"})
        yield Repair(name, op, problem, "cpu", dict.fromkeys(region, "cpu"))

    def _may_cure(self, fault: Fault, pins: Pins) -> bool:
        """A repair that the simulation finds useless is not worth a compile."""
        try:
            return fault.is_cured_by is None or fault.is_cured_by(self._apply({**self.pins, **pins}))
        except (TaskFailed, WorkerDied):
            return False

    def _rewritable(self, region: Sequence[str], *, in_parts: bool) -> list[str]:
        """A node that fitting has rewritten would only get the same form again. With `in_parts`, its parts count."""
        trial, user_ops = self._unit.model.clone(), self._unit.fitting.user_ops

        def fresh(name: str) -> list[str]:
            nodes = nodes_of(trial, [name])
            if [node.name for node in nodes] == [name]:
                return [name]
            return [node.name or "" for node in nodes if in_parts and node.op_type != user_ops.get(name)]

        found = {name: nodes for name in region if (nodes := fresh(name))}
        return [name for name, nodes in found.items() if rewrite_nodes(trial, self._rewrites, nodes).applied]

    def _shifts(self, fault: Fault) -> dict[str, str]:
        known, shifts = {node.name for node in self._unit.model.graph}, {}
        for node, peak in fault.peaks.items():
            held, shift = self.pins.get(node, ""), math.ceil(math.log2(peak * _HEADROOM / HALF.largest))
            if held.startswith(SHIFT):
                shift += int(held.removeprefix(SHIFT))
            shifts[node] = f"{SHIFT}{shift}"
        if not shifts or not known.issuperset(shifts) or len(max(shifts.values(), key=len)) > len(SHIFT) + 2:
            return {}
        try:
            self._apply({**self.pins, **shifts})
        except WorkbenchError:
            return {}
        return shifts

    def _apply(self, pins: Pins) -> ir.Model:
        return with_repairs(self._unit.model, pins, self._rewrites, self._refusals)
