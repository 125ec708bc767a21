"""Put a list of detections into the original's order. Rounding swaps those whose scores are nearly equal."""

from collections.abc import Mapping

import numpy as np

from workbench.samples.detection.boxes import overlaps
from workbench.samples.sample import Array

_MOST_ROWS = 1000


def in_original_order(expected: Mapping[str, Array], actual: Mapping[str, Array]) -> Mapping[str, Array]:
    """For `boxes` and `scores` of one picture that are sorted by score, and the outputs that have a value for each.

    Anything else is returned as it is. No value changes, so the thresholds still apply to each.
    """
    if not all(_is_sorted_list(each) for each in (expected, actual)):
        return actual
    if expected["boxes"].shape != actual["boxes"].shape:
        return actual
    before, after = (each["boxes"].reshape(-1, 4) for each in (expected, actual))
    gaps = np.abs(expected["scores"].reshape(-1, 1).astype(np.float64) - actual["scores"].reshape(1, -1))
    likeness = overlaps(before, after) - gaps  # two classes may share a box
    order = np.empty(len(before), np.int64)
    for row in range(len(before)):
        order[row] = likeness[row].argmax()
        likeness[:, order[row]] = -np.inf
    rows = actual["scores"].shape
    return {
        name: each.take(order, len(rows) - 1) if each.shape[: len(rows)] == rows else each
        for name, each in actual.items()
    }


def _is_sorted_list(outputs: Mapping[str, Array]) -> bool:
    boxes, scores = outputs.get("boxes"), outputs.get("scores")
    if boxes is None or scores is None or boxes.shape != (*scores.shape, 4) or boxes.dtype.kind != "f":
        return False
    if scores.dtype.kind != "f" or scores.shape[-1:] != (scores.size,) or not 1 < scores.size <= _MOST_ROWS:
        return False
    return bool(np.isfinite(boxes).all() and np.isfinite(scores).all() and (np.diff(scores) <= 0).all())
