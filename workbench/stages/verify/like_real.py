"""Generate inputs in the range of the user's, which hold none of their values."""

import math
from collections.abc import Sequence

import numpy as np
import onnx_ir as ir

from workbench.graph.transforms.values import Array
from workbench.stages.session import Arrays
from workbench.stages.verify.inputs import make_inputs

_FEWEST_DISTINCT = 8
_LEAST_SPREAD = 0.05
_LENGTH_STEP = 8
_GRAIN = 16


def inputs_like(model: ir.Model, real: Sequence[Arrays], seed: int, *, is_smooth: bool = False) -> dict[str, Array]:
    """Of the `real` ones, only each input's mean, spread and ends count, to two digits. Raises WorkbenchError.

    Smooth inputs suit models of pictures and sound, in which white noise gives activations that real inputs never do.
    """
    feeds, _ = make_inputs(model, None)
    random = np.random.default_rng(seed)
    for name, usual in feeds.items():
        values = np.concatenate([each[name].ravel() for each in real])
        if usual.dtype.kind in "fiub" and values.size:
            feeds[name] = np.asarray(_like(name.lower(), usual, values, random, is_smooth)).astype(usual.dtype)
    return feeds


def _like(name: str, usual: Array, values: Array, random: np.random.Generator, is_smooth: bool) -> Array:
    if "mask" in name:
        return _mask_like(usual, values)
    values = values[np.isfinite(values)].astype(np.float64)
    is_float = usual.dtype.kind == "f"
    if not values.size or (not is_float and ("position" in name or len(np.unique(values)) < _FEWEST_DISTINCT)):
        return usual
    if not is_float and usual.itemsize >= 4:  # ids, of which any between two real ones is in the table
        return np.asarray(random.integers(int(values.min()), int(values.max()), usual.shape))
    mean, low, high = map(_two_digits, (values.mean(), values.min(), values.max()))
    least = _LEAST_SPREAD * abs(mean)
    spread = max(_two_digits(values.std()), least)
    if high - low < least:
        low, high = low - least, high + least
    drawn = _folded(mean + spread * _noise(usual.shape, random, is_smooth), low, high)
    if is_float:  # half precision holds these exactly, so that no step such as Floor differs by rounding alone
        fraction, exponent = np.frexp(drawn)
        rounded: Array = np.ldexp(fraction.astype(np.float16).astype(np.float64), exponent)
        return rounded
    limits = np.iinfo(usual.dtype)
    return drawn.round().clip(limits.min, limits.max)


def _mask_like(usual: Array, values: Array) -> Array:
    """As many real tokens as usual, rounded up."""
    if usual.ndim != 2 or not np.isin(values, (0, 1)).all():
        return usual
    length = _LENGTH_STEP * max(math.ceil(float(values.mean()) * usual.shape[1] / _LENGTH_STEP), 1)
    return np.broadcast_to(np.arange(usual.shape[1]) < length, usual.shape)


def _noise(shape: tuple[int, ...], random: np.random.Generator, is_smooth: bool) -> Array:
    """Standard normal. Smooth noise keeps each value for a stretch of every long axis."""
    noise: Array = np.asarray(random.standard_normal(shape))
    for axis, size in enumerate(shape):
        if is_smooth and size >= 4 * _GRAIN:
            noise = noise.take(np.arange(size) // _GRAIN, axis)
    return noise


def _folded(values: Array, low: float, high: float) -> Array:
    """Reflected into the range. Clipping would pile them up at its ends."""
    width = high - low
    folded: Array = high - np.abs((values - low) % (2 * width) - width) if width else np.full_like(values, low)
    return folded


def _two_digits(value: float) -> float:
    return float(f"{value:.2g}")
