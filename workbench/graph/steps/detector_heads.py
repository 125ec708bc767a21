"""Tell from a detector's outputs, metadata and config how they hold its boxes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from workbench.base.errors import WorkbenchError
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.sidecar_configs import read_config
from workbench.graph.model.ultralytics import Ultralytics, read_ultralytics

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


def find_head(
    outputs: Sequence[TensorInfo],
    metadata: Mapping[str, str],
    folder: Path | None,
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
    return _joined(chosen[0], layout, read_ultralytics(metadata))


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
    candidates = [each for each in tables if _size(each, 2) == 4 and (is_asked or each.name == "pred_boxes")]
    if not candidates:
        return None
    boxes = max(candidates, key=lambda each: "box" in each.name.lower())
    beside = (each for each in chosen if each is not boxes and _size(each, 1) == _size(boxes, 1))
    scores = max(beside, key=lambda each: "logit" in each.name.lower(), default=None)
    return (scores, boxes) if scores else None


def _queries(scores: TensorInfo, boxes: TensorInfo, layout: HeadLayout | None, folder: Path | None) -> Head:
    width = _size(scores, 2)
    if not width:
        raise _mismatch(scores, "a fixed number of classes", "Export the model with that size fixed.")
    if layout is None:
        layout = "detr" if has_class_for_no_object(folder, width) else "rt-detr"
    classes = width - 1 if layout == "detr" else width
    if not classes:
        raise _mismatch(scores, "a score for each class and one for no object", "Give layout=rt-detr.")
    return Head(layout, scores.name, boxes.name, classes, is_stated=True)


def _joined(output: TensorInfo, layout: HeadLayout | None, found: Ultralytics | None) -> Head:
    if found and layout is None and (found.task not in _TASKS_WITH_BOXES or found.head == "RTDETRDecoder"):
        what = "RT-DETR" if found.task in _TASKS_WITH_BOXES else f"task {found.task[:40]}"
        raise WorkbenchError(f"boxes does not decode the output of Ultralytics' {what}.", "Remove the step.")
    named = len(found.names) if found else 0
    # Masks' coefficients and key points follow the scores.
    has_extras = found is not None and found.task in ("segment", "pose")
    layout = layout or _layout_of(output, named, has_extras, is_end_to_end=bool(found and found.end_to_end))
    if layout == "end-to-end":
        if _size(output, 2) < _ROW_WIDTH:
            raise _mismatch(output, "rows of four corners, a score and a class", "Choose another layout.")
        return Head(layout, output.name, output.name, 0, is_stated=found is not None)
    columns = _size(output, 1) - 4 if layout == "yolov8" else _size(output, 2) - 5
    if columns < 1:
        raise _mismatch(output, _EXPECTED, "Choose another layout, or another output with on=NAME.")
    classes = min(named, columns) if has_extras and named else columns
    return Head(layout, output.name, output.name, classes, is_stated=found is not None)


def _layout_of(output: TensorInfo, named: int, has_extras: bool, *, is_end_to_end: bool) -> HeadLayout:
    rows, columns = _size(output, 1), _size(output, 2)
    if is_end_to_end:
        return "end-to-end"
    if named and (rows == 4 + named or (has_extras and rows > 4 + named)):
        return "yolov8"
    if named and columns == 5 + named:
        return "yolov5"
    if named:
        raise _mismatch(output, f"scores for the {named:,} classes that the metadata names", "Give the step a layout.")
    is_wide = bool(rows) and (rows < columns or not columns)
    if not is_wide and columns == _ROW_WIDTH:
        raise WorkbenchError(
            f"{output.name} may hold finished detections, or YOLOv5's scores for one class.",
            "Give the step boxes layout=end-to-end or layout=yolov5.",
        )
    return "yolov8" if is_wide else "yolov5"


def _size(info: TensorInfo, axis: int) -> int:
    """0 if it is open."""
    size = (info.shape or ())[axis]
    return size if isinstance(size, int) else 0


def _mismatch(output: TensorInfo | None, expected: str, advice: str) -> WorkbenchError:
    found = f"{output.name} is {output.dtype} [{output.shape_text}]" if output else "the model has no such output"
    return WorkbenchError(f"boxes expects {expected}, but {found}.", advice)
