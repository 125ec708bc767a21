"""Add up where the parts of an output run, and judge whether that is a success."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from msgspec.structs import replace

from workbench.base.errors import WorkbenchError
from workbench.base.wording import counted
from workbench.records.report.causes import by_cause
from workbench.records.report.parts import is_partly_compiled
from workbench.records.report.report import Fallback, Part, Placement
from workbench.records.request.request import Request
from workbench.stages.compile.refusals import failure_to_start
from workbench.targets.choice import TargetChoice


class PartPlacement(NamedTuple):
    """Each is judged on its own. `prefix` sets its nodes' names apart in the report."""

    placement: Placement
    choice: TargetChoice
    prefix: str = ""
    name: str = ""

    def as_part(self) -> Part:
        found = self.placement
        runs_on = found.device if found.partitions else "CPU"
        return Part(
            self.name, self.choice.target.id, runs_on, found.npu_nodes, found.cpu_nodes, found.partitions, found.share
        )


@dataclass(frozen=True)
class Placed:
    placement: Placement
    parts: list[Part]
    """Empty for an output of one model."""
    objection: WorkbenchError | None


def judge_placement(request: Request, log: str, compiled: Sequence[PartPlacement], left: Sequence[Part] = ()) -> Placed:
    """`left` are the output's models that are copied as they are."""
    total, objections = Placement(), []
    for part in compiled:
        placement, objection = _judged(part, log, request) if part.choice.places_nodes else (part.placement, None)
        total.add(placement, part.prefix)
        objections.append(objection)
    for each in left:
        total.add(Placement(each.npu_nodes, each.cpu_nodes, each.partitions, npu_share=each.npu_share))
    parts = [*(part.as_part() for part in compiled), *left]
    if is_partly_compiled(parts):
        total = replace(total, npu_share=None)  # how often each part runs depends on the input
    return Placed(total, parts if len(parts) > 1 else [], next(filter(None, objections), None))


def _judged(part: PartPlacement, log: str, request: Request) -> tuple[Placement, WorkbenchError | None]:
    placement = part.placement
    avoidable = [each for each in placement.fallbacks if each.kept_for or not each.planned]
    worst = next((cause[0] for cause in by_cause(placement) if cause[0] in avoidable), None)
    advice = f"{worst.op}: {worst.reason} {worst.advice}" if worst else ""
    if placement.partitions:
        if not (request.compiler.require_full_npu and worst):
            return placement, None
        required = f"The whole model is required on the {placement.device}"
        return placement, WorkbenchError(
            f"{required}, but {counted(len(avoidable), 'node')} fell back to the CPU.", advice
        )
    error = failure_to_start(log)
    if error:  # then no node is to blame
        why = "The provider did not start.", error.advice
        return replace(placement, fallbacks=[Fallback(each.node, each.op, *why) for each in placement.fallbacks]), error
    return placement, WorkbenchError(
        f"Nothing was placed on the {placement.device}, so the whole model would run on the CPU.",
        advice or "The model computes nothing from its inputs. Check that it is the one you meant.",
    )
