"""Evaluating, trying and comparing existing outputs."""

import json
import shutil
import threading
from pathlib import Path

import numpy as np
import onnx
import pytest

import workbench as api
from tests.jobs.evaluation.models import photo_model, text_model
from tests.support import workbench, write_model
from workbench.records.report.evaluation import evaluation_section
from workbench.records.report.figures import figures, tone


@pytest.fixture
def text(tmp_path):
    model, sentences = text_model(tmp_path)
    report = api.compile_model(model, tmp_path / "out", target="cpu", dims={"sequence_length": 8}, verify="none")
    return model, sentences, Path(report.output).parent


@pytest.mark.emulator
def test_an_npu_result_is_evaluated_in_the_emulator_and_the_report_keeps_the_figures(tmp_path):
    model, photos = photo_model(tmp_path)
    (photos / "broken.png").write_bytes(b"no picture")
    folder = Path(api.compile_model(model, tmp_path / "out", verify="none").output).parent
    folder = folder.rename(tmp_path / "moved é")
    result = workbench("evaluate", folder, "--samples", photos, "--json")
    found = json.loads(result.stdout)
    assert (found["samples"], found["ran_on"], found["top1_agreement"]) == (12, "emulator", 1)
    assert 0.999 < found["min_cosine"] <= found["mean_cosine"] < 1
    assert found["worst"][0]["cosine"] == found["min_cosine"]
    assert "broken.png" in result.stderr
    report = api.read_report(folder)
    assert (report.evaluation.samples, tone(report), figures(report)[1].value) == (12, "good", "100%")


def test_a_reference_shows_what_the_source_itself_would_hide(text, tmp_path):
    model, sentences, folder = text
    other = onnx.load(model)
    [head] = [each for each in other.graph.initializer if each.name == "head"]
    head.CopyFrom(onnx.numpy_helper.from_array(-onnx.numpy_helper.to_array(head), "head"))
    onnx.save(other, reference := tmp_path / "float.onnx")
    assert api.evaluate(folder, sentences).top1_agreement == 1
    found = api.evaluate(folder, sentences, reference=reference)
    assert (found.top1_agreement, found.worst[0].changed, tone(api.read_report(folder))) == (0, True, "warning")


def test_a_limit_a_time_limit_and_a_stop_each_give_the_figures_so_far(text):
    _, sentences, folder = text
    assert api.evaluate(folder, sentences, limit=3).samples == 3
    timed = api.evaluate(folder, sentences, time_limit=1e-6)
    assert (timed.samples, timed.available, "time limit" in timed.notes[0]) == (1, 40, True)
    stop = threading.Event()
    stopped = api.evaluate(folder, sentences, cancel=stop, on_event=lambda e: "sample 6 " in e.detail and stop.set())
    assert (stopped.samples, stopped.notes) == (5, ("It was stopped early.",))


def test_an_evaluated_output_is_still_ours_to_replace_and_up_to_date(text, tmp_path):
    model, sentences, folder = text
    api.evaluate(folder, sentences, limit=1)
    options = {"target": "cpu", "dims": {"sequence_length": 8}, "verify": "none", "overwrite": True}
    assert api.compile_model(model, folder.parent, **options).up_to_date


def test_what_cannot_be_evaluated_says_why(text):
    model, sentences, folder = text
    model.unlink()
    for output, words in ((model.parent, "not an output"), (folder, "--reference")):
        result = workbench("evaluate", output, "--samples", sentences)
        assert (result.returncode, words in result.stderr, "Traceback" in result.stderr) == (1, True, False)
    assert workbench("evaluate", folder).returncode == 2


def test_a_sentence_is_tried_on_a_model_and_on_both_sides_of_an_output(text):
    model, _, folder = text
    alone, both = api.try_model(model, "very good"), api.try_model(folder, "very good")
    assert (alone.result, [line.name for line in both.result]) == ([], [line.name for line in alone.original])
    assert both.cosine == pytest.approx(1)
    assert workbench("try", folder, "very good").stdout.split()[:3] == ["Original", "Result", alone.original[0].name]


def test_outputs_are_compared_in_the_order_given_by_what_differs(text, tmp_path):
    model, _, folder = text
    other = Path(api.compile_model(model, tmp_path, target="cpu", dims={"sequence_length": 16}, estimate=True).output)
    copy = shutil.copytree(other.parent, tmp_path / "copy")
    first, second = json.loads(workbench("compare", copy, folder / "report.json", "--json").stdout)["results"]
    assert first["settings"] == {"sequence_length": "16", "Estimate the latency": "on", "Verify": "Automatic"}
    assert (first["output"], first["latency_ms"] > 0, second["latency_ms"]) == (str(copy / other.name), True, None)
    assert "sequence_length" in workbench("compare", copy, folder).stdout
    assert [each.bytes > 0 for each in api.compare_outputs(folder, copy)] == [True, True]


@pytest.mark.emulator
def test_the_samples_that_the_emulator_has_no_time_for_are_simulated(tmp_path):
    text = "g (float[1, 8] x) => (float[1, 8] y) { a = Mul(x, x) y = Sqrt(a) }"
    source, waves = write_model(tmp_path / "m.onnx", text), np.random.default_rng(0).normal(size=(30, 8)).astype("f")
    waves[17, 0] = 1000
    np.savez(tmp_path / "waves.npz", x=waves)
    report = api.compile_model(source, tmp_path / "out", verify="load")
    found = api.evaluate(report.output, tmp_path / "waves.npz", time_limit=1e-6)
    assert (found.samples, found.simulated, found.ran_on) == (30, 29, "emulator")
    assert found.max_difference == pytest.approx(1000 - 256, abs=1)
    assert "1 in the emulator, and 29 in the simulation" in evaluation_section(found).lead
