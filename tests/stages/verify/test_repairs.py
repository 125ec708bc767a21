"""The default check, and the loop that finds a wrong node and cures the model. All of it runs in the emulator."""

import threading

import numpy as np
import onnx
import pytest

from tests.stages.verify.test_jobs import AMPLIFIER
from tests.support import DATA, DECODERS, write_model
from workbench import Cancelled, JobFailed, Progress, compile_model
from workbench.graph.rewrites.portable import PORTABLE
from workbench.records.report.attention import pin_repairs
from workbench.records.report.figures import tone
from workbench.records.report.marks import node_marks
from workbench.records.report.verdict import verdict
from workbench.stages.compile import compiling
from workbench.stages.verify import budget
from workbench.targets.qualcomm.rewrites import catalogue

pytestmark = pytest.mark.emulator
CASES = DATA / "cases"
GUILTY = {
    "avgpool-ceil-mode": "AveragePool",
    "cast-round-trip-not-truncated": "Cast",
    "layernorm-by-sums-overflow": "ReduceSum",
    "log-floor-underflow": "Mul",
    "mod-int-above-2048": "Mod",
    "pad-edge-2d": "Pad",
    "resize-fractional-scale": "Resize",
}
BETWEEN = """g (float[1, 4, 10, 10] x) => (float[1, 4, 7, 7] y) <float[4] s = {1, 1, 0.75, 0.75}> {
    [before] a = Conv(x, w)
    [shrink] b = Resize<mode = "linear">(a, , s)
    [after] y = Conv(b, w)
}"""
EYE = np.eye(16, dtype=np.float32)


@pytest.fixture
def unknown_faults(monkeypatch):
    """As for a fault that no rewrite knows."""
    monkeypatch.setattr(catalogue, "REWRITES", tuple(r for r in catalogue.REWRITES if r not in catalogue.KNOWN_FAULTS))
    monkeypatch.setattr(catalogue, "REPAIRS", ())


@pytest.fixture
def slow_emulator(monkeypatch):
    monkeypatch.setattr(budget, "OUTPUTS_SECONDS", 0)


@pytest.fixture
def resized(tmp_path):
    return write_model(tmp_path / "m.onnx", BETWEEN, w=np.random.default_rng(0).normal(size=(4, 4, 1, 1)).astype("f"))


def assert_right(report):
    check = report.verification
    assert (check.status, check.method, check.warnings) == ("passed", "outputs", [])
    assert not any(output.problem for output in check.outputs)


@pytest.mark.parametrize("case", GUILTY)
def test_a_known_fault_needs_no_round(tmp_path, case):
    report = compile_model(CASES / f"wrong-{case}.onnxtxt", tmp_path)
    assert_right(report)
    assert (report.repairs, report.placement.cpu_nodes, tone(report)) == ([], 0, "good")
    assert (report.verification.level, report.verification.inputs) == ("full", "generated")


@pytest.mark.parametrize("case", GUILTY)
def test_the_loop_alone_names_the_node_and_cures_the_model(tmp_path, unknown_faults, case):
    model = onnx.parser.parse_model((CASES / f"wrong-{case}.onnxtxt").read_text())
    source = model.graph.input[0].name
    for node in model.graph.node:
        node.input[:] = ["negated" if name == source else name for name in node.input]
    model.graph.node.insert(0, onnx.helper.make_node("Neg", [source], ["negated"]))  # stays on the NPU
    report = compile_model(model, tmp_path)
    assert_right(report)
    assert report.repairs[0].op == GUILTY[case]
    assert node_marks(report)[report.repairs[0].node].kind == "Repaired"


def test_a_wrong_node_gets_an_equal_rewrite_where_there_is_one(tmp_path, resized, monkeypatch):
    monkeypatch.setattr(catalogue, "REWRITES", PORTABLE)
    report = compile_model(resized, tmp_path)
    assert_right(report)
    assert ([(r.node, r.action) for r in report.repairs], report.placement.cpu_nodes) == ([("shrink", "rewrite")], 0)


def test_repairs_show_as_progress_and_can_be_pinned(tmp_path, resized, unknown_faults):
    events = []
    report = compile_model(resized, tmp_path, on_event=events.append)
    assert [(r.node, r.action) for r in report.repairs] == [("shrink", "cpu")]
    assert any(isinstance(event, Progress) and "repair 1 of" in event.detail for event in events)
    compiled = onnx.load(report.output).graph
    assert [node.op_type for node in compiled.node] == ["EPContext", "Resize", "EPContext"]
    assert [value.name for value in compiled.input] == ["x"]
    pinned = compile_model(resized, tmp_path / "pinned", repair=False, **pin_repairs(report).options)
    assert_right(pinned)
    assert (pinned.repairs, pinned.placement.nodes["shrink"]) == ([], "cpu")


