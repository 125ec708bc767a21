"""Run jobs in a terminal: progress on stderr, verdicts on stdout."""

import contextlib
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.events import Notice, Progress
from workbench.cli.result import say_result
from workbench.cli.terminal import complain, say, say_json
from workbench.jobs.events import Event
from workbench.jobs.job import FromCaller, Job
from workbench.records.report.report import Problem, Report
from workbench.records.report.verdict import progress_line
from workbench.records.request.request import Request
from workbench.stages.context import Context, open_context
from workbench.worker.pool import WorkerPool

_LOG_LINES_SHOWN = 8
_SECONDS_BETWEEN_COUNTS = 2


def run_jobs(requests: Sequence[Request], pool: WorkerPool, *, as_json: bool, notes: Sequence[str] = ()) -> int:
    """Returns the exit code."""
    cancelled, statuses = cancelled_by_signals(), set()
    for request in requests:
        report = Job(request, _ProgressLine(request.folder_name).show, FromCaller(notes=notes), cancelled).run(pool)
        statuses.add(report.status)
        if as_json:
            say_json(report)
        else:
            say_result(request.folder_name, report)
            if report.output:
                say(f"  Kept {report.output}" if report.up_to_date else f"  Wrote {report.output}")
        if report.error:
            _say_failure(report, report.error)
    return 130 if "cancelled" in statuses else int("failed" in statuses)


@contextlib.contextmanager
def terminal_context(title: str) -> Iterator[Context]:
    """For work that is no compile. Its notes are the caller's to print."""
    line = _ProgressLine(title)

    def show(event: Event) -> None:
        if isinstance(event, Progress):
            line.show(event)

    try:
        with open_context(show, cancelled_by_signals()) as context:
            yield context
    finally:
        line.clear()


def cancelled_by_signals() -> threading.Event:
    cancelled = threading.Event()
    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: cancelled.set())
    return cancelled


class _ProgressLine:
    """One line that updates in a terminal; a line for each stage in a pipe."""

    def __init__(self, title: str) -> None:
        self._title = title
        self._said: Progress | None = None
        self._bar: Any = None

    def show(self, event: Event) -> None:
        if isinstance(event, Progress):
            self._show_progress(event)
            return
        self.clear()
        if isinstance(event, Notice):
            say(f"Note: {event.text}", colour="yellow", err=True)

    def clear(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None

    def _show_progress(self, progress: Progress) -> None:
        line = f"{self._title}: {progress_line(progress)}"
        if sys.stderr.isatty():
            from tqdm import tqdm

            if self._bar is None:
                self._bar = tqdm(bar_format="{desc}", leave=False, dynamic_ncols=True)
            self._bar.set_description_str(line)
        elif self._is_new(progress):
            self._said = progress
            say(line, err=True)

    def _is_new(self, progress: Progress) -> bool:
        said = self._said
        if said is None or said.stage != progress.stage:
            return True
        if said.detail == progress.detail:
            return False
        if said.counting and progress.counting:
            return progress.seconds > said.seconds + _SECONDS_BETWEEN_COUNTS
        return True


def _say_failure(report: Report, problem: Problem) -> None:
    complain(f"{report.source}: {problem.message}", problem.advice)
    if problem.see_log:
        for line in report.log.splitlines()[-_LOG_LINES_SHOWN:]:
            say(f"  | {line[:300]}", err=True)


def run_quietly(request: Request) -> str:
    """For a command whose standard output is its own. Returns the output; raises if there is none."""
    with WorkerPool() as pool:
        report = Job(request, _ProgressLine(request.folder_name).show).run(pool)
    if report.error:
        raise WorkbenchError(report.error.message, report.error.advice)
    if not report.output:
        raise Cancelled
    return report.output
