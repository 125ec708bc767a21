"""Decide where each initializer of the compiled model goes."""

import os
from collections.abc import Callable
from pathlib import PureWindowsPath

from msgspec import Struct

from workbench.base.errors import UsageError
from workbench.base.files import StrPath, portable_name
from workbench.records.request.compiler import CompilerOptions

_DEFAULT_THRESHOLD = 1024
_AUTO_EMBEDS_UP_TO = 64 * 2**20


class Location(Struct, frozen=True):
    """A place in one of the source's data files."""

    file: str
    offset: int


class Initializer(Struct, frozen=True):
    """`location` is None if the source holds it inline, or if the optimiser made it."""

    name: str
    dtype: str
    shape: tuple[int, ...]
    bytes: int
    location: Location | None


PlaceInitializer = Callable[[Initializer], StrPath | Location | None]
"""Returns None to embed it, a data file's name to write it there, or its own `location` to keep that."""


def data_file_of(model_file: str) -> str:
    return f"{model_file}.data"


def weights_policy(options: CompilerOptions, data_file: str, model_bytes: int) -> PlaceInitializer:
    threshold = options.weights_threshold
    is_small = threshold is None and model_bytes <= _AUTO_EMBEDS_UP_TO
    embed_all = options.weights == "embedded" or (options.weights == "auto" and is_small)

    def place(initializer: Initializer) -> str | Location | None:
        if options.weights == "reuse" and initializer.location:
            return initializer.location
        if embed_all or initializer.bytes < (_DEFAULT_THRESHOLD if threshold is None else threshold):
            return None
        return data_file

    return place


def checked_data_file(name: object) -> str:
    """A caller's choice of data file, as a path that the runtime will load."""
    path = PureWindowsPath(name) if isinstance(name, str | os.PathLike) else None
    if not (path and path.parts) or path.anchor or any(portable_name(part) != part for part in path.parts):
        raise UsageError(
            f"An initializer cannot be placed in {name!r}.",
            "Return None, the initializer's own location, or a file name inside the output folder.",
        )
    return path.as_posix()
