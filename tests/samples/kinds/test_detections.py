import contextlib
import io
import json
from dataclasses import replace

import numpy as np
import pytest

from tests.samples.kinds.support import PICTURE, alone, compared, model_of
from tests.samples.support import interface, read, write_json, write_labels, write_picture
from workbench.base.errors import WorkbenchError
from workbench.graph.steps.image_record import BOXES_MARK
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case
from workbench.samples.colours import DIFFERENCE
from workbench.samples.comparison import Comparison
from workbench.samples.figures import Matches
from workbench.samples.outputs import output_meanings
from workbench.samples.placement import Placement
from workbench.samples.sample import Sample
from workbench.stages.verify.compare import judge

CAT, DOG = (10, 20, 30, 60, 0.9, 0), (50, 4, 90, 24, 0.6, 2)
ANCHORS = 8 * 12 + 4 * 6 + 2 * 3
SIZE = np.float32([96, 64, 96, 64])


def centres(rows):
    return np.hstack([(rows[:, :2] + rows[:, 2:4]) / 2, rows[:, 2:4] - rows[:, :2]])


def scores(rows):
    return np.eye(3)[rows[:, 5].astype(int)] * rows[:, 4:5]


def padded(rows, count):
    return np.pad(rows, [(0, count - len(rows))] + [(0, 0)] * (rows.ndim - 1))[None].astype(np.float32)


def with_twins(rows):
    """Each box again, a little aside and weaker, as a neighbouring anchor gives it."""
    return np.vstack([rows, rows + np.float32([1, 0, 1, 0, -0.1, 0])])


def yolov8(rows):
    return {"output0": padded(np.hstack([centres(rows := with_twins(rows)), scores(rows)]), ANCHORS).swapaxes(1, 2)}


def yolov5(rows):
    rows = with_twins(rows)
    return {"output0": padded(np.hstack([centres(rows), rows[:, 4:5], scores(rows) > 0]), 3 * ANCHORS)}


def detr(rows):
    shares = np.vstack([np.hstack([scores(rows), 1 - rows[:, 4:5]]), [[0, 0, 0, 1]] * (9 - len(rows))])
    return {"logits": padded(np.log(shares + 1e-9), 9), "pred_boxes": padded(centres(rows) / SIZE, 9)}


def rf_detr(rows):
    shares = padded(scores(rows), 9).clip(1e-6)
    return {"dets": padded(centres(rows) / SIZE, 9), "labels": np.log(shares / (1 - shares))}


def in_rows(rows):
    return {"output0": padded(rows, 20)}


def in_columns(rows):
    boxes, shares, classes = (padded(each, 20) for each in (rows[:, :4], rows[:, 4], rows[:, 5]))
    return {"boxes": boxes, "scores": shares, "classes": classes.astype(np.int64)}


def torchvision(rows):
    return {"boxes": rows[:, :4], "labels": rows[:, 5].astype(np.int64), "scores": rows[:, 4]}


def tensorflow(rows):
    spare = np.vstack([rows, rows])
    return {
        "detection_boxes": padded((spare[:, :4] / SIZE)[:, [1, 0, 3, 2]], 20),
        "detection_classes": padded(spare[:, 5], 20),
        "detection_scores": padded(spare[:, 4], 20),
        "num_detections": np.float32([len(rows)]),
    }


def mmdetection(rows):
    return {"dets": padded(rows[:, :5], 20), "labels": padded(rows[:, 5], 20).astype(np.int64)}


def yolo_nas(rows):
    return {"bboxes": padded(with_twins(rows)[:, :4], 50), "scores": padded(scores(with_twins(rows)), 50)}


def table(*rows):
    return np.float32(rows).reshape(-1, 6)


FORMS = [yolov8, yolov5, detr, rf_detr, in_rows, in_columns, torchvision, tensorflow, mmdetection, yolo_nas]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_boxes_and_is_judged_by_them(form):
    shown = alone(form(table(DOG, CAT)))
    assert (shown.kind, [line.name for line in shown.lines[0]]) == ("detections", ["class 0", "class 2"])
    np.testing.assert_allclose([(*line.box, line.value) for line in shown.lines[0]], table(CAT, DOG)[:, :5], atol=1e-3)
    figures = compared([(form(table(CAT, DOG)), form(table(DOG)))]).figures()
    assert (figures.kind, figures.matches, figures.agreement) == ("detections", Matches(1, 1, 0), 0.5)


