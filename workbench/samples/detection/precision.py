"""Mean average precision, by COCO's definition: all sizes, and 100 detections of a class in a picture."""

from collections import Counter, defaultdict

import numpy as np

from workbench.samples.detection.boxes import Boxes, overlaps
from workbench.samples.sample import Array, TrueBoxes

_OVERLAPS = np.linspace(0.5, 0.95, 10)
_RECALLS = np.linspace(0, 1, 101)
_MOST_OF_A_CLASS = 100
_WRONG, _RIGHT, _IGNORED = range(3)


class AveragePrecision:
    """It keeps a score and ten bytes for each detection."""

    def __init__(self) -> None:
        self.pictures = 0
        self._objects: Counter[int] = Counter()
        self._scores: dict[int, list[Array]] = defaultdict(list)
        self._outcomes: dict[int, list[Array]] = defaultdict(list)

    def add(self, found: Boxes, truth: TrueBoxes) -> None:
        """`found` come best first."""
        self.pictures += 1
        self._objects.update(truth.classes[~truth.is_crowd].tolist())
        for index in np.unique(found.classes).tolist():
            own, is_true = found[found.classes == index][:_MOST_OF_A_CLASS], truth.classes == index
            is_crowd = truth.is_crowd[is_true]
            self._scores[index].append(own.scores)
            self._outcomes[index].append(_outcomes(overlaps(own.corners, truth.corners[is_true], is_crowd), is_crowd))

    def means(self) -> tuple[float, float] | tuple[None, None]:
        """Over the classes that have a true box: at all ten overlaps, and at 0.5."""
        if not self._objects:
            return None, None
        table = np.array([self._of_class(index, count) for index, count in self._objects.items()])
        return float(table.mean()), float(table[:, 0].mean())

    def _of_class(self, index: int, objects: int) -> list[float]:
        if index not in self._scores:
            return [0.0] * len(_OVERLAPS)
        order = np.argsort(-np.concatenate(self._scores[index]), kind="stable")
        outcomes = np.concatenate(self._outcomes[index])[order]
        return [_average_precision(column[column != _IGNORED] == _RIGHT, objects) for column in outcomes.T]


def _outcomes(ratios: Array, is_crowd: Array) -> Array:
    """For each detection and each least overlap. A detection takes the free true box that it overlaps most."""
    outcomes = np.full((len(ratios), len(_OVERLAPS)), _WRONG, np.int8)
    is_free = np.tile(~is_crowd, (len(_OVERLAPS), 1))
    for at in np.flatnonzero((ratios >= _OVERLAPS[0]).any(axis=1)):
        is_enough = ratios[at] >= _OVERLAPS[:, None]
        candidates = np.where(is_enough & is_free, ratios[at], 0)
        is_right = candidates.any(axis=1)
        is_free[is_right, candidates.argmax(axis=1)[is_right]] = False
        outcomes[at, (is_enough & is_crowd).any(axis=1)] = _IGNORED
        outcomes[at, is_right] = _RIGHT
    return outcomes


def _average_precision(is_right: Array, objects: int) -> float:
    hits = is_right.cumsum()
    precision = hits / np.arange(1, len(hits) + 1)
    envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
    return float(envelope[np.searchsorted(hits / objects, _RECALLS)].mean())
