"""Tiny decoders as real exporters write them, against PyTorch's logits."""

import json
import shutil

import numpy as np
import pytest

from tests.support import DECODERS, fit, run_on_cpu, workbench
from workbench.graph.kv_cache.exclude import exclude_kv_cache
from workbench.graph.kv_cache.reference import first_pass_feeds
from workbench.graph.model.loading import load_model
from workbench.graph.model.sample import write_sample
from workbench.graph.transforms.dimensions import fix_dimensions

FLOAT = ["gpt2-concat", "llama-concat", "llama-gqa", "llama-mha"]
DIMS = {"batch_size": 1, "sequence_length": 16}


def opened(name):
    return load_model(DECODERS / name / "model.onnx")


def padded(model, name, *sides):
    """Feeds with a row for each side, holding 11 real tokens; their places; and PyTorch's logits for those."""
    with np.load(DECODERS / name.removesuffix("-int4") / "expected.npz") as expected:
        ids, logits = expected["input_ids"][0], expected["logits"][0]
    mask = np.array([{"none": [1] * 16, "right": [1] * 11 + [0] * 5, "left": [0] * 5 + [1] * 11}[s] for s in sides])
    positions = np.maximum(mask.cumsum(1) - 1, 0)
    feeds = {"input_ids": ids[positions] * mask, "attention_mask": mask, "position_ids": positions}
    return {value.name: feeds[value.name] for value in model.graph.inputs}, mask > 0, logits[positions[mask > 0]]


def sides_of(name):
    """GroupQueryAttention is told only how many tokens are real, so it has no padding on the left."""
    return ("right", "none") if "gqa" in name else ("right", "none", "left")


@pytest.mark.parametrize("name", FLOAT)
def test_logits_match_before_and_after_fit(name):
    model = opened(name)
    cache = exclude_kv_cache(model)
    assert (len(cache.inputs), len(cache.outputs)) == (4, 4)
    assert cache.bytes_per_token == (1024 if "gpt2" in name else 512)
    assert all(value.shape == ["batch_size", "sequence_length"] for value in model.graph.inputs)
    assert [value.name for value in model.graph.outputs] == ["logits"]
    feeds, real, expected = padded(model, name, *sides_of(name))
    np.testing.assert_allclose(run_on_cpu(model, feeds)["logits"][real], expected, atol=1e-4)
    fix_dimensions(model, DIMS | {"batch_size": len(real)})
    assert not fit(model).declined
    assert {node.domain for node in model.graph} == {""}
    np.testing.assert_allclose(run_on_cpu(model, feeds)["logits"][real], expected, atol=1e-4)


def test_int4_logits_are_identical():
    model, original = opened("llama-gqa-int4"), opened("llama-gqa-int4")
    exclude_kv_cache(model)
    feeds, *_ = padded(model, "llama-gqa-int4", "none")
    expected = run_on_cpu(original, feeds | first_pass_feeds(original, DIMS))["logits"]
    np.testing.assert_array_equal(run_on_cpu(model, feeds)["logits"], expected)


def test_excluding_reads_no_weights(tmp_path):
    folder = shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat")
    model = load_model(folder / "model.onnx")
    (folder / "model.onnx.data").unlink()
    assert exclude_kv_cache(model).bytes_per_token == 512


def test_editing_a_genai_folder_gives_a_plain_model_that_stands_alone(tmp_path):
    folder = shutil.copytree(DECODERS / "llama-gqa", tmp_path / "chat")
    result = workbench("edit", folder, "-o", tmp_path / "scorer.onnx", "--exclude-kv-cache")
    assert result.returncode == 0, result.stderr
    assert "GenAI" in result.stdout + result.stderr
    shutil.rmtree(folder)
    feeds, real, expected = padded(load_model(tmp_path / "scorer.onnx"), "llama-gqa", "none")
    np.testing.assert_allclose(run_on_cpu(tmp_path / "scorer.onnx", feeds)["logits"][real], expected, atol=1e-4)


def test_the_flag_says_so_when_there_is_no_cache(tmp_path):
    result = workbench("edit", write_sample(tmp_path), "-o", tmp_path / "same.onnx", "--exclude-kv-cache")
    assert result.returncode == 0
    assert "no KV cache" in result.stdout + result.stderr


@pytest.mark.emulator
@pytest.mark.parametrize("name", FLOAT)
def test_the_whole_decoder_runs_on_the_npu_with_a_padded_batch(name, tmp_path):
    model = opened(name)
    exclude_kv_cache(model)
    feeds, real, _ = padded(model, name, *sides_of(name)[-2:], "right")
    np.savez(tmp_path / "inputs.npz", **feeds)
    result = workbench(
        *("compile", DECODERS / name / "model.onnx", "-o", tmp_path, "--target", "snapdragon-x-elite", "--json"),
        *("--exclude-kv-cache", "--dim", f"batch_size={len(real)}", "--dim", "sequence_length=16"),
        *("--verify", "full", "--inputs", tmp_path / "inputs.npz"),
    )
    assert result.returncode == 0, result.stderr
    report = json.loads(result.stdout)
    assert (report["placement"]["partitions"], report["placement"]["cpu_nodes"]) == (1, 0)
    assert report["verification"]["outputs"][0]["cosine"] >= 0.999
    assert len(report["edits"]) > 2
