"""What is called passed, partial and failed, and on what evidence."""

import json

import numpy as np
import pytest

from tests.stages.verify.compiled import assert_partial, assert_right, errors_in_emulator
from tests.support import workbench, write_model
from workbench import JobFailed, compile_model
from workbench.records.report.attention import attention
from workbench.records.report.figures import tone
from workbench.records.report.verdict import verdict
from workbench.stages.compile import compiling
from workbench.stages.verify import findings, reference

pytestmark = pytest.mark.emulator
EYE = np.eye(16, dtype=np.float32)
AMPLIFIER = """
g (float[1, 16] x) => (float[1, 16] y) {
    [first] a = MatMul(x, up)
    [rectify] b = Relu(a)
    [second] c = MatMul(b, up)
    [again] d = Relu(c)
    [back] y = MatMul(d, down)
}"""
LOUDNESS = """g (float[1, 256] x) => (float[1, 16] y) <float one = {1}> {
    [frames] a = MatMul(x, w)  [power] b = Mul(a, a)  c = Add(b, one)  y = Log(c)
}"""


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def chaos(path, end):
    """Each layer magnifies the rounding of the one before."""
    body = " ".join(f"m{i} = MatMul(v{i}, w) v{i + 1} = Tanh(m{i})" for i in range(40))
    text = f"g (float[1, 64] v0) => (float[1, 64] y) {{ {body} {end} }}"
    return write_model(path, text, w=0.36 * np.random.default_rng(0).normal(size=(64, 64)).astype("f"))


def test_an_overflow_is_rescaled_and_stays_on_the_npu(tmp_path):
    report = compile_model(write_model(tmp_path / "m.onnx", AMPLIFIER, up=EYE * 1000, down=EYE / 1000), tmp_path)
    assert_right(report)
    assert ([(r.node, r.action) for r in report.repairs], report.placement.cpu_nodes) == ([("second", "rescale")], 0)


def test_where_nothing_can_run_the_simulation_repairs_and_is_never_green(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "runner_for", lambda *_: None)
    report = compile_model(write_model(tmp_path / "m.onnx", AMPLIFIER, up=EYE * 1000, down=EYE / 1000), tmp_path)
    check = report.verification
    assert (check.status, check.method, check.ran_on, tone(report)) == ("not_run", "simulated", None, "warning")
    assert [repair.action for repair in report.repairs] == ["rescale"]


def test_an_overflow_that_leaves_the_outputs_right_is_left(tmp_path):
    text = """g (float[1, 16] x) => (float[1, 16] y) <float k = {1000}, float less = {0.001}> {
        a = Mul(x, k) b = MatMul(a, up) c = Mul(b, less) y = Tanh(c)
    }"""
    report = compile_model(write_model(tmp_path / "m.onnx", text, up=EYE * 1000), tmp_path)
    assert_right(report)
    assert report.repairs == []


def test_a_costly_cure_for_a_range_that_may_never_come_is_left_and_named(tmp_path):
    text = "g (float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) { [large] y = Conv(x, w) }"
    source = write_model(tmp_path / "m.onnx", text, w=np.full((3, 3, 1, 1), 300, np.float32))
    result = workbench("compile", source, "-o", tmp_path, "--json")
    check = json.loads(result.stdout)["verification"]
    assert (result.returncode, check["status"], check["method"]) == (0, "partial", "outputs")
    assert "On pixels from 0 to 255" in check["unchecked"][0]
    assert not any(output["problem"] for output in check["outputs"])

    np.savez(tmp_path / "unit.npz", x=np.random.default_rng(0).random((1, 3, 8, 8)))
    assert_right(compile_model(source, tmp_path / "unit", samples=tmp_path / "unit.npz"))
    np.savez(tmp_path / "bytes.npz", x=np.full((1, 3, 8, 8), 200))
    with pytest.raises(JobFailed, match=r"node large \(Conv\) overflows"):
        compile_model(source, tmp_path / "bytes", samples=tmp_path / "bytes.npz")


def test_a_preprocessor_config_rules_other_ranges_out(tmp_path):
    text = "g (float[1, 3, 8, 8] x) => (float[1, 3, 8, 8] y) { y = Conv(x, w) }"
    source = write_model(tmp_path / "m.onnx", text, w=np.full((3, 3, 1, 1), 300, np.float32))
    config = {"size": {"height": 8, "width": 8}, "image_mean": [0.5] * 3, "image_std": [0.5] * 3}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(config))
    assert_right(compile_model(source, tmp_path / "out"))


