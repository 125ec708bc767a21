"""Keep the open models and all results for the next start. docs/formats.md describes the files.

Each has a file of its own, written whole or not at all. So a crash corrupts nothing, and two windows need no lock.
"""

import contextlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, Literal, TypeVar

import msgspec
from msgspec import Struct

from workbench.app.workspace.result import Result, key_of
from workbench.base.errors import WorkbenchError
from workbench.base.files import atomic_write
from workbench.base.settings import home

T = TypeVar("T")


class StoredModel(Struct, kw_only=True):
    format: Literal[1] = 1
    path: str
    opened: float
    """Seconds since 1970, which order the list."""
    request: dict[str, Any]
    parts: dict[str, dict[str, Any]] = {}


class History:
    """Writes happen in order on one thread, since a disk may take its time."""

    def __init__(self, failed: Callable[[WorkbenchError], object] = lambda _: None) -> None:
        self._models, self._results = home() / "history" / "models", home() / "history" / "results"
        self._writer = ThreadPoolExecutor(1, "history")
        self._failed = failed

    def models(self) -> list[StoredModel]:
        return sorted(_read_all(self._models, StoredModel), key=lambda model: model.opened)

    def results(self) -> list[Result]:
        results = sorted(_read_all(self._results, Result), key=lambda result: (result.moment, result.folder or ""))
        for result in results:
            result.drop_damaged_settings()
            result.look_for_folder()
        return results

    def keep_model(self, model: StoredModel) -> None:
        self._write(self._models / f"{key_of(model.path)}.json", model)

    def keep_result(self, result: Result) -> None:
        self._write(self._results / f"{result.key}.json", result)

    def forget_model(self, path: str) -> None:
        self._writer.submit((self._models / f"{key_of(path)}.json").unlink, missing_ok=True)

    def forget_result(self, result: Result) -> None:
        self._writer.submit((self._results / f"{result.key}.json").unlink, missing_ok=True)

    def flush(self) -> None:
        self._writer.submit(int).result()

    def _write(self, path: Path, record: Struct) -> None:
        def write() -> None:
            try:
                with atomic_write(path) as file:
                    file.write(data)
            except WorkbenchError as error:
                self._failed(error)

        with contextlib.suppress(UnicodeEncodeError):  # such a name cannot be compiled either
            data = msgspec.json.encode(record)
            self._writer.submit(write)


def _read_all(folder: Path, kind: type[T]) -> Iterator[T]:
    """A file that cannot be read, such as a later version's, is passed over and left alone."""
    for path in folder.glob("*.json"):
        with contextlib.suppress(OSError, ValueError, RecursionError, msgspec.DecodeError):
            yield msgspec.json.decode(path.read_text(encoding="utf-8-sig"), type=kind)
