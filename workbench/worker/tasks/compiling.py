"""Have ONNX Runtime compile a graph, and say which nodes the provider took."""

import contextlib
import functools
import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import onnxruntime as ort

from workbench.base.errors import file_error
from workbench.base.files import shown
from workbench.worker.channel import Channel
from workbench.worker.messages.compiling import PROFILE, CompileGraph, Trace
from workbench.worker.messages.providers import Provider
from workbench.worker.messages.sessions import LEAN
from workbench.worker.tasks.code_page import ascii_name, in_ascii
from workbench.worker.tasks.initializers import InitializerWriter
from workbench.worker.tasks.providers import session_options
from workbench.worker.tasks.sessions import DATA_FOLDER_KEY
from workbench.worker.vendors.plain import vendor_of

Callback = Callable[..., Any]

_LONGEST_WORKING_FOLDER = 200
"""Windows has no long form for it."""
_LEVELS = {
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}


def compile_graph(channel: Channel, task: CompileGraph) -> Trace:
    provider, entries = task.provider, {**LEAN, **task.entries, DATA_FOLDER_KEY: str(task.graph.data_folder)}
    data = task.graph.data_folder
    if task.is_named_by_folder and data and len(shown(data)) < _LONGEST_WORKING_FOLDER:
        os.chdir(shown(data.parent))
        entries[DATA_FOLDER_KEY] = data.name
    if provider.placement_record == "session":
        with in_ascii(str(task.output.parent), str(task.scratch)) as (folder, _), _profiling(provider, folder):
            result = _compile_in_session(task, entries, folder)
        # A session writes nothing if the provider takes nothing. The compile API does, so the nodes can be explained.
        if task.output.exists():
            return result
    folder = str(task.output.parent)
    with (
        in_ascii(folder, str(task.scratch)) as (binary_folder, trace_folder),
        _keeping_disk_errors() as guarded,
        task.output.open("wb") as file,
        InitializerWriter(channel, str(task.graph.data_folder), folder) as initializers,
        _profiling(provider, binary_folder),
    ):
        provider.options.update(vendor_of(provider).trace_options(trace_folder))
        compiler = ort.ModelCompiler(
            session_options(provider, entries),
            task.graph.path.read_bytes(),
            embed_compiled_data_into_model=task.embed,
            graph_optimization_level=_LEVELS[task.optimize],
            get_initializer_location_func=guarded(initializers.place),
        )
        if hasattr(compiler, "set_ep_context_binary_information"):
            # Without this, the context binary is written beside the source. The separator is required.
            compiler.set_ep_context_binary_information(binary_folder + os.sep, ascii_name(task.output.name))
        compiler.compile_to_stream(guarded(file.write))
    return replace(vendor_of(provider).read_trace(task.scratch), strings=initializers.strings)


@contextlib.contextmanager
def _profiling(provider: Provider, folder: str) -> Iterator[None]:
    if not provider.profiled:
        yield
        return
    vendor, profile = vendor_of(provider), Path(folder, PROFILE)
    with vendor.profiling(provider, str(profile)):
        yield
    for schedule in Path().glob(vendor.schedules) if vendor.schedules else ():
        shutil.move(schedule, profile.with_name(f"{profile.stem}.{schedule.name}"))


def _compile_in_session(task: CompileGraph, entries: dict[str, str], folder: str) -> Trace:
    """Only a session gives the runtime's assignment record. It leaves all initializers in one file."""
    written = task.output.with_name(ascii_name(task.output.name))  # the binary is named after it
    weights = Path(f"{written}.unplaced")
    context = {
        "ep.context_enable": "1",
        "ep.context_file_path": shown(os.path.join(folder, written.name)),
        "ep.context_embed_mode": str(int(task.embed)),
        "ep.context_model_external_initializers_file_name": weights.name,
        "session.record_ep_graph_assignment_info": "1",
    }
    options = session_options(task.provider, entries | context)
    options.graph_optimization_level = _LEVELS[task.optimize]
    session = ort.InferenceSession(task.graph.path.read_bytes(), options, enable_fallback=False)
    record: Any = getattr(session, "get_provider_graph_assignment_info", list)()  # new in 1.24
    taken = {node.name for part in record if part.ep_name != Provider.name for node in part.get_nodes()}
    if written.exists():
        written.replace(task.output)
    return Trace(taken, unplaced_weights=weights)


@contextlib.contextmanager
def _keeping_disk_errors() -> Iterator[Callable[[Callback], Callback]]:
    """Gives a wrapper for callbacks. The runtime turns their exceptions into a generic one, which hides a full disk."""
    errors: list[OSError] = []

    def call(function: Callback, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except OSError as error:
            errors.append(error)
            raise

    try:
        yield lambda function: functools.partial(call, function)
    except Exception as error:
        cause = errors[0] if errors else error
        if isinstance(cause, OSError):
            raise file_error(cause, "write the output") from error
        raise
