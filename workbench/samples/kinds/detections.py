"""A detector's boxes, judged by how many match in class and overlap."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from workbench.samples.answers import AnswerLine
from workbench.samples.clues import Clues
from workbench.samples.colours import DIFFERENCE, class_colour
from workbench.samples.detection.boxes import LEAST_OVERLAP, Boxes, class_overlaps, pair_up
from workbench.samples.detection.layouts import JoinedHead, Layout
from workbench.samples.detection.precision import AveragePrecision
from workbench.samples.detection.recognising import find_layout
from workbench.samples.drawing import Panel, with_boxes
from workbench.samples.figures import Details, Matches, before_after
from workbench.samples.frame import frame_of, photo_of
from workbench.samples.interface import ModelInterface
from workbench.samples.kinds.decoded import Decoded, Display, Finding, Outputs, Side
from workbench.samples.sample import Array, Sample

_NEAR_TIE = 0.05
"""A score that crosses the threshold by moving less than this has not lost its box."""
_MOST_REPORTED = 300
_LEAST_SCORE_FOR_MAP = 0.001


@dataclass(frozen=True)
class Found:
    boxes: Boxes
    """The best first, in the photo's pixels."""
    reported: int
    """How many of them pass the threshold. The rest serve near ties and mAP."""


class Detections(Decoded[Found]):
    name = "detections"
    measure = "boxes"
    needs = "YOLO's joined head, DETR's logits and boxes, or boxes with their scores and classes"
    limits_error = False  # nearly all of the values belong to boxes that nobody sees

    def __init__(self, interface: ModelInterface, layout: Layout) -> None:
        super().__init__(*layout.outputs)
        if layout.has_extras:
            self.replaces = ()
        if layout.is_list:
            self.unordered = layout.outputs
        self._interface, self._layout = interface, layout
        self._matches = Matches()
        self._precisions = AveragePrecision(), AveragePrecision()

    @classmethod
    def recognise(cls, clues: Clues, is_asked: bool) -> Self | None:
        layout = find_layout(clues, is_asked)
        return cls(clues.interface, layout) if layout else None

    @property
    def class_count(self) -> int:
        """0 if neither the labels nor the outputs tell."""
        layout = self._layout
        return len(self._interface.labels) or (layout.classes if isinstance(layout, JoinedHead) else 0)

    def decode(self, sample: Sample, outputs: Outputs) -> Found:
        layout = self._layout
        least = max(layout.threshold - _NEAR_TIE, 0)
        if sample.true_boxes:
            least = min(least, _LEAST_SCORE_FOR_MAP)
        frame = frame_of(self._interface, sample, of_input=layout.is_mapped_back)
        boxes = layout.read(outputs, frame, least)
        reported = min(int(np.sum(boxes.scores > layout.threshold)), _MOST_REPORTED)
        return Found(replace(boxes, corners=frame.to_photo(boxes.corners, clipped=layout.is_clipped)), reported)

    def add(self, sample: Sample, before: Found, after: Found) -> Finding:
        matches, *_ = _match(before, after)
        self._matches += matches
        if sample.true_boxes:
            for precision, found in zip(self._precisions, (before, after), strict=True):
                precision.add(found.boxes, sample.true_boxes)
        if matches.share is None:
            return Finding(None, "Neither model detects anything", False)
        return Finding(matches.share, str(matches), matches.share < 1)

    def agreement(self) -> float | None:
        return self._matches.share

    def details(self) -> Details:
        before, after = (each.means() for each in self._precisions)
        pictures = self._precisions[0].pictures
        return Details(
            matches=self._matches,
            map=before_after(before[0], after[0], pictures),
            map50=before_after(before[1], after[1], pictures),
        )

    def show(self, sample: Sample, sides: Sequence[Side[Found]]) -> Display:
        photo = photo_of(self._interface, sample)
        if len(sides) == 1:
            lines = _lines(sides[0], np.ones(sides[0].answer.reported, bool), "")
            return Display(self.name, [lines], pictures=[Panel(sides[0].title, with_boxes(photo, lines))])
        _, kept, known = _match(sides[0].answer, sides[1].answer)
        before, after = _lines(sides[0], kept, "missed"), _lines(sides[1], known, "added")
        pictures = [
            Panel(sides[0].title, with_boxes(photo, before)),
            Panel(sides[1].title, with_boxes(photo, after, absent=[line for line in before if line.remark])),
        ]
        return Display(self.name, [before, after], pictures=pictures)


def _match(before: Found, after: Found) -> tuple[Matches, Array, Array]:
    """With whether each reported box of either side has a partner."""
    first, second = (_with_near_ties(each) for each in (before, after))
    rows, columns = before.reported, after.reported
    ratios = class_overlaps(first, second)
    kept, known = pair_up(ratios[:rows, :columns], LEAST_OVERLAP)
    pairs = int(kept.sum())
    ratios[np.abs(first.scores[:, None] - second.scores[None]) > _NEAR_TIE] = 0
    barely_lost, _ = pair_up(ratios[:rows, columns:] * ~kept[:, None], LEAST_OVERLAP)
    _, barely_new = pair_up(ratios[rows:, :columns] * ~known[None], LEAST_OVERLAP)
    kept, known = kept | barely_lost, known | barely_new
    matched = pairs + int(barely_lost.sum() + barely_new.sum())
    return Matches(matched, int(np.sum(~kept)), int(np.sum(~known))), kept, known


def _with_near_ties(found: Found) -> Boxes:
    return found.boxes[: found.reported + _MOST_REPORTED]


def _lines(side: Side[Found], has_partner: Array, remark: str) -> list[AnswerLine]:
    boxes = side.answer.boxes[: side.answer.reported]
    rows = zip(boxes.corners.tolist(), boxes.scores.tolist(), boxes.classes.tolist(), has_partner, strict=True)
    return [
        AnswerLine(
            side.labels.name(index),
            score,
            is_probability=True,
            box=(left, top, right, bottom),
            remark="" if is_matched else remark,
            colour=class_colour(index) if is_matched else DIFFERENCE,
        )
        for (left, top, right, bottom), score, index, is_matched in rows
    ]
