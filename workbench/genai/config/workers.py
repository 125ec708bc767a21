"""Worker processes that can be ended from another thread."""

import threading

from workbench.errors import Cancelled
from workbench.worker.process import Worker


class Workers:
    """Starts workers for one piece of work, so that another thread can end it with `cancel`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._started: list[Worker] = []
        self._cancelled = False

    def start(self) -> Worker:
        with self._lock:
            if self._cancelled:
                raise Cancelled
            self._started.append(Worker())
            return self._started[-1]

    def cancel(self) -> None:
        with self._lock:
            self._cancelled = True
            for worker in self._started:
                worker.cancel()
