"""Put an execution provider on a session's options. It is the one asked for or an error, never the CPU."""

import os
import platform
import sys
from typing import Any

import onnxruntime as ort

from workbench.worker.channel import Channel
from workbench.worker.tasks.plugins import Plugin, Unavailable, locate, register

QNN = "QNNExecutionProvider"
CPU = "CPUExecutionProvider"
_OPENVINO = "OpenVINOExecutionProvider"
_OLDEST_RUNTIME = (1, 23)

ort.disable_telemetry_events()


def preload(channel: Channel) -> None:
    register(QNN, locate(QNN, "onnxruntime_qnn", None))


def survey(channel: Channel, provider: dict[str, Any]) -> dict[str, Any]:
    """All that can be learnt of a provider, with `problem` and `lacks` set if it cannot be used.

    `runner` is what would run a compiled model here: "device", "emulator", "cpu" or None.
    """
    versions = {"onnxruntime": ort.__version__}
    found: dict[str, Any] = {"versions": versions, "devices": [], "origin": None, "problem": None}
    try:
        plugin = _locate(provider)
        found["origin"] = {"kind": plugin.kind, "name": plugin.name}
        versions |= {"provider": plugin.version} if plugin.version else {}
        register(provider["name"], plugin)
        devices = _devices(provider["name"])
        # QNN lists the CPU of any PC that it can compile on, which is no device of its own.
        own = [device for device in devices if provider["name"] != QNN or device.device.type.name != "CPU"]
        found["devices"] = list(dict.fromkeys(map(_device_name, own)))
        if devices and (version := _metadata(devices[0], "ep_metadata").get("version")):
            versions.setdefault("provider", version)
        session_options(provider, {})
        found["runner"] = _runner(provider, devices)
    except Unavailable as error:
        found |= {"problem": error.message, "lacks": error.lacks}
    return found


def describe(channel: Channel, provider: dict[str, Any]) -> dict[str, Any]:
    """As `survey`, for a provider that must be usable."""
    found = survey(channel, provider)
    if found["problem"]:
        raise Unavailable(found["problem"])
    return found


def session_options(provider: dict[str, Any], entries: dict[str, str]) -> Any:
    options = ort.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    name, settings = provider["name"], dict(provider.get("options", {}))
    plugin = _locate(provider)
    register(name, plugin)
    if "cache" in provider:
        os.makedirs(provider["cache"], exist_ok=True)
    if name == QNN and not settings.keys() & {"backend_path", "backend_type"}:
        settings |= _qnn_backend(plugin)
    if plugin.kind == "built_in":
        _add_built_in(options, provider, settings)
    else:
        if name == _OPENVINO:
            del settings["device_type"]  # the plugin goes by the device that it is given
        options.add_provider_for_devices([_choose_device(provider)], settings)
    return options


def _qnn_backend(plugin: Plugin) -> dict[str, str]:
    """The backend beside the plugin is of its own release; one on the search path may not be."""
    on_windows = sys.platform == "win32"
    path = os.path.join(os.path.dirname(plugin.path), "QnnHtp.dll" if on_windows else "libQnnHtp.so")
    # On Windows QNN cannot load a non-ASCII path, but finds that same file when left to search.
    usable = os.path.exists(path) and (path.isascii() or not on_windows)
    return {"backend_path": path} if usable else {"backend_type": "htp"}


def _add_built_in(options: Any, provider: dict[str, Any], settings: dict[str, str]) -> None:
    name = provider["name"]
    try:
        options.add_provider(name, settings)
    except Exception as error:
        # The runtime's words are the same for a missing device and a bad option, so try without the options.
        try:
            options.add_provider(name, {key: value for key, value in settings.items() if key == "device_type"})
        except Exception:
            raise Unavailable(f"{name} is installed, but finds no {provider['kind']} device.", "device") from error
        raise Unavailable(f"{name} refuses these options: {', '.join(settings)}.", "options") from error


def _locate(provider: dict[str, Any]) -> Plugin:
    if tuple(map(int, ort.__version__.split(".")[:2])) < _OLDEST_RUNTIME:
        raise Unavailable(f"ONNX Runtime {ort.__version__} is too old: 1.23 is the first with all that a job needs.")
    name = provider["name"]
    return locate(name, provider.get("module"), None if name == CPU else provider.get("library"))


def _devices(name: str) -> list[Any]:
    return [device for device in ort.get_ep_devices() if device.ep_name.lower() == name.lower()]


def _choose_device(provider: dict[str, Any]) -> Any:
    name, kind = provider["name"], provider["kind"]
    devices = _devices(name)
    if name == QNN and devices:  # it compiles for a Snapdragon on any PC
        return min(devices, key=lambda device: device.device.type.name != kind)
    for device in devices:
        # OpenVINO numbers its GPUs, and lists its AUTO mode as further devices.
        metadata = _metadata(device, "ep_metadata")
        own_name = metadata.get("ov_device", device.device.type.name)
        is_wanted = kind in (own_name, own_name.split(".")[0]) and "ov_meta_device" not in metadata
        if is_wanted and device.device.vendor_id == provider["pci_id"]:
            return device
    raise Unavailable(f"{name} is installed, but finds no {kind} device.", "device")


def _device_name(device: Any) -> str:
    hardware = device.device
    return _metadata(hardware, "metadata").get("Description") or f"{hardware.vendor} {hardware.type.name}".strip()


def _metadata(owner: Any, table: str) -> dict[str, str]:
    """On Windows the runtime stores a plugin's path in the ANSI code page, and then cannot read the table back."""
    try:
        return dict(getattr(owner, table))
    except UnicodeDecodeError:
        return {}


def _runner(provider: dict[str, Any], devices: list[Any]) -> str | None:
    if provider["name"] != QNN:
        return "cpu" if provider["kind"] == "CPU" else "device"
    if any(device.device.type.name == "NPU" for device in devices):
        return "device"
    return "emulator" if (sys.platform, platform.machine()) == ("linux", "x86_64") else None
