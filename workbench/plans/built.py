"""What every plan is, and what it builds."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

from msgspec import structs

from workbench.base.errors import WorkbenchError
from workbench.base.events import JobStep
from workbench.plans.placed import Placed
from workbench.records.report.latency import Estimate
from workbench.records.report.quantization import Quantization
from workbench.records.report.report import Member, Repair, Timing, Variant, Verification
from workbench.records.report.tuning import Tuning, joined_tuning
from workbench.records.request.request import Request
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.handoff.loading import Loading

HandOff = Callable[[Context, Path, Loading], None]
"""Writes the README, the sample programs, the sidecar files and the samples for `workbench check`."""


@dataclass(frozen=True, kw_only=True)
class Built:
    """An output in its folder. Its files are named relative to that. If `placed` has an objection, it is unfinished."""

    artifacts: Sequence[Artifact]
    changes: Sequence[str]
    placed: Placed
    quantization: Quantization | None = None
    entry: str = ""
    """The model or folder that a program opens."""
    variants: Sequence[Variant] = ()
    usage_template: str = ""
    verification: Verification | None = None
    estimate: Estimate | None = None
    tuning: Tuning | None = None
    members: Sequence[Member] = ()
    hand_off: HandOff | None = field(default=None, repr=False)
    """What `build` has done already, unless the request turned that off. A package does it for all its variants."""

    @property
    def objection(self) -> WorkbenchError | None:
        return self.placed.objection

    @property
    def repairs(self) -> list[Repair]:
        """One for each node, however many artifacts hold it."""
        return list({repair.node: repair for each in self.artifacts for repair in each.repairs}.values())

    @property
    def is_sound(self) -> bool:
        return not self.objection and not (self.verification and self.verification.status == "failed")


class Plan(Protocol):
    """A frozen value. Making one opens and fits the graphs, and refuses what cannot work. It runs no model."""

    @property
    def dims(self) -> dict[str, int]: ...

    @property
    def changes(self) -> Sequence[str]: ...

    @property
    def settled(self) -> Mapping[str, object]:
        """Options that were chosen by this machine, which a repeat of the job must be given."""

    @property
    def steps(self) -> Sequence[JobStep]:
        """Those that `build` goes through, in order."""

    def build(self, context: Context, folder: Path) -> Built: ...


def with_latency(context: Context, request: Request, built: Built, runs: Mapping[str, Sequence[Artifact]]) -> Built:
    """`runs` holds what each kind of run passes through. A key completes "for ...", and the first leads.

    What was tuned, or checked on the device, is timed unasked.
    """
    checked = built.verification
    artifacts = [artifact for run in runs.values() for artifact in run]
    is_on_device = all(each.runner and each.runner.kind == "device" for each in artifacts)
    was_run = bool(is_on_device and checked and checked.outputs)
    tuning = joined_tuning({label: each.tuning for label, run in runs.items() for each in run if each.tuning})
    if not (built.is_sound and (request.estimate or was_run or tuning)):
        return built
    from workbench.stages.latency.stage import find_latency

    context.step("Latency", "verify")
    estimate = find_latency(context, runs)
    if checked and was_run and estimate and estimate.device and estimate.cpu:
        device, cpu = (Timing(each.load_ms, each.median_ms) for each in (estimate.device, estimate.cpu))
        checked = structs.replace(checked, device_timing=device, cpu_timing=cpu)
    return replace(built, estimate=estimate, tuning=tuning, verification=checked)
