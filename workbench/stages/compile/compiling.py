"""The one executor: a single model, a folder's parts and a chat package's chunks are all compiled here."""

import itertools
import shutil
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import onnx_ir as ir

from workbench.base.errors import FileError
from workbench.base.events import Stage
from workbench.base.keys import Key, key_of
from workbench.graph.model.loading import DATA_FILES, load_model
from workbench.graph.model.summary import count_operators, weight_bytes
from workbench.graph.transforms.on_cpu import kept
from workbench.graph.transforms.sink_constants import sink_constants
from workbench.stages.compile.control_flow import optimise_ahead
from workbench.stages.compile.placement import planned_placement, read_placement
from workbench.stages.compile.placer import Placer
from workbench.stages.compile.refusals import CompilerFailed, crash, failure_to_start, refusal, runtime_words
from workbench.stages.compile.unit import Artifact, CompileUnit
from workbench.stages.compile.vendor_output import (
    drop_doubled_constants,
    embed_strings,
    finish_context,
    rename_fused_shapes,
)
from workbench.stages.compile.versions import keep_ir_version, least_versions
from workbench.stages.compile.weights import data_file_of, weights_policy
from workbench.stages.context import Context
from workbench.stages.handover import hand_over
from workbench.stages.model_keys import model_key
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


class _Build(NamedTuple):
    units: list[_Compiled]
    log: str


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
    for unit in units:
        if advice := choice.backend.advice(count_operators(unit.model), unit.model.opset_imports):
            context.note(advice)
    with context.provider_worker(choice) as worker:
        context.progress(stage, units[0].label)
        found = worker.call(SurveyProvider(choice.provider(), required=True))
        if error := refusal_to_build(choice.target, found):
            raise error
        is_repeatable = context.reuse.is_on and all(_is_repeatable(unit, found) for unit in units)
        key = _build_key(context, units, found) if group or is_repeatable else None
        name, log_start = key.digest[:16] if group and key else "", len(context.log)

        def build() -> _Build:
            results = [_compile_one_of(context, worker, units, unit, folder, stage, name) for unit in units]
            if group:
                worker.close()  # the compiler keeps much of what it allocates
            context.take_log(worker)
            return _Build(results, context.log[log_start:])

        try:
            results, log = context.reuse.once(
                key if is_repeatable else None,
                _Build,
                build,
                folder,
                is_failure=lambda built: failure_to_start(built.log),
            )
        except CompilerFailed as error:
            if not units[0].is_probe:
                raise
            refused: CompilerFailed | None = error
        else:
            refused = None
            if len(context.log) == log_start:  # it came from the cache
                context.add_log(log)
    if refused:
        raise refused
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


def _is_repeatable(unit: CompileUnit, found: Survey) -> bool:
    """Not if a caller's function or the source's own layout places the weights, or a driver may do the compiling."""
    choice, options = unit.choice, unit.options
    if unit.place or options.weights == "reuse" or choice.identity(options.session_options) is None:
        return False
    is_from_package = bool(found.origin and found.origin.kind == "package")
    return not choice.setup.library and (choice.backend.bundled or (is_from_package and found.runs_on != "device"))


def _build_key(context: Context, units: list[CompileUnit], found: Survey) -> Key:
    def of_unit(unit: CompileUnit) -> object:
        options, graph = unit.options, model_key(context, unit.model)
        on_cpu = [(node.name, kept(node)) for node in unit.model.graph.all_nodes() if kept(node)]
        placing = options.optimize, options.embed, options.weights, options.weights_threshold
        return unit.filename, graph, on_cpu, unit.choice.identity(options.session_options), placing, unit.group

    return key_of("compile", list(map(of_unit, units)), found)


def _compile_one_of(
    context: Context, worker: Worker, units: list[CompileUnit], unit: CompileUnit, folder: Path, stage: Stage, name: str
) -> _Compiled:
    """`name` is that of the group's content."""
    context.progress(stage, unit.label)
    model, options, backend, output = unit.model, unit.options, unit.choice.backend, folder / unit.filename
    entries = dict(options.session_options)
    if unit.group and unit.group.shares_weights:
        entries |= backend.sharing_options(is_last=unit is units[-1])
    place = unit.place or weights_policy(options, data_file_of(output.name), weight_bytes(model))
    placer = Placer(place, model.meta.get(DATA_FILES, {}), output.name)
    # The runtime names a compiled graph by a hash of its weights' folder, and graphs of one name can share neither a
    # binary nor a process. So in a group each graph's weights are copied to a folder of its own.
    apart = context.new_folder() / f"{name}-{output.stem}" if unit.group else None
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
    for real, data_file in placer.kept.items():
        context.copy(real, output.parent / data_file)
    return _Compiled(replace(trace, unplaced_weights=None, strings=[]), hidden is not None)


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
