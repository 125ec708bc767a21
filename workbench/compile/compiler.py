"""Compile one graph into the staging folder."""

import re
import shutil
from collections.abc import Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

import onnx_ir as ir

from workbench.compile.context import finish_context
from workbench.compile.control_flow import optimise_ahead
from workbench.compile.handover import hand_over
from workbench.compile.placement import Trace
from workbench.compile.refusals import crash, refusal
from workbench.compile.run import Run
from workbench.compile.weights import Initializer, Location, PlaceInitializer, checked_data_file, weights_policy
from workbench.errors import UsageError, WorkbenchError
from workbench.files import format_bytes
from workbench.model.finding import LOG, PAGE, REPORT
from workbench.model.loading import DATA_FILES
from workbench.model.signature import dtype_name
from workbench.model.summary import count_operators, weight_bytes
from workbench.targets.advice import advice_on
from workbench.targets.providers import provider_spec
from workbench.targets.registry import OPENVINO, QNN, Target
from workbench.transforms.sink_constants import sink_constants
from workbench.worker.process import TaskFailed, Worker, WorkerDied

_PROTOBUF_LIMIT = 2**31 - 2**24
_NEARLY_FULL = 2**20


def provider_of(run: Run, target: Target) -> dict[str, Any]:
    request = run.request
    if target.id != request.target:
        return provider_spec(target, {}, None, run.staging.scratch)
    return provider_spec(target, request.options, request.provider_library, run.staging.scratch)


def compile_graph(
    run: Run,
    worker: Worker,
    model: ir.Model,
    target: Target,
    output: Path,
    *,
    entries: Mapping[str, str] | None = None,
    place: PlaceInitializer | None = None,
    copy_to: Path | None = None,
) -> Trace:
    """`entries` are session options on top of the user's; `place` replaces the request's policy for weights."""
    if advice := advice_on(target, count_operators(model), model.opset_imports):
        run.note(advice)
    provider = provider_of(run, target)
    run.compute(lambda: sink_constants(model))
    place = place or weights_policy(run.request, f"{output.name}.data", weight_bytes(model))
    placer = _Placer(place, model.meta.get(DATA_FILES, {}), output.name)
    arguments = {
        "output": output,
        "provider": provider,
        "entries": {**run.request.session_options, **(entries or {})},
        "optimize": run.request.optimize,
        "embed": run.request.embed,
    }
    try:
        if target.provider == QNN and any(True for _ in model.graph.subgraphs()):
            model = optimise_ahead(run, worker, model)
        arguments["graph"], arguments["data_folder"] = hand_over(run, model, copy_to)
        trace = worker.call("compiling.compile_graph", arguments, placer.answer)
    except TaskFailed as error:
        _require_room(output.parent)
        raise refusal(runtime_words(error.message), model) from error
    except WorkerDied as error:
        raise crash(error, model) from error.__cause__
    _require_room(output.parent)
    if trace.get("weights"):
        finish_context(output, Path(trace["weights"]), placer.answer)
    for real, name in placer.kept.items():
        run.copy_in(real, (output.parent / name).relative_to(run.staging.output).as_posix())
    return Trace(set(trace["taken"]), trace["refused"], _device_name(target, provider["kind"]))


def _device_name(target: Target, kind: str) -> str:
    if target.provider == OPENVINO and kind != "NPU":
        return f"OpenVINO {kind} device"
    return kind if target.is_npu else "NPU"


def runtime_words(message: str) -> str:
    """The runtime's error without its status code and C++ source position."""
    message = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : ", "", message.strip())
    return re.sub(r"\S+\.(cc|h):\d+ [^\n]*?\)( const)?( \[[^\]]*\])? ", "", message)[:1000]


def require_working_provider(log: str) -> None:
    """When a provider cannot start, the runtime only logs it, and leaves every node on the CPU."""
    if failure := re.search(r"GetCapability\(\) for (\w+) failed with error: (.*)", log):
        raise WorkbenchError(
            f"Nothing was placed, because {failure[1]} failed: {runtime_words(failure[2]).rstrip('.')}.",
            "Check the provider options. To see whether the provider works at all, run: workbench targets test",
        )


def _require_room(folder: Path) -> None:
    """A provider writes its binary itself, and may not notice that the disk is full."""
    if shutil.disk_usage(folder).free < _NEARLY_FULL:
        raise WorkbenchError(
            "Cannot write the output: the disk is full.", "Free some space, or choose a folder on another disk."
        )


class _Placer:
    """Answers the worker's question about each initializer."""

    def __init__(self, place: PlaceInitializer, data_files: Mapping[Path, str], model_name: str) -> None:
        self._place = place
        self._data_files = {real: PureWindowsPath(name).as_posix() for real, name in data_files.items()}
        self._uses = {model_name.lower(): "the model", REPORT: "the report", PAGE: "the report", LOG: "the log"}
        self._spellings: dict[str, str] = {}
        self._embedded = 0
        self.kept: dict[Path, str] = {}

    def answer(self, question: dict[str, Any]) -> dict[str, Any] | None:
        real = Path(question["path"] or "")
        location = Location(self._data_files[real], question["offset"]) if real in self._data_files else None
        dtype = dtype_name(ir.DataType(question["dtype"]))
        choice = self._place(
            Initializer(question["name"], dtype, tuple(question["shape"]), question["bytes"], location)
        )
        if choice is None:
            self._count_embedded(question["bytes"])
            return None
        if location and choice == location:
            self.kept[real] = self._claim(location.file, "the source's data file")
            return {"keep": True, "file": location.file}
        return {"keep": False, "file": self._claim(checked_data_file(choice), "a new data file")}

    def _claim(self, name: str, use: str) -> str:
        if (earlier := self._uses.setdefault(name.lower(), use)) != use:
            raise UsageError(f"{name} would be both {earlier} and {use}.", "Choose another name for the data file.")
        return self._spellings.setdefault(name.lower(), name)  # on Windows, both spellings are one file

    def _count_embedded(self, size: int) -> None:
        self._embedded += size
        if self._embedded > _PROTOBUF_LIMIT:
            raise WorkbenchError(
                f"The weights to embed pass {format_bytes(2**31)}, the most that one ONNX file can hold.",
                "Use --weights auto or external; from Python, name a folder for the weights.",
            )
