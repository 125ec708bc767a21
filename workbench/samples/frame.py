"""Where a sample's photo lies in the picture that the network itself gets, behind any image step."""

from dataclasses import dataclass

import numpy as np
from PIL import Image

from workbench.base.errors import WorkbenchError
from workbench.samples.drawing import picture_from
from workbench.samples.images import picture_tensor, read_image
from workbench.samples.interface import ModelInterface
from workbench.samples.placement import Placement
from workbench.samples.sample import Array, Sample

_USUAL_SIZE = 640, 640
"""Stands in where no input is a picture."""

Size = tuple[int, int]


@dataclass(frozen=True)
class PictureInput:
    name: str
    channels: int
    channels_last: bool
    given: Size | None
    """The input's height and width; None while they are open."""
    size: Size | None
    """The same behind an image step."""


@dataclass(frozen=True)
class Frame:
    placement: Placement
    content: tuple[float, float, float, float]
    """Left, top, right and bottom of what is no padding."""
    unpadded: tuple[float, float]
    """The height and width that the network takes for the picture's. Only a mask tells it of padding."""

    @property
    def size(self) -> Size:
        return self.placement.height, self.placement.width

    def to_photo(self, corners: Array, *, clipped: bool) -> Array:
        placement = self.placement
        xs, ys = placement.to_photo(corners[:, 0::2], corners[:, 1::2])
        if clipped:
            xs, ys = xs.clip(0, placement.photo_width), ys.clip(0, placement.photo_height)
        return np.stack([xs, ys], axis=-1).reshape(-1, 4)

    def without_padding(self, planes: Array) -> Array:
        """Of an output of height × width × channels that covers the frame at any scale."""
        left, top, right, bottom = self.content
        down, across = planes.shape[0] / self.size[0], planes.shape[1] / self.size[1]
        inner = planes[round(top * down) : round(bottom * down), round(left * across) : round(right * across)]
        return inner if inner.size else planes

    def seen_part(self, photo: Image.Image) -> Image.Image:
        """Without what a crop has cut off."""
        [corners] = self.to_photo(np.array([self.content]), clipped=True).round()
        return photo.crop(tuple(corners)) if (corners[2:] > corners[:2]).all() else photo


USUAL_FRAME = Frame(Placement(*_USUAL_SIZE, *_USUAL_SIZE, 1, 1, 0, 0), (0, 0, *_USUAL_SIZE), _USUAL_SIZE)


def picture_input(interface: ModelInterface, sample: Sample | None) -> PictureInput | None:
    info = picture_tensor(interface)
    if info is None or info.shape is None:
        return None
    shape = (sample.feeds[info.name].shape if sample and info.name in sample.feeds else info.shape)[-3:]
    channels_last = shape[2] in (1, 3, 4) and (info.dtype == "uint8" or shape[0] not in (1, 3, 4))
    height, width, channels = shape if channels_last else (*shape[1:], shape[0])
    given = (height, width) if isinstance(height, int) and isinstance(width, int) and height and width else None
    framing = interface.image_record.framing if interface.image_record else None
    size = framing.layout(*given)[-2:] if framing and given else given
    return PictureInput(info.name, channels if isinstance(channels, int) else 3, channels_last, given, size)


def frame_of(interface: ModelInterface, sample: Sample, *, of_input: bool = False) -> Frame:
    """With `of_input`, the frame is the model's input, even if an image step resizes that."""
    picture = picture_input(interface, sample)
    given = (picture.given if picture else None) or _USUAL_SIZE
    outer = sample.placement or Placement(*given, *given, 1, 1, 0, 0)
    record = interface.image_record
    if of_input or record is None or record.framing is None:
        left, top, right, bottom = outer.content
        has_mask = any("mask" in info.name.lower() for info in interface.inputs)
        return Frame(outer, outer.content, (bottom - top, right - left) if has_mask else given)
    rows, columns, first_row, first_column, height, width = record.framing.layout(*given)
    inner = Placement(*given, height, width, columns / given[1], rows / given[0], first_column, first_row)
    scales = outer.scale_x * inner.scale_x, outer.scale_y * inner.scale_y
    offsets = inner.to_input(outer.offset_x, outer.offset_y)
    (left, right), (top, bottom) = inner.to_input(np.array(outer.content[::2]), np.array(outer.content[1::2]))
    return Frame(
        Placement(outer.photo_height, outer.photo_width, height, width, *scales, *offsets),
        (max(left, 0), max(top, 0), min(right, width), min(bottom, height)),
        (rows, columns) if record.is_masked else (height, width),
    )


def photo_of(interface: ModelInterface, sample: Sample) -> Image.Image:
    """An array is shown from its lowest value to its highest."""
    if sample.placement and sample.file:
        try:
            return read_image(sample.file)
        except (OSError, ValueError) as error:
            raise WorkbenchError(f"{sample.name} can no longer be read: {error}.", "Try again.") from error
    picture = picture_input(interface, sample)
    if picture is None or picture.given is None or picture.name not in sample.feeds:
        return Image.new("RGB", _USUAL_SIZE, "grey")
    pixels = sample.feeds[picture.name]
    pixels = np.nan_to_num((pixels[0] if pixels.ndim == 4 else pixels).astype(np.float64), posinf=0, neginf=0)
    if not picture.channels_last:
        pixels = np.moveaxis(pixels, 0, -1)
    return picture_from((pixels - pixels.min()) / (np.ptp(pixels) or 1))
