"""The guard, evaluate, Compare and Try it go by the weakest output or part, and name it."""

from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.graph.rewrites.operators import normal
from tests.jobs.evaluation.models import text_model
from tests.support import write_model
from workbench.records.report.attention import attention
from workbench.records.report.figures import figures, tone

HEADS = """g (float[1, 64] x) => (float[1, 3] {0}, float[1, 5] {1}) {{
    a = MatMul(x, u)  b = Tanh(a)  {0} = MatMul(b, first)  c = MatMul(b, second)  {1} = Add(c, bias)
}}"""
DETECTOR = """g (float[1, 64] x) => (float[1, 6, 16] y) <int64[3] four = {1, 4, 16}, int64[3] two = {1, 2, 16}> {
    a = MatMul(x, u)  b = Reshape(a, four)  boxes = Mul(b, pixels)
    c = MatMul(x, v)  d = Reshape(c, two)  e = Add(d, bias)  scores = Sigmoid(e)
    y = Concat<axis = 1>(boxes, scores)
}"""


def heads(path, bias, names=("intent_logits", "mood_logits")):
    weights = {"u": normal(64, 64) / 8, "first": 9 * normal(64, 3, seed=1), "second": normal(64, 5, seed=2) / 8}
    return write_model(path, HEADS.format(*names), bias=np.float32(bias), **weights)


def detector(path, bias):
    weights = {"u": normal(64, 64), "v": normal(64, 32, seed=1) / 800, "pixels": np.array(80, "f")}
    return write_model(path, DETECTOR, bias=np.array(bias, "f"), **weights)


def compiled(model, **options):
    return Path(api.compile_model(model, model.parent / "out", target="cpu", verify="none", **options).output).parent


@pytest.fixture
def samples(tmp_path):
    np.savez(path := tmp_path / "samples.npz", x=normal(90, 64, seed=5))
    return path


@pytest.mark.parametrize("names", [("intent_logits", "mood_logits"), ("intent", "mood")], ids=["named", "guessed"])
def test_the_second_head_leads_where_it_agrees_less(tmp_path, samples, names):
    folder = compiled(heads(tmp_path / "m.onnx", [90] * 5, names))
    found = api.evaluate(folder, samples, reference=heads(tmp_path / "r.onnx", [91, 90, 90, 90, 90], names))
    report = api.read_report(folder)
    assert 0.5 < found.agreement < 0.8
    assert (found.output, found.top1_agreement, found.mean_cosine > 0.9999) == (names[1], found.agreement, True)
    assert (tone(report), found.worst[0].changed, found.worst[0].output) == ("warning", True, names[1])
    assert f"the output {names[1]}" in figures(report)[1].detail
    assert any(f"the output {names[1]}" in item.text for item in attention(report))
    compared, _ = api.compare_outputs(folder, folder)
    assert (compared.top1_agreement, compared.weakest) == (found.agreement, names[1])


def test_the_guard_holds_the_second_head_too(tmp_path, samples):
    """Its classes differ by less than the rounding of the weights, which its cosine does not show."""
    second = normal(64, 1, seed=2) + normal(64, 5, seed=3) / 300
    weights = {"u": normal(64, 64) / 8, "first": normal(64, 3, seed=1), "second": second, "bias": np.zeros(5, "f")}
    model = write_model(tmp_path / "m.onnx", HEADS.format("intent_logits", "mood_logits"), **weights)
    try:
        record = api.compile_model(model, tmp_path, target="cpu", samples=samples, quantize="w8a16").quantization
    except api.JobFailed as failure:
        record = failure.report.quantization
    plain = record.candidates[0]
    assert (plain.passes, plain.agreement < 0.9, plain.mean_cosine > 0.9) == (False, True, True)
    assert plain.weakest == "mood_logits"


def test_scores_beside_boxes_are_judged_apart(tmp_path, samples):
    folder = compiled(detector(tmp_path / "m.onnx", 2))
    found = api.evaluate(folder, samples, reference=detector(tmp_path / "blind.onnx", -9))
    assert found.agreement < 0.1
    assert (found.output, found.part, tone(api.read_report(folder))) == ("y", "scores", "warning")


def test_scores_that_are_faint_on_both_sides_agree(tmp_path, samples):
    folder = compiled(detector(tmp_path / "m.onnx", -7))
    found = api.evaluate(folder, samples, reference=detector(tmp_path / "r.onnx", -9))
    assert (found.agreement, tone(api.read_report(folder))) == (pytest.approx(1), "good")


def test_try_it_names_the_part_that_differs(tmp_path, samples):
    folder = compiled(detector(tmp_path / "m.onnx", 2))
    detector(tmp_path / "m.onnx", -9)
    trial = api.try_model(folder, file=samples)
    assert any("in probability" in note and "part scores" in note for note in trial.notes)
    assert trial.weakest == "scores of y"


def test_evaluate_names_the_result_by_its_own_labels(tmp_path):
    model, sentences = text_model(tmp_path)
    folder = compiled(model, dims={"sequence_length": 8})
    (folder / "labels.txt").write_text("low\nhigh\n")
    worst = api.evaluate(folder, sentences, limit=1).worst[0]
    assert (worst.expected.split()[0], worst.actual.split()[0]) in (("sad", "low"), ("glad", "high"))
