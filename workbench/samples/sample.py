"""One sample, and what reads samples of one kind."""

import hashlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np
from numpy.typing import NDArray

from workbench.graph.model.description import TensorInfo
from workbench.samples.placement import Placement

Array = NDArray[Any]
Feeds = dict[str, Array]
SampleKind = Literal["text", "images", "audio", "arrays"]


@dataclass(frozen=True)
class TrueBoxes:
    corners: Array
    """A row for each: left, top, right and bottom, in the photo's pixels."""
    classes: Array
    is_crowd: Array
    """COCO's mark for a region of many objects. A detection inside one is neither right nor wrong."""


@dataclass(frozen=True)
class Sample:
    name: str
    """Where to find it: a file's name, with a line or an index if the file holds many."""
    feeds: Feeds
    text: str | None = None
    file: Path | None = None
    label: int | None = None
    score: float | None = None
    length: int | None = None
    """Tokens, or samples of audio, before any cut."""
    was_cut: bool = False
    ends_pair: bool = False
    """Whether `score` is the similarity of this text and the one before it."""
    assumed: str = ""
    """What its file left open, and how that was settled."""
    real_tokens: Array | None = None
    """For text that was padded, whether each position holds one of its own tokens."""
    placement: Placement | None = None
    """For a picture, where it lies in the input."""
    true_boxes: TrueBoxes | None = None
    transcript: str | None = None

    def digest(self) -> bytes:
        digest = hashlib.sha256()
        for name in sorted(self.feeds):
            digest.update(self.feeds[name].tobytes())
        return digest.digest()


@dataclass(frozen=True)
class Unreadable:
    name: str
    reason: str


class Reader(Protocol):
    kind: SampleKind
    count: int
    samples_per_row: int
    groups: list[Hashable]
    """Each row's class, or the best sign of it that there is, such as its folder."""
    notes: list[str]
    """Choices that were made for the user."""

    def read(self, rows: Sequence[int]) -> Iterator[Sample | Unreadable]:
        """`rows` ascend."""


def fixed_size(info: TensorInfo, axis: int) -> int | None:
    size = info.shape[axis] if info.shape else None
    return size if isinstance(size, int) else None


def as_batch(item: Array, info: TensorInfo) -> Array:
    """One item in the input's type, repeated to fill its batch if it has one."""
    item = item.astype(info.array_type)
    if info.shape is not None and len(info.shape) == item.ndim:
        return np.ascontiguousarray(item)
    return np.repeat(item[None], fixed_size(info, 0) or 1, axis=0)
