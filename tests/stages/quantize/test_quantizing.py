"""Quantization on samples: its guard, mixed precision, and what it refuses."""

import numpy as np
import onnx
import pytest
from onnx.reference import ReferenceEvaluator

import workbench as api
from tests.graph.rewrites.operators import normal
from tests.jobs.evaluation.models import photo_model, text_model
from tests.support import run_on_cpu, workbench, write_model


def with_an_outlier(folder):
    """One channel of the second layer is huge and is then ignored, so 8 bits leave the others no steps."""
    text = """g (float[1, 64] x) => (float[1, 64] embedding) {
        [first] a = MatMul(x, u)  b = Tanh(a)  [wide] c = MatMul(b, v)  d = MatMul(c, w)  e = Tanh(d)
        embedding = MatMul(e, u)
    }"""
    u, v, w = (normal(64, 64, seed=seed) / 8 for seed in range(3))
    v[:, 0], w[0] = 300 * v[:, 0], 0
    np.savez(samples := folder / "samples.npz", x=normal(60, 64))
    return write_model(folder / "m.onnx", text, u=u, v=v, w=w), samples


@pytest.mark.emulator
@pytest.mark.parametrize("scheme", ["w8a8", "w8a16"])
def test_a_classifier_with_steps_is_wholly_on_the_npu_under_its_own_names(tmp_path, scheme):
    model, photos = photo_model(tmp_path, 30)
    report = api.compile_model(model, tmp_path / "out", samples=photos, quantize=scheme, post="topk:k=2")
    found = report.quantization
    assert (found.scheme, found.samples, found.held_out, found.passed) == (scheme, 20, 10, True)
    assert (report.placement.partitions, report.placement.cpu_nodes, report.placement.nodes["first"]) == (1, 0, "npu")
    assert (report.verification.status, report.verification.inputs) == ("passed", "given")
    assert [each.dtype for each in api.inspect_model(report.output).outputs] == ["float32", "int64"]


def test_edit_saves_a_standard_model_with_open_dimensions(tmp_path):
    model, sentences = text_model(tmp_path)
    result = workbench("edit", model, "-o", tmp_path / "q.onnx", "--samples", sentences, "--quantize", "w8a16")
    assert result.returncode == 0, result.stderr
    onnx.checker.check_model(saved := onnx.load(tmp_path / "q.onnx"), full_check=True)
    assert {node.domain for node in saved.graph.node} == {""}
    assert "DequantizeLinear" in {node.op_type for node in saved.graph.node}
    feeds = {"input_ids": np.array([[2, 3, 4]]), "attention_mask": np.ones((1, 3), np.int64)}
    np.testing.assert_allclose(
        run_on_cpu(tmp_path / "q.onnx", feeds)["logits"], run_on_cpu(model, feeds)["logits"], atol=0.1
    )


@pytest.mark.parametrize(
    ("node", "given", "result", "weight"),
    [
        ("Conv<group = 2>", (1, 32, 3, 3), "1, 8, 1, 1", (8, 16, 3, 3)),
        ("Gemm", (1, 144), "1, 8", (144, 8)),
        ("Gemm<transB = 1>", (1, 144), "1, 8", (8, 144)),
    ],
)
def test_the_bias_makes_up_for_the_mean_error_of_the_rounded_weights(tmp_path, node, given, result, weight):
    text = f"g (float{list(given)} x) => (float[{result}] y) {{ y = {node}(x, w, b) }}"
    model = write_model(tmp_path / "m.onnx", text, w=normal(*weight), b=normal(8))
    channels = 5 * normal(*given[:2], seed=1)  # uncorrected, rounding then shifts each result by about 0.3
    mean = (np.ones(given, np.float32).T * channels.T).T
    np.savez(samples := tmp_path / "s.npz", x=mean + normal(30, *given[1:], seed=2) / 10)
    api.edit_model(model, tmp_path / "q.onnx", samples=samples, quantize="w8a16")
    [found] = ReferenceEvaluator(str(tmp_path / "q.onnx")).run(None, {"x": mean})  # the runtime would fuse and round
    np.testing.assert_allclose(found, run_on_cpu(model, {"x": mean})["y"], atol=0.02)


@pytest.mark.emulator
def test_a_miss_raises_the_harmful_layer_alone(tmp_path):
    model, samples = with_an_outlier(tmp_path)
    report = api.compile_model(model, tmp_path / "out", samples=samples, quantize="w8a8")
    plain, mixed = report.quantization.candidates
    assert (plain.passes, mixed.passes, mixed.chosen) == (False, True, True)
    assert [(each.node, each.raised_to) for each in report.quantization.raised] == [("wide", "16 bits")]
    assert (report.placement.cpu_nodes, report.verification.status) == (0, "passed")


def test_a_guard_that_nothing_meets_fails_with_the_figures(tmp_path):
    model, samples = with_an_outlier(tmp_path)
    with pytest.raises(api.JobFailed, match="under the guard") as failure:
        api.compile_model(model, tmp_path / "out", target="cpu", samples=samples, quantize="w8a8", guard=1)
    assert 0.9 < failure.value.report.quantization.figures.mean_cosine < 1
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.emulator
def test_auto_keeps_float_when_only_float_passes_and_lists_every_candidate(tmp_path):
    model, samples = with_an_outlier(tmp_path)
    report = api.compile_model(
        model, tmp_path / "out", samples=samples, quantize="auto", guard=0.9999999, verify="none"
    )
    found = report.quantization
    assert found.scheme == "float"
    assert {each.scheme for each in found.candidates} == {"float", "w8a8", "w8a16"}
    assert all(each.estimate and each.bytes for each in found.candidates)


def test_amd_gets_signed_activations_and_a_note(tmp_path):
    model, photos = photo_model(tmp_path, 30)
    result = api.edit_model(model, tmp_path / "q.onnx", fit_for="amd-npu", samples=photos, quantize="w8a8", guard=0)
    assert onnx.TensorProto.UINT8 not in {each.data_type for each in onnx.load(tmp_path / "q.onnx").graph.initializer}
    assert any("never run" in note for note in result.notes)


@pytest.mark.parametrize(
    ("rows", "words"), [(None, "--samples"), (normal(5, 64), "needs 12"), (np.ones((40, 64), "f"), "identical")]
)
def test_it_never_calibrates_on_nothing(tmp_path, rows, words):
    model, samples = with_an_outlier(tmp_path)
    np.savez(samples, x=rows)
    with pytest.raises(api.WorkbenchError, match=words):
        api.edit_model(model, tmp_path / "q.onnx", quantize="w8a8", samples=None if rows is None else samples)
    assert not (tmp_path / "q.onnx").exists()


def test_a_quantized_model_is_refused(tmp_path):
    model, samples = with_an_outlier(tmp_path)
    api.edit_model(model, tmp_path / "q.onnx", quantize="w8a16", samples=samples)
    with pytest.raises(api.WorkbenchError, match="quantized already"):
        api.edit_model(tmp_path / "q.onnx", tmp_path / "again.onnx", quantize="w8a8", samples=samples)
