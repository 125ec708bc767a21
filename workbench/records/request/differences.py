"""A job's settings in words, and those in which several jobs differ."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from workbench.records.request.edits import EDITS
from workbench.records.request.option import Option
from workbench.records.request.quantization import AS_IT_IS
from workbench.records.request.request import OPTIONS, TARGET
from workbench.targets.registry import FALLBACK_TARGET, target_label

Flat = Mapping[str, Any]
"""A request with a recipe's keys, which leaves out the defaults."""

MODEL = "Model"
NOTHING = "–"


def settings_of(request: Flat) -> dict[str, str]:
    """By label, without those at their default."""
    edits = request.get("edits", {})
    found = {MODEL: "/".join(PureWindowsPath(request.get("source", "")).parts[-2:])}
    found[TARGET.label] = target_label(request.get(TARGET.name, FALLBACK_TARGET))
    found |= {name: _listed(size) for name, size in edits.get("dims", {}).items()}
    found |= {option.label: "on" for name, option in EDITS.items() if option.type is bool and edits.get(name)}
    if steps := [step["spec"] for step in edits.get("steps", ()) if step.get("enabled", True)]:
        found[EDITS["steps"].label] = _listed(steps)
    for name, value in request.items():
        if name in OPTIONS and OPTIONS[name].in_title != "never":
            found[OPTIONS[name].label] = _text(OPTIONS[name], value)
    return found


def default_settings(*, is_chat: bool) -> dict[str, str]:
    defaults = {option.label: _text(option, option.default) for option in OPTIONS.values()}
    if is_chat:
        defaults[OPTIONS["quantize"].label] = AS_IT_IS
    return defaults


def differing(requests: Sequence[Flat], *, is_chat: bool = False) -> list[dict[str, str]]:
    """For each request, its value of every setting on which they do not all agree."""
    settings = list(map(settings_of, requests))
    defaults = default_settings(is_chat=is_chat)
    labels = [
        label
        for label in dict.fromkeys(label for each in settings for label in each)
        if len({each.get(label) for each in settings}) > 1
    ]
    return [{label: each.get(label, defaults.get(label, NOTHING)) for label in labels} for each in settings]


def _text(option: Option, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return _listed([f"{key}={each}" for key, each in value.items()])
    if option.is_path and value:
        return PureWindowsPath(value).name
    if option.choices:
        return option.choices.get(value, option.unset or NOTHING)
    return _listed(value)


def _listed(value: Any) -> str:
    if value is None:
        return NOTHING
    values = value if isinstance(value, list | tuple) else [value]
    return ", ".join(map(str, values)) or NOTHING
