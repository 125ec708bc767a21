"""Keep slow work off the UI thread."""

import contextlib
import logging
import threading
from collections.abc import Callable
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from workbench.base.errors import Cancelled, WorkbenchError

T = TypeVar("T")


class Background(QObject):
    """Runs one function at a time on a thread. A newer request supersedes older ones, whose results are dropped."""

    _finished = Signal(int, object, object)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self._newest = 0
        self._one_at_a_time = threading.Lock()
        self._thread: threading.Thread | None = None
        self.busy = False
        self._finished.connect(self._deliver, Qt.ConnectionType.QueuedConnection)

    def run(
        self, work: Callable[[], T], done: Callable[[T], object], failed: Callable[[WorkbenchError], object]
    ) -> None:
        """`done` or `failed` is called on the UI thread."""
        self._newest += 1
        self.busy = True
        thread = threading.Thread(target=self._work, args=(self._newest, work, done, failed), daemon=True)
        thread.start()
        self._thread = thread

    def wait(self) -> None:
        """For other threads: until the work that was started has been done."""
        if thread := self._thread:
            thread.join()

    def forget(self) -> None:
        self._newest += 1
        self.busy = False

    def _work(self, ticket: int, work: Callable[[], Any], done: object, failed: object) -> None:
        with self._one_at_a_time:
            if ticket != self._newest:
                return
            try:
                outcome = done, work()
            except Cancelled:
                outcome = failed, WorkbenchError("Cancelled.")
            except WorkbenchError as error:
                outcome = failed, error
            except Exception as error:
                logging.getLogger(__name__).exception("Background work failed")
                outcome = failed, WorkbenchError(f"Unexpected error: {error!r}.", "Please report it.")
        with contextlib.suppress(RuntimeError):  # the owner was deleted meanwhile
            self._finished.emit(ticket, *outcome)

    def _deliver(self, ticket: int, callback: Callable[[object], object], value: object) -> None:
        if ticket == self._newest:
            self.busy = False
            callback(value)
