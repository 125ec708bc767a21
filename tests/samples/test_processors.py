"""Pictures are prepared as the model's own processor does it, as samples and by the image step."""

import json
import re
import runpy
from dataclasses import replace

import numpy as np
import onnx
import pytest
import soundfile
from PIL import Image

from tests.graph.steps.models import assert_close, edited, model_at, passing_on
from tests.samples.support import interface, read, tone, write_json
from tests.stages.handoff.test_feeding import compiled, picture_model
from tests.support import run_on_cpu
from workbench.api import compile_model, inspect_model, try_model
from workbench.base.errors import WorkbenchError
from workbench.stages.handoff.sidecars import holds_other_settings

MEAN, STD = np.array([0.485, 0.456, 0.406]), np.array([0.229, 0.224, 0.225])
NOISE = np.random.default_rng(0).integers(0, 256, (21, 40, 3), np.uint8)
OPEN = {"x": ("float32", 1, 3, "height", "width")}
DETR = {"image_processor_type": "DetrImageProcessor", "size": {"shortest_edge": 16, "longest_edge": 24}}
SAM = {"image_processor_type": "SamImageProcessor", "size": {"longest_edge": 20}, "pad_size": 20}
YOLO = {"task": "detect", "imgsz": "[20, 20]", "names": "{0: 'cat', 1: 'dog'}"}


def resized(height, width, resample=Image.Resampling.BILINEAR):
    return np.asarray(Image.fromarray(NOISE).resize((width, height), resample)) / 255


def cubic(height, width):
    return resized(height, width, Image.Resampling.BICUBIC)


def imagenet(pixels):
    return (pixels - MEAN) / STD


def padded(pixels, height, width, mode="constant"):
    return np.pad(pixels, [(0, height - pixels.shape[0]), (0, width - pixels.shape[1]), (0, 0)], mode)


def of(name, **settings):
    return {"image_processor_type": f"{name}ImageProcessor", **settings}


def planes(pixels):
    return pixels.transpose(2, 0, 1)[None]


@pytest.fixture
def photo(tmp_path):
    Image.fromarray(NOISE).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"


def with_metadata(path, metadata):
    model = onnx.load(path)
    onnx.helper.set_model_props(model, metadata)
    onnx.save(model, path)
    return path


PROCESSORS = {
    "detr": (DETR, imagenet(resized(13, 24))),
    "old detr": ({"feature_extractor_type": "DetrFeatureExtractor", "size": 10}, imagenet(resized(10, 19))),
    "yolos": (of("Yolos", size={"shortest_edge": 20, "longest_edge": 50}), imagenet(resized(16, 32))),
    "sam": (SAM, padded(imagenet(resized(11, 20)), 20, 20)),
    "efficientnet": (of("EfficientNet", size=8, image_std=0.4), (cubic(8, 8) - 0.5) / 0.4 / 0.4),
    "its offset": (
        of("EfficientNet", size=8, rescale_offset=True, rescale_factor=2 / 255, do_normalize=False, include_top=False),
        cubic(8, 8) * 2 - 1,
    ),
    "mobilevit": (of("MobileViT", size=10, crop_size=8), cubic(10, 19)[1:9, 5:13, ::-1]),
    "deit": (of("DeiT", size=10, crop_size=8, resample=1), resized(10, 10, Image.Resampling.LANCZOS)[1:9, 1:9] * 2 - 1),
    "dpt": (of("DPT", size=28, keep_aspect_ratio=True, ensure_multiple_of=7), cubic(14, 28) * 2 - 1),
    "rt-detr": (of("RTDetr", size={"height": 8, "width": 8}), resized(8, 8)),
    "swin2sr": (of("Swin2SR"), padded(NOISE / 255, 24, 48, "symmetric")),
    "a null": (of("ViT", size=8, do_normalize=None), resized(8, 8)),
    "dinov3": ({"image_processor_type": "DINOv3ViTImageProcessorFast", "size": 8}, imagenet(resized(8, 8))),
    "sam2": (of("Sam2", size={"height": 8, "width": 9}), imagenet(resized(8, 9))),
    "mask2former": (of("Mask2Former", size={"height": 9, "width": 16}, size_divisor=8), imagenet(resized(16, 16))),
    "old poolformer": (
        of("PoolFormer", size=9, crop_size=8, do_resize_and_center_crop=True),
        imagenet(cubic(10, 19)[1:9, 5:13]),
    ),
    "no crop_pct": (of("PoolFormer", size=10, crop_size=8, crop_pct=None), imagenet(cubic(10, 19)[1:9, 5:13])),
    "default_to_square": (of("ViT", size=10, default_to_square=False), resized(10, 19) * 2 - 1),
    "transformers.js": (
        {"feature_extractor_type": "ImageFeatureExtractor", "size": 8, "image_mean": 0.5, "image_std": 1},
        resized(8, 8) - 0.5,
    ),
    "timm": (
        {"data_config": {"input_size": [3, 9, 9], "crop_pct": 0.75}},
        imagenet(cubic(12, 22)[2:11, 6:15]),
    ),
}


