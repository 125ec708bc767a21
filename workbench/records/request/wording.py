"""Messages name flags. The window names their controls, in stored reports too."""

import re

from workbench.records.request.command import COMPILE_OPTIONS
from workbench.records.request.evaluation import EvaluationOptions
from workbench.records.request.option import options_of

_BY_FLAG = {option.flag: option for option in (*COMPILE_OPTIONS, *options_of(EvaluationOptions))}
# A whole command of another kind stays as it is, since it is meant to be typed.
_FLAG_OR_COMMAND = re.compile(r"\bworkbench [a-z]+ .*|(?<![^\s(])(--[a-z][a-z-]*[a-z])\b(?: (?!--)(\S*[^\s.,;)]))?")


def naming_controls(text: str) -> str:
    """As in: Use --verify load. -> Use "Verify: Reload it"."""
    return _FLAG_OR_COMMAND.sub(_control, text)


def _control(found: re.Match[str]) -> str:
    option, word = _BY_FLAG.get(found[1]), found[2] or ""
    if option is None:
        return found[0]
    label = option.label
    if option.type is bool:
        if option.default:
            label += ": off"
    elif word in option.choices:
        return f'"{label}: {option.choices[word]}"'
    elif word == option.metavar:
        return f'"{label}"'
    elif re.search(r"[=:]|^\d", word):
        return f'"{label}: {word}"'
    return f'"{label}" {word}'.rstrip()
