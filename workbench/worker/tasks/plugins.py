"""Find an execution provider in this Python, and register it with the runtime."""

import ctypes
import functools
import importlib
import importlib.metadata
import importlib.util
import os
import re
import sys
from pathlib import Path

import onnxruntime as ort

from workbench.base.errors import WorkbenchError
from workbench.worker.messages.providers import Lack
from workbench.worker.tasks import windows_ml
from workbench.worker.vendors.plain import Plugin, bundled_plugins

_BUILT_IN = ort.get_available_providers()  # registered plugins join this list later


class Unavailable(WorkbenchError):
    def __init__(self, message: str, lacks: Lack = "provider") -> None:
        super().__init__(message, "See what to install with: workbench targets")
        self.lacks = lacks


def locate(name: str, module: str | None, library: str | None) -> Plugin:
    """Nothing is downloaded."""
    if library:
        if not os.path.isfile(library):
            raise Unavailable(f"The plugin library {library} is not a file.")
        return Plugin("library", library, library)
    if name in _BUILT_IN:
        return Plugin("built_in", version=ort.__version__)
    if module and importlib.util.find_spec(module):
        package = importlib.import_module(module)
        version = getattr(package, "__version__", None) or importlib.metadata.version(module)
        return Plugin("package", module, package.get_library_path(), version)
    if entry := windows_ml.installed(name):
        return Plugin("windows_ml", entry.name, entry.library_path, entry.version)
    raise Unavailable(f"{name} is not installed.")


@functools.cache
def register(name: str, plugin: Plugin) -> None:
    if plugin.kind == "built_in":
        return
    own_runtime = Path(ort.__file__).with_name("capi") / "onnxruntime.dll"
    is_bundled = any(plugin.name == each.module for each in bundled_plugins())
    if sys.platform == "win32" and not is_bundled and own_runtime.exists():
        ctypes.CDLL(str(own_runtime))  # or a plugin that links to it gets the older one in System32
    try:
        ort.register_execution_provider_library(name, plugin.path)
    except Exception as error:
        words = re.sub(r"^\[ONNXRuntimeError\] : \d+ : \w+ : (Failed to load library .* with error: )?", "", str(error))
        raise Unavailable(
            f"ONNX Runtime {ort.__version__} cannot load {os.path.basename(plugin.path)}: {words.strip().rstrip('.')}.",
            "device" if re.search(r"libcuda\.|nvcuda", words) else "provider",
        ) from error