def test_a_repair_can_be_cancelled(tmp_path, resized, unknown_faults):
    cancel = threading.Event()
    with pytest.raises(Cancelled):
        compile_model(
            resized,
            tmp_path / "out",
            cancel=cancel,
            on_event=lambda e: "repair" in getattr(e, "detail", "") and cancel.set(),
        )
    assert not list((tmp_path / "out").glob("*"))


@pytest.mark.parametrize("off", ["repair", "fit"])
def test_without_repairs_the_job_fails_and_names_the_node(tmp_path, resized, unknown_faults, off):
    with pytest.raises(JobFailed, match=r"node shrink \(Resize\)") as failure:
        compile_model(resized, tmp_path, **{off: False})
    assert (failure.value.report.verification.first_wrong_node, failure.value.report.repairs) == ("shrink", [])


def test_a_node_is_kept_on_the_cpu_by_hand_as_it_is(tmp_path, resized):
    report = compile_model(resized, tmp_path, keep_on_cpu=["shrink", "nothing"])
    assert_right(report)
    assert [(each.node, each.op, each.planned) for each in report.placement.fallbacks] == [("shrink", "Resize", True)]
    assert any("nothing had no effect" in note for note in report.notes)


@pytest.mark.parametrize("level", ["none", "load"])
def test_the_lesser_levels_compare_and_repair_nothing(tmp_path, resized, unknown_faults, level):
    report = compile_model(resized, tmp_path, verify=level)
    assert (report.verification.level, report.verification.outputs, report.repairs, tone(report)) == (level, [], [], "")


def test_where_the_emulator_is_too_slow_single_nodes_find_the_fault_once(
    tmp_path, resized, unknown_faults, slow_emulator
):
    report = compile_model(resized, tmp_path)
    check = report.verification
    assert (check.level, check.status, check.method, [r.node for r in report.repairs]) == (
        "load",
        "passed",
        "nodes",
        ["shrink"],
    )
    assert (check.forms.run, check.forms.remembered) == (0, 2)
    assert "one by one" in verdict(report)
    assert_right(compile_model(resized, tmp_path / "again", verify="full", repair=False, **pin_repairs(report).options))


def test_a_heavy_form_is_shortened_to_fit_the_time(tmp_path, slow_emulator, monkeypatch):
    monkeypatch.setattr(budget, "NODES_SECONDS", 0.2)
    text = '<ir_version: 10, opset_import: ["": 20]> g (float[1, 9000, 8] x) => (float[1, 9000, 8] y) { y = Gelu(x) }'
    forms = compile_model(write_model(tmp_path / "m.onnx", text), tmp_path).verification.forms
    assert (forms.run, forms.shortened, forms.skipped) == (1, 1, 0)


def test_an_overflow_is_rescaled_and_stays_on_the_npu(tmp_path):
    report = compile_model(write_model(tmp_path / "m.onnx", AMPLIFIER, up=EYE * 1000, down=EYE / 1000), tmp_path)
    assert_right(report)
    assert ([(r.node, r.action) for r in report.repairs], report.placement.cpu_nodes) == ([("second", "rescale")], 0)


def test_where_nothing_can_run_the_range_is_simulated_and_never_green(tmp_path, monkeypatch):
    monkeypatch.setattr(compiling, "runner_for", lambda *_: None)
    report = compile_model(write_model(tmp_path / "m.onnx", AMPLIFIER, up=EYE * 1000, down=EYE / 1000), tmp_path)
    check = report.verification
    assert (check.status, check.method, check.ran_on, tone(report)) == ("not_run", "simulated", None, "")
    assert [repair.action for repair in report.repairs] == ["rescale"]


def test_an_overflow_that_leaves_the_outputs_right_is_a_warning(tmp_path):
    text = """g (float[1, 16] x) => (float[1, 16] y) <float k = {1000}, float less = {0.001}> {
        a = Mul(x, k) [square] b = MatMul(a, up) c = Mul(b, less) y = Tanh(c)
    }"""
    report = compile_model(write_model(tmp_path / "m.onnx", text, up=EYE * 1000), tmp_path)
    (warning,) = report.verification.warnings
    assert "square overflows" in warning and "--samples" in warning
    assert (report.repairs, tone(report)) == ([], "warning")


