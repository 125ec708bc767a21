"""Configs that parse, and yet cannot run, do nothing or lose an edit."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.genai.support import NAME, changed, folder_with, generate
from workbench.genai.config.document import GenAIConfig
from workbench.genai.config.storage import ChangedOnDisk

pytestmark = pytest.mark.usefixtures("one_worker")


@pytest.mark.parametrize("name", ["tokenizer.json", "tokenizer_config.json"])
def test_a_missing_tokenizer_file_is_an_error(tmp_path, name):
    (folder_with(tmp_path, model=True) / name).unlink()
    [finding] = GenAIConfig(tmp_path).check()
    assert finding.severity == "error" and f"no {name}" in finding.message


@pytest.mark.parametrize(("key", "size"), [("head_size", 16), ("num_key_value_heads", 2)])
def test_a_cache_size_that_the_graph_does_not_have_is_an_error_with_a_fix(tmp_path, key, size):
    config = GenAIConfig(folder_with(tmp_path, changed(**{f"decoder__{key}": 32}), model=True))
    [finding] = config.check()
    assert finding.severity == "error" and f"{key} is 32, but the model's KV cache has {size}" in finding.message
    config.fix()
    config.save()
    assert len(generate(tmp_path)) > 3


@pytest.mark.parametrize(("count", "more"), [(50, False), (60, True)])
def test_a_list_of_errors_that_is_cut_short_says_so(tmp_path, count, more):
    text = changed(**{f"decoder__unknown_{index}": 1 for index in range(count)})
    findings = GenAIConfig(folder_with(tmp_path, text, model=True)).check()
    assert any("More errors follow" in finding.message for finding in findings) == more


@pytest.mark.parametrize("samples", [False, True])
def test_a_sampling_option_without_sampling_gets_a_note(tmp_path, samples):
    text = changed(search__temperature=0.7, search__top_p=0.9, search__do_sample=samples)
    findings = GenAIConfig(folder_with(tmp_path, text, model=True)).check()
    expected = [] if samples else [("note", "search.temperature"), ("note", "search.top_p")]
    assert [(finding.severity, finding.path) for finding in findings] == expected


def test_of_edits_saved_at_once_each_is_kept_or_refused(tmp_path):
    keys = [f"key_{index}" for index in range(6)]
    together = threading.Barrier(len(keys))
    folder_with(tmp_path)

    def edit(key):
        config = GenAIConfig(tmp_path)
        config.set("decoder", "session", key, "1")
        together.wait()
        try:
            return config.save()
        except ChangedOnDisk:
            return False

    with ThreadPoolExecutor(len(keys)) as pool:
        saved = {key for key, was_saved in zip(keys, pool.map(edit, keys), strict=True) if was_saved}
    options = json.loads((tmp_path / NAME).read_bytes())["model"]["decoder"]["session_options"]
    assert saved and saved == options.keys() & set(keys)
