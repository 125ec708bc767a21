import io
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from tests.samples.kinds.support import PICTURE, alone, compared
from tests.samples.support import write_labels
from workbench.samples.meaning import Choice, Meaning, Part
from workbench.samples.placement import Placement


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "kind"),
    [
        ("out", (1, 21, 64, 96), "float32", "mask"),
        ("logits", (1, 3, 16, 24), "float32", "mask"),
        ("y", (1, 64, 96, 2), "float32", "mask"),
        ("y", (1, 64, 96), "int64", "mask"),
        ("alpha", (1, 1, 64, 96), "float32", "mask"),
        ("y", (1, 3, 128, 192), "float32", "picture"),
        ("y", (1, 64, 96, 3), "uint8", "picture"),
        ("predicted_depth", (1, 32, 48), "float32", "depth"),
        ("y", (1, 1, 64, 96), "float32", "depth"),
        ("y", (1, 32, 16, 24), "float32", "values"),
        ("features", (1, 21, 64, 96), "float32", "embedding"),
    ],
)
def test_the_kind_follows_from_the_name_and_the_shape(name, shape, dtype, kind):
    assert alone({name: np.random.default_rng(0).uniform(0, 2, shape).astype(dtype)}).kind == kind


def mask(width, classes=3):
    pixels = np.zeros((64, 96), int)
    pixels[:8, :width] = 2
    return {"logits": np.eye(classes, dtype=np.float32)[pixels].transpose(2, 0, 1)[None]}


def test_a_lost_object_falls_short_although_nearly_all_pixels_agree(tmp_path):
    write_labels(tmp_path, "background", "road", "<b>sign")
    figures = compared([(mask(8), mask(2))], folder=tmp_path).figures()
    assert figures.pixel_agreement == 1 - 48 / (64 * 96)
    assert [(each.name, round(each.iou, 2)) for each in figures.class_iou] == [("<b>sign", 0.25), ("background", 0.99)]
    assert (figures.kind, round(figures.agreement, 2), figures.weakest().falls_short) == ("mask", 0.62, True)
    assert Image.open(io.BytesIO(figures.worst[0].picture)).width > 1000


def test_the_padding_of_a_letterbox_is_not_judged():
    sample = replace(PICTURE, placement=Placement(48, 96, 64, 96, 1, 1, 0, 8))
    assert compared([(mask(8), mask(0))], sample).figures().pixel_agreement == 1


@pytest.mark.parametrize(("low", "high"), [(0, 1), (-1, 1), (0, 255)])
def test_the_psnr_is_over_the_pictures_range(low, high):
    before = np.random.default_rng(0).uniform(low, high, (1, 3, 128, 192)).astype(np.float32)
    pairs = [({"y": before}, {"y": before + np.float32(share * (high - low))}) for share in (0.01, 0.1)]
    close, both = compared(pairs[:1]).figures(), compared(pairs).figures()
    assert (close.psnr, close.agreement) == (pytest.approx(40, abs=1e-3), pytest.approx(0.99))
    assert (close.agreement_text(), close.weakest().falls_short) == ("40.0 dB", False)
    assert (both.min_psnr, both.weakest().falls_short) == (pytest.approx(20, abs=1e-3), True)
    assert both.max_difference == pytest.approx(0.1 * (high - low), rel=1e-4)


def test_a_depth_map_has_its_own_range_and_shows_where_it_differs():
    before = {"depth": np.linspace(10, 30, 64 * 96, dtype=np.float32).reshape(1, 64, 96)}
    after = {"depth": before["depth"].copy()}
    after["depth"][0, :16] += 0.4
    comparison = compared([(before, after)])
    assert comparison.figures().psnr == pytest.approx(40, abs=1e-3)
    difference = comparison.show(PICTURE, before, after).pictures[2]
    brightness = np.asarray(difference.image.convert("L"))
    assert (difference.title, brightness[:16].min() > brightness[16:].max()) == ("Difference, from 0 to 0.4", True)


def test_a_rectified_feature_map_is_no_mask():
    features = np.random.default_rng(0).normal(size=(1, 16, 64, 96)).astype(np.float32)
    assert (alone({"y": features}).kind, alone({"y": features.clip(0)}).kind) == ("mask", "values")


@pytest.mark.parametrize(
    ("meaning", "top", "names"),
    [
        (Meaning(choice=Choice(1)), 2, ["class 0", "class 2"]),
        (Meaning((Part("", "flags"),)), 1, ["background", "foreground"]),
    ],
    ids=["ArgMax", "Greater"],
)
def test_classes_that_were_cast_to_floats_are_a_mask(meaning, top, names):
    pixels = np.zeros((1, 1, 64, 96), np.float32)
    pixels[..., :8] = top
    shown = alone({"y": pixels}, graph_meanings={"y": meaning})
    assert (shown.kind, [line.name for line in shown.lines[0]]) == ("mask", names)
