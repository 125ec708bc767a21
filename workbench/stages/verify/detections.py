"""Hold a detector whose rows come in any order to the thresholds: DETR's queries, or a list after NMS."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from workbench.base.wording import number_text, share_text
from workbench.records.report.report import OutputCheck
from workbench.records.request.verification import VerifyOptions
from workbench.samples.case import Case
from workbench.samples.detection.boxes import LEAST_OVERLAP, Boxes, class_overlaps, pairs_of
from workbench.samples.detection.layouts import JoinedHead, Layout
from workbench.samples.figures import Matches
from workbench.samples.frame import USUAL_FRAME
from workbench.samples.kinds.decoded import Outputs
from workbench.samples.meaning import Meaning, Part
from workbench.samples.sample import Array
from workbench.samples.statistics import NEGLIGIBLE, cosine

WIDEST_TIE = 0.25
"""Whatever the limits, a box that scores this much above the threshold must be found."""
_SUPPRESSING_OVERLAP = 0.4


@dataclass(frozen=True)
class BoxErrors:
    matches: Matches
    """Without the boxes that rounding alone may add or drop."""
    cosine: float | None
    """Of the corners, with zeros for a box that one side lacks."""
    score_error: float
    corner_error: float
    """As a share of the largest coordinate."""
    widest_tie: float
    """How far above the threshold the best of the boxes scores that do not count."""


@dataclass(frozen=True)
class Detector:
    layout: Layout
    has_evidence: bool
    """Whether one of the user's samples shows an object, so that the others need only show none."""

    @classmethod
    def of(cls, layout: Layout | None, cases: Iterable[Case], *, is_given: bool) -> "Detector | None":
        """None for a row for each anchor: those are compared one by one, which NMS cannot upset."""
        if layout is None or not layout.is_unordered:
            return None
        return cls(layout, is_given and any(shows_object(layout, each) for each in cases))

    def replaces(self, case: Case, actual: Outputs) -> tuple[str, ...]:
        """The outputs that need no comparison value by value. Only the first of a batch is decoded."""
        first = case.expected[self.layout.outputs[0]]
        if (first.ndim > 2 and len(first) > 1) or not (self.has_evidence or shows_object(self.layout, case)):
            return ()
        return self.layout.outputs if self._can_read(case, actual) else ()

    def errors(self, case: Case, actual: Outputs, tie: float) -> BoxErrors | None:
        """None if the outputs are broken. A box that scores within `tie` of the threshold may come or go."""
        if not self._can_read(case, actual):
            return None
        before, after = (_reported(self.layout, each) for each in (case.expected, actual))
        ratios = class_overlaps(before, after)
        gaps = np.abs(before.scores[:, None] - after.scores[None])
        rows, columns = pairs_of(np.where(ratios >= LEAST_OVERLAP, 2 + ratios - gaps, 0), 1)
        lost, new = _unpaired(before, rows, ratios[:, columns]), _unpaired(after, columns, ratios[rows].T)
        cut = max(_cut(self.layout, before), _cut(self.layout, after))
        missed, added = lost.best(cut + tie), new.best(cut + tie)
        margins = np.concatenate([lost.scores, new.scores]) - cut
        wanted, found = before.corners[rows], after.corners[columns]
        all_wanted = np.concatenate([wanted, missed.corners, np.zeros_like(added.corners)]).astype(np.float64).ravel()
        all_found = np.concatenate([found, np.zeros_like(missed.corners), added.corners]).astype(np.float64).ravel()
        return BoxErrors(
            Matches(len(rows), len(missed), len(added)),
            cosine(all_wanted, all_found) if all_wanted.size else None,
            float(gaps[rows, columns].max(initial=0)),
            float(np.abs(wanted - found).max(initial=0) / np.abs(before.corners).max(initial=NEGLIGIBLE)),
            float(margins[margins <= tie].max(initial=0)),
        )

    def check(self, case: Case, actual: Outputs, limits: VerifyOptions) -> OutputCheck | None:
        """It stands for each output that holds a part of the detections."""
        errors = self.errors(case, actual, min(limits.max_error, WIDEST_TIE))
        if errors is None:
            return None
        name, problem = self.layout.outputs[0], _problem(errors, limits)
        return OutputCheck(name, errors.cosine, errors.score_error, errors.matches.share, problem)

    def _can_read(self, case: Case, actual: Outputs) -> bool:
        pairs = [(case.expected[name], actual[name]) for name in self.layout.outputs]
        if self.layout.is_list:
            has_shapes = all(before.ndim == after.ndim for before, after in pairs)
        else:
            has_shapes = all(before.shape == after.shape for before, after in pairs)
        return has_shapes and all(np.isfinite(after).all() for _, after in pairs)


def shows_object(layout: Layout, case: Case) -> bool:
    """Whether the original finds one that the result must find under any limits."""
    found = _reported(layout, case.expected)
    return len(found.best(_cut(layout, found) + WIDEST_TIE)) > 0


def lists_nothing(layout: Layout, cases: Iterable[Case]) -> bool:
    """Whether all rows are unused, so that a model that gives only zeros would match."""
    return layout.is_list and not any(len(layout.read(each.expected, USUAL_FRAME, 0)) for each in cases)


def with_head_parts(layout: Layout | None, meanings: Mapping[str, Meaning], arrays: Outputs) -> dict[str, Meaning]:
    """Where the graph does not show the parts of YOLO's head, its pixels would hide any error in its scores."""
    if not isinstance(layout, JoinedHead) or len(meanings[layout.outputs[0]].parts) > 1:
        return dict(meanings)
    [name] = layout.outputs
    axis = 1 if layout.channels_first else 2
    channels = np.expand_dims(np.arange(arrays[name].shape[axis]), (0, 3 - axis))
    end = 4 + layout.has_confidence + layout.classes
    parts = [Part("boxes", "values", channels < 4), Part("scores", "probabilities", (channels >= 4) & (channels < end))]
    if layout.has_extras:
        parts.append(Part("the rest", "values", channels >= end))
    return {**meanings, name: replace(meanings[name], parts=tuple(parts))}


def _reported(layout: Layout, outputs: Outputs) -> Boxes:
    """Both sides get the same frame, and overlaps do not depend on it."""
    return layout.read(outputs, USUAL_FRAME, layout.threshold)


def _cut(layout: Layout, found: Boxes) -> float:
    """The score under which a box is not reported. In a full list, that is the last one's."""
    is_full = 0 < layout.most_listed <= len(found)
    return max(layout.threshold, layout.least_listed_score, float(found.scores[-1]) if is_full else 0)


def _unpaired(boxes: Boxes, paired: Array, ratios: Array) -> Boxes:
    """Without those that overlap a paired box of the other side, since NMS may keep or drop such a one."""
    is_lone = ratios.max(axis=1, initial=0) < _SUPPRESSING_OVERLAP
    is_lone[paired] = False
    return boxes[is_lone]


def _problem(errors: BoxErrors, limits: VerifyOptions) -> str | None:
    share = errors.matches.share
    if share is not None and share < limits.min_agreement:
        least = share_text(limits.min_agreement)
        return f"agrees in {share_text(share)} of its detections ({errors.matches}), under the threshold of {least}"
    if errors.score_error > limits.max_error:
        return f"is off by {number_text(errors.score_error)} in a detection's score, more than {limits.max_error:g}"
    if errors.corner_error > limits.max_error:
        error = number_text(errors.corner_error)
        return f"moves a box by {error} of the largest coordinate, more than {limits.max_error:g}"
    return None
