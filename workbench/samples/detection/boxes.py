"""Sets of boxes, their overlaps, and the matching of two sets."""

from dataclasses import dataclass

import numpy as np

from workbench.samples.sample import Array

LEAST_OVERLAP = 0.5
"""Of two boxes that match."""

_MOST_CANDIDATES = 5000
_MOST_KEPT = 1000


@dataclass(frozen=True)
class Boxes:
    corners: Array
    """A row for each: left, top, right and bottom."""
    scores: Array
    classes: Array

    def __len__(self) -> int:
        return len(self.scores)

    def __getitem__(self, rows: Array | slice) -> "Boxes":
        return Boxes(self.corners[rows], self.scores[rows], self.classes[rows])

    def best(self, least: float) -> "Boxes":
        """Those that score more, the best first."""
        kept = self[self.scores > least]
        return kept[np.argsort(-kept.scores, kind="stable")[:_MOST_CANDIDATES]]


def from_centres(rows: Array) -> Array:
    """Corners, from centre x, centre y, width and height."""
    return np.concatenate([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2], axis=1)


def overlaps(first: Array, second: Array, is_crowd: Array | None = None) -> Array:
    """The IoU of each box with each other. For a crowd in `second`, the share of the first box that lies in it."""
    a, b = first.astype(np.float64)[:, None], second.astype(np.float64)[None]
    shared = (np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2])).clip(0).prod(axis=-1)
    area_a, area_b = ((each[..., 2:] - each[..., :2]).clip(0).prod(axis=-1) for each in (a, b))
    union = area_a + area_b - shared
    if is_crowd is not None:
        union = np.where(is_crowd, area_a, union)
    ratios: Array = np.divide(shared, union, out=np.zeros_like(shared), where=union > 0)
    return ratios


def class_overlaps(first: Boxes, second: Boxes) -> Array:
    """The IoU of each box with each other of its class, and else 0."""
    ratios = overlaps(first.corners, second.corners)
    ratios[np.abs(first.corners[:, None] - second.corners[None]).max(axis=-1, initial=0) < 0.5] = 1  # even with no area
    ratios[first.classes[:, None] != second.classes[None]] = 0
    return ratios


def suppress(boxes: Boxes, most_overlap: float) -> Boxes:
    """Non-maximum suppression within each class. The boxes come best first."""
    left, kept = np.arange(len(boxes)), list[int]()
    while left.size and len(kept) < _MOST_KEPT:
        best, left = left[0], left[1:]
        kept.append(best)
        rivals = np.flatnonzero(boxes.classes[left] == boxes.classes[best])
        ratios = overlaps(boxes.corners[best][None], boxes.corners[left[rivals]])[0]
        left = np.delete(left, rivals[ratios > most_overlap])
    return boxes[np.array(kept, np.int64)]


def pairs_of(ratios: Array, least: float) -> tuple[Array, Array]:
    """The row and the column of each pair. The largest overlaps go first, and each is used once."""
    has_row, has_column = (np.zeros(size, bool) for size in ratios.shape)
    rows, columns = np.nonzero(ratios >= least)
    is_taken = np.zeros(len(rows), bool)
    for at in np.argsort(-ratios[rows, columns], kind="stable"):
        if not (has_row[rows[at]] or has_column[columns[at]]):
            has_row[rows[at]] = has_column[columns[at]] = is_taken[at] = True
    return rows[is_taken], columns[is_taken]


def pair_up(ratios: Array, least: float) -> tuple[Array, Array]:
    """Whether each row and each column found a partner."""
    rows, columns = pairs_of(ratios, least)
    return np.isin(np.arange(ratios.shape[0]), rows), np.isin(np.arange(ratios.shape[1]), columns)
