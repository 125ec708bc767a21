"""Tell from a model's outputs, configs and metadata in which form it gives boxes."""

import math
import re
from collections.abc import Sequence

import numpy as np

from workbench.graph.model.description import TensorInfo
from workbench.graph.steps.detector_heads import has_class_for_no_object
from workbench.graph.steps.image_record import BOXES_MARK
from workbench.samples.clues import Clues, is_float, is_named, rank
from workbench.samples.detection.layouts import MOST_LISTED, Anchors, Columns, JoinedHead, Layout, Queries, Rows
from workbench.samples.sample import fixed_size

_TASKS = ("detect", "segment", "pose")
_BOXES, _NOT_DECODED = r"box|^dets$", r"delta|reg|loc|offset"
_STRIDES = (8, 16, 32)


def find_layout(clues: Clues, is_asked: bool) -> Layout | None:
    is_known = is_asked or clues.task in _TASKS or clues.is_built_for("ForObjectDetection")
    if not is_known and (clues.task or not clues.picture):
        return None
    return _apart(clues, is_known) or _rows(clues, is_known) or _head(clues, is_known)


def _apart(clues: Clues, is_known: bool) -> Layout | None:
    """Boxes in an output of their own."""
    fitting = [each for each in clues.outputs if is_float(each) and rank(each) in (2, 3)]
    fitting = [each for each in fitting if fixed_size(each, -1) in (4, 5)]
    named = [each for each in fitting if is_named(each, _BOXES) and not is_named(each, _NOT_DECODED)]
    if not named and (is_known or clues.interface.suppresses_overlaps):
        named = fitting
    if not named:
        return None
    boxes = max(named, key=lambda each: (rank(each), fixed_size(each, -1) == 4))
    others = [each for each in clues.outputs if each is not boxes]
    columns = [each for each in others if _lines_up(each.shape or (), (boxes.shape or ())[:-1])]
    if listed := _columns(boxes, columns, others, BOXES_MARK in clues.interface.metadata):
        return listed
    tables = (each for each in others if is_float(each) and rank(each) == 3 and each.shape and boxes.shape)
    scores = next((each for each in tables if _lines_up((each.shape or ())[:-1], (boxes.shape or ())[:-1])), None)
    if scores is None or fixed_size(boxes, -1) != 4:
        return None
    names, are_logits = (scores.name, boxes.name), not clues.holds_probabilities(scores.name)
    if boxes.name == "pred_boxes" or is_named(scores, "logit") or clues.holds_probabilities(boxes.name):
        has_no_object = has_class_for_no_object(clues.interface.folder, fixed_size(scores, -1) or 0)
        return Queries(outputs=names, threshold=0.5, has_no_object=has_no_object, are_logits=are_logits)
    if are_logits and clues.arrays and clues.arrays[scores.name].min(initial=0) < 0:  # as RF-DETR's are
        return Queries(outputs=names, threshold=0.5, has_no_object=False, are_logits=True)
    return Anchors(outputs=names, has_background=clues.meanings[scores.name].parts[0].quantity == "distribution")


def _columns(
    boxes: TensorInfo, columns: list[TensorInfo], others: list[TensorInfo], is_boxes_step: bool
) -> Layout | None:
    classes = next((each for each in columns if is_named(each, "class|label|cls") and not _is_score(each)), None)
    classes = classes or next((each for each in columns if "int" in each.dtype), None)
    floats = sorted((each for each in columns if is_float(each) and each is not classes), key=_is_score, reverse=True)
    has_own_scores = fixed_size(boxes, -1) == 5
    if not (classes if has_own_scores else floats):
        return None
    scores = None if has_own_scores else floats[0]
    count = next((each for each in others if is_named(each, "num|count|valid") and rank(each) <= 2), None)
    return Columns(
        outputs=tuple(each.name for each in (boxes, scores, classes, count) if each),
        threshold=0.0 if is_boxes_step else Layout.threshold,  # the step has applied the user's own
        is_list=True,
        is_mapped_back=is_boxes_step,
        scores=scores.name if scores else None,
        classes=classes.name if classes else None,
        count=count.name if count else None,
        y_first=boxes.name.startswith("detection_boxes") and bool(count and count.name.startswith("num_detections")),
    )


