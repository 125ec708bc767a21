"""A depth map, or any other single plane of amounts. It is a picture whose range is its own."""

from typing import Self

from PIL import Image

from workbench.samples.clues import Clues, is_float, is_named
from workbench.samples.drawing import heat_map
from workbench.samples.kinds.picture import Picture, own_range
from workbench.samples.planes import find_planes
from workbench.samples.sample import Array, Sample


class Depth(Picture):
    name = "depth"
    needs = "an output of one plane"

    @classmethod
    def recognise(cls, clues: Clues, is_asked: bool) -> Self | None:
        planes = find_planes(clues, is_asked)
        if planes is None or planes.channels != 1:
            return None
        is_stated = is_asked or is_named(planes.info, "depth|disp") or clues.is_built_for("Depth")
        return cls(clues.interface, planes) if is_stated or (is_float(planes.info) and planes.scale == 1) else None

    def _range(self, sample: Sample, values: Array) -> tuple[float, float]:
        return own_range(values)

    def _drawn(self, shares: Array) -> Image.Image:
        return heat_map(shares[..., 0])
