"""Judge one output on one sample, part by part. Every threshold and every figure is applied to these judgements."""

import math
from dataclasses import dataclass, replace

import numpy as np

from workbench.samples.case import OutputPair
from workbench.samples.meaning import Choice, Quantity, parts_of
from workbench.samples.options import OutputKind
from workbench.samples.sample import Array
from workbench.samples.statistics import NEGLIGIBLE, cosine

_FAINT_PROBABILITY = 0.02
"""Below this, the NPU's own rounding of a probability is a large share of it."""
_LEAST_SCALE_OF_ONE_NUMBER = 0.1
MASKED_SCORE = 9e3
"""Models add -10,000 or less to a score that is not to count."""
_MASK_GAP = 30
_LOGIT_GAIN = 2.5
"""An error of 2 % in logits is a larger share of the probabilities that come from them."""


@dataclass(frozen=True)
class Judgement:
    part: str
    """Empty for a whole output."""
    kind: OutputKind
    quantity: Quantity
    expected: Array
    actual: Array
    """With zeros in place of an answer that is not finite."""
    is_finite: bool = True
    is_faint: bool = False
    """Whether both sides are probabilities near 0, whose ratios say nothing."""
    are_amounts: bool = True
    """False for indices and text, which are equal or not."""
    cosine: float | None = None
    difference: float | None = None
    """The largest in any one value."""
    scale: float = 0.0
    """The original's largest magnitude."""
    deviation: float = 0.0
    """The difference as a share of the scale; for probabilities, the difference itself."""
    squared_error: float = 0.0
    squared_size: float = 1.0
    misses: Array | None = None
    """For whole numbers and text: 0 for each right value, and else how far it is from a tie, which may be infinite."""

    @property
    def error(self) -> float:
        return self.squared_error / self.squared_size

    def agreement(self, tie: float = 0.0) -> float | None:
        """The share of right values. `tie` is the share of their scale by which two scores may differ."""
        if self.misses is None:
            return None
        return float(np.mean(self.misses <= tie)) if self.misses.size else 1.0


def judge_output(pair: OutputPair) -> list[Judgement]:
    """Both sides have one shape, and the original's is finite.

    A joined output gives a judgement for each part, and then one for the whole if that has a kind of its own.
    """
    meaning, expected, actual = pair.meaning, pair.expected, pair.actual
    if expected.dtype.kind != "f" or meaning.choice:
        return [_judge_exact(pair)]
    parts = parts_of(expected, meaning)
    if len(parts) == 1:
        return [_judge_amounts("", meaning.kind, parts[0].quantity, expected, actual)]
    judgements = []
    for number, part in enumerate(parts, 1):
        assert part.where is not None
        if not part.where.any():
            continue
        width = _row_width(part.where.reshape(expected.shape)) if part.quantity == "distribution" else 1
        before, after = (each.ravel()[part.where].reshape(-1, width) for each in (expected, actual))
        kind: OutputKind = "classes" if width > 1 else "values"
        judgements.append(_judge_amounts(part.name or str(number), kind, part.quantity, before, after))
    quantities = {part.quantity for part in parts}
    is_uniform = len(quantities) == 1 and "distribution" not in quantities
    if not judgements or (meaning.kind != "values" and (is_uniform or not meaning.is_guess)):
        judgements.append(
            _judge_amounts("", meaning.kind, quantities.pop() if is_uniform else "values", expected, actual)
        )
    return judgements


def where_defined(expected: Array, actual: Array) -> tuple[Array, Array]:
    """Both with zeros where the original has no number, or where both hold a mask, whose size would hide any error."""
    if expected.dtype.kind != "f" or expected.shape != actual.shape:
        return expected, actual
    ignored = ~np.isfinite(expected)
    masked = expected < -MASKED_SCORE
    others = np.abs(expected[~(masked | ignored)]) if masked.any() else None
    if others is not None and others.size and others.max() < MASKED_SCORE / _MASK_GAP:
        ignored |= masked & (actual < -MASKED_SCORE / 2)
    if not ignored.any():
        return expected, actual
    return np.where(ignored, 0, expected), np.where(ignored, 0, actual)


def defined(pair: OutputPair) -> OutputPair:
    expected, actual = where_defined(pair.expected, pair.actual)
    return replace(pair, expected=expected, actual=actual)


def _row_width(where: Array) -> int:
    """How many of each row's values a part holds, if the parts were joined along the last axis; else 1."""
    counts = np.unique(where.sum(axis=-1))
    return int(counts[0]) if len(counts) == 1 else 1


