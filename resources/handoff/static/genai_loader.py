"""Open the GenAI folder of an NPU Workbench package that suits this PC best. Copy this file into your app.

    loaded = genai_loader.load("path/to/the/package")
    print(loaded)  # what it took, and why
    generator = og.Generator(loaded.model, og.GeneratorParams(loaded.model))

It needs only ONNX Runtime GenAI. Import it before onnxruntime_genai and the plugins.
"""

from __future__ import annotations

import ctypes
import functools
import importlib
import json
import os
import platform
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    # An x64 Python may take an Arm PC for an x64 one, and a plugin then loads its emulator.
    _native = ctypes.c_ushort()
    ctypes.windll.kernel32.IsWow64Process2(ctypes.c_void_p(-1), ctypes.byref(ctypes.c_ushort()), ctypes.byref(_native))
    if _native.value == 0xAA64:
        os.environ["PROCESSOR_ARCHITEW6432"] = "ARM64"
        platform._uname_cache = None  # it keeps its first answer

import onnxruntime_genai as og

_INDEX = "genai_folders.json"
_CPU = "CPUExecutionProvider"

_registered: set[str] = set()


class LoadError(RuntimeError):
    """No folder can be opened on this PC. The message gives each reason."""


@dataclass
class Loaded:
    model: og.Model
    folder: Path
    provider: str
    device: str  # NPU, GPU, emulator or CPU
    window: int  # the runtime pads a prompt to a multiple of it, which counts toward max_length
    context_length: int
    notes: list[str]  # what was passed over, and why

    def __str__(self) -> str:
        return "\n  ".join([f"Took the folder {self.folder.name}, on the {self.device}.", *self.notes])


def load(
    package: str | os.PathLike[str],
    *,
    emulator: bool = False,
    download: bool = False,
    libraries: Mapping[str, str] | None = None,
) -> Loaded:
    """A provider that compiles on the device can take minutes.

    emulator:   allows a vendor's emulator, which is far slower than the CPU
    download:   allows Windows ML to download a provider
    libraries:  a plugin's file by its provider's name, to try before any other
    """
    package, notes = Path(os.path.abspath(package)), []
    for entry in sorted(_read_index(package), key=lambda each: (each["provider"] == _CPU, _is_emulated(each))):
        folder, is_emulated = package / entry["folder"], _is_emulated(entry)
        if is_emulated and (entry["emulator_refusal"] or not emulator):
            why = entry["emulator_refusal"] if emulator else "Its emulator is not allowed."
            notes.append(f"{folder.name}: This PC lacks the chip. {why}")
            continue
        try:
            window, context_length = _lengths(folder)
            notes += _register(entry, libraries or {}, download)
            model = og.Model(str(folder))
        except Exception as error:  # the runtime's errors share no base class
            notes.append(f"{folder.name}: {str(error).strip()}")
        else:
            device = "emulator" if is_emulated else entry["device"]
            return Loaded(model, folder, entry["provider"], device, window, context_length, notes)
    raise LoadError("\n  ".join(["No folder of the package loads on this PC.", *notes]))


def _read_index(package: Path) -> list[dict[str, Any]]:
    """Best first."""
    try:
        index = json.loads((package / _INDEX).read_text(encoding="utf-8-sig"))
        if index["format"] == 1:
            return list(index["folders"])
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LoadError(f"Cannot read {package / _INDEX}: {error}") from error
    raise LoadError(f"This {_INDEX} needs another loader. Use the one that came with it.")


def _is_emulated(entry: dict[str, Any]) -> bool:
    return bool(entry["has_emulator"]) and platform.machine() in ("x86_64", "AMD64")


def _lengths(folder: Path) -> tuple[int, int]:
    model = json.loads((folder / "genai_config.json").read_text(encoding="utf-8-sig"))["model"]
    sliding = model["decoder"].get("sliding_window", {})
    window = sliding.get("window_size", 1) if sliding.get("slide_inputs", True) else 1
    return int(window), int(model["context_length"])


def _register(entry: dict[str, Any], libraries: Mapping[str, str], download: bool) -> list[str]:
    """Returns the problems. Without a plugin the provider may still be there: built in, or registered by the app."""
    name, problems = entry["provider"], []
    if name == _CPU or name in _registered:
        return []
    for path in _plugins(entry, libraries, download, problems):
        try:
            og.register_execution_provider_library(name, os.path.abspath(path))
        except Exception as error:
            problems.append(f"A plugin for {name} was passed over: {error}")
        else:
            _registered.add(name)
            break
    return problems


def _plugins(entry: dict[str, Any], libraries: Mapping[str, str], download: bool, problems: list[str]) -> Iterator[str]:
    name = entry["provider"]
    file = f"{entry['library']}.dll" if sys.platform == "win32" else f"lib{entry['library']}.so"
    if name in libraries:
        yield libraries[name]
    if os.path.basename(os.environ.get("PROVIDER_LIBRARY", "")) == file:
        yield os.environ["PROVIDER_LIBRARY"]
    try:
        for each in _catalogue().find_all_providers() if _catalogue() else ():
            if each.name.lower() == name.lower() and (download or each.ready_state.name != "NotPresent"):
                each.ensure_ready()  # each process must, to be allowed into the provider's package
                yield str(each.library_path)
    except Exception as error:
        problems.append(f"Windows ML's {name} was passed over: {error}")
    main = sys.executable if getattr(sys, "frozen", False) else getattr(sys.modules["__main__"], "__file__", __file__)
    for place in (Path(main).with_name(file), Path(__file__).with_name(file)):
        if place.is_file():
            yield str(place)
    try:
        yield importlib.import_module(entry["module"]).get_library_path()
    except ModuleNotFoundError:
        return


@functools.cache
def _catalogue() -> Any:
    """Kept, because its entries end with it."""
    try:
        return importlib.import_module("windowsml").EpCatalog()
    except (ImportError, OSError):
        return None
