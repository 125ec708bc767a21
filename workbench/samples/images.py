"""Pictures as a model's input: prepared as `preprocessor_config.json` says, or as raw pixels."""

import math
import struct
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, UnidentifiedImageError

from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_IMAGE_PIXELS
from workbench.graph.model.description import TensorInfo
from workbench.graph.steps.preprocessor import FILE_NAME, Preprocessor
from workbench.samples.interface import ModelInterface
from workbench.samples.pixels import PICTURE_FORMATS, PixelFormat, placement_of, resized_size, to_pixels, upright_rgb
from workbench.samples.sample import Sample, as_batch, fixed_size

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".bmp", ".gif", ".tif", ".tiff")

_TOO_LARGE = f"it has more than the limit of {MAX_IMAGE_PIXELS:,} pixels"


def read_image(path: Path) -> Image.Image:
    """Upright and in RGB, with white behind anything transparent. Raises OSError or ValueError with the reason."""
    return _read(path)[0]


def _read(path: Path) -> tuple[Image.Image, str]:
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=PICTURE_FORMATS) as opened:
            if opened.width * opened.height > MAX_IMAGE_PIXELS:
                raise ValueError(_TOO_LARGE)
            return upright_rgb(opened)
    except Image.DecompressionBombError as error:
        raise ValueError(_TOO_LARGE) from error
    except (UnidentifiedImageError, SyntaxError) as error:
        raise ValueError("it is not a picture in a known format") from error
    except (TypeError, LookupError, ArithmeticError, RuntimeError, struct.error) as error:  # from Pillow's parsers
        raise ValueError("it is damaged") from error


def takes_images(interface: ModelInterface) -> bool:
    return picture_tensor(interface) is not None


class ImageEncoder:
    def __init__(self, interface: ModelInterface) -> None:
        info = picture_tensor(interface)
        if info is None:
            raise interface.unsuited("Pictures")
        self.info = info
        self.format = _pixel_format(interface, info)
        self._masks = [each for each in interface.inputs if each is not info]

    def encode(self, name: str, path: Path) -> Sample:
        image, assumed = _read(path)
        if math.prod(resized_size(image, self.format)) > MAX_IMAGE_PIXELS:
            raise ValueError(f"once resized, {_TOO_LARGE}")
        pixels = to_pixels(image, self.format)
        feeds = {self.info.name: as_batch(pixels, self.info)}
        height, width = pixels.shape[1:] if self.format.channels_first else pixels.shape[:2]
        for mask in self._masks:
            feeds[mask.name] = as_batch(np.ones((fixed_size(mask, -2) or height, fixed_size(mask, -1) or width)), mask)
        return Sample(name, feeds, file=path, assumed=assumed, placement=placement_of(image, self.format))


def _pixel_format(interface: ModelInterface, info: TensorInfo) -> PixelFormat:
    is_raw = info.dtype == "uint8"
    config = interface.preprocessing(Preprocessor)
    if not is_raw and (config is None or (config.do_normalize and not config.image_mean)):
        cause = f"{FILE_NAME} has no image_mean" if config else f"the model has no {FILE_NAME}"
        raise WorkbenchError(
            f"Nothing says how to scale pictures for {info.name}: {cause}.",
            "Name such a file with --preprocessor, or add the image step: --pre image:mean=R/G/B,std=R/G/B.",
        )
    config = config or Preprocessor()
    channels_last = _has_channels(info, -1) and (is_raw or not _has_channels(info, -3))
    channel_axis, *sides = (-1, -3, -2) if channels_last else (-3, -2, -1)
    count = fixed_size(info, channel_axis) or 3
    if count not in (1, 3, 4):
        raise interface.unsuited("Pictures")
    if {len(config.mean), len(config.std)} - {1, count} and not is_raw:
        raise WorkbenchError(
            f"{FILE_NAME} has a mean or spread for other than the {count} channels of {info.name}.",
            "Name the model's own file with --preprocessor.",
        )
    order = interface.pixel_order or ("bgr" if config.do_flip_channel_order and not is_raw else "rgb")
    usual = (config.final_size * 2)[:2]
    otherwise = usual if usual and not is_raw else (0, 0)
    height, width = (fixed_size(info, axis) or other for axis, other in zip(sides, otherwise, strict=True))
    is_usual = (height, width) == usual
    return PixelFormat(
        channels="L" if count == 1 else f"{order[:3].upper()}A"[:count],
        channels_first=not channels_last,
        height=height,
        width=width,
        keeps_ready=is_raw,
        covers=is_raw and not is_usual and bool(config.resize or not usual),
        resize=config.resize if is_usual else (),
        resample=int(next((each for each in Image.Resampling if each == config.resample), Image.Resampling.BILINEAR)),
        scale=1 if is_raw else config.scale,
        mean=(0,) if is_raw else config.mean,
        std=(1,) if is_raw else config.std,
    )


def picture_tensor(interface: ModelInterface) -> TensorInfo | None:
    others = [info for info in interface.inputs if "mask" not in info.name.lower() or len(info.shape or ()) != 3]
    if len(others) != 1:
        return None
    info = others[0]
    rank = len(info.shape or ())
    is_picture = rank in (3, 4) and (
        _has_channels(info, -1) or (_has_channels(info, -3) and "feature" not in info.name)
    )
    if rank == 3 and fixed_size(info, 0) == 1 and fixed_size(info, -1) not in (3, 4):
        return None  # a batch of sequences
    is_open = rank == 4 and fixed_size(info, -3) is None
    return info if (is_picture or is_open) and info.dtype in ("uint8", "float16", "float32", "float64") else None


def _has_channels(info: TensorInfo, axis: int) -> bool:
    size = (info.shape or ())[axis]
    return size in (1, 3, 4) or "chan" in str(size).lower()
