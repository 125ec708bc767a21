"""Keep Python's garbage collector from stalling the window.

A full collection holds the GIL while it visits every object, and a job's graphs are hundreds of thousands of them.
So young objects are collected a few at a time, and the survivors are frozen: no collection visits them again.
Cycles that die later wait for a sweep, when nobody is waiting for the window or memory matters more than a stall.
"""

import gc
from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication

_COLLECT_MS, _SWEEP_MS = 50, 1000
_QUIET_SWEEPS = 60
"""A sweep can take seconds, and the end of a job is just when its user comes back."""
_YOUNG_OBJECTS = 10_000
_OBJECTS_WHILE_BLOCKED = 100_000
"""Python collects by itself only if the timer has not got its turn."""
_LEAST_GROWTH, _MOST_GROWTH = 128 * 2**20, 2**30


class Collector(QObject):
    """It governs the whole process until `stop`."""

    def __init__(self, is_busy: Callable[[], bool], parent: QObject) -> None:
        super().__init__(parent)
        self._is_busy = is_busy
        self._has_frozen, self._quiet = False, 0
        self._lowest_memory: int | None = None
        self._usual_threshold = gc.get_threshold()
        gc.set_threshold(_OBJECTS_WHILE_BLOCKED)
        for interval, act in ((_COLLECT_MS, self.collect), (_SWEEP_MS, self.sweep_if_due)):
            timer = QTimer(self, interval=interval)
            timer.timeout.connect(act)
            timer.start()

    def stop(self) -> None:
        for timer in self.findChildren(QTimer):
            timer.stop()
        gc.set_threshold(*self._usual_threshold)
        gc.unfreeze()

    def collect(self) -> None:
        young, rounds, _ = gc.get_count()
        if young < _YOUNG_OBJECTS:
            return
        if not rounds:
            gc.collect(0)
            return
        gc.collect(1)
        gc.freeze()
        self._has_frozen = True

    def sweep_if_due(self) -> None:
        if not self._has_frozen:
            return
        memory, free = _memory()
        self._lowest_memory = min(self._lowest_memory or memory, memory)
        has_grown = memory - self._lowest_memory > max(min(_MOST_GROWTH, free // 4), _LEAST_GROWTH)
        is_in_front = QGuiApplication.applicationState() == Qt.ApplicationState.ApplicationActive
        self._quiet = 0 if is_in_front or self._is_busy() else self._quiet + 1
        if has_grown or self._quiet >= _QUIET_SWEEPS:
            gc.unfreeze()
            gc.collect()
            gc.freeze()
            self._has_frozen, self._quiet, self._lowest_memory = False, 0, _memory()[0]


def _memory() -> tuple[int, int]:
    """The bytes of this process, without mapped files such as weights, and those that are free."""
    import psutil  # late, so that the window shows sooner

    info = psutil.Process().memory_info()
    return getattr(info, "private", info.rss - getattr(info, "shared", 0)), psutil.virtual_memory().available
