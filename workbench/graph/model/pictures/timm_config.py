"""Read the `pretrained_cfg` of a timm model."""

from typing import Annotated, Any

import msgspec
from msgspec import Meta, Struct

from workbench.graph.model.pictures.framing import Framing
from workbench.graph.model.pictures.preprocessor import (
    IMAGENET_MEAN,
    IMAGENET_STD,
    Filter,
    Positive,
    Preprocessor,
    Side,
    not_reproduced,
)

_FILTERS: dict[str, Filter] = {
    "nearest": "nearest",
    "bilinear": "linear",
    "bicubic": "cubic",
    "lanczos": "lanczos",
    "box": "box",
    "hamming": "hamming",
}


class _Settings(Struct):
    input_size: tuple[int, Side, Side] = (3, 224, 224)
    interpolation: str = "bicubic"
    crop_pct: Annotated[float, Meta(ge=0.1, le=2)] = 0.875
    crop_mode: str = "center"
    mean: Annotated[tuple[float, ...], Meta(min_length=1)] = IMAGENET_MEAN
    std: Annotated[tuple[Positive, ...], Meta(min_length=1)] = IMAGENET_STD


def from_timm(source: str, config: dict[str, Any]) -> Preprocessor:
    """Raises NotReproduced, or msgspec.ValidationError."""
    settings = msgspec.convert({key: value for key, value in config.items() if value is not None}, _Settings)
    _, height, width = settings.input_size
    if settings.interpolation not in _FILTERS:
        raise not_reproduced(source, f"the interpolation {settings.interpolation}")
    if settings.crop_pct > 1:
        raise not_reproduced(source, "a crop_pct above 1")
    rows, columns = int(height / settings.crop_pct), int(width / settings.crop_pct)
    if settings.crop_mode == "squash":
        framing = Framing("stretch", (rows, columns), height, width, "torchvision")
    elif settings.crop_mode != "center":
        raise not_reproduced(source, f"the crop_mode {settings.crop_mode}")
    elif rows != columns:
        raise not_reproduced(source, "a centre crop to an input_size that is not square")
    else:
        framing = Framing("shorter", (rows,), height, width, "torchvision")
    return Preprocessor(
        source=source, framing=framing, filter=_FILTERS[settings.interpolation], mean=settings.mean, std=settings.std
    )
