"""From a detector's output to boxes in the camera's pixels, held against numpy."""

import re
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image

from tests.graph.steps.models import assert_close, edited, model_at, numbers, softmax
from tests.samples.support import write_json
from tests.samples.test_processors import DETR, with_metadata
from tests.stages.handoff.toolchains import build_cpp, build_csharp, needs_cpp, needs_dotnet, run, run_python
from tests.support import run_on_cpu
from workbench.api import compile_model, edit_model, inspect_model
from workbench.base.errors import WorkbenchError

NAMES = {0: "red", 1: "green", 2: "blue"}
METADATA = {"task": "detect", "imgsz": "[64, 64]", "names": str(NAMES), "stride": "8"}
RANDOM = np.random.default_rng(0)
CENTRES = np.concatenate([RANDOM.uniform(8, 56, (60, 2)), RANDOM.uniform(20, 40, (60, 2))], 1).astype("f")
SCORES = RANDOM.random((60, 3), "f") ** 3
CONFIDENCE = RANDOM.uniform(0.5, 1, (60, 1)).astype("f")


def corners_of(centres):
    return np.concatenate([centres[:, :2] - centres[:, 2:] / 2, centres[:, :2] + centres[:, 2:] / 2], 1)


def overlap(one, other):
    shared = np.prod((np.minimum(one[2:], other[2:]) - np.maximum(one[:2], other[:2])).clip(0))
    return shared / (np.prod(one[2:] - one[:2]) + np.prod(other[2:] - other[:2]) - shared)


def detections(corners, scores, least, iou):
    """Greedy suppression within each class, the best first."""
    best, classes, kept = scores.max(1), scores.argmax(1), []
    for row in np.argsort(-best):
        rivals = (each for each in kept if classes[each] == classes[row])
        if best[row] > least and all(overlap(corners[row], corners[each]) <= iou for each in rivals):
            kept.append(row)
    return corners[kept], best[kept], classes[kept]


def assert_boxes(outputs, corners, scores, classes, camera, k=100):
    count = min(len(scores), k)
    rest = [(0, k - count)]
    assert [each.dtype for each in outputs.values()] == ["float32", "float32", "int64"]
    assert_close(outputs["boxes"][0], np.pad(corners[:k].clip(0, camera[::-1] * 2), [*rest, (0, 0)]), 2e-3)
    assert_close(outputs["scores"][0], np.pad(scores[:k], rest))
    assert_close(outputs["classes"][0], np.pad(classes[:k], rest))


def giving(folder, opset=17, inputs="float[1, 3, 64, 64] x", **outputs):
    """A model that takes a picture and always gives these outputs."""
    arrays = {name: np.ascontiguousarray(each[None], "f") for name, each in outputs.items()}
    signature = ", ".join(f"float{list(each.shape)} {name}" for name, each in arrays.items())
    nodes = " ".join(f"{name} = Identity(of_{name})" for name in arrays)
    weights = {f"of_{name}": each for name, each in arrays.items()}
    return model_at(folder, opset, f"g ({inputs}) => ({signature}) {{ {nodes} }}", **weights)


def yolov8(folder, opset=17):
    return giving(folder, opset, output0=np.concatenate([CENTRES, SCORES], 1).T)


def on_camera(source, height, width, **edits):
    return run_on_cpu(edited(source, **edits), {"x": np.zeros((1, height, width, 3), np.uint8)})


@pytest.mark.parametrize(
    ("opset", "settings", "offset", "scale"),
    [
        (9, "fit=letterbox", (0, 16), (4, 4)),
        (13, "fit=pad", (0, 0), (4, 4)),
        (18, "fit=stretch", (0, 0), (4, 2)),
        (23, "fit=crop", (-32, 0), (2, 2)),
        (17, "resize=128", (-96, -32), (1, 1)),
    ],
)
def test_boxes_are_mapped_back_through_the_image_step(tmp_path, opset, settings, offset, scale):
    outputs = on_camera(yolov8(tmp_path, opset), 128, 256, pre=[f"image:camera=0,{settings}"], post=["boxes:iou=0.3"])
    corners, scores, classes = detections(corners_of(CENTRES), SCORES, 0.25, 0.3)
    assert 5 < len(scores) < (SCORES.max(1) > 0.25).sum()
    assert_boxes(outputs, (corners - offset * 2) * (scale * 2), scores, classes, (128, 256))


