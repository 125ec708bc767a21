"""Groups of options, and their values as people type them and as the runtime wants them."""

import difflib
import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from workbench.base.errors import UsageError
from workbench.genai.config.config_text import ConfigText, is_writable
from workbench.genai.config.syntax import BadSyntax
from workbench.targets import catalogue
from workbench.targets.catalogue import Option

SESSION, RUN, SEARCH, PROVIDER = "session", "run", "search", "provider:"
DEVICE_FILTER = "device_filtering_options"


class GenAIProvider(NamedTuple):
    comes_with: str = ""
    may_have_gpu_arena: bool = True


# Every provider that GenAI itself knows, as its documentation spells it.
PROVIDERS = {
    "cpu": GenAIProvider(may_have_gpu_arena=False),
    "cuda": GenAIProvider("onnxruntime-genai-cuda"),
    "QNN": GenAIProvider("onnxruntime-qnn", may_have_gpu_arena=False),
    "OpenVINO": GenAIProvider("Intel's OpenVINO provider", may_have_gpu_arena=False),
    "VitisAI": GenAIProvider("AMD's Ryzen AI Software", may_have_gpu_arena=False),
    "RyzenAI": GenAIProvider("AMD's Ryzen AI Software", may_have_gpu_arena=False),
    "DML": GenAIProvider("onnxruntime-genai-directml"),
    "WebGPU": GenAIProvider(),
    "NvTensorRtRtx": GenAIProvider("NVIDIA's TensorRT RTX provider"),
    "AMDGPU": GenAIProvider(),
}
PROVIDER_NAMES = tuple(PROVIDERS)

_CATALOGUES = {SESSION: catalogue.genai_session_options, RUN: catalogue.run_options, SEARCH: catalogue.search_options}
_TRUTH = {"true": True, "1": True, "false": False, "0": False}
_INT32 = range(-(2**31), 2**31)


def known_options(group: str) -> Mapping[str, Option]:
    if group.startswith(PROVIDER):
        return catalogue.provider_options(group.removeprefix(PROVIDER))
    return _CATALOGUES[group]()


def provider_spelling(name: str) -> str | None:
    return next((each for each in PROVIDER_NAMES if each.lower() == catalogue.provider_id(name)), None)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def typed(group: str, key: str, value: Any) -> Any:
    """The JSON value that the runtime wants for an option, given as text or as any Python value of that meaning."""
    if not key or not is_writable(key + as_text(value)):
        raise UsageError("An option needs a name, and cannot hold control characters.", "Type it again.")
    if key == DEVICE_FILTER and group.startswith(PROVIDER):
        return _device_filter(as_text(value))
    if value is None:
        raise UsageError(f"{key} needs a value.", "To remove the option, unset it.")
    option = known_options(group).get(key) or Option(key)
    text = _spelt_for(option, value)
    if problem := option.problem(text):
        raise UsageError(problem)
    if option.quoted or option.type == "text":
        return text
    if option.type == "boolean":
        return _TRUTH[text]
    number = int(text) if text.lstrip("+-").isdigit() else float(text)
    if int(number) not in _INT32:
        raise UsageError(f"{key} must lie between {_INT32[0]} and {_INT32[-1]}.")
    return number


def nearest(word: str, candidates: Iterable[str], cutoff: float = 0.85) -> str | None:
    """The candidate that `word` is most likely a misspelling of."""
    lowered = {candidate.lower(): candidate for candidate in candidates}
    return next((lowered[match] for match in difflib.get_close_matches(word.lower(), lowered, 1, cutoff)), None)


def _spelt_for(option: Option, value: Any) -> str:
    text = as_text(value)
    if option.type == "text":
        if isinstance(value, bool) and text not in option.suggestions:
            return str(int(value))  # the runtime's usual spelling of a flag
        return next((choice for choice in option.choices if choice.lower() == text.lower()), text)
    text = text.strip()
    if option.type in ("switch", "boolean") and text.lower() in _TRUTH:
        truth = _TRUTH[text.lower()]
        return str(int(truth)) if option.type == "switch" else as_text(truth)
    return text.removesuffix(".0") if option.type == "integer" else text


def _device_filter(text: str) -> dict[str, Any]:
    try:
        value = ConfigText(text).get()
    except BadSyntax:
        value = None
    if not isinstance(value, dict) or not all(_is_filter(*entry) for entry in value.items()):
        raise UsageError(
            f"{DEVICE_FILTER} must be a JSON object of hardware_device_type (cpu, gpu or npu) and the numbers "
            "hardware_vendor_id and hardware_device_id.",
            'For example: {"hardware_device_type": "npu"}',
        )
    return value


def _is_filter(key: str, value: Any) -> bool:
    if key == "hardware_device_type":
        return str(value).lower() in ("cpu", "gpu", "npu")
    return key in ("hardware_vendor_id", "hardware_device_id") and type(value) is int and 0 <= value < 2**32
