"""A fallback's `kept_for` says why the app itself left a node on the CPU."""

import numpy as np
import pytest

import workbench as api
from tests.models import weights, with_fallback
from tests.support import write_model
from workbench.records.report.verdict import verdict


def layers(folder):
    text = "g (float[1, 16] x) => (float[1, 16] y) { a = MatMul(x, w) [middle] b = Tanh(a) y = MatMul(b, w) }"
    return write_model(folder / "m.onnx", text, w=weights(16, 16))


def detector(folder, end):
    text = f"""g (float[1, 16, 4] boxes, float[1, 1, 16] x) => (float[?, ?] y) {{
        scores = MatMul(x, w)
        [suppress] chosen = NonMaxSuppression(boxes, scores, most)
        [floats] f = Cast<to = 1>(chosen)
        [end] y = {end}
    }}"""
    return write_model(folder / "m.onnx", text, w=weights(16, 16), v=weights(3, 3), most=np.int64([4]))


def causes(report):
    return {each.node: (each.kept_for, each.planned) for each in report.placement.fallbacks}


def test_a_node_that_the_compiler_refused_has_none(tmp_path, out):
    report = api.compile_model(with_fallback(tmp_path / "m.onnx"), out, verify="none")
    assert causes(report) == {"determinant": (None, False)}


def test_a_node_that_the_user_chose_is_planned_and_is_stored_so(tmp_path, out):
    report = api.compile_model(layers(tmp_path), out, keep_on_cpu=["middle"], verify="none")
    assert causes(report) == causes(api.read_report(report.folder)) == {"middle": ("asked", True)}
    assert "1 on the CPU by plan" in verdict(report)


def test_a_node_that_a_repair_moved_is_not_planned(tmp_path, out):
    report = api.compile_model(layers(tmp_path), out, pinned_repairs={"middle": "cpu"}, verify="none")
    assert causes(report) == {"middle": ("repair", False)}


def test_a_planned_node_still_fails_a_job_that_requires_the_whole_npu(tmp_path, out):
    with pytest.raises(api.JobFailed, match="1 node fell back"):
        api.compile_model(layers(tmp_path), out, keep_on_cpu=["middle"], require_full_npu=True, verify="none")


def test_the_end_of_a_detector_is_planned(tmp_path, out):
    report = api.compile_model(detector(tmp_path, "Neg(f)"), out, verify="none")
    assert causes(report) == dict.fromkeys(("suppress", "floats", "end"), ("tail", True))
    assert "as is normal for a detector" in verdict(report)


def test_a_second_stage_that_computes_on_the_boxes_is_no_tail(tmp_path, out):
    report = api.compile_model(detector(tmp_path, "MatMul(f, v)"), out, verify="none")
    assert causes(report) == dict.fromkeys(("suppress", "floats", "end"), (None, False))
