"""The steps that a sentence-transformers model's files ask for."""

import numpy as np
import pytest

import workbench as api
from tests.graph.steps.models import assert_close, outputs_after
from tests.samples.support import write_json
from tests.sentence_models import BIAS, DENSE, FIRST_TOKEN, NORMALIZE, PROMPTS, TABLE, WEIGHT, write_embedder

PROJECTION = "dense:weights=2_Dense/model.safetensors,activation=tanh"
RENAME = "rename:to=sentence_embedding"
CURRENT_POOLING = "sentence_transformers.sentence_transformer.modules.pooling.Pooling"


def proposed(path):
    return [step.removeprefix("post:") for step in api.inspect_model(path).steps.proposed]


def warnings(path, *steps):
    return " ".join(api.inspect_model(path, post=steps).steps.warnings)


@pytest.mark.parametrize("file", ["model.onnx", "onnx/model.onnx"])
def test_the_proposed_steps_give_the_embedding(tmp_path, file):
    path = write_embedder(tmp_path, FIRST_TOKEN, DENSE, ("Dropout", {"dropout": 0.1}), NORMALIZE, file=file)
    steps = api.inspect_model(path).steps.proposed
    feeds = {"input_ids": np.array([[5, 6, 0]]), "attention_mask": np.array([[1, 1, 0]])}
    expected = np.tanh(TABLE[[5]] @ WEIGHT.T + BIAS)
    assert_close(outputs_after(path, feeds, steps=steps)["sentence_embedding"], expected / np.linalg.norm(expected))
    assert api.inspect_model(path, steps=steps).steps.warnings == ()
    assert proposed(path.with_name("edited.onnx")) == []


@pytest.mark.parametrize(
    ("pooling", "library", "expected"),
    [
        (("Pooling", {}), {}, ["mean-pool"]),
        (("Pooling", {"pooling_mode_mean_tokens": True, "pooling_mode_max_tokens": True}), {}, ["pool:modes=max/mean"]),
        ((CURRENT_POOLING, {"pooling_mode": ["lasttoken", "cls"]}), {}, ["pool:modes=last/first"]),
        ((CURRENT_POOLING, {"pooling_mode": "lasttoken"}), {"truncate_dim": 2}, ["last-token", "truncate:size=2"]),
        (("Pooling", {"include_prompt": False}), PROMPTS, ["pool:modes=mean,skip-prompt=query"]),
    ],
)
def test_old_and_current_formats_are_read(tmp_path, pooling, library, expected):
    assert proposed(write_embedder(tmp_path, pooling, library=library)) == [*expected, RENAME]


def test_steps_that_contradict_the_modules_get_a_warning(tmp_path):
    path = write_embedder(tmp_path, FIRST_TOKEN, DENSE, NORMALIZE)
    assert "gives a vector for each token" in warnings(path)
    assert f"leave out {PROJECTION}" in warnings(path, "first-token", "l2-normalize")
    assert f"first-token, then {PROJECTION}, then l2-normalize" in warnings(
        path, "first-token", "l2-normalize", PROJECTION
    )
    assert warnings(path, "pool:modes=first", PROJECTION, "truncate:size=2", "l2-normalize", "cast:to=float16") == ""
    [note] = api.edit_model(path, tmp_path / "out.onnx", post=["mean-pool", PROJECTION, "l2-normalize"]).notes
    assert "mean-pool contradicts modules.json, which pools with first-token" in note


def test_an_export_that_holds_the_embedding_is_not_pooled_again(tmp_path):
    path = write_embedder(tmp_path / "whole", FIRST_TOKEN, NORMALIZE, pooled=True)
    assert (proposed(path), warnings(path)) == (["drop:on=token_embeddings"], "")
    assert "contradicts" in warnings(path, "mean-pool")
    path = write_embedder(tmp_path / "prompt", ("Pooling", {"include_prompt": False}), library=PROMPTS, pooled=True)
    assert proposed(path) == ["drop:on=sentence_embedding", "pool:modes=mean,skip-prompt=query", RENAME]
    assert "pools the prompt's tokens too" in warnings(path)


@pytest.mark.parametrize(
    ("modules", "transformer", "words"),
    [
        ([("LSTM", {}), FIRST_TOKEN], {}, "the module LSTM"),
        ([FIRST_TOKEN, ("own_code.Dense", {})], {}, "the module own_code.Dense"),
        ([DENSE], {}, "the sequence Transformer, Dense"),
        ([("Pooling", {"pooling_mode": "median"})], {}, "the pooling mode median"),
        ([FIRST_TOKEN, ("Dense", {"activation_function": "torch.nn.Mish"})], {}, "the activation torch.nn.Mish"),
        ([FIRST_TOKEN, ("Normalize", {"module_input_name": "token_embeddings"})], {}, "sets module_input_name"),
        ([FIRST_TOKEN, ("LayerNorm", {"dimension": 4})], {}, "pickled weights are never loaded"),
        ([("Pooling", None)], {}, "1_Pooling/config.json is not beside it"),
        ([FIRST_TOKEN], {"modality_config": {"message": {}}}, "chat template"),
    ],
)
def test_what_is_not_reproduced_is_named_and_nothing_is_proposed(tmp_path, modules, transformer, words):
    path = write_embedder(tmp_path, *modules, transformer=transformer)
    assert proposed(path) == []
    assert words in warnings(path, "mean-pool")


def test_another_programs_list_of_modules_is_passed_over(tmp_path):
    path = write_embedder(tmp_path)
    write_json(tmp_path / "modules.json", {"plugins": ["a"]})
    assert (proposed(path), warnings(path)) == ([], "")


@pytest.mark.parametrize(
    ("transformer", "expected"), [({"max_seq_length": 384}, 384), ({}, 256), ({"max_seq_length": 8192}, 512)]
)
def test_the_models_length_is_proposed(tmp_path, transformer, expected):
    path = write_embedder(tmp_path, FIRST_TOKEN, transformer=transformer)
    write_json(tmp_path / "tokenizer_config.json", {"model_max_length": 256})
    assert api.inspect_model(path).dimensions[1].proposal == expected
