"""Get a provider through Windows ML.

Its build of ONNX Runtime would overwrite ours, so it lives in an environment apart, and is used like a vendor's Python.
"""

import shutil
import sys
import threading
from collections.abc import Callable
from pathlib import Path

from workbench.errors import UsageError, WorkbenchError
from workbench.files import atomic_write
from workbench.home import home
from workbench.targets.errand import run_errand
from workbench.targets.registry import QNN, Target
from workbench.targets.status import has_windows_ml
from workbench.targets.vendors import VENDORS

REQUIREMENT = "windowsml[with-ort]>=2.5,<3"


def fetch_provider(target: Target, tell: Callable[[str], object], cancel: threading.Event | None) -> str:
    """Returns the Python in which the provider can now be found."""
    if not target.is_npu or target.provider == QNN:
        raise UsageError(f"{target.id} needs no download.", "Its provider is installed with NPU Workbench.")
    if not has_windows_ml():
        raise WorkbenchError(
            "Windows ML supplies providers only on Windows 11, version 24H2 or later.",
            "See the other ways to get this one with: workbench targets",
        )
    tell("Installing Windows ML's runtime")
    python = ensure_environment(home() / "windows-ml", REQUIREMENT, cancel)
    tell("Asking Windows for the provider")
    run_errand(
        python,
        "windows_ml.download",
        {"name": target.provider, "needs": VENDORS[target.provider].needs},
        cancel=cancel,
        listener=lambda event: tell(f"Downloading the provider: {min(event['fraction'], 1):.0%}"),
    )
    return python


def ensure_environment(folder: Path, requirement: str, cancel: threading.Event | None) -> str:
    """The environment's Python. It borrows ours, so it is made anew when ours has moved or changed."""
    python = folder / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
    stamp, wanted = folder / "made-for.txt", f"{requirement}\n{sys.base_prefix}\n{sys.version}\n".encode()
    if not (python.exists() and stamp.exists() and stamp.read_bytes() == wanted):
        arguments = {"folder": folder, "python": python, "requirement": requirement}
        try:
            run_errand(None, "environment.create", arguments, cancel=cancel)
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        with atomic_write(stamp) as file:
            file.write(wanted)
    return str(python)
