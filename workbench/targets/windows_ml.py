"""Get a provider through Windows ML.

Its build of ONNX Runtime would overwrite ours, so it lives in an environment apart, and is used like a vendor's Python.
"""

import threading
from collections.abc import Callable

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.settings import home
from workbench.targets.backend import Target
from workbench.targets.environments import ensure_environment
from workbench.targets.status import has_windows_ml
from workbench.worker.messages.providers import DownloadProvider
from workbench.worker.process import Worker

REQUIREMENT = "windowsml[with-ort]>=2.5,<3"


def fetch_provider(target: Target, tell: Callable[[str], object], cancel: threading.Event | None) -> str:
    """Returns the Python in which the provider can now be found."""
    if target.backend.bundled:
        raise UsageError(f"{target.id} needs no download.", "Its provider is installed with NPU Workbench.")
    if not has_windows_ml():
        raise WorkbenchError(
            "Windows ML supplies providers only on Windows 11, version 24H2 or later.",
            "See the other ways to get this one with: workbench targets",
        )
    tell("Installing Windows ML's runtime")
    python = ensure_environment(home() / "windows-ml", REQUIREMENT, cancel)
    tell("Asking Windows for the provider")
    with Worker(python, cancel) as worker:
        task = DownloadProvider(target.provider, target.backend.needs)
        worker.call(task, lambda fraction: tell(f"Downloading the provider: {min(fraction, 1):.0%}"))
    return python
