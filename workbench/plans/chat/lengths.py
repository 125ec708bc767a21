"""The window and the context length of a package, and what its cache costs."""

from msgspec import Struct

from workbench.base.errors import UsageError
from workbench.base.files import format_bytes

SHORTEST_WINDOW = 2  # the runtime takes a pass of one token for token generation

_ROOMY_CACHE_BYTES = 2 * 2**30
_MODEST_CONTEXT = 4096


class Lengths(Struct, frozen=True):
    """What a decoder allows. Past `short_rotary` tokens, a LongRoPE model uses other rotary tables."""

    longest: int
    cache_bytes_per_token: int
    short_rotary: int | None = None

    def context(self, window: int, asked: int | None) -> int:
        """The context length to package with. Raises UsageError if it cannot go with the window."""
        length = self.allowed(asked or self.proposed(window))
        if window < SHORTEST_WINDOW:
            raise UsageError(f"The window must hold at least {SHORTEST_WINDOW} tokens.", "Use a larger --window.")
        if window >= length:
            raise UsageError(
                f"A window of {window:,} tokens leaves no room for a reply in a context of {length:,}.",
                f"Use a --window under {length}.",
            )
        return length

    def allowed(self, length: int) -> int:
        if length > self.longest:
            raise UsageError(
                f"The context length {length:,} is more than the model's own, {self.longest:,}.",
                f"Use a --context-length of at most {self.longest}.",
            )
        return length

    def proposed(self, window: int) -> int:
        """The model's own length, unless its cache would crowd a laptop or it needs the long rotary tables."""
        length = self.longest
        if length * self.cache_bytes_per_token > _ROOMY_CACHE_BYTES:
            length = min(length, _MODEST_CONTEXT)
        if self.short_rotary and self.short_rotary > window:
            length = min(length, self.short_rotary)
        return length

    def cache_size(self, context: int) -> str:
        return format_bytes(context * self.cache_bytes_per_token)