@pytest.mark.parametrize(
    ("after", "matches"),
    [
        ([DOG, (12, 22, 32, 62, 0.7, 0)], (2, 0, 0)),
        ([DOG, (*CAT[:5], 1)], (1, 1, 1)),
        ([DOG, (20, 20, 40, 60, 0.9, 0)], (1, 1, 1)),
        ([CAT, DOG, CAT], (2, 0, 1)),
    ],
    ids=["moved a little", "another class", "moved far", "twice"],
)
def test_boxes_match_once_by_class_and_overlap(after, matches):
    assert compared([(in_rows(table(CAT, DOG)), in_rows(table(*after)))]).figures().matches == Matches(*matches)


@pytest.mark.parametrize(("before", "after", "share"), [(0.26, 0.24, 1), (0.24, 0.26, 1), (0.9, 0.24, 0)])
def test_a_score_that_barely_crosses_the_threshold_keeps_its_box(before, after, share):
    sides = tuple(yolov8(table((*CAT[:4], score, 0))) for score in (before, after))
    assert compared([sides]).figures().agreement == share


def test_empty_samples_do_not_count_as_agreement():
    nothing, cat = yolov8(table()), yolov8(table(CAT))
    mixed = compared([(nothing, nothing)] * 20 + [(nothing, cat)]).figures()
    assert (mixed.agreement, mixed.empty_samples, mixed.worst[0].finding) == (0, 20, "0 matched, 0 missed, 1 added")
    empty = compared([(nothing, nothing)] * 3).figures()
    assert (empty.agreement, empty.proves_nothing, empty.weakest().falls_short) == (0, True, True)


def test_nan_in_a_list_is_counted():
    figures = compared([(in_rows(table(CAT)), in_rows(table((np.nan, *CAT[1:]))))]).figures()
    assert figures.not_finite == 1


def test_boxes_are_in_the_photos_pixels_and_a_missed_one_is_drawn_on_both_sides(tmp_path):
    write_picture(tmp_path / "a.png", "black", (192, 96))
    sample = replace(PICTURE, file=tmp_path / "a.png", placement=Placement(96, 192, 64, 96, 0.5, 0.5, 0, 8))
    before, after = yolov8(table((10, 20, 30, 40, 0.9, 0))), yolov8(table())
    shown = compared([(before, after)], sample).show(sample, before, after)
    assert (shown.lines[0][0].box, shown.lines[0][0].remark, shown.lines[1]) == ((20, 24, 60, 64), "missed", [])
    for panel in shown.pictures:
        marked = (np.asarray(panel.image) == tuple(bytes.fromhex(DIFFERENCE[1:]))).all(axis=-1)
        rows, columns = np.nonzero(marked)
        corner = np.array([columns.min(), rows.max()]) * 192 / panel.image.width
        np.testing.assert_allclose(corner, (20, 64), atol=1)


def test_key_points_keep_a_figure_of_their_own():
    head = np.pad(yolov8(table(CAT))["output0"], [(0, 0), (0, 6), (0, 0)], constant_values=50)
    other = head.copy()
    other[:, 7:] = -50
    metadata = {"task": "pose", "imgsz": "[64, 96]", "kpt_shape": "[2, 3]"}
    figures = compared([({"output0": head}, {"output0": other})], metadata=metadata).figures()
    assert (figures.matches, figures.weakest().falls_short) == (Matches(1, 0, 0), True)


def test_the_user_settles_a_doubt_and_a_kind_that_does_not_fit_is_refused():
    head = {"y": yolov8(table(CAT))["output0"][..., :50]}
    assert (alone(head).kind, alone(head, output_kind="detections").kind) == ("values", "detections")
    assert alone(yolov8(table(CAT)), output_kind="values").kind == "values"
    with pytest.raises(WorkbenchError, match=r"needs YOLO's joined head.*y \(float32, 1 × 10\)"):
        alone({"y": np.zeros((1, 10), np.float32)}, output_kind="detections")


