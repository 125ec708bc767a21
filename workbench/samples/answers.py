"""A model's outputs in words, with label names from `id2label`."""

import math
from collections.abc import Mapping

import numpy as np
from msgspec import Struct

from workbench.samples.case import without_padding
from workbench.samples.labels import Labels
from workbench.samples.meaning import Meaning
from workbench.samples.sample import Array, Feeds
from workbench.samples.statistics import softmax

_SHOWN = 5
_SHOWN_POSITIONS = 24
_ROUNDING = 0.005
"""How far half precision or quantization can take a probability outside 0 to 1."""


class AnswerLine(Struct, frozen=True):
    name: str
    value: float | None = None
    is_probability: bool = False
    box: tuple[float, float, float, float] | None = None
    """Of a detection: left, top, right and bottom, in the photo's pixels."""
    remark: str = ""
    """How it differs from the other model's answer, such as "missed"."""
    colour: str = ""
    """That of its class in the picture."""

    def __str__(self) -> str:
        words = [self.name]
        if self.value is not None:
            words.append(f"{self.value:.1%}" if self.is_probability else f"{self.value:.4g}")
        if self.box:
            words.append("at {:.0f}, {:.0f} to {:.0f}, {:.0f}".format(*self.box))
        if self.remark:
            words.append(f"({self.remark})")
        return " ".join(words)


def describe(outputs: Mapping[str, Array], feeds: Feeds, main: Meaning, labels: Labels) -> list[AnswerLine]:
    """The best classes, the score, or a vector's first values."""
    output = outputs[main.name]
    if not output.size or output.dtype.kind not in "fiub":
        return [AnswerLine(str(value)) for value in output.ravel()[:_SHOWN]]
    if main.kind == "score":
        return [AnswerLine("score", float(output.ravel()[0]))]
    output = without_padding(output, main, feeds)
    if main.kind not in ("classes", "labels"):
        values = pooled(output) if main.kind == "embedding" else output.ravel()
        return [AnswerLine(f"[{index}]", float(value)) for index, value in enumerate(values[:_SHOWN])]
    item = output[:1] if output.ndim > 1 or (main.kind == "labels" and output.ndim) else output
    best = ranked(item, main, _SHOWN)
    if len(best) > 1:
        names = [labels.name(int(index)) if labels else str(index) for index in best[:_SHOWN_POSITIONS, 0]]
        return [AnswerLine(" ".join(names) + (" …" if len(best) > _SHOWN_POSITIONS else ""))]
    if main.kind == "classes":
        shares = _probabilities(item.ravel().astype(np.float64))
        return [AnswerLine(labels.name(int(index)), float(shares[index]), True) for index in best[0]]
    if main.scores is None:
        return [AnswerLine(labels.name(int(index))) for index in best[0]]
    scores = without_padding(outputs[main.scores], main, feeds).ravel()[: best.size]
    if are_shares := are_probabilities(scores):
        scores = scores.clip(0, 1)
    return [
        AnswerLine(labels.name(int(index)), float(score), are_shares)
        for index, score in zip(best[0], scores, strict=True)
    ]


def pooled(output: Array) -> Array:
    """One vector for a sample: that of the batch's first item, averaged over tokens or patches."""
    item = output[0] if output.ndim > 1 else output
    vector: Array = item.mean(axis=0, dtype=np.float32) if item.ndim == 2 else item.ravel().astype(np.float32)
    return vector


def ranked(output: Array, meaning: Meaning, count: int) -> Array:
    """The best `count` classes for each position, as positions × classes."""
    if meaning.kind == "labels":
        is_top_k = output.ndim > 0 and (meaning.is_top_k or (output.ndim > 1 and "indices" in meaning.name.lower()))
        return output.reshape(-1, output.shape[-1] if is_top_k else 1)[:, :count]
    scores = output.reshape(math.prod(output.shape[:-1]), -1).astype(np.float32)
    return np.argsort(-scores, axis=-1, kind="stable")[:, :count]


def are_probabilities(scores: Array) -> bool:
    return bool(((scores >= -_ROUNDING) & (scores <= 1 + _ROUNDING)).all())


def _probabilities(scores: Array) -> Array:
    if are_probabilities(scores):
        return scores.clip(0, 1)
    with np.errstate(invalid="ignore"):
        return softmax(scores)
