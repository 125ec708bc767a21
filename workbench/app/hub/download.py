"""Download files so that a later attempt continues where this one stopped.

`hf_hub_download` discards a partial file, so this streams through the library's own session instead.
"""

import contextlib
import hashlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

import httpx2
from huggingface_hub import constants, get_session, hf_hub_url, hf_raise_for_status
from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

from workbench.app.hub.background import in_background, raise_if_set
from workbench.app.hub.failures import explaining_failures
from workbench.app.hub.repository import RemoteFile, Repository
from workbench.base.errors import WorkbenchError

_ATTEMPTS = 3
_CHUNK_BYTES = 2**18
_PARTIAL_CONTENT = 206


def bytes_present(path: Path) -> int:
    return path.stat().st_size if path.exists() else 0


def download(
    repository: Repository, file: RemoteFile, path: Path, tell: Callable[[int], object], cancel: threading.Event
) -> None:
    """`tell` gets the number of bytes that are there."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if file.size is None or bytes_present(path) > file.size:
        path.unlink(missing_ok=True)
    path.touch()
    url = hf_hub_url(repository.id, file.path, revision=repository.revision)
    failures = 0
    with explaining_failures(repository.id):
        while bytes_present(path) != file.size:
            start = bytes_present(path)
            try:
                _append(url, path, tell, cancel)
                break
            except httpx2.TransportError:
                failures = 1 if bytes_present(path) > start else failures + 1
                if failures == _ATTEMPTS:
                    raise
    if file.size not in (None, bytes_present(path)) or (file.sha256 and file.sha256 != _sha256(path, cancel)):
        path.unlink()
        raise WorkbenchError(f"{file.path} arrived damaged.", "Try again; it is then downloaded anew.")


def _append(url: str, path: Path, tell: Callable[[int], object], cancel: threading.Event) -> None:
    chunks = in_background([_receive(url, bytes_present(path))], cancel)
    with contextlib.closing(chunks), path.open("ab", _CHUNK_BYTES) as file:
        for chunk in chunks:
            if chunk is None:
                file.seek(0)
                file.truncate()
            else:
                file.write(chunk)
                tell(file.tell())


def _receive(url: str, start: int) -> Iterator[bytes | None]:
    """None comes first if the server sends the file from its beginning."""
    # A range counts the bytes of the compressed form, if there is one.
    headers = build_hf_headers() | {"Accept-Encoding": "identity"}
    if start:
        headers["Range"] = f"bytes={start}-"
    with get_session().stream("GET", url, headers=headers, timeout=constants.HF_HUB_DOWNLOAD_TIMEOUT) as response:
        hf_raise_for_status(response)
        if response.status_code != _PARTIAL_CONTENT:
            yield None
        yield from response.iter_bytes()


def _sha256(path: Path, cancel: threading.Event) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        for chunk in iter(lambda: file.read(_CHUNK_BYTES), b""):
            raise_if_set(cancel)
            digest.update(chunk)
    return digest.hexdigest()