def test_a_saved_model_remembers_its_image_step_and_the_order_is_checked(tmp_path):
    edit_model(yolov8(tmp_path), tmp_path / "saved.onnx", pre=["image:camera=128/256,fit=letterbox"])
    corners, scores, classes = detections(corners_of(CENTRES), SCORES, 0.25, 0.7)
    outputs = on_camera(tmp_path / "saved.onnx", 128, 256, post=["boxes:k=4"])
    assert_boxes(outputs, (corners - [0, 16, 0, 16]) * 4, scores, classes, (128, 256), k=4)
    with pytest.raises(WorkbenchError, match="must come after"):
        edited(yolov8(tmp_path), steps=["post:boxes", "pre:image"])


def test_a_picture_without_detections_gives_zeros(tmp_path):
    outputs = on_camera(yolov8(tmp_path), 64, 64, pre=["image"], post=["boxes:score=1"])
    assert [(each.shape, each.any()) for each in outputs.values()] == [((1, 100, 4), False), *[((1, 100), False)] * 2]


def test_yolov5_multiplies_by_the_confidence(tmp_path):
    source = giving(tmp_path, output=np.concatenate([CENTRES, CONFIDENCE, SCORES], 1))
    outputs = run_on_cpu(edited(source, post=["boxes"]), {"x": numbers(1, 3, 64, 64)})
    assert_boxes(outputs, *detections(corners_of(CENTRES), SCORES * CONFIDENCE, 0.25, 0.45), (64, 64))


def test_finished_rows_are_only_filtered(tmp_path):
    rows = np.column_stack([corners_of(CENTRES), SCORES.max(1), SCORES.argmax(1)])
    source = with_metadata(giving(tmp_path, output0=rows), METADATA | {"end2end": "True"})
    outputs = on_camera(source, 64, 64, pre=["image"], post=["boxes"])
    assert_boxes(outputs, *detections(corners_of(CENTRES), SCORES, 0.25, 1), (64, 64))


def test_a_segmenters_coefficients_are_no_scores(tmp_path):
    source = giving(tmp_path, output0=np.concatenate([CENTRES, SCORES, np.ones((60, 2))], 1).T)
    outputs = on_camera(with_metadata(source, METADATA | {"task": "segment"}), 64, 64, pre=["image"], post=["boxes"])
    assert_boxes(outputs, *detections(corners_of(CENTRES), SCORES, 0.25, 0.7), (64, 64))


@pytest.mark.parametrize("mask", ["", ", int64[1, 64, 64] pixel_mask"])
def test_detrs_boxes_are_shares_of_the_picture(tmp_path, mask):
    logits = numbers(60, 4) * 2
    source = giving(tmp_path, inputs=f"float[1, 3, 64, 64] x{mask}", logits=logits, pred_boxes=CENTRES / 64)
    write_json(tmp_path / "preprocessor_config.json", DETR)
    corners, scores, classes = detections(corners_of(CENTRES / 64), softmax(logits)[:, :3], 0.5, 1)
    outputs = on_camera(source, 30, 50, pre=["image:camera=30/50"], post=["boxes"])
    assert_boxes(outputs, corners * [50, 30, 50, 30], scores, classes, (30, 50))

    feeds, seen = {"x": numbers(1, 3, 64, 64)}, [64, 64]
    if mask:
        feeds["pixel_mask"], seen = np.pad(np.ones((1, 20, 40), np.int64), [(0, 0), (0, 44), (0, 24)]), [40, 20]
    assert_boxes(run_on_cpu(edited(source, post=["boxes"]), feeds), corners * (seen * 2), scores, classes, (64, 64))


