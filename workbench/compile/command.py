"""The command line that repeats a job."""

import re
import shlex
import sys

from workbench.compile.request import Request

_VALUES = (
    "optimize",
    "weights",
    "weights_threshold",
    "python",
    "provider_library",
    "window",
    "context_length",
    "memory_budget",
    "verify",
    "inputs",
    "min_cosine",
    "max_error",
    "min_agreement",
)
_SWITCHES = {
    "fit": "--no-fit",
    "embed": "--embed",
    "share_weights": "--no-share-weights",
    "require_full_npu": "--require-full-npu",
}


def command_arguments(request: Request) -> list[str]:
    default, edits = Request(), request.edits
    arguments = ["compile", request.source, "-o", request.output, "--target", request.target]
    arguments += ["--name", request.name] if request.name else []
    arguments += ["--exclude-kv-cache"] if edits.exclude_kv_cache else []
    for step in edits.steps:
        arguments += [f"--{step.side}", step.spec] if step.enabled else []
    for flag, pairs in (
        ("--dim", edits.dims),
        ("--option", request.options),
        ("--session-option", request.session_options),
        ("--part", request.parts),
    ):
        for key, value in pairs.items():
            arguments += [flag, f"{key}={value}"]
    for name in (*_VALUES, *_SWITCHES):
        if (setting := getattr(request, name)) != getattr(default, name):
            arguments += [_SWITCHES[name]] if name in _SWITCHES else [f"--{name.replace('_', '-')}", str(setting)]
    return [*arguments, "--overwrite"]


def command_line(request: Request) -> str:
    """Quoted for PowerShell on Windows, and for a POSIX shell elsewhere."""
    quote = quote_for_powershell if sys.platform == "win32" else shlex.quote
    return " ".join(["workbench", *map(quote, command_arguments(request))])


def quote_for_powershell(argument: str) -> str:
    if re.fullmatch(r"[\w:=./\\-]+", argument):
        return argument
    # PowerShell takes typographic single quotes for quotes too.
    return "'" + re.sub("(['\u2018-\u201b])", r"\1\1", argument) + "'"
