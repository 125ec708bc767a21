"""Pictures as a model's input: prepared as its own processor does it, or as raw pixels."""

import struct
import warnings
from pathlib import Path

from msgspec.structs import replace
from PIL import Image, UnidentifiedImageError

from workbench.base.errors import WorkbenchError
from workbench.base.limits import MAX_IMAGE_PIXELS
from workbench.base.wording import counted
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.pictures.framing import Framing, stretched
from workbench.graph.model.pictures.preprocessor import NotReproduced, Preprocessor, UnknownPreprocessing
from workbench.graph.model.sidecar_configs import PREPROCESSOR
from workbench.samples.interface import ModelInterface
from workbench.samples.pixels import PICTURE_FORMATS, PixelFormat, placement_of, to_mask, to_pixels, upright_rgb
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
        self.notes: list[str] = []
        if info.dtype == "uint8" and any(interface.scaling) and not interface.image_record:
            self.notes.append(f"The pixels' scale, mean and std have no effect, since {info.name} takes uint8 pixels.")

    def encode(self, name: str, path: Path) -> Sample:
        image, assumed = _read(path)
        layout = self.format.framing.layout(image.height, image.width)
        resized = 0 if self.format.framing.rule == "cover" else layout.rows * layout.columns
        if max(resized, layout.height * layout.width) > MAX_IMAGE_PIXELS:
            raise ValueError(f"once resized, {_TOO_LARGE}")
        placement = placement_of(image, self.format)
        feeds = {self.info.name: as_batch(to_pixels(image, self.format), self.info)}
        for mask in self._masks:
            feeds[mask.name] = as_batch(to_mask(placement, fixed_size(mask, -2) or 0, fixed_size(mask, -1) or 0), mask)
        return Sample(name, feeds, file=path, assumed=assumed, placement=placement)


def _pixel_format(interface: ModelInterface, info: TensorInfo) -> PixelFormat:
    is_raw = info.dtype == "uint8"
    channels_last = _has_channels(info, -1) and (is_raw or not _has_channels(info, -3))
    channel_axis, *sides = (-1, -3, -2) if channels_last else (-3, -2, -1)
    count = fixed_size(info, channel_axis) or 3
    if count not in (1, 3, 4):
        raise interface.unsuited("Pictures")
    height, width = (fixed_size(info, axis) or 0 for axis in sides)
    if is_raw:
        config = _camera_config(interface)
        channels = _channels(interface.pixel_order or "rgb", count)
        colours = dict(zip(f"{config.order.upper()}A", (*config.fill_values(3), 255), strict=True))
        fill = tuple(min(max(round(colours.get(channel, colours["G"])), 0), 255) for channel in channels)
        framing = _camera_framing(config, height, width)._replace(keeps_ready=True)
        return PixelFormat(channels, not channels_last, framing, config.filter, fill, 1, (0,), (1,))
    config = _scaled_config(interface, info, count)
    return PixelFormat(
        channels=_channels(interface.pixel_order or config.order, count),
        channels_first=not channels_last,
        framing=config.framing_at(height, width, has_mask=len(interface.inputs) > 1),
        filter=config.filter,
        fill=config.fill_values(count),
        scale=config.scale,
        mean=config.mean,
        std=config.std,
    )


def _channels(order: str, count: int) -> str:
    return "L" if count == 1 else f"{order[:3].upper()}A"[:count]


def _camera_config(interface: ModelInterface) -> Preprocessor:
    try:
        return interface.picture_config()
    except NotReproduced as error:
        if interface.pixel_order:  # as an image step sets it, whose parameters then stand in for the config
            return Preprocessor()
        advice = "Prepare them yourself and give an .npz file, or have them cropped to size with --pixel-order ORDER."
        raise NotReproduced(error.message, advice) from None


def _camera_framing(config: Preprocessor, height: int, width: int) -> Framing:
    """A photo stands in for a camera's picture. It stays whole if the model's processor keeps it whole."""
    if (height, width) != config.usual_size and (config.crops or not config.usual_size):
        return Framing("cover", (), height, width) if height or width else Framing()
    return config.framing_at(height, width, has_mask=False) if height and width else stretched(height, width)


def _scaled_config(interface: ModelInterface, info: TensorInfo, count: int) -> Preprocessor:
    """The model's own, with whatever the user has stated in its place."""
    stated = interface.scaling
    try:
        config = interface.picture_config()
    except NotReproduced as error:
        if not (stated.scale and stated.mean and stated.std):
            advice = (
                "Prepare them yourself and give an .npz file. To have them stretched and scaled instead, give "
                "--pixel-scale, --pixel-mean and --pixel-std."
            )
            raise NotReproduced(error.message, advice) from None
        config = Preprocessor()
    if not (config.states_scaling or any(stated)):
        cause = f"{config.source} has no image_mean" if config.source else f"the model has no {PREPROCESSOR}"
        raise UnknownPreprocessing(
            f"Nothing says how to scale pictures for {info.name}: {cause}.",
            "Give --pixel-scale, --pixel-mean and --pixel-std, or name such a file with --preprocessor.",
        )
    for flag, numbers in (("--pixel-mean", stated.mean), ("--pixel-std", stated.std)):
        if len(numbers) not in (0, 1, count):
            raise WorkbenchError(
                f"{flag} has {len(numbers)} numbers, and {info.name} has {counted(count, 'channel')}.",
                "Give one number, or one for each channel.",
            )
    scale, mean, std = stated.scale or config.scale, stated.mean or config.mean, stated.std or config.std
    if {len(mean), len(std)} - {1, count}:
        raise WorkbenchError(
            f"{config.source} has a mean or spread for other than the {count} channels of {info.name}.",
            "Name the model's own file with --preprocessor.",
        )
    return replace(config, scale=scale, mean=mean, std=std)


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
    return info if (is_picture or is_open) and info.array_type in ("uint8", "float16", "float32", "float64") else None


def _has_channels(info: TensorInfo, axis: int) -> bool:
    size = (info.shape or ())[axis]
    return size in (1, 3, 4) or "chan" in str(size).lower()