@pytest.mark.parametrize("name", PROCESSORS)
def test_samples_and_the_step_follow_the_processor(tmp_path, photo, name):
    config, expected = PROCESSORS[name]
    write_json(tmp_path / "preprocessor_config.json", config)
    [sample], _ = read(photo, interface(tmp_path, OPEN))
    assert_close(sample.feeds["x"], planes(expected))
    path = edited(passing_on(tmp_path, 17, "float[1, 3, h, w]"), pre=["image:camera=21/40"])
    assert_close(run_on_cpu(path, {"x": NOISE[None]})["y"], planes(expected), 0.04)  # the step does not round


@pytest.mark.parametrize(
    ("model_type", "expected"),
    [("deit", cubic(10, 10)[1:9, 1:9]), ("dinov2", cubic(10, 19)[1:9, 5:13]), ("own", resized(10, 19)[1:9, 5:13])],
)
def test_a_config_that_names_no_class_has_that_of_the_model_type(tmp_path, photo, model_type, expected):
    config = json.dumps({"size": 10, "crop_size": 8, "image_mean": 0.5, "image_std": 0.5}, indent=2)
    (tmp_path / "preprocessor_config.json").write_text(config, encoding="utf-8-sig", newline="\r\n")
    write_json(tmp_path / "config.json", {"model_type": model_type})
    [sample], _ = read(photo, interface(tmp_path, OPEN))
    assert_close(sample.feeds["x"], planes(expected * 2 - 1))


def test_ultralytics_metadata_gives_a_letterbox_names_and_a_size(tmp_path, photo):
    # Halving takes the mean of two columns, and 21 rows become 10, not 11.
    rows = (np.arange(10) + 0.5) * 2.1 - 0.5
    narrow = (NOISE[:, 0::2] / 255 + NOISE[:, 1::2] / 255) / 2
    expected = np.full((20, 20, 3), 114 / 255)
    expected[5:15] = np.apply_along_axis(lambda column: np.interp(rows, np.arange(21), column), 0, narrow)
    model = replace(interface(None, OPEN), metadata=YOLO)
    [sample], _ = read(photo, model)
    assert_close(sample.feeds["x"], planes(expected), 0.51 / 255)
    assert sample.placement.content == (0, 5, 20, 15)
    assert sample.placement.to_photo(20, 15) == pytest.approx((40, 21))
    assert model.labels.in_order() == ["cat", "dog"]

    source = with_metadata(passing_on(tmp_path, 17, "float[1, 3, height, width]"), YOLO)
    assert [each.proposal for each in inspect_model(source).dimensions] == [20, 20]
    assert_close(run_on_cpu(edited(source, pre=["image:camera=0"]), {"x": NOISE[None]})["y"], planes(expected))


def test_at_a_fixed_size_detr_gets_the_whole_picture_and_padding_only_with_a_mask(tmp_path, photo):
    write_json(tmp_path / "preprocessor_config.json", DETR)
    [sample], _ = read(photo, interface(tmp_path, {"x": ("float32", 1, 3, 20, 20)}))
    assert_close(sample.feeds["x"], planes(imagenet(resized(20, 20))))

    for side, content in ((30, (13, 24)), (16, (8, 16))):
        inputs = {"x": ("float32", 1, 3, side, side), "pixel_mask": ("int64", 1, side, side)}
        [sample], _ = read(photo, interface(tmp_path, inputs))
        expected, mask = padded(imagenet(resized(*content)), side, side), padded(np.ones((*content, 1)), side, side)
        assert_close(sample.feeds["x"], planes(expected))
        assert_close(sample.feeds["pixel_mask"], planes(mask)[0])

        graph = f"""g (float[1, 3, {side}, {side}] x, int64[1, {side}, {side}] pixel_mask)
            => (float[1, 3, {side}, {side}] y, int64[1, {side}, {side}] m)
            {{ y = Identity(x) m = Identity(pixel_mask) }}"""
        outputs = run_on_cpu(edited(model_at(tmp_path, 17, graph), pre=["image:camera=21/40"]), {"x": NOISE[None]})
        assert_close(outputs["y"], planes(expected), 0.04)
        assert_close(outputs["m"], planes(mask)[0])


@pytest.mark.parametrize(
    ("config", "size"), [(of("Detr"), [800, 1066]), (SAM, [20, 20]), (of("Donut", size=7), [7, 7])]
)
def test_the_proposed_size_is_the_processors(tmp_path, config, size):
    write_json(tmp_path / "processor_config.json", {"image_processor": config})
    found = inspect_model(passing_on(tmp_path, 17, "float[1, 3, height, width]")).dimensions
    assert [each.proposal for each in found] == size


