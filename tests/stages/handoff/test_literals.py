import ast
import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from workbench.stages.handoff import literals
from workbench.stages.handoff.folder import write_texts


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.text())
@example('"""\'\\??/\n\u2028模型1😀')
def test_any_text_comes_back_from_its_literals(text):
    python, csharp, cpp = literals.python(text), literals.csharp(text), literals.cpp(text)
    assert (python + csharp + cpp).isascii()
    assert ast.literal_eval(python) == json.loads(csharp) == text
    assert ast.literal_eval(f"b{cpp}").decode() == text
    assert "??" not in cpp


def test_a_name_cannot_leave_its_place_in_markdown():
    assert literals.code_span("a|b\n``c") == r"``` a\|b\n``c ```"
    assert literals.markdown("<b>[x](y)") == r"\<b\>\[x\](y)"


def test_a_file_that_is_there_already_is_left_alone(tmp_path):
    (tmp_path / "readme.md").write_text("mine")
    (tmp_path / "usage").write_text("a file, not a folder")
    write_texts(tmp_path, {"README.md": "ours", "usage/run.py": "ours", "other/a.txt": "ours"})
    assert {path.read_text() for path in tmp_path.glob("*") if path.is_file()} == {"mine", "a file, not a folder"}
    assert (tmp_path / "other/a.txt").read_text() == "ours"
