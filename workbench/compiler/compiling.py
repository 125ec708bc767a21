"""The one executor: a single model, a folder's parts and a chat package's chunks are all compiled here."""

import itertools
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

from workbench.compiler.chips import require_buildable, require_built_as_asked
from workbench.compiler.control_flow import optimise_ahead
from workbench.compiler.handover import hand_over
from workbench.compiler.hiding import reveal_nodes, with_hidden_nodes
from workbench.compiler.placement import read_placement
from workbench.compiler.placer import Placer
from workbench.compiler.refusals import crash, refusal, runtime_words
from workbench.compiler.runner import runner_for
from workbench.compiler.unit import Artifact, CompileUnit
from workbench.compiler.vendor_output import embed_strings, finish_context
from workbench.compiler.versions import keep_ir_version, least_versions
from workbench.compiler.weights import weights_policy
from workbench.context import Context
from workbench.errors import FileError
from workbench.events import Stage
from workbench.model.loading import DATA_FILES, load_model
from workbench.model.summary import count_operators, weight_bytes
from workbench.targets.compiled import compiled_for
from workbench.targets.status import out_of_reach
from workbench.transforms.sink_constants import sink_constants
from workbench.worker.messages.compiling import CompileGraph, Trace
from workbench.worker.messages.providers import SurveyProvider
from workbench.worker.process import TaskFailed, Worker, WorkerDied

_NEARLY_FULL = 2**20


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
    traces = []
    # A kept worker may hold another plugin library of the same name.
    with context.worker(choice.setup.python, fresh=bool(choice.setup.library)) as worker:
        context.progress(stage, units[0].label)
        found = worker.call(SurveyProvider(choice.provider(context.scratch), required=True))
        require_buildable(choice, found)
        context.note(*filter(None, [out_of_reach(choice.target, found)]))
        log_start = len(context.log)
        for unit in units:
            context.progress(stage, unit.label)
            sharing = {"ep.share_ep_contexts": "1", "ep.stop_share_ep_contexts": str(int(unit is units[-1]))}
            entries = unit.options.session_options | (sharing if group and group.shares_weights else {})
            traces.append(_compile(context, worker, unit, folder / unit.filename, entries))
        if group:
            worker.close()  # the compiler keeps much of what it allocates
    log = context.log[log_start:]
    runner = found.runs_on and runner_for(found.runs_on, choice, units[0].options.session_options)

    def artifact(unit: CompileUnit, trace: Trace) -> Artifact:
        path = folder / unit.filename
        compiled = load_model(path)
        require_built_as_asked(choice, compiled)
        requires, built = least_versions(unit, compiled, found.versions), compiled_for(compiled)
        placement = read_placement(unit, compiled, trace, log)
        return Artifact(unit, path, placement, runner, found.versions, log, requires, built.chip if built else None)

    return context.compute(lambda: list(map(artifact, units, traces)))


def _compile(context: Context, worker: Worker, unit: CompileUnit, output: Path, entries: dict[str, str]) -> Trace:
    model, options, backend = unit.model, unit.options, unit.choice.backend
    if advice := backend.advice(count_operators(model), model.opset_imports):
        context.note(advice)
    context.compute(lambda: sink_constants(model))
    place = unit.place or weights_policy(options, f"{output.name}.data", weight_bytes(model))
    placer = Placer(place, model.meta.get(DATA_FILES, {}), output.name)
    # The runtime names a compiled graph by a hash of its weights' folder, and graphs of one name can share neither a
    # binary nor a process. So in a group each graph's weights are copied to a folder of its own.
    apart = context.new_folder() / f"{unit.group.name}-{output.stem}" if unit.group else None
    if apart:
        apart.mkdir()
    hidden = context.compute(lambda: with_hidden_nodes(model)) if unit.choice.target.is_npu else None
    model = hidden or model
    try:
        if backend.optimises_bodies_ahead and any(True for _ in model.graph.subgraphs()):
            model = optimise_ahead(context, worker, model, options)
        graph, provider = hand_over(context, model, apart), unit.choice.provider(context.scratch)
        task = CompileGraph(
            graph, output, context.new_folder(), provider, entries, options.optimize, options.embed, bool(apart)
        )
        trace = worker.call(task, placer.answer)
    except TaskFailed as error:
        _require_room(output.parent)
        raise refusal(runtime_words(error.message), model) from error
    except WorkerDied as error:
        raise crash(error, model) from error.__cause__
    _require_room(output.parent)
    if apart:
        shutil.rmtree(apart, ignore_errors=True)  # Windows keeps a mapped file until the scratch space goes
    if trace.unplaced_weights:
        finish_context(output, trace.unplaced_weights, placer.answer)
    embed_strings(output, trace.strings)
    if hidden:
        reveal_nodes(output)
    keep_ir_version(output, unit.model.ir_version)
    for real, name in placer.kept.items():
        context.copy(real, output.parent / name)
    return trace


def _require_room(folder: Path) -> None:
    """A provider writes its binary itself, and may not notice that the disk is full."""
    if shutil.disk_usage(folder).free < _NEARLY_FULL:
        raise FileError(
            "Cannot write the output: the disk is full.", "Free some space, or choose a folder on another disk."
        )
