"""Build an output in a hidden folder, so that it appears whole or not at all. The user's files are kept."""

import contextlib
import filecmp
import itertools
import os
import secrets
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from workbench.base.errors import WorkbenchError, file_error
from workbench.base.files import move, remove_tree, require_allowed_names, shown
from workbench.jobs.own_output import is_real_folder, own_files, record_in

_PREFIX = ".staging-"
_PUBLISH_ATTEMPTS = 5


class Staging:
    """A hidden folder beside the destination. A lock marks it as in use, and the system frees that if we are killed."""

    def __init__(self, parent: Path) -> None:
        self.root = parent / f"{_PREFIX}{secrets.token_hex(4)}"
        self._lock = _lock_of(self.root)
        self.output = self.root / "output"
        self.scratch = self.root / "scratch"

    def __enter__(self) -> Self:
        require_allowed_names(self.root)
        try:
            self.root.parent.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            self.output.mkdir(parents=True)
            self.scratch.mkdir()
        except OSError as error:
            self.__exit__()
            raise file_error(error, f"write to {shown(self.root.parent)}") from error
        return self

    def __exit__(self, *_: object) -> None:
        _remove(self.root, self._lock)

    def bytes_written(self) -> int:
        total = 0
        with contextlib.suppress(OSError):  # it is being renamed or removed
            for path in self.output.rglob("*"):
                if path.is_file():
                    total += path.stat().st_size
        return total

    def publish(self, destination: Path, *, overwrite: bool) -> None:
        """An earlier output is moved aside. Leaving the staging folder then carries the user's files over from it."""
        # Another instance may publish between the two renames, so look again.
        for attempt in range(_PUBLISH_ATTEMPTS):
            try:
                if os.path.lexists(destination):
                    require_replaceable(destination, overwrite=overwrite)
                    replaced = self.root / f"replaced-{attempt}"
                    replaced.mkdir()
                    move(destination, replaced / destination.name)
                move(self.output, destination)
                return
            except OSError as error:
                failure = error
        raise file_error(failure, f"replace {shown(destination)}") from failure


def require_replaceable(destination: Path, *, overwrite: bool, detail: str = "") -> None:
    """For a destination that exists. `detail` completes "It exists already"."""
    if not (is_real_folder(destination) and (record_in(destination) or not any(destination.iterdir()))):
        raise NotOurs(destination)
    if not overwrite:
        raise WorkbenchError(
            f"{shown(destination)} exists already{detail}.", "Add --overwrite to replace it, or choose another --name."
        )


class NotOurs(WorkbenchError):
    def __init__(self, destination: Path) -> None:
        super().__init__(
            f"{shown(destination)} is not an output of this app, so replacing it would delete what is yours.",
            "Choose another name or output folder, or move it away.",
        )


def clear_abandoned(parent: Path) -> None:
    """Remove what killed jobs left in this folder. A job's lock file is there from before its folder until after."""
    with contextlib.suppress(OSError):
        for lock_file in list(parent.glob(f"{_PREFIX}{'[0-9a-f]' * 8}.lock")):
            root = lock_file.with_suffix("")
            lock = _lock_of(root)
            with contextlib.suppress(Timeout, OSError):
                lock.acquire(blocking=False)
                _remove(root, lock)


def name_beside(path: Path) -> Path:
    """Where a user's file goes when the new output needs its name."""
    marks = itertools.chain(["yours"], (f"yours-{number}" for number in itertools.count(2)))
    names = (path.with_stem(f"{path.stem}.{mark}") for mark in marks)
    return next(name for name in names if not os.path.lexists(name))


def _lock_of(root: Path) -> FileLock:
    return FileLock(f"{root}.lock")


def _remove(root: Path, lock: FileLock) -> None:
    """After a kill, the next job resumes this where it stopped."""
    with contextlib.suppress(OSError):
        for folder in (root / "scratch", root / "output"):
            if is_real_folder(folder):
                with contextlib.suppress(OSError):
                    remove_tree(folder)
        for replaced in sorted(root.glob("replaced-*")):
            for earlier in list(replaced.iterdir()):
                _retire(earlier, root.parent / earlier.name)
            replaced.rmdir()
        root.rmdir()
    lock.release()
    with contextlib.suppress(OSError):
        if os.path.lexists(root):
            Path(lock.lock_file).touch()
        else:
            os.unlink(lock.lock_file)


def _retire(earlier: Path, destination: Path) -> None:
    if not os.path.lexists(destination):  # its replacement never arrived
        move(earlier, destination)
        return
    ours = own_files(earlier)
    _carry_over(earlier, destination, {*ours, *(folder for path in ours for folder in path.parents)})
    for path in ours:
        path.unlink()
    for folder, _, _ in os.walk(earlier, topdown=False):
        os.rmdir(folder)


def _carry_over(earlier: Path, destination: Path, ours: set[Path]) -> None:
    """`ours` are the earlier job's files, and the folders that hold them."""
    for path in list(earlier.iterdir()):
        place = destination / path.name
        if is_real_folder(path) and (path in ours or is_real_folder(place)):
            is_free = is_real_folder(place) or not os.path.lexists(place)
            _carry_over(path, place if is_free else name_beside(place), ours)
        elif path not in ours:
            is_free = not os.path.lexists(place) or is_same_content(path, place)
            destination.mkdir(parents=True, exist_ok=True)
            move(path, place if is_free else name_beside(place))


def is_same_content(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)