def _judge_amounts(part: str, kind: OutputKind, quantity: Quantity, expected: Array, actual: Array) -> Judgement:
    is_finite = bool(np.isfinite(actual).all())
    if not is_finite:
        actual = np.zeros_like(actual)
    before, after = expected.astype(np.float64).ravel(), actual.astype(np.float64).ravel()
    gaps = np.abs(before - after)
    difference, scale = float(gaps.max(initial=0)), float(np.abs(before).max(initial=0))
    is_probability = quantity in ("probabilities", "distribution")
    is_low = is_probability and is_finite and max(scale, np.abs(after).max(initial=0)) < _FAINT_PROBABILITY
    is_faint = bool(is_low) and quantity == "probabilities"  # a flat distribution is low, and still sums to 1
    least_scale = _LEAST_SCALE_OF_ONE_NUMBER if before.size == 1 else NEGLIGIBLE
    deviation = difference if is_probability else difference / max(scale, least_scale)
    if quantity == "distribution":  # the share of each distribution that moved, which sums over many classes
        deviation = max(deviation, float(gaps.sum() / 2 / max(before.sum(), 1)))
    if quantity == "flags" and gaps.size:  # a few at the edge of a mask always flip
        deviation = float(gaps.mean())
    return Judgement(
        part,
        kind,
        quantity,
        expected,
        actual,
        is_finite,
        is_faint,
        cosine=None if before.size == 1 or is_low else cosine(before, after),  # one number has only a sign
        difference=difference,
        scale=scale,
        deviation=deviation,
        squared_error=0.0 if is_faint else float(gaps @ gaps),
        squared_size=max(float(before @ before), least_scale**2 * max(before.size, 1)),
    )


def _judge_exact(pair: OutputPair) -> Judgement:
    meaning, expected, actual = pair.meaning, pair.expected, pair.actual
    quantity = meaning.parts[0].quantity
    is_equal = expected == actual
    is_right = _found_in_row(expected, actual) if quantity == "ranks" and expected.ndim and expected.size else is_equal
    misses = np.where(np.ravel(is_right), np.float32(0), np.float32(np.inf))
    if meaning.choice and pair.scores is not None and misses.any():
        misses = np.minimum(misses, _distance_from_ties(expected, actual, pair.scores, meaning.choice))
    judgement = Judgement("", meaning.kind, quantity, expected, actual)
    if expected.dtype.kind in "iubf":
        judgement = _judge_amounts("", meaning.kind, quantity, expected, actual)
    if expected.dtype.kind in "iub" and expected.itemsize < 4 and not meaning.choice:  # pixels, or samples of audio
        return replace(judgement, misses=misses)
    unequal = float(np.size(is_equal) - np.sum(is_equal))
    return replace(
        judgement,
        are_amounts=False,
        cosine=None if unequal else judgement.cosine,
        squared_error=unequal,
        squared_size=max(expected.size, 1),
        misses=misses,
    )


def _found_in_row(expected: Array, actual: Array) -> Array:
    """Near ties may come in either order. Each row gets a range of numbers of its own, so that one search serves."""
    rows = np.arange(expected.size).reshape(expected.shape) // expected.shape[-1]
    span = int(max(expected.max(), actual.max())) - int(min(expected.min(), actual.min())) + 1
    return np.isin(expected + rows * span, actual + rows * span)


def _distance_from_ties(expected: Array, actual: Array, scores: Array, choice: Choice) -> Array:
    """How far the score of each expected index is from that of the result's last choice, as a share of the scale."""
    unknown = np.full(expected.size, np.inf)
    if not -scores.ndim <= choice.axis < scores.ndim or not scores.size:
        return unknown
    axis, count = choice.axis, scores.shape[choice.axis]
    shape = list(scores.shape)
    shape[axis] = expected.size * count // scores.size
    if math.prod(shape) != expected.size:
        return unknown
    wanted, taken = (each.reshape(shape).astype(np.int64) for each in (expected, actual))
    signed = scores if choice.takes_largest else -scores
    of_wanted, of_taken = (np.take_along_axis(signed, each.clip(0, count - 1), axis) for each in (wanted, taken))
    last = np.where((taken >= 0) & (taken < count), of_taken, -np.inf).min(axis, keepdims=True)
    scale = np.where(signed > -MASKED_SCORE, np.abs(scores), 0).max(axis, keepdims=True)
    scale = np.maximum(scale, np.abs(of_wanted))
    if choice.among == "probabilities":
        scale = np.maximum(scale, 2 * _FAINT_PROBABILITY)
    if choice.among != "values":
        scale = scale * _LOGIT_GAIN
    with np.errstate(invalid="ignore", over="ignore"):
        distances = np.abs(of_wanted - last) / np.maximum(scale, NEGLIGIBLE)
    return np.where(np.isfinite(distances), distances, np.inf).ravel()
