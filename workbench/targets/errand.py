"""Run one task in a child of its own, outside any job."""

import threading
import time
from collections.abc import Mapping
from typing import Any

from workbench.errors import Cancelled
from workbench.worker.process import Listener, Worker, WorkerDied

_TICK_SECONDS = 0.05


def run_errand(
    python: str | None,
    task: str,
    arguments: Mapping[str, Any],
    *,
    cancel: threading.Event | None = None,
    listener: Listener | None = None,
    patience: float = float("inf"),
) -> Any:
    """The child ends when `cancel` is set, or after `patience` seconds."""
    cancel = cancel or threading.Event()
    if cancel.is_set():
        raise Cancelled
    over, deadline = threading.Event(), time.monotonic() + patience
    with Worker(python) as worker:

        def watch() -> None:
            while not over.wait(_TICK_SECONDS):
                if cancel.is_set() or time.monotonic() > deadline:
                    worker.cancel()

        threading.Thread(target=watch, name="errand-watch", daemon=True).start()
        try:
            return worker.call(task, arguments, listener)
        except Cancelled:
            if cancel.is_set() or time.monotonic() <= deadline:  # the listener may raise it too
                raise
            raise WorkerDied(f"The worker process gave no answer in {patience:.0f} seconds.") from None
        finally:
            over.set()
