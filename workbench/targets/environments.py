"""Python environments of the app's own, for packages that cannot share its one. Only a user's request makes one."""

import shutil
import sys
import threading
from pathlib import Path

from workbench.base.errors import UsageError
from workbench.base.files import atomic_write
from workbench.base.settings import home
from workbench.targets.backend import Target
from workbench.worker.messages.providers import CreateEnvironment
from workbench.worker.process import Worker

_STAMP = "made-for.txt"


def find_environment(folder: Path, requirement: str) -> str | None:
    """Its Python, if it is complete. It borrows ours, so it does not count once ours has moved or changed."""
    python, stamp = _python(folder), folder / _STAMP
    return str(python) if python.exists() and stamp.exists() and stamp.read_bytes() == _stamp(requirement) else None


def ensure_environment(folder: Path, requirement: str, cancel: threading.Event | None) -> str:
    if not find_environment(folder, requirement):
        try:
            with Worker(cancel=cancel) as worker:
                worker.call(CreateEnvironment(folder, _python(folder), requirement))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        with atomic_write(folder / _STAMP) as file:
            file.write(_stamp(requirement))
    return str(_python(folder))


def sdk_environment(target: Target, version: str) -> tuple[Path, str]:
    """The folder and the requirement of an older release of the target's SDK."""
    sdk = target.backend.sdk
    if sdk is None:
        raise UsageError(f"The compiler for {target.id} has no older release to choose.", "Leave the version out.")
    if version not in sdk.releases:
        raise UsageError(
            f"There is no {sdk.title} {version} for {target.id}.", f"Choose one of: {', '.join(sdk.releases)}."
        )
    return home() / f"{sdk.name}-{version}", f"{target.backend.package}=={sdk.releases[version]}"


def _python(folder: Path) -> Path:
    return folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def _stamp(requirement: str) -> bytes:
    return f"{requirement}\n{sys.base_prefix}\n{sys.version}\n".encode()
