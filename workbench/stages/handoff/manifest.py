"""manifest.json: ONNX Runtime's index of a model package. docs/formats.md says what the loaders read besides."""

import os
import zlib
from collections.abc import Mapping
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Literal, TypeVar

import msgspec
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small, shown
from workbench.records.report.report import Compiled

MANIFEST = "manifest.json"
PORTABLE_FOLDER = "portable"

_CHUNK_BYTES = 2**20

T = TypeVar("T")


class ForRuntime(Struct, frozen=True, omit_defaults=True):
    model_file: str
    provider_options: dict[str, str] = {}
    session_options: dict[str, str] = {}


class Executors(Struct, frozen=True):
    ort: ForRuntime


class ForLoader(Struct, frozen=True):
    target: str = ""
    compiled: Compiled = "ahead"
    device: str = "CPU"
    """The type of device, or OpenVINO's name for one of several, as in GPU.1."""
    emulator: Literal["never", "may", "only"] = "never"
    """Whether it runs in the provider's emulator, on a PC that lacks the device."""
    emulator_options: dict[str, str] = {}
    """Provider options to add there."""
    optimize: str = "basic"
    """The level at which to compile it."""
    sha256: str = ""
    """Of a model that is compiled on the device, with its weights. It is part of the cache's key."""
    emulator_refusal: str = ""
    """Why the provider's emulator cannot load it, if it cannot."""
    needs: dict[str, str] = {}
    """The least version of each part that loads a build, by the part's title."""
    files: dict[str, str] = {}
    """The checksum of the model and of each file that it names, by its path in the variant's folder."""


class PackageVariant(Struct, frozen=True, kw_only=True, omit_defaults=True):
    variant_directory: str = ""
    ep: str = ""
    device: str = ""
    """Keeps the runtime from asking an emulator about a build, which crashes ONNX Runtime 1.32."""
    compatibility_string: str = ""
    executor_info: Executors
    additional_metadata: ForLoader = ForLoader()

    def path(self, name: str) -> str:
        """Of its model, relative to the package. `name` is the variant's."""
        folder = self.variant_directory or name
        return "/".join(part for part in (folder, self.executor_info.ort.model_file) if part != ".")

    def checksums(self, name: str) -> dict[str, str]:
        """Of each file that it needs, by its path in the package."""
        folder = PurePosixPath(self.variant_directory or name)
        return {str(folder / file): value for file, value in self.additional_metadata.files.items()}


class Component(Struct, frozen=True):
    variants: dict[str, PackageVariant]
    """The one to prefer first."""


class Plugin(Struct, frozen=True):
    module: str = ""
    """The Python package that holds it."""
    library: str = ""
    """Its file's name, without prefix or suffix."""
    device_option: str = ""
    """The option that chooses the device, for a provider that is built into the runtime."""


class Metadata(Struct, frozen=True):
    format: int = 1
    plugins: dict[str, Plugin] = {}
    """By provider."""


class Manifest(Struct, frozen=True, kw_only=True):
    schema_version: str | int
    components: dict[str, Component]
    additional_metadata: Metadata = Metadata()

    def all_variants(self) -> list[tuple[str, PackageVariant]]:
        """Of every component, each with its name."""
        return [pair for component in self.components.values() for pair in component.variants.items()]


def write_manifest(folder: Path, components: Mapping[str, Component], plugins: Mapping[str, Plugin]) -> None:
    manifest = Manifest(
        schema_version="1.0", components=dict(components), additional_metadata=Metadata(1, dict(plugins))
    )
    (folder / MANIFEST).write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")


def checksum(path: Path) -> str:
    """The size and the CRC-32, which the loaders can compute with no library."""
    size = crc = 0
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            size, crc = size + len(chunk), zlib.crc32(chunk, crc)
    return f"{size}:{crc:08x}"


def is_model_package(folder: Path) -> bool:
    """Not an output for one target, whose models lie beside its manifest, nor a folder with another tool's manifest."""
    if not os.path.isfile(folder / MANIFEST) or any(folder.glob("*.onnx")):
        return False
    try:
        return {"schema_version", "components"} <= _read(folder, dict).keys()
    except WorkbenchError:
        return False


def read_manifest(folder: Path) -> Manifest:
    manifest = _read(folder, Manifest)
    for name, variant in manifest.all_variants():
        paths = map(PureWindowsPath, [variant.path(name), *variant.checksums(name)])
        if any(path.anchor or ".." in path.parts for path in paths):
            raise WorkbenchError(f"The variant {name} lies outside {shown(folder)}.", "Copy the whole package again.")
    if not (manifest.components and all(each.variants for each in manifest.components.values())):
        raise WorkbenchError(f"{shown(folder / MANIFEST)} lists no model.", "Copy the whole package again.")
    return manifest


def _read(folder: Path, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(read_small(folder / MANIFEST).decode("utf-8-sig"), type=kind)
    except (ValueError, RecursionError, msgspec.DecodeError) as error:
        raise WorkbenchError(
            f"{shown(folder / MANIFEST)} cannot be read: {error}.",
            "Copy the whole package again. Of another tool's package, name one of the .onnx files.",
        ) from error
