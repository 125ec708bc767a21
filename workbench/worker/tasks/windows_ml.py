"""Windows ML's catalogue of providers. Only `download` uses the network."""

import contextlib
import functools
import importlib
import importlib.util
import threading
from typing import Any

from workbench.base.errors import WorkbenchError
from workbench.worker.channel import Channel
from workbench.worker.messages.providers import DownloadProvider

_TICK_SECONDS = 0.25


def installed(name: str) -> Any:
    """The catalogue's entry for a provider that is on this machine already, or None."""
    if importlib.util.find_spec("windowsml"):
        with contextlib.suppress(ImportError, OSError):
            entry = _entry(name)
            if entry and entry.ready_state.name != "NotPresent":
                entry.ensure_ready()  # each process must, to be allowed into the provider's package
                return entry
    return None


def download(channel: Channel, task: DownloadProvider) -> None:
    name, done, percentages = task.name, threading.Event(), [0.0]
    try:
        entry = _entry(name)
        if entry is None:
            raise WorkbenchError(f"Windows ML offers no {name} for this machine.", f"It needs {task.needs}.")
        with entry.ensure_ready_async(on_complete=done.set, on_progress=percentages.append) as operation:
            while not done.wait(_TICK_SECONDS):
                channel.tell(percentages[-1] / 100)
            operation.wait()
    except OSError as error:
        raise WorkbenchError(
            f"Windows ML could not get {name}: {str(error).rstrip('.')}.",
            "Check the connection, and that Windows Update is not paused, blocked or waiting for a restart.",
        ) from error


def _entry(name: str) -> Any:
    # The catalogue and the runtime differ in the letter case of NVIDIA's name.
    return next((entry for entry in _catalogue().find_all_providers() if entry.name.lower() == name.lower()), None)


@functools.cache
def _catalogue() -> Any:
    """Kept, because its entries end with it."""
    return importlib.import_module("windowsml").EpCatalog()