def test_garbage_in_every_range_fails_with_no_node_to_blame(tmp_path):
    with pytest.raises(JobFailed, match="rounding probably builds up") as failure:
        compile_model(chaos(tmp_path / "m.onnx", "y = Neg(v40)"), tmp_path)
    assert failure.value.report.verification.first_wrong_node is None


def test_drift_on_made_up_inputs_asks_for_samples(tmp_path):
    only_where_negative = "n = Neg(v0) gate = Relu(n) y = Mul(v40, gate)"
    report = compile_model(chaos(tmp_path / "m.onnx", only_where_negative), tmp_path)
    assert_partial(report, "On standard normal values")
    assert (report.repairs, verdict(report).count("Partly checked")) == ([], 1)
    assert any("samples" in item.advice for item in attention(report))


def test_a_wrong_output_on_real_inputs_fails_with_no_node_to_blame(tmp_path):
    source = write_model(tmp_path / "m.onnx", "g (float[1, 16] x) => (float[1, 16] y) { y = MatMul(x, w) }", w=EYE)
    np.savez(tmp_path / "secret.npz", x=normal(1, 16))
    with pytest.raises(JobFailed, match="On one of your samples, the output y is off by") as failure:
        compile_model(source, tmp_path / "out", samples=tmp_path / "secret.npz", max_error=1e-6)
    report = failure.value.report
    assert (report.verification.status, report.repairs) == ("failed", [])
    assert any("The sample that differs is secret.npz" in note for note in report.notes)
    stored = json.loads((tmp_path / "out" / "m-snapdragon-x-elite.failed" / "report.json").read_text())
    assert not any("secret" in note for note in stored["notes"])


def test_loud_samples_after_quiet_ones_are_checked_too(tmp_path):
    source = write_model(tmp_path / "m.onnx", LOUDNESS, w=normal(256, 16))
    waves = normal(100, 256) * np.repeat([0.1, 300], 50)[:, None].astype(np.float32)
    np.savez(tmp_path / "waves.npz", x=waves)
    report = compile_model(source, tmp_path, samples=tmp_path / "waves.npz")
    assert_right(report)
    assert max(errors_in_emulator(report, source, [{"x": waves[:1]}, {"x": waves[-1:]}])) < 0.02