def detector(folder):
    write_labels(folder, "cat", "bird", "dog")
    outputs = {name: (each.dtype.name, *each.shape) for name, each in in_columns(table()).items()}
    return interface(folder, {"pixels": ("uint8", 1, 64, 96, 3)}, outputs)


def test_yolos_labels_are_found_beside_the_folder_of_images(tmp_path):
    for name in "abc":
        write_picture(tmp_path / "images" / "val" / f"{name}.png", "red", (200, 100))
    (labels := tmp_path / "labels" / "val").mkdir(parents=True)
    (labels / "a.txt").write_text("2 0.5 0.5 0.2 0.4\n0 0.1 0.1 0.3 0.1 0.2 0.5\n")
    (labels / "c.txt").write_text("2 100 50 40 40\n")
    (first, background, damaged), notes = read(tmp_path / "images" / "val", detector(tmp_path / "model"))
    np.testing.assert_allclose(first.true_boxes.corners, [(80, 30, 120, 70), (20, 10, 60, 50)])
    assert (first.true_boxes.classes.tolist(), len(background.true_boxes.classes)) == ([2, 0], 0)
    assert (damaged.true_boxes, "In c.png, a label is no class with a box" in notes) == (None, True)


def test_the_mean_average_precision_is_that_of_pycocotools(tmp_path):
    coco = pytest.importorskip("pycocotools.coco", reason="pycocotools is the reference")
    scorer = pytest.importorskip("pycocotools.cocoeval")
    random, categories = np.random.default_rng(0), {7: "cat", 3: "bird", 18: "dog"}
    ids, objects, found = list(categories), [], [[], []]
    for picture in range(12):
        write_picture(tmp_path / "val" / f"{picture:02}.png", "red", (96, 64))
        truth = np.hstack([random.uniform(4, 25, (picture % 5, 2)), random.uniform(12, 30, (picture % 5, 2))])
        classes = random.integers(0, 3, len(truth))
        for box, index in zip(truth.tolist(), classes, strict=True):
            facts = {"bbox": box, "area": box[2] * box[3], "iscrowd": int(random.random() < 0.2)}
            objects.append({"id": len(objects) + 1, "image_id": picture, "category_id": ids[index], **facts})
        for side, noise in zip(found, (1, 3), strict=True):
            boxes = np.tile(truth, (3, 1)) + random.uniform(-noise, noise, (3 * len(truth), 4))
            guesses = np.where(random.random(len(boxes)) < 0.8, np.tile(classes, 3), 1)
            corners = np.hstack([boxes[:, :2], boxes[:, :2] + boxes[:, 2:]])
            side.append(np.float32(np.column_stack([corners, random.uniform(0.01, 1, len(boxes)), guesses])))
    content = {
        "images": [{"id": at, "file_name": f"{at:02}.png", "width": 96, "height": 64} for at in range(12)],
        "annotations": objects,
        "categories": [{"id": key, "name": name} for key, name in categories.items()],
    }
    write_json(labels := tmp_path / "annotations" / "instances_val.json", content)

    def reference(side):
        results = [
            {"image_id": at, "category_id": ids[int(index)], "bbox": [x, y, right - x, bottom - y], "score": score}
            for at, rows in enumerate(side)
            for x, y, right, bottom, score, index in rows.tolist()
        ]
        with contextlib.redirect_stdout(io.StringIO()):
            truth = coco.COCO(str(labels))
            evaluation = scorer.COCOeval(truth, truth.loadRes(results), "bbox")
            evaluation.evaluate()
            evaluation.accumulate()
            evaluation.summarize()
        return evaluation.stats[:2]

    model = replace(detector(tmp_path / "model"), metadata={BOXES_MARK: "yolov8"})
    comparison = Comparison(model)
    for sample, before, after in zip(read(tmp_path / "val", model)[0], *found, strict=True):
        comparison.add(sample, in_columns(before), in_columns(after))
    figures = comparison.figures()
    ours = [(figures.map.before, figures.map50.before), (figures.map.after, figures.map50.after)]
    np.testing.assert_allclose(ours, list(map(reference, found)), atol=1e-9)
    assert 0.1 < figures.map.after < figures.map.before < 0.9


