"""What a folder that generates text gives back, whatever runs it."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Literal, Self

from msgspec import Struct

from workbench.base.errors import UsageError
from workbench.base.files import StrPath
from workbench.base.wording import counted

DEFAULT_MAX_TOKENS = 256

Ending = Literal["end", "max_tokens", "context"]
TextListener = Callable[[str], object]


class Reply(Struct, frozen=True, kw_only=True):
    text: str
    tokens: int
    ended: Ending
    """The model ended it, it reached `max_tokens`, or the context is full."""
    first_token_seconds: float | None = None
    """From when the model was loaded and had the prompt."""
    tokens_per_second: float | None = None
    """After the first token."""
    context_used: int | None = None
    context_length: int | None = None
    emulated: bool = False
    """The times are the emulator's, and say nothing of a device."""
    notes: tuple[str, ...] = ()

    @property
    def summary(self) -> str:
        """The figures, as one line."""
        parts = [counted(self.tokens, "token")]
        if self.first_token_seconds is not None:
            parts.append(f"first token after {self.first_token_seconds:.2f} s")
        if self.tokens_per_second is not None:
            parts.append(f"{self.tokens_per_second:.{1 if self.tokens_per_second >= 1 else 2}f} tokens/s")
        if self.context_used is not None and self.context_length:
            parts.append(f"context {self.context_used:,} of {self.context_length:,}")
        line = ", ".join(parts)
        return f"{line} (times are the emulator's, not an NPU's)" if self.emulated else line

    @property
    def remarks(self) -> list[str]:
        """The notes, after the reason why the reply is cut short, if it is."""
        cut = {
            "max_tokens": [f"The reply was stopped at the limit of {counted(self.tokens, 'token')}."],
            "context": ["The context is full, so the reply is cut short."],
        }
        return [*cut.get(self.ended, []), *self.notes]


class ReplyClock:
    """Collects a reply token by token, and times it."""

    def __init__(self, on_text: TextListener | None) -> None:
        self._on_text = on_text
        self._pieces: list[str] = []
        self._times: list[float] = []
        self.start()

    def start(self) -> None:
        """Call it once the model is loaded."""
        self._started = time.perf_counter()

    def hear(self, piece: str, seconds: float | None = None) -> None:
        """`seconds` since the start, where the worker measured them: a slow listener then does not count."""
        self._times.append(time.perf_counter() - self._started if seconds is None else seconds)
        self._pieces.append(piece)
        if self._on_text:
            self._on_text(piece)

    def reply(self, ended: Ending, **facts: Any) -> Reply:
        times = self._times
        generating = times[-1] - times[0] if times else 0
        return Reply(
            text="".join(self._pieces),
            tokens=len(times),
            ended=ended,
            first_token_seconds=times[0] if times else None,
            tokens_per_second=(len(times) - 1) / generating if generating > 0 else None,
            **facts,
        )


class Answerer(ABC):
    """A folder that is open for prompts, one at a time."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @abstractmethod
    def ask(
        self,
        prompt: str | None = None,
        *,
        audio: StrPath | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        on_text: TextListener | None = None,
        cancel: threading.Event | None = None,
    ) -> Reply:
        """`on_text` gets each token's text as it is made. Setting `cancel` ends the runtime and raises Cancelled."""

    @abstractmethod
    def close(self) -> None:
        """Free the model."""


def require_tokens(max_tokens: int) -> None:
    if max_tokens < 1:
        raise UsageError("A reply needs at least one token.", "Use a larger --max-tokens.")
