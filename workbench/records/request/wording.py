"""Messages are written once, with flags and commands. The window names its controls in their place.

The labels are those of the options' declarations. It is done as a text is shown, so it serves stored reports too.
"""

import functools
import re
import statistics
import typing
from collections.abc import Mapping

from workbench.records.request.command import COMPILE_OPTIONS
from workbench.records.request.edits import EDITS
from workbench.records.request.evaluation import EvaluationOptions
from workbench.records.request.option import Option, options_of
from workbench.records.request.request import TARGET
from workbench.targets.registry import TARGETS

_BY_FLAG = {
    flag: option
    for option in (*COMPILE_OPTIONS, *options_of(EvaluationOptions))
    for flag in filter(None, (option.flag, option.short_flag))
}
_COMMANDS = {
    "ask": "Try it",
    "try": "Try it",
    "check": "Check it on this machine",
    "config": "GenAI config > Checks",
    "evaluate": "Evaluate",
    "get": "File > Open from Hugging Face",
    "steps": "Edit > Add step",
    "targets": "View > Targets",
}
"""Where the window does each. `compile` is absent, since a job's repeated command is meant to be typed."""

_ARGUMENT = r"'[^']*'|\S*[^\s.,;:)]"
_SYNTAX = re.compile(
    r"`workbench (?P<quoted>[a-z]+)[^`]*`"
    r"|(?P<lead>(?:\brun)?: )?\bworkbench (?P<command>[a-z]+)\b(?P<verb> [a-z]+)?.*"  # a command ends its line
    r"|\B-m (?:pip|onnxruntime_genai)\b.*"  # another program's flags
    rf"|(?<![^\s(])(?P<flag>--[a-z][a-z-]*[a-z]|-o)\b(?: (?!-)(?P<word>{_ARGUMENT}))?"
    r"|(?<!\S)(?P<parameter>[a-z-]+)=(?:NAME|N)\b"
)


def naming_controls(text: str, own: Mapping[str, str] | None = None) -> str:
    """As in: Use --verify load. -> Use "Verify: Reload it". `own` has the labels of a page's own flags and commands."""
    return _SYNTAX.sub(functools.partial(_in_the_window, own or {}), text)


def _in_the_window(own: Mapping[str, str], found: re.Match[str]) -> str:
    if place := _COMMANDS.get(found["quoted"]):
        return f'"{place}"'
    if found["command"] in _COMMANDS:
        place = own.get(found["command"] + (found["verb"] or ""), _COMMANDS[found["command"]])
        lead = {"run: ": "open ", ": ": " "}.get(found["lead"], "")
        return f'{lead}"{place}".'
    if found["parameter"]:
        return f'the step\'s "{_parameter_label(found["parameter"])}"'
    flag, word = found["flag"], found["word"] or ""
    if flag in own:
        return f'"{own[flag]}"' if word.isupper() else f'"{own[flag]}" {word}'.rstrip()
    return _control(_BY_FLAG[flag], word) if flag in _BY_FLAG else found[0]


def _control(option: Option, word: str) -> str:
    """`word` follows the flag. It may be its value, a placeholder for that, or the sentence's next word."""
    label, value = option.label, word.strip("'")
    if option.type is bool:
        return f'"{label}{": off" if option.default else ""}" {word}'.rstrip()
    if value in option.choices:
        return f'"{label}: {option.choices[value]}"'
    if option is TARGET and value in TARGETS:
        return f'"{label}: {TARGETS[value].label}"'
    if value == option.metavar or value.partition(".")[0].isupper():
        return f'"{label}"'
    if option in (EDITS["pre"], EDITS["post"]) and ":" in value:
        step, _, parameters = value.partition(":")
        listed = ", ".join(_parameter(step, each) for each in parameters.split(","))
        return f'"{label}: {step}" ({listed})'
    if "=" in value:
        key, _, given = value.rpartition("=")
        return f'"{label} > {key}"' if given.isupper() else f'"{label} > {key}: {given}"'
    if value[:1].isdigit() or value == "none":
        return f'"{label}: {value}"'
    return f'"{label}" {word}'.rstrip()


def _parameter(step: str, text: str) -> str:
    key, _, value = text.partition("=")
    label = _parameter_label(key, step)
    return label if value.isupper() else f"{label}: {value}"


def _parameter_label(key: str, step: str = "") -> str:
    """As in the step's form. Without a step, the label that most steps give that parameter."""
    from workbench.graph.steps.catalogue import KINDS  # slow, and few messages need it

    hints = (
        typing.get_type_hints(kind, include_extras=True).get(key.replace("-", "_"))
        for name, kind in KINDS.items()
        if step in ("", name)
    )
    titles = [meta.title for hint in hints for meta in getattr(hint, "__metadata__", ()) if meta.title]
    return statistics.mode(titles) if titles else key.replace("-", " ").capitalize()


HUB_CONTROLS = {"-o": "Save in", "--file": "Model", "--task": "Kind", "--yes": "Get and open"}
TRY_CONTROLS = {"--audio": "A recording", "--file": "Choose"}