def test_a_model_without_a_picture_is_no_detector():
    outputs = yolov8(table(CAT))
    sample = Sample("row", {"x": np.zeros((1, 64), np.float32)})
    comparison = Comparison(model_of(outputs, sample))
    comparison.add(sample, outputs, outputs)
    assert comparison.figures().kind == "values"


def test_verification_lets_boxes_with_nearly_equal_scores_change_places():
    def problems(*rows):
        before = in_columns(table((*CAT[:4], 0.901, 0), (*DOG[:4], 0.9, 2)))
        checks = judge(output_meanings(model_of(before)), Case({}, before), in_columns(table(*rows)), VerifyOptions())
        return [check.name for check in checks if check.problem]

    assert problems((*DOG[:4], 0.901, 2), (*CAT[:4], 0.9, 0)) == []
    assert problems((*DOG[:4], 0.901, 2), (25, 20, 45, 60, 0.9, 0)) == ["boxes"]
    assert "boxes" in problems((*DOG[:4], 0.9, 2), (*CAT[:4], 0.901, 0))  # it is not sorted
    assert "boxes" in problems((*DOG[:4], 0.901, 2))


def boxes_of(outputs, **facts):
    return np.float32([(*line.box, line.value) for line in alone(outputs, **facts).lines[0]])


@pytest.mark.parametrize("form", [yolov8, yolov5])
def test_a_transposed_head_is_told_by_its_anchors(form):
    head = {"y": form(table(CAT, DOG))["output0"].swapaxes(1, 2)}
    np.testing.assert_allclose(boxes_of(head, output_kind="detections"), table(CAT, DOG)[:, :5], atol=1e-3)


def test_the_mask_coefficients_of_yolov5_are_no_scores():
    head = np.pad(yolov5(table(CAT))["output0"], [(0, 0), (0, 0), (0, 32)], constant_values=2)
    outputs = {"output0": head, "output1": np.zeros((1, 32, 16, 24), np.float32)}
    np.testing.assert_allclose(boxes_of(outputs), table(CAT)[:, :5], atol=1e-3)


def test_a_head_whose_boxes_are_not_decoded_is_plain_values(tmp_path):
    write_labels(tmp_path, "cat", "bird", "dog")
    offsets = np.random.default_rng(0).normal(size=(1, ANCHORS, 8)).astype(np.float32)
    assert alone({"output": offsets}, folder=tmp_path).kind == "values"


def write_coco(path, pictures, categories, encoding="utf-8"):
    """Each picture has one object, of the category with its number."""
    content = {
        "images": [{"id": at, "file_name": name} for at, name in enumerate(pictures)],
        "annotations": [
            {"image_id": at, "category_id": categories[at], "bbox": [1, 2, 3, 4]} for at in range(len(pictures))
        ],
        "categories": [{"id": each, "name": f"thing {each}"} for each in categories],
    }
    path.write_text(json.dumps(content), encoding)


def true_classes(folder, model):
    return [each.true_boxes and each.true_boxes.classes.tolist() for each in read(folder, model)[0]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_cocos_pictures_of_one_name_are_told_apart_by_their_folders(tmp_path, encoding):
    for camera in "ab":
        write_picture(tmp_path / "val" / camera / "1.png", "red")
    write_coco(tmp_path / "val" / "labels.json", ["b\\1.png", "a/1.png"], [4, 7, 9], encoding)
    assert true_classes(tmp_path / "val", detector(tmp_path / "model")) == [[1], [0]]


def test_cocos_categories_go_in_order_to_a_head_whose_classes_have_no_names(tmp_path):
    write_picture(tmp_path / "val" / "1.png", "red")
    write_coco(tmp_path / "val" / "labels.json", ["1.png"], [1, 2, 3])
    model = interface(None, {"pixels": ("uint8", 1, 64, 96, 3)}, {"y": ("float32", 1, 7, ANCHORS)})
    assert true_classes(tmp_path / "val", model) == [[0]]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_yolos_labels_are_read_as_windows_saves_them(tmp_path, encoding):
    write_picture(tmp_path / "val" / "1.png", "red")
    (tmp_path / "val" / "1.txt").write_bytes("2 0.5 0.5 0.2 0.4\r\n\r\n1\t.5 .5 .1 .1 0.9\r\n".encode(encoding))
    assert true_classes(tmp_path / "val", detector(tmp_path / "model")) == [[2, 1]]
