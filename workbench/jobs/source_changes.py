"""Record the files that an output was made from, and tell later whether their content is still the same."""

import contextlib
import functools
import hashlib
import os
from collections.abc import Iterable
from pathlib import Path

import msgspec

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, atomic_write, shown
from workbench.base.input_log import stamp
from workbench.base.settings import home
from workbench.records.report.report import Provenance, Report, SourceFile

_KEPT_FROM_BYTES = 2**20
"""A smaller file is hashed about as quickly as its kept digest is read."""

_FileState = tuple[int, int, int, int]
"""Size, modification time, change time and inode. The last two reveal a copy that preserves the first two."""


def record_sources(source: str, read: Provenance) -> list[SourceFile]:
    """The files that a job has read, with their digests."""
    recorded = []
    for name, then in read.files.items():
        path = absolute(name)
        # Beside a single model it only proposes sizes and labels, and it may be an app's own.
        is_neighbour = path.name.lower() == "config.json" and not os.path.isdir(absolute(source))
        if then and os.path.isfile(path) and not is_neighbour:
            digest = _digest(path)
            # A file that was replaced after the job copied it must never match.
            recorded.append(SourceFile(name, then[0], digest if stamp(path) == then else ""))
    return recorded


def sources_of(report: Report) -> list[SourceFile]:
    """A report without digests still has the sizes of all that its job read, the samples included."""
    if report.sources or not report.provenance:
        return report.sources
    request = report.request or {}
    samples = [Path(request[key]) for key in ("samples", "inputs") if isinstance(request.get(key), str)]
    return [
        SourceFile(name, then[0], None)
        for name, then in report.provenance.files.items()
        if then and (name == report.source or not any(map(Path(name).is_relative_to, samples)))
    ]


def changed_files(source: str, files: Iterable[SourceFile]) -> list[str]:
    """A source that is gone or cannot be read has not changed: the output may be on another machine."""
    if not (source and os.path.exists(absolute(source))):
        return []
    folder = absolute(source) if os.path.isdir(absolute(source)) else absolute(source).parent
    return [file.path for file in files if _has_changed(file, folder)]


def with_source_changes(report: Report) -> Report:
    """The report as it holds now."""
    return msgspec.structs.replace(report, changed_sources=changed_files(report.source, sources_of(report)))


def _has_changed(file: SourceFile, folder: Path) -> bool:
    path = absolute(file.path)
    try:
        if path.stat().st_size != file.bytes:
            return True
        return file.sha256 is not None and _digest(path) != file.sha256
    except FileNotFoundError:
        return path.is_relative_to(folder)  # a joined model from elsewhere may just have been moved
    except (OSError, ValueError):
        return False


def _digest(path: Path) -> str:
    status = path.stat()
    return _digest_in_state(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))


@functools.lru_cache(maxsize=4096)
def _digest_in_state(path: Path, state: _FileState) -> str:
    """Large weights are read once for each state, since their digest is kept in the app's folder."""
    if state[0] < _KEPT_FROM_BYTES:
        return _sha256(path)
    kept = home() / "digests" / f"{hashlib.sha256(os.fsencode(shown(path))).hexdigest()[:24]}.json"
    with contextlib.suppress(OSError, msgspec.DecodeError):
        then, digest = msgspec.json.decode(kept.read_bytes(), type=tuple[str, str])
        if then == str(state):
            return digest
    digest = _sha256(path)
    with contextlib.suppress(WorkbenchError), atomic_write(kept) as file:
        file.write(msgspec.json.encode((str(state), digest)))
    return digest


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
