"""A job's settings in words, and those in which several jobs differ."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from workbench.records.request.command import COMPILE_OPTIONS
from workbench.records.request.edits import EDITS
from workbench.records.request.option import Option
from workbench.records.request.request import OPTIONS, TARGET
from workbench.targets.registry import FALLBACK_TARGET, target_label

Flat = Mapping[str, Any]
"""A request with a recipe's keys, which leaves out the defaults."""

_MODEL = "Model"
_NOTHING = "–"
_BARE = {_MODEL, *(option.label for option in COMPILE_OPTIONS if option.in_title == "bare")}
_NAMED_WHEN_UNSET = {option.label for option in OPTIONS.values() if option.in_title == "bare" and option.unset}


def settings_of(request: Flat) -> dict[str, str]:
    """By label, without those at their default."""
    edits = request.get("edits", {})
    found = {_MODEL: "/".join(PureWindowsPath(request.get("source", "")).parts[-2:])}
    found[TARGET.label] = target_label(request.get(TARGET.name, FALLBACK_TARGET))
    found |= {name: _listed(size) for name, size in edits.get("dims", {}).items()}
    found |= {option.label: "on" for name, option in EDITS.items() if option.type is bool and edits.get(name)}
    if steps := [step["spec"] for step in edits.get("steps", ()) if step.get("enabled", True)]:
        found[EDITS["steps"].label] = _listed(steps)
    for name, value in request.items():
        if name in OPTIONS and OPTIONS[name].in_title != "never":
            found[OPTIONS[name].label] = _text(OPTIONS[name], value)
    return found


def differing(requests: Sequence[Flat]) -> list[dict[str, str]]:
    """For each request, its value of every setting on which they do not all agree."""
    settings = list(map(settings_of, requests))
    defaults = {option.label: _text(option, option.default) for option in OPTIONS.values()}
    labels = [
        label
        for label in dict.fromkeys(label for each in settings for label in each)
        if len({each.get(label) for each in settings}) > 1
    ]
    return [{label: each.get(label, defaults.get(label, _NOTHING)) for label in labels} for each in settings]


def variant_titles(requests: Sequence[Flat]) -> list[str]:
    """Each by what sets it apart from the others, or by its target if nothing does."""
    titles = []
    for request, own in zip(requests, differing(requests), strict=True):
        given = settings_of(request)
        parts = [_part(label, text) for label, text in own.items() if label in given or label in _NAMED_WHEN_UNSET]
        titles.append(" · ".join(parts) or given[TARGET.label])
    return titles


def _part(label: str, text: str) -> str:
    if label in _BARE:
        return text
    return label if text == "on" else f"{label} {text}"


def _text(option: Option, value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return _listed([f"{key}={each}" for key, each in value.items()])
    if option.is_path and value:
        return PureWindowsPath(value).name
    if option.choices:
        return option.choices.get(value, option.unset or _NOTHING)
    return _listed(value)


def _listed(value: Any) -> str:
    if value is None:
        return _NOTHING
    values = value if isinstance(value, list | tuple) else [value]
    return ", ".join(map(str, values)) or _NOTHING
