"""From a picture to a model's input. An output's `run.py` holds this same code, so it imports nothing of the app."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from workbench.graph.model.pictures.framing import Framing
from workbench.samples.placement import Placement

# Left to itself, Pillow goes by a file's content, and hands PostScript to another program.
PICTURE_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF")
PILLOW_FILTERS = ("nearest", "lanczos", "linear", "cubic", "box", "hamming")  # in the order of its numbers


class PixelFormat(NamedTuple):
    """A pixel from 0 to 255 becomes (value * scale - mean) / std. Fill, mean and std are in the order of `channels`."""

    channels: str  # RGB, BGR, RGBA, BGRA, or L for grey
    channels_first: bool
    framing: Framing
    filter: str  # one of Pillow's, or "opencv"
    fill: tuple[float, ...]  # the padding's pixel
    scale: float
    mean: tuple[float, ...]
    std: tuple[float, ...]


def upright_rgb(opened: Image.Image) -> tuple[Image.Image, str]:
    """With white behind anything transparent. Also returns what had to be assumed, if anything."""
    # TIFF's "white is zero", which Pillow undoes up to 8 bits.
    is_negative = getattr(opened, "tag_v2", {}).get(262) == 0
    picture, assumed = ImageOps.exif_transpose(opened), ""
    if picture.mode.startswith(("I", "F")):  # converting would clip these to black or white
        values = np.asarray(picture)
        white = white_level(values)
        if picture.mode.startswith("I;16") and white == 65535:
            grey = (values >> 8).astype(np.uint8)
        else:
            grey = np.rint(values.clip(0, white) * (255 / white)).astype(np.uint8)
            assumed = f"0 was taken for black and {white:,} for white"
        if is_negative:
            grey = 255 - grey
        if "transparency" in picture.info:
            grey[values == picture.info["transparency"]] = 255
        picture = Image.fromarray(grey)
    if picture.has_transparency_data:
        picture = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture.convert("RGBA"))
    return picture.convert("RGB"), assumed


def white_level(values: "np.ndarray[Any, Any]") -> int:
    """The least usual range that holds the values. Floats state none, and 16 bits often hold 8 or 12."""
    low, high = float(values.min()), float(values.max())
    is_float = values.dtype.kind == "f"
    levels = (1, 255, 4095, 65535) if is_float else (255, 4095, 65535)
    for white in levels:
        margin = white / 4 if is_float else 0  # filters overshoot
        if -margin <= low and high <= white + margin:
            return white
    raise ValueError(f"its values run from {low:g} to {high:g}, which fits no usual range; save it with 8 or 16 bits")


def placement_of(picture: Image.Image, form: PixelFormat) -> Placement:
    rows, columns, top, left, height, width = form.framing.layout(picture.height, picture.width)
    scale_x, scale_y = columns / picture.width, rows / picture.height
    return Placement(picture.height, picture.width, height, width, scale_x, scale_y, left, top)


def resized_as_opencv(picture: Image.Image, rows: int, columns: int) -> Image.Image:
    """INTER_LINEAR mixes the two nearest pixels, however much the picture shrinks."""
    values = np.atleast_3d(np.asarray(picture))
    for axis, count in enumerate((rows, columns)):
        last = values.shape[axis] - 1
        centres = ((np.arange(count) + 0.5) * (last + 1) / count - 0.5).clip(0, last)
        before = centres.astype(int)
        share = (centres - before).reshape([-1, 1, 1][: 3 - axis])
        values = values.take(before, axis) * (1 - share) + values.take(np.minimum(before + 1, last), axis) * share
    rounded = (values + 0.5).astype(np.uint8)
    return Image.fromarray(rounded[..., 0] if picture.mode == "L" else rounded)


def visible_part(picture: Image.Image, form: PixelFormat) -> Image.Image:
    """Resized and cropped, and not yet padded."""
    layout = form.framing.layout(picture.height, picture.width)
    resample = Image.Resampling(PILLOW_FILTERS.index("linear" if form.filter == "opencv" else form.filter))
    if form.framing.rule == "cover":
        return ImageOps.fit(picture, (layout.width, layout.height), resample)
    rows, columns, top, left, height, width = map(int, layout)
    if form.filter == "opencv":
        picture = resized_as_opencv(picture, rows, columns)
    else:
        picture = picture.resize((columns, rows), resample)
    return picture.crop((max(-left, 0), max(-top, 0), min(width - left, columns), min(height - top, rows)))


def to_pixels(picture: Image.Image, form: PixelFormat) -> "np.ndarray[Any, Any]":
    """One picture in RGB as the input's values, without a batch axis."""
    placement = placement_of(picture, form)
    picture = visible_part(picture.convert("L") if form.channels == "L" else picture, form)
    if "A" in form.channels:
        picture = picture.convert("RGBA")
    pixels = np.dstack([np.asarray(picture.getchannel(channel)) for channel in form.channels])
    left, top, right, bottom = placement.content
    if form.framing.anchor == "mirror":
        pixels = np.pad(pixels, [(0, placement.height - bottom), (0, placement.width - right), (0, 0)], "symmetric")
    elif picture.size != (placement.width, placement.height):
        padded = np.full((placement.height, placement.width, len(form.channels)), form.fill, float)
        padded[top:bottom, left:right] = pixels
        pixels = padded
    if (form.scale, form.mean, form.std) != (1, (0,), (1,)):
        pixels = (pixels * float(form.scale) - form.mean) / form.std
    return pixels.transpose(2, 0, 1) if form.channels_first else pixels


def to_mask(placement: Placement, height: int, width: int) -> "np.ndarray[Any, Any]":
    """1 for the picture and 0 for the padding. A height or width of 0 is the input's."""
    left, top, right, bottom = placement.content
    height, width = height or placement.height, width or placement.width
    rows = (np.arange(height) + 0.5) * placement.height / height
    columns = (np.arange(width) + 0.5) * placement.width / width
    return np.outer((top < rows) & (rows < bottom), (left < columns) & (columns < right))
