"""Take a plan through the stages, and put what each finds into the report."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from workbench.compiler.refusals import failure_to_start
from workbench.compiler.weights import PlaceInitializer
from workbench.context import Context
from workbench.errors import UsageError, WorkbenchError
from workbench.jobs.availability import WHOLE_MODEL, with_remembered
from workbench.model.source import Source
from workbench.pipeline.chips import ChipsPlan
from workbench.pipeline.plan import PartPlacement, Plan
from workbench.pipeline.sources import source_of
from workbench.pipeline.variants import VariantsPlan
from workbench.report.causes import by_cause
from workbench.report.parts import is_partly_compiled
from workbench.report.quantization import GuardMissed
from workbench.report.report import Fallback, Placement, Report
from workbench.report.wording import counted
from workbench.request.command import command_line
from workbench.request.request import OPTIONS, Request
from workbench.targets.choice import TargetChoice
from workbench.targets.versions import highest
from workbench.transforms.origins import origin_of


@dataclass(frozen=True)
class Build:
    """`source` and `place` are a Python caller's, which a request cannot hold."""

    request: Request
    choices: Mapping[str, TargetChoice]
    folder: Path
    destination: Path
    """Where the folder will be once it is published."""
    source: Source | None = None
    place: PlaceInitializer | None = None


def build(context: Context, job: Build, report: Report) -> Path:
    """Fill the folder and the report. Returns the model or folder that a program opens."""
    try:
        plan = make_plan(context, job)
    except GuardMissed as error:
        report.quantization = error.found
        raise
    report.dims, report.edits = plan.dims, plan.changes
    if plan.settled and report.request:
        repeat = job.request.replace(overwrite=False, force=False, **plan.settled)
        report.command, report.request = command_line(with_remembered(repeat)), repeat.flat()
    artifacts = plan.compile(context, job.folder)
    report.edits, report.quantization = plan.changes, plan.quantization
    for artifact in artifacts:
        report.versions.update(artifact.versions)
    report.repairs = list({repair.node: repair for artifact in artifacts for repair in artifact.repairs}.values())
    context.note(*_unknown_nodes(job.request, plan))
    report.requires = highest(artifact.requires for artifact in artifacts)
    parts = plan.placements(artifacts)
    objections = [_objection(part, context.log, job.request) for part in parts]
    for part in parts:
        report.placement.add(part.placement, part.prefix)
    for left in plan.left_parts:
        report.placement.add(Placement(left.npu_nodes, left.cpu_nodes, left.partitions, npu_share=left.npu_share))
    report.parts = plan.all_parts(parts)
    if is_partly_compiled(report.parts):
        report.placement.npu_share = None  # how often each part runs depends on the input
    if objection := next(filter(None, objections), None):
        raise objection
    output = plan.assemble(context, artifacts, job.folder)
    published = job.destination / output.relative_to(job.folder)
    report.usage, report.variants = plan.usage(published), plan.variants(artifacts, published)
    if job.request.verification.verify != "none":
        report.verification = plan.verify(context, artifacts, job.folder)
    timed = (each.estimate for each in plan.quantization.candidates if each.chosen) if plan.quantization else iter(())
    report.estimate = next(timed, None) if not report.repairs and len(report.variants) == 1 else None
    if job.request.estimate and report.verification.status != "failed":
        from workbench.latency.stage import find_latency

        report.estimate = find_latency(context, plan.runs(artifacts))
    if job.request.shipping.handoff and report.verification.status != "failed":
        plan.hand_off(context, artifacts, job.folder)
    return output


def make_plan(context: Context, job: Build) -> Plan:
    request = job.request
    if WHOLE_MODEL in job.choices and not request.package.pipeline:
        source = job.source or source_of(request.source)
        plan = VariantsPlan(context, request, source, job.choices[WHOLE_MODEL], job.place)
        # A step may have read a dimension that it then removed.
        if not request.edits.in_effect().steps and (unused := request.edits.dims.keys() - plan.dims.keys()):
            context.note(f"--dim {', '.join(sorted(unused))} had no effect, since this model has no such dimension.")
        return plan
    if request.edits.more_sizes:
        raise UsageError("A model that generates text holds each part in one shape.", "Give each dimension one size.")
    if job.source:
        raise UsageError("A pipeline is made from an export's files, not from a model in memory.", "Give its path.")
    if target := next((each.target for each in job.choices.values() if each.target.members), None):
        return ChipsPlan(context, target, functools.partial(_plan_folder, context, job))
    return _plan_folder(context, job, 0)


def _plan_folder(context: Context, job: Build, chip: int) -> Plan:
    """The imports are here since most jobs need not load all that."""
    choices = {part: each.for_chips()[chip if each.target.members else 0] for part, each in job.choices.items()}
    if job.request.package.pipeline:
        from workbench.pipeline.seq2seq.planner import PipelinePlan

        return PipelinePlan(context, job.request, choices[WHOLE_MODEL], job.place)
    from workbench.pipeline.folder import FolderPlan

    if job.place:
        context.note("place_initializer had no effect, since the output is a GenAI package.")
    return FolderPlan(context, job.request, choices)


def _unknown_nodes(request: Request, plan: Plan) -> list[str]:
    known = {name for unit in plan.units for node in unit.model.graph for name in (node.name, origin_of(node))}
    return [
        f"{OPTIONS[option].flag} {name} had no effect, since the graph that is compiled has no such node."
        for option in ("keep_on_cpu", "pinned_repairs")
        for name in request.get(option)
        if name not in known
    ]


def _objection(part: PartPlacement, log: str, request: Request) -> WorkbenchError | None:
    """Why this placement is no success."""
    placement = part.placement
    if not part.target.is_npu:
        return None
    avoidable = [each for each in placement.fallbacks if each.kept_for or not each.planned]
    worst = next((cause[0] for cause in by_cause(placement) if cause[0] in avoidable), None)
    advice = f"{worst.op}: {worst.reason} {worst.advice}" if worst else ""
    if not placement.partitions:
        if error := failure_to_start(log):  # then no node is to blame
            why = "The provider did not start.", error.advice
            placement.fallbacks = [Fallback(each.node, each.op, *why) for each in placement.fallbacks]
        return error or WorkbenchError(
            f"Nothing was placed on the {placement.device}, so the whole model would run on the CPU.",
            advice or "The model computes nothing from its inputs. Check that it is the one you meant.",
        )
    if request.compiler.require_full_npu and worst:
        fell_back = counted(len(avoidable), "node")
        required = f"The whole model is required on the {placement.device}"
        return WorkbenchError(f"{required}, but {fell_back} fell back to the CPU.", advice)
    return None
