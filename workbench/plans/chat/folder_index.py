"""The list of GenAI folders in a package for any PC. The loader reads it, and so does the app."""

import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small, shown
from workbench.targets.backend import Target
from workbench.targets.registry import TARGETS
from workbench.targets.status import own_chip

INDEX = "genai_folders.json"


class Listed(Struct, frozen=True, kw_only=True):
    folder: str
    """It is named after its target."""
    provider: str
    device: str
    module: str = ""
    library: str = ""
    """The plugin's Python module, and its file without prefix or suffix."""
    has_emulator: bool = False
    """Whether the provider loads an emulator on an x64 PC."""
    emulator_refusal: str = ""


class _Index(Struct):
    format: Literal[1]
    folders: list[Listed]


def write_index(package: Path, folders: list[Listed]) -> None:
    """Best first."""
    (package / INDEX).write_bytes(msgspec.json.format(msgspec.json.encode(_Index(1, folders))) + b"\n")


def holds_folders(path: Path) -> bool:
    return os.path.isfile(path / INDEX)


def folders_to_try(package: Path) -> list[Path]:
    """In the loader's order: this machine's chip, the other NPUs, an emulator, and the CPU.

    The index only names folders here. Their providers are the app's own.
    """
    try:
        listed = msgspec.json.decode(read_small(package / INDEX).decode("utf-8-sig"), type=_Index).folders
    except (ValueError, msgspec.DecodeError) as error:
        raise WorkbenchError(
            f"{shown(package / INDEX)} is damaged: {error}.", "Copy the whole package again."
        ) from error
    present = [TARGETS[each.folder] for each in listed if each.folder in TARGETS and (package / each.folder).is_dir()]
    if not present:
        raise WorkbenchError(f"{shown(package)} has lost all its folders.", "Copy the whole package again.")
    own = [each for each in present if each == own_chip(each.backend)]
    oldest: dict[str, Target] = {each.provider: each for each in present if each.backend.emulator}
    others = [each for each in present if each.is_npu and not each.backend.emulator]
    ordered = [*own, *others, *oldest.values(), *(each for each in present if not each.is_npu)]
    return [package / name for name in dict.fromkeys(each.id for each in ordered)]
