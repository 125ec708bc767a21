"""Find an execution provider and put it on a session's options."""

import functools
import platform
import sys
from typing import Any

import onnxruntime as ort

from workbench.errors import WorkbenchError
from workbench.worker.channel import Channel

QNN = "QNNExecutionProvider"
CPU = "CPUExecutionProvider"

ort.disable_telemetry_events()


def preload(channel: Channel) -> None:
    _register_qnn()


def describe(channel: Channel, provider: dict[str, Any]) -> dict[str, Any]:
    """Versions, and `runner`: what would run a compiled model here ("device", "emulator", "cpu" or None)."""
    versions = {"onnxruntime": ort.__version__, "provider": ort.__version__}
    if provider["name"] == CPU:
        return {"versions": versions, "runner": "cpu"}
    versions["provider"] = _register_qnn().__version__
    has_npu = _qnn_device().device.type == ort.OrtHardwareDeviceType.NPU
    has_emulator = (sys.platform, platform.machine()) == ("linux", "x86_64")
    return {"versions": versions, "runner": "device" if has_npu else "emulator" if has_emulator else None}


def session_options(provider: dict[str, Any], entries: dict[str, str]) -> Any:
    options = ort.SessionOptions()
    for key, value in entries.items():
        options.add_session_config_entry(key, value)
    if provider["name"] == CPU:
        options.add_provider(CPU, {})
        return options
    settings = provider["options"]
    if "backend_type" not in settings:
        settings = {"backend_path": _register_qnn().get_qnn_htp_path(), **settings}
    options.add_provider_for_devices([_qnn_device()], settings)
    return options


@functools.cache
def _register_qnn() -> Any:
    try:
        import onnxruntime_qnn
    except ImportError as error:
        raise WorkbenchError("Qualcomm's compiler is not installed.", "Run: pip install onnxruntime-qnn") from error
    ort.register_execution_provider_library(QNN, onnxruntime_qnn.get_library_path())
    return onnxruntime_qnn


def _qnn_device() -> Any:
    _register_qnn()
    devices = [device for device in ort.get_ep_devices() if device.ep_name == QNN]
    return min(devices, key=lambda device: device.device.type != ort.OrtHardwareDeviceType.NPU)
