"""Intel's NPUs, through OpenVINO. Its `device_type` can choose a GPU or the CPU instead."""

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from workbench.base.errors import WorkbenchError
from workbench.targets.backend import Backend, Target
from workbench.worker.messages.providers import Provider

_DEVICE = "device_type"


class Intel(Backend):
    provider = "OpenVINOExecutionProvider"
    genai_name = "OpenVINO"
    pci_id = 0x8086
    package = "onnxruntime-ep-openvino"
    nuget = "Intel.ML.OnnxRuntime.EP.OpenVINO"
    library = "onnxruntime_providers_openvino_plugin"
    own_python = "an environment that holds onnxruntime-openvino"
    needs = "an Intel Core Ultra with Intel's NPU driver"
    cache_keys = ("cache_dir",)

    def targets(self) -> list[Target]:
        return [Target("intel-npu", "Intel NPU", self, {_DEVICE: "NPU"})]

    def options_in_effect(self, target: Target, given: Mapping[str, str]) -> dict[str, str]:
        options = super().options_in_effect(target, given)
        return options | {_DEVICE: options[_DEVICE].upper()}

    def check(self, options: Mapping[str, str]) -> None:
        _properties(options)

    def worker_provider(self, options: dict[str, str]) -> Provider:
        return replace(super().worker_provider(options), kind=options[_DEVICE], device_option=_DEVICE)

    def device_name(self, kind: str) -> str:
        return kind if kind == self.kind else f"OpenVINO {kind} device"

    def names_a_cache(self, options: Mapping[str, str]) -> bool:
        return super().names_a_cache(options) or "CACHE_DIR" in options.get("load_config", "")

    def cache_options(self, options: Mapping[str, str], folder: str) -> dict[str, str]:
        # Intel's plugin ignores cache_dir; both it and the older build read load_config.
        properties = _properties(options)
        properties.setdefault(options[_DEVICE].split(":")[0].split(".")[0], {})["CACHE_DIR"] = folder
        return {"load_config": json.dumps(properties)}


def _properties(options: Mapping[str, str]) -> dict[str, dict[str, Any]]:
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
