"""Open a model of an NPU Workbench output on the best device of this PC. Copy this file into your app.

    loaded = npu_loader.load("path/to/the/folder")
    print(loaded)  # what it took, and why
    loaded.session.run(None, inputs)

It needs only ONNX Runtime, 1.24 or later. Import it before onnxruntime and its plugins.
"""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import json
import os
import platform
import re
import shutil
import sys
import time
import uuid
import zlib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

if sys.platform == "win32":
    import winreg

    # An x64 Python may take an Arm PC for an x64 one, and a plugin then loads its emulator.
    _native = ctypes.c_ushort()
    ctypes.windll.kernel32.IsWow64Process2(ctypes.c_void_p(-1), ctypes.byref(ctypes.c_ushort()), ctypes.byref(_native))
    if _native.value == 0xAA64:
        os.environ["PROCESSOR_ARCHITEW6432"] = "ARM64"
        platform._uname_cache = None  # it keeps its first answer

import onnxruntime as ort
from onnxruntime.capi import _pybind_state

_CPU = "CPUExecutionProvider"
_DEVICES = ("NPU", "GPU", "emulator", "CPU")  # best first
_FITS = ("EP_SUPPORTED_OPTIMAL", "EP_SUPPORTED_PREFER_RECOMPILATION", "EP_NOT_APPLICABLE")  # best first
_LEVELS = {"none": "DISABLE_ALL", "basic": "ENABLE_BASIC", "extended": "ENABLE_EXTENDED", "all": "ENABLE_ALL"}
_DRIVER_CLASSES = {"NPU": "{f01a9d53-3ff6-48d2-9f97-c8a7004be10c}", "GPU": "{4d36e968-e325-11ce-bfc1-08002be10318}"}
_HOW = {
    "ahead": "built ahead of time",
    "cached": "from the cache",
    "compiled": "compiled on this device just now",
    "direct": "opened without a cache",
}
_NO_NODES = "Unable to compile any nodes"  # the runtime's words
_DAY = 24 * 60 * 60

_registered: dict[str, str] = {}  # each plugin's file, by its provider


class LoadError(RuntimeError):
    """The model cannot be opened on this PC. The message gives each reason."""


@dataclass
class Loaded:
    session: ort.InferenceSession
    variant: str
    provider: str
    device: str  # NPU, GPU, emulator or CPU
    how: str  # ahead, cached, compiled or direct
    file: str  # the variant's model, relative to the folder
    notes: list[str]  # what was passed over or rebuilt, and why

    def __str__(self) -> str:
        taken = f"Took the variant {self.variant} on the {self.device}, {_HOW[self.how]}."
        return "\n  ".join([taken, *self.notes])


def load(
    folder: str | os.PathLike[str],
    component: str | None = None,
    *,
    emulator: bool = False,
    download: bool = False,
    cache: str | os.PathLike[str] | None = None,
    libraries: Mapping[str, str] | None = None,
    check_files: bool = True,
    configure: Callable[[ort.SessionOptions], object] | None = None,
) -> Loaded:
    """The first call on a PC may compile, which can take minutes.

    component:    which model, if manifest.json lists several
    emulator:     allows a vendor's emulator, which is far slower than the CPU
    download:     allows Windows ML to download a provider
    cache:        the folder for what is compiled here
    libraries:    a plugin's file by its provider's name, to try before any other
    check_files:  compares checksums, since a damaged binary can load and give wrong numbers
    configure:    is called with each session's options
    """
    folder = Path(os.path.abspath(folder))
    entries, plugins = _read_manifest(folder, component)
    find_provider = functools.cache(lambda name: _find_provider(name, plugins, libraries or {}, download))
    notes, ranked = [], []
    for index, (name, entry) in enumerate(entries.items()):
        try:
            variant = _Variant(folder, name, entry, find_provider(entry["ep"]), check_files, configure)
            ranked.append((variant.rank(index, emulator), variant))
        except LoadError as error:
            notes.append(f"{name}: {error}")
        except (KeyError, TypeError) as error:
            notes.append(f"{name}: Its entry in manifest.json is damaged: {error}")
    for _, variant in sorted(ranked, key=lambda pair: pair[0]):
        try:
            session, how = variant.open(cache, notes)
        except Exception as error:  # the runtime's errors share no base class
            notes.append(f"{variant.name}: {error}")
        else:
            file = variant.path.relative_to(folder).as_posix()
            return Loaded(session, variant.name, variant.provider.name, variant.kind, how, file, notes)
    raise LoadError("\n  ".join(["No variant of the model loads on this PC.", *notes]))


