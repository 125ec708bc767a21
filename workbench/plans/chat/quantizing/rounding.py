"""Round a matrix of inputs by outputs to 8 bits for each output, or to 4 bits in blocks."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from workbench.graph.transforms.values import Array
from workbench.plans.chat.quantizing.products import column_chunks
from workbench.targets.chat_layout import BlockForm

_MOST_CORRELATED = 2048
"""Inputs whose correlations are kept together. Memory grows with its square."""
_LOUDEST_TOKEN = 4.0
_DAMPING = 0.02
_CLIPPINGS = (1.05, 0.95, 0.87, 0.78)
_BATCH = 32
_LEAST_SCALE = 1e-12


class Blocks(NamedTuple):
    """As MatMulNBits takes them."""

    packed: Array
    scales: Array


class Correlations:
    """Of a product's inputs over the calibration text, within runs of neighbouring inputs."""

    def __init__(self, depth: int) -> None:
        runs = np.array_split(np.arange(depth), -(-depth // _MOST_CORRELATED))
        self.runs = [slice(run[0], run[-1] + 1) for run in runs]
        self.sums = [np.zeros((len(run), len(run)), np.float32) for run in runs]

    def add(self, tokens: Array) -> None:
        """A text's first token can be a thousand times larger than the rest, and would be all that counted."""
        sizes = np.linalg.norm(tokens, axis=1)
        tamed = tokens * np.minimum(1, _LOUDEST_TOKEN * np.median(sizes) / np.maximum(sizes, 1e-30))[:, None]
        for run, total in zip(self.runs, self.sums, strict=True):
            part = np.ascontiguousarray(tamed[:, run], np.float32)
            total += part.T @ part


class Feedback(NamedTuple):
    """How the rounding error of each input's weights is made up for by those that are rounded after it."""

    order: Array
    """The inputs of one run, the most active first."""
    shares: Array
    """Row j holds what the errors of the earlier inputs add to input j."""


class Activity(NamedTuple):
    power: Array
    feedback: Sequence[Feedback]

    @classmethod
    def of(cls, correlations: Correlations) -> "Activity":
        """It uses the correlations up."""
        power = np.concatenate([np.diag(total) for total in correlations.sums]) + np.float32(1e-20)
        feedback = []
        for run in correlations.runs:
            order = np.argsort(power[run], kind="stable")
            total = correlations.sums.pop(0)[np.ix_(order, order)].astype(np.float64)
            total[np.diag_indices_from(total)] += _DAMPING * power[run].mean()
            factor = np.linalg.cholesky(total)
            shares = np.ascontiguousarray((factor / np.diag(factor))[::-1, ::-1].T, np.float32)
            feedback.append(Feedback(order[::-1] + run.start, shares))
        return cls(power, feedback)


def scales_for_8_bits(peaks: Array) -> Array:
    return np.asarray(np.maximum(peaks / 127, _LEAST_SCALE), np.float32)


def in_8_bits(matrix: Array) -> tuple[Array, Array]:
    """The integers, and each output's scale."""
    numbers, scales = np.empty(matrix.shape, np.int8), np.empty(matrix.shape[1], np.float32)
    for part in column_chunks(matrix):
        scales[part] = scales_for_8_bits(np.abs(matrix[:, part]).max(0))
        numbers[:, part] = np.rint(matrix[:, part] / scales[part])
    return numbers, scales


def in_4_bits(matrix: Array, activity: Activity, form: BlockForm) -> Blocks:
    """With error feedback, as in GPTQ, on scales that the compiler holds exactly."""
    depth, width = matrix.shape
    packed = np.empty((width, depth // form.size, form.size // 2), np.uint8)
    scales = np.empty((width, depth // form.size), np.float32)
    for part in column_chunks(matrix):
        weights = np.ascontiguousarray(matrix[:, part])
        steps = _block_scales(weights, activity.power, form)
        digits = np.empty(weights.shape, np.uint8)
        for order, shares in activity.feedback:
            digits[order] = _with_feedback(weights[order], steps[order // form.size], shares) + 8
        packed[part] = (digits[::2] | digits[1::2] << 4).T.reshape(-1, *packed.shape[1:])
        scales[part] = steps.T
    return Blocks(packed, scales)


def _block_scales(weights: Array, power: Array, form: BlockForm) -> Array:
    """Each is a whole multiple of its output's unit. Of a few that clip more or less, the least harmful is taken."""
    blocks = weights.reshape(-1, form.size, weights.shape[1])
    unclipped = np.maximum(np.maximum(blocks.max(1) / 7, blocks.min(1) / -8), _LEAST_SCALE)
    unit = unclipped.max(0) * np.float32(_CLIPPINGS[1] / form.scale_steps)
    candidates = np.stack([np.clip(np.rint(unclipped / unit * each), 1, form.scale_steps) for each in _CLIPPINGS])
    errors = []
    for multiples in candidates:
        ratios = blocks / (multiples * unit)[:, None]
        ratios -= np.clip(np.rint(ratios), -8, 7)
        ratios *= ratios
        errors.append((power.reshape(-1, 1, form.size) @ ratios)[:, 0] * multiples**2)
    best = np.take_along_axis(candidates, np.argmin(errors, 0)[None], 0)[0]
    best[unclipped.argmax(0), np.arange(best.shape[1])] = form.scale_steps  # the compiler finds the unit from it
    return np.asarray(best * unit, np.float32)


def _with_feedback(weights: Array, steps: Array, shares: Array) -> Array:
    """The integers from -8 to 7. `weights` is overwritten with the errors."""
    numbers = np.empty(weights.shape, np.float32)
    for start in range(0, len(weights), _BATCH):
        batch = slice(start, start + _BATCH)
        wanted = weights[batch] + shares[batch, :start] @ weights[:start]
        for index, row in enumerate(wanted, start):
            row += shares[index, start:index] @ weights[start:index]
            row /= steps[index]
            np.minimum(np.maximum(np.rint(row, out=row), -8, out=row), 7, out=numbers[index])
            weights[index] -= numbers[index] * steps[index]
    return numbers
