"""Run jobs in a terminal: progress on stderr, verdicts on stdout."""

import contextlib
import signal
import threading
from collections.abc import Iterator, Sequence

from workbench.base.errors import Cancelled, WorkbenchError
from workbench.base.events import Progress
from workbench.cli.progress import ProgressDisplay
from workbench.cli.result import say_result
from workbench.cli.terminal import complain, say, say_json
from workbench.jobs.events import Event
from workbench.jobs.job import FromCaller, Job
from workbench.records.report.report import Problem, Report
from workbench.records.request.request import Request
from workbench.stages.context import Context, open_context
from workbench.worker.pool import WorkerPool

_LOG_LINES_SHOWN = 8


def run_jobs(requests: Sequence[Request], pool: WorkerPool, *, as_json: bool, notes: Sequence[str] = ()) -> int:
    """Returns the exit code."""
    cancelled, statuses = cancelled_by_signals(), set()
    for request in requests:
        report = Job(request, ProgressDisplay(request.folder_name).show, FromCaller(notes=notes), cancelled).run(pool)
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
    display = ProgressDisplay(title)

    def show(event: Event) -> None:
        if isinstance(event, Progress):
            display.show(event)

    try:
        with open_context(show, cancelled_by_signals()) as context:
            yield context
    finally:
        display.clear()


def cancelled_by_signals() -> threading.Event:
    cancelled = threading.Event()
    for name in ("SIGINT", "SIGTERM", "SIGBREAK"):
        if hasattr(signal, name):
            signal.signal(getattr(signal, name), lambda *_: cancelled.set())
    return cancelled


def _say_failure(report: Report, problem: Problem) -> None:
    complain(f"{report.source}: {problem.message}", problem.advice)
    if problem.see_log:
        for line in report.log.splitlines()[-_LOG_LINES_SHOWN:]:
            say(f"  | {line[:300]}", err=True)


def run_quietly(request: Request) -> str:
    """For a command whose standard output is its own. Returns the output; raises if there is none."""
    with WorkerPool() as pool:
        report = Job(request, ProgressDisplay(request.folder_name).show).run(pool)
    if report.error:
        raise WorkbenchError(report.error.message, report.error.advice)
    if not report.output:
        raise Cancelled
    return report.output