def _read_manifest(folder: Path, component: str | None) -> tuple[dict[str, Any], dict[str, Any]]:
    """The component's variants, and the plugins."""
    try:
        manifest = json.loads((folder / "manifest.json").read_text(encoding="utf-8-sig"))
        components, metadata = manifest["components"], manifest["additional_metadata"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise LoadError(f"Cannot read {folder / 'manifest.json'}: {error}") from error
    if metadata.get("format") != 1:
        raise LoadError("This manifest.json needs another loader. Use the one that came with it.")
    if component is None and len(components) == 1:
        [component] = components
    if component not in components:
        raise LoadError(f"Name one of these components: {', '.join(components)}.")
    return components[component]["variants"], metadata["plugins"]


# Providers


@dataclass
class _Provider:
    name: str
    plugin: dict[str, str]
    devices: list[Any]  # none if it is built into the runtime
    problem: str = ""  # why it cannot be used


def _find_provider(name: str, plugins: dict[str, Any], libraries: Mapping[str, str], download: bool) -> _Provider:
    plugin, problems = plugins.get(name, {}), []
    if name == _CPU:
        return _Provider(name, plugin, [])
    is_built_in = name in ort.get_available_providers()
    file = plugin.get("library", "") + ".dll" if sys.platform == "win32" else f"lib{plugin.get('library')}.so"
    places: list[Callable[[], str | None]] = [
        lambda: libraries.get(name),
        lambda: None if is_built_in else _from_environment(name, plugins),
        lambda: _from_windows_ml(name, download),
        lambda: next((str(each / file) for each in _app_folders() if (each / file).is_file()), None),
        lambda: _from_package(plugin.get("module")),
    ]
    for place in places:
        if _devices(name):  # the app may have registered it already
            break
        try:
            path = place()
            if path:
                _register(name, os.path.abspath(path))
        except Exception as error:
            problems.append(f"A plugin for {name} was passed over: {error}")
    if _devices(name) or is_built_in:
        return _Provider(name, plugin, _devices(name))
    return _Provider(name, plugin, [], " ".join(problems) or f"{name} is not installed.")


def _from_environment(name: str, plugins: dict[str, Any]) -> str | None:
    """PROVIDER_LIBRARY is one provider's file. A plugin takes any name that it is registered under."""
    path = os.environ.get("PROVIDER_LIBRARY", "")
    known = {key: each["library"] for key, each in plugins.items() if each["library"]}
    owners = [key for key, library in known.items() if library in os.path.basename(path)]
    if owners:
        return path if name in owners else None
    return path if len(plugins) == 1 or name not in known else None


def _from_windows_ml(name: str, download: bool) -> str | None:
    for entry in _catalogue().find_all_providers() if _catalogue() else ():
        if entry.name.lower() == name.lower() and (download or entry.ready_state.name != "NotPresent"):
            entry.ensure_ready()  # each process must, to be allowed into the provider's package
            return str(entry.library_path)
    return None


@functools.cache
def _catalogue() -> Any:
    """Kept, because its entries end with it."""
    try:
        return importlib.import_module("windowsml").EpCatalog()
    except (ImportError, OSError):
        return None


def _app_folders() -> list[Path]:
    main = sys.executable if getattr(sys, "frozen", False) else getattr(sys.modules["__main__"], "__file__", None)
    return [Path(os.path.abspath(file)).parent for file in (main, __file__) if file]


def _from_package(module: str | None) -> str | None:
    try:
        return importlib.import_module(module).get_library_path() if module else None
    except ModuleNotFoundError:
        return None


def _register(name: str, path: str) -> None:
    own_runtime = Path(ort.__file__).with_name("capi") / "onnxruntime.dll"
    if sys.platform == "win32" and own_runtime.exists():
        ctypes.CDLL(str(own_runtime))  # or a plugin that links to it gets the older one in System32
    ort.register_execution_provider_library(name, path)
    if not _devices(name):
        ort.unregister_execution_provider_library(name)
        raise LoadError("It finds no device.")
    _registered[name] = path


def _devices(name: str) -> list[Any]:
    return [each for each in ort.get_ep_devices() if each.ep_name.lower() == name.lower()]


def _table(owner: Any, name: str) -> dict[str, str]:
    try:
        return dict(getattr(owner, name))
    except UnicodeDecodeError:  # on Windows the runtime stores a plugin's path in the ANSI code page
        return {}


def _is_device(device: Any, wanted: str) -> bool:
    """OpenVINO numbers its GPUs, and lists its AUTO mode and its compilers as further devices."""
    table = _table(device, "ep_metadata")
    name = table.get("ov_device", device.device.type.name)
    is_real = "ov_meta_device" not in table and _table(device.device, "metadata").get("is_virtual") != "1"
    return is_real and wanted in (name, name.partition(".")[0])


def _driver_versions(kind: str) -> str:
    """The runtime does not tell them."""
    versions = ""
    if sys.platform == "win32" and kind in _DRIVER_CLASSES:
        for number in range(16):
            key = rf"SYSTEM\CurrentControlSet\Control\Class\{_DRIVER_CLASSES[kind]}\{number:04}"
            with contextlib.suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, key) as opened:
                versions += f"{winreg.QueryValueEx(opened, 'DriverVersion')[0]} "
    return versions


