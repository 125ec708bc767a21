"""A config's text with its tree. An edit gives a new ConfigText, in which all other text is as it was."""

import json
import re
from collections.abc import Sequence
from typing import Any

from workbench.genai.config.syntax import BOM, ESCAPE, JsonNode, Place, line_at, parse, unescape

_INDENT = re.compile(r"[ \t]*")
_WRITABLE = re.compile(r"[^\x00-\x07\x0b\x0e-\x1f\ud800-\udfff]*")


def is_writable(text: str) -> bool:
    """False if JSON needs a \\u escape for it, which the runtime refuses."""
    return bool(_WRITABLE.fullmatch(text))


def place_text(place: Place) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in place).removeprefix(".")


def in_effect(nodes: Sequence[JsonNode]) -> Sequence[JsonNode]:
    """Those of a repeated key's values that count. The runtime merges objects, but most options it starts afresh."""
    if len(nodes) < 2:
        return nodes
    last = nodes[-1]
    afresh = last.key in ("session_options", "run_options") and last.place != ("model", "decoder", "session_options")
    merged = (last.kind == "object" and not afresh) or last.key == "provider_options"
    return [node for node in nodes if node.kind == last.kind] if merged else [last]


def plain(nodes: Sequence[JsonNode]) -> Any:
    """The value that a key's occurrences amount to, as dicts, lists and scalars."""
    nodes = in_effect(nodes)
    if nodes[-1].kind == "list":
        return [plain([child]) for node in nodes for child in node.children]
    if nodes[-1].kind == "object":
        return {key: plain(group) for key, group in grouped(nodes).items()}
    return nodes[-1].scalar


def grouped(objects: Sequence[JsonNode]) -> dict[str, list[JsonNode]]:
    groups: dict[str, list[JsonNode]] = {}
    for node in objects:
        if node.kind == "object":
            for child in node.children:
                groups.setdefault(child.key, []).append(child)
    return groups


class ConfigText:
    def __init__(self, text: str, name: str = "The config") -> None:
        self.text = text
        self.root = parse(text, name)

    def find_all(self, place: Place) -> list[JsonNode]:
        nodes = [self.root]
        for step in place:
            nodes = [child for node in in_effect(nodes) for child in node.children if child.place[-1] == step]
        return nodes

    def find(self, place: Place) -> JsonNode | None:
        return next(reversed(self.find_all(place)), None)

    def get(self, *place: str | int) -> Any:
        """The plain value at a place, or None."""
        nodes = self.find_all(place)
        return plain(nodes) if nodes else None

    def members(self, place: Place) -> list[JsonNode]:
        """The last occurrence of each key of the object at a place; none if there is no object."""
        return [group[-1] for group in grouped(in_effect(self.find_all(place))).values()]

    def line(self, place: Place) -> int:
        """The line of a place, or of the nearest thing around it that exists."""
        node = self.find(place)
        return line_at(self.text, node.lead) if node else self.line(place[:-1])

    def spelling(self, node: JsonNode) -> str:
        return self.text[node.start : node.end]

    def put(self, place: Place, value: Any) -> "ConfigText":
        """Set a value, creating the objects that lead to it."""
        if node := self.find(place):
            same = plain([node]) == value and isinstance(value, bool) == (node.kind == "boolean")
            return self if same else self.replace(node, value)
        parent, key = self.find(place[:-1]), str(place[-1])
        if not parent or parent.kind != "object" or not parent.children:
            return self.replace(parent, {key: value}) if parent else self.put(place[:-1], {key: value})
        # Before the last member, so that no other line has to gain a comma.
        last = parent.children[-1]
        member = f"{_dumps(key)}{self._colon(last)}{self._render(value, last)},{self._gap_before(last)}"
        return self.splice(last.lead, last.lead, member)

    def append(self, place: Place, value: Any) -> "ConfigText":
        parent = self.find(place)
        if not parent or parent.kind != "list" or not parent.children:
            return self.put(place, [value])
        last = parent.children[-1]
        return self.splice(last.end, last.end, f",{self._gap_before(last)}{self._render(value, last)}")

    def replace(self, node: JsonNode, value: Any) -> "ConfigText":
        return self.splice(node.start, node.end, self._render(value, node))

    def rename(self, place: Place, key: str) -> "ConfigText":
        node = self.find(place)
        return self.splice(node.lead, node.key_end, _dumps(key)) if node else self

    def remove(self, place: Place) -> "ConfigText":
        """Remove a key, however often it is repeated, or one item of a list."""
        node = self.find(place)
        if not node:
            return self
        return self.cut(node) if isinstance(place[-1], int) else self.cut(node).remove(place)

    def cut(self, node: JsonNode) -> "ConfigText":
        assert node.parent
        siblings = node.parent.children
        index = siblings.index(node)
        if len(siblings) == 1:
            return self.splice(node.parent.start + 1, node.parent.end - 1, "")
        if node is siblings[-1]:
            return self.splice(siblings[index - 1].end, node.end, "")
        return self.splice(node.lead, siblings[index + 1].lead, "")

    def splice(self, start: int, end: int, text: str) -> "ConfigText":
        return ConfigText(self.text[:start] + text + self.text[end:])

    def readable(self) -> "ConfigText":
        """Without the byte order mark and the \\u escapes that stop the runtime's parser."""
        text = ESCAPE.sub(_spelt_out, self.text[: self.root.end]).removeprefix(BOM) + self.text[self.root.end :]
        return self if text == self.text else ConfigText(text)

    def _render(self, value: Any, like: JsonNode) -> str:
        """A value laid out for the position of `like`."""
        gap = self._gap_before(like)
        if "\n" not in gap:
            return _dumps(value, separators=("," + gap, self._colon(like)))
        first_indent = self._gap_before(self.root.children[0]).rpartition("\n")[2]
        return _dumps(value, indent=first_indent, separators=(",", self._colon(like))).replace("\n", gap)

    def _gap_before(self, node: JsonNode) -> str:
        """The line end and indentation of a node that starts its line; else what follows a comma on one line."""
        line_start = self.text.rfind("\n", 0, node.lead) + 1
        if line_start and _INDENT.fullmatch(self.text, line_start, node.lead):
            return ("\r\n" if self.text.endswith("\r\n", 0, line_start) else "\n") + self.text[line_start : node.lead]
        return " " if self._colon(node).endswith(" ") else ""

    def _colon(self, near: JsonNode) -> str:
        colon = self.text[near.key_end : near.start]
        if not colon and near.parent:
            return self._colon(near.parent)
        return colon if colon in (":", " : ") else ": "


def _dumps(value: Any, **layout: Any) -> str:
    return json.dumps(value, ensure_ascii=False, **layout)


def _spelt_out(escape: re.Match[str]) -> str:
    character = unescape(escape)
    is_half_a_pair = character == "\ufffd" and escape[0].lower() != "\\ufffd"
    return escape[0] if escape[4] is not None or is_half_a_pair else _dumps(character)[1:-1]
