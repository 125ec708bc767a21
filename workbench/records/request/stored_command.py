"""Read a job back from its command, which is all that the first release's reports hold of it."""

import re
import shlex
from typing import Any

from workbench.base.errors import UsageError
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.records.request.command import COMPILE_OPTIONS
from workbench.records.request.edits import take_edits
from workbench.records.request.request import TARGET, Request

_BY_FLAG = {flag: option for option in COMPILE_OPTIONS for flag in (option.flag, option.short_flag) if flag}
_POWERSHELL_WORD = re.compile(r"'((?:[^']|'')*)'|(\S+)")
_WINDOWS_SOURCE = re.compile(r"workbench compile '?([A-Za-z]:|\\\\)")


def request_in(command: str) -> Request:
    """Raises UsageError."""
    values: dict[str, Any] = {}
    steps = []  # one list, since the order of --pre and --post counts here
    try:
        _, _, values["source"], *rest = _words(command)
        words = iter(rest)
        for flag in words:
            option = _BY_FLAG[flag]
            if option.name in ("pre", "post"):
                steps.append(Step("pre" if option.name == "pre" else "post", next(words)))
            elif option is TARGET:
                values[option.name] = next(words)
            elif option.type is bool:
                values[option.name] = not option.default
            elif option.type is dict:
                key, value = (option.parse_entry or _key_and_value)(next(words))
                values.setdefault(option.name, {})[key] = value
            else:
                values[option.name] = option.type(next(words))
    except (ValueError, KeyError, StopIteration) as error:
        raise UsageError("The report's command cannot be read.", "Open the model, and set the job up again.") from error
    edits = take_edits(values).plus(Edits(steps=tuple(steps)))
    return Request.of(**values, edits=edits)


def _key_and_value(text: str) -> tuple[str, str]:
    key, _, value = text.partition("=")
    return key, value


def _words(command: str) -> list[str]:
    if not _WINDOWS_SOURCE.match(command):
        return shlex.split(command)
    return [
        plain or re.sub("(['\u2018-\u201b])\\1", r"\1", quoted) for quoted, plain in _POWERSHELL_WORD.findall(command)
    ]
