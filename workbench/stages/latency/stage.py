"""The stage behind --estimate."""

import dataclasses
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from workbench.base.errors import WorkbenchError
from workbench.base.events import Stage
from workbench.records.report.latency import Estimate, in_sequence
from workbench.stages.compile.compiling import compile_unit
from workbench.stages.compile.repairs import with_repairs
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.context import Context
from workbench.stages.latency.cures import cures_for
from workbench.stages.latency.measure import measure
from workbench.stages.latency.simulate import simulate


def find_latency(context: Context, runs: Mapping[str, Sequence[Artifact]]) -> Estimate | None:
    """`runs` holds the artifacts that each kind of run passes through, and the first kind leads.

    A missing figure gives a note, and does not fail the job.
    """
    found = []
    for label, artifacts in runs.items():
        try:
            found.append(replace(in_sequence([_latency(context, each) for each in artifacts]), label=label))
        except WorkbenchError as error:
            subject = f"latency for {label}" if label else "latency"
            context.note(f"There is no {subject}. {error.message}")
    return replace(found[0], others=tuple(found[1:])) if found else None


def time_unit(context: Context, unit: CompileUnit, stage: Stage) -> tuple[Estimate, int] | None:
    """The latency and size that a unit would have once compiled; None if neither a device nor a simulator is here."""
    choice = unit.choice
    try:
        pinned = with_repairs(unit.model, unit.options.pinned_repairs, choice.backend.repairs())
        unit = dataclasses.replace(unit, model=pinned)
        if context.survey(choice).runs_on not in ("device", "cpu"):
            found = simulate(context, unit, stage)
            return found.estimate, found.bytes
        folder = context.new_folder()
        artifact = compile_unit(context, unit, folder, stage)
        estimate = measure(context, artifact, stage, beside_cpu=False)
        return estimate, sum(each.stat().st_size for each in folder.iterdir())
    except WorkbenchError:
        return None


def _latency(context: Context, artifact: Artifact) -> Estimate:
    if artifact.runner and artifact.runner.kind != "emulator":
        return measure(context, artifact)
    if artifact.estimate:
        return artifact.estimate
    found = simulate(context, artifact.unit).estimate
    if artifact.unit.group:  # a chunk of a chat package, which is not tuned
        return found
    return replace(found, cures=context.compute(lambda: cures_for(artifact.unit.model, found)))
