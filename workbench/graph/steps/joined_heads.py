"""Tell which way round YOLO's joined head lies, and what its channels hold. All that decodes one asks here."""

import math
import re
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from workbench.graph.model.description import TensorInfo
from workbench.graph.model.ultralytics import read_ultralytics

Evidence = Literal["labels", "anchors", "cells", "shape"]
"""What speaks for a form, the surest first. One row for each cell is YOLOv8's head transposed, or YOLOX's."""

_BEST_FIRST: tuple[Evidence, ...] = ("labels", "anchors", "cells", "shape")
_STRIDES = (8, 16, 32)
_USUAL_PROTOTYPES = 32


class JoinedForm(NamedTuple):
    axis: int
    """That of the channels: a centre and a size, perhaps a confidence, the classes' scores, and the extras."""
    width: int
    """How many channels hold the confidence and the scores."""
    has_confidence: bool
    has_extras: bool
    """Whether key points or a mask's coefficients follow."""
    evidence: Evidence

    @property
    def classes(self) -> int:
        return self.width - self.has_confidence


def joined_forms(
    head: TensorInfo,
    outputs: Sequence[TensorInfo],
    metadata: Mapping[str, str],
    labels: int,
    picture: tuple[int, int] | None,
) -> list[JoinedForm]:
    """For an output of three axes, the likeliest first. `picture` is the height and width that the network gets."""
    found = read_ultralytics(metadata)
    task = found.task if found else ""
    cells = sum(math.ceil(picture[0] / each) * math.ceil(picture[1] / each) for each in _STRIDES) if picture else None
    forms = []
    for axis in (1, 2):
        channels, anchors = size_or_0(head, axis) - 4, size_or_0(head, 3 - axis)
        extras = 0 if labels and channels in (labels, labels + 1) else _extras(channels, task, outputs, metadata)
        if not extras and task in ("segment", "pose") and labels and axis == 1:
            extras = max(channels - labels, 0)
        width = channels - extras
        if width < 1:
            continue
        evidence: Evidence = "shape"
        has_confidence = axis == 2 and width > 1
        if labels and width in (labels, labels + 1):
            evidence, has_confidence = "labels", width > labels
        elif cells and anchors == 3 * cells and width > 1:  # YOLOv5 has three for each cell, and YOLOv8 has one
            evidence, has_confidence = "anchors", True
        elif anchors == cells:
            evidence, has_confidence = "anchors" if axis == 1 or width == 1 else "cells", False
        forms.append(JoinedForm(axis, width, has_confidence, extras > 0, evidence))
    return sorted(forms, key=lambda each: (_BEST_FIRST.index(each.evidence), each.width))


def size_or_0(info: TensorInfo, axis: int) -> int:
    """0 if it is open."""
    size = (info.shape or ())[axis]
    return size if isinstance(size, int) else 0


def _extras(channels: int, task: str, outputs: Sequence[TensorInfo], metadata: Mapping[str, str]) -> int:
    if task == "pose":
        sizes = re.findall(r"\d{1,4}", metadata.get("kpt_shape", ""))
        return math.prod(map(int, sizes[:2])) if sizes else 0
    prototypes = next((size_or_0(each, 1) for each in outputs if len(each.shape or ()) == 4), 0)
    is_segmenter = task == "segment" or (not task and prototypes == _USUAL_PROTOTYPES < channels)
    return prototypes if is_segmenter else 0
