"""Qualcomm's plugin. It compiles on any PC, whose CPU it then lists in place of its own device."""

import importlib
import json
import os
import platform
import sys
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from workbench.worker.messages.compiling import Trace
from workbench.worker.messages.providers import Provider, RunsOn
from workbench.worker.vendors.plain import Bundled, Plugin, Vendor

_EMULATES_ON = ("x86_64", "AMD64")


class Qualcomm(Vendor):
    bundled = Bundled("QNNExecutionProvider", "onnxruntime_qnn", "qnn")
    schedules = "*_schematic.bin"

    def versions(self, plugin: Plugin) -> dict[str, str]:
        if plugin.kind != "package":
            return {}
        information = getattr(importlib.import_module(plugin.name), "build_and_package_info", None)
        version = getattr(information, "qnn_version", "")
        return {"qnn": version} if version else {}

    def added_options(self, plugin: Plugin, options: dict[str, str]) -> dict[str, str]:
        """The back end beside the plugin is of its own release; one on the search path may not be."""
        if options.keys() & {"backend_path", "backend_type"}:
            return {}
        on_windows = sys.platform == "win32"
        path = os.path.join(os.path.dirname(plugin.path), "QnnHtp.dll" if on_windows else "libQnnHtp.so")
        # On Windows QNN cannot load a non-ASCII path, but finds that same file when left to search.
        is_usable = os.path.exists(path) and (path.isascii() or not on_windows)
        return {"backend_path": path} if is_usable else {"backend_type": "htp"}

    def own_devices(self, devices: list[Any]) -> list[Any]:
        return [device for device in devices if device.device.type.name != "CPU"]

    def choose_device(self, provider: Provider, devices: list[Any]) -> Any:
        return min(devices, key=lambda device: device.device.type.name != provider.kind, default=None)

    def runs_on(self, provider: Provider, devices: list[Any]) -> RunsOn | None:
        if any(device.device.type.name == provider.kind for device in devices):
            return "device"
        return "emulator" if platform.machine() in _EMULATES_ON else None

    def trace_options(self, folder: str) -> dict[str, str]:
        return {"enable_framework_op_trace": "1", "framework_op_trace_dir": folder}

    def profiling(self, provider: Provider, file: str) -> AbstractContextManager[object]:
        provider.options["profiling_file_path"] = file
        return nullcontext()

    def read_trace(self, folder: Path) -> Trace:
        path = folder / "qnn_op_trace.json"
        if not path.exists():
            return Trace()
        trace = json.loads(path.read_bytes())
        path.unlink()
        mappings = [mapping for graph in trace.get("subgraph_traces", []) for mapping in graph["op_mappings"]]
        members = {
            each["dst_name"]: [source["name"] for source in each["sources"] if source["type"] == "OP"]
            for each in mappings
        }
        return Trace(
            {name for names in members.values() for name in names},
            {node["node_name"]: node["reason"] for node in trace.get("unsupported_nodes", [])},
            members=members,
        )


VENDOR = Qualcomm()
