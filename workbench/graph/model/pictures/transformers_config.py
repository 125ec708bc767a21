"""Read the settings of a transformers image processor."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, get_args

import msgspec
from msgspec import Meta, Struct

from workbench.graph.model.pictures.framing import Framing, stretched
from workbench.graph.model.pictures.preprocessor import (
    MAX_SIDE,
    Filter,
    Positive,
    Preprocessor,
    Side,
    Size,
    not_reproduced,
)
from workbench.graph.model.pictures.processor_classes import CLASSES, family_for, family_of
from workbench.graph.model.sidecar_configs import lookup

_CONVNEXT_STRETCHES_FROM = 384
_YOLOS_PATCH = 16
_ROUNDING_UP = ("maskformer", "mask2former")
# These concern annotations or text, repeat what is always done, or are no longer read by transformers.
_HARMLESS_SWITCHES = (
    *("do_convert_rgb", "do_convert_annotations", "do_reduce_labels"),
    *("do_flip_channels", "do_resize_and_center_crop", "do_random_crop"),
)
# Classes that are not reproduced read these. A config that names no class may be one of theirs.
_OF_OTHER_CLASSES = (
    *("size_divisor", "size_divisibility", "min_pixels", "max_pixels", "patch_size", "max_patches"),
    *("max_num_patches", "image_grid_pinpoints", "max_image_size", "clusters", "use_square_size"),
)
# A null does not bring back the class's default.
_SWITCHES = ("do_resize", "do_center_crop", "do_rescale", "do_normalize", "do_pad", "do_flip_channel_order")
_WHEN_NULL = {**dict.fromkeys((*_SWITCHES, "include_top"), False), "resample": 2, "crop_pct": None}


class _Sides(Struct, forbid_unknown_fields=True):
    height: Side | None = None
    width: Side | None = None
    shortest_edge: Side | None = None
    longest_edge: Side | None = None
    max_height: Side | None = None
    max_width: Side | None = None


class _Settings(Struct):
    do_resize: bool = True
    size: Side | Size | _Sides | None = None
    max_size: Side | None = None
    resample: Annotated[int, Meta(ge=0, le=5)] = 2
    keep_aspect_ratio: bool = False
    ensure_multiple_of: Side = 1
    size_divisor: Annotated[int, Meta(ge=0, le=MAX_SIDE)] | None = None
    default_to_square: bool | None = None
    do_center_crop: bool | None = None
    crop_size: Side | Size | _Sides | None = None
    crop_pct: Annotated[float, Meta(ge=0.1, le=1)] | None = None
    do_rescale: bool = True
    rescale: bool | None = None
    rescale_factor: Positive = 1 / 255
    rescale_offset: bool = False
    do_normalize: bool = True
    image_mean: float | tuple[float, ...] | None = None
    image_std: Positive | tuple[Positive, ...] | None = None
    include_top: bool = False
    do_flip_channel_order: bool = False
    do_pad: bool = False
    pad_and_return_pixel_mask: bool | None = None
    pad_size: Side | Size | _Sides | None = None


def named_class(config: Mapping[str, Any]) -> str:
    """Empty if it names none."""
    own_code = lookup(config, "auto_map", "AutoImageProcessor")
    return str(config.get("image_processor_type") or config.get("feature_extractor_type") or own_code or "")


def from_transformers(source: str, config: Mapping[str, Any], model_type: str) -> Preprocessor:
    """If neither the config nor the model's type tells a class, there are no defaults, and each setting counts.

    Raises NotReproduced, or msgspec.ValidationError.
    """
    given = {key: _without_nulls(value) for key, value in config.items() if value is not None}
    class_name = named_class(given)
    family = family_of(class_name) if class_name else family_for(model_type)
    unknown = [key for key, value in given.items() if value and is_refused(key, family)]
    if family and family not in CLASSES:
        raise not_reproduced(source, f"{class_name} ({', '.join(unknown)})" if unknown else class_name)
    if unknown:
        raise not_reproduced(source, ", ".join(unknown))
    nulls = config.keys() - given.keys()
    if family:
        own = {key: value for key, value in given.items() if key in (*CLASSES[family].reads, "default_to_square")}
        own |= {key: _WHEN_NULL[key] for key in CLASSES[family].reads if key in _WHEN_NULL.keys() & nulls}
        if "do_pad" in own:
            own.pop("pad_and_return_pixel_mask", None)  # its former name
        given = {**CLASSES[family].defaults, **own}
    else:
        given |= dict.fromkeys(nulls & {"do_resize", "do_rescale", "do_normalize"}, False)
    settings = msgspec.convert(given, _Settings)
    framing = _Reader(source, family, settings).framing()
    rescales = settings.do_rescale if settings.rescale is None else settings.rescale
    mean, std = _normalisation(settings, rescales)
    return Preprocessor(
        source=source,
        framing=framing,
        filter=get_args(Filter)[settings.resample],
        scale=settings.rescale_factor if rescales else 1,
        mean=mean,
        std=std,
        states_scaling=not settings.do_normalize or settings.image_mean not in (None, ()),
        order="bgr" if settings.do_flip_channel_order else "rgb",
        fill=None if framing.anchor == "corner" else 0,
    )


def _without_nulls(value: Any) -> Any:
    return {key: each for key, each in value.items() if each is not None} if isinstance(value, dict) else value


def is_refused(key: str, family: str) -> bool:
    """Whether the setting is not reproduced once it is on."""
    if key.startswith("do_") and key not in (*_Settings.__struct_fields__, *_HARMLESS_SWITCHES):
        return True
    return key in (CLASSES[family].refused if family in CLASSES else _OF_OTHER_CLASSES)


def _normalisation(settings: _Settings, rescales: bool) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """EfficientNet can subtract 1 after rescaling, and divide by the deviation once more."""
    offset = 1 if rescales and settings.rescale_offset else 0
    mean = _per_channel(settings.image_mean if settings.do_normalize else None, 0)
    divisions = sum((settings.do_normalize, settings.include_top))
    std = _per_channel(settings.image_std if divisions else None, 1)
    return tuple(each + offset for each in mean), tuple(each**divisions for each in std)


def _per_channel(numbers: float | tuple[float, ...] | None, neutral: float) -> tuple[float, ...]:
    if not numbers:
        return (neutral,)
    return numbers if isinstance(numbers, tuple) else (numbers,)


class _Reader:
    """From the settings on resizing, cropping and padding to one Framing."""

    def __init__(self, source: str, family: str, settings: _Settings) -> None:
        self._source, self._family, self._settings = source, family, settings

    def framing(self) -> Framing:
        settings = self._settings
        if self._family == "swin2sr":
            divisor = settings.pad_size if isinstance(settings.pad_size, int) else settings.size_divisor
            return Framing(anchor="mirror", multiple=divisor or 1) if settings.do_pad else Framing()
        framing = self._resized() if settings.do_resize else Framing()
        if self._is_cropped:
            height, width = self._pair("crop_size")
            if framing.rule == "shorter" and framing.height and (framing.height, framing.width) != (height, width):
                raise not_reproduced(self._source, "a crop_size after the crop of crop_pct")
            if framing.rule == "closest":
                raise not_reproduced(self._source, "a crop_size after keep_aspect_ratio")
            framing = framing._replace(height=height, width=width)
        return self._padded(framing)

    @property
    def _is_cropped(self) -> bool:
        switch = self._settings.do_center_crop
        return bool(self._settings.crop_size) and (bool(switch) if self._family else switch is not False)

    def _resized(self) -> Framing:
        settings, size = self._settings, self._sides()
        if self._family == "glpn":
            return Framing(multiple=settings.size_divisor or 1)
        if size is None:
            return Framing()
        if self._family in _ROUNDING_UP and settings.size_divisor:
            return self._rounded_up(size, settings.size_divisor)
        if size.shortest_edge and size.longest_edge:
            multiple = _YOLOS_PATCH if self._family == "yolos" else 1
            return Framing("bounded", (size.shortest_edge, size.longest_edge), multiple=multiple)
        if size.shortest_edge:
            return self._by_shorter_side(size.shortest_edge)
        if size.longest_edge:
            return Framing("longest", (size.longest_edge, size.longest_edge))
        if size.max_height and size.max_width:
            return Framing("within", (size.max_height, size.max_width))
        if size.height and size.width:
            return self._by_both_sides(size.height, size.width)
        raise not_reproduced(self._source, "a size that gives only one side")

    def _sides(self) -> _Sides | None:
        settings, size = self._settings, self._settings.size
        if isinstance(size, _Sides):
            return size
        if not size:
            return None
        if isinstance(size, tuple) and len(size) == 2:
            return _Sides(*size)
        side = size if isinstance(size, int) else size[0]
        if settings.default_to_square is not None:
            is_square = settings.default_to_square
        elif self._family:
            is_square = CLASSES[self._family].is_square
        else:
            is_square = not (self._is_cropped or settings.crop_pct or settings.max_size)
        return _Sides(side, side) if is_square else _Sides(shortest_edge=side, longest_edge=settings.max_size)

    def _rounded_up(self, size: _Sides, multiple: int) -> Framing:
        if not (size.height and size.width):
            raise not_reproduced(self._source, "a size_divisor for a size that follows the picture")
        return stretched(*(math.ceil(side / multiple) * multiple for side in (size.height, size.width)))

    def _by_shorter_side(self, side: int) -> Framing:
        share = self._settings.crop_pct
        if self._family == "convnext" and not share:
            share = CLASSES["convnext"].defaults["crop_pct"]
        is_convnext = self._family == "convnext" or (not self._family and not self._is_cropped)
        if share and is_convnext and side >= _CONVNEXT_STRETCHES_FROM:
            return stretched(side, side)
        square = side if is_convnext else 0
        return Framing("shorter", (int(side / (share or 1)),), square, square)

    def _by_both_sides(self, height: int, width: int) -> Framing:
        settings = self._settings
        if self._family == "poolformer" and settings.crop_pct:
            height, width = int(height / settings.crop_pct), int(width / settings.crop_pct)
            return Framing("shorter", (height,)) if height == width else stretched(height, width)
        multiple = settings.ensure_multiple_of
        if settings.keep_aspect_ratio:
            return Framing("closest", (height, width), multiple=multiple)
        return stretched(*(max(round(side / multiple), 1) * multiple for side in (height, width)))

    def _padded(self, framing: Framing) -> Framing:
        settings = self._settings
        if not (settings.do_pad if settings.pad_and_return_pixel_mask is None else settings.pad_and_return_pixel_mask):
            return framing
        if self._family and settings.size_divisor:
            raise not_reproduced(self._source, "do_pad to a size_divisor")
        if framing.rule == "closest":
            if settings.pad_size:
                raise not_reproduced(self._source, "a pad_size after keep_aspect_ratio")
            return framing
        if not settings.pad_size:  # to the largest picture of a batch
            return framing if framing.height else framing._replace(anchor="corner")
        height, width = self._pair("pad_size")
        if (height, width) == (framing.height, framing.width):
            return framing
        if self._is_cropped:
            raise not_reproduced(self._source, "a pad_size after a centre crop")
        return framing._replace(height=height, width=width, anchor="corner")

    def _pair(self, key: str) -> tuple[int, int]:
        size = getattr(self._settings, key)
        if isinstance(size, int):
            return size, size
        if isinstance(size, tuple):
            return size[0], size[-1]
        if not (size.height and size.width):
            raise not_reproduced(self._source, f"a {key} without height and width")
        return size.height, size.width
