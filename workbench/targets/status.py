"""Whether a target can compile on this machine, why, and what to install if it cannot."""

import functools
import platform
import sys
import threading
from collections.abc import Callable, Mapping
from typing import Any, Literal

import msgspec
from msgspec import Struct

from workbench.errors import WorkbenchError
from workbench.targets.errand import run_errand
from workbench.targets.hardware import find_chips
from workbench.targets.providers import Origin, provider_spec
from workbench.targets.registry import QNN, Target
from workbench.targets.remembered import Setup, remembered
from workbench.targets.vendors import VENDORS
from workbench.worker.process import TaskFailed, WorkerDied

Call = Callable[[str, Mapping[str, Any]], Any]

_PATIENCE_SECONDS = 60
_FIRST_WINDOWS_ML_BUILD = 26100
_ABILITIES = {
    "device": "Compiles, and runs the result on this machine's device.",
    "emulator": "Compiles, and runs the result in Qualcomm's emulator.",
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
    runs_on: Literal["device", "emulator", "cpu"] | None = None
    origin: Origin | None = None
    versions: dict[str, str] = {}
    devices: list[str] = []
    python: str | None = None
    provider_library: str | None = None
    can_download: bool = False

    @property
    def state(self) -> str:
        return ("ready" if self.ready else "not ready") + ", default" * self.default

    def facts(self) -> list[tuple[str, str]]:
        rows = [
            ("Provider", f"{self.provider}, {self.origin.text}" if self.origin else self.provider),
            ("Versions", ", ".join(f"{name} {version}" for name, version in self.versions.items())),
            ("Devices", "; ".join(self.devices) or "none found"),
            ("Python", self.python or ""),
            ("Library", "" if self.origin else self.provider_library or ""),
        ]
        return [row for row in rows if row[1]]


def has_windows_ml() -> bool:
    return sys.platform == "win32" and int(platform.version().split(".")[2]) >= _FIRST_WINDOWS_ML_BUILD


def check_target(target: Target, setup: Setup | None = None, cancel: threading.Event | None = None) -> TargetStatus:
    """Ask a new child, so that a provider which crashes takes nothing else with it."""
    setup = setup or remembered(target.id)
    call = functools.partial(run_errand, setup.python, cancel=cancel, patience=_PATIENCE_SECONDS)
    return read_status(target, setup, {}, call)


def read_status(target: Target, setup: Setup, options: Mapping[str, str], call: Call) -> TargetStatus:
    """`call` runs a task in the setup's Python."""
    status = TargetStatus(id=target.id, label=target.label, provider=target.provider)
    status.python, status.provider_library = setup.python, setup.library
    status.can_download = has_windows_ml() and target.is_npu and target.provider != QNN
    chips = [chip for chip in find_chips() if chip.target == target.id]
    status.devices = [chip.name for chip in chips]
    spec = provider_spec(target, options, setup.library, None)
    try:
        found = call("providers.survey", {"provider": spec})
    except WorkbenchError as error:
        status.reason, status.advice = _explain_silence(error, setup), _remedy(status, "python")
        return status
    status.versions = found["versions"] | ({"driver": chips[0].driver} if chips and chips[0].driver else {})
    status.devices = status.devices or found["devices"]
    status.origin = msgspec.convert(found["origin"], Origin | None)
    if found["problem"]:
        status.reason, status.advice = found["problem"], _remedy(status, found["lacks"])
    else:
        status.ready, status.runs_on, status.reason = True, found["runner"], _ABILITIES[found["runner"]]
    return status


def _explain_silence(error: WorkbenchError, setup: Setup) -> str:
    python = setup.python or sys.executable
    if isinstance(error, TaskFailed):
        return f"{python} cannot load the provider: {error.message.rstrip('.')}."
    if isinstance(error, WorkerDied):
        return f"Asking {python} for the provider failed. {error.message}"
    return error.message


def _remedy(status: TargetStatus, lacks: str) -> str:
    if lacks == "options":
        return "Correct or remove them. The log has the provider's own words."
    vendor = VENDORS.get(status.provider)
    if vendor and vendor.needs and lacks == "device":
        return f"It compiles only on the machine itself, and needs {vendor.needs}."
    ways = []
    if status.can_download:
        ways.append(f"get it through Windows ML, on the Targets page or with: workbench targets download {status.id}")
    if vendor and vendor.package and not status.python:  # in a vendor's Python it could overwrite their runtime
        again = "--force-reinstall --no-deps " * bool(status.origin and status.origin.kind == "package")
        ways.append(f"install the plugin: {_own_python()} -m pip install {again}{vendor.package}")
    if vendor and vendor.own_python:
        ways.append(f"name the Python of {vendor.own_python}: workbench targets use {status.id} --python EXE")
    lines = [f"Or {way}" if index else way[0].upper() + way[1:] for index, way in enumerate(ways)]
    if status.python or status.provider_library:
        chosen = Setup(status.python, status.provider_library) == remembered(status.id)
        undo = f"forget it: workbench targets forget {status.id}" if chosen else "leave it out."
        what = "plugin library" if status.provider_library and lacks != "python" else "Python"
        lines.insert(0, f"Check that this is the {what} you meant, or {undo}")
    if vendor and vendor.needs:
        lines.append(f"It also needs {vendor.needs}.")
    return "\n".join(lines)


def _own_python() -> str:
    """As the first word of a command, for PowerShell on Windows."""
    path = sys.executable.replace("pythonw.exe", "python.exe")  # in the former, pip would print nothing
    return f'{"& " * (sys.platform == "win32")}"{path}"' if " " in path else path
