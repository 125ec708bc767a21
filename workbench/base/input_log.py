"""Record each file that a piece of work reads, at the place where it is opened."""

import contextlib
import contextvars
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

Stamp = tuple[int, int] | None
"""A file's size and modification time, or None if it is absent."""


@dataclass
class InputLog:
    stamps: dict[Path, Stamp] = field(default_factory=dict)
    """As each file was when it was first read."""
    computed_from: set[Path] = field(default_factory=set)
    """Those that were not merely copied. If one changes meanwhile, the result may be a mix of both versions."""


_CURRENT: contextvars.ContextVar[InputLog | None] = contextvars.ContextVar("input_log", default=None)


@contextlib.contextmanager
def logging_inputs() -> Iterator[InputLog]:
    """Covers this thread, and the work that it gives to `Context.compute`."""
    log = InputLog()
    token = _CURRENT.set(log)
    try:
        yield log
    finally:
        _CURRENT.reset(token)


def log_input(path: Path, *, copied: bool = False) -> None:
    """Call it just before reading a user's file, and for one whose absence matters."""
    if log := _CURRENT.get():
        if path not in log.stamps:
            log.stamps[path] = stamp(path)
        if not copied:
            log.computed_from.add(path)


def stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns
