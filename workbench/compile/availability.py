"""Give a job its provider, or end it before the model is opened."""

import importlib.util
from collections.abc import Mapping
from typing import Any

import msgspec

from workbench.compile.request import Request
from workbench.compile.run import Run
from workbench.errors import WorkbenchError
from workbench.targets.providers import device_kind
from workbench.targets.registry import CPU, QNN, Target, find_target
from workbench.targets.remembered import Setup, remembered
from workbench.targets.status import read_status


def with_remembered(request: Request) -> Request:
    """The request, with the Python and library that are set for its target if it names neither."""
    if request.python or request.provider_library:
        return request
    setup = remembered(request.target)
    return msgspec.structs.replace(request, python=setup.python, provider_library=setup.library)


def require_targets(run: Run) -> None:
    request = run.request
    for target in dict.fromkeys(request.parts.values() or [request.target]):
        _require(run, find_target(target))


def _require(run: Run, target: Target) -> None:
    request = run.request
    is_main = target.id == request.target
    setup = Setup(request.python, request.provider_library if is_main else None)
    if setup == Setup() and _is_bundled(target):
        return  # asking would hold up the opening of the model until the worker has started

    def call(task: str, arguments: Mapping[str, Any]) -> Any:
        with run.worker() as worker:
            return worker.call(task, arguments)

    options = request.options if is_main else {}
    status = read_status(target, setup, options, call)
    run.report.versions.update(status.versions)
    if not status.ready:
        raise WorkbenchError(f"The target {target.id} is not ready. {status.reason}", status.advice)
    if is_main:
        run.origin = status.origin
    if (kind := device_kind(target, options)) != device_kind(target, {}):
        run.note(f"With device_type={kind}, this result is for that device and says nothing about the NPU.")


def _is_bundled(target: Target) -> bool:
    return target.provider == CPU or (target.provider == QNN and bool(importlib.util.find_spec("onnxruntime_qnn")))
