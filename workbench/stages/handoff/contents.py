"""What the README and the sample programs know of a compiled model."""

import math
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from workbench.graph.model.description import TensorInfo
from workbench.graph.model.signature import data_type
from workbench.stages.handoff.loading import Loading

if TYPE_CHECKING:
    from workbench.samples.pixels import PixelFormat
    from workbench.samples.sound_format import SoundFormat

Role = Literal["ids", "mask", "types", "positions"]
Answer = Literal["scores", "indices", "next_token", "boxes"]


class Shape(Struct, frozen=True):
    """One model. A size that is still a name is open, which only a CPU or a GPU allows."""

    component: str
    dims: dict[str, int]
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]

    @property
    def sizes(self) -> dict[str, list[int]]:
        """Each input's shape, with -1 for an open size."""
        return {each.name: [size if isinstance(size, int) else -1 for size in each.shape or ()] for each in self.inputs}

    @property
    def bytes(self) -> list[int]:
        """Of each input, with 1 for an open size."""
        widths = (0 if each.dtype in ("unknown", "string") else data_type(each.dtype).itemsize for each in self.inputs)
        return [int(width * abs(math.prod(shape))) for width, shape in zip(widths, self.sizes.values(), strict=True)]


class TextInputs(Struct, frozen=True):
    """For a model whose inputs all follow from a text's tokens, and have one shape."""

    roles: dict[str, Role]
    """In the order of the inputs."""
    pad_id: int
    pad_left: bool
    example: str
    example_ids: tuple[int, ...]
    longest: int | None
    """The number of tokens that a text is cut to."""
    prompt: str = ""
    """It goes before the text. `example_ids` hold it."""
    other_prompts: dict[str, str] = {}
    """Those that the model takes as well, by name."""
    lower_case: bool = False

    def length(self, shape: Shape) -> int:
        """In tokens; -1 if it is open."""
        return shape.sizes[next(iter(self.roles))][-1]

    def has_token_outputs(self, shape: Shape) -> bool:
        """Whether an output may have a place for each token."""
        length = self.length(shape)
        return any(
            each.shape is None or any(size == length or isinstance(size, str) for size in each.shape[1:])
            for each in shape.outputs
        )


class ImageInput(Struct, frozen=True):
    """For a model that takes one picture. Any other input is a mask."""

    name: str
    format: "PixelFormat"
    component: str
    """The model that pictures go to: the smallest of those that take the largest pictures."""


class AudioInput(Struct, frozen=True):
    """For a model that takes one recording. Any other input is a mask or a length."""

    name: str
    format: "SoundFormat"
    component: str
    """The model that recordings go to: the smallest of those that take the longest."""
    lengths: tuple[str, ...] = ()


class Contents(Struct, frozen=True, kw_only=True):
    name: str
    chips: str
    loading: Loading
    shapes: tuple[Shape, ...]
    """Smallest first."""
    text: TextInputs | None = None
    image: ImageInput | None = None
    audio: AudioInput | None = None
    answers: dict[str, Answer] = {}
    """The outputs that mean more than their numbers."""
    labels: bool = False
    sidecars: tuple[str, ...] = ()
    check: bool = False
    """Whether the folder holds samples for `workbench check`."""
