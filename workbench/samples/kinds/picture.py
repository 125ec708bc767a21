"""A picture, as from an upscaler or a denoiser, judged by its PSNR."""

import contextlib
import math
from array import array
from collections.abc import Sequence
from typing import ClassVar, Self

import numpy as np
from PIL import Image

from workbench.base.errors import WorkbenchError
from workbench.samples.answers import AnswerLine
from workbench.samples.clues import Clues, is_float, is_named
from workbench.samples.drawing import Panel, heat_map, picture_from
from workbench.samples.figures import Details, psnr_of, psnr_text, usual_least
from workbench.samples.frame import frame_of, photo_of
from workbench.samples.interface import ModelInterface
from workbench.samples.kinds.decoded import Decoded, Display, Finding, Outputs, Side, finite
from workbench.samples.options import DecodedKind
from workbench.samples.planes import Planes, find_planes
from workbench.samples.sample import Array, Sample
from workbench.samples.statistics import NEGLIGIBLE

_OVERSHOOT = 0.25
"""Networks leave their range by a little, and apps clip that."""
_OUTLIERS = 0.01
"""At a sharp edge they leave it by more."""
_DARKEST_WHITE = 16


class Picture(Decoded[Array]):
    name: ClassVar[DecodedKind] = "picture"
    measure = "psnr"
    needs = "an output of one, three or four planes"

    def __init__(self, interface: ModelInterface, planes: Planes) -> None:
        super().__init__(planes.info.name)
        self._interface, self._planes = interface, planes
        self._errors = array("d")

    @classmethod
    def recognise(cls, clues: Clues, is_asked: bool) -> Self | None:
        planes = find_planes(clues, is_asked)
        if planes is None or planes.channels not in (1, 3, 4):
            return None
        return cls(clues.interface, planes) if is_asked or _is_picture(clues, planes) else None

    def decode(self, sample: Sample, outputs: Outputs) -> Array:
        planes = finite(self._planes.read(outputs[self.outputs[0]]))
        return frame_of(self._interface, sample).without_padding(planes)

    def add(self, sample: Sample, before: Array, after: Array) -> Finding:
        low, high = self._range(sample, before)
        gaps = np.abs(before.astype(np.float64) - after)
        error = math.sqrt(np.mean(gaps * gaps)) / (high - low)
        self._errors.append(error)
        words = f"PSNR {psnr_text(psnr_of(error))}, largest error {gaps.max():.3g} in a range of {high - low:.3g}"
        return Finding(max(1 - error, 0), words, 1 - error < usual_least("psnr", 1))

    def agreement(self) -> float | None:
        return max(1 - self._error(), 0)

    def details(self) -> Details:
        return Details(psnr=psnr_of(self._error()), min_psnr=psnr_of(max(self._errors)))

    def show(self, sample: Sample, sides: Sequence[Side[Array]]) -> Display:
        low, high = self._range(sample, sides[0].answer)
        pictures = [Panel(side.title, self._drawn((side.answer - low) / (high - low))) for side in sides]
        if len(sides) == 1:
            photo = frame_of(self._interface, sample).seen_part(photo_of(self._interface, sample))
            pictures.insert(0, Panel("Input", photo))
        else:
            gaps = np.abs(sides[0].answer - sides[1].answer).max(axis=-1)
            largest = float(gaps.max())
            title = f"Difference, from 0 to {largest:.3g}" if largest else "No difference"
            pictures.append(Panel(title, heat_map(gaps / (largest or 1))))
        return Display(self.name, [[_line(side.answer)] for side in sides], pictures=pictures)

    def _error(self) -> float:
        return math.sqrt(math.fsum(each * each for each in self._errors) / len(self._errors))

    def _range(self, sample: Sample, values: Array) -> tuple[float, float]:
        """Black and white: the usual pair that holds the original's values, or else their own extremes."""
        low, high = np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS]).tolist()
        if self._planes.info.dtype == "uint8" or (high > _DARKEST_WHITE and _fits(low, high, 0, 255)):
            return 0, 255
        given = [each for each in sample.feeds.values() if each.dtype.kind == "f" and each.size]
        is_centred = any(-1 <= each.min() < -_OVERSHOOT and each.max() <= 1 for each in given)
        if _fits(low, high, 0, 1) and not (is_centred and low < 0):
            return 0, 1
        return (-1, 1) if _fits(low, high, -1, 1) else own_range(values)

    def _drawn(self, shares: Array) -> Image.Image:
        is_bgr = _is_bgr(self._interface) and shares.shape[-1] > 1
        return picture_from(shares[..., 2::-1] if is_bgr else shares)


def _is_bgr(interface: ModelInterface) -> bool:
    """A network gives its channels in the order in which it gets them."""
    if interface.pixel_order and not interface.image_record:
        return interface.pixel_order.startswith("bgr")
    with contextlib.suppress(WorkbenchError):
        return interface.picture_config().order == "bgr"
    return False


def own_range(values: Array) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    if high - low < NEGLIGIBLE * max(abs(high), 1):  # a flat picture has none
        return low, low + max(abs(high), 1)
    return low, high


def _fits(low: float, high: float, black: float, white: float) -> bool:
    margin = _OVERSHOOT * (white - black)
    return black - margin <= low and high <= white + margin


def _line(values: Array) -> AnswerLine:
    height, width, _ = values.shape
    return AnswerLine(f"{width} × {height} pixels, from {values.min():.3g} to {values.max():.3g}")


def _is_picture(clues: Clues, planes: Planes) -> bool:
    info = planes.info
    if not (is_float(info) or info.dtype == "uint8") or is_named(info, "depth|disp") or clues.is_built_for("Depth"):
        return False
    if clues.is_built_for("Resolution|ImageToImage"):
        return True
    is_like_input = bool(clues.picture and planes.channels in (3, clues.picture.channels))
    return is_like_input and planes.scale >= 1
