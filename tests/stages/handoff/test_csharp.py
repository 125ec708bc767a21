"""The C# sample reads texts and pictures as the Python one does, or says that it cannot."""

import json
import re
import string
from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.jobs.evaluation.models import text_model
from tests.samples.support import write_json
from tests.stages.handoff.test_feeding import compiled, draw_picture, picture_model
from tests.stages.handoff.toolchains import build_csharp, needs_dotnet, run, run_python
from tests.support import DATA, write_model
from workbench.stages.handoff.csharp import tokenizer_kind

SPECIAL = ["[UNK]", "[CLS]", "[SEP]"]
ADDED = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False, "special": True}
BYTES = [chr(each) for each in (*range(33, 127), *range(161, 173), *range(174, 324))]
BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}


def numbered(tokens):
    return {token: at for at, token in enumerate([*SPECIAL, *tokens])}


def tokenizer(**parts):
    added = [{"id": at, "content": token, **ADDED} for at, token in enumerate(SPECIAL)]
    return {"version": "1.0", "added_tokens": added, **parts}


BERT = tokenizer(
    normalizer={
        "type": "BertNormalizer",
        "clean_text": True,
        "handle_chinese_chars": True,
        "lowercase": True,
        "strip_accents": None,
    },
    pre_tokenizer={"type": "BertPreTokenizer"},
    post_processor={"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
    model={
        "type": "WordPiece",
        "unk_token": "[UNK]",
        "continuing_subword_prefix": "##",
        "max_input_chars_per_word": 100,
        "vocab": numbered([*string.ascii_lowercase, *"$,模", "caf", *(f"##{each}" for each in string.ascii_lowercase)]),
    },
)
GPT2 = tokenizer(
    pre_tokenizer=BYTE_LEVEL,
    model={"type": "BPE", "vocab": numbered([*BYTES, "af", "Ġb"]), "merges": [["a", "f"], ["Ġ", "b"]]},
)


def numbers(result):
    return np.array(re.search(r"\]: (.*)", result.stdout)[1].split(), float)


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (BERT, "WordPiece"),
        (GPT2, "BPE"),
        (BERT | {"normalizer": {"type": "NFKC"}}, None),
        (BERT | {"added_tokens": [{"id": 0, "content": "[UNK]", **ADDED, "normalized": True}]}, None),
        (GPT2 | {"pre_tokenizer": {"type": "Sequence", "pretokenizers": [BYTE_LEVEL]}}, None),
        (GPT2 | {"model": GPT2["model"] | {"end_of_word_suffix": "</w>"}}, None),
        ([], None),
    ],
)
def test_only_a_tokenizer_that_can_be_reproduced_is_used(tmp_path, content, kind):
    write_json(tmp_path / "tokenizer.json", content)
    assert tokenizer_kind(tmp_path) == kind


def test_with_any_other_tokenizer_the_sample_says_so_and_takes_ids(tmp_path):
    output = compiled(text_model(tmp_path)[0])
    assert all("cannot reproduce" in (output / name).read_text("utf-8") for name in ("README.md", "usage/Program.cs"))
    assert not (output / "usage/TextTokenizer.cs").exists()
    versions = re.findall(r'Version="(.*?)"', (output / "usage/usage.csproj").read_text("utf-8"))
    assert versions
    assert all(re.fullmatch(r"[\d.]+", each) for each in versions)


@needs_dotnet
@pytest.mark.parametrize("content", [BERT, GPT2], ids=["WordPiece", "BPE"])
def test_a_text_gives_the_python_programs_answer(tmp_path, content):
    text = """g (int64[1, 24] input_ids, int64[1, 24] token_type_ids) => (float[1, 4] embedding) {
        both = Sub(input_ids, token_type_ids)  f = Cast<to = 1>(both)  embedding = MatMul(f, w)
    }"""
    model = write_model(tmp_path / "m" / "m.onnx", text, w=np.random.default_rng(0).normal(size=(24, 4)).astype("f"))
    model.with_name("tokenizer.json").write_text(json.dumps(content))
    output = compiled(model)
    program = build_csharp(output)
    for texts in ([], ["Café\tb$5,模 😀[SEP]"], ["a b " * 20, "it's b"]):
        np.testing.assert_allclose(numbers(run(*program, *texts)), numbers(run_python(output, *texts)), rtol=1e-4)
    assert numbers(run(*program, 1, 7, 2)).any()


@needs_dotnet
def test_a_picture_gives_the_python_programs_answer(tmp_path):
    model = picture_model(tmp_path, False, 3, 6)
    config = {"size": {"shortest_edge": 8}, "crop_size": 6, "image_mean": [0.2, 0.5, 0.7]}
    write_json(model.with_name("preprocessor_config.json"), config | {"do_flip_channel_order": True})
    output = compiled(model)
    program = build_csharp(output)
    for name, mode, orientation in (("é.png", "RGBA", 1), ("a.jpg", "L", 6)):
        picture = draw_picture(tmp_path / name, mode, (17, 23), orientation)
        np.testing.assert_allclose(numbers(run(*program, picture)), numbers(run_python(output, picture)), rtol=0.01)


@needs_dotnet
def test_bfloat16_gets_the_python_programs_stand_in_values(tmp_path):
    text = "g (bfloat16[1, 4] x) => (bfloat16[1, 4] y) { f = Cast<to = 1>(x)  s = Mul(f, f)  y = Cast<to = 16>(s) }"
    output = compiled(write_model(tmp_path / "m" / "m.onnx", text))
    np.testing.assert_allclose(numbers(run(*build_csharp(output))), numbers(run_python(output)))


@needs_dotnet
@pytest.mark.parametrize("name", ["t5", "whisper"])
def test_a_pipeline_replies(tmp_path, name):
    report = api.compile_model(
        DATA / "encoder-decoders" / name, tmp_path, pipeline=True, target="cpu", context_length=8
    )
    provider, reply, *_ = run(*build_csharp(Path(report.folder))).stdout.splitlines()
    assert provider == "Provider: CPUExecutionProvider"
    assert all(map(str.isdigit, reply.split() or [""]))
