"""Read JSON as GenAI does, and remember where each value stands.

Its parser differs from the standard: it drops a stray backslash, ignores text after the root, and merges repeated
objects. It refuses a byte order mark and \\u escapes, which are read here so that they can be repaired.
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_JSON_DEPTH

Place = tuple[str | int, ...]
Kind = Literal["object", "list", "string", "number", "boolean", "null"]

BOM = "\ufeff"
ESCAPE = re.compile(r"\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|\\(?-i:u)([0-9a-f]{4})|\\(.)", re.I | re.S)

_SPACE = re.compile(r"[ \t\r\n]*")
_STRING = re.compile(r'"[^"\\]*+(?:\\.[^"\\]*+)*+"', re.S)
_NUMBER = re.compile(r"(?:-?[0-9]+\.?[0-9]*|-\.[0-9]+)(?:[eE][-+]?[0-9]+)?")
_WORDS = {"true": True, "false": False, "null": None}
_CONTROLS = {"b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t"}


class BadSyntax(WorkbenchError):
    """Text that cannot be read as JSON."""

    def __init__(self, message: str, advice: str = "", line: int = 1) -> None:
        super().__init__(message, advice)
        self.line = line


@dataclass(slots=True, eq=False)
class JsonNode:
    """A value at `start:end`. A member of an object has its key at `lead:key_end`; elsewhere `lead` is `start`."""

    kind: Kind
    place: Place
    lead: int
    key_end: int
    start: int
    end: int = 0
    scalar: Any = None
    parent: "JsonNode | None" = field(default=None, repr=False)
    children: list["JsonNode"] = field(default_factory=list)

    @property
    def key(self) -> str:
        return str(self.place[-1]) if self.place else ""

    def walk(self) -> Iterator["JsonNode"]:
        yield self
        for child in self.children:
            yield from child.walk()


def parse(text: str, name: str) -> JsonNode:
    """`name` stands for the text in messages."""
    reader = _Reader(text, name)
    if not text.strip(BOM + " \t\r\n"):
        raise BadSyntax(f"{name} is empty.", "Copy or download it again.")
    return reader.value(None, (), None)


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def unescape(match: re.Match[str]) -> str:
    high, low, single, other = match.groups()
    if other is not None:
        return _CONTROLS.get(other, other)
    return bytes.fromhex(single or high + low).decode("utf-16-be", errors="replace")


class _Reader:
    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self.at = int(text.startswith(BOM))

    def value(self, parent: JsonNode | None, place: Place, key: tuple[int, int] | None) -> JsonNode:
        first = self._peek()
        lead, key_end = key or (self.at, self.at)
        node = JsonNode("null", place, lead, key_end, self.at, parent=parent)
        if first in ("{", "["):
            node.kind = "object" if first == "{" else "list"
            self._children(node, "}" if first == "{" else "]")
        elif first == '"':
            node.kind, node.scalar = "string", self._string()
        elif number := _NUMBER.match(self.text, self.at):
            node.kind, node.scalar = "number", self._number(number[0])
        elif word := next((word for word in _WORDS if self.text.startswith(word, self.at)), None):
            node.kind = "null" if word == "null" else "boolean"
            node.scalar = _WORDS[word]
            self.at += len(word)
        else:
            raise self._unexpected("a value")
        node.end = self.at
        return node

    def _children(self, node: JsonNode, closer: str) -> None:
        if len(node.place) >= MAX_JSON_DEPTH:
            raise self._fault(f"nesting deeper than the limit of {MAX_JSON_DEPTH} levels", "Check that it is a config.")
        self.at += 1
        while self._peek() != closer:
            if node.children:
                self._comma(closer)
            is_object = node.kind == "object"
            child = self._member(node) if is_object else self.value(node, (*node.place, len(node.children)), None)
            node.children.append(child)
        self.at += 1

    def _comma(self, closer: str) -> None:
        comma = self.at
        self._take(",", f"a comma or {closer}")
        if self._peek() == closer:
            self.at = comma
            raise self._fault("a trailing comma", "The runtime refuses those. Remove it.")

    def _member(self, parent: JsonNode) -> JsonNode:
        if self._peek() != '"':
            raise self._unexpected("a key in double quotes")
        lead = self.at
        key = self._string()
        key_end = self.at
        self._take(":", "a colon")
        return self.value(parent, (*parent.place, key), (lead, key_end))

    def _string(self) -> str:
        match = _STRING.match(self.text, self.at)
        if not match:
            raise self._fault("a string that never ends", "Add its closing quote; a backslash before one hides it.")
        self.at = match.end()
        return ESCAPE.sub(unescape, match[0][1:-1])

    def _number(self, spelling: str) -> float:
        number = float(spelling)
        if not math.isfinite(number):
            raise self._fault("a number too large to read", "Correct it.")
        self.at += len(spelling)
        return int(spelling) if len(spelling) <= 20 and spelling.lstrip("-").isdigit() else number

    def _peek(self) -> str:
        space = _SPACE.match(self.text, self.at)
        assert space
        self.at = space.end()
        return self.text[self.at : self.at + 1]

    def _take(self, mark: str, expected: str) -> None:
        if self._peek() != mark:
            raise self._unexpected(expected)
        self.at += 1

    def _unexpected(self, expected: str) -> BadSyntax:
        rest = self.text[self.at : self.at + 24]
        if not rest:
            return self._fault(f"no more text where {expected} belongs", "It is cut short. Copy or download it again.")
        if rest.startswith(("//", "/*", "#")):
            return self._fault("a comment", "The runtime refuses comments. Remove it.")
        seen = re.split(r"[\r\n]", rest)[0]
        return self._fault(f"{seen!r} where {expected} belongs", "Correct it: the runtime reads only JSON.")

    def _fault(self, what: str, advice: str) -> BadSyntax:
        line = line_at(self.text, self.at)
        return BadSyntax(f"{self.name} has {what}, at line {line}.", advice, line)
