"""pipeline.json: how an output's models are wired together."""

from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small, shown
from workbench.graph.model.description import TensorInfo
from workbench.worker.messages.decoding import Wiring

MANIFEST = "pipeline.json"
FORMAT = 1

Takes = Literal["text", "audio", "arrays"]


class Encoder(Struct, frozen=True):
    file: str
    input: TensorInfo
    mask: TensorInfo | None


class Manifest(Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    target: str
    device: str | None = None
    """For a provider that has several, the one that was chosen."""
    requires: dict[str, str] = {}
    """The least version of each part that loads the models."""
    takes: Takes
    context_length: int
    encoder: Encoder | None
    decoder: str
    wiring: Wiring


class _Versioned(Struct):
    format: int


def write_manifest(manifest: Manifest, folder: Path) -> None:
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    try:
        text = read_small(path).decode("utf-8-sig")
        version = msgspec.json.decode(text, type=_Versioned).format
        if version > FORMAT:
            raise WorkbenchError(f"{shown(path)} has format {version}, from a newer version.", "Update this app.")
        return msgspec.json.decode(text, type=Manifest)
    except (ValueError, RecursionError) as error:
        raise WorkbenchError(f"{shown(path)} is damaged: {error}.", "Compile the model again.") from error


def takes_audio(folder: Path) -> bool:
    """Whether it is a compiled pipeline that transcribes."""
    try:
        return read_manifest(folder).takes == "audio"
    except WorkbenchError:
        return False
