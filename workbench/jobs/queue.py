"""Run jobs one after another: two compilers at once would compete for memory."""

import logging
import queue
import threading
from typing import Protocol

from workbench.worker.pool import WorkerPool


class Queued(Protocol):
    """A compile, or other heavy work."""

    def run(self, pool: WorkerPool) -> object: ...

    def cancel(self) -> None: ...


class JobQueue:
    def __init__(self, pool: WorkerPool, *, keep_warm: bool = False) -> None:
        """With `keep_warm`, a worker is started after each job, ready for the next."""
        self._pool = pool
        self._keep_warm = keep_warm
        self._waiting: queue.SimpleQueue[Queued | None] = queue.SimpleQueue()
        self._unclaimed: set[Queued] = set()
        self._running: Queued | None = None
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._work, name="jobs", daemon=True)
        self._thread.start()

    def submit(self, job: Queued) -> None:
        with self._lock:
            self._unclaimed.add(job)
            self._waiting.put(job)

    def cancel(self, job: Queued) -> None:
        """A job that is still waiting ends at once, on the caller's thread."""
        job.cancel()
        if self._claim(job):
            job.run(self._pool)

    def close(self) -> None:
        """Cancel what is left, and wait until it has cleaned up."""
        with self._lock:
            waiting = list(self._unclaimed)
        for job in waiting:
            self.cancel(job)
        if running := self._running:
            running.cancel()
        self._waiting.put(None)
        self._thread.join()

    def _claim(self, job: Queued, *, to_run: bool = False) -> bool:
        with self._lock:
            if job not in self._unclaimed:
                return False
            self._unclaimed.remove(job)
            if to_run:
                self._running = job
            return True

    def _work(self) -> None:
        while job := self._waiting.get():
            if self._claim(job, to_run=True):
                try:
                    job.run(self._pool)
                    if self._keep_warm:
                        self._pool.warm()
                except Exception:  # the jobs behind it would wait for ever
                    logging.getLogger(__name__).exception("Queued work failed")
                self._running = None
