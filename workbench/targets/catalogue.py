"""The options that the runtimes know, from resources/options. They take other keys too."""

import functools
import re
from collections.abc import Mapping
from importlib import resources
from typing import Literal

import msgspec

_FOLDER = resources.files("workbench.resources") / "options"
_NOT_PROVIDERS = {"genai-session", "run", "search", "session"}
PROVIDERS = sorted({file.name.removesuffix(".json") for file in _FOLDER.iterdir()} - _NOT_PROVIDERS)

_NUMERALS = {
    "integer": (re.compile(r"[-+]?[0-9]{1,20}"), "a whole number"),
    "number": (re.compile(r"[-+]?([0-9]{1,20}(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?"), "a number"),
}
_CLOSED_TYPES = {"switch": ("0", "1"), "boolean": ("true", "false")}


class Option(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`choices` are the only values allowed, `suggestions` merely common ones. Values are given as text.

    `quoted` is false where genai_config.json wants a JSON number or boolean in place of a string.
    `names` says that the value is the path of a file or folder, or that of a library, which may be a bare name.
    """

    key: str
    type: Literal["text", "integer", "number", "switch", "boolean"] = "text"
    description: str = ""
    default: str | None = None
    choices: tuple[str, ...] = ()
    suggestions: tuple[str, ...] = ()
    minimum: int | None = None
    maximum: int | None = None
    quoted: bool = True
    names: Literal["file", "library"] | None = None

    @property
    def allowed(self) -> tuple[str, ...]:
        """Every value that the option takes; empty where they cannot be listed."""
        return _CLOSED_TYPES.get(self.type, self.choices)

    def problem(self, value: str) -> str | None:
        """A sentence on why the value is not allowed, if it is not."""
        wanted = self._wanted_instead_of(value)
        return f'{self.key} must be {wanted}, not "{value}".' if wanted else None

    def _wanted_instead_of(self, value: str) -> str | None:
        if self.allowed:
            return None if value in self.allowed else f"{', '.join(self.allowed[:-1])} or {self.allowed[-1]}"
        if self.type not in _NUMERALS:
            return None
        pattern, kind = _NUMERALS[self.type]
        if not pattern.fullmatch(value):
            return kind
        if self.minimum is not None and float(value) < self.minimum:
            return f"at least {self.minimum}"
        if self.maximum is not None and float(value) > self.maximum:
            return f"at most {self.maximum}"
        return None


def provider_id(name: str) -> str:
    """One spelling for all that GenAI takes as the same provider: DML, dml and DmlExecutionProvider give dml."""
    return name.lower().removesuffix("executionprovider")


def provider_options(name: str) -> Mapping[str, Option]:
    """Empty for a provider that has no catalogue."""
    return _load(provider_id(name)) if provider_id(name) in PROVIDERS else {}


def runtime_session_options() -> Mapping[str, Option]:
    """ONNX Runtime's config entries, whose values are all strings."""
    return _load("session")


def genai_session_options() -> Mapping[str, Option]:
    """GenAI's own typed keys, then the config entries that it passes on."""
    return {**_load("genai-session"), **runtime_session_options()}


def run_options() -> Mapping[str, Option]:
    return _load("run")


def search_options() -> Mapping[str, Option]:
    return _load("search")


@functools.cache
def _load(name: str) -> Mapping[str, Option]:
    data = (_FOLDER / f"{name}.json").read_bytes()
    return {option.key: option for option in msgspec.json.decode(data, type=list[Option])}