# Variants


class _Variant:
    def __init__(
        self, folder: Path, name: str, entry: dict[str, Any], provider: _Provider, check_files: bool, configure: Any
    ) -> None:
        self.name, self.provider, self.check_files, self.configure = name, provider, check_files, configure
        self.runtime, self.about = entry["executor_info"]["ort"], entry["additional_metadata"]
        self.compatibility = entry.get("compatibility_string", "")
        self.path = folder / entry.get("variant_directory", name) / self.runtime["model_file"]
        self.options = dict(self.runtime.get("provider_options", {}))
        if provider.problem:
            raise LoadError(provider.problem)

        wanted = self.about["device"]
        self.kind = wanted[:3] if wanted[:3] in _DEVICES else "NPU"
        self.device = next((each for each in provider.devices if _is_device(each, wanted)), None)
        has_emulator = self.about["emulator"] != "never" or self.about["emulator_refusal"]
        if provider.devices and not self.device:
            # A provider with an emulator lists the CPU in place of its own device.
            self.device = next((each for each in provider.devices if _is_device(each, "CPU")), None)
            if not (self.device and has_emulator):
                raise LoadError(f"{provider.name} finds no {wanted}.")
            self.kind = "emulator"
        elif not provider.devices:
            if has_emulator and platform.machine() in ("x86_64", "AMD64"):
                self.kind = "emulator"
            if provider.plugin.get("device_option"):
                self.options[provider.plugin["device_option"]] = wanted
        if self.kind == "emulator":
            self.options.update(self.about["emulator_options"])

    def rank(self, index: int, allows_emulator: bool) -> tuple[int, int, int]:
        """The least is the best."""
        if self.kind == "emulator" and not allows_emulator:
            raise LoadError(f"{self.provider.name} finds no {self.about['device']}, and its emulator is not allowed.")
        if self.kind == "emulator" and self.about["emulator"] == "never":
            raise LoadError(self.about["emulator_refusal"])
        if self.kind != "emulator" and self.about["emulator"] == "only":
            raise LoadError("It is only for the emulator.")
        place = _DEVICES.index(self.kind)
        if self.about["compiled"] != "ahead":
            return place, len(_FITS), index
        fit = "EP_NOT_APPLICABLE"
        if self.device and self.compatibility and self.kind != "emulator":
            with contextlib.suppress(Exception):  # a provider may raise where it cannot tell
                fit = _pybind_state.get_model_compatibility_for_ep_devices([self.device], self.compatibility).name
        if fit not in _FITS:
            raise LoadError(f"{self.provider.name} says that it does not suit this device. {self.needs()}".strip())
        # Chips are listed oldest first. An older one refuses a newer one's build, but not the reverse.
        return place, _FITS.index(fit), index if self.kind == "emulator" else -index

    def needs(self) -> str:
        versions = ", ".join(map(" ".join, self.about["needs"].items()))
        return f"It needs at least: {versions}." if versions else ""

    def open(self, cache: str | os.PathLike[str] | None, notes: list[str]) -> tuple[ort.InferenceSession, str]:
        if self.about["compiled"] == "ahead":
            return self.open_build(), "ahead"
        if self.provider.name != _CPU:
            return _open_through_cache(self, Path(os.path.abspath(cache or _usual_cache())), notes)
        self.require_intact(self.path.parent, self.about["files"])
        return self.session(self.path), "direct"

    def open_build(self) -> ort.InferenceSession:
        module = self.provider.plugin.get("module", "")
        package, library = module.replace("_", "-"), _registered.get(self.provider.name, "")
        installed = getattr(sys.modules.get(module), "__version__", "") if module in Path(library).parts else ""
        if installed and _numbers(installed) < _numbers(self.about["needs"].get(package, "")):
            raise LoadError(
                f"It does not load under the older {package} {installed}. {self.needs()} "
                f"Upgrade {package}, or compile the model with the older one."
            )
        self.require_intact(self.path.parent, self.about["files"])
        try:
            return self.session(self.path)
        except Exception as error:
            raise LoadError(f"It does not load. {self.needs()} {error}") from error

    def require_intact(self, folder: Path, files: Mapping[str, str], always: bool = False) -> None:
        for name, expected in files.items() if always or self.check_files else ():
            if _checksum(folder / name) != expected:
                raise LoadError(f"{folder.name}/{name} is missing or damaged.")

    def session_options(self) -> ort.SessionOptions:
        options = ort.SessionOptions()
        for key, value in self.runtime.get("session_options", {}).items():
            options.add_session_config_entry(key, value)
        if self.configure:
            self.configure(options)
        if self.device:
            options.add_provider_for_devices([self.device], self.options)
        else:
            options.add_provider(self.provider.name, self.options)
        return options

    def session(self, path: Path, is_cached: bool = False) -> ort.InferenceSession:
        options = self.session_options()
        if is_cached and not self.device:
            # The optimiser would uncover the nodes that must stay on the CPU, and a built-in provider then takes them.
            options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
        if sys.platform != "win32" or str(path.parent).isascii() or self.about["compiled"] != "ahead":
            return ort.InferenceSession(str(path), options, enable_fallback=False)
        # A provider crashes on a binary whose folder the code page cannot spell, so it is named from within.
        before = os.getcwd()
        os.chdir(path.parent)
        try:
            return ort.InferenceSession(path.name, options, enable_fallback=False)
        finally:
            os.chdir(before)

    def compile(self, output: Path) -> None:
        options = self.session_options()
        level = getattr(ort.GraphOptimizationLevel, f"ORT_{_LEVELS[self.about['optimize']]}")
        if f"{self.path}{output}".isascii():
            ort.ModelCompiler(
                options,
                str(self.path),
                external_initializers_file_path="weights.data",
                external_initializers_size_threshold=128,  # the runtime cannot write a larger tensor into a subgraph
                flags=ort.OrtCompileApiFlags.ERROR_IF_NO_NODES_COMPILED,
                graph_optimization_level=level,
            ).compile_to_file(str(output))
            return
        # On Windows, ModelCompiler garbles any other path, and a provider may garble that of its binary.
        options.graph_optimization_level = level
        options.add_session_config_entry("ep.context_enable", "1")
        options.add_session_config_entry("ep.context_file_path", str(output))
        options.add_session_config_entry("ep.context_embed_mode", str(int(not str(output).isascii())))
        ort.InferenceSession(str(self.path), options, enable_fallback=False)
        if not output.exists():
            raise LoadError(_NO_NODES)

    def cache_key(self) -> str:
        """A plugin may report one version in every release, so its file's checksum counts too."""
        parts = [self.about["optimize"], ort.__version__, self.provider.name, self.kind, _driver_versions(self.kind)]
        if self.device:
            table, hardware = _table(self.device, "ep_metadata"), self.device.device
            library = _registered.get(self.provider.name) or table.get("library_path", "")
            parts += [table.get("version", ""), _checksum(Path(library)), str(hardware.vendor_id)]
            parts += [str(hardware.device_id), _table(hardware, "metadata").get("Description", "")]
        for options in (self.options, self.runtime.get("session_options", {})):
            parts += [f"{key}={value}" for key, value in sorted(options.items())]
        text = "".join(f"{part}\n" for part in parts)
        return f"npu-{self.about['sha256'][:32]}-{zlib.crc32(text.encode()):08x}"


