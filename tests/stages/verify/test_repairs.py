"""The loop that finds a wrong node and cures the model. All of it runs in the emulator."""

import threading

import numpy as np
import onnx
import pytest

from tests.stages.verify.compiled import assert_right
from tests.support import DATA, write_model
from workbench import Cancelled, JobFailed, Progress, compile_model
from workbench.graph.rewrites.portable import PORTABLE
from workbench.records.report.attention import pin_repairs
from workbench.records.report.figures import tone
from workbench.records.report.marks import node_marks
from workbench.targets.qualcomm.rewrites import catalogue

pytestmark = pytest.mark.emulator
CASES = DATA / "cases"
GUILTY = {
    "avgpool-ceil-mode": "AveragePool",
    "cast-round-trip-not-truncated": "Cast",
    "layernorm-by-sums-overflow": "ReduceSum",
    "log-floor-underflow": "Mul",
    "pad-edge-2d": "Pad",
    "resize-fractional-scale": "Resize",
}
BETWEEN = """g (float[1, 4, 10, 10] x) => (float[1, 4, 7, 7] y) <float[4] s = {1, 1, 0.75, 0.75}> {
    [before] a = Conv(x, w)
    [shrink] b = Resize<mode = "linear">(a, , s)
    [after] y = Conv(b, w)
}"""


@pytest.fixture
def unknown_faults(monkeypatch):
    """As for a fault that no rewrite knows."""
    monkeypatch.setattr(catalogue, "REWRITES", tuple(r for r in catalogue.REWRITES if r not in catalogue.KNOWN_FAULTS))
    monkeypatch.setattr(catalogue, "REPAIRS", ())


@pytest.fixture
def resized(tmp_path):
    return write_model(tmp_path / "m.onnx", BETWEEN, w=np.random.default_rng(0).normal(size=(4, 4, 1, 1)).astype("f"))


def test_a_model_of_integers_alone_is_right_within_32_bits_and_says_so(tmp_path):
    report = compile_model(CASES / "wrong-mod-int-above-2048.onnxtxt", tmp_path)
    [unchecked] = report.verification.unchecked
    assert unchecked.startswith("On whole numbers past 32 bits")
    assert (report.repairs, report.placement.cpu_nodes) == ([], 0)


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


def test_a_reshaping_node_is_kept_on_the_cpu_too(tmp_path):
    text = """g (float[4] x) => (float[4, 8] y) <int64[1] last = {1}> {
        [column] a = Unsqueeze(x, last)  y = MatMul(a, w)
    }"""
    source = write_model(tmp_path / "m.onnx", text, w=np.ones((1, 8), np.float32))
    compiled = onnx.load(compile_model(source, tmp_path, keep_on_cpu=["column"], verify="load").output).graph
    assert [node.op_type for node in compiled.node] == ["Unsqueeze", "EPContext"]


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


def test_inputs_too_large_for_the_memory_are_refused_at_once_with_their_size(tmp_path):
    model, events = write_model(tmp_path / "m.onnx", "g (float[b, n] x) => (float[b, n] y) { y = Relu(x) }"), []
    options = {"target": "cpu", "dims": {"b": 1_000_000, "n": 1_000_000}}
    with pytest.raises(JobFailed, match=r"needs \d+ GiB of memory"):
        compile_model(model, tmp_path, verify="full", on_event=events.append, **options)
    assert "compile" not in {event.stage for event in events if isinstance(event, Progress)}
    assert compile_model(model, tmp_path, **options).verification.method == "load"
