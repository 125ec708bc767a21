"""Detectors and sizes that a model computes from its data."""

import numpy as np
import pytest

import workbench as api
from tests.graph.rewrites.operators import normal
from tests.support import run_on_cpu, write_model
from workbench.records.report.figures import tone
from workbench.records.report.verdict import verdict

pytestmark = pytest.mark.emulator

DETECTOR = """g (float[1, 3, 32, 32] image) => (float[n, 4] boxes, int64[n] labels, float[n] scores)
    <int64[3] rows = {1, 4, 64}, int64[3] columns = {1, 48, 64}, int64[2] flat = {1, 3072}, int64[1] k = {20},
     int64 classes = {48}, int64[1] first = {0}, int64[1] most = {5}, float[1] overlap = {0.5}, int64 last = {2},
     int64 zero = {0}, float side = {32}> {
    a = Conv<strides = [4, 4]>(image, w)  features = Relu(a)
    b = Conv(features, to_boxes)  c = Sigmoid(b)  d = Mul(c, side)  e = Reshape(d, rows)
    anchors = Transpose<perm = [0, 2, 1]>(e)
    f = Conv(features, to_scores)  g = Reshape(f, columns)  h = Transpose<perm = [0, 2, 1]>(g)  i = Reshape(h, flat)
    best, places = TopK(i, k)
    chances = Sigmoid(best)  place = Gather(places, zero)
    label = Mod(place, classes)  anchor = Div(place, classes)
    chosen = Gather<axis = 1>(anchors, anchor)  ranked = Unsqueeze(chances, first)
    kept = NonMaxSuppression(chosen, ranked, most, overlap)  index = Gather<axis = 1>(kept, last)
    all_boxes = Gather(chosen, zero)  all_scores = Gather(chances, zero)
    boxes = Gather(all_boxes, index)  labels = Gather(label, index)  scores = Gather(all_scores, index)
}"""


def test_a_detector_is_one_partition_and_a_tail_with_the_originals_detections(tmp_path):
    weights = {"w": normal(8, 3, 4, 4) / 7, "to_boxes": normal(4, 8, 1, 1), "to_scores": normal(48, 8, 1, 1) / 4}
    source, image = write_model(tmp_path / "detector.onnx", DETECTOR, **weights), normal(1, 3, 32, 32)
    np.savez(tmp_path / "image.npz", image=image)
    report = api.compile_model(source, tmp_path / "out", inputs=tmp_path / "image.npz", verify="full")
    assert (report.placement.partitions, report.placement.unplanned, tone(report)) == (1, [], "good")
    assert "NonMaxSuppression follows on the CPU" in verdict(report)
    boxes, labels, scores = report.verification.outputs
    assert len(run_on_cpu(source, {"image": image})["labels"]) == 5
    assert (labels.top1_agreement, boxes.max_abs_diff < 0.5, scores.max_abs_diff < 0.01) == (1, True, True)
    with pytest.raises(api.JobFailed, match="whole model is required"):
        api.compile_model(source, tmp_path / "strict", require_full_npu=True, verify="none")


def test_a_size_to_pin_is_proposed_and_its_remedy_cures_the_fallbacks(tmp_path):
    text = """g (float[1, 8] x) => (float[n, 8] y) <float start = {0}, float step = {1}, float least = {4.25}> {
        a = MatMul(x, w)  b = Sigmoid(a)  q = Div(b, least)  c = Add(q, least)
        d = Ceil(c)  frames = ReduceSum<keepdims = 0>(d)
        times = Range(start, frames, step)  column = Unsqueeze(times, one)  waves = Add(column, b)  y = Tanh(waves)
    }"""
    source = write_model(tmp_path / "voice.onnx", text, w=normal(8, 8), one=np.array([1]))
    report = api.compile_model(source, tmp_path / "out")
    [fix] = {each.advice: each.fix for each in report.placement.unplanned if each.fix}.values()
    assert fix.proposal == "64"
    assert report.repairs, "a sum of 40 leaves the emulator as 40.000004, which Range takes for 41 steps"
    report = api.compile_model(source, tmp_path / "pinned", post=f"{fix.open_step.spec},value={fix.proposal}")
    assert (report.placement.partitions, report.placement.cpu_nodes) == (1, 0)
    assert [each.name for each in api.inspect_model(report.output).outputs] == ["y", "true_length"]
