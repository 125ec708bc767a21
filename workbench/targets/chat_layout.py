"""What building a chat package needs to know of a vendor's compiler."""

from collections.abc import Mapping
from typing import ClassVar, NamedTuple


class Weights(NamedTuple):
    number: int = 0
    stored_bytes: int = 0

    def plus(self, other: "Weights") -> "Weights":
        return Weights(self.number + other.number, self.stored_bytes + other.stored_bytes)


class BlockForm(NamedTuple):
    """The 4-bit weights that the NPU multiplies with 16-bit activations."""

    size: int
    scale_steps: int
    """A block's scale is positive, and one of this many equal steps up to its output's largest."""
    options: Mapping[str, str]
    """What the provider needs to take that path."""


class ChatLayout:
    job_bytes: ClassVar[int]
    """The memory that a job takes, whatever it compiles."""
    unit_bytes: ClassVar[int]
    """The memory for a layer or a slice of the head, besides that for its weights."""
    largest_binary: ClassVar[int]
    block_form: ClassVar[BlockForm]

    def memory(self, weights: Weights) -> int:
        """For compiling a unit with these weights."""
        raise NotImplementedError

    def disk(self, weights: Weights) -> int:
        """Their size in the compiled binary."""
        raise NotImplementedError
