"""What the app remembers between runs. docs/formats.md describes the file."""

import contextlib
from typing import Literal

import msgspec
from msgspec import Struct

from workbench.compile.request import Request
from workbench.errors import WorkbenchError
from workbench.files import atomic_write, read_small
from workbench.home import settings_file

_RECENT_FILES = 10


class Settings(Struct, kw_only=True):
    format: Literal[1] = 1
    recent: list[str] = []
    target: str | None = None
    """None until the user picks one, so that the machine's own NPU can become the default."""
    job: Request = Request()
    """The output folder and advanced options last used in the window."""
    pythons: dict[str, str] = {}
    """By target: a vendor's own Python."""
    provider_libraries: dict[str, str] = {}
    """By target: a plugin library."""
    geometry: str = ""

    def remember(self, path: str) -> None:
        self.recent = [path, *(other for other in self.recent if other != path)][:_RECENT_FILES]


def load_settings() -> tuple[Settings, str]:
    """The settings, and a notice if a file that could not be read was set aside."""
    path = settings_file()
    if not path.exists():
        return Settings(), ""
    try:
        return msgspec.json.decode(read_small(path).decode("utf-8-sig"), type=Settings), ""
    except (WorkbenchError, ValueError, RecursionError, msgspec.DecodeError) as error:
        kept = path.with_suffix(".unreadable.json")
        with contextlib.suppress(OSError):
            path.replace(kept)
        return Settings(), f"The settings could not be read ({error}), so defaults apply. The file is kept as {kept}."


def save_settings(settings: Settings) -> None:
    with atomic_write(settings_file()) as file:
        file.write(msgspec.json.format(msgspec.json.encode(settings)))
