"""Which files and keys beside a model are its own."""

import json
import shutil
from pathlib import Path

import pytest

import workbench as api
from tests.jobs.evaluation.models import WORDS, text_model
from tests.plans.chat.folders import copy_of, with_vision
from tests.samples.support import write_json
from tests.support import DATA
from workbench.stages.context import open_context
from workbench.stages.handoff.sidecars import copy_sidecars, sidecar_files

EXPORTED = {"architectures": ["X"]}
CREDENTIALS = {
    "secret_key": "S",
    "aws_secret_access_key": "S",
    "AWS_ACCESS_KEY_ID": "S",
    "github_token": "S",
    "slackTokenProd": "S",
    "openai_token_id": "S",
    "tokens": {"github": "S"},
    "api_keys": ["S"],
    "stripe_key": "S",
    "users": [{"password": "S"}],
    "password": 123456,
    "db_pass": "S",
    "headers": {"Authorization": "S"},
    "db": "postgres://u:S@h/x",
    "mirrors": ["https://h/x?sig=S"],
    "connection": "Server=h;Pwd=S",
    "hub": "hf_" + "S" * 34,
}
MODEL_KEYS = {
    "bos_token": "BOS",
    "pad_token_id": 0,
    "eos_token_id": [1, 2],
    "image_token": {"__type": "AddedToken", "content": "<image>"},
    "word_delimiter_token": "|",
    "additional_special_tokens": ["eng_Latn"],
    "added_tokens_decoder": {"0": {"content": "password"}},
    "tokenizer_class": "BertTokenizer",
    "tiktoken_file": "a.tiktoken",
    "use_auth_token": True,
    "id2label": {"0": "password", "1": "api_key"},
    "label2id": {"password": 0, "api_key": 1},
    "num_key_value_heads": 2,
    "keys_to_ignore_at_inference": ["past_key_values"],
    "high_pass": 80,
    "author": "A",
    "chat_template": "{% set password='x' %}",
}


def copied(folder):
    (output := folder / "out").mkdir()
    with open_context() as context:
        copy_sidecars(context, sidecar_files(folder), output, None)
    return {path.name: path.read_text("utf-8") for path in output.iterdir()}


def compiled(source, **options):
    report = api.compile_model(source, source.parent / "out", verify="none", **options)
    return {file.name for file in report.files}, " ".join(report.notes)


def test_credentials_are_left_out_of_an_exporters_config_and_the_models_keys_stay(tmp_path):
    write_json(tmp_path / "config.json", EXPORTED | CREDENTIALS | MODEL_KEYS)
    assert json.loads(copied(tmp_path)["config.json"]) == EXPORTED | MODEL_KEYS


@pytest.mark.parametrize(
    ("name", "own", "other"),
    [
        ("config.json", {"pad_token_id": 0}, {"openai_token_id": 123456}),
        ("preprocessor_config.json", {"do_resize": True}, {"do_login": "S"}),
        ("special_tokens_map.json", {"unk_token": "UNK"}, {"owner": "S", "github_token": "S"}),
    ],
)
def test_an_apps_key_does_not_pass_for_a_models_by_a_part_of_its_name(tmp_path, name, own, other):
    write_json(tmp_path / name, own | other)
    assert json.loads(copied(tmp_path)[name]) == own


@pytest.mark.parametrize(
    ("name", "own", "other"),
    [
        ("vocab.txt", "\n".join(WORDS), "good\nbad\n"),
        ("vocab.json", json.dumps({word: at for at, word in enumerate(WORDS)}), '{"password": "S"}'),
        ("added_tokens.json", '{"[PAD]": 0}', '{"password": 123456}'),
        ("merges.txt", "#version: 0.2\nn o\n", "sales and support\n"),
    ],
    ids=["vocab.txt", "vocab.json", "added_tokens.json", "merges.txt"],
)
def test_a_vocabulary_is_copied_only_if_it_is_the_tokenizers(tmp_path, name, own, other):
    for text in (own, other):
        model, _ = text_model(tmp_path / str(text is own))
        model.with_name(name).write_text(text)
        assert (name in copied(model.parent)) == (text is own)


def test_a_chat_folder_carries_no_file_for_its_name_alone(tmp_path):
    source = copy_of("llama-gqa", tmp_path / "chat")
    others = {"vocab.txt", "notice.txt", "chat_template.json", "video_preprocessor_config.json"}
    for name in others:
        write_json(source / name, {"password": "S"})
    (source / "NOTICE").write_text("Copyright 2025 The authors")
    names, notes = compiled(source, target="cpu")
    assert (names & others, "NOTICE" in names) == (set(), True)
    assert all(name in notes for name in others)


@pytest.mark.parametrize("given", ["vocab.txt", ".", "copy.txt"])
def test_samples_are_not_copied_under_a_tokenizers_name(tmp_path, given):
    model, _ = text_model(tmp_path)
    model.with_name("tokenizer.json").rename(tmp_path / "tokenizer.json")
    for name in ("vocab.txt", "copy.txt"):
        model.with_name(name).write_text("a good day\n")
    names, _ = compiled(model, target="cpu", samples=model.parent / given, preprocessor=tmp_path / "tokenizer.json")
    assert ("vocab.txt" in names, "config.json" in names) == (False, True)


def test_a_pipeline_does_not_copy_its_samples(tmp_path):
    source = shutil.copytree(DATA / "encoder-decoders" / "t5", tmp_path / "t5")
    (source / "chat_template.jinja").write_text("a good day\n")
    names, _ = compiled(source, target="cpu", pipeline=True, context_length=8, samples=source / "chat_template.jinja")
    assert ("chat_template.jinja" in names, "tokenizer.json" in names) == (False, True)


def test_a_multi_modal_folders_readme_names_no_programs(tmp_path):
    source = with_vision(tmp_path / "seeing")
    report = api.compile_model(source, tmp_path / "out", parts={"vision": "cpu"}, verify="none")
    folder = Path(report.output)
    assert not (folder / "usage").exists()
    assert "usage" not in (folder / "README.md").read_text("utf-8")
