"""Outputs that hold a value for each pixel."""

from dataclasses import dataclass

import numpy as np

from workbench.graph.model.description import TensorInfo
from workbench.samples.clues import Clues, is_named
from workbench.samples.sample import Array

_LEAST_SIDE = 16
"""Less is a grid of features, unless the user says otherwise."""


@dataclass(frozen=True)
class Planes:
    info: TensorInfo
    channels: int
    size: tuple[int, int]
    channels_last: bool
    scale: float
    """Its height as a share of the height of the picture that the network gets; 0 if there is none."""

    def read(self, output: Array) -> Array:
        """The first item, as height × width × channels."""
        item = output[0] if output.ndim > 2 else output
        if item.ndim == 2:
            return item[..., None]
        return item if self.channels_last else np.moveaxis(item, 0, -1)


def find_planes(clues: Clues, is_asked: bool) -> Planes | None:
    """The main output; or, for a kind that the user named, the first that has planes."""
    if is_asked:
        return next(filter(None, (_planes(clues, info) for info in clues.outputs)), None)
    main = clues.outputs[0]
    planes = _planes(clues, main) if clues.picture and not clues.task else None
    if planes is None or min(planes.size) < _LEAST_SIDE or is_named(main, "embed|hidden|feature|latent|heat"):
        return None
    return planes


def _planes(clues: Clues, info: TensorInfo) -> Planes | None:
    sizes = [size for size in (info.shape or ())[1:] if isinstance(size, int)]
    if len(sizes) + 1 != len(info.shape or ()) or len(sizes) not in (2, 3) or not all(sizes):
        return None
    if not any(word in info.dtype for word in ("float", "int", "bool")):
        return None
    own = clues.picture.size if clues.picture else None
    if len(sizes) == 2:
        sizes = [1, *sizes]
    channels_last = sizes[2] < min(sizes[:2])
    if own and tuple(sizes[1:]) != tuple(sizes[:2]) and _has_shape_of(sizes[1:], own) != _has_shape_of(sizes[:2], own):
        channels_last = _has_shape_of(sizes[:2], own)
    height, width, channels = sizes if channels_last else (*sizes[1:], sizes[0])
    scale = height / own[0] if own and _has_shape_of([height, width], own) else 0.0
    return Planes(info, channels, (height, width), channels_last, scale)


def _has_shape_of(size: list[int], picture: tuple[int, int]) -> bool:
    """Strides round a side by a few pixels."""
    return 0.9 < (size[0] / picture[0]) / (size[1] / picture[1]) < 1.1
