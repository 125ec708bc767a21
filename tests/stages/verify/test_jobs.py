"""Verification within real jobs."""

import json

import numpy as np
import pytest

from tests.stages.verify.test_verdicts import AMPLIFIER
from tests.support import DECODERS, workbench, write_model
from workbench import JobFailed, Progress, compile_model
from workbench.records.report.page import render_page
from workbench.records.report.verdict import verdict
from workbench.stages.compile import compiling
from workbench.stages.session import runner_for

SNAPDRAGON = "snapdragon-x-elite"
ROOT = "g (float[4] x) => (float[4] y) { y = Sqrt(x) }"


@pytest.mark.emulator
def test_overflow_fails_the_job_names_the_node_and_spares_the_good_output(tmp_path):
    eye = np.eye(16, dtype=np.float32)
    model = write_model(tmp_path / "amplifier.onnx", AMPLIFIER, up=eye * 1000, down=eye / 1000)
    np.savez(tmp_path / "small.npz", x=np.linspace(0.001, 0.01, 16)[None])
    good = compile_model(model, tmp_path / "out", target=SNAPDRAGON, verify="full", inputs=tmp_path / "small.npz")
    assert (good.verification.status, good.verification.ran_on) == ("passed", "emulator")
    assert good.verification.device_timing is None
    assert "Not run on a device" in verdict(good)
    folder = tmp_path / "out" / f"amplifier-{SNAPDRAGON}"
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}

    options = "--target", SNAPDRAGON, "--verify", "full", "--no-repair", "--overwrite", "--json"
    result = workbench("compile", model, "-o", tmp_path / "out", *options)
    report = json.loads(result.stdout)
    assert (result.returncode, report["status"], report["output"]) == (1, "failed", None)
    assert report["verification"]["overflow_node"] == "second"
    assert "node second (MatMul)" in report["error"]["message"]
    kept = folder.with_name(f"{folder.name}.failed")
    assert report["kept"] == str(kept)
    assert (kept / "amplifier_ctx.onnx").is_file()
    assert "node second (MatMul)" in (kept / "report.html").read_text(encoding="utf-8")
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


@pytest.mark.emulator
def test_a_decoder_without_its_cache_matches_the_original_with_an_empty_past(tmp_path):
    options = {"exclude_kv_cache": True, "dims": {"sequence_length": 8}, "post": ["last_token"]}
    report = compile_model(DECODERS / "llama-gqa", tmp_path, target=SNAPDRAGON, verify="full", **options)
    (logits,) = report.verification.outputs
    assert logits.cosine > 0.999
    assert 0 < logits.max_abs_diff < 0.1
    assert logits.top1_agreement == 1


def test_a_range_in_which_the_original_gives_nan_is_not_its_domain(tmp_path):
    report = compile_model(write_model(tmp_path / "root.onnx", ROOT), tmp_path, target="cpu", verify="full")
    assert report.verification.status == "passed"


def test_unsuitable_inputs_are_refused_before_the_compile(tmp_path):
    model, events = write_model(tmp_path / "root.onnx", ROOT), []
    np.savez(inputs := tmp_path / "in.npz", x=np.ones(5))
    with pytest.raises(JobFailed, match="shape 5, not 4"):
        compile_model(model, tmp_path, target="cpu", verify="full", inputs=inputs, on_event=events.append)
    assert {event.stage for event in events if isinstance(event, Progress)} == {"open"}


def test_an_original_that_does_not_run_is_not_blamed_on_the_compile(tmp_path):
    text = "g (int64[2] ids) => (float[2] y) { y = Gather(table, ids) }"
    model = write_model(tmp_path / "m.onnx", text, table=np.ones(3, np.float32))
    np.savez(inputs := tmp_path / "in.npz", ids=[0, 99])
    with pytest.raises(JobFailed, match="the original does not run on it"):
        compile_model(model, tmp_path, target="cpu", verify="full", inputs=inputs)


def test_a_device_is_timed_beside_the_cpu_and_sequences_are_left_out(tmp_path, monkeypatch):
    """The CPU stands in for the device, so this shows that both are timed and reported, and no more."""
    monkeypatch.setattr(compiling, "runner_for", lambda _, *rest: runner_for("device", *rest))
    text = "g (float[4] x) => (float[4] y, seq(float[4]) both) { y = Relu(x) both = SequenceConstruct(x, y) }"
    report = compile_model(write_model(tmp_path / "m.onnx", text), tmp_path, target="cpu", verify="full")
    verification = report.verification
    assert min(verification.device_timing.latency_ms, verification.cpu_timing.latency_ms) > 0
    assert "Latency" in render_page(report)
    assert [output.name for output in verification.outputs] == ["y"]
    assert any("Not compared" in note and "both" in note for note in report.notes)


@pytest.mark.emulator
def test_a_dynamically_quantized_model_is_not_blamed_for_overflow(tmp_path):
    text = """g (float[1, 4, 256] x) => (float[1, 4, 8] y) <float w_scale = {0.01}, int8 w_zero = {0}> {
        q, scale, zero = DynamicQuantizeLinear(x)
        sums = MatMulInteger(q, w, zero, w_zero)
        real = Cast<to = 1>(sums)
        both = Mul(scale, w_scale)
        y = Mul(real, both)
    }"""
    source = write_model(tmp_path / "m.onnx", text, w=np.full((256, 8), 100, np.int8))
    np.savez(tmp_path / "x.npz", x=np.random.default_rng(0).random((1, 4, 256), np.float32))
    with pytest.raises(JobFailed, match="rounds its activations") as caught:
        compile_model(source, tmp_path, verify="full", inputs=tmp_path / "x.npz", max_error=0)
    verification = caught.value.report.verification
    assert verification.overflow_node is None
    assert verification.outputs[0].max_abs_diff < 1, "the sums pass 3e6, and saturating them would be off by 120"