def test_nested_settings_come_first_and_reach_the_output(tmp_path, photo):
    model = picture_model(tmp_path, False, 3, 20, masked=True)
    write_json(model.with_name("preprocessor_config.json"), of("ViT"))
    write_json(model.with_name("processor_config.json"), {"image_processor": DETR, "api_key": "secret"})
    output = compiled(model)
    inputs = {"x": ("float32", 1, 3, 20, 20), "pixel_mask": ("int64", 1, 20, 20)}
    [sample], _ = read(photo, interface(output, inputs))
    assert_close(sample.feeds["x"], planes(padded(imagenet(resized(10, 20)), 20, 20)))
    feeds = runpy.run_path(str(output / "usage/run.py"))["from_picture"](photo)[1]
    assert all(np.array_equal(feeds[name], sample.feeds[name]) for name in inputs)
    assert "Put it at the top left" in (output / "README.md").read_text("utf-8")


@pytest.mark.parametrize("key", ["feature_extractor", "audio_processor"])
def test_nested_settings_for_sound_are_read(tmp_path, key):
    write_json(tmp_path / "processor_config.json", {key: {"sampling_rate": 8000, "feature_size": 1}})
    soundfile.write(tmp_path / "a.wav", tone(440, 16000), 16000)
    [sample], _ = read(tmp_path / "a.wav", interface(tmp_path, {"x": ("float32", 1, "samples")}))
    assert sample.feeds["x"].shape == (1, 2000)
    assert inspect_model(passing_on(tmp_path, 17, "float[1, samples]")).dimensions[0].proposal == 8000


@pytest.mark.parametrize(
    ("config", "named"),
    [
        (of("Donut", do_thumbnail=True), "DonutImageProcessor (do_thumbnail)"),
        (of("Owlv2"), "Owlv2ImageProcessor"),
        (of("ViT", do_equalize=True), "do_equalize"),
        (of("DPT", do_pad=True, size_divisor=14), "size_divisor"),
        (of("Llava", do_pad=True), "do_pad"),
        (of("Mask2Former"), "size_divisor"),
        ({"image_mean": 0.5, "auto_map": {"AutoImageProcessor": "own.Processor"}}, "own.Processor"),
        ({"image_mean": 0.5, "max_pixels": 99}, "max_pixels"),
        ({"data_config": {"crop_mode": "border"}}, "crop_mode border"),
    ],
)
def test_what_is_not_reproduced_is_refused_by_name(tmp_path, photo, config, named):
    write_json(tmp_path / "preprocessor_config.json", config)
    source = passing_on(tmp_path, 17, "float[1, 3, 8, 8]")
    with pytest.raises(WorkbenchError, match=re.escape(named)):
        read(photo, interface(tmp_path, OPEN))
    with pytest.raises(WorkbenchError, match=re.escape(named)):
        edited(source, pre=["image"])
    path = edited(source, pre=["image:camera=21/40,fit=stretch,scale=1,mean=0,std=255"])
    assert_close(run_on_cpu(path, {"x": NOISE[None]})["y"], planes(resized(8, 8)), 0.01)


def test_a_job_says_why_its_programs_take_no_pictures(tmp_path):
    model = picture_model(tmp_path, False, 3, 6)
    write_json(model.with_name("preprocessor_config.json"), of("Owlv2"))
    report = compile_model(model, tmp_path / "out", target="cpu", verify="none")
    assert any("take no pictures" in note and "Owlv2ImageProcessor" in note for note in report.notes)


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ("fit=letterbox", np.pad(resized(10, 20), [(5, 5), (0, 0), (0, 0)], constant_values=114 / 255)),
        ("fit=pad,fill=255", np.pad(resized(11, 20), [(0, 9), (0, 0), (0, 0)], constant_values=1)),
        ("fit=crop", np.asarray(Image.fromarray(NOISE).resize((20, 20), 2, (9.5, 0, 30.5, 21))) / 255),
    ],
)
def test_the_step_fits_a_picture_as_it_is_told(tmp_path, settings, expected):
    path = edited(passing_on(tmp_path, 11, "float[1, 3, 20, 20]"), pre=[f"image:camera=0,{settings}"])
    assert_close(run_on_cpu(path, {"x": NOISE[None]})["y"], planes(expected), 0.005)


def test_the_copy_of_a_chosen_config_means_what_the_file_did(tmp_path, photo):
    model = picture_model(tmp_path, False, 3, 6)
    write_json(model.with_name("config.json"), {"model_type": "deit"})
    write_json(chosen := tmp_path / "own.json", {"size": 9, "crop_size": 6, "image_mean": 0.5})
    output = compiled(model, preprocessor=chosen)
    before = try_model(output, file=photo).result
    chosen.unlink()
    assert try_model(output, file=photo).result == before


@pytest.mark.parametrize("key", ["do_equalize", "max_pixels"])
def test_a_refused_setting_is_the_models_own_and_so_reaches_the_output(tmp_path, key):
    write_json(tmp_path / "preprocessor_config.json", {"size": 9, "image_mean": 0.5, key: True})
    assert not holds_other_settings(tmp_path / "preprocessor_config.json")
