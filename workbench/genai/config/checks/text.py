"""Faults of the text itself, which a JSON library would hide."""

import re
from collections.abc import Iterator
from functools import partial

from workbench.genai.config.checks.finding import Fault, Fix, Severity
from workbench.genai.config.config_text import ConfigText, grouped, in_effect
from workbench.genai.config.syntax import BOM, ESCAPE, JsonNode

_ESCAPE_LETTERS = set('"\\/bfnrt')


def is_path(node: JsonNode) -> bool:
    return node.kind == "string" and node.key.endswith("filename")


def check_text(source: ConfigText) -> Iterator[Fault]:
    if source.text.startswith(BOM):
        message = "The file starts with a byte order mark (BOM), so the runtime will refuse it. Saving removes it."
        yield Fault("error", (), message, Fix("Remove it", lambda: source.splice(0, 1, "")))
    for node in source.root.walk():
        yield from _escapes(source, node)
        yield from _duplicates(source, node)
    if source.text[source.root.end :].strip():
        yield Fault("warning", (), "There is text after the closing brace. The runtime ignores it.")


def _escapes(source: ConfigText, node: JsonNode) -> Iterator[Fault]:
    value = source.spelling(node) if node.kind == "string" else ""
    spelling = source.text[node.lead : node.key_end] + value
    if any(escape[4] is None for escape in ESCAPE.finditer(spelling)):
        message = "The runtime will refuse this \\u escape. Saving writes the character itself, if it is printable."
        yield Fault("error", node.place, message, Fix("Write the character", source.readable))
    letters = {escape[4] for escape in ESCAPE.finditer(value)} - {None}
    if is_path(node) and letters - {"/"}:
        is_lost = bool(letters - {"/", "\\"})
        cause = "is read as an escape, so the runtime looks for another name" if is_lost else "works on Windows only"
        fix = Fix("Use forward slashes", partial(_respelt, source, node, "/"))
        yield Fault("error" if is_lost else "warning", node.place, f"The backslash in {value} {cause}.", fix)
    elif letters - _ESCAPE_LETTERS:
        fix = Fix("Double the backslashes", partial(_respelt, source, node, "\\\\"))
        outcome = "refuses" if "u" in letters else "drops"
        severity: Severity = "error" if "u" in letters else "warning"
        yield Fault(severity, node.place, f"The runtime {outcome} a single backslash in {value}.", fix)


def _respelt(source: ConfigText, node: JsonNode, separator: str) -> ConfigText:
    def replacement(escape: re.Match[str]) -> str:
        return escape[0] if escape[4] in (None, '"', "/") else separator + escape[4].removeprefix("\\")

    return source.splice(node.start, node.end, ESCAPE.sub(replacement, source.spelling(node)))


def _duplicates(source: ConfigText, node: JsonNode) -> Iterator[Fault]:
    for key, nodes in grouped([node]).items():
        # Stages of one name are separate stages.
        if len(nodes) > 1 and "pipeline" not in node.place[-2:]:
            is_merged = len(in_effect(nodes)) > 1
            outcome = "merges them, while most other tools keep the last" if is_merged else "keeps the last"
            fix = Fix("Merge them" if is_merged else "Keep the last", partial(_unified, source, nodes))
            yield Fault("warning", nodes[-1].place, f"{key} appears {len(nodes)} times. The runtime {outcome}.", fix)


def _unified(source: ConfigText, nodes: list[JsonNode]) -> ConfigText:
    """Members move as text, so that their spelling stays."""
    *earlier, last = in_effect(nodes)
    moved = [source.text[each.start + 1 : each.end - 1].rstrip() for each in earlier if each.children]
    text = source.text
    if moved:
        members = ",".join(moved)
        if last.children:
            members += ","
        text = text[: last.start + 1] + members + text[last.start + 1 :]
    assert last.parent
    siblings = last.parent.children
    for node in reversed(nodes[:-1]):
        text = text[: node.lead] + text[siblings[siblings.index(node) + 1].lead :]
    return ConfigText(text)
