"""The Python and the plugin library that the user chose for a target."""

import msgspec
from msgspec import Struct

from workbench.errors import WorkbenchError
from workbench.files import read_small
from workbench.home import settings_file


class Setup(Struct, frozen=True):
    """With neither, the provider is looked for in this Python."""

    python: str | None = None
    library: str | None = None


class _Choices(Struct):
    """The part of the settings that concerns targets."""

    pythons: dict[str, str] = {}
    provider_libraries: dict[str, str] = {}


def remembered(target_id: str) -> Setup:
    try:
        choices = msgspec.json.decode(read_small(settings_file()).decode("utf-8-sig"), type=_Choices)
    except (WorkbenchError, ValueError, RecursionError, msgspec.DecodeError):
        return Setup()  # whoever next loads the settings whole sets a damaged file aside, and says so
    return Setup(choices.pythons.get(target_id) or None, choices.provider_libraries.get(target_id) or None)
