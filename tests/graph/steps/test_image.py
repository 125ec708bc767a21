import json

import numpy as np
import pytest

from tests.graph.steps.models import OPSETS, assert_close, edited, outputs_after, passing_on
from tests.support import run_on_cpu
from workbench.api import inspect_model
from workbench.base.errors import WorkbenchError

MEAN, STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
OPEN = "float[batch, channels, height, width]"


def picture(height, width, channels=3):
    return np.random.default_rng(0).integers(0, 256, (2, height, width, channels), np.uint8)


def triangle(x):
    return max(1 - x, 0)


def catmull_rom(x):
    if x < 1:
        return 1.5 * x**3 - 2.5 * x**2 + 1
    return -0.5 * x**3 + 2.5 * x**2 - 4 * x + 2 if x < 2 else 0


def resized(pixels, height, width, kernel=triangle):
    """Pixel by pixel, first across and then down. The kernel widens when the picture shrinks."""
    for axis, count in ((2, width), (1, height)):
        stride, lines = pixels.shape[axis] / count, []
        for centre in (np.arange(count) + 0.5) * stride:
            distances = abs(np.arange(pixels.shape[axis]) + 0.5 - centre) / max(stride, 1)
            lines.append(np.average(pixels, axis, list(map(kernel, distances))))
        pixels = np.stack(lines, axis).clip(0, 255)
    return pixels


def planes(pixels, mean=0, std=1):
    return ((pixels / 255 - mean) / std).transpose(0, 3, 1, 2)


def write_config(folder, **content):
    (folder / "preprocessor_config.json").write_text(json.dumps(content))


@pytest.mark.parametrize("opset", OPSETS)
def test_pixels_are_resized_cropped_and_normalised(tmp_path, opset):
    step = "image:camera=30/45,resize=12,size=8,mean=0.485/0.456/0.406,std=0.229/0.224/0.225"
    pixels = picture(30, 45)
    output = outputs_after(passing_on(tmp_path, opset, OPEN), {"x": pixels}, pre=[step])["y"]
    assert_close(output, planes(resized(pixels, 12, 18)[:, 2:10, 5:13], MEAN, STD), 1e-4)


@pytest.mark.parametrize(("name", "kernel"), [("linear", triangle), ("cubic", catmull_rom)])
def test_an_open_camera_takes_pictures_of_any_size(tmp_path, name, kernel):
    path = edited(passing_on(tmp_path, 17, "float[n, 3, 8, 10]"), pre=[f"image:camera=0/0,filter={name}"])
    for pixels in (picture(21, 13), picture(3, 4), picture(8, 10)):
        assert_close(run_on_cpu(path, {"x": pixels})["y"], planes(resized(pixels, 8, 10, kernel)), 1e-4)


def test_a_side_that_the_model_fixes_wins_over_the_cameras(tmp_path):
    source, pixels = passing_on(tmp_path, 17, "float[n, 3, 4, width]"), picture(12, 20)
    assert_close(outputs_after(source, {"x": pixels}, pre=["image:camera=12x20"])["y"], planes(resized(pixels, 4, 20)))


def test_the_nearest_filter_picks_pixels(tmp_path):
    source, pixels = passing_on(tmp_path, 17, "float[n, 3, 4, 4]"), picture(12, 20)
    output = outputs_after(source, {"x": pixels}, pre=["image:camera=12/20,filter=nearest"])["y"]
    assert_close(output, planes(pixels[:, 1::3, 2::5]))


@pytest.mark.parametrize(
    ("settings", "given", "picked"),
    [
        ("order=bgr", 3, [2, 1, 0]),
        ("order=bgra", 4, [2, 1, 0]),
        ("order=rgba", 4, [0, 1, 2]),
        ("model-order=bgr", 3, [2, 1, 0]),
    ],
)
def test_channels_are_put_in_the_models_order(tmp_path, settings, given, picked):
    source, pixels = passing_on(tmp_path, 17, "float[n, 3, 4, 4]"), picture(4, 4, given)
    output = outputs_after(source, {"x": pixels}, pre=[f"image:{settings},mean=0.1/0.2/0.3"])["y"]
    assert_close(output, planes(pixels[..., picked], [0.1, 0.2, 0.3]))


def test_grey_half_precision_and_channels_last_models_are_served(tmp_path):
    grey, colour = picture(4, 5, 1), picture(4, 5)
    output = outputs_after(passing_on(tmp_path, 17, "float16[n, 1, 4, 5]"), {"x": grey}, pre=["image"])["y"]
    assert_close(output, planes(grey), 1e-3)
    output = outputs_after(passing_on(tmp_path, 17, "float[n, 4, 5, 3]"), {"x": colour}, pre=["image:scale=1"])["y"]
    assert_close(output, colour)


@pytest.mark.parametrize(
    ("config", "size", "crop"),
    [
        ({"size": {"shortest_edge": 8}, "crop_pct": 0.8}, (10, 15), (1, 3)),
        ({"size": {"shortest_edge": 12}, "crop_size": {"height": 8, "width": 8}}, (12, 18), (2, 5)),
        ({"size": 8, "crop_size": 8}, (8, 12), (0, 2)),
        ({"size": {"height": 8, "width": 8}}, (8, 8), (0, 0)),
    ],
)
def test_defaults_come_from_the_preprocessor_config(tmp_path, config, size, crop):
    write_config(tmp_path, **config, image_mean=MEAN, image_std=STD, resample=3)
    source, pixels = passing_on(tmp_path, 17, OPEN), picture(20, 30)
    output = outputs_after(source, {"x": pixels}, pre=["image"], dims={"height": 20, "width": 30})["y"]
    expected = resized(pixels, *size, catmull_rom)[:, crop[0] : crop[0] + 8, crop[1] : crop[1] + 8]
    assert_close(output, planes(expected, MEAN, STD), 1e-4)


def test_a_picture_of_the_final_size_is_only_normalised(tmp_path):
    write_config(tmp_path, size={"shortest_edge": 8}, crop_pct=0.8, image_mean=MEAN, image_std=STD)
    source, pixels = passing_on(tmp_path, 17, OPEN), picture(8, 8)
    assert_close(outputs_after(source, {"x": pixels}, pre=["image"])["y"], planes(pixels, MEAN, STD))
    proposed = {each.name: each.proposal for each in inspect_model(source, pre=["image"]).dimensions}
    assert proposed == {"batch": 1, "height": 8, "width": 8}


@pytest.mark.parametrize(
    ("tensor", "step", "words"),
    [
        ("float[n, 10]", "image", "expects batch × channels × height × width.* but x is float32 .n × 10"),
        ("int64[n, 3, 8, 8]", "image", "expects floating-point numbers, but x is int64"),
        ("float[n, 3, 8, 8]", "image:size=9", "expects an input of 9 × 9 pixels"),
        ("float[n, 3, 8, 8]", "image:resize=4", "cannot crop 8 × 8 pixels"),
        ("float[n, 3, 8, 8]", "image:mean=1/2", "expects 2 channels, going by mean"),
    ],
)
def test_a_mismatch_is_explained(tmp_path, tensor, step, words):
    with pytest.raises(WorkbenchError, match=words):
        edited(passing_on(tmp_path, 17, tensor), pre=[step])


def test_a_config_with_a_wrong_value_is_named(tmp_path):
    write_config(tmp_path, image_std=[0, 1, 1])
    with pytest.raises(WorkbenchError, match=r"preprocessor_config\.json cannot be used.*image_std"):
        edited(passing_on(tmp_path, 17, OPEN), pre=["image"])
