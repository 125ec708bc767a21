"""One input with the original's answer, and the positions of an output that count."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from workbench.samples.meaning import Meaning, parts_of
from workbench.samples.sample import Array

REAL_TOKENS = "workbench.real_tokens"
"""In `Case.expected` if the original ran without the padding: whether each position holds a real token."""
_ATTENTION_MASK = re.compile("(attention|input)_?mask", re.IGNORECASE)
"""Masks of other names may mark the padding, or something else."""


def scores_key(output: str) -> str:
    """In `Case.expected`, the scores among which the output's indices were chosen."""
    return f"workbench.scores/{output}"


@dataclass(frozen=True)
class OutputPair:
    """One output of the original and of the result, ready to be judged."""

    meaning: Meaning
    expected: Array
    actual: Array
    scores: Array | None = None


@dataclass(frozen=True)
class Case:
    feeds: Mapping[str, Array]
    """As the result takes them."""
    expected: Mapping[str, Array]
    """The original's outputs, and perhaps the entries above, which are not outputs."""

    @property
    def padding(self) -> int:
        """How many positions the original did not get."""
        real = self.expected.get(REAL_TOKENS)
        return 0 if real is None else int(real.size - real.sum())

    def pair(self, name: str, meaning: Meaning, actual: Array) -> OutputPair:
        """Without the padded positions, which no app reads."""
        expected, scores = self.expected[name], self.expected.get(scores_key(name))
        unpadded = self._unpadded(actual, expected.shape)
        if unpadded.shape != expected.shape:
            return OutputPair(meaning, expected, actual)
        mask = token_mask(expected, meaning, self.feeds)

        def real(array: Array) -> Array:
            return array if mask is None else array[mask][None]

        parts = list(parts_of(actual, meaning))
        for at, part in enumerate(parts):
            if part.where is not None:
                parts[at] = replace(part, where=real(self._unpadded(part.where.reshape(actual.shape), expected.shape)))
        if scores is not None and mask is not None:
            scores = real(scores) if scores.shape[:2] == mask.shape and scores.ndim > 2 else None
        return OutputPair(replace(meaning, parts=tuple(parts)), real(expected), real(unpadded), scores)

    def _unpadded(self, array: Array, shape: tuple[int, ...]) -> Array:
        """Each axis that is longer than the original's by the padding loses it."""
        padding = self.padding
        if not padding or array.ndim != len(shape) or not shape:
            return array
        real = slice(-padding) if self.expected[REAL_TOKENS][0] else slice(padding, None)
        excess = np.subtract(array.shape, shape)
        return array[tuple(real if each == padding else slice(None) for each in excess)]


def token_mask(output: Array, meaning: Meaning, feeds: Mapping[str, Array]) -> Array | None:
    """For an output with an entry for each token, the real tokens by the model's attention mask."""
    is_per_token = output.ndim > 2 or (output.dtype.kind != "f" and not meaning.is_top_k)
    for name, mask in feeds.items():
        is_mask = _ATTENTION_MASK.search(name) and mask.ndim == 2 and mask.any()
        if is_mask and is_per_token and output.shape[:2] == mask.shape:
            real: Array = mask != 0
            return real
    return None


def without_padding(output: Array, meaning: Meaning, feeds: Mapping[str, Array]) -> Array:
    """An output for each token as 1 × real tokens × the rest; any other output as it is."""
    mask = token_mask(output, meaning, feeds)
    return output if mask is None else output[mask][None]