def test_drift_with_no_guilty_node_is_a_warning_but_fails_a_full_check(tmp_path):
    random, count = np.random.default_rng(0), 40
    body = " ".join(f"m{i} = MatMul(v{i}, w) v{i + 1} = Tanh(m{i})" for i in range(count))
    text = f"g (float[1, 64] v0) => (float[1, 64] v{count}) {{ {body} }}"
    model = write_model(tmp_path / "chaos.onnx", text, w=random.normal(scale=0.36, size=(64, 64)).astype("f"))
    report = compile_model(model, tmp_path)
    assert "No node is at fault" in report.verification.warnings[0]
    assert (report.repairs, tone(report)) == ([], "warning")


def test_scores_are_judged_apart_from_the_boxes_beside_them(tmp_path, unknown_faults):
    with pytest.raises(JobFailed, match=r"in its part scores.*\(Resize\)"):
        compile_model(CASES / "verify-passes-wrong-scores-beside-boxes.onnxtxt", tmp_path, repair=False)


def test_a_probability_near_zero_passes(tmp_path):
    assert_right(compile_model(CASES / "verify-fails-near-zero-probability.onnxtxt", tmp_path, verify="full"))


def test_scores_that_quantization_flattened_get_a_warning(tmp_path):
    report = compile_model(CASES / "unwarned-qdq-scores-all-zero.onnx", tmp_path)
    assert "part scores of the output y is 0 throughout" in report.verification.warnings[0]
    assert report.placement.cpu_nodes == 0


def test_a_node_that_the_compiler_gives_up_on_is_kept_from_it(tmp_path, unknown_faults):
    text = """g (float[1, 2, 2, 2] x) => (float[1, 2, 1, 1] y) {
        a = Conv(x, w)
        [pool] b = AveragePool<kernel_shape = [3, 3], strides = [3, 3], pads = [1, 1, 1, 1], ceil_mode = 1>(a)
        y = Conv(b, w)
    }"""
    model = write_model(
        tmp_path / "m.onnx", '<ir_version: 10, opset_import: ["": 22]>' + text, w=np.ones((2, 2, 1, 1), "f")
    )
    with pytest.raises(JobFailed, match=r"node pool \(AveragePool\) causes it"):
        compile_model(model, tmp_path, repair=False)
    report = compile_model(model, tmp_path)
    assert_right(report)
    assert [(r.node, r.action) for r in report.repairs] == [("pool", "cpu")]


def test_randomness_is_named(tmp_path):
    text = "g (float[1, 64] x) => (float[1, 64] y) { [noise] n = RandomNormalLike(x) a = Relu(x) y = Add(a, n) }"
    model = write_model(tmp_path / "m.onnx", text)
    with pytest.raises(JobFailed, match="draws random numbers in noise"):
        compile_model(model, tmp_path, verify="full")
    assert "draws random numbers" in compile_model(model, tmp_path).verification.warnings[0]


def test_noise_that_the_inputs_turn_off_is_no_excuse(tmp_path):
    text = """g (float[1, 64] x, float[1] level) => (float[1, 64] y) {
        n = RandomNormalLike(x)  noise = Mul(n, level)  a = Sigmoid(x)  y = Add(a, noise)
    }"""
    np.savez(quiet := tmp_path / "quiet.npz", x=np.linspace(-3, 3, 64)[None], level=[0])
    with pytest.raises(JobFailed, match="is off by") as failure:
        compile_model(write_model(tmp_path / "m.onnx", text), tmp_path, verify="full", inputs=quiet, max_error=1e-7)
    assert "random" not in str(failure.value)


def test_inputs_that_cannot_run_the_original_leave_a_load_and_a_note(tmp_path):
    text = "g (float[4, 4] x, int64[2] shape) => (float[4, 4] y, float[a, b] z) { y = Relu(x) z = Reshape(y, shape) }"
    report = compile_model(write_model(tmp_path / "m.onnx", text), tmp_path)
    assert (report.verification.method, tone(report) == "good") == ("load", False)
    assert any("No numbers were checked" in note and "--samples" in note for note in report.notes)


def test_inputs_too_large_for_the_memory_are_refused_at_once_with_their_size(tmp_path):
    model, events = write_model(tmp_path / "m.onnx", "g (float[b, n] x) => (float[b, n] y) { y = Relu(x) }"), []
    options = {"target": "cpu", "dims": {"b": 1_000_000, "n": 1_000_000}}
    with pytest.raises(JobFailed, match=r"needs \d+ GiB of memory"):
        compile_model(model, tmp_path, verify="full", on_event=events.append, **options)
    assert "compile" not in {event.stage for event in events if isinstance(event, Progress)}
    assert compile_model(model, tmp_path, **options).verification.method == "load"


def test_a_chat_packages_chunks_get_the_node_check(tmp_path):
    check = compile_model(DECODERS / "llama-gqa", tmp_path, window=8).verification
    assert (check.status, check.method) == ("passed", "nodes")
    assert check.forms.run >= 10
