"""--estimate: simulated by Qualcomm's compiler, or measured where the target is this machine."""

import json

import numpy as np
import pytest

import workbench as api
from tests.models import dense, weights
from tests.support import workbench, write_model
from workbench.records.report.latency import latency_details, latency_sentence

CONV = "Conv<pads=[1,1,1,1]>"


def estimate_of(tmp_path, body, size=32):
    text = f"g (float[1,64,{size},{size}] x) => (float[1,64,{size},{size}] y) {{ {body} }}"
    model = write_model(tmp_path / "m.onnx", text, w=weights(64, 64, 3, 3))
    return api.compile_model(model, tmp_path / "out", estimate=True, verify="none", overwrite=True)


@pytest.mark.emulator
@pytest.mark.simulator
def test_more_work_takes_longer_and_spills(tmp_path):
    body = f"a = {CONV}(x, w) b = Relu(a) y = {CONV}(b, w)"
    small, large = (estimate_of(tmp_path, body, size).estimate for size in (32, 512))
    assert 0 < small.low_ms < small.latency_ms < small.high_ms < large.latency_ms / 50
    assert small.memory_bytes > 64 * 32 * 32 * 4
    assert (small.spill_bytes, small.lower_bound_only, small.method) == (0, False, "simulated")
    assert large.spill_bytes > 2**20
    assert "of intermediate results" in " ".join(latency_details(large))
    assert not list((tmp_path / "out").rglob("*.csv"))


@pytest.mark.emulator
@pytest.mark.simulator
def test_each_partition_counts_once_and_cpu_nodes_are_said_to_be_left_out(tmp_path):
    one = estimate_of(tmp_path, f"y = {CONV}(x, w)").estimate
    body = f"a = {CONV}(x, w) b = Hardmax<axis=1>(a) c = {CONV}(b, w) d = Hardmax<axis=1>(c) y = {CONV}(d, w)"
    text = f"g (float[1,64,32,32] x) => (float[1,64,32,32] y) {{ {body} }}"
    model = write_model(tmp_path / "three.onnx", text, w=weights(64, 64, 3, 3))
    report = api.compile_model(model, tmp_path / "out", estimate=True, verify="none", fit=False)
    assert report.placement.partitions == 3
    # The inner ones change no layout, so each takes less than one alone. Counted twice, they would pass 2.9 times.
    assert 1.5 < report.estimate.latency_ms / one.latency_ms < 2.5
    assert "without the CPU nodes" in latency_sentence(report.estimate)


@pytest.mark.emulator
@pytest.mark.simulator
def test_an_operator_without_a_cost_makes_it_a_lower_bound(tmp_path):
    text = """<ir_version: 10, opset_import: ["": 17, "com.microsoft": 1]> g (float[1,4,256] x) => (float[1,4,256] y) {
        y = com.microsoft.MatMulNBits<K=256, N=256, bits=4, block_size=32>(x, w, s) }"""
    model = write_model(tmp_path / "m.onnx", text, w=np.ones((256, 8, 16), np.uint8), s=np.ones(2048, np.float32))
    result = workbench("compile", model, "-o", tmp_path / "out", "--estimate", "--verify=none")
    assert "Estimated latency: over " in result.stdout
    assert "lower bound: the simulator has no cost for MatMulNBits" in result.stdout + result.stderr
    stored = json.loads((tmp_path / "out/m-snapdragon-x-elite/report.json").read_text("utf-8"))
    assert stored["estimate"]["lower_bound_only"] is True


def test_a_target_that_is_here_is_measured(tmp_path):
    report = api.compile_model(dense(tmp_path / "m.onnx"), tmp_path / "out", target="cpu", estimate=True)
    estimate = report.estimate
    assert (estimate.method, estimate.latency_ms) == ("measured", estimate.device.median_ms)
    for times in (estimate.device, estimate.cpu):
        assert times.runs >= 20
        assert 0 < times.median_ms <= times.p95_ms
        assert times.load_ms > 0
    assert api.read_report(tmp_path / "out/m-cpu").estimate == estimate


def test_nothing_is_estimated_unasked(tmp_path):
    assert api.compile_model(dense(tmp_path / "m.onnx"), tmp_path / "out", verify="none").estimate is None
