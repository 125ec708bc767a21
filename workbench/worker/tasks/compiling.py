"""Run ONNX Runtime's compile API."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnxruntime as ort

from workbench.errors import file_error
from workbench.worker.channel import Channel
from workbench.worker.tasks.initializers import InitializerWriter
from workbench.worker.tasks.providers import QNN, session_options
from workbench.worker.tasks.sessions import DATA_FOLDER_KEY, LEAN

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
    trace = Path(provider["scratch"], "qnn_op_trace.json")
    if provider["name"] == QNN:
        provider["options"] |= {"enable_framework_op_trace": "1", "framework_op_trace_dir": provider["scratch"]}
    folder, name = os.path.split(output)
    with (
        _keeping_disk_errors() as disk_errors,
        open(output, "wb") as file,
        InitializerWriter(channel, data_folder, folder) as initializers,
    ):

        def guarded(function: Any) -> Any:
            def call(*arguments: Any) -> Any:
                try:
                    return function(*arguments)
                except OSError as error:
                    disk_errors.append(error)
                    raise

            return call

        compiler = ort.ModelCompiler(
            session_options(provider, {**LEAN, **entries, DATA_FOLDER_KEY: data_folder}),
            Path(graph).read_bytes(),
            embed_compiled_data_into_model=embed,
            graph_optimization_level=_LEVELS[optimize],
            get_initializer_location_func=guarded(initializers.place),
        )
        if hasattr(compiler, "set_ep_context_binary_information"):
            # Without this, the context binary is written beside the source. The separator is required.
            compiler.set_ep_context_binary_information(folder + os.sep, name)
        compiler.compile_to_stream(guarded(file.write))
    return _take_trace(trace)


@contextlib.contextmanager
def _keeping_disk_errors() -> Iterator[list[OSError]]:
    """The runtime wraps a callback's exception in a generic one, which would hide a full disk."""
    errors: list[OSError] = []
    try:
        yield errors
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
