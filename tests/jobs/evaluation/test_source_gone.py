"""Trying an output whose source is gone, or has become another model."""

import shutil
from pathlib import Path

import pytest

import workbench as api
from tests.jobs.evaluation.models import photo_model, text_model
from tests.support import workbench, write_model


def compiled(model, **options):
    return Path(api.compile_model(model, model.parents[1] / "out", verify="none", **options).output).parent


@pytest.mark.parametrize("is_replaced", [False, True])
def test_the_result_answers_alone_and_a_note_says_why(tmp_path, is_replaced):
    model, _ = text_model(tmp_path)
    folder = compiled(model, target="cpu", dims={"sequence_length": 8})
    before = api.try_model(folder, "very good")
    shutil.rmtree(model.parent)
    if is_replaced:
        write_model(model, "g (float[1] x) => (float[1] y) { y = Relu(x) }")
    trial = api.try_model(folder, "very good")
    assert (trial.original, trial.result, trial.cosine, trial.ran_on) == ([], before.result, None, "cpu")
    shown = workbench("try", folder, "very good")
    assert (shown.returncode, shown.stdout.split()[:2]) == (0, ["Result", before.result[0].name])
    assert "The result is shown alone" in shown.stderr
    assert "--" not in shown.stderr.replace(str(model), "")


def test_a_picture_is_fed_as_it_was_with_the_source(tmp_path):
    model, photos = photo_model(tmp_path, 1)
    folder, photo = compiled(model, target="cpu", pre=["image:order=bgr"]), next(photos.iterdir())
    before = api.try_model(folder, file=photo)
    shutil.rmtree(model.parent)
    assert api.try_model(folder, file=photo).result == before.result


def test_the_advised_preprocessor_can_be_given(tmp_path):
    model, _ = text_model(tmp_path)
    folder = compiled(model, target="cpu", dims={"sequence_length": 8}, handoff=False)
    model.unlink()
    assert "--preprocessor" in workbench("try", folder, "good").stderr
    assert workbench("try", folder, "good", "--preprocessor", model.parent).returncode == 0


@pytest.mark.emulator
def test_an_output_that_needs_a_twin_asks_for_its_source_and_not_for_a_reference(tmp_path):
    model, sentences = text_model(tmp_path)
    folder = compiled(model, target="snapdragon-x-elite", dims={"sequence_length": [8, 16]})
    moved = model.rename(model.with_name("moved.onnx"))
    for arguments in (["try", folder, "good"], ["evaluate", folder, "--samples", sentences, "--reference", moved]):
        result = workbench(*arguments)
        assert (result.returncode, "Put it back" in result.stderr, "--reference" in result.stderr) == (1, True, False)
