"""Whether a target can compile on this machine, why, and what to install if it cannot."""

import platform
import sys
import threading
from collections.abc import Callable

from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.targets.backend import Backend, Target
from workbench.targets.choice import Setup, TargetChoice, remembered
from workbench.targets.hardware import find_chips
from workbench.targets.registry import TARGETS
from workbench.worker.messages.providers import Lack, Origin, RunsOn, Survey, SurveyProvider
from workbench.worker.process import TaskFailed, Worker, WorkerDied

_PATIENCE_SECONDS = 60
_FIRST_WINDOWS_ML_BUILD = 26100
_ABILITIES = {
    "device": "Compiles, and runs the result on this machine's device.",
    "emulator": "Compiles, and runs the result in {emulator}.",
    "cpu": "Compiles, and runs the result on the CPU.",
    None: "Compiles. Running the result takes the device itself.",
}


class TargetStatus(Struct, kw_only=True):
    """`reason` says what a ready target can do here, or what another lacks; `advice` says what to install."""

    id: str
    label: str
    provider: str
    ready: bool = False
    default: bool = False
    reason: str = ""
    advice: str = ""
    runs_on: RunsOn | None = None
    origin: Origin | None = None
    versions: dict[str, str] = {}
    devices: list[str] = []
    python: str | None = None
    provider_library: str | None = None
    can_download: bool = False

    @property
    def state(self) -> str:
        state = "ready" if self.ready else "not ready"
        return f"{state}, default" if self.default else state

    def require_ready(self) -> None:
        if not self.ready:
            raise NotReady(self)

    def facts(self) -> list[tuple[str, str]]:
        rows = [
            ("Provider", f"{self.provider}, {self.origin.text}" if self.origin else self.provider),
            ("Versions", ", ".join(f"{name} {version}" for name, version in self.versions.items())),
            ("Devices", "; ".join(self.devices) or "none found"),
            ("Python", self.python or ""),
            ("Library", "" if self.origin else self.provider_library or ""),
        ]
        return [row for row in rows if row[1]]


class NotReady(WorkbenchError):
    def __init__(self, status: TargetStatus) -> None:
        super().__init__(f"The target {status.id} is not ready. {status.reason}", status.advice)
        self.status = status


def has_windows_ml() -> bool:
    return sys.platform == "win32" and int(platform.version().split(".")[2]) >= _FIRST_WINDOWS_ML_BUILD


def check_target(target: Target, setup: Setup | None = None, cancel: threading.Event | None = None) -> TargetStatus:
    """Ask a new child, so that a provider which crashes takes nothing else with it."""
    setup = setup or remembered(target.id)

    def survey(choice: TargetChoice) -> Survey:
        with Worker(setup.python, cancel) as worker:
            return survey_in(worker, choice)

    return read_status(TargetChoice(target, setup=setup), survey)


def survey_in(worker: Worker, choice: TargetChoice) -> Survey:
    return worker.call(SurveyProvider(choice.provider()), patience=_PATIENCE_SECONDS)


def read_status(choice: TargetChoice, survey: Callable[[TargetChoice], Survey]) -> TargetStatus:
    target, backend, setup = choice.target, choice.backend, choice.setup
    status = TargetStatus(id=target.id, label=target.label, provider=target.provider)
    status.python, status.provider_library = setup.python, setup.library
    status.can_download = has_windows_ml() and not backend.bundled
    chips = [chip for chip in find_chips() if chip.target in (each.id for each in target.chips)]
    status.devices = [chip.name for chip in chips]
    try:
        found = survey(choice.for_chips()[0] if target.others else choice)
    except WorkbenchError as error:
        status.reason, status.advice = _explain_failure(error, setup), _remedy(status, backend, "python")
        return status
    status.versions = dict(found.versions)
    if chips and chips[0].driver:
        status.versions["driver"] = chips[0].driver
    status.devices = status.devices or found.devices
    status.origin = found.origin
    if found.problem:
        status.reason, status.advice = found.problem, _remedy(status, backend, found.lacks)
    elif refusal := refusal_to_build(target, found):
        status.reason, status.advice = refusal.message, refusal.advice
    else:
        status.ready, status.runs_on = True, found.runs_on
        status.reason = _ABILITIES[found.runs_on].format(emulator=backend.emulator.label if backend.emulator else "")
        if target.others:
            labels = " and ".join(each.label for each in target.chips)
            status.reason = f"Compiles for the {labels}. Other PCs compile the package's portable model themselves."
    return status


def own_chip(backend: Backend) -> Target | None:
    """The target of this machine's chip, if it is that vendor's."""
    return next((TARGETS[chip.target] for chip in find_chips() if TARGETS[chip.target].backend is backend), None)


def refusal_to_build(target: Target, found: Survey) -> WorkbenchError | None:
    return target.backend.refusal_to_build(target, own_chip(target.backend), found.runs_on)


def _explain_failure(error: WorkbenchError, setup: Setup) -> str:
    python = setup.python or sys.executable
    if isinstance(error, TaskFailed):
        return f"{python} cannot load the provider: {error.message.rstrip('.')}."
    if isinstance(error, WorkerDied):
        return f"Asking {python} for the provider failed. {error.message}"
    return error.message


def _remedy(status: TargetStatus, backend: Backend, lacks: Lack) -> str:
    if lacks == "options":
        return "Correct or remove them. A job's log has the provider's own words."
    if backend.needs and lacks == "device":
        return backend.why_not_here() or backend.why_no_device()
    ways = []
    if status.can_download:
        ways.append(f"get it through Windows ML, with: workbench targets download {status.id}")
    if backend.package and not status.python:  # in a vendor's Python it could overwrite their runtime
        again = "--force-reinstall --no-deps " if status.origin and status.origin.kind == "package" else ""
        ways.append(f"install the plugin: {_own_python()} -m pip install {again}{backend.package}")
    if backend.own_python:
        ways.append(f"name the Python of {backend.own_python}, with: workbench targets use {status.id} --python EXE")
    lines = [f"Or {way}" if index else way[0].upper() + way[1:] for index, way in enumerate(ways)]
    if status.python or status.provider_library:
        chosen = Setup(status.python, status.provider_library) == remembered(status.id)
        undo = f"forget it with: workbench targets forget {status.id}" if chosen else "leave it out."
        what = "plugin library" if status.provider_library and lacks != "python" else "Python"
        lines.insert(0, f"Check that this is the {what} you meant, or {undo}")
    if backend.why_not_here():
        lines.insert(0, backend.why_not_here())
    elif backend.needs and not backend.simulator:
        lines.append(f"It also needs {backend.needs}.")
    return "\n".join(lines)


def _own_python() -> str:
    """As the first word of a command, for PowerShell on Windows."""
    path = sys.executable.replace("pythonw.exe", "python.exe")  # in the former, pip would print nothing
    if " " not in path:
        return path
    return f'& "{path}"' if sys.platform == "win32" else f'"{path}"'
