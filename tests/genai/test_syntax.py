import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.genai.support import LLAMA, MULTIMODAL, folder_with
from workbench.base.errors import WorkbenchError
from workbench.genai.config.checks.run import check_text_and_options
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.document import GenAIConfig
from workbench.genai.config.storage import parse_config
from workbench.genai.config.syntax import BadSyntax

scalars = st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e30, 1e30) | st.text(max_size=8)
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner))


@settings(max_examples=100)
@given(values, st.sampled_from([None, 0, 2, "\t"]), st.booleans())
def test_standard_json_reads_as_the_standard_library_reads_it(value, indent, escaped):
    source = ConfigText(json.dumps(value, indent=indent, ensure_ascii=escaped))
    assert source.get() == value
    assert source.readable().get() == value


PIECES = [*'{}[],:"\\ \n0-e.', "null", "true", "\\u00e9", "\\ud800", "//", '"x":', "\ufeff", "1e999", "[]", "{}"]
damage = st.lists(st.tuples(st.integers(0, len(MULTIMODAL)), st.integers(0, 9), st.sampled_from(PIECES)), max_size=3)


@settings(max_examples=300)
@given(damage)
def test_damaged_text_is_read_or_refused_with_its_line(changes):
    text = MULTIMODAL
    for at, length, piece in changes:
        text = text[:at] + piece + text[at + length :]
    try:
        findings = check_text_and_options(parse_config(text, "config"))
    except BadSyntax as error:
        lines = [error.line]
    else:
        lines = [finding.line for finding in findings]
    assert all(1 <= line <= text.count("\n") + 1 for line in lines)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (LLAMA.encode("utf-16"), "UTF-16 from line 1"),
        (LLAMA.encode("utf-16-le"), "UTF-16 from line 1"),
        (LLAMA.replace("onnxruntime-genai", "é").encode("cp1252"), "not UTF-8 text, at line 7"),
        (LLAMA.replace('"bos_token_id": 1,', '"bos_token_id": 1, // start'), "a comment, at line 3"),
        ("/* mine */" + LLAMA, "a comment, at line 1"),
        (LLAMA.replace('"top_p": 1.0', '"top_p": 1.0,'), "a trailing comma, at line 47"),
        (LLAMA.replace("false", "False"), "'False,' where a value belongs, at line 35"),
        (LLAMA[:200], "line"),
        ("", "is empty"),
        ("[1]", "not a GenAI config"),
        ("[" * 5000, "nesting deeper"),
        (" " * 5 * 2**20, "larger than the limit"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) and len(value) < 60 else "",
)
def test_what_cannot_be_read_is_named(tmp_path, data, words):
    with pytest.raises(WorkbenchError, match=words):
        GenAIConfig(folder_with(tmp_path, data))
