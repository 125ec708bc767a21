"""Having a decoder write many texts at once, from its pieces."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from workbench.worker.messages.sessions import ModelFile
from workbench.worker.messages.task import Task


@dataclass(frozen=True)
class Wiring:
    """The names of a decoder's tensors."""

    tokens: str
    positions: str | None
    last_position: str
    total_length: str
    logits: str

    def feeds(self, tokens: Any, start: int) -> dict[str, Any]:
        """For rows of tokens that follow `start` others."""
        rows, count = tokens.shape
        feeds = {
            self.tokens: tokens,
            self.last_position: np.full(rows, start + count - 1),
            self.total_length: np.array([start + count]),
        }
        if self.positions:
            feeds[self.positions] = np.tile(np.arange(start, start + count), (rows, 1))
        return feeds


@dataclass(frozen=True)
class Cache:
    past: str
    present: str
    heads: int
    head_size: int
    dtype: str

    def empty(self, rows: int) -> Any:
        return np.zeros((rows, self.heads, 0, self.head_size), self.dtype)


@dataclass(frozen=True)
class PieceFile:
    model: ModelFile
    caches: list[Cache]
    is_head: bool
    needed_later: list[str]


@dataclass(frozen=True)
class EncodePrompts(Task[list[list[int]]]):
    """With the folder's tokenizer alone. Each prompt comes with whether it goes through the chat template."""

    handler = "generation.encode_prompts"
    folder: Path
    prompts: list[tuple[str, bool]]


@dataclass(frozen=True)
class DecodeTokens(Task[list[str]]):
    handler = "generation.decode_tokens"
    folder: Path
    texts: list[list[int]]


@dataclass(frozen=True)
class ContinueTexts(Task[list[list[int]]]):
    """Each prompt with a sampled reply, up to `length` tokens or an end token. Tells each position that it reaches."""

    handler = "writing.continue_texts"
    pieces: list[PieceFile]
    wiring: Wiring
    prompts: list[list[int]]
    length: int
    ends: list[int]
    spill: Path | None
    """With a folder, only one piece is in memory at a time, and the others' caches lie there."""
