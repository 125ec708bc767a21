"""From a picture to a model's input. An output's `run.py` holds this same code, so it imports nothing of the app."""

from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageOps

from workbench.samples.placement import Placement

# Left to itself, Pillow goes by a file's content, and hands PostScript to another program.
PICTURE_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF")


class PixelFormat(NamedTuple):
    """A pixel from 0 to 255 becomes (value * scale - mean) / std. Mean and std are in the order of `channels`."""

    channels: str  # RGB, BGR, RGBA, BGRA, or L for grey
    channels_first: bool
    height: int  # 0 keeps the picture's own
    width: int
    keeps_ready: bool  # whether a picture that has this size already is left as it is
    covers: bool  # whether it is scaled to cover this size, in place of `resize`
    resize: tuple[int, ...]  # before the centre is cropped: the shorter side, or height and width; empty stretches
    resample: int  # Pillow's number for the filter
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


def resized_size(picture: Image.Image, form: PixelFormat) -> tuple[int, int]:
    """Height and width before the crop."""
    if len(form.resize) == 1:
        shorter = min(picture.size)
        return int(form.resize[0] * picture.height / shorter), int(form.resize[0] * picture.width / shorter)
    height, width = form.resize or (form.height or picture.height, form.width or picture.width)
    return height, width


def placement_of(picture: Image.Image, form: PixelFormat) -> Placement:
    height, width = form.height or picture.height, form.width or picture.width
    rows: float
    columns: float
    rows, columns = resized_size(picture, form)
    top: float
    left: float
    top, left = -((rows - height) // 2), -((columns - width) // 2)
    if form.covers or (form.keeps_ready and picture.size == (width, height)):
        scale = max(height / picture.height, width / picture.width)
        rows, columns = picture.height * scale, picture.width * scale
        top, left = (height - rows) / 2, (width - columns) / 2
    return Placement(
        picture.height, picture.width, height, width, columns / picture.width, rows / picture.height, left, top
    )


def framed(picture: Image.Image, form: PixelFormat) -> Image.Image:
    height, width = form.height or picture.height, form.width or picture.width
    if form.keeps_ready and picture.size == (width, height):
        return picture
    resample = Image.Resampling(form.resample)
    if form.covers:
        return ImageOps.fit(picture, (width, height), resample)  # as a camera of that size would frame it
    rows, columns = resized_size(picture, form)
    top, left = (rows - height) // 2, (columns - width) // 2
    return picture.resize((columns, rows), resample).crop((left, top, left + width, top + height))


def to_pixels(picture: Image.Image, form: PixelFormat) -> "np.ndarray[Any, Any]":
    """One picture in RGB as the input's values, without a batch axis."""
    picture = framed(picture.convert("L") if form.channels == "L" else picture, form)
    if "A" in form.channels:
        picture = picture.convert("RGBA")
    pixels = np.dstack([np.asarray(picture.getchannel(channel)) for channel in form.channels])
    if (form.scale, form.mean, form.std) != (1, (0,), (1,)):
        pixels = (pixels * float(form.scale) - form.mean) / form.std
    return pixels.transpose(2, 0, 1) if form.channels_first else pixels
