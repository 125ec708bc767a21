"""Find what can run an output on this machine."""

import math
import os
from dataclasses import dataclass, replace
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.base.shell import quote
from workbench.jobs.availability import target_choices
from workbench.jobs.outputs import Output
from workbench.plans.model.one_shape import plan_shape
from workbench.plans.sources import source_of
from workbench.records.report.reading import least_versions
from workbench.records.report.report import Variant
from workbench.records.report.stored_request import left_out_notes, request_of
from workbench.records.request.request import Request
from workbench.stages.compile.fitted import build_or_fitted, survey_to_run
from workbench.stages.context import Context
from workbench.stages.handoff.loading import EMULATOR_FOLDER
from workbench.stages.package_variant import ChosenVariant, choose_variant
from workbench.stages.session import Runner, runner_for
from workbench.targets.backend import Build
from workbench.targets.choice import TargetChoice, options_for, remembered
from workbench.targets.registry import find_target
from workbench.targets.shortfall import shortfall
from workbench.targets.status import own_chip


@dataclass(frozen=True)
class Runnable:
    runner: Runner
    model: Path
    variant: str = ""
    """Of a package for any PC."""


def find_runner(context: Context, output: Output) -> tuple[Runner, dict[str, str]]:
    """With its versions. Raises WorkbenchError, which says why this machine cannot run the output."""
    request = request_of(output.report)
    target = find_target(request.target)
    chip = next((each for each in target.chips if each == own_chip(target.backend)), target.chips[0])
    choice = TargetChoice(chip, options_for(chip, [chip], request.compiler.options), remembered(target.id))
    choice, found = survey_to_run(context, choice)
    if found.problem or not found.runs_on:
        why = found.problem or f"it has no {target.label} and no emulator."
        emulator = target.backend.emulator
        elsewhere = f", or on {emulator.runs_where}, which has {emulator.label}" if emulator else ""
        raise WorkbenchError(f"This machine cannot run the result: {why}", f"Run this on the device{elsewhere}.")
    if error := shortfall(least_versions(output.report), found.versions):
        raise error
    context.note(*left_out_notes(output.report))
    return runner_for(found.runs_on, choice, request.compiler.session_options), found.versions


def model_to_load(context: Context, output: Output, runner: Runner, name: str) -> Path | None:
    """The file of that name that suits this machine. None if only the emulator is here, and cannot load it."""
    request, names = request_of(output.report), {file.name for file in output.report.files}
    target, is_emulated = find_target(request.target), runner.kind == "emulator"
    places = [f"{runner.choice.target.id}/{name}"]
    if is_emulated:
        places.append(f"{EMULATOR_FOLDER}/{name}")
    found = next((each for each in (*places, name) if each in names and (output.folder / each).is_file()), None)
    if found is None:
        raise WorkbenchError(f"{shown(output.folder)} has lost {name}.", "Compile the model again.")
    may_share = request.package.share_weights and target.backend.shares_weights(embedded=request.compiler.embed)
    build = Build(may_share and len(output.report.variants) > 1, bool(target.members) and found == name)
    emulator = target.backend.emulator
    if is_emulated and emulator and emulator.refusal(build):
        return None
    return build_or_fitted(context, runner, output.folder / found)


def package_variant(context: Context, output: Output) -> ChosenVariant:
    context.note(*left_out_notes(output.report))
    return choose_variant(context, output.folder, request_of(output.report).compiler)


def chosen_model(output: Output, chosen: ChosenVariant, name: str) -> Path:
    if name not in chosen.models:
        raise WorkbenchError(f"The manifest of {shown(output.folder)} has lost {name}.", "Compile the model again.")
    return chosen.models[name]


def largest_variant(output: Output) -> Variant:
    """It cuts the fewest samples."""
    variants = output.report.variants or [Variant(output.report.dims, shown(output.model))]
    return max(variants, key=lambda each: math.prod(each.dims.values()))


def runnable(context: Context, output: Output) -> Runnable:
    if output.report.generates_text:
        raise WorkbenchError(
            f"{shown(output.folder)} holds a model that generates text.",
            f"To talk to it, run: workbench ask {quote(shown(output.folder))} PROMPT",
        )
    name = absolute(largest_variant(output).output).name
    if output.report.members:
        chosen = package_variant(context, output)
        return Runnable(chosen.runner, chosen_model(output, chosen, name), chosen.name)
    runner, _ = find_runner(context, output)
    if model := model_to_load(context, output, runner, name):
        return Runnable(runner, model)
    if absence := source_absence(output):
        raise WorkbenchError(
            f"The emulator cannot load this output, and needs a twin that is compiled from its source. {absence}",
            "Put it back there, or run this on the device.",
        )
    context.note("The emulator cannot load this output, so a twin was compiled from the source and ran in its place.")
    request = source_request(output, None)
    found = {node: cure for repair in output.report.repairs for node, cure in repair.pins.items()}
    request = request.replace(verify="none", tune=False, pinned_repairs=request.compiler.pinned_repairs | found)
    if quantized := output.report.quantization:
        request = request.replace(quantize=None if quantized.scheme == "float" else quantized.scheme)
    [choice] = target_choices(request).values()
    plan = plan_shape(context, request, source_of(request.source), replace(choice, target=runner.choice.target))
    return Runnable(runner, plan.build(context, context.new_folder()).artifact.path)


def source_request(output: Output, reference: str | None) -> Request:
    """The output's job, in its largest shape, for the model that gives the expected answers."""
    request = request_of(output.report)
    request = request.replace(edits=request.edits.with_sizes(request.edits.dims | largest_variant(output).dims))
    if reference:
        return request.replace(source=shown(absolute(reference)))
    if absence := source_absence(output):
        raise WorkbenchError(absence, "Name it with --reference.")
    return request


def source_absence(output: Output) -> str | None:
    """A sentence, if the source is gone."""
    source = request_of(output.report).source
    if source and os.path.exists(absolute(source)):
        return None
    return f"The model that this was compiled from is not at {source or 'hand'}."
