"""Text is prepared as sentence-transformers prepares it."""

import json
import subprocess
import sys

import numpy as np
import pytest

import workbench as api
from tests.samples.support import CLS, SEP, ids, read, text_interface, write_json
from tests.sentence_models import FIRST_TOKEN, PROMPTS, TABLE, write_embedder


def without_lower_casing(folder):
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    write_json(folder / "tokenizer.json", tokenizer | {"normalizer": None})


@pytest.mark.parametrize(
    ("name", "expected"), [(None, "red green cat"), ("document", "blue cat runs"), ("none", "cat runs")]
)
def test_a_sample_gets_the_prompt_the_case_and_the_length(tmp_path, name, expected):
    write_embedder(tmp_path, FIRST_TOKEN, library=PROMPTS, transformer={"max_seq_length": 5, "do_lower_case": True})
    model = text_interface(tmp_path, length=8)
    without_lower_casing(tmp_path)
    (tmp_path / "s.txt").write_text("Cat RUNS\n")
    [sample], notes = read(tmp_path / "s.txt", model, prompt_name=name)
    assert np.trim_zeros(sample.feeds["input_ids"][0]).tolist() == [CLS, *ids(expected), SEP]
    assert (sample.was_cut, "prompt" in notes) == (name is None, name != "none")
    assert ("It takes 5 tokens at most" in notes) == sample.was_cut


def test_an_unknown_prompt_is_refused_with_the_known_ones(tmp_path):
    path = write_embedder(tmp_path, FIRST_TOKEN, library=PROMPTS)
    with pytest.raises(api.WorkbenchError, match=r"no prompt called qeury.*query, document"):
        api.try_model(path, "cat", prompt_name="qeury")


def test_an_empty_prompt_can_be_chosen(tmp_path):
    library = {"prompts": {"query": "red ", "document": ""}, "default_prompt_name": "query"}
    write_embedder(tmp_path, FIRST_TOKEN, library=library)
    (tmp_path / "s.txt").write_text("cat\n")
    [sample], _ = read(tmp_path / "s.txt", text_interface(tmp_path, length=3), prompt_name="document")
    assert sample.feeds["input_ids"][0].tolist() == [CLS, *ids("cat"), SEP]
    assert not sample.was_cut


def test_try_it_and_the_sample_program_use_the_prompt_that_the_pooling_skips(tmp_path):
    pooling, transformer = ("Pooling", {"include_prompt": False}), {"max_seq_length": 5, "do_lower_case": True}
    path = write_embedder(tmp_path / "m", pooling, library=PROMPTS, transformer=transformer)
    without_lower_casing(path.parent)
    step = "pool:modes=mean,skip-prompt=document"
    api.compile_model(path, tmp_path / "out", target="cpu", post=[step], dims={"sequence_length": 8})
    [output] = (tmp_path / "out").iterdir()
    command = [sys.executable, output / "usage/run.py", "Cat RUNS a"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    expected = TABLE[[*ids("cat runs"), SEP]].mean(0)
    np.testing.assert_allclose(np.array(printed.split()[-4:], float), expected, atol=1e-4)
    assert 'Put the prompt `"blue "`' in (output / "README.md").read_text(encoding="utf-8")
    with pytest.raises(api.WorkbenchError, match="choose query with skip-prompt"):
        api.try_model(output, "cat", prompt_name="query")
    path.unlink()
    assert "'blue '" in " ".join(api.try_model(output, "cat").notes)
