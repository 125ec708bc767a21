"""Put an execution provider on a session's options. It is the one asked for or an error, never the CPU."""

import os
from typing import Any

import onnxruntime as ort

from workbench.worker.channel import Channel
from workbench.worker.messages.providers import Origin, Preload, Provider, Survey, SurveyProvider
from workbench.worker.tasks.plugins import Unavailable, locate, register
from workbench.worker.vendors.plain import Plugin, bundled_plugins, metadata, vendor_of

_OLDEST_RUNTIME = (1, 23)

ort.disable_telemetry_events()


def preload(channel: Channel, task: Preload) -> None:
    for each in bundled_plugins():
        register(each.provider, locate(each.provider, each.module, None))


def survey(channel: Channel, task: SurveyProvider) -> Survey:
    provider, vendor = task.provider, vendor_of(task.provider)
    found = Survey({"onnxruntime": ort.__version__})
    try:
        plugin = _locate(provider)
        found.origin = Origin(plugin.kind, plugin.name)
        if plugin.version:
            found.versions["provider"] = plugin.version
        found.versions |= vendor.versions(plugin)
        devices = _register(provider, plugin)
        found.devices = list(dict.fromkeys(map(_device_name, vendor.own_devices(devices))))
        version = metadata(devices[0], "ep_metadata").get("version") if devices else None
        if version:
            found.versions.setdefault("provider", version)
        session_options(provider, {})
        found.runs_on = vendor.runs_on(provider, devices)
    except Unavailable as error:
        if task.required:
            raise
        found.problem, found.lacks = error.message, error.lacks
    return found


def session_options(provider: Provider, entries: dict[str, str]) -> Any:
    options = ort.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    settings = dict(provider.options)
    plugin = _locate(provider)
    _register(provider, plugin)
    if provider.cache:
        os.makedirs(provider.cache, exist_ok=True)
    settings |= vendor_of(provider).added_options(plugin, settings)
    if plugin.kind == "built_in":
        _add_built_in(options, provider, settings)
    else:
        settings.pop(provider.device_option or "", None)
        options.add_provider_for_devices([_choose_device(provider)], settings)
    return options


def _add_built_in(options: Any, provider: Provider, settings: dict[str, str]) -> None:
    name = provider.name
    try:
        options.add_provider(name, settings)
    except Exception as error:
        # The runtime's words are the same for a missing device and a bad option, so try without the options.
        try:
            options.add_provider(name, {key: value for key, value in settings.items() if key == provider.device_option})
        except Exception:
            raise Unavailable(f"{name} is installed, but finds no {provider.kind} device.", "device") from error
        raise Unavailable(f"{name} refuses these options: {', '.join(settings)}.", "options") from error


def _locate(provider: Provider) -> Plugin:
    if tuple(map(int, ort.__version__.split(".")[:2])) < _OLDEST_RUNTIME:
        raise Unavailable(f"ONNX Runtime {ort.__version__} is too old: 1.23 is the first with all that a job needs.")
    return locate(provider.name, provider.module, provider.library)


def _register(provider: Provider, plugin: Plugin) -> list[Any]:
    """Returns the provider's devices."""
    vendor = vendor_of(provider)
    for name in vendor.registrations(provider):
        register(name, plugin)
        if vendor.choose_device(provider, _devices(provider.name)) is not None:
            break
    return _devices(provider.name)


def _devices(name: str) -> list[Any]:
    return [device for device in ort.get_ep_devices() if device.ep_name.lower() == name.lower()]


def _choose_device(provider: Provider) -> Any:
    device = vendor_of(provider).choose_device(provider, _devices(provider.name))
    if device is None:
        raise Unavailable(f"{provider.name} is installed, but finds no {provider.kind} device.", "device")
    return device


def _device_name(device: Any) -> str:
    hardware = device.device
    return metadata(hardware, "metadata").get("Description") or f"{hardware.vendor} {hardware.type.name}".strip()
