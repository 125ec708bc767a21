"""What the stages share: cancellation, progress, workers, the cache and scratch space. It knows no request."""

import contextlib
import contextvars
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from pathlib import Path
from typing import TypeVar

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.events import Notice, Progress, Stage
from workbench.base.input_log import log_input
from workbench.base.temporary import temporary_folder
from workbench.stages.reuse import Reuse
from workbench.stages.tracker import Tracker
from workbench.targets.choice import TargetChoice
from workbench.worker.messages.providers import Survey, SurveyProvider
from workbench.worker.pool import WorkerPool
from workbench.worker.process import Worker

T = TypeVar("T")
ProgressListener = Callable[[Progress | Notice], object]

_TICK_SECONDS = 0.1
_USAGE_SECONDS = 1.0
_COPY_BYTES = 8 * 2**20
_COLOUR_CODES = re.compile(r"\x1b\[[0-9;]*m")


class Context:
    def __init__(
        self,
        scratch: Path,
        pool: WorkerPool,
        listener: ProgressListener | None = None,
        cancel: threading.Event | None = None,
        bytes_written: Callable[[], int] = int,
    ) -> None:
        self.scratch = scratch
        self.cancel = cancel or threading.Event()
        self.log = ""
        """What the workers printed."""
        self.notes: list[str] = []
        self.private: list[str] = []
        """The notes and errors that may name or quote the user's samples or other files."""
        self.has_samples = False
        """Whether models run on the user's own data."""
        self.private_logs: list[str] = []
        """The parts of `log` that were printed while a model ran on that, and so may quote it."""
        self.pool = pool
        self.reuse = Reuse(self.check_cancelled)
        self._listener = listener
        self._bytes_written = bytes_written
        self._last_usage: tuple[object, tuple[int, int]] = None, (0, 0)
        self._one_event_at_a_time = threading.Lock()
        self._workers: list[Worker] = []
        self.tracker = Tracker(self.reuse.savings)
        self._started = time.monotonic()

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    def progress(
        self,
        stage: Stage,
        detail: str = "",
        *,
        count: tuple[int, int] | None = None,
        weights: tuple[float, float] | None = None,
        within: float | None = None,
    ) -> None:
        """`count` is how many of the things that `detail` counts are done, and how many there are (0 if unknown).

        `weights` is the same as amounts of work, where the things differ. `within` is the seconds until a time limit.
        """
        self.check_cancelled()  # a cancelled thread must not emit progress
        self.tracker.report(self.seconds, stage, detail, count, weights, within)
        self._tell_progress()
        self.check_cancelled()

    @contextlib.contextmanager
    def counting(
        self, stage: Stage, detail: str, count: tuple[int, int], within: float | None = None
    ) -> Iterator[None]:
        """For one of several things whose work reports progress of its own, which then keeps this count."""
        with self.tracker.holding(detail, count, None if within is None else self.seconds + within):
            self.progress(stage)
            yield

    def step(self, name: str, stage: Stage, *, only_if_next: bool = False) -> None:
        """Go on to that step of the current part, if it is still ahead. `stage` is what it starts with."""
        self.tracker.begin(name, self.seconds, stage, only_if_next=only_if_next)

    def part(self, name: str) -> contextlib.AbstractContextManager[None]:
        """The block's steps are those of a shape, a model or a target of that name."""
        return self.tracker.part(name)

    def note(self, *texts: str) -> None:
        """Point things out to the user, each once."""
        for text in texts:
            if text not in self.notes:
                self.notes.append(text)
                self._tell(Notice(text))

    @contextlib.contextmanager
    def privately(self) -> Iterator[None]:
        """The block's notes and its error are for the user alone, and stay out of what is passed on."""
        earlier = len(self.notes)
        try:
            yield
        except WorkbenchError as error:
            self.private += [error.message, error.advice]
            raise
        finally:
            self.private += self.notes[earlier:]

    def branch(self, cancel: threading.Event) -> "Context":
        """For another thread. It keeps its own log and notes, and its workers count in this one's memory."""
        branch = Context(self.scratch, self.pool, None, cancel)
        branch._workers, branch.reuse = self._workers, self.reuse.branch(branch.check_cancelled)
        return branch

    def check_cancelled(self) -> None:
        if self.cancel.is_set():
            raise Cancelled

    def new_folder(self) -> Path:
        """An empty one, in the scratch space."""
        folder = self.scratch / secrets.token_hex(4)
        folder.mkdir()
        return folder

    @contextlib.contextmanager
    def ticking(self) -> Iterator[None]:
        """While the block runs, report progress a few times a second."""
        over = threading.Event()

        def tick() -> None:
            while not over.wait(_TICK_SECONDS):
                self._tell_progress()

        ticker = threading.Thread(target=tick, name="progress", daemon=True)
        ticker.start()
        try:
            yield
        finally:
            over.set()
            ticker.join()

    @contextlib.contextmanager
    def worker(self, python: str | None = None, *, fresh: bool = False) -> Iterator[Worker]:
        """A child in that Python, or in this one. A `fresh` one has done nothing yet, and is not reused."""
        with Worker(python, self.cancel) if fresh else self.pool.lease(python, self.cancel) as worker:
            self._workers.append(worker)
            try:
                yield worker
            except BaseException:
                worker.close()  # so that its log is complete
                raise
            finally:
                self._workers.remove(worker)
                self.take_log(worker)

    def provider_worker(self, choice: TargetChoice) -> contextlib.AbstractContextManager[Worker]:
        """A kept worker may hold another plugin library of the same name, so a named library gets a fresh one."""
        return self.worker(choice.setup.python, fresh=bool(choice.setup.library))

    def survey(self, choice: TargetChoice, *, required: bool = False) -> Survey:
        """With `required`, a provider that cannot be used is an error."""
        with self.provider_worker(choice) as worker:
            return worker.call(SurveyProvider(choice.provider(), required))

    def take_log(self, worker: Worker) -> str:
        """Add to `log` what the worker has printed so far, and return that."""
        text = _COLOUR_CODES.sub("", worker.take_log())
        self.add_log(text)
        return text

    def add_log(self, text: str) -> None:
        self.log += text
        if self.has_samples and self.tracker.stage in ("quantize", "verify"):
            self.private_logs.append(text)

    def compute(self, work: Callable[[], T]) -> T:
        """Do long work that writes nothing. On cancellation its thread is abandoned."""
        outcome: Future[T] = Future()

        def attempt() -> None:
            try:
                outcome.set_result(work())
            except BaseException as error:
                outcome.set_exception(error)

        threading.Thread(target=contextvars.copy_context().run, args=[attempt], name="compute", daemon=True).start()
        while not wait([outcome], _TICK_SECONDS).done:
            self.check_cancelled()
        return outcome.result()

    def copy(self, source: Path, destination: Path) -> None:
        """Copy a user's file into an output."""
        log_input(source, copied=True)
        destination.parent.mkdir(parents=True, exist_ok=True)
        with source.open("rb") as original, destination.open("wb") as file:
            while chunk := original.read(_COPY_BYTES):
                self.check_cancelled()
                file.write(chunk)

    def _tell_progress(self) -> None:
        if self._listener:
            written, memory = self._usage()
            with self._one_event_at_a_time:  # described under the lock, so that no event overtakes an earlier one
                self._listener(self.tracker.describe(self.seconds, written, memory))

    def _usage(self) -> tuple[int, int]:
        """Bytes written and in memory. Reading them lists every process, which at each tick would slow the job."""
        workers = list(self._workers)
        moment = self.tracker.stage, len(workers), self.seconds // _USAGE_SECONDS
        read_at, usage = self._last_usage
        if read_at != moment:
            usage = self._bytes_written(), sum(worker.memory() for worker in workers)
            self._last_usage = moment, usage
        return usage

    def _tell(self, event: Progress | Notice) -> None:
        if self._listener:
            with self._one_event_at_a_time:
                self._listener(event)


@contextlib.contextmanager
def open_context(listener: ProgressListener | None = None, cancel: threading.Event | None = None) -> Iterator[Context]:
    """For work outside any job. Its scratch space is a temporary folder."""
    with temporary_folder() as folder, WorkerPool() as pool:
        context = Context(folder, pool, listener, cancel)
        with context.ticking():
            yield context
