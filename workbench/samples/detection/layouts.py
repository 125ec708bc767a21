"""The forms in which detectors give their boxes, and how each is read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from workbench.samples.detection.boxes import Boxes, from_centres, suppress
from workbench.samples.frame import Frame
from workbench.samples.kinds.decoded import Outputs, finite
from workbench.samples.sample import Array
from workbench.samples.statistics import sigmoid, softmax

MOST_LISTED = 1000
"""A list with more rows has one for each anchor, and its overlaps are yet to be suppressed."""

_MOST_OVERLAP, _MOST_OVERLAP_OF_YOLOV5 = 0.7, 0.45  # their own libraries' defaults
_LARGEST_SHARE = 2.5
"""Coordinates up to this are shares of the picture's size, and not pixels."""


@dataclass(frozen=True, kw_only=True)
class Layout(ABC):
    is_clipped: ClassVar[bool] = True
    """Whether the model's own library cuts a box at the photo's edge."""

    outputs: tuple[str, ...]
    threshold: float = 0.25
    """The score above which the model's own library reports a box."""
    is_list: bool = False
    """Whether its rows come in any order and number."""
    has_extras: bool = False
    """Whether the outputs also hold key points or a mask's coefficients."""
    is_mapped_back: bool = False
    """Whether its boxes are in the pixels of the model's input, where an image step makes the network's differ."""
    least_listed_score: float = 0.0
    """The threshold of the model's own NMS."""
    most_listed: int = 0
    """The length of a list, if that is fixed."""

    @property
    def is_unordered(self) -> bool:
        """Whether rounding can move an object to another row."""
        return self.is_list

    @abstractmethod
    def read(self, outputs: Outputs, frame: Frame, least: float) -> Boxes:
        """Those that score more than `least`, the best first, in the frame's pixels."""


@dataclass(frozen=True, kw_only=True)
class JoinedHead(Layout):
    """YOLO's: for each anchor a centre and a size, perhaps a confidence, and a score for each class."""

    channels_first: bool
    classes: int
    has_confidence: bool

    def read(self, outputs: Outputs, frame: Frame, least: float) -> Boxes:
        rows = finite(outputs[self.outputs[0]][0])
        if self.channels_first:
            rows = rows.T
        scores = rows[:, 4 + self.has_confidence :][:, : self.classes]
        if self.has_confidence:
            scores = scores * rows[:, 4:5]
        corners = _in_pixels(from_centres(rows), frame)
        found = Boxes(corners, scores.max(axis=1), scores.argmax(axis=1)).best(least)
        return suppress(found, _MOST_OVERLAP_OF_YOLOV5 if self.has_confidence else _MOST_OVERLAP)


@dataclass(frozen=True, kw_only=True)
class Queries(Layout):
    """DETR's: for each query the classes' logits, and a centre and a size as shares of the picture's."""

    is_clipped = False

    has_no_object: bool
    """Whether a softmax includes a last class for no object. Otherwise each class has a sigmoid."""
    are_logits: bool

    @property
    def is_unordered(self) -> bool:
        return True

    def read(self, outputs: Outputs, frame: Frame, least: float) -> Boxes:
        scores, centres = (finite(outputs[name][0]) for name in self.outputs)
        height, width = frame.unpadded
        corners = from_centres(centres) * np.array([width, height, width, height], np.float32)
        if self.are_logits:
            scores = softmax(scores) if self.has_no_object else sigmoid(scores)
        if self.has_no_object:
            return Boxes(corners, scores[:, :-1].max(axis=1), scores[:, :-1].argmax(axis=1)).best(least)
        queries, classes = np.nonzero(scores > least)
        return Boxes(corners[queries], scores[queries, classes], classes).best(least)[: len(corners)]


@dataclass(frozen=True, kw_only=True)
class Anchors(Layout):
    """For each anchor its corners, and in another output the classes' probabilities."""

    has_background: bool

    def read(self, outputs: Outputs, frame: Frame, least: float) -> Boxes:
        scores, corners = (finite(outputs[name][0]) for name in self.outputs)
        scores = scores[:, int(self.has_background) :]
        found = Boxes(_in_pixels(corners, frame), scores.max(axis=1), scores.argmax(axis=1) + self.has_background)
        return suppress(found.best(least), _MOST_OVERLAP)


@dataclass(frozen=True, kw_only=True)
class Rows(Layout):
    """After NonMaxSuppression, in one output: corners, score and class; or YOLOv7's item, corners, class and score."""

    starts_with_item: bool = False

    def read(self, outputs: Outputs, frame: Frame, least: float) -> Boxes:
        rows = _first_item(outputs[self.outputs[0]], 2)
        if self.starts_with_item:
            rows = rows[rows[:, 0] == 0][:, [1, 2, 3, 4, 6, 5]]
        return _listed(rows[:, :4], rows[:, 4], rows[:, 5], frame, least)


@dataclass(frozen=True, kw_only=True)
class Columns(Layout):
    """After NonMaxSuppression, with corners, scores and classes in outputs of their own."""

    scores: str | None
    """None if they follow the corners, as in MMDetection's exports."""
    classes: str | None
    count: str | None
    y_first: bool

    def read(self, outputs: Outputs, frame: Frame, least: float) -> Boxes:
        rows = _first_item(outputs[self.outputs[0]], 2)
        scores = _first_item(outputs[self.scores], 1) if self.scores else rows[:, 4]
        classes = _first_item(outputs[self.classes], 1) if self.classes else np.zeros(len(rows))
        used = min(len(rows), len(scores), len(classes))
        if self.count:
            used = int(np.clip(finite(outputs[self.count]).ravel()[0], 0, used))
        corners = rows[:used, [1, 0, 3, 2] if self.y_first else [0, 1, 2, 3]]
        return _listed(corners, scores[:used], classes[:used], frame, least)


def _first_item(output: Array, rank: int) -> Array:
    return finite(output[(0,) * (output.ndim - rank)])


def _listed(corners: Array, scores: Array, classes: Array, frame: Frame, least: float) -> Boxes:
    indices = np.rint(classes).clip(-1, 2**31).astype(np.int64)
    found = Boxes(_in_pixels(corners, frame), scores, indices)[indices >= 0].best(least)
    return suppress(found, _MOST_OVERLAP) if len(scores) > MOST_LISTED else found


def _in_pixels(corners: Array, frame: Frame) -> Array:
    if np.abs(corners).max(initial=0) > _LARGEST_SHARE:
        return corners
    height, width = frame.size
    pixels: Array = corners * np.array([width, height, width, height], np.float32)
    return pixels