def test_rt_detr_gives_a_box_for_each_class_above_the_score(tmp_path):
    logits = numbers(60, 3)
    write_json(tmp_path / "config.json", {"model_type": "rt_detr"})
    source = giving(tmp_path, logits=logits, pred_boxes=CENTRES / 64)
    rows, classes = np.unravel_index(np.argsort(-logits, axis=None)[:100], logits.shape)
    scores = 1 / (1 + np.exp(-logits[rows, classes]))
    kept = scores > 0.5
    outputs = run_on_cpu(edited(source, post=["boxes"]), {"x": numbers(1, 3, 64, 64)})
    assert_boxes(outputs, corners_of(CENTRES)[rows[kept]], scores[kept], classes[kept], (64, 64))


@pytest.mark.parametrize(
    ("shape", "metadata", "words"),
    [
        ((10,), {}, r"boxes expects 1 × .4 . classes.* but y is float32 .1 × 10"),
        ((300, 6), {}, "layout=end-to-end or layout=yolov5"),
        ((84, 7), {}, "layout=yolov8 or layout=yolov5"),
        ((9, 60), METADATA, "the 3 classes that the metadata names"),
        ((8, 60), METADATA | {"task": "obb"}, "Ultralytics' task obb"),
    ],
)
def test_what_cannot_be_decoded_is_explained(tmp_path, shape, metadata, words):
    with pytest.raises(WorkbenchError, match=words):
        edited(with_metadata(giving(tmp_path, y=numbers(*shape)), metadata), post=["boxes"])


@pytest.mark.parametrize(
    ("outputs", "metadata", "steps"),
    [
        ({"y": (7, 60)}, METADATA, ("pre:image", "post:boxes")),
        ({"y": (60, 8)}, {"names": str(NAMES)}, ("pre:image:fit=letterbox,filter=opencv", "post:boxes")),
        ({"logits": (9, 5), "pred_boxes": (9, 4)}, {}, ("post:boxes",)),
        ({"y": (7, 60)}, {}, ()),
        ({"y": (3,)}, METADATA | {"task": "classify"}, ()),
    ],
)
def test_steps_are_proposed_only_for_a_recognised_detector(tmp_path, outputs, metadata, steps):
    source = with_metadata(giving(tmp_path, **{name: numbers(*shape) for name, shape in outputs.items()}), metadata)
    assert inspect_model(source).steps.proposed == steps
    assert ("boxes" in [each.name for each in inspect_model(source, steps=steps).outputs]) == bool(steps)


def colour_finder(folder):
    """YOLOv8's head on a grid of 8 × 8: a cell scores by how much of one colour it holds."""
    graph = """g (float[1, 3, 64, 64] images) => (float[1, 7, 64] output0)
        <int64[3] rows = {1, 7, 64}, int64[2] parts = {4, 3}, float stride = {8}> {
        cells = Conv<strides = [8, 8]>(images, w, b)
        flat = Reshape(cells, rows)
        offsets, logits = Split<axis = 1>(flat, parts)
        centres = Add(offsets, anchors)
        pixels = Mul(centres, stride)
        probabilities = Sigmoid(logits)
        output0 = Concat<axis = 1>(pixels, probabilities)
    }"""
    mixing = np.concatenate([numbers(4, 3) / 8, 9 * np.eye(3) - 3])
    y, x = np.mgrid[0:8, 0:8].reshape(2, 64) + 0.5
    weights = {
        "w": np.tile(mixing[..., None, None] / 64, (8, 8)).astype("f"),
        "b": np.array([0, 0, 0, 0, -3, -3, -3], "f"),
        "anchors": np.stack([x, y, np.full(64, 3), np.full(64, 3)])[None].astype("f"),
    }
    (folder / "model").mkdir()
    return with_metadata(model_at(folder / "model", 17, graph, **weights), METADATA)


def scene(folder):
    """A photo that is wider than float16 counts exactly, with the names and the rows of its boxes."""
    pixels = np.full((1280, 2560, 3), 114, np.uint8)
    pixels[320:640, 2240:] = (240, 0, 0)
    pixels[320:640, 1920:2240] = (150, 0, 0)  # suppressed by its neighbour
    pixels[960:, 320:640] = (0, 0, 200)
    Image.fromarray(pixels).save(folder / "scene.png", compress_level=1)
    letterbox = np.pad(pixels[::40, ::40], [(16, 16), (0, 0), (0, 0)], constant_values=114) / np.float32(255)
    [head] = run_on_cpu(folder / "model" / "model.onnx", {"images": letterbox.transpose(2, 0, 1)[None]})["output0"]
    corners, scores, classes = detections(corners_of(head[:4].T), head[4:].T, 0.25, 0.4)
    corners = ((corners - [0, 16, 0, 16]) * 40).clip(0, [2560, 1280] * 2)
    return pixels, [NAMES[each] for each in classes], np.column_stack([scores, corners])


