"""The command line that repeats a job."""

from typing import Any

from workbench.base.shell import quote
from workbench.graph.transforms.edits import Edits
from workbench.records.request.option import Option
from workbench.records.request.request import OPTIONS, Request


def command_arguments(request: Request) -> list[str]:
    arguments = ["compile", request.source]
    for target in (request.target, *request.also_for):
        arguments += ["--target", target]
    arguments += edit_arguments(request.edits)
    for option in OPTIONS.values():
        if option.shapes_output and (value := request.get(option.name)) != option.default:
            arguments += option_arguments(option, value)
    return [*arguments, "--overwrite"]


def edit_arguments(edits: Edits) -> list[str]:
    arguments = ["--exclude-kv-cache"] if edits.exclude_kv_cache else []
    steps = edits.in_effect().steps
    sides = [step.side for step in steps]
    pre_comes_first = sides == sorted(sides, reverse=True)  # as it does with --pre and --post, wherever they stand
    for step in steps:
        arguments += [f"--{step.side}", step.spec] if pre_comes_first else ["--step", f"{step.side}:{step.spec}"]
    for name, size in edits.dims.items():
        arguments += ["--dim", f"{name}={','.join(map(str, (size, *edits.more_sizes.get(name, ()))))}"]
    return arguments


def option_arguments(option: Option, value: Any) -> list[str]:
    """None are needed for a switch in its default position."""
    if option.type is bool:
        return [option.flag] if value != option.default else []
    if option.type is dict:
        value = [f"{key}={text}" for key, text in value.items()]
    texts = value if option.type in (dict, tuple) else [value]
    return [word for text in texts for word in (option.short_flag or option.flag, str(text))]


def command_line(request: Request) -> str:
    return " ".join(["workbench", *map(quote, command_arguments(request))])
