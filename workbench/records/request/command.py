"""The command line that repeats a job."""

from typing import Any

from workbench.base.shell import quote
from workbench.graph.transforms.edits import Edits
from workbench.records.request.edits import EDITS, written_edits
from workbench.records.request.option import Option
from workbench.records.request.request import OPTIONS, TARGET, Request

COMPILE_OPTIONS = (TARGET, *EDITS.values(), *OPTIONS.values())


def command_line(request: Request) -> str:
    return " ".join(["workbench", *map(quote, command_arguments(request))])


def command_arguments(request: Request) -> list[str]:
    arguments = ["compile", request.source]
    arguments += option_arguments(TARGET, (request.target, *request.also_for))
    arguments += edit_arguments(request.edits)
    for option in OPTIONS.values():
        if option.shapes_output and request.is_set(option):
            arguments += option_arguments(option, request.get(option.name))
    return [*arguments, OPTIONS["overwrite"].flag]


def edit_arguments(edits: Edits) -> list[str]:
    return [word for name, value in written_edits(edits).items() for word in option_arguments(EDITS[name], value)]


def option_arguments(option: Option, value: Any) -> list[str]:
    """None are needed for a switch in its default position."""
    if option.type is bool:
        return [option.flag] if value != option.default else []
    if option.type is dict:
        value = [entry_text(key, each) for key, each in value.items()]
    texts = value if option.type in (dict, tuple) else [value]
    return [word for text in texts for word in (option.short_flag or option.flag, str(text))]


def entry_text(key: str, value: object) -> str:
    if isinstance(value, list):
        value = ",".join(map(str, value))
    return f"{key}={value}"
