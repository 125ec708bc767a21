"""A job's settings in words, and those in which several jobs differ."""

from collections.abc import Mapping, Sequence
from pathlib import PureWindowsPath
from typing import Any

from workbench.records.request.request import OPTIONS
from workbench.targets.registry import FALLBACK_TARGET, target_label

Flat = Mapping[str, Any]
"""A request with a recipe's keys, which leaves out the defaults."""

TARGET, MODEL = "Target", "Model"
_SAY_NOTHING_OF_THE_RESULT = ("output", "name", "overwrite", "force")
_SPEAK_FOR_THEMSELVES = (TARGET, MODEL, "Steps", "Precision")


def settings_of(request: Flat) -> dict[str, str]:
    """By label, without those at their default."""
    edits = request.get("edits", {})
    found = {MODEL: "/".join(PureWindowsPath(request.get("source", "")).parts[-2:])}
    found[TARGET] = target_label(request.get("target", FALLBACK_TARGET))
    found |= {name: _listed(size) for name, size in edits.get("dims", {}).items()}
    if edits.get("exclude_kv_cache"):
        found["Exclude KV cache"] = "on"
    if steps := [step["spec"] for step in edits.get("steps", ()) if step.get("enabled", True)]:
        found["Steps"] = ", ".join(steps)
    for name, value in request.items():
        if (option := OPTIONS.get(name)) and name not in _SAY_NOTHING_OF_THE_RESULT:
            found[option.label] = _text(name, value)
    return found


def differing(requests: Sequence[Flat]) -> list[dict[str, str]]:
    """For each request, its value of every setting on which they do not all agree."""
    settings = list(map(settings_of, requests))
    defaults = {option.label: _text(name, option.default) for name, option in OPTIONS.items()}
    labels = [
        label
        for label in dict.fromkeys(label for each in settings for label in each)
        if len({each.get(label) for each in settings}) > 1
    ]
    return [{label: each.get(label, defaults.get(label, "–")) for label in labels} for each in settings]


def variant_titles(requests: Sequence[Flat]) -> list[str]:
    """Each by what sets it apart from the others, or by its target if nothing does."""
    titles = []
    for request, own in zip(requests, differing(requests), strict=True):
        given = settings_of(request)
        parts = [_part(label, text) for label, text in own.items() if label in given or label == "Precision"]
        titles.append(" · ".join(parts) or given[TARGET])
    return titles


def _part(label: str, text: str) -> str:
    return text if label in _SPEAK_FOR_THEMSELVES else label if text == "on" else f"{label} {text}"


def _text(name: str, value: Any) -> str:
    option = OPTIONS[name]
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, dict):
        return ", ".join(f"{key}={each}" for key, each in value.items()) or "–"
    if option.is_path and value:
        return PureWindowsPath(value).name
    return _listed(value) if not option.choices else option.choices.get(value, option.unset or "–")


def _listed(value: Any) -> str:
    return (
        ", ".join(map(str, value)) if isinstance(value, list | tuple) else "" if value is None else str(value)
    ) or "–"
