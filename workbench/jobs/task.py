"""Heavy work that is no compile, such as an evaluation, in a form that the queue runs."""

import logging
import threading
from collections.abc import Callable
from typing import Generic, TypeVar

from workbench.base.errors import Cancelled, WorkbenchError, file_error
from workbench.stages.context import Context, ProgressListener, open_context
from workbench.worker.pool import WorkerPool

T = TypeVar("T")


class Task(Generic[T]):
    def __init__(
        self,
        work: Callable[[Context], T],
        listener: ProgressListener,
        finished: Callable[[T | WorkbenchError | Cancelled], object],
    ) -> None:
        self._work, self._listener, self._finished = work, listener, finished
        self._cancelled = threading.Event()

    def cancel(self) -> None:
        self._cancelled.set()

    def run(self, pool: WorkerPool) -> None:
        outcome: T | WorkbenchError | Cancelled
        try:
            with open_context(self._listener, self._cancelled) as context:
                context.check_cancelled()
                outcome = self._work(context)
        except (WorkbenchError, Cancelled) as error:
            outcome = error
        except OSError as error:
            outcome = file_error(error, f"use {error.filename or 'a file'}")
        except Exception as error:
            logging.getLogger(__name__).exception("A task failed")
            outcome = WorkbenchError(f"Unexpected error: {error!r}.", "Please report it.")
        self._finished(outcome)
