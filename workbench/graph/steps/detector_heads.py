"""Tell from a detector's outputs, metadata and config how they hold its boxes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from workbench.base.errors import WorkbenchError
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.sidecar_configs import read_config
from workbench.graph.model.ultralytics import Ultralytics, read_ultralytics
from workbench.graph.steps.joined_heads import JoinedForm, joined_forms, size_or_0

HeadLayout = Literal["yolov8", "yolov5", "end-to-end", "detr", "rt-detr"]

_WITH_SOFTMAX = ("detr", "yolos", "table-transformer")
_TASKS_WITH_BOXES = ("", "detect", "segment", "pose")
_ROW_WIDTH = 6
_EXPECTED = "1 × (4 + classes) × N, 1 × N × (5 + classes), or logits with pred_boxes"


class Head(NamedTuple):
    layout: HeadLayout
    scores: str
    """The output that has them."""
    boxes: str
    """The same output, except for DETR."""
    classes: int
    """How many scores a box has, without DETR's for no object. 0 if it has only its best."""
    is_stated: bool
    """Whether more than its shape says that this is a detector."""
    channels_first: bool = False


def find_head(
    outputs: Sequence[TensorInfo],
    metadata: Mapping[str, str],
    folder: Path | None,
    picture: tuple[int, int] | None,
    layout: HeadLayout | None = None,
    on: str | None = None,
) -> Head:
    """`layout` and `on` are the user's. Raises WorkbenchError if the outputs are no detector's that can be decoded."""
    tables = [each for each in outputs if "float" in each.dtype and len(each.shape or ()) == 3]
    chosen = [each for each in tables if on in (None, each.name)]
    if layout in (None, "detr", "rt-detr"):
        pair = _scores_and_boxes(chosen, tables, is_asked=layout is not None)
        if pair:
            return _queries(*pair, layout, folder)
    if not chosen or layout == "detr" or layout == "rt-detr":
        named = next((each for each in outputs if on in (None, each.name)), None)
        raise _mismatch(named, _EXPECTED, "Choose another output with on=NAME.")
    found, labels = read_ultralytics(metadata), read_config(folder, "config.json").get("id2label")
    if not isinstance(labels, dict) or (found and found.names):
        labels = found.names if found else {}
    return _joined(chosen[0], joined_forms(chosen[0], outputs, metadata, len(labels), picture), layout, found)


def has_class_for_no_object(folder: Path | None, width: int) -> bool:
    """Whether a query's `width` logits go through a softmax whose last class is no object, and not through sigmoids."""
    config = read_config(folder, "config.json")
    if config.get("model_type"):
        return config["model_type"] in _WITH_SOFTMAX
    labels = config.get("id2label")
    return width > 1 and not (isinstance(labels, dict) and len(labels) == width)


def _scores_and_boxes(
    chosen: Sequence[TensorInfo], tables: Sequence[TensorInfo], *, is_asked: bool
) -> tuple[TensorInfo, TensorInfo] | None:
    candidates = [each for each in tables if size_or_0(each, 2) == 4 and (is_asked or each.name == "pred_boxes")]
    if not candidates:
        return None
    boxes = max(candidates, key=lambda each: "box" in each.name.lower())
    beside = (each for each in chosen if each is not boxes and size_or_0(each, 1) == size_or_0(boxes, 1))
    scores = max(beside, key=lambda each: "logit" in each.name.lower(), default=None)
    return (scores, boxes) if scores else None


def _queries(scores: TensorInfo, boxes: TensorInfo, layout: HeadLayout | None, folder: Path | None) -> Head:
    width = size_or_0(scores, 2)
    if not width:
        raise _mismatch(scores, "a fixed number of classes", "Export the model with that size fixed.")
    if layout is None:
        layout = "detr" if has_class_for_no_object(folder, width) else "rt-detr"
    classes = width - 1 if layout == "detr" else width
    if not classes:
        raise _mismatch(scores, "a score for each class and one for no object", "Give layout=rt-detr.")
    return Head(layout, scores.name, boxes.name, classes, is_stated=True)


def _joined(
    output: TensorInfo, forms: Sequence[JoinedForm], layout: HeadLayout | None, found: Ultralytics | None
) -> Head:
    if found and layout is None and (found.task not in _TASKS_WITH_BOXES or found.head == "RTDETRDecoder"):
        what = "RT-DETR" if found.task in _TASKS_WITH_BOXES else f"task {found.task[:40]}"
        raise WorkbenchError(f"boxes does not decode the output of Ultralytics' {what}.", "Remove the step.")
    if layout == "end-to-end" or (layout is None and found and found.end_to_end):
        if size_or_0(output, 2) < _ROW_WIDTH:
            raise _mismatch(output, "rows of four corners, a score and a class", "Choose another layout.")
        return Head("end-to-end", output.name, output.name, 0, is_stated=found is not None)
    form = _as_asked(forms, layout) if layout else next(iter(forms), None)
    if form is None or form.classes < 1:
        raise _mismatch(output, _EXPECTED, "Choose another layout, or another output with on=NAME.")
    if layout is None:
        _require_sure(output, form, len(found.names) if found else 0)
    layout = "yolov5" if form.has_confidence else "yolov8"
    return Head(layout, output.name, output.name, form.classes, found is not None, channels_first=form.axis == 1)


def _as_asked(forms: Sequence[JoinedForm], layout: HeadLayout) -> JoinedForm | None:
    """It lies the way that its family's does, unless the labels or the anchors say otherwise."""
    usual_axis = 1 if layout == "yolov8" else 2
    form = next((each for each in forms if each.evidence != "shape" or each.axis == usual_axis), None)
    return form._replace(has_confidence=layout == "yolov5") if form else None


def _require_sure(output: TensorInfo, form: JoinedForm, named: int) -> None:
    if form.evidence == "labels" and (named or size_or_0(output, 2) != _ROW_WIDTH):
        return
    if named:
        raise _mismatch(output, f"scores for the {named:,} classes that the metadata names", "Give the step a layout.")
    if form.evidence == "cells":
        raise WorkbenchError(
            f"The fifth value in each row of {output.name} may be a class's score, or the box's confidence.",
            "Give the step boxes layout=yolov8 or layout=yolov5.",
        )
    if form.evidence != "anchors" and form.axis == 2 and size_or_0(output, 2) == _ROW_WIDTH:
        raise WorkbenchError(
            f"{output.name} may hold finished detections, or YOLOv5's scores for one class.",
            "Give the step boxes layout=end-to-end or layout=yolov5.",
        )


def _mismatch(output: TensorInfo | None, expected: str, advice: str) -> WorkbenchError:
    found = f"{output.name} is {output.dtype} [{output.shape_text}]" if output else "the model has no such output"
    return WorkbenchError(f"boxes expects {expected}, but {found}.", advice)
