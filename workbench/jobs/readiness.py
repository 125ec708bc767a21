"""List the targets, test one, and set one up."""

import os
import shutil
import tempfile
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from msgspec.structs import replace

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.files import StrPath, absolute, shown
from workbench.base.settings import load_settings, save_settings
from workbench.graph.transforms.edits import Edits
from workbench.jobs.events import Listener
from workbench.jobs.job import Job
from workbench.records.report.report import Problem, Report
from workbench.records.request.request import Request
from workbench.targets.choice import Setup
from workbench.targets.default import choose_default
from workbench.targets.environments import ensure_environment, sdk_environment
from workbench.targets.registry import TARGETS, find_target
from workbench.targets.status import TargetStatus, check_target
from workbench.targets.windows_ml import fetch_provider
from workbench.worker.pool import WorkerPool


def list_targets(*, cancel: threading.Event | None = None) -> list[TargetStatus]:
    """Each target as ready or not, why, and what to install. Nothing is downloaded."""
    cancel = cancel or threading.Event()
    with ThreadPoolExecutor(min(len(TARGETS), os.cpu_count() or 1)) as threads:
        found = threads.map(lambda target: check_target(target, cancel=cancel), TARGETS.values())
        statuses = {status.id: status for status in found}
    statuses[choose_default(lambda target: statuses[target.id])[0]].default = True
    return list(statuses.values())


def self_test(
    target: str,
    *,
    options: Mapping[str, str] | None = None,
    on_event: Listener | None = None,
    cancel: threading.Event | None = None,
) -> Report:
    """Compile the sample in a temporary folder and check the result. The report's `status` says how it went."""
    request = Request.of(
        target=find_target(target).id, options=dict(options or {}), name="sample", verify="full", force=True
    )
    with WorkerPool() as pool, tempfile.TemporaryDirectory(prefix="workbench-") as folder:
        from workbench.graph.model.sample import write_sample

        request = request.replace(
            source=shown(write_sample(Path(folder))), output=folder, edits=Edits({"batch_size": 1})
        )
        report = Job(request, on_event or (lambda _: None), cancelled=cancel).run(pool)
    if report.status == "cancelled":
        raise Cancelled
    if report.kept and report.error:
        report = replace(
            report, error=Problem(report.error.message, "Try another release of the provider or of its driver.")
        )
    return replace(report.without_folder(), source="sample", provenance=None, command="", request=None)


def set_up_target(target: str, *, python: StrPath | None = None, provider_library: StrPath | None = None) -> None:
    """Remember a vendor's Python or a plugin library for the jobs that name neither. Give neither to forget both."""
    target_id = find_target(target).id
    executable = library = None
    if python:
        executable = _existing(shutil.which(python) or python, "Python", "python.exe, or bin/python")
    if provider_library:
        library = _existing(provider_library, "plugin library", "the provider's .dll or .so")
    settings, _ = load_settings()
    for table, path in ((settings.pythons, executable), (settings.provider_libraries, library)):
        table.pop(target_id, None)
        if path:
            table[target_id] = path
    save_settings(settings)


def download_provider(
    target: str,
    *,
    qnn: str | None = None,
    on_progress: Callable[[str], object] | None = None,
    cancel: threading.Event | None = None,
) -> TargetStatus:
    """Get a target's provider through Windows ML, to use from now on; or an older QNN, for jobs that name it."""
    found = find_target(target)
    if qnn:
        return download_sdk(target, qnn, on_progress or (lambda _: None), cancel)
    python = fetch_provider(found, on_progress or (lambda _: None), cancel)
    status = check_target(found, Setup(python), cancel)
    if not status.ready:
        raise WorkbenchError(
            f"Windows ML's provider cannot be used. {status.reason}",
            "Update the device's driver and try again, or see the other ways with: workbench targets",
        )
    set_up_target(target, python=python)
    return status


def download_sdk(
    target: str, version: str, tell: Callable[[str], object], cancel: threading.Event | None
) -> TargetStatus:
    """An older release of the target's compiler, for jobs that name it."""
    found = find_target(target)
    folder, requirement = sdk_environment(found, version)
    tell(f"Installing {requirement} into {shown(folder)}")
    return check_target(found, Setup(ensure_environment(folder, requirement, cancel)), cancel)


def _existing(path: StrPath, what: str, example: str) -> str:
    if not absolute(path).is_file():
        raise WorkbenchError(f"The {what} {shown(path)} is not a file.", f"Give the path of {example}.")
    return shown(absolute(path))
