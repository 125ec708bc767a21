"""Greedy decoding with plain sessions: an optional encoder, and a decoder that is fed its own cache."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from workbench.worker.messages.providers import Provider
from workbench.worker.messages.sessions import ModelFile
from workbench.worker.messages.task import Task

Ending = Literal["end_token", "max_tokens", "cache_full"]


@dataclass(frozen=True)
class Wiring:
    """Where each of a decoder's inputs comes from, by name."""

    tokens: str
    positions: tuple[str, ...]
    logits: str
    presents: dict[str, str]
    """Each cache input, with the output that feeds it in the next step."""
    from_encoder: dict[str, str]
    """Each input that stays the same, with the encoder's input or output that gives it."""


@dataclass(frozen=True)
class GrowingCache:
    """What an exported decoder needs besides."""

    first_pass: ModelFile
    """The model for the first step. It may be the decoder itself."""
    empty: dict[str, tuple[int, ...]]
    """The shape of each cache input before the first step."""
    masks: tuple[str, ...]
    from_first_pass: dict[str, str]
    """Each cross-attention input, with the first step's output that gives it."""
    switch: tuple[str, bool] | None
    """A merged decoder's flag, and its value in the first step."""


@dataclass(frozen=True)
class Models:
    encoder: ModelFile | None
    decoder: ModelFile
    wiring: Wiring
    context_length: int
    growing: GrowingCache | None = None
    provider: Provider = field(default_factory=Provider)
    entries: dict[str, str] = field(default_factory=dict)
    """Session options."""

    def on(self, provider: Provider, entries: dict[str, str] | None = None) -> "Models":
        return replace(self, provider=provider, entries=entries or {})


@dataclass(frozen=True)
class Rules:
    end: tuple[int, ...] = ()
    suppressed: tuple[int, ...] = ()
    suppressed_first: tuple[int, ...] = ()
    """Tokens that a reply may not begin with."""
    languages: tuple[int, ...] = ()


@dataclass(frozen=True)
class Prompt:
    encoder_inputs: Path | None
    """An .npz file. Where there is no encoder to run, it holds the encoder's outputs."""
    tokens: tuple[int | None, ...]
    """What the decoder is fed first. None stands for the likeliest of the languages."""


@dataclass(frozen=True)
class Token:
    """Told as soon as it is chosen. `prompt` is the index of the prompt that it answers."""

    prompt: int
    id: int
    seconds: float
    """Since the models were loaded."""


@dataclass(frozen=True)
class Decode(Task[list[Ending]]):
    """Answer each prompt in turn, telling each Token."""

    handler = "decoding.decode"
    models: Models
    prompts: tuple[Prompt, ...]
    rules: Rules
    max_tokens: int


@dataclass(frozen=True)
class Trace(Task[list[tuple[int, ...]]]):
    """Follow each prompt, telling the number of each step. Returns the tokens that were fed for each.

    For prompt N, the folder gets N.npy with a row of logits for each step, and N.npz with the last step's inputs.
    """

    handler = "decoding.trace"
    models: Models
    prompts: tuple[Prompt, ...]
    rules: Rules
    steps: int | None
    """None for as many as the prompt has tokens."""
    folder: Path
    until_end: bool = False
    """Whether an end token ends it sooner."""
    keeps_steps: bool = False
    """Whether N-STEP.npz gets each step's inputs, less those that come from the encoder."""
