"""No message of the core shows the command line's syntax in the window."""

import ast
import re

import pytest

from tests.support import ROOT
from workbench.records.request.wording import HUB_CONTROLS, TRY_CONTROLS, naming_controls

SYNTAX = re.compile(r"(?<![\w-])--[a-z]|(?<!\S)-o\b|\bworkbench [a-z]+|\w=[A-Z]+\b|\b[a-z-]+:[a-z-]+=")
OWN_CONTROLS = {
    "app/hub/": HUB_CONTROLS,
    "jobs/evaluation/trying.py": TRY_CONTROLS,
    "plans/seq2seq/asking.py": TRY_CONTROLS,
}
NOT_FOR_THE_WINDOW = (
    "cli/",
    "ui/graph/profile.py",  # Chromium's flags
    "records/request/wording.py",
    "records/request/stored_command.py",
    "graph/steps/syntax.py",  # of a step that is typed as text
)
NEVER_SHOWN = ("Write NAME=N with a whole number", "--fit had no effect", "Use a larger --max-tokens")
"""They answer what only the command line and Python can ask."""
NOT_OURS = re.compile(r"-m (pip|onnxruntime_genai)\b.*|--force-reinstall .*|--x\b")
"""Other programs' commands, and flags that are filled in from a declaration."""


def sentences(tree):
    """Its texts of several words, with a stand-in for what is filled in. Docstrings are left out."""
    nodes = list(ast.walk(tree))
    skipped = {id(node.value) for node in nodes if isinstance(node, ast.Expr)}
    skipped |= {id(part) for node in nodes if isinstance(node, ast.JoinedStr) for part in node.values}
    for node in nodes:
        if id(node) in skipped or not isinstance(node, ast.JoinedStr | ast.Constant):
            continue
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        text = "".join(str(part.value) if isinstance(part, ast.Constant) else "x" for part in parts)
        if len(text.split()) > 1:
            yield node.lineno, text


def syntax_shown(source, own=None):
    shown = ((line, naming_controls(text, own)) for line, text in sentences(ast.parse(source)))
    return [
        f"{line}: {text}"
        for line, text in shown
        if SYNTAX.search(NOT_OURS.sub("", text)) and not text.startswith(NEVER_SHOWN)
    ]


def test_no_message_keeps_a_flag_or_a_command():
    found = []
    for path in (ROOT / "workbench").rglob("*.py"):
        name = path.relative_to(ROOT / "workbench").as_posix()
        source = path.read_text("utf-8")
        if SYNTAX.search(source) and not name.startswith(NOT_FOR_THE_WINDOW):
            own = next((controls for start, controls in OWN_CONTROLS.items() if name.startswith(start)), None)
            found += [f"{name}:{each}" for each in syntax_shown(source, own)]
    assert not found, "\n".join(found)


@pytest.mark.parametrize("message", ["Add --frobnicate.", "Run: workbench demo", "Give it image:mean=R/G/B."])
def test_syntax_that_has_no_control_is_found(message):
    assert syntax_shown(f"raise WorkbenchError(f'{{name}} is wrong.', {message!r})")
