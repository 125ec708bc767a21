"""Read a job back from its command, which is all that the first release's reports hold of it."""

import re
import shlex
from typing import Any

from workbench.base.errors import UsageError
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.records.request.request import OPTIONS, Request

_BY_FLAG = {flag: option for option in OPTIONS.values() for flag in (option.flag, option.short_flag) if flag}
_POWERSHELL_WORD = re.compile(r"'((?:[^']|'')*)'|(\S+)")
_WINDOWS_SOURCE = re.compile(r"workbench compile '?([A-Za-z]:|\\\\)")


def request_in(command: str) -> Request:
    """Raises UsageError."""
    values: dict[str, Any] = {}
    dims, steps, exclude = {}, [], False
    try:
        _, _, values["source"], *rest = _words(command)
        for flag in (words := iter(rest)):
            if flag == "--exclude-kv-cache":
                exclude = True
            elif flag in ("--pre", "--post"):
                steps.append(Step("pre" if flag == "--pre" else "post", next(words)))
            elif flag == "--dim":
                name, _, size = next(words).rpartition("=")
                dims[name] = int(size)
            elif flag == "--target":
                values["target"] = next(words)
            elif (option := _BY_FLAG[flag]).type is bool:
                values[option.name] = not option.default
            elif option.type is dict:
                key, _, value = next(words).partition("=")
                values.setdefault(option.name, {})[key] = value
            else:
                values[option.name] = option.type(next(words))
    except (ValueError, KeyError, StopIteration) as error:
        raise UsageError("The report's command cannot be read.", "Open the model, and set the job up again.") from error
    return Request.of(**values, edits=Edits(dims, exclude, tuple(steps)))


def _words(command: str) -> list[str]:
    if not _WINDOWS_SOURCE.match(command):
        return shlex.split(command)
    return [
        plain or re.sub("(['\u2018-\u201b])\\1", r"\1", quoted) for quoted, plain in _POWERSHELL_WORD.findall(command)
    ]
