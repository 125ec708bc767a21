"""Tell the worker which provider to use, and with which options."""

import json
import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from msgspec import Struct

from workbench import catalogue
from workbench.errors import WorkbenchError
from workbench.files import shown
from workbench.targets.registry import OPENVINO, QNN, TENSORRT_RTX, VITIS_AI, Target
from workbench.targets.vendors import VENDORS

_CACHE_OPTIONS = {
    OPENVINO: ("cache_dir",),
    VITIS_AI: ("cache_dir", "cacheDir"),
    TENSORRT_RTX: ("nv_runtime_cache_path",),
}


class Origin(Struct, frozen=True):
    """Where a provider was found. `name` is the package's module, the library's path, or Windows ML's name for it."""

    kind: Literal["built_in", "package", "library", "windows_ml"]
    name: str = ""

    @property
    def text(self) -> str:
        return {
            "built_in": "built into the runtime",
            "package": f"from the package {self.name.replace('_', '-')}",
            "library": f"from {self.name}",
            "windows_ml": "from Windows ML",
        }[self.kind]


def provider_options(target: Target, options: Mapping[str, str]) -> dict[str, str]:
    """The user's options win over the target's."""
    defaults = dict(target.options)
    if "soc_model" in options:
        defaults.pop("htp_arch", None)  # it would contradict the user's chip
    return {**defaults, **options}


def device_kind(target: Target, options: Mapping[str, str]) -> str:
    """NPU or GPU; for OpenVINO, whatever `device_type` says."""
    if target.provider == OPENVINO:
        return provider_options(target, options)["device_type"].upper()
    return VENDORS[target.provider].kind if target.is_npu else "CPU"


def provider_spec(
    target: Target, options: Mapping[str, str], library: str | None, scratch: Path | None
) -> dict[str, Any]:
    """What `worker.tasks.providers` needs. Each spec has a cache of its own, so no reload can lean on the compile's."""
    spec: dict[str, Any] = {
        "name": target.provider,
        "options": provider_options(target, options),
        "library": library,
        "scratch": scratch,
        "kind": device_kind(target, options),
    }
    if vendor := VENDORS.get(target.provider):
        spec |= {"module": vendor.module, "pci_id": vendor.pci_id}
    if target.provider == OPENVINO:
        spec["options"]["device_type"] = spec["kind"]
    if scratch and target.provider in _CACHE_OPTIONS and not _names_a_cache(target, options):
        spec["cache"] = shown(scratch / f"cache-{secrets.token_hex(4)}")
        spec["options"] |= _cache_options(target, options, spec["cache"])
    return spec


def check_options(target: Target, options: Mapping[str, str], session_options: Mapping[str, str]) -> list[str]:
    """Refuse values that the runtime would silently ignore. Returns a note for each key that is not in a catalogue."""
    if options and not target.is_npu:
        raise WorkbenchError("The cpu target takes no provider options.", f"Remove {', '.join(options)}.")
    if target.provider == OPENVINO:
        _openvino_properties(options)
    notes = []
    for kind, values, known in (
        ("provider", options, catalogue.provider_options(target.provider)),
        ("session", session_options, catalogue.runtime_session_options()),
    ):
        for key, value in values.items():
            if key not in known:
                notes.append(f"The {kind} option {key} is not in the catalogue. A misspelt option does nothing.")
            elif problem := known[key].problem(value):
                raise WorkbenchError(f"The {kind} option {key} cannot be {value!r}.", problem)
    if _names_a_cache(target, options):
        notes.append("A cache folder of your own replaces the job's fresh one. A stale cache can hide a failure.")
    return notes


def _names_a_cache(target: Target, options: Mapping[str, str]) -> bool:
    keys = _CACHE_OPTIONS.get(target.provider, ())
    return any(key in options for key in keys) or "CACHE_DIR" in options.get("load_config", "")


def _cache_options(target: Target, options: Mapping[str, str], folder: str) -> dict[str, str]:
    if target.provider != OPENVINO:
        return {_CACHE_OPTIONS[target.provider][0]: folder}
    # Intel's plugin ignores cache_dir; both it and the older build read load_config.
    properties = _openvino_properties(options)
    device = device_kind(target, options).split(":")[0].split(".")[0]
    properties.setdefault(device, {})["CACHE_DIR"] = folder
    return {"load_config": json.dumps(properties)}


def _openvino_properties(options: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    try:
        properties = json.loads(options.get("load_config") or "{}")
    except (ValueError, RecursionError):
        properties = None
    if not (isinstance(properties, dict) and all(isinstance(each, dict) for each in properties.values())):
        raise WorkbenchError(
            "The provider option load_config is not JSON with an object for each device.",
            'Give the text itself, as in {"NPU": {"PERFORMANCE_HINT": "LATENCY"}}, and mind your shell\'s quoting.',
        )
    return properties


def usage_lines(target: Target, options: Mapping[str, str], model_path: str, origin: Origin | None = None) -> str:
    """Python that loads a compiled model, with the provider from where the job found it."""
    name, settings = target.provider, provider_options(target, options)
    if not target.is_npu:
        return f"import onnxruntime as ort\n\nsession = ort.InferenceSession({model_path!r}, providers=[{name!r}])\n"
    module = VENDORS[name].module
    origin = origin or (Origin("package", module) if module else Origin("built_in"))
    kind = device_kind(target, options)
    if name == QNN and "backend_path" not in settings:
        settings = {"backend_type": "htp", **settings}
    if name == OPENVINO:
        settings["device_type"] = kind
    lines = ["import onnxruntime as ort", *_registration_lines(name, origin)]
    if origin.kind == "built_in":
        attach = f"options.add_provider({name!r}, {settings!r})"
    else:
        lines.append(f"devices = [d for d in ort.get_ep_devices() if d.ep_name == {name!r}]")
        if name == OPENVINO:
            del settings["device_type"]
        if "." in kind:
            lines.append(f"devices = [d for d in devices if d.ep_metadata['ov_device'] == {kind!r}]")
        else:
            lines.append(f"devices.sort(key=lambda d: d.device.type != ort.OrtHardwareDeviceType.{kind})")
        attach = f"options.add_provider_for_devices(devices[:1], {settings!r})"
    lines += ["options = ort.SessionOptions()", attach, f"session = ort.InferenceSession({model_path!r}, options)"]
    return "\n".join(lines) + "\n"


def _registration_lines(name: str, origin: Origin) -> list[str]:
    register = f"ort.register_execution_provider_library({name!r}, "
    return {
        "built_in": [""],
        "package": [f"import {origin.name}", "", f"{register}{origin.name}.get_library_path())"],
        "library": ["", f"{register}{origin.name!r})"],
        "windows_ml": [
            "import windowsml",
            "",
            "catalog = windowsml.EpCatalog()",
            f"provider = next(p for p in catalog.find_all_providers() if p.name == {origin.name!r})",
            "provider.ensure_ready()",
            f"{register}provider.library_path)",
        ],
    }[origin.kind]
