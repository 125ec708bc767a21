"""Have ONNX Runtime compile a graph, and say which nodes the provider took."""

import contextlib
import functools
import json
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import onnxruntime as ort

from workbench.errors import file_error
from workbench.files import shown
from workbench.worker.channel import Channel
from workbench.worker.tasks.code_page import ascii_name, in_ascii
from workbench.worker.tasks.initializers import InitializerWriter
from workbench.worker.tasks.providers import CPU, QNN, session_options
from workbench.worker.tasks.sessions import DATA_FOLDER_KEY, LEAN

Callback = Callable[..., Any]

_LEVELS = {
    "none": ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
    "basic": ort.GraphOptimizationLevel.ORT_ENABLE_BASIC,
    "extended": ort.GraphOptimizationLevel.ORT_ENABLE_EXTENDED,
    "all": ort.GraphOptimizationLevel.ORT_ENABLE_ALL,
}


def compile_graph(
    channel: Channel,
    graph: str,
    data_folder: str,
    output: str,
    provider: dict[str, Any],
    entries: dict[str, str],
    optimize: str,
    embed: bool,
) -> dict[str, Any]:
    """Returns `taken`, the names of the nodes that the provider took, and `refused`, its reasons for others."""
    entries = {**LEAN, **entries, DATA_FOLDER_KEY: data_folder}
    if provider["name"] not in (QNN, CPU):
        result = _compile_in_session(graph, output, provider, entries, optimize, embed)
        # A session writes nothing if the provider takes nothing. The compile API does, so the nodes can be explained.
        if os.path.exists(output):
            return result
    trace = Path(provider["scratch"], "qnn_op_trace.json")
    folder, name = os.path.split(output)
    with (
        in_ascii(folder, provider["scratch"]) as (binary_folder, trace_folder),
        _keeping_disk_errors() as guarded,
        open(output, "wb") as file,
        InitializerWriter(channel, data_folder, folder) as initializers,
    ):
        if provider["name"] == QNN:
            provider["options"] |= {"enable_framework_op_trace": "1", "framework_op_trace_dir": trace_folder}
        compiler = ort.ModelCompiler(
            session_options(provider, entries),
            Path(graph).read_bytes(),
            embed_compiled_data_into_model=embed,
            graph_optimization_level=_LEVELS[optimize],
            get_initializer_location_func=guarded(initializers.place),
        )
        if hasattr(compiler, "set_ep_context_binary_information"):
            # Without this, the context binary is written beside the source. The separator is required.
            compiler.set_ep_context_binary_information(binary_folder + os.sep, ascii_name(name))
        compiler.compile_to_stream(guarded(file.write))
    return _take_trace(trace)


def _compile_in_session(
    graph: str, output: str, provider: dict[str, Any], entries: dict[str, str], optimize: str, embed: bool
) -> dict[str, Any]:
    """Only a session gives the runtime's assignment record. It leaves all initializers in the file `weights`."""
    weights = f"{output}.unplaced"
    context = {
        "ep.context_enable": "1",
        "ep.context_file_path": shown(output),
        "ep.context_embed_mode": str(int(embed)),
        "ep.context_model_external_initializers_file_name": os.path.basename(weights),
        "session.record_ep_graph_assignment_info": "1",
    }
    options = session_options(provider, entries | context)
    options.graph_optimization_level = _LEVELS[optimize]
    session = ort.InferenceSession(Path(graph).read_bytes(), options, enable_fallback=False)
    record: Any = getattr(session, "get_provider_graph_assignment_info", list)()  # new in 1.24
    taken = [node.name for part in record if part.ep_name != CPU for node in part.get_nodes()]
    return {"taken": taken, "refused": {}, "weights": weights}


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


def _take_trace(path: Path) -> dict[str, Any]:
    if not path.exists():
        return {"taken": [], "refused": {}}
    trace = json.loads(path.read_bytes())
    path.unlink()
    mappings = [mapping for graph in trace.get("subgraph_traces", []) for mapping in graph["op_mappings"]]
    return {
        "taken": list({source["name"] for each in mappings for source in each["sources"] if source["type"] == "OP"}),
        "refused": {node["node_name"]: node["reason"] for node in trace.get("unsupported_nodes", [])},
    }