def _numbers(version: str) -> list[int]:
    return [int(part) for part in re.findall(r"\d+", version)[:2]]


def _checksum(path: Path) -> str:
    """The size and the CRC-32. Empty if the file cannot be read."""
    size = crc = 0
    try:
        with path.open("rb") as file:
            while chunk := file.read(1 << 20):
                size, crc = size + len(chunk), zlib.crc32(chunk, crc)
    except OSError:
        return ""
    return f"{size}:{crc:08x}"


# The cache. An entry is a folder that appears and goes by one rename, so no process sees a part of one.
# Its entry.json holds its files' checksums, or else why the compile failed.


def _usual_cache() -> Path:
    root = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(root or os.path.expanduser("~/.cache")) / "npu-loader"


def _open_through_cache(variant: _Variant, cache: Path, notes: list[str]) -> tuple[ort.InferenceSession, str]:
    entry = cache / variant.cache_key()
    record = _record(entry) if _is_recent(entry) else {}  # a failed compile is tried again after a day
    failure = record.get("failure")
    if not failure and os.path.exists(entry):
        try:
            return _open_entry(variant, entry), "cached"
        except Exception as error:
            notes.append(f"{variant.name}: Its entry in the cache is made again. {error}")
            _discard(entry)
    variant.require_intact(variant.path.parent, variant.about["files"], always=True)  # or the cache keeps the damage
    if not failure:
        try:
            with _new_entry(entry, variant.path) as staging:
                variant.compile(staging / "model.onnx")
            return _open_entry(variant, entry), "compiled"
        except Exception as error:
            failure = f"It could not be compiled into the cache: {error}"
            _remember(entry, variant.path, failure=failure)
    if _NO_NODES in failure:
        raise LoadError(f"{variant.provider.name} takes none of its nodes.")
    session = variant.session(variant.path)
    notes.append(f"{variant.name}: {failure}")
    return session, "direct"


