"""Means, cosine, rank correlation and nearest neighbours."""

import math
from collections.abc import Sequence

import numpy as np

from workbench.samples.sample import Array

NEGLIGIBLE = 1e-4
"""An output that should be all zeros has no scale of its own, so half precision's rounding stands in."""

_MAX_VECTORS = 1000
_MAX_VALUES = 2**21
_NEIGHBOURS = 5


def mean(values: Sequence[float]) -> float | None:
    return math.fsum(values) / len(values) if values else None


def softmax(scores: Array) -> Array:
    """Along the last axis."""
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True))
    shares: Array = powers / powers.sum(axis=-1, keepdims=True)
    return shares


def sigmoid(scores: Array) -> Array:
    shares: Array = 0.5 + 0.5 * np.tanh(scores / 2)  # this form cannot overflow
    return shares


def cosine(expected: Array, actual: Array) -> float:
    a, b = expected.astype(np.float64).ravel(), actual.astype(np.float64).ravel()
    norms = np.linalg.norm(a) * np.linalg.norm(b)
    return float(np.clip(a @ b / norms, -1, 1)) if norms else float(np.allclose(a, b, atol=NEGLIGIBLE))


def spearman(first: Sequence[float], second: Sequence[float]) -> float | None:
    """None where `first` has no order to agree with; 0 where only `second` has none."""
    a, b = _centred_ranks(first), _centred_ranks(second)
    if len(a) < 3 or not a.any():
        return None
    return cosine(a, b) if b.any() else 0.0


def _centred_ranks(values: Sequence[float]) -> Array:
    """Ties share their mean rank."""
    _, places, counts = np.unique(np.asarray(values), return_inverse=True, return_counts=True)
    ranks: Array = (counts.cumsum() - (counts - 1) / 2)[places] - (len(values) + 1) / 2
    return ranks


class Neighbours:
    """Whether the first distinct samples keep their nearest neighbours among each other."""

    def __init__(self) -> None:
        self._pairs: dict[int, tuple[Array, Array]] = {}
        self._size: int | None = None

    def add(self, expected: Array, actual: Array) -> None:
        self._size = self._size or expected.size
        if expected.size == self._size and len(self._pairs) < min(_MAX_VECTORS, _MAX_VALUES // max(self._size, 1)):
            self._pairs.setdefault(hash(expected.tobytes()), (_unit(expected), _unit(actual)))

    def overlap(self) -> float | None:
        """The share of each sample's five nearest that stay so; of the nearest one alone, among few samples."""
        if len(self._pairs) < 4:
            return None
        count = _NEIGHBOURS if len(self._pairs) >= 4 * _NEIGHBOURS else 1
        before, after = (_nearest(np.stack(vectors), count) for vectors in zip(*self._pairs.values(), strict=True))
        return shared_fraction(before, after)


def shared_fraction(first: Array, second: Array) -> float:
    """Of two arrays of rows × k indices, the share of a row's indices that the other has in any order."""
    return float((first[:, :, None] == second[:, None, :]).any(axis=-1).mean())


def _unit(vector: Array) -> Array:
    unit: Array = (vector / (np.linalg.norm(vector.astype(np.float64)) or 1)).astype(np.float32)
    return unit


def _nearest(vectors: Array, count: int) -> Array:
    nearest = np.empty((len(vectors), count), np.int64)
    for row, vector in enumerate(vectors):
        similarities = vectors @ vector
        similarities[row] = -np.inf
        nearest[row] = np.argsort(-similarities, kind="stable")[:count]
    return nearest
