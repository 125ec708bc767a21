"""Build an output out of sight, so that it appears whole or not at all."""

import contextlib
import os
import secrets
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from workbench.errors import WorkbenchError, file_error
from workbench.files import move, remove_tree, require_allowed_names, shown

_PREFIX = ".staging-"
_PUBLISH_ATTEMPTS = 5


class OutputExists(WorkbenchError):
    def __init__(self, destination: Path, *, up_to_date: bool = False) -> None:
        super().__init__(
            f"{shown(destination)} exists already{', and is up to date' * up_to_date}.",
            "Add --overwrite to replace it, or choose another --name.",
        )


class Staging:
    """A hidden folder beside the destination. A lock marks it as in use, and the system frees that if we are killed."""

    def __init__(self, parent: Path) -> None:
        self._root = parent / f"{_PREFIX}{secrets.token_hex(4)}"
        self._lock = _lock_of(self._root)
        self.output = self._root / "output"
        self.scratch = self._root / "scratch"

    def __enter__(self) -> Self:
        require_allowed_names(self._root)
        try:
            self._root.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self.output.mkdir(parents=True)
            self.scratch.mkdir()
        except OSError as error:
            self.__exit__()
            raise file_error(error, f"write to {shown(self._root.parent)}") from error
        return self

    def __exit__(self, *_: object) -> None:
        _remove(self._root, self._lock)

    def bytes_written(self) -> int:
        total = 0
        for path in self.output.rglob("*"):
            with contextlib.suppress(OSError):
                total += path.stat().st_size if path.is_file() else 0
        return total

    def publish(self, destination: Path, *, overwrite: bool) -> None:
        # Another instance may publish between the two renames, so look again.
        for attempt in range(_PUBLISH_ATTEMPTS):
            try:
                if os.path.lexists(destination):
                    if not overwrite:
                        raise OutputExists(destination)
                    replaced = self._root / f"replaced-{attempt}"
                    replaced.mkdir()
                    move(destination, replaced / destination.name)
                move(self.output, destination)
                return
            except OSError as error:
                failure = error
        raise file_error(failure, f"replace {shown(destination)}") from failure


def clear_abandoned(parent: Path) -> None:
    """Remove what killed jobs left in this folder."""
    with contextlib.suppress(OSError):
        for root in [path for path in parent.glob(f"{_PREFIX}{'[0-9a-f]' * 8}") if path.is_dir()]:
            lock = _lock_of(root)
            with contextlib.suppress(Timeout):
                lock.acquire(blocking=False)
                _remove(root, lock)


def _lock_of(root: Path) -> FileLock:
    return FileLock(f"{root}.lock")


def _remove(root: Path, lock: FileLock) -> None:
    with contextlib.suppress(OSError):
        # An earlier output that was moved aside, and whose replacement never arrived, goes back.
        for earlier in root.glob("replaced-*/*"):
            if not os.path.lexists(root.parent / earlier.name):
                earlier.rename(root.parent / earlier.name)
        remove_tree(root)
    lock.release()
    with contextlib.suppress(OSError):
        os.unlink(lock.lock_file)