def _is_score(info: TensorInfo) -> bool:
    return is_named(info, "score|conf|prob")


def _lines_up(first: Sequence[int | str], second: Sequence[int | str]) -> bool:
    sizes = zip(first, second, strict=False)
    return len(first) == len(second) and all(a == b or isinstance(a, str) or isinstance(b, str) for a, b in sizes)


def _rows(clues: Clues, is_known: bool) -> Layout | None:
    is_stated = bool(clues.ultralytics and clues.ultralytics.end_to_end)
    is_suppressed = is_stated or clues.interface.suppresses_overlaps
    for info in clues.outputs:
        width = fixed_size(info, -1) or 0
        if not is_float(info) or rank(info) not in (2, 3) or width < 6:
            continue
        if width == 7 and rank(info) == 2 and is_suppressed and not is_stated:
            return Rows(outputs=(info.name,), is_list=True, starts_with_item=True)
        if is_stated or (width == 6 and (is_suppressed or _ends_in_classes(clues, info, is_known))):
            return Rows(outputs=(info.name,), is_list=width == 6, has_extras=width > 6)
    return None


def _ends_in_classes(clues: Clues, info: TensorInfo, is_known: bool) -> bool:
    """A head of one or two classes has six columns too, but its last is no whole number."""
    if not clues.arrays or (rank(info) == 2 and not is_known):
        return False
    rows = clues.arrays[info.name]
    scores, classes = rows[..., 4], rows[..., 5]
    return rows.shape[-2] <= MOST_LISTED and bool(np.all((classes == np.rint(classes)) & (np.abs(scores) <= 1)))


def _head(clues: Clues, is_known: bool) -> Layout | None:
    extras, labels = _extra_channels(clues), len(clues.interface.labels)
    for info in clues.outputs:
        if not is_float(info) or rank(info) != 3 or clues.meanings[info.name].kind == "embedding":
            continue
        widths = {axis: (fixed_size(info, axis) or 0) - 4 - extras for axis in (1, 2)}
        axes = sorted((axis for axis in widths if widths[axis] > 0), key=widths.__getitem__)
        by_labels = [axis for axis in axes if labels and widths[axis] in (labels, labels + 1)]
        by_graph = [axis for axis in axes if _joins_boxes_and_scores(clues, info, axis)]
        by_anchors = [axis for axis in axes if _has_yolos_anchors(clues, info, axis)]
        found = [*by_labels, *by_graph, *by_anchors, *(axes if is_known else [])]
        if not found:
            continue
        axis, width = found[0], widths[found[0]]
        has_confidence = width == labels + 1 if by_labels else axis == 2 and width > 1
        return JoinedHead(
            outputs=(info.name,),
            has_extras=extras > 0,
            channels_first=axis == 1,
            classes=width - has_confidence,
            has_confidence=has_confidence,
        )
    return None


def _extra_channels(clues: Clues) -> int:
    if clues.task == "pose":
        sizes = re.findall(r"\d{1,4}", clues.interface.metadata.get("kpt_shape", ""))
        return math.prod(map(int, sizes[:2])) if sizes else 0
    if clues.task == "segment":
        return next((fixed_size(each, 1) or 0 for each in clues.outputs if rank(each) == 4), 0)
    return 0


def _joins_boxes_and_scores(clues: Clues, info: TensorInfo, axis: int) -> bool:
    """Whether a Concat puts probabilities after four channels that are none."""
    parts = clues.meanings[info.name].parts
    masks = [part.where for part in parts if part.quantity == "probabilities" and part.where is not None]
    if not masks or masks[0].ndim != 3:
        return False
    is_score = np.moveaxis(np.logical_or.reduce(masks), axis, 0)
    return len(is_score) > 4 and bool(is_score[4:].all()) and not is_score[:4].any()


def _has_yolos_anchors(clues: Clues, info: TensorInfo, axis: int) -> bool:
    """YOLOv8 has one for each cell of three grids, and YOLOv5 has three. YOLOX's boxes are not decoded."""
    if not (clues.picture and clues.picture.size):
        return False
    height, width = clues.picture.size
    cells = sum(math.ceil(height / stride) * math.ceil(width / stride) for stride in _STRIDES)
    return fixed_size(info, 2) == cells if axis == 1 else fixed_size(info, 1) == 3 * cells
