"""What the app remembers between runs, and where. docs/formats.md describes the files."""

import contextlib
import os
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import platformdirs
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import atomic_write, read_small
from workbench.base.input_log import logging_inputs

MOST_CACHE_GIB = 10_000
_RECENT_FILES = 10


def home() -> Path:
    folder = os.environ.get("WORKBENCH_HOME") or platformdirs.user_data_dir("NPU Workbench", appauthor=False)
    return Path(folder).absolute()


def settings_file() -> Path:
    return home() / "settings.json"


class Settings(Struct, kw_only=True):
    format: Literal[1] = 1
    recent: list[str] = []
    target: str | None = None
    """None until the user picks one, so that the machine's own NPU can become the default."""
    job: dict[str, Any] = {}
    """The output folder and advanced options last used in the window, with a recipe's keys."""
    pythons: dict[str, str] = {}
    """By target: a vendor's own Python."""
    provider_libraries: dict[str, str] = {}
    """By target: a plugin library."""
    geometry: str = ""
    cache_gib: Annotated[float, msgspec.Meta(ge=0, le=MOST_CACHE_GIB)] = 8
    """The most that the cache may hold. With 0, nothing is kept."""

    def remember(self, path: str) -> None:
        self.recent = [path, *(other for other in self.recent if other != path)][:_RECENT_FILES]


def load_settings(*, set_aside: bool = True) -> tuple[Settings, str]:
    """The settings, and a notice if the file could not be read. Whoever may save next must set such a file aside."""
    path = settings_file()
    if not path.exists():
        return Settings(), ""
    try:
        with logging_inputs():  # the file is no input of a job that happens to be running
            return msgspec.json.decode(read_small(path).decode("utf-8-sig"), type=Settings), ""
    except (WorkbenchError, ValueError, RecursionError, msgspec.DecodeError) as error:
        if not set_aside:
            return Settings(), ""
        kept = path.with_suffix(".unreadable.json")
        with contextlib.suppress(OSError):
            path.replace(kept)
        return Settings(), f"The settings could not be read ({error}), so defaults apply. The file is kept as {kept}."


def save_settings(settings: Settings) -> None:
    with atomic_write(settings_file()) as file:
        file.write(msgspec.json.format(msgspec.json.encode(settings)))
