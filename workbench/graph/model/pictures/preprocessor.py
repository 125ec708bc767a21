"""How a model takes pictures, whichever library's config says so."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from workbench.base.errors import WorkbenchError
from workbench.graph.model.pictures.framing import FITTING_RULES, Framing, stretched

MAX_SIDE = 16384

Side = Annotated[int, Meta(ge=1, le=MAX_SIDE)]
Size = Annotated[tuple[Side, ...], Meta(max_length=2)]  # msgspec 0.23 crashes on `Side | tuple[Side, Side]`
Positive = Annotated[float, Meta(gt=0)]
Filter = Literal["nearest", "lanczos", "linear", "cubic", "box", "hamming", "opencv"]
"""Pillow's, in the order of its numbers. "opencv" is linear, and does not smooth a picture that shrinks."""

IMAGENET_MEAN, IMAGENET_STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
CLIP_MEAN, CLIP_STD = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
LETTERBOX_GREY = 114

_USUAL_PHOTO = (480, 640)


class UnknownPreprocessing(WorkbenchError):
    """Only the user can say how to prepare pictures for this model."""


class NotReproduced(UnknownPreprocessing):
    """The model's config asks for something that is not done here."""


def not_reproduced(source: str, what: str) -> NotReproduced:
    return NotReproduced(f"{source} prepares pictures with {what}, which NPU Workbench does not reproduce.")


class Preprocessor(Struct, frozen=True, kw_only=True):
    """A pixel from 0 to 255 becomes (value * scale - mean) / std. Mean and std are in `order`."""

    source: str = ""
    """What says so, for messages. Empty if nothing does."""
    framing: Framing = Framing()
    filter: Filter = "linear"
    scale: float = 1 / 255
    mean: tuple[float, ...] = (0,)
    std: tuple[float, ...] = (1,)
    states_scaling: bool = True
    order: Literal["rgb", "bgr"] = "rgb"
    fill: float | None = 0
    """The padding's pixel value. None is the value that becomes 0."""

    @property
    def usual_size(self) -> tuple[int, ...]:
        """Height and width for a model that leaves them open. Empty if pictures keep their own."""
        own = self.framing
        if own.height:
            return own.height, own.width
        if own.rule == "bounded":
            return self.size_for(*_USUAL_PHOTO)
        return (own.resize * 2)[:2]

    @property
    def crops(self) -> bool:
        own = self.framing
        return bool(own.height) and own.anchor in ("crop", "torchvision") and own != stretched(own.height, own.width)

    def size_for(self, height: int, width: int) -> tuple[int, int]:
        """Of the input that is made from a picture of this size."""
        layout = self.framing.layout(height, width)
        return layout.height, layout.width

    def fill_values(self, count: int) -> tuple[float, ...]:
        """For each of that many channels."""
        if self.fill is not None:
            return (self.fill,) * count
        return tuple(mean / self.scale for mean in (self.mean * count)[:count])

    def framing_at(self, height: int, width: int, *, has_mask: bool) -> Framing:
        """For an input of this size, in which 0 is open.

        Where the processor's size follows the picture and the input's is fixed, the whole picture is kept. It is padded
        only if a mask can say so, since the model would take the padding for part of the scene.
        """
        own = self.framing
        height, width = height or own.height, width or own.width
        if (height, width) == (own.height, own.width):
            return own
        if height and width:
            if own.height and own.rule in FITTING_RULES:
                return own._replace(resize=(height, width), height=height, width=width)
            if own.anchor == "mirror" or (own.anchor == "corner" and has_mask):
                return own._replace(height=height, width=width)
        return stretched(height, width)
