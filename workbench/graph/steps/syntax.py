"""How a step is written: `NAME[:KEY=VALUE,...]`."""

import re
from collections.abc import Mapping

from workbench.base.errors import UsageError
from workbench.graph.steps.spec import Step

_PAIR = re.compile(
    r"""\s*+(?P<key>[\w-]++)\s*+=\s*+
    (?: "(?P<double>(?:[^"]|"")*+)" | '(?P<single>(?:[^']|'')*+)' | (?P<bare>(?!["'])[^,]*+) )
    \s*+(?:,|\Z)""",
    re.VERBOSE,
)


def parse_spec(spec: str) -> tuple[str, dict[str, str]]:
    """The step's name and its values, still as text."""
    name, _, rest = spec.strip().partition(":")
    values: dict[str, str] = {}
    position = 0
    while position < len(rest):
        if (pair := _PAIR.match(rest, position)) is None:
            raise UsageError(
                f"Cannot read {rest[position:][:80]!r} in the step {name[:80]}.",
                "Write NAME:KEY=VALUE,KEY=VALUE. Lists use /, and a value that holds a comma goes in quotes.",
            )
        key = pair["key"].lower().replace("_", "-")
        if key in values:
            raise UsageError(f"The step {name} is given {key} twice.", "Give it once.")
        values[key] = _unquoted(pair)
        position = pair.end()
    return name.strip().lower().replace("_", "-"), values


def format_spec(name: str, values: Mapping[str, str]) -> str:
    pairs = ",".join(f"{key}={_quoted(value)}" for key, value in values.items())
    return f"{name}:{pairs}" if pairs else name


def _unquoted(pair: re.Match[str]) -> str:
    if pair["double"] is not None:
        return pair["double"].replace('""', '"')
    if pair["single"] is not None:
        return pair["single"].replace("''", "'")
    return pair["bare"].strip()


def _quoted(value: str) -> str:
    looks_like_a_file = Step("post", value).is_file
    if looks_like_a_file or "," in value or value != value.strip() or value.startswith(("'", '"')):
        return "'" + value.replace("'", "''") + "'"
    return value
