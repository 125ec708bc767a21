"""What the stages of one running job share: its draft report, its folders, its workers, and cancellation."""

import contextlib
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TypeVar

from workbench.compile.events import Listener, Notice, Progress, Stage
from workbench.compile.report import Report
from workbench.compile.request import Request
from workbench.compile.staging import Staging
from workbench.errors import Cancelled
from workbench.files import absolute
from workbench.targets.providers import Origin
from workbench.worker.pool import WorkerPool
from workbench.worker.process import Worker

T = TypeVar("T")

_TICK_SECONDS = 0.1
_COPY_BYTES = 8 * 2**20
_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")


class Run:
    def __init__(
        self, request: Request, report: Report, pool: WorkerPool, listener: Listener, cancelled: threading.Event
    ) -> None:
        self.request = request
        self.report = report
        self.staging = Staging(absolute(request.output))
        self.destination = absolute(request.output) / request.folder_name
        self.log = ""
        self.while_compiling: list[Callable[[], object]] = []
        """Chores for the time that this process would only wait."""
        self.origin: Origin | None = None
        self._pool = pool
        self._listener = listener
        self._one_event_at_a_time = threading.Lock()
        self._cancelled = cancelled
        self._workers: list[Worker] = []
        self._stage: tuple[Stage, str] = "open", ""
        self._started = time.monotonic()

    def stage(self, stage: Stage, detail: str = "") -> None:
        self._stage = stage, detail
        self._tell_progress()
        self.check_cancelled()

    def note(self, text: str) -> None:
        if text not in self.report.notes:
            self.report.notes.append(text)
            self._tell(Notice(text))

    def check_cancelled(self) -> None:
        if self._cancelled.is_set():
            raise Cancelled

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        """While the block runs, report progress and end the workers on cancellation."""
        over = threading.Event()

        def watch() -> None:
            while not over.wait(_TICK_SECONDS):
                if self._cancelled.is_set():
                    for worker in list(self._workers):
                        worker.cancel()
                elif self._stage[0] == "compile" and self.while_compiling:
                    self.while_compiling.pop()()
                self._tell_progress()

        watcher = threading.Thread(target=watch, name="job-watch", daemon=True)
        watcher.start()
        try:
            yield
        finally:
            over.set()
            watcher.join()

    @contextlib.contextmanager
    def worker(self, *, fresh: bool = False, own_python: bool = False) -> Iterator[Worker]:
        """A child in the request's Python, or in this one. A `fresh` one has done nothing yet, and is not reused."""
        python = None if own_python else self.request.python
        fresh = fresh or bool(self.request.provider_library)  # a kept worker may hold another library of that name
        with Worker(python) if fresh else self._pool.lease(python) as worker:
            self._workers.append(worker)
            try:
                yield worker
            except BaseException:
                worker.close()  # so that its log is complete
                raise
            finally:
                self._workers.remove(worker)
                self.log += _COLOUR_CODES.sub("", worker.take_log())

    def compute(self, work: Callable[[], T]) -> T:
        """Do long work that writes nothing. On cancellation it is left to finish unheard."""
        outcome: Future[T] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=attempt, name="job-compute", daemon=True).start()
        while not wait([outcome], _TICK_SECONDS).done:
            self.check_cancelled()
        return outcome.result()

    def read_chunks(self, path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            while chunk := file.read(_COPY_BYTES):
                self.check_cancelled()
                yield chunk

    def copy_in(self, source: Path, name: str) -> None:
        """Copy a file into the output."""
        destination = self.staging.output / name
        destination.parent.mkdir(parents=True, exist_ok=True)
        with destination.open("wb") as file:
            file.writelines(self.read_chunks(source))

    def _tell_progress(self) -> None:
        memory = sum(worker.memory() for worker in list(self._workers))
        try:
            written = self.staging.bytes_written()
        except OSError:  # it is being renamed or removed
            written = 0
        self._tell(Progress(*self._stage, written, time.monotonic() - self._started, memory))

    def _tell(self, event: Progress | Notice) -> None:
        with self._one_event_at_a_time:
            self._listener(event)
