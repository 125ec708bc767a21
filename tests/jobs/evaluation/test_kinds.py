"""A kind's figure and picture reach evaluate, the guard, the reports and Try it."""

import json
import os
from pathlib import Path

import numpy as np
import psutil
import pytest
from PIL import Image

import workbench as api
from tests.jobs.evaluation.models import square_photos, text_model, yolo_model
from tests.samples.support import write_json
from tests.support import workbench, write_model
from workbench.jobs.evaluation.trying import Tryout
from workbench.records.report.attention import attention
from workbench.records.report.figures import figures, tone
from workbench.records.request.request import Request
from workbench.stages.context import open_context


@pytest.fixture
def model(tmp_path):
    return yolo_model(tmp_path / "yolo" / "model.onnx")


@pytest.fixture
def photos(tmp_path):
    return square_photos(tmp_path / "photos")


def compiled(model, **options):
    return api.compile_model(model, model.parent.parent / "out", target="cpu", verify="none", **options)


def test_a_detector_is_evaluated_by_its_boxes_and_its_photos_reach_the_report_only_if_asked(tmp_path, model, photos):
    folder = Path(compiled(model).folder)
    blind = yolo_model(tmp_path / "blind.onnx", bias=-40)
    found = json.loads(workbench("evaluate", folder, "--samples", photos, "--reference", blind, "--json").stdout)
    assert (found["kind"], found["agreement"], found["matches"]["added"]) == ("detections", 0, 12)
    assert (found["map50"]["before"], found["map50"]["after"], found["mean_cosine"] is not None) == (0, 1, True)
    report = api.read_report(folder)
    assert (figures(report)[1].value, tone(report), bool(report.evaluation.worst[0].picture)) == ("0%", "warning", True)
    reports = "".join((folder / name).read_text("utf-8") for name in ("report.html", "report.json"))
    assert ("secret" in reports, "/9j/" in reports, "Share of matched detections" in reports) == (False, False, True)

    assert api.evaluate(folder, photos, limit=2, report_samples=True).agreement == 1
    page = (folder / "report.html").read_text("utf-8")
    assert (page.count("data:image/jpeg"), "secret" in page, str(photos) + os.sep in page) == (2, True, False)


def test_the_guard_goes_by_detections(model, photos):
    record = compiled(model, samples=photos, quantize="w8a8").quantization
    assert (record.figures.kind, record.figures.matches.matched, record.least_agreement) == ("detections", 4, 0.9)


def test_photos_in_which_nothing_is_detected_prove_nothing(tmp_path, photos):
    blind = yolo_model(tmp_path / "blind" / "model.onnx", bias=-40)
    with pytest.raises(api.JobFailed, match="neither model finds a detection in 4 samples"):
        compiled(blind, samples=photos, quantize="w8a8")
    folder = compiled(blind).folder
    assert api.evaluate(folder, photos, limit=2).agreement == 0
    report = api.read_report(folder)
    assert (figures(report)[1].value, attention(report)[0].title) == ("Not shown", "Your samples prove nothing")


@pytest.mark.parametrize(
    "steps",
    [{}, {"pre": ["image:camera=128x256"]}, {"pre": ["image:camera=128x256"], "post": ["boxes"]}],
    ids=["plain", "behind an image step", "from the boxes step"],
)
def test_boxes_are_named_placed_on_the_photo_and_saved(tmp_path, model, photos, steps):
    trial = api.try_model(
        compiled(model, **steps).folder, file=photos / "secret 2.png", save_picture=tmp_path / "b.png"
    )
    assert (trial.kind, trial.agreement, [line.name for line in trial.result]) == ("detections", 1, ["<b>red"])
    np.testing.assert_allclose(trial.result[0].box, (32, 0, 64, 32), atol=1)
    with Image.open(tmp_path / "b.png") as saved:
        assert saved.width > 3 * saved.height


def test_a_model_that_is_tried_alone_gets_the_size_that_its_processor_gives(tmp_path, photos):
    text = "g (float[batch_size, 3, height, width] x) => (float[batch_size, 3, height, width] y) { y = Relu(x) }"
    size = {"shortest_edge": 32, "longest_edge": 99}
    write_json(tmp_path / "preprocessor_config.json", {"image_processor_type": "DetrImageProcessor", "size": size})
    trial = api.try_model(write_model(tmp_path / "model.onnx", text), file=photos / "secret 0.png")
    assert (trial.kind, trial.pictures[1].image.size) == ("picture", (64, 32))


def test_the_input_is_never_replaced_by_its_picture(model, photos):
    with pytest.raises(api.WorkbenchError, match="which is the input"):
        api.try_model(model, file=photos / "secret 0.png", save_picture=photos / "secret 0.png")


def test_the_model_stays_loaded_until_it_changes(model, photos):
    def workers():
        return {each.pid for each in psutil.Process().children()} - others

    others = {each.pid for each in psutil.Process().children()}
    with open_context() as context, Tryout(context, Request(source=str(model))) as tryout:
        assert (tryout.offer().takes, workers()) == ("images", set())
        assert len(tryout.run((), [photos / "secret 0.png"]).original) == 1
        loaded = workers()
        with pytest.raises(api.WorkbenchError, match="Text cannot fill"):
            tryout.run(["a sentence"], ())
        assert (tryout.run((), [photos / "secret 1.png"]).original[0].name, workers()) == ("blue", loaded)
        yolo_model(model, bias=-40)
        assert tryout.run((), [photos / "secret 0.png"]).original == []
    assert (len(loaded), workers()) == (1, set())


def test_an_embedding_gives_the_similarity_of_two_texts_and_the_nearest_samples(tmp_path):
    model, sentences = text_model(tmp_path, count=8)
    folder = compiled(model, dims={"sequence_length": 8}, output_kind="embedding").folder
    known = sentences.read_text("utf-8").splitlines()[3]
    trial = api.try_model(folder, known, "bad night", samples=sentences)
    assert (trial.similarity.to, -1 < trial.similarity.original < 0.999) == ("bad night", True)
    assert trial.similarity.result == pytest.approx(trial.similarity.original, abs=1e-5)
    assert (len(trial.nearest), trial.nearest[0].to, trial.nearest[0].result) == (5, known, pytest.approx(1))
