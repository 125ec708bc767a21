"""Where the whole output would take minutes, one of each block runs, and the result is never green."""

import shutil

import numpy as np
import onnx
import pytest

from tests.stages.verify.compiled import assert_partial, assert_right, errors_in_emulator
from tests.support import DECODERS, write_model
from workbench import compile_model
from workbench.records.report.attention import attention
from workbench.records.report.verdict import verdict
from workbench.stages.verify import durations

pytestmark = pytest.mark.emulator
LAYER = "a{n} = MatMul(v{n}, w{n})  [scale{n}] b{n} = Mul(a{n}, k)  c{n} = Softmax(b{n})  v{m} = Add(v{n}, c{n})"
LAYERS = 12


@pytest.fixture
def slow_emulator(monkeypatch):
    """There is time for a few small layers."""
    monkeypatch.setattr(durations, "MOST_SECONDS", 0.008)


def stack(path, factor):
    random, body = np.random.default_rng(0), " ".join(LAYER.format(n=n, m=n + 1) for n in range(LAYERS))
    weights = {f"w{n}": random.standard_normal((8, 8), np.float32) / 4 for n in range(LAYERS)}
    text = f"g (float[1, 8, 8] v0) => (float[1, 8, 8] v{LAYERS}) {{ {body} }}"
    return write_model(path, text, k=np.array(factor, np.float32), **weights)


def test_one_of_each_block_runs_and_the_remedy_checks_the_whole(tmp_path, slow_emulator):
    source = stack(tmp_path / "m.onnx", 0.5)
    report = compile_model(source, tmp_path)
    assert_partial(report, "The whole output was not run")
    check = report.verification
    assert (check.method, check.level, check.forms.run, check.forms.skipped) == ("blocks", "load", 1, 0)
    assert "1 distinct block compared in the emulator" in verdict(report)
    [remedy] = [item.remedy for item in attention(report) if item.remedy]
    assert_right(compile_model(source, tmp_path / "whole", **remedy.options))


def test_a_wrong_fusion_in_one_block_is_repaired_in_all(tmp_path, slow_emulator):
    source = stack(tmp_path / "m.onnx", -2)
    report = compile_model(source, tmp_path)
    assert [repair.node for repair in report.repairs] == [f"scale{n}" for n in range(LAYERS)]
    fresh = {"v0": np.random.default_rng(1).standard_normal((1, 8, 8), np.float32)}
    assert errors_in_emulator(report, source, [fresh])[0] < 0.05


def test_a_node_too_slow_to_run_is_not_counted_as_checked(tmp_path, slow_emulator):
    text = "g (float[1, 5, 256, 256] x) => (float[1, 5, 256, 256] y) { y = Sin(x) }"
    report = compile_model(write_model(tmp_path / "m.onnx", text), tmp_path)
    assert_partial(report, "Of its 1 distinct block, 1 did not run")
    assert "compared" not in verdict(report)


def test_a_chat_package_too_slow_for_a_twin_is_partial(tmp_path, monkeypatch):
    monkeypatch.setattr(durations, "MOST_SECONDS", 0.1)
    report = compile_model(DECODERS / "llama-gqa", tmp_path, window=8)
    assert_partial(report, "The whole output was not run")
    check = report.verification
    assert (check.method, check.twin, check.forms.skipped) == ("blocks", False, 0)
    assert check.forms.run and check.simulated


def test_a_chat_model_that_overflows_is_repaired_before_its_compile(tmp_path):
    source = shutil.copytree(DECODERS / "llama-gqa", tmp_path / "loud")
    model = onnx.load(source / "model.onnx")
    for weight in model.graph.initializer:
        if "up_proj" in weight.name or "down_proj" in weight.name:
            weight.CopyFrom(onnx.numpy_helper.from_array(300 * onnx.numpy_helper.to_array(weight), weight.name))
    onnx.save(model, source / "model.onnx")
    report = compile_model(source, tmp_path / "out", window=8)
    assert_right(report)
    assert report.verification.twin
    assert "overflows" in report.repairs[0].problem
