"""The one executor: a single model, a folder's parts and a chat package's chunks are all compiled here."""

import itertools
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import onnx_ir as ir

from workbench.base.errors import FileError
from workbench.base.events import Stage
from workbench.graph.model.loading import DATA_FILES, load_model
from workbench.graph.model.summary import count_operators, weight_bytes
from workbench.graph.transforms.sink_constants import sink_constants
from workbench.stages.compile.control_flow import optimise_ahead
from workbench.stages.compile.placement import planned_placement, read_placement
from workbench.stages.compile.placer import Placer
from workbench.stages.compile.refusals import CompilerFailed, crash, refusal, runtime_words
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.compile.vendor_output import (
    drop_doubled_constants,
    embed_strings,
    finish_context,
    rename_fused_shapes,
)
from workbench.stages.compile.versions import keep_ir_version, least_versions
from workbench.stages.compile.weights import weights_policy
from workbench.stages.context import Context
from workbench.stages.handover import hand_over
from workbench.stages.session import runner_for
from workbench.targets.backend import Backend
from workbench.targets.compiled import compiled_for
from workbench.targets.hiding import with_switch
from workbench.targets.status import refusal_to_build
from workbench.worker.messages.compiling import CompileGraph, Trace
from workbench.worker.messages.providers import Survey, SurveyProvider
from workbench.worker.process import TaskFailed, Worker, WorkerDied

_NEARLY_FULL = 2**20


class _Compiled(NamedTuple):
    trace: Trace
    has_hidden_nodes: bool


def compile_unit(context: Context, unit: CompileUnit, folder: Path, stage: Stage = "compile") -> Artifact:
    [artifact] = compile_units(context, [unit], folder, stage)
    return artifact


def compile_units(
    context: Context, units: Iterable[CompileUnit], folder: Path, stage: Stage = "compile"
) -> Iterator[Artifact]:
    """`stage` is what the progress line calls this work."""
    for _, neighbours in itertools.groupby(units, key=lambda unit: unit.group or id(unit)):
        yield from _compile_together(context, list(neighbours), folder, stage)


def _compile_together(context: Context, units: list[CompileUnit], folder: Path, stage: Stage) -> list[Artifact]:
    choice, group = units[0].choice, units[0].group
    if choice.deferred:
        return [Artifact(unit, folder / unit.filename, planned_placement(unit), None, {}, "") for unit in units]
    results, refused = [], None
    with context.provider_worker(choice) as worker:
        context.progress(stage, units[0].label)
        found = worker.call(SurveyProvider(choice.provider(), required=True))
        if error := refusal_to_build(choice.target, found):
            raise error
        log_start = len(context.log)
        for unit in units:
            context.progress(stage, unit.label)
            entries = dict(unit.options.session_options)
            if group and group.shares_weights:
                entries |= choice.backend.sharing_options(is_last=unit is units[-1])
            try:
                results.append(_compile(context, worker, unit, folder / unit.filename, entries))
            except CompilerFailed as error:
                if not unit.is_probe:
                    raise
                refused = error
        if group:
            worker.close()  # the compiler keeps much of what it allocates
    if refused:
        raise refused
    log = context.log[log_start:]
    runner = runner_for(found.runs_on, choice, units[0].options.session_options) if found.runs_on else None

    def artifact(unit: CompileUnit, result: _Compiled) -> Artifact:
        path, trace = folder / unit.filename, result.trace
        compiled = _revealed(path, choice.backend, found) if result.has_hidden_nodes else load_model(path)
        if not choice.simulated:
            choice.backend.require_built_as_asked(compiled, choice.target, choice.options_in_effect)
        requires, built = least_versions(unit, compiled, found.versions), compiled_for(compiled)
        placement = read_placement(unit, compiled, trace, log)
        chip = built.chip if built else None
        return Artifact(unit, path, placement, runner, found.versions, log, requires, chip, trace.members)

    return context.compute(lambda: list(map(artifact, units, results)))


def _compile(context: Context, worker: Worker, unit: CompileUnit, output: Path, entries: dict[str, str]) -> _Compiled:
    model, options, backend = unit.model, unit.options, unit.choice.backend
    if advice := backend.advice(count_operators(model), model.opset_imports):
        context.note(advice)
    place = unit.place or weights_policy(options, f"{output.name}.data", weight_bytes(model))
    placer = Placer(place, model.meta.get(DATA_FILES, {}), output.name)
    # The runtime names a compiled graph by a hash of its weights' folder, and graphs of one name can share neither a
    # binary nor a process. So in a group each graph's weights are copied to a folder of its own.
    apart = context.new_folder() / f"{unit.group.name}-{output.stem}" if unit.group else None
    if apart:
        apart.mkdir()
    hidden = context.compute(lambda: with_hidden_nodes(unit))
    model = context.compute(lambda: with_constants_sunk(hidden or unit.model))
    try:
        if unit.choice.target.is_npu and _has_bodies(model):
            model = optimise_ahead(context, worker, model, options)
        graph, provider = hand_over(context, model, apart), unit.choice.provider(context.scratch)
        task = CompileGraph(
            graph, output, context.new_folder(), provider, entries, options.optimize, options.embed, bool(apart)
        )
        trace = worker.call(task, placer.answer)
    except TaskFailed as error:
        _require_room(output.parent)
        words = runtime_words(backend.failure_words(error.message, context.take_log(worker)))
        raise refusal(words, model) from error
    except WorkerDied as error:
        raise crash(error, backend.explain_crash(model)) from error.__cause__
    _require_room(output.parent)
    if apart:
        shutil.rmtree(apart, ignore_errors=True)  # Windows keeps a mapped file until the scratch space goes
    if trace.unplaced_weights:
        finish_context(output, trace.unplaced_weights, placer.answer, model)
    embed_strings(output, trace.strings)
    if _has_bodies(model):
        drop_doubled_constants(output)
    rename_fused_shapes(output)
    keep_ir_version(output, unit.model.ir_version)
    for real, name in placer.kept.items():
        context.copy(real, output.parent / name)
    return _Compiled(trace, hidden is not None)


def _revealed(path: Path, backend: Backend, found: Survey) -> ir.Model:
    """A provider that is built into its runtime may take the nodes on loading, so its file keeps them hidden."""
    hidden = path.read_bytes() if found.origin and found.origin.kind == "built_in" else None
    backend.reveal_cpu_nodes(path)
    model = load_model(path)
    if hidden:
        path.write_bytes(with_switch(hidden))
    return model


def with_hidden_nodes(unit: CompileUnit) -> ir.Model | None:
    """The graph as a provider must get it, if that differs from the unit's."""
    choice = unit.choice
    return choice.backend.hide_cpu_nodes(unit.model, choice.device_kind) if choice.target.is_npu else None


def with_constants_sunk(model: ir.Model) -> ir.Model:
    if not _has_bodies(model):
        return model
    copy = model.clone()
    sink_constants(copy)
    return copy


def _has_bodies(model: ir.Model) -> bool:
    return any(True for _ in model.graph.subgraphs())


def _require_room(folder: Path) -> None:
    """A provider writes its binary itself, and may not notice that the disk is full."""
    if shutil.disk_usage(folder).free < _NEARLY_FULL:
        raise FileError(
            "Cannot write the output: the disk is full.", "Free some space, or choose a folder on another disk."
        )
