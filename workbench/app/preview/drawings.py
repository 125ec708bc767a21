"""Have drawings made in a child process. On a thread, that work would hold the GIL and stall the window."""

import threading

from workbench.app.preview.views import Draw, Drawing, View
from workbench.base.errors import WorkbenchError
from workbench.worker.process import TaskFailed, Worker

_KEPT = 6
_REUSABLE_BYTES = 300 * 2**20


class Drawings:
    """The latest few drawings. Any thread may ask for one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._kept: dict[str, Drawing] = {}
        self._worker: Worker | None = None
        self._closed = threading.Event()

    def get(self, view: View) -> Drawing:
        with self._lock:
            drawing = self._kept.pop(view.key, None) or self._make(view)
            self._kept = dict([*self._kept.items(), (view.key, drawing)][-_KEPT:])
            return drawing

    def close(self) -> None:
        self._closed.set()
        with self._lock:
            self._end_worker()

    def _make(self, view: View) -> Drawing:
        if self._worker and not self._worker.alive:
            self._end_worker()
        worker = self._worker = self._worker or Worker(cancel=self._closed)
        try:
            return worker.call(Draw(view))
        except TaskFailed as error:
            raise WorkbenchError(f"The graph cannot be drawn: {error.message}", "Please report it.") from error
        finally:
            if worker.memory() > _REUSABLE_BYTES:
                self._end_worker()

    def _end_worker(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None
