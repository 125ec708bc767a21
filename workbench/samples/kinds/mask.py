"""A class for each pixel, judged by the IoU of each class."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Self

import numpy as np

from workbench.base.wording import share_text
from workbench.samples.answers import AnswerLine, are_probabilities
from workbench.samples.clues import Clues, is_float, is_named
from workbench.samples.colours import class_colour
from workbench.samples.drawing import Panel, with_changes, with_regions
from workbench.samples.figures import ClassIou, Details
from workbench.samples.frame import frame_of, photo_of
from workbench.samples.interface import ModelInterface
from workbench.samples.kinds.decoded import Decoded, Display, Finding, Outputs, Side, finite
from workbench.samples.labels import Labels
from workbench.samples.planes import Planes, find_planes
from workbench.samples.sample import Array, Sample

_NAMED = r"mask|(?<![a-z])seg|matte|alpha|^pha$"
_BACKGROUND = re.compile(r"_*(background|bg|unlabell?ed|none|class 0|LABEL_0)_*", re.IGNORECASE)
_MOST_GUESSED_CLASSES = 256
_LEAST_SHARE = 0.001
"""A class with fewer of the pixels is a speck at a border between others, and its IoU is chance."""


class Areas:
    """How many pixels each class has in the original's masks, in the result's, and in both."""

    def __init__(self) -> None:
        self.before, self.after, self.both = Counter[int](), Counter[int](), Counter[int]()

    def add(self, before: Array, after: Array) -> Self:
        for areas, pixels in ((self.before, before), (self.after, after), (self.both, before[before == after])):
            areas.update(_areas(pixels))
        return self

    @property
    def pixel_agreement(self) -> float:
        return self.both.total() / max(self.before.total(), 1)

    def ious(self) -> dict[int, float]:
        """Without specks. The two largest classes always count, so that a small object on its background does."""
        unions = (self.before + self.after - self.both).most_common()
        least = _LEAST_SHARE * self.before.total()
        return {index: self.both[index] / area for at, (index, area) in enumerate(unions) if at < 2 or area >= least}

    @property
    def mean_iou(self) -> float:
        return float(np.mean(list(self.ious().values())))


class Mask(Decoded[Array]):
    name = "mask"
    measure = "iou"
    needs = "a class, or a score for each class, for each pixel"

    def __init__(self, interface: ModelInterface, planes: Planes, cut: float | None) -> None:
        """`cut` parts the foreground from the background, where there is one plane. None if it holds classes."""
        super().__init__(planes.info.name)
        self._interface, self._planes, self._cut = interface, planes, cut
        self._is_binary = planes.channels == 1 and cut is not None
        self._areas = Areas()

    @classmethod
    def recognise(cls, clues: Clues, is_asked: bool) -> Self | None:
        planes = find_planes(clues, is_asked)
        if planes is None or not (is_asked or _is_mask(clues, planes)):
            return None
        name = planes.info.name
        if "int" in planes.info.dtype or clues.meanings[name].choice:
            return cls(clues.interface, planes, None)
        is_share = clues.holds_probabilities(name) or bool(clues.arrays and are_probabilities(clues.arrays[name]))
        return cls(clues.interface, planes, 0.5 if is_share else 0.0)

    def decode(self, sample: Sample, outputs: Outputs) -> Array:
        planes = frame_of(self._interface, sample).without_padding(self._planes.read(outputs[self.outputs[0]]))
        if self._is_binary:
            return (finite(planes[..., 0]) > (self._cut or 0)).astype(np.int32)
        classes = finite(planes[..., 0]) if planes.shape[-1] == 1 else planes.argmax(axis=-1)
        return classes.astype(np.int32)

    def add(self, sample: Sample, before: Array, after: Array) -> Finding:
        self._areas.add(before, after)
        own = Areas().add(before, after)
        words = f"Mean IoU {share_text(own.mean_iou)}, with {share_text(own.pixel_agreement)} of the pixels equal"
        return Finding(own.mean_iou, words, own.pixel_agreement < 1)

    def agreement(self) -> float | None:
        return self._areas.mean_iou

    def details(self) -> Details:
        areas, labels = self._areas, self._interface.labels
        classes = (
            ClassIou(self._name(labels, index), iou, areas.before[index] / areas.before.total())
            for index, iou in areas.ious().items()
        )
        return Details(pixel_agreement=areas.pixel_agreement, class_iou=tuple(sorted(classes, key=lambda c: c.iou)))

    def show(self, sample: Sample, sides: Sequence[Side[Array]]) -> Display:
        photo = frame_of(self._interface, sample).seen_part(photo_of(self._interface, sample))
        legends = [self._legend(side) for side in sides]
        pictures = [
            Panel(side.title, with_regions(photo, side.answer, legend))
            for side, legend in zip(sides, legends, strict=True)
        ]
        if len(sides) == 2:
            pictures.append(Panel("Changed pixels", with_changes(photo, sides[0].answer != sides[1].answer)))
        return Display(self.name, [list(legend.values()) for legend in legends], pictures=pictures)

    def _legend(self, side: Side[Array]) -> dict[int, AnswerLine]:
        """The largest class first. A background has no colour."""
        legend = {}
        for index, area in Counter(_areas(side.answer)).most_common():
            name = self._name(side.labels, index)
            colour = "" if _BACKGROUND.fullmatch(name) else class_colour(index)
            legend[index] = AnswerLine(name, area / side.answer.size, is_probability=True, colour=colour)
        return legend

    def _name(self, labels: Labels, index: int) -> str:
        if not self._is_binary or len(labels) == 2:
            return labels.name(index)
        if index == 0:
            return "background"
        return labels.name(0) if len(labels) == 1 and labels.has_names else "foreground"


def _areas(pixels: Array) -> dict[int, int]:
    classes, counts = np.unique(pixels, return_counts=True)
    return dict(zip(classes.tolist(), counts.tolist(), strict=True))


def _is_mask(clues: Clues, planes: Planes) -> bool:
    info, channels = planes.info, planes.channels
    if not planes.scale or is_named(info, "depth|disp") or clues.is_built_for("Depth|Resolution|ImageToImage"):
        return False
    if clues.is_built_for("SemanticSegmentation|Matting") or is_named(info, _NAMED):
        return True
    meaning = clues.meanings[info.name]
    quantity = meaning.parts[0].quantity
    if meaning.choice or quantity == "flags":  # whatever type they were cast to
        return channels == 1
    if not is_float(info):
        return channels == 1 and info.dtype != "uint8"
    if channels == 1:  # from a grey picture, a sigmoid may as well give a grey picture
        is_from_colour = bool(clues.picture and clues.picture.channels > 1)
        return is_named(info, "logit") or (quantity == "probabilities" and is_from_colour and planes.scale <= 1)
    if channels == len(clues.interface.labels) or quantity == "distribution" or is_named(info, "logit|prob|class"):
        return True
    is_rectified = quantity == "values" and bool(clues.arrays and clues.arrays[info.name].min() == 0)  # as features are
    return planes.scale == 1 and channels not in (3, 4) and channels <= _MOST_GUESSED_CLASSES and not is_rectified
