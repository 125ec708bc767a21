"""Draw answers as pictures, for the window, the command line and the page alike."""

import contextlib
import functools
import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageEnhance, ImageFont

from workbench.base.errors import UsageError
from workbench.base.files import atomic_write
from workbench.samples.answers import AnswerLine
from workbench.samples.colours import DIFFERENCE, INK
from workbench.samples.sample import Array

_LEAST_SIDE, _MOST_SIDE = 900, 1800
"""The longer side of a photo that is drawn on. A small one is enlarged, so that its names are sharp."""
_FONTS = ("segoeui.ttf", "DejaVuSans.ttf", "Arial.ttf")
_LONGEST_NAME = 40
_MOST_NAMED = 30
_LEAST_NAMED_SHARE = 0.01
_OPACITY = 0.55
_HEAT = np.array([(12, 10, 40), (80, 30, 125), (180, 55, 120), (250, 135, 95), (252, 250, 190)], np.float32)
_PAPER, _TITLE = "#1c1f24", "#e7e9ed"
_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}

Font = ImageFont.FreeTypeFont | ImageFont.ImageFont
Corners = tuple[float, float, float, float]


@dataclass(frozen=True)
class Panel:
    title: str
    image: Image.Image


def with_boxes(photo: Image.Image, lines: Sequence[AnswerLine], absent: Sequence[AnswerLine] = ()) -> Image.Image:
    """The best line comes first. `absent` boxes are the other model's, and are dashed."""
    canvas = _canvas(photo)
    draw, stroke = ImageDraw.Draw(canvas), max(2, max(canvas.size) // 220)
    for line in absent:
        _dashed(draw, _placed(line, photo, canvas), stroke)
    for line in reversed(lines):
        draw.rectangle(_placed(line, photo, canvas), outline=line.colour, width=stroke)
    tags = _Tags(canvas)
    for line in sorted(lines, key=lambda each: not each.remark)[:_MOST_NAMED]:
        left, top, _, bottom = _placed(line, photo, canvas)
        text = f"{_one_line(line.name)} {line.value:.0%} {line.remark}".strip()
        tags.add(text, line.colour, left, [top - tags.height, top, bottom - tags.height, bottom])
    return canvas


def with_regions(photo: Image.Image, classes: Array, legend: Mapping[int, AnswerLine]) -> Image.Image:
    """Each class in its line's colour, and the large ones with their names."""
    canvas = _canvas(photo)
    tint = np.zeros((*classes.shape, 4), np.uint8)
    coloured = {index: line for index, line in legend.items() if line.colour}
    for index, line in coloured.items():
        tint[classes == index] = (*ImageColor.getrgb(line.colour), round(255 * _OPACITY))
    layer = Image.fromarray(tint).resize(canvas.size, Image.Resampling.NEAREST)
    canvas.paste(layer, mask=layer)
    tags = _Tags(canvas)
    for index, line in coloured.items():
        if (line.value or 0) >= _LEAST_NAMED_SHARE:
            row, column = _inner_point(classes == index)
            name, top = _one_line(line.name), row * canvas.height / classes.shape[0] - tags.height / 2
            left = column * canvas.width / classes.shape[1] - tags.width(name) / 2
            tags.add(name, line.colour, left, [top, top + tags.height, top - tags.height])
    return canvas


def with_changes(photo: Image.Image, is_changed: Array) -> Image.Image:
    """The changed pixels, on a dim and grey copy of the photo."""
    canvas = ImageEnhance.Brightness(_canvas(photo).convert("L")).enhance(0.45).convert("RGB")
    where = Image.fromarray(is_changed.astype(np.float32)).resize(canvas.size, Image.Resampling.BOX)
    canvas.paste(DIFFERENCE, mask=Image.fromarray(np.asarray(where) > 0))  # shrinking must not lose a lone pixel
    return canvas


def picture_from(shares: Array) -> Image.Image:
    """From height × width × channels, with 0 for black and 1 for white."""
    pixels = np.rint(shares.clip(0, 1) * 255).astype(np.uint8)
    return Image.fromarray(pixels[..., :3] if pixels.shape[-1] >= 3 else pixels[..., 0]).convert("RGB")


def heat_map(shares: Array) -> Image.Image:
    """From 0, which is dark, to 1, which is light."""
    stops = np.linspace(0, 255, len(_HEAT))
    table = np.stack([np.interp(np.arange(256), stops, channel) for channel in _HEAT.T], axis=1).astype(np.uint8)
    return Image.fromarray(table[np.rint(shares.clip(0, 1) * 255).astype(np.uint8)])


def sheet(panels: Sequence[Panel], width: int | None = None) -> Image.Image:
    """Side by side under their titles, at one height. `width` is about the whole's; by default none shrinks."""
    ratios = [panel.image.width / panel.image.height for panel in panels]
    height = max(max(panel.image.height for panel in panels), round(_LEAST_SIDE / 2 / max(*ratios, 1)))
    if width:
        height = max(round(min(width / sum(ratios), width / 2)), 1)
    widths = [max(round(height * ratio), 1) for ratio in ratios]
    letters = max(12, sum(widths) // 70, height // 26)
    gap, head = letters // 2, 2 * letters
    page = Image.new("RGB", (sum(widths) + gap * (len(panels) + 1), height + head + gap), _PAPER)
    draw, left = ImageDraw.Draw(page), gap
    for panel, own in zip(panels, widths, strict=True):
        draw.rectangle((left - gap, 0, page.width, head), _PAPER)  # over the end of a title that is too long
        draw.text((left, head / 2), panel.title, _TITLE, _font(letters), anchor="lm")
        is_enlarged = height > panel.image.height
        resample = Image.Resampling.NEAREST if is_enlarged else Image.Resampling.LANCZOS
        page.paste(panel.image.resize((own, height), resample), (left, head))
        left += own + gap
    return page


def as_jpeg(image: Image.Image) -> bytes:
    data = io.BytesIO()
    image.save(data, "JPEG", quality=85, subsampling=0)
    return data.getvalue()


def require_picture_name(path: Path) -> str:
    """Returns Pillow's name for the format."""
    if path.suffix.lower() not in _FORMATS:
        raise UsageError(f"A picture cannot be saved as {path.name}.", "End its name in .png, .jpg or .webp.")
    return _FORMATS[path.suffix.lower()]


def save_sheet(panels: Sequence[Panel], path: Path) -> None:
    form = require_picture_name(path)
    page = sheet(panels)
    with atomic_write(path) as file:
        page.save(file, form, quality=92)


class _Tags:
    """Names on coloured tags, which stay inside the picture and avoid each other."""

    def __init__(self, canvas: Image.Image) -> None:
        letters = max(canvas.size) // 28
        self._canvas, self._draw, self._font = canvas, ImageDraw.Draw(canvas), _font(letters)
        self._margin, self.height = letters // 4, round(1.35 * letters)
        self._taken: list[Corners] = []

    def width(self, text: str) -> float:
        return self._draw.textlength(text, self._font) + 2 * self._margin

    def add(self, text: str, colour: str, left: float, tops: Sequence[float]) -> None:
        """At the first of the heights that is free. If none is, the list beside the picture still has the name."""
        width = self.width(text)
        left = max(0.0, min(left, self._canvas.width - width))
        for wanted in tops:
            top = max(0.0, min(wanted, self._canvas.height - self.height))
            place = left, top, left + width, top + self.height
            if not any(_touch(place, other) for other in self._taken):
                self._taken.append(place)
                self._draw.rectangle(place, colour, INK, max(self._margin // 4, 1))
                self._draw.text((left + self._margin, top + self.height / 2), text, INK, self._font, anchor="lm")
                return


def _touch(first: Corners, second: Corners) -> bool:
    return first[0] < second[2] and second[0] < first[2] and first[1] < second[3] and second[1] < first[3]


def _canvas(photo: Image.Image) -> Image.Image:
    longer = max(photo.size)
    scale = min(max(longer, _LEAST_SIDE), _MOST_SIDE) / longer
    size = max(round(photo.width * scale), 1), max(round(photo.height * scale), 1)
    return photo.resize(size, Image.Resampling.BICUBIC)


def _placed(line: AnswerLine, photo: Image.Image, canvas: Image.Image) -> Corners:
    assert line.box
    xs = sorted(min(max(x * canvas.width / photo.width, 0), canvas.width - 1) for x in line.box[::2])
    ys = sorted(min(max(y * canvas.height / photo.height, 0), canvas.height - 1) for y in line.box[1::2])
    return xs[0], ys[0], xs[1], ys[1]


def _dashed(draw: ImageDraw.ImageDraw, corners: Corners, stroke: int) -> None:
    left, top, right, bottom = corners
    dash = 4 * stroke
    for start in range(math.floor(left), math.ceil(right), 2 * dash):
        for y in (top, bottom):
            draw.line((start, y, min(start + dash, right), y), DIFFERENCE, stroke)
    for start in range(math.floor(top), math.ceil(bottom), 2 * dash):
        for x in (left, right):
            draw.line((x, start, x, min(start + dash, bottom)), DIFFERENCE, stroke)


def _inner_point(region: Array) -> tuple[float, float]:
    """Row and column of a pixel deep inside it. Its centre of mass may lie outside."""
    step = max(max(region.shape) // 64, 1)
    inner = region[::step, ::step] if region[::step, ::step].any() else region[:1, :1] | True
    while True:
        padded = np.pad(inner, 1)
        eroded = inner & padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
        if not eroded.any():
            break
        inner = eroded
    points = np.argwhere(inner)
    row, column = points[len(points) // 2] * step + 0.5
    return float(row), float(column)


def _one_line(name: str) -> str:
    name = " ".join("".join(each if each.isprintable() else " " for each in name[: 2 * _LONGEST_NAME]).split())
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


@functools.lru_cache(16)
def _font(size: int) -> Font:
    """The system's has more scripts than Pillow's own."""
    for name in _FONTS:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)