def _open_entry(variant: _Variant, entry: Path) -> ort.InferenceSession:
    files = _record(entry).get("files")
    if not files:
        raise LoadError("It holds no build.")
    variant.require_intact(entry, files)
    return variant.session(entry / "model.onnx", is_cached=True)


@contextlib.contextmanager
def _new_entry(entry: Path, source: Path, **record: str) -> Iterator[Path]:
    staging = _temporary(entry)
    staging.mkdir(parents=True)
    try:
        yield staging
        files = {each.name: _checksum(each) for each in staging.iterdir()}
        (staging / "entry.json").write_text(json.dumps({"source": str(source), "files": files, **record}))
        with contextlib.suppress(OSError):  # another process was first
            staging.rename(entry)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    for other in entry.parent.glob("npu-*"):
        if other.suffix == ".tmp":
            if not _is_recent(other):  # its process was ended
                shutil.rmtree(other, ignore_errors=True)
        elif other != entry:
            its_source = _record(other).get("source")
            if its_source and (its_source == str(source) or not os.path.exists(its_source)):
                _discard(other)


def _remember(entry: Path, source: Path, **record: str) -> None:
    _discard(entry)
    with contextlib.suppress(OSError), _new_entry(entry, source, **record):
        pass


def _record(entry: Path) -> dict[str, Any]:
    try:
        return dict(json.loads((entry / "entry.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return {}


def _is_recent(path: Path) -> bool:
    try:
        return time.time() - path.stat().st_mtime < _DAY
    except OSError:
        return False


def _discard(entry: Path) -> None:
    with contextlib.suppress(OSError):  # Windows keeps one that another process has open
        shutil.rmtree(entry.rename(_temporary(entry)))


def _temporary(entry: Path) -> Path:
    return entry.with_name(f"npu-{uuid.uuid4().hex}.tmp")