def test_the_simulation_finds_the_one_bad_sample_and_the_emulator_gets_it(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SAMPLE_SECONDS", 600)
    source, waves = write_model(tmp_path / "m.onnx", LOUDNESS, w=normal(256, 16)), normal(200, 256)
    waves[137] *= 100
    np.savez(tmp_path / "waves.npz", x=waves)
    with pytest.raises(JobFailed, match=r"node power \(Mul\) overflows") as failure:
        compile_model(source, tmp_path, samples=tmp_path / "waves.npz", repair=False)
    check = failure.value.report.verification
    assert (check.simulated, check.available, check.samples) == (200, 200, 1)


def test_past_the_time_limit_the_report_says_how_many_samples_ran(tmp_path, monkeypatch):
    monkeypatch.setattr(reference, "SAMPLE_SECONDS", 0)
    np.savez(tmp_path / "waves.npz", x=normal(30, 256))
    source = write_model(tmp_path / "m.onnx", LOUDNESS, w=normal(256, 16))
    report = compile_model(source, tmp_path, samples=tmp_path / "waves.npz")
    assert (report.verification.simulated, report.verification.available) == (4, 30)
    assert "4 of your 30 samples" in (tmp_path / "m-snapdragon-x-elite" / "report.html").read_text(encoding="utf-8")


def test_an_earlier_job_with_small_angles_does_not_vouch_for_large_ones(tmp_path):
    text = "g (float[8, 16] x) => (float[8, 16] y) { a = Mul(x, k) b = Sin(a) y = MatMul(b, w) }"
    for name, factor in (("small", 1.5), ("large", 3001)):
        source = write_model(tmp_path / f"{name}.onnx", text, k=np.array(factor, np.float32), w=normal(16, 16))
        report = compile_model(source, tmp_path)
        assert_right(report)
        assert errors_in_emulator(report, source, [{"x": normal(8, 16, seed=3)}])[0] < 0.02


def test_one_token_with_a_huge_row_is_tried(tmp_path):
    text = """g (int64[1, 4] ids) => (float[1, 4, 16] y) <float epsilon = {0.001}> {
        e = Gather(table, ids)  a = MatMul(e, w)  q = Mul(a, a)  m = ReduceMax<axes = [-1]>(q)
        s = Add(m, epsilon)  r = Sqrt(s)  y = Div(a, r)
    }"""
    table = normal(5000, 16)
    table[4321] *= 200
    header = '<ir_version: 10, opset_import: ["": 17]>'
    source = write_model(tmp_path / "m.onnx", header + text, table=table, w=normal(16, 16))
    report = compile_model(source, tmp_path)
    assert_right(report)
    assert errors_in_emulator(report, source, [{"ids": np.array([[7, 4321, 9, 11]])}])[0] < 0.02


def test_noise_leaves_only_the_outputs_that_it_reaches_unchecked(tmp_path):
    text = """g (float[1, 64] x) => (float[1, 64] y, float[1, 64] a) {
        [noise] n = RandomNormalLike(x) a = Relu(x) y = Add(a, n)
    }"""
    model = write_model(tmp_path / "m.onnx", text)
    with pytest.raises(JobFailed, match="draws random numbers in noise"):
        compile_model(model, tmp_path, verify="full")
    report = compile_model(model, tmp_path)
    assert_partial(report, "no two runs agree on y.")
    assert [output.name for output in report.verification.outputs] == ["a"]


def test_a_faint_dither_is_no_excuse(tmp_path):
    text = "g (float[1, 64] x) => (float[1, 64] y) { n = RandomNormalLike<scale = 1e-5>(x) a = Abs(x) y = Add(a, n) }"
    assert_right(compile_model(write_model(tmp_path / "m.onnx", text), tmp_path))


def test_noise_that_the_inputs_turn_off_is_no_excuse(tmp_path):
    text = """g (float[1, 64] x, float[1] level) => (float[1, 64] y) {
        n = RandomNormalLike(x)  noise = Mul(n, level)  a = Sigmoid(x)  y = Add(a, noise)
    }"""
    np.savez(quiet := tmp_path / "quiet.npz", x=np.linspace(-3, 3, 64)[None], level=[0])
    with pytest.raises(JobFailed, match="is off by") as failure:
        compile_model(
            write_model(tmp_path / "m.onnx", text), tmp_path, verify="full", inputs=quiet, max_error=1e-7, repair=False
        )
    assert "random" not in str(failure.value)


def test_inputs_that_cannot_run_the_original_leave_it_partial(tmp_path):
    text = "g (float[4, 4] x, int64[2] shape) => (float[4, 4] y, float[a, b] z) { y = Relu(x) z = Reshape(y, shape) }"
    report = compile_model(write_model(tmp_path / "m.onnx", text), tmp_path)
    assert_partial(report, "No numbers were checked")
    assert (report.verification.method, report.verification.needs) == ("load", ["samples"])


def test_nodes_that_were_moved_in_vain_go_back_to_the_npu(tmp_path):
    """The shift loses digits. But the NPU's Softplus misses these limits too, and nothing else could stay there."""
    text = """g (float[8, 16] x) => (float[8, 16] y) <float k = {100}, float less = {102}> {
        a = Add(x, k)  b = Abs(a)  c = Sub(b, less)  y = Softplus(c)
    }"""
    events = []
    report = compile_model(write_model(tmp_path / "m.onnx", text), tmp_path, max_error=0.004, on_event=events.append)
    assert any("repair 1" in getattr(event, "detail", "") for event in events)
    assert (report.verification.status, report.repairs, report.placement.cpu_nodes) == ("partial", [], 0)


def test_an_error_on_every_sample_is_not_put_down_to_near_ties(tmp_path, monkeypatch):
    monkeypatch.setattr(findings, "_MOST_LOOKED_INTO", 0)  # as where no guilty node is found
    text = """g (float[1, 16] x) => (float[1, 16] y, int64[1] best) {
        y = Softplus(x)  best = ArgMax<axis = 1, keepdims = 0>(x)
    }"""
    np.savez(tmp_path / "x.npz", x=normal(40, 16) - 2)
    options = {"samples": tmp_path / "x.npz", "max_error": 0.003, "repair": False}
    source = write_model(tmp_path / "m.onnx", text)
    with pytest.raises(JobFailed, match="On one of your samples"):
        compile_model(source, tmp_path, **options)
