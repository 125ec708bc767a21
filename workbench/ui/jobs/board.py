"""The window's running and waiting work, and the progress of each."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from PySide6.QtCore import QObject, Qt, Signal

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.events import Notice, Progress
from workbench.jobs.events import Finished
from workbench.jobs.job import Job
from workbench.jobs.queue import JobQueue, Queued
from workbench.jobs.task import Task
from workbench.records.report.report import Report
from workbench.records.report.verdict import verdict
from workbench.records.request.request import Request
from workbench.records.request.wording import naming_controls
from workbench.stages.context import Context
from workbench.worker.pool import WorkerPool

T = TypeVar("T")


@dataclass(eq=False)
class Entry:
    title: str
    done: Callable[[Any], object]
    request: Request | None = None
    stop_label: str = "Cancel"
    progress: Progress | None = None
    is_stopped: bool = False


class JobBoard(QObject):
    added = Signal(object)
    updated = Signal(object)
    finished = Signal(object)
    failed = Signal(object)
    """With the error of a task. A job's is in its report."""
    ended = Signal(str, str, bool)
    """With a headline, a sentence or two, and whether it failed. Not for work that the user stopped."""
    _received = Signal(object, object)

    def __init__(self, pool: WorkerPool, parent: QObject) -> None:
        super().__init__(parent)
        self.unfinished: dict[Entry, Queued] = {}
        self._queue = JobQueue(pool, keep_warm=True)
        self._received.connect(self._handle, Qt.ConnectionType.QueuedConnection)

    @property
    def requests(self) -> list[Request]:
        return [entry.request for entry in self.unfinished if entry.request]

    def submit(self, request: Request, done: Callable[[Report], object]) -> None:
        entry = Entry(request.folder_name, lambda finished: done(finished.report), request)
        self._add(entry, Job(request, lambda event: self._received.emit(entry, event)))

    def submit_task(
        self, title: str, work: Callable[[Context], T], done: Callable[[T], object], stop: str = "Cancel"
    ) -> None:
        def forward(event: object) -> None:
            self._received.emit(entry, event)

        entry = Entry(title, done, stop_label=stop)
        self._add(entry, Task(work, forward, forward))

    def cancel(self, entry: Entry) -> None:
        if job := self.unfinished.get(entry):
            entry.is_stopped = True
            self._queue.cancel(job)

    def close(self) -> None:
        for entry in self.unfinished:
            entry.is_stopped = True
        self._queue.close()

    def _add(self, entry: Entry, job: Queued) -> None:
        self.unfinished[entry] = job
        self.added.emit(entry)
        self._queue.submit(job)

    def _handle(self, entry: Entry, event: object) -> None:
        if isinstance(event, Progress):
            entry.progress = event
            self.updated.emit(entry)
        elif not isinstance(event, Notice):
            del self.unfinished[entry]
            if isinstance(event, WorkbenchError):
                self.failed.emit(event)
            elif not isinstance(event, Cancelled):
                entry.done(event)
            self.finished.emit(entry)
            if not entry.is_stopped:
                self._tell_end(entry, event)

    def _tell_end(self, entry: Entry, outcome: object) -> None:
        text, failed = "", False
        if isinstance(outcome, Finished):
            text, failed = verdict(outcome.report), outcome.report.status == "failed"
        elif isinstance(outcome, WorkbenchError):
            text, failed = outcome.message, True
        headline = f"{entry.title} {'failed' if failed else 'is done'}"
        self.ended.emit(headline, naming_controls(text) or "It has finished.", failed)
