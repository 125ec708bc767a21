"""Do each piece of work once: look it up in the cache by its key, or do it and keep what it gives."""

import copy
import platform
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, TypeVar

import msgspec
from msgspec import Struct

from workbench import __version__
from workbench.base.cache import Cache
from workbench.base.keys import FileKeys, Key, key_of
from workbench.targets.shortfall import bundled_versions

T = TypeVar("T")

_ALWAYS_KEPT_BYTES = 2**20
_BYTES_FOR_A_SECOND = 128 * 2**20
"""Work that gives more than this is about as quick to do again as to keep and read back."""


class _Entry(Struct, Generic[T]):
    result: T
    seconds: float


@dataclass
class Savings:
    """What the cache has spared a job and all its branches, for the time left."""

    pieces: int = 0
    seconds: float = 0.0
    """What the pieces from earlier jobs once took."""
    is_working: bool = False
    """Whether a piece was begun afresh since the last of those."""
    seen: set[str] = field(default_factory=set)


class Reuse:
    """It is off until `turn_on`. Each thread needs a `branch` of its own."""

    def __init__(self, check_cancelled: Callable[[], object]) -> None:
        self._check_cancelled = check_cancelled
        self._cache: Cache | None = None
        self._programs = key_of()
        self._files = FileKeys()
        self._seconds, self._lap_start = 0.0, time.monotonic()
        self.savings = Savings()
        self.restored = 0
        """How many pieces of work came from the cache."""

    @property
    def is_on(self) -> bool:
        return self._cache is not None

    def turn_on(self, *, refresh: bool = False) -> None:
        cache = Cache(refresh=refresh)
        if not cache.is_off:
            # Another processor rounds differently, and a home folder can be on a share.
            self._cache, self._programs = cache, key_of(__version__, bundled_versions(), ascii(platform.node()))

    def trim(self) -> None:
        if self._cache:
            self._cache.trim()

    def branch(self, check_cancelled: Callable[[], object]) -> "Reuse":
        branch = copy.copy(self)
        branch._check_cancelled, branch.restored = check_cancelled, 0
        return branch

    def file_key(self, path: Path, offset: int = 0, size: int | None = None) -> Key:
        """Raises OSError."""
        return self._files.of(path, self._check_cancelled, offset, size)

    def once(
        self,
        key: Key | None,
        kind: type[T],
        work: Callable[[], T],
        folder: Path | None = None,
        *,
        is_failure: Callable[[T], object] | None = None,
    ) -> T:
        """The files that `work` adds to the folder belong to its result. Without a key, it is always done.

        A failure is never kept, since its cause may pass. `is_failure` tells one that `work` does not raise.
        """
        if key and (found := self.find(key, kind, folder)):
            return found[0]
        self.savings.is_working = True
        before, started = set(_files_in(folder)), time.monotonic()
        try:
            result = work()
        finally:
            lap = self._end_lap()
        if key and self._cache and not (is_failure and is_failure(result)):
            files = [path for path in _files_in(folder) if path not in before]
            worth = _ALWAYS_KEPT_BYTES + (time.monotonic() - started) * _BYTES_FOR_A_SECOND
            if sum(path.stat().st_size for path in files) <= worth:
                self._keep(key, _Entry(result, lap), folder, files)
        return result

    def find(self, key: Key, kind: type[T], folder: Path | None = None) -> tuple[T] | None:
        """The kept result, alone in a tuple. Its files are written into the folder."""
        self._check_cancelled()
        record = self._cache and self._cache.restore(self._name(key), folder, self._check_cancelled)
        if not record:
            return None
        entry = msgspec.msgpack.decode(record, type=_Entry[kind])  # type: ignore[valid-type]
        self._end_lap(entry.seconds)
        self.restored += 1
        self.savings.pieces += 1
        if key.digest not in self.savings.seen:
            self.savings.seen.add(key.digest)
            self.savings.seconds += entry.seconds
            self.savings.is_working = False
        return (entry.result,)

    def keep(self, key: Key, result: object, folder: Path | None = None) -> None:
        """For work that is not one call. The folder holds nothing else."""
        self._keep(key, _Entry(result, self._end_lap()), folder, _files_in(folder))

    def stopwatch(self) -> Callable[[], float]:
        """Gives the seconds from now until the end of the last piece of work.

        Work from the cache counts as long as it once took, so a time limit ends a repeated job at the same place.
        """
        self._lap_start, start = time.monotonic(), self._seconds
        return lambda: self._seconds - start

    def discount(self, seconds: float) -> None:
        """Take time that a fresh job would have spent elsewhere out of the running lap."""
        self._lap_start += seconds

    def _end_lap(self, seconds: float | None = None) -> float:
        now = time.monotonic()
        lap = now - self._lap_start if seconds is None else seconds
        self._seconds, self._lap_start = self._seconds + lap, now
        return lap

    def _keep(self, key: Key, entry: object, folder: Path | None, files: Iterable[Path]) -> None:
        self.savings.seen.add(key.digest)
        if self._cache and key.is_current:
            named = {path.relative_to(folder).as_posix(): path for path in files} if folder else {}
            self._cache.keep(self._name(key), msgspec.msgpack.encode(entry), named, self._check_cancelled)

    def _name(self, key: Key) -> str:
        return key_of(self._programs, key.digest).digest[:40]


def _files_in(folder: Path | None) -> list[Path]:
    return sorted(path for path in folder.rglob("*") if path.is_file()) if folder else []
