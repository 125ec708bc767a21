"""Tell from a model's outputs, configs and metadata in which form it gives boxes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from workbench.graph.model.description import TensorInfo
from workbench.graph.steps.detector_heads import has_class_for_no_object
from workbench.graph.steps.image_record import BOXES_MARK
from workbench.graph.steps.joined_heads import JoinedForm, joined_forms
from workbench.samples.clues import Clues, is_float, is_named, rank
from workbench.samples.detection.layouts import MOST_LISTED, Anchors, Columns, JoinedHead, Layout, Queries, Rows
from workbench.samples.sample import Array, fixed_size

_TASKS = ("detect", "segment", "pose")
_BOXES, _NOT_DECODED = r"box|^dets$", r"delta|reg|loc|offset"
_MOST_NEGATIVE = 0.05


def find_layout(clues: Clues, is_asked: bool) -> Layout | None:
    is_known = is_asked or clues.task in _TASKS or clues.is_built_for("ForObjectDetection")
    if not is_known and (clues.task or not clues.picture):
        return None
    layout = _apart(clues, is_known) or _rows(clues, is_known) or _head(clues, is_known)
    if layout is None or not layout.is_list:
        return layout
    declared = next(each for each in clues.interface.outputs if each.name == layout.outputs[0])
    rows = fixed_size(declared, -2) if rank(declared) > 1 else None
    return replace(layout, least_listed_score=clues.interface.least_listed_score, most_listed=rows or 0)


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
    interface, picture = clues.interface, clues.picture.size if clues.picture else None
    for info in clues.outputs:
        if not is_float(info) or rank(info) != 3 or clues.meanings[info.name].kind == "embedding":
            continue
        forms = joined_forms(info, clues.outputs, interface.metadata, len(interface.labels), picture)
        sure = (each for each in forms if each.evidence in ("labels", "anchors") or _is_joined(clues, info, each))
        form = next(sure, forms[0] if forms and is_known else None)
        if form is None or not (is_known or clues.ultralytics or _is_decoded(clues, info, form)):
            continue
        if form.evidence == "cells" and any(each[4] and each.sum() == 1 for each in _score_parts(clues, info, form)):
            form = form._replace(has_confidence=True)  # as in YOLOX, whose confidence has a branch of its own
        return JoinedHead(
            outputs=(info.name,),
            has_extras=form.has_extras,
            channels_first=form.axis == 1,
            classes=form.classes,
            has_confidence=form.has_confidence,
        )
    return None


def _score_parts(clues: Clues, info: TensorInfo, form: JoinedForm) -> list[Array]:
    """For each part of a Concat that holds probabilities, which channels it fills."""
    parts = clues.meanings[info.name].parts
    masks = [part.where for part in parts if part.quantity == "probabilities" and part.where is not None]
    fitting = (each for each in masks if each.ndim == 3 and each.shape[form.axis] > 4)
    return [np.asarray(each.any(axis=(0, 3 - form.axis))) for each in fitting]


def _is_joined(clues: Clues, info: TensorInfo, form: JoinedForm) -> bool:
    """Whether a Concat puts probabilities after four channels that are none."""
    parts = _score_parts(clues, info, form)
    if not parts:
        return False
    is_score = np.logical_or.reduce(parts)
    return bool(is_score[4 : 4 + form.width].all()) and not is_score[:4].any()


def _is_decoded(clues: Clues, info: TensorInfo, form: JoinedForm) -> bool:
    """Centres and sizes are positive. YOLOX gives offsets and logarithms, and features have any sign."""
    if not clues.arrays:
        return True
    return bool(np.mean(clues.arrays[info.name].take(range(4), form.axis) < 0) <= _MOST_NEGATIVE)
