"""What a Hugging Face `preprocessor_config.json` says about pictures."""

from pathlib import Path
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from workbench.base.errors import WorkbenchError
from workbench.graph.model.sidecar_configs import read_config

FILE_NAME = "preprocessor_config.json"
MAX_SIDE = 16384

Filter = Literal["linear", "cubic", "nearest"]
Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
Size = Annotated[tuple[Side, ...], Meta(max_length=2)]  # msgspec 0.23 crashes on `Side | tuple[Side, Side]`
Positive = Annotated[float, Meta(gt=0)]

# Pillow's numbers. Lanczos, box and Hamming get the nearest filter that there is.
_FILTERS: dict[int, Filter] = {0: "nearest", 1: "cubic", 3: "cubic"}
_CONVNEXT_STRETCHES_FROM = 384


class _Size(Struct):
    height: Side | None = None
    width: Side | None = None
    shortest_edge: Side | None = None


class Preprocessor(Struct):
    do_resize: bool | None = True
    size: Side | Size | _Size | None = None
    resample: int | None = None
    do_center_crop: bool | None = None
    crop_size: Side | Size | _Size | None = None
    crop_pct: Annotated[float, Meta(ge=0.1, le=1)] | None = None
    do_rescale: bool | None = True
    rescale_factor: Positive | None = None
    do_normalize: bool | None = True
    image_mean: float | tuple[float, ...] | None = None
    image_std: Positive | tuple[Positive, ...] | None = None
    do_flip_channel_order: bool | None = None

    @property
    def filter(self) -> Filter:
        return _FILTERS.get(2 if self.resample is None else self.resample, "linear")

    @property
    def scale(self) -> float:
        return (self.rescale_factor or 1 / 255) if self.do_rescale else 1

    @property
    def mean(self) -> tuple[float, ...]:
        return self._per_channel(self.image_mean, 0)

    @property
    def std(self) -> tuple[float, ...]:
        return self._per_channel(self.image_std, 1)

    @property
    def final_size(self) -> tuple[int, ...]:
        """One number stands for a square."""
        return self._crop or _numbers(self.size)

    @property
    def resize(self) -> tuple[int, ...]:
        """One number is the shorter side; none means straight to the final size."""
        size = _numbers(self.size) if self.do_resize else ()
        if self.crop_pct and len(size) == 1:
            is_cropped = self._crop or size[0] < _CONVNEXT_STRETCHES_FROM
            return (int(size[0] / self.crop_pct),) if is_cropped else ()
        return size if self._crop or (isinstance(self.size, _Size) and self.size.shortest_edge) else ()

    @property
    def _crop(self) -> tuple[int, ...]:
        return () if self.do_center_crop is False else _numbers(self.crop_size)

    def _per_channel(self, numbers: float | tuple[float, ...] | None, neutral: float) -> tuple[float, ...]:
        if not (numbers and self.do_normalize):
            return (neutral,)
        return numbers if isinstance(numbers, tuple) else (numbers,)


def read_preprocessor(folder: Path | None) -> Preprocessor:
    try:
        return msgspec.convert(read_config(folder, FILE_NAME), Preprocessor)
    except msgspec.ValidationError as error:
        raise WorkbenchError(f"{FILE_NAME} cannot be used: {error}.", "Repair or remove that file.") from error


def _numbers(size: int | tuple[int, ...] | _Size | None) -> tuple[int, ...]:
    if isinstance(size, _Size):
        return (size.height, size.width) if size.height and size.width else _numbers(size.shortest_edge)
    if isinstance(size, int):
        return (size,)
    return size or ()
