"""Turn a text or a recording into what the loop starts from."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from tokenizers import CompiledTokenizer

from workbench.base.errors import WorkbenchError
from workbench.graph.model.sidecar_configs import find_config
from workbench.graph.model.tokenizer import TOKENIZER, load_tokenizer
from workbench.plans.seq2seq.generation import GENERATION_CONFIG, Generation
from workbench.plans.seq2seq.manifest import Encoder, Manifest
from workbench.samples.audio_features import AudioConfig, log_mel, read_audio_config
from workbench.samples.sample import Array, fixed_size
from workbench.worker.messages.decoding import Prompt

_SHORTEST_PIECE_SECONDS = 0.1  # A model makes up words for a remainder that holds none.
_EXAMPLE = "The house is wonderful."
_TASK_PREFIX = "translate English to German: "
_EXAMPLE_IDS = (5, 6, 7, 8)


@dataclass(frozen=True)
class Prompter:
    manifest: Manifest
    generation: Generation
    folder: Path
    """Holds the tokenizer and the feature settings."""
    scratch: Path

    @property
    def has_tokenizer(self) -> bool:
        return find_config(self.folder, TOKENIZER) is not None

    @cached_property
    def tokenizer(self) -> CompiledTokenizer:
        return load_tokenizer(self.folder)

    @cached_property
    def audio(self) -> AudioConfig:
        return read_audio_config(self.folder)

    @cached_property
    def example(self) -> tuple[str, list[int]]:
        """A text that fits the models, and its tokens. Without a tokenizer the text is empty."""
        encoder, half = self.manifest.encoder, self.manifest.context_length // 2
        room = (fixed_size(encoder.input, -1) or half) if encoder else half
        if self.has_tokenizer:
            whole = _TASK_PREFIX + _EXAMPLE if encoder else _EXAMPLE.removesuffix(" wonderful.")
            for text in (whole, _EXAMPLE, _EXAMPLE.split()[0], _EXAMPLE[0]):
                ids = self.tokenizer.encode(text).ids
                if 0 < len(ids) <= room:
                    return text, list(ids)
        return "", list(_EXAMPLE_IDS[:room])

    def from_tokens(self, tokens: list[int]) -> Prompt:
        if not tokens:
            raise WorkbenchError("The tokenizer makes no token of that prompt.", "Write another.")
        if self.manifest.encoder is None:
            return self._checked(Prompt(None, tuple(tokens)))
        length = fixed_size(self._encoder.input, -1) or len(tokens)
        if len(tokens) > length:
            raise WorkbenchError(
                f"The prompt has {len(tokens):,} tokens, and the encoder was compiled for {length:,}.",
                "Shorten it, or compile with a larger --dim for the encoder's length.",
            )
        ids = np.pad(tokens, (0, length - len(tokens)), constant_values=self.generation.pad_token)
        return self.from_array(ids[np.newaxis], len(tokens))

    def from_waveform(self, waveform: Array) -> Iterator[Prompt]:
        """One for each piece that the encoder takes."""
        config = self.audio
        frames = fixed_size(self._encoder.input, -1) or config.n_samples // config.hop_length
        piece, shortest = frames * config.hop_length, int(_SHORTEST_PIECE_SECONDS * config.sampling_rate)
        for start in range(0, max(len(waveform) - shortest, 1), piece):
            yield self.from_array(log_mel(waveform[start : start + piece], config, frames)[np.newaxis])

    def from_array(self, content: Array, used: int | None = None) -> Prompt:
        """`used` counts what is no padding."""
        feeds = {self._encoder.input.name: content.astype(self._encoder.input.array_type)}
        if mask := self._encoder.mask:
            length = fixed_size(mask, -1) or content.shape[-1]
            feeds[mask.name] = (np.arange(length) < (used or length))[np.newaxis].astype(mask.dtype)
        return self.from_feeds(feeds)

    def from_feeds(self, feeds: dict[str, Array]) -> Prompt:
        """`feeds` are the encoder's inputs."""
        path = self.scratch / f"{uuid.uuid4().hex}.npz"
        np.savez(path, allow_pickle=False, **feeds)
        return Prompt(path, self.start())

    def start(self) -> tuple[int | None, ...]:
        """What the decoder is fed after the encoder has run."""
        if not self.generation.start:
            raise WorkbenchError(
                f"Neither {GENERATION_CONFIG} nor config.json gives decoder_start_token_id.",
                "Keep the export's configs beside its models.",
            )
        return self._checked(Prompt(None, self.generation.start)).tokens

    @property
    def _encoder(self) -> Encoder:
        assert self.manifest.encoder is not None
        return self.manifest.encoder

    def _checked(self, prompt: Prompt) -> Prompt:
        length = self.manifest.context_length
        if len(prompt.tokens) > length:
            raise WorkbenchError(
                f"The decoder's prompt has {len(prompt.tokens):,} tokens, and the cache holds {length:,}.",
                f"{'Compile' if self.manifest.encoder else 'Shorten it, or compile'} with a larger --context-length.",
            )
        return prompt
