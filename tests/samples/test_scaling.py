"""A model with no config takes photos once the user says how to scale them."""

from pathlib import Path

import numpy as np
import pytest

import workbench as api
from tests.samples.support import interface, read, write_json, write_picture
from tests.stages.handoff.test_feeding import assert_alike, picture_model
from tests.support import run_on_cpu
from workbench.base.errors import UsageError, WorkbenchError
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.records.request.command import command_line
from workbench.records.request.request import Request
from workbench.records.request.unused import unused_notes
from workbench.samples.scaling import Scaling

INPUT = {"x": ("float32", 1, 3, 2, 2)}


def first_pixel(folder, scaling, **options):
    write_picture(folder / "a.png", (255, 51, 0))
    [sample], _ = read(folder / "a.png", interface(folder, INPUT), scaling=scaling, **options)
    return sample.feeds["x"][0, :, 0, 0]


def test_what_is_stated_replaces_the_defaults_or_the_configs_setting(tmp_path):
    assert first_pixel(tmp_path, Scaling(mean=(0.2,))) == pytest.approx([0.8, 0, -0.2], abs=1e-6)
    assert first_pixel(tmp_path, Scaling(1, (1, 2, 3)), pixel_order="bgr") == pytest.approx([-1, 49, 252])
    write_json(tmp_path / "preprocessor_config.json", {"image_processor_type": "ViTImageProcessor"})
    assert first_pixel(tmp_path, Scaling(std=(1,))) == pytest.approx([0.5, -0.3, -0.5])
    with pytest.raises(WorkbenchError, match="--pixel-mean has 4 numbers, and x has 3 channels"):
        first_pixel(tmp_path, Scaling(mean=(1, 2, 3, 4)))


def test_only_all_three_stand_in_for_a_refused_config(tmp_path):
    write_json(tmp_path / "preprocessor_config.json", {"image_processor_type": "DonutImageProcessor"})
    with pytest.raises(WorkbenchError, match="DonutImageProcessor"):
        first_pixel(tmp_path, Scaling(1))
    assert first_pixel(tmp_path, Scaling(1, (0,), (1,))) == pytest.approx([255, 51, 0])


def test_numbers_become_the_command_lines_text():
    request = Request.of(source="m.onnx", pixel_scale=0.5, pixel_mean=[0.1, 0.2, 0.3], pixel_std=2)
    assert request.data.scaling() == (0.5, (0.1, 0.2, 0.3), (2,))
    assert "--pixel-mean 0.1/0.2/0.3" in command_line(request)
    assert request.replace(pixel_scale="1/255").data.scaling().scale == 1 / 255
    notes = unused_notes(Request.of(source="m.onnx", pixel_scale=1, edits=Edits(steps=(Step("pre", "image"),))))
    assert notes == ["--pixel-scale had no effect, since the image step scales the pictures."]


@pytest.mark.parametrize(
    "options",
    [{"pixel_scale": "1/0"}, {"pixel_scale": 0}, {"pixel_mean": "1/2"}, {"pixel_mean": "nan"}, {"pixel_std": 0}],
)
def test_a_malformed_number_is_refused_before_the_job(tmp_path, options):
    with pytest.raises(UsageError, match=r"--pixel-.* cannot be"):
        api.compile_model(picture_model(tmp_path, False, 3, 6), tmp_path / "out", target="cpu", **options)


def test_the_output_remembers_it_for_evaluate_try_and_its_program(tmp_path):
    model = picture_model(tmp_path, False, 3, 6)
    write_picture(photo := tmp_path / "photos" / "a.png", (255, 51, 0))
    options = {"pixel_scale": "1/255", "pixel_mean": [0, 0.1, 0.5], "pixel_std": 0.5, "pixel_order": "bgr"}
    report = api.compile_model(model, tmp_path / "out", target="cpu", verify="none", **options)
    output = Path(report.folder)
    assert api.inspect_model(report.output).inputs == api.inspect_model(model).inputs
    assert api.evaluate(output, photo.parent).samples == 1
    pixels = np.broadcast_to(np.array([0, 0.2, 1], "f").reshape(3, 1, 1), (1, 3, 6, 6))
    expected = run_on_cpu(model, {"x": pixels})["embedding"][0]
    tried = [line.value for line in api.try_model(output, file=photo).result]
    assert tried == pytest.approx(expected[: len(tried)], rel=1e-4)
    assert_alike(output, file=photo)


def test_numbers_that_cannot_apply_get_a_note(tmp_path):
    model = picture_model(tmp_path, False, 3, 6)
    report = api.compile_model(model, tmp_path / "out", target="cpu", verify="none", pixel_mean="1/2/3/4")
    assert any("take no pictures. --pixel-mean has 4 numbers" in note for note in report.notes)
    write_picture(tmp_path / "a.png", (255, 51, 0))
    _, notes = read(tmp_path / "a.png", interface(tmp_path, {"x": ("uint8", 1, 2, 2, 3)}), scaling=Scaling(1))
    assert "no effect, since x takes uint8 pixels" in notes
