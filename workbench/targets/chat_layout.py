"""What building a chat package needs to know of a vendor's compiler."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from workbench.worker.messages.providers import Survey

if TYPE_CHECKING:
    from workbench.graph.rewrites.rewrite import Rewrite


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


class CacheNames(NamedTuple):
    """Under the keys of a GenAI config. `%d` stands for the layer."""

    past_key_names: str
    past_value_names: str
    present_key_names: str
    present_value_names: str


class StatefulLayout:
    """For a provider that takes a whole decoder, holds its KV cache itself, and compiles it when it is loaded."""

    usual_context: ClassVar[int]
    """The longest context that is chosen unasked."""
    compile_factor: ClassVar[int]
    """Compiling a whole decoder takes about this many times its weights' size."""
    readme: ClassVar[str] = ""

    def rewrites(self) -> Sequence["Rewrite"]:
        """Those that leave no node for the CPU."""
        raise NotImplementedError

    def cache_names(self, device_kind: str) -> CacheNames:
        raise NotImplementedError

    def options(self, given: Mapping[str, str], context_length: int, layers: int) -> dict[str, str]:
        """All provider options of the decoder. `given` are those in effect."""
        raise NotImplementedError

    def obstacle(self, device_kind: str, found: Survey) -> str:
        """Why that build of the provider cannot run such a folder, even on the device. Empty if it can."""
        return ""
