"""The profile and --tune, with Qualcomm's real simulator."""

import json
from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.models import weights
from tests.support import workbench, write_model
from workbench.records.report.attention import attention
from workbench.targets.simulation import Span, shares_of

HEAVY = """g (float[1, 64, 64, 64] x) => (float[1, 64, 64, 64] y) {
    [small] a = Conv(x, point) [heavy] b = Conv <pads = [4, 4, 4, 4]> (a, wide) [relu] c = Relu(b) y = Conv(c, point)
}"""
LOOKUP = """g (int64[1, 8] input_ids) => (float[1, 8, 64] y) {
    [lookup] e = Gather(table, input_ids) a = MatMul(e, w) y = Tanh(a)
}"""


def heavy(folder):
    return write_model(folder / "m.onnx", HEAVY, point=weights(64, 64, 1, 1), wide=weights(64, 64, 9, 9))


@pytest.fixture
def lookup(tmp_path):
    return write_model(tmp_path / "m.onnx", LOOKUP, table=weights(40000, 64), w=weights(64, 64))


def test_an_instant_is_shared_among_the_busy_units():
    spans = [Span("a", 0, 4), Span("b", 2, 2), Span("b", 10, 1), Span("idle", 5, 0)]
    assert shares_of(spans) == pytest.approx({"a": 0.6, "b": 0.4})


@pytest.mark.emulator
@pytest.mark.simulator
def test_the_profile_finds_the_heavy_node(tmp_path, out):
    report = api.compile_model(heavy(tmp_path), out, estimate=True, verify="none")
    first = report.estimate.layers[0]
    assert (first.node, first.op) == ("heavy", "Conv")
    assert 0.5 < first.share < 0.95 <= sum(layer.share for layer in report.estimate.layers) < 1.001
    assert "Where the time goes" in Path(report.folder, "report.html").read_text("utf-8")


@pytest.mark.emulator
@pytest.mark.simulator
def test_the_offered_cure_is_faster_right_and_repeatable(lookup, out, tmp_path):
    plain = api.compile_model(lookup, out, estimate=True, name="plain")
    [remedy] = (each.remedy for each in attention(plain) if each.title == "It may run faster")
    tuned = api.compile_model(lookup, out, **remedy.options)
    assert (tuned.tuning.before_ms, tuned.verification.status) == (plain.estimate.latency_ms, "passed")
    assert tuned.estimate.latency_ms == tuned.tuning.after_ms < tuned.tuning.before_ms / 1.5
    assert [(each.node, each.planned) for each in tuned.placement.fallbacks] == [("lookup", True)]
    assert next(each.share for each in tuned.estimate.layers if each.node == "lookup") > 0
    assert "Time in lookup" in workbench("compare", plain.folder, tuned.folder).stdout

    assert tuned.request["pinned_forms"] == {"qnn:model": "cpu-lookup"}
    api.save_recipe(recipe := tmp_path / "r.json", lookup, tmp_path / "again", pinned_forms=tuned.tuning.pins)
    done = workbench("compile", recipe, "--json")
    assert "Tuning" not in done.stderr
    assert json.loads(done.stdout)["edits"] == tuned.edits


@pytest.mark.emulator
@pytest.mark.simulator
def test_nothing_moves_to_the_cpu_where_that_is_forbidden(lookup, out):
    report = api.compile_model(lookup, out, tune=True, require_full_npu=True, verify="none")
    assert (report.tuning.applied, report.placement.cpu_nodes) == ((), 0)
    assert report.tuning.after_ms == report.tuning.before_ms


@pytest.mark.emulator
@pytest.mark.simulator
def test_a_quantized_graph_is_tuned_as_it_is(lookup, out, tmp_path):
    np.savez(samples := tmp_path / "s.npz", input_ids=np.random.default_rng(0).integers(0, 40000, (24, 8)))
    report = api.compile_model(lookup, out, tune=True, quantize="w8a16", samples=samples, guard=0.9)
    assert (report.quantization.scheme, report.verification.status) == ("w8a16", "passed")
    assert (report.placement.nodes["lookup"], report.tuning.after_ms) == ("npu", report.estimate.latency_ms)


@pytest.mark.emulator
@pytest.mark.simulator
def test_a_sequence_in_rows_is_faster_and_right_in_the_emulator(tmp_path, out):
    text = """g (float[1, 32, 1001] x) => (float[1, 64, 501] y) {
        c = Conv <strides = [2], pads = [1, 1]> (x, w) y = Tanh(c)
    }"""
    report = api.compile_model(write_model(tmp_path / "m.onnx", text, w=weights(64, 32, 3)), out, tune=True)
    assert (report.tuning.pins, report.verification.status) == ({"qnn:model": "conv-rows"}, "passed")


@pytest.mark.emulator
@pytest.mark.simulator
def test_a_pin_that_has_no_effect_is_named_and_kept(lookup, out):
    pins = {"qnn:model": "split-heads", "qnn:model_8": "cpu-lookup"}
    report = api.compile_model(lookup, out, tune=True, pinned_forms=pins, verify="none")
    assert report.request["pinned_forms"] == {"qnn:model": "", "qnn:model_8": "cpu-lookup"}
    assert all(any(word in note for note in report.notes) for word in ("split-heads", "qnn:model_8"))


def test_an_unknown_form_is_refused_by_name(lookup, out):
    with pytest.raises(api.JobFailed, match=r"There is no form faster\. Pin some of these: cpu-lookup"):
        api.compile_model(lookup, out, pinned_forms={"qnn:model": "faster"})
