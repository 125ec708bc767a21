"""What an output stores for `workbench check` passes its own binary, and no other."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.graph.rewrites.operators import normal
from tests.support import write_model

MODEL = "g (float[1, 64] x) => (float[1, 64] embedding) { a = MatMul(x, u) b = Tanh(a) embedding = MatMul(b, v) }"


def quantized(folder, samples, v, **options):
    model = write_model(folder / "model" / "m.onnx", MODEL, u=normal(64, 64) / 8, v=v)
    return Path(api.compile_model(model, folder / "out", samples=samples, quantize="w8a8", **options).output)


@pytest.mark.emulator
def test_the_inputs_are_in_the_real_range_and_another_models_binary_fails(tmp_path):
    np.savez(samples := tmp_path / "samples.npz", x=(real := normal(60, 64, seed=3) / 100))
    v = normal(64, 64, seed=1)
    ours = quantized(tmp_path / "ours", samples, v, embed=True)
    theirs = quantized(tmp_path / "theirs", samples, v + normal(64, 64, seed=2) * 0.7, embed=True)
    assert api.check_output(ours.parent).status == "passed"
    shutil.copy(theirs, ours)
    assert api.check_output(ours.parent).status == "failed"
    stored = np.load(ours.parent / "check" / "0.npz")["input-0-0"]
    assert (0.005 < stored.std() < 0.02, np.isin(stored, real).any()) == (True, False)
    [entry] = json.loads((ours.parent / "check" / "samples.json").read_text())["models"]
    assert entry["limits"].get("min_cosine", 0.99) >= 0.9
    assert entry["limits"].get("max_error", 0.1) <= 0.5


def test_none_are_stored_where_generated_inputs_need_loose_limits(tmp_path):
    """Real inputs always cancel in the first product, and generated ones of the same range do not."""
    half = normal(60, 32)
    np.savez(samples := tmp_path / "samples.npz", x=np.hstack([half, half + normal(60, 32, seed=1) / 50]))
    text = "g (float[1, 64] x) => (float[1, 64] embedding) { a = MatMul(x, u) embedding = MatMul(a, v) }"
    u = np.vstack([np.eye(32), -np.eye(32)]).astype("f")
    model = write_model(tmp_path / "model" / "m.onnx", text, u=u, v=normal(32, 64, seed=2))
    report = api.compile_model(model, tmp_path / "out", target="cpu", samples=samples, quantize="w8a16")
    assert not (Path(report.output).parent / "check").exists()
    assert any("No samples are stored" in note and "--store-samples" in note for note in report.notes)


def test_a_quantized_model_that_gives_garbage_fails_verification_whatever_the_guard(tmp_path):
    text = """g (float[1, 64] x) => (float[1, 64] embedding) {
        a = MatMul(x, u)  b = MatMul(a, v)  c = Tanh(b)  embedding = MatMul(c, w)
    }"""
    u, v, w = (normal(64, 64, seed=seed) / 8 for seed in range(3))
    u[:, 0], v[0] = 300 * u[:, 0], 0
    np.savez(samples := tmp_path / "samples.npz", x=normal(30, 64))
    model = write_model(tmp_path / "model" / "m.onnx", text, u=u, v=v, w=w)
    with pytest.raises(api.JobFailed, match=r"under the threshold of 0\.9\b"):
        api.compile_model(model, tmp_path, target="cpu", samples=samples, quantize="w8a8", guard=0, verify="full")


def test_a_few_samples_that_quantization_loses_are_the_guards_matter(tmp_path):
    """Every third is so small that it rounds to zeros."""
    x = normal(60, 64)
    x[1::3] /= 1e4
    np.savez(samples := tmp_path / "samples.npz", x=x)
    output = quantized(tmp_path, samples, normal(64, 64, seed=1), target="cpu", guard=0.3, verify="full")
    report = api.read_report(output.parent)
    assert (report.quantization.figures.min_cosine < 0.5, report.verification.status) == (True, "passed")


@pytest.mark.emulator
def test_a_near_tie_passes_verification_and_the_stored_check(tmp_path):
    """Half precision cannot tell the first two scores apart."""
    text = "g (float[1, 3] x) => (int64[1] label) { s = MatMul(x, w) label = ArgMax<axis = 1, keepdims = 0>(s) }"
    model = write_model(tmp_path / "model" / "m.onnx", text, w=np.eye(3, dtype="f"))
    np.savez(inputs := tmp_path / "in.npz", x=np.float32([[5, 5.0001, 1]]))
    report = api.compile_model(model, tmp_path / "out", verify="full", inputs=inputs, store_samples=True)
    assert (report.verification.status, report.repairs) == ("passed", [])
    assert api.check_output(report.output).status == "passed"
