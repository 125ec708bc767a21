"""Tell the worker which provider to use, and tell users how to load it themselves."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from workbench import catalogue
from workbench.errors import WorkbenchError
from workbench.targets.registry import QNN, Target


def provider_spec(target: Target, options: Mapping[str, str], library: str | None, scratch: Path) -> dict[str, Any]:
    """What `worker.tasks.providers` needs. The user's options win over the target's."""
    defaults = dict(target.options)
    if "soc_model" in options:
        defaults.pop("htp_arch", None)  # it would contradict the user's chip
    return {"name": target.provider, "options": {**defaults, **options}, "library": library, "scratch": scratch}


def check_options(target: Target, options: Mapping[str, str], session_options: Mapping[str, str]) -> list[str]:
    """Refuse values that the runtime would silently ignore. Returns a note for each key that is not in a catalogue."""
    if options and not target.is_npu:
        raise WorkbenchError("The cpu target takes no provider options.", f"Remove {', '.join(options)}.")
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
    return notes


def usage_lines(target: Target, options: Mapping[str, str], model_path: str) -> str:
    """Python that loads a compiled model."""
    lines = ["import onnxruntime as ort"]
    if target.provider == QNN:
        settings = {**target.options, **options}
        if "backend_path" not in settings:
            settings = {"backend_type": "htp", **settings}
        lines += [
            "import onnxruntime_qnn",
            "",
            f"ort.register_execution_provider_library({QNN!r}, onnxruntime_qnn.get_library_path())",
            f"devices = [d for d in ort.get_ep_devices() if d.ep_name == {QNN!r}]",
            "devices.sort(key=lambda d: d.device.type != ort.OrtHardwareDeviceType.NPU)",
            "options = ort.SessionOptions()",
            f"options.add_provider_for_devices(devices[:1], {settings!r})",
            f"session = ort.InferenceSession({model_path!r}, options)",
        ]
    else:
        lines += ["", f"session = ort.InferenceSession({model_path!r}, providers=[{target.provider!r}])"]
    return "\n".join(lines) + "\n"
