"""Temporary folders that may hold a user's samples, so that clearing must find those of a killed process."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from filelock import FileLock

from workbench.base.files import absolute, bytes_in

_PREFIX, _LOCK, _CONTENT = "workbench-", "lock", "scratch"


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    """It is made once its lock is held, and the system frees that if we are killed."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX, ignore_cleanup_errors=True) as name:
        root = absolute(name)
        with _lock_of(root):
            (root / _CONTENT).mkdir()
            yield root / _CONTENT


def clear_abandoned_temporaries() -> int:
    """Returns the bytes that were freed."""
    freed = 0
    for root in absolute(tempfile.gettempdir()).glob(f"{_PREFIX}*"):
        with contextlib.suppress(OSError):  # it is in use, or another user's
            if not root.is_symlink() and (root / _CONTENT).is_dir() and (root / _LOCK).is_file():
                with _lock_of(root).acquire(blocking=False):
                    size = bytes_in(root / _CONTENT)
                    shutil.rmtree(root / _CONTENT)
                freed += size
                shutil.rmtree(root)
    return freed


def _lock_of(root: Path) -> FileLock:
    return FileLock(root / _LOCK, thread_local=False)  # the window may leave a context on another thread