def assert_printed(result, names, rows, pixels=0.51):
    found = re.findall(r"Box: (\w+) (\S+) at (.*)", result.stdout)
    assert [name for name, _, _ in found] == names == ["red", "blue"]
    assert_close(np.array([score for _, score, _ in found], float), rows[:, 0], 0.01)
    assert_close(np.array([corners.split() for _, _, corners in found], float), rows[:, 1:], pixels)


@pytest.mark.emulator
def test_camera_pixels_become_named_boxes_in_one_partition_and_a_cpu_tail(tmp_path):
    source = colour_finder(tmp_path)
    _, names, rows = scene(tmp_path)
    steps = {"pre": ["image:camera=128/256"], "post": ["boxes:iou=0.4"]}
    report = compile_model(source, tmp_path / "out", target="snapdragon-x-elite", verify="full", **steps)
    assert (report.placement.partitions, report.verification.status) == (1, "passed")
    assert {each.kept_for for each in report.placement.fallbacks} == {"tail"}
    assert {each.key: each.value for each in onnx.load(report.output).metadata_props}["names"] == str(NAMES)
    result = run_python(Path(report.folder), tmp_path / "scene.png")
    assert "Provider: QNNExecutionProvider" in result.stdout
    assert_printed(result, names, rows, pixels=2)  # the head's own float16 is 1/32 of its pixel, which is 40 here


def compiled_finder(folder, **steps):
    source = colour_finder(folder)
    report = compile_model(source, folder / "out", target="cpu", verify="none", post=["boxes:iou=0.4"], **steps)
    return Path(report.folder)


@needs_dotnet
def test_csharp_letterboxes_and_prints_named_boxes(tmp_path):
    program = build_csharp(compiled_finder(tmp_path))
    _, names, rows = scene(tmp_path)
    assert_printed(run(*program, tmp_path / "scene.png"), names, rows)


@needs_cpp
def test_cpp_prints_named_boxes(tmp_path):
    program = build_cpp(compiled_finder(tmp_path, pre=["image:camera=1280/2560"]))
    pixels, names, rows = scene(tmp_path)
    pixels.tofile(tmp_path / "scene.raw")
    assert_printed(run(*program, tmp_path / "scene.raw"), names, rows)


@pytest.mark.parametrize(
    ("columns", "anchors", "is_transposed", "metadata", "step"),
    [
        ([CENTRES, SCORES], 60, False, METADATA, "boxes"),
        ([CENTRES, SCORES], 84, False, {}, "boxes:layout=yolov8"),
        ([CENTRES, CONFIDENCE, SCORES], 60, True, {"names": str(NAMES)}, "boxes"),
        ([CENTRES, CONFIDENCE, SCORES], 252, True, {}, "boxes"),
        ([CENTRES, CONFIDENCE, SCORES[:, :1]], 252, False, {}, "boxes"),
    ],
    ids=["v8 by names", "v8 by anchors", "v5 by names", "v5 by anchors", "v5 of one class"],
)
def test_a_head_is_read_either_way_round(tmp_path, columns, anchors, is_transposed, metadata, step):
    rows = np.pad(np.concatenate(columns, 1), [(0, anchors - 60), (0, 0)])
    source = with_metadata(giving(tmp_path, y=rows.T if is_transposed else rows), metadata)
    outputs = run_on_cpu(edited(source, post=[step]), {"x": numbers(1, 3, 64, 64)})
    scores, iou = (columns[1], 0.7) if len(columns) == 2 else (columns[1] * columns[2], 0.45)
    assert_boxes(outputs, *detections(corners_of(CENTRES), scores, 0.25, iou), (64, 64))
