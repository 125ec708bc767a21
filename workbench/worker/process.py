"""The parent's handle on a child process. Vendor compilers crash, exhaust memory and ignore cancellation."""

import collections
import contextlib
import os
import queue
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import IO, Any, Self, cast

import psutil

from workbench.base.errors import Cancelled, FileError, WorkbenchError, file_error
from workbench.worker.lifetime import end_with_this_process
from workbench.worker.messages.task import END_OF_LOG, R, Task, encode_message, parse_message

_LOG_LINES = 5000
_WAKE_SECONDS = 0.05
_OUTCOMES = ("result", "refusal", "file_error", "error")

TaskListener = Callable[[Any], Any]
"""Gets a task's events, and answers its questions."""


class TaskFailed(WorkbenchError):
    """The runtime raised an error; the message is in its own words."""


class WorkerDied(WorkbenchError):
    """The child crashed or was killed from outside."""


class Worker:
    """A child that runs `worker.tasks` functions, one at a time. Only `memory` is for other threads.

    It works in a temporary folder of its own, because vendors' compilers write into their working folder.
    Setting `cancel` ends the child, and the call in progress or the next one raises Cancelled.
    """

    def __init__(self, python: str | None = None, cancel: threading.Event | None = None) -> None:
        self.python = python
        self.cancel = cancel or threading.Event()
        if self.cancel.is_set():
            raise Cancelled
        self._log: collections.deque[str] = collections.deque(maxlen=_LOG_LINES)
        self._logs_read = threading.Semaphore(0)
        try:
            self._folder = tempfile.TemporaryDirectory(prefix="workbench-worker-", ignore_cleanup_errors=True)
        except OSError as error:
            raise file_error(error, "make a temporary folder") from error
        started: Future[subprocess.Popen[bytes]] = Future()
        # Linux ends a child with the *thread* that started it, so that thread stays, reading the log.
        self._keeper = threading.Thread(target=self._keep, args=(started,), name="worker-log", daemon=True)
        self._keeper.start()
        try:
            self._process = started.result()
        except OSError as error:
            self._folder.cleanup()
            raise WorkbenchError(
                f"Cannot start {python or sys.executable}: {error.strerror}.", "Give the path of a Python executable."
            ) from error
        assert self._process.stdin and self._process.stdout
        self._requests: IO[bytes] = self._process.stdin
        self._replies: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        threading.Thread(target=self._read, args=(self._process.stdout,), name="worker-replies", daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def call(self, task: Task[R], listener: TaskListener | None = None, *, patience: float = float("inf")) -> R:
        """The child is ended if it has given no result after `patience` seconds."""
        self._send("call", task)
        for line in self._lines(patience):
            message = parse_message(line)
            if message and message[0] in _OUTCOMES:
                self._wait_for_log()
            match message:
                case "result", result:
                    return cast(R, result)
                case "refusal", [str(cause), str(advice)]:
                    raise WorkbenchError(cause, advice)
                case "file_error", [str(cause), str(advice)]:
                    raise FileError(cause, advice)
                case "error", str(cause):
                    raise TaskFailed(cause)
                case "event", event:
                    if listener:
                        listener(event)
                case "question", question if listener:
                    self._send("answer", listener(question))
                case _:
                    self._log.append(line.decode(errors="replace"))
        self._end()
        raise _explain_death(self._process.returncode)

    def start(self, task: Task[Any]) -> None:
        """Begin a task whose outcome does not matter, such as loading libraries ahead of need."""
        self._send("start", task)

    def take_log(self) -> str:
        """What the child and its native libraries have printed since the last time."""
        return "".join(self._log.popleft() for _ in range(len(self._log)))

    def memory(self) -> int:
        total = 0
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                total += process.memory_info().rss
        return total

    def close(self) -> None:
        self._end()
        with contextlib.suppress(OSError):
            self._requests.close()

    def _keep(self, started: Future[subprocess.Popen[bytes]]) -> None:
        environment = {**os.environ, "PYTHONUTF8": "1"}
        if self.python or sys.flags.isolated:
            environment = {k: v for k, v in environment.items() if k not in ("PYTHONHOME", "PYTHONPATH")}
        if sys.flags.no_user_site and not self.python:
            environment["PYTHONNOUSERSITE"] = "1"  # the bundle must not load the packages of a user's own Python
        try:
            process = subprocess.Popen(
                [_executable(self.python), "-X", "faulthandler", str(Path(__file__).with_name("child.py"))],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=environment,
                cwd=self._folder.name,
                creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
            )
        except OSError as error:
            started.set_exception(error)
            return
        end_with_this_process(process.pid)
        started.set_result(process)
        assert process.stderr
        with process.stderr:
            for line in process.stderr:
                # The runtime logs in UTF-16 on Windows, among other libraries' single bytes.
                if text := line.removesuffix(END_OF_LOG).replace(b"\0", b""):
                    self._log.append(text.decode(errors="replace"))
                if line.endswith(END_OF_LOG):
                    self._logs_read.release()

    def _wait_for_log(self) -> None:
        """Replies and the log come through different pipes, and a failure is judged by its log."""
        while not self._logs_read.acquire(timeout=_WAKE_SECONDS):
            if self.cancel.is_set() or not self._keeper.is_alive():
                return

    def _read(self, replies: IO[bytes]) -> None:
        with replies:
            for line in replies:
                self._replies.put(line)
        self._replies.put(b"")

    def _lines(self, patience: float) -> Iterator[bytes]:
        """Until the child's last."""
        deadline = time.monotonic() + patience
        while True:
            if self.cancel.is_set():
                self._end()
                raise Cancelled
            if time.monotonic() >= deadline:
                self._end()
                raise WorkerDied(f"The worker process gave no answer in {patience:.0f} seconds.")
            was_alive = self.alive  # a process that it started may keep the pipe open after its death
            try:
                line = self._replies.get(timeout=_WAKE_SECONDS)
            except queue.Empty:
                if was_alive:
                    continue
                return
            if not line:
                return
            yield line

    def _send(self, kind: str, body: object) -> None:
        with contextlib.suppress(OSError):  # a dead child shows as the end of its replies
            self._requests.write(encode_message(kind, body))
            self._requests.flush()

    def _family(self) -> list[psutil.Process]:
        """The child and its own children: a virtual environment's python.exe is only a launcher."""
        with contextlib.suppress(psutil.Error):
            if self.alive:
                process = psutil.Process(self.pid)
                return [*process.children(recursive=True), process]
        return []

    def _end(self) -> None:
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                process.kill()
        self._process.wait()
        self._keeper.join(timeout=1)
        self._folder.cleanup()


def _executable(python: str | None) -> str:
    """A path is relative to this process's working folder, not the child's. A bare name is looked for on the PATH."""
    if python and os.path.dirname(python):
        return os.path.abspath(python)
    return python or sys.executable


def _explain_death(code: int) -> WorkerDied:
    if code == -getattr(signal, "SIGKILL", 9):
        return WorkerDied(
            "The worker process was killed.",
            "The system does that when memory runs out: close other programs, or use smaller dimensions.",
        )
    if code < 0:
        how = signal.strsignal(-code)
    elif code > 255:
        how = f"exit code {code:#x}"
    else:
        how = f"exit code {code}"
    return WorkerDied(f"The worker process crashed ({how}).", "Its log has the runtime's last output.", see_log=True)
