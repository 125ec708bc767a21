"""Keep Python's garbage collector from stalling the window.

A full collection holds the GIL while it visits every object, and a job's graphs are hundreds of thousands of them.
So what survives the young collections is frozen, and none visits it again. Cycles that die later wait for a sweep.
"""

import gc
from collections.abc import Callable

from PySide6.QtCore import QObject, Qt, QTimer
from PySide6.QtGui import QGuiApplication

_THRESHOLDS = (10_000, 2)
"""A collection then visits 40,000 objects at most."""
_CHECK_MS = 1000
_MOST_GROWTH = 2**30
_LEAST_GROWTH = 128 * 2**20

_has_frozen = False


def freeze_survivors() -> None:
    """For the whole process. It needs a `Sweeper`."""
    gc.set_threshold(*_THRESHOLDS)
    if _after_collection not in gc.callbacks:
        gc.callbacks.append(_after_collection)


def _after_collection(phase: str, info: dict[str, int]) -> None:
    global _has_frozen
    if phase == "stop" and info["generation"] > 0:
        gc.freeze()
        _has_frozen = True


class Sweeper(QObject):
    """Collects everything when nobody is waiting for the window, or when memory matters more than a stall."""

    def __init__(self, is_busy: Callable[[], bool], parent: QObject) -> None:
        super().__init__(parent)
        self._is_busy = is_busy
        self._lowest = _own_memory()
        timer = QTimer(self, interval=_CHECK_MS)
        timer.timeout.connect(self.check)
        timer.start()

    def check(self) -> None:
        global _has_frozen
        if not _has_frozen:
            return
        import psutil  # late, since the window shows sooner without it

        memory = _own_memory()
        self._lowest = min(self._lowest, memory)
        allowed = max(min(_MOST_GROWTH, psutil.virtual_memory().available // 4), _LEAST_GROWTH)
        is_unwatched = QGuiApplication.applicationState() != Qt.ApplicationState.ApplicationActive
        if memory - self._lowest > allowed or (is_unwatched and not self._is_busy()):
            gc.unfreeze()
            gc.collect()
            _has_frozen, self._lowest = False, _own_memory()


def _own_memory() -> int:
    """Without mapped files, such as weights."""
    import psutil

    info = psutil.Process().memory_info()
    return int(getattr(info, "private", info.rss - getattr(info, "shared", 0)))
