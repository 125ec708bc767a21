"""Messages name flags. The window shows the controls that stand for them."""

import re

from workbench.records.request.request import OPTIONS

_BY_FLAG = {option.flag: option for option in OPTIONS.values()}
_EDITS = {
    "--dim": "Dimensions",
    "--exclude-kv-cache": "Exclude KV cache",
    "--pre": "Edit > Add step, before the model",
    "--post": "Edit > Add step, after the model",
    "--target": "Target",
}
# A whole command of another kind stays as it is, since it is meant to be typed.
_FLAG_OR_COMMAND = re.compile(r"\bworkbench [a-z]+ .*|(?<![^\s(])(--[a-z][a-z-]*[a-z])\b(?: (\S*[^\s.,;)]))?")


def naming_controls(text: str) -> str:
    """As in: Use --verify load. -> Use "Verify: Reload it"."""
    return _FLAG_OR_COMMAND.sub(_control, text)


def _control(found: re.Match[str]) -> str:
    flag, word = found[1], found[2] or ""
    option = _BY_FLAG.get(flag)
    if not (label := option.label if option else _EDITS.get(flag)):
        return found[0]
    if option and option.type is bool:
        label += ": off" * option.default
    elif option and word in option.choices:
        return f'"{label}: {option.choices[word]}"'
    elif option and word == option.metavar:
        return f'"{label}"'
    elif flag != "--exclude-kv-cache" and re.search(r"[=:]|^\d", word):
        return f'"{label}: {word}"'
    return f'"{label}" {naming_controls(word)}'.rstrip()
