"""Which inputs each output of a Resize reads along one axis, and with what weights, as ONNX Runtime computes them."""

from typing import NamedTuple

import numpy as np

from workbench.graph.rewrites.rewrite import Declined
from workbench.graph.transforms.values import Array

_SINGLE = np.float32  # The runtime places its samples in single precision, which decides near ties.
_TIE = 1e-6


class Method(NamedTuple):
    mode: str
    coordinates: str
    rounding: str
    cubic_a: float
    excludes_outside: bool
    antialias: bool


class Axis(NamedTuple):
    size: int
    outputs: int
    scale: float
    region: tuple[float, float] = (0.0, 1.0)

    @property
    def changes(self) -> bool:
        return self.size != self.outputs or self.scale != 1 or self.region != (0, 1)


def positions(axis: Axis, coordinates: str) -> Array:
    """Where each output lies on the input's axis."""
    steps, scale, half = np.arange(axis.outputs, dtype=_SINGLE), _SINGLE(axis.scale), _SINGLE(0.5)
    last, gaps = _SINGLE(axis.size - 1), _SINGLE(max(axis.outputs - 1, 1))
    start, end = map(_SINGLE, axis.region)
    centred = (steps + half) / scale - half
    shift = _SINGLE(axis.size) / 2 * (1 - _SINGLE(axis.outputs) / (scale * _SINGLE(axis.size)))
    cropped = start * last + steps * (end - start) * last / gaps
    choices = {
        "half_pixel": centred,
        "half_pixel_symmetric": shift + (steps + half) / scale - half,
        "pytorch_half_pixel": centred if axis.outputs > 1 else steps,
        "asymmetric": steps / scale,
        "align_corners": steps * last / gaps,
        "tf_half_pixel_for_nn": (steps + half) / scale,
        "tf_crop_and_resize": cropped if axis.outputs > 1 else steps + half * (start + end) * last,
    }
    if coordinates not in choices:
        raise Declined(f"The rewrite does not reproduce the coordinate mode {coordinates}.")
    return np.asarray(choices[coordinates], np.float64)


def taps(axis: Axis, method: Method) -> tuple[Array, Array]:
    """The indices and the weights, each as taps × outputs."""
    centres = positions(axis, method.coordinates)
    if method.mode == "nearest":
        return _rounded(centres, method.rounding, axis).clip(0, axis.size - 1)[None], np.ones((1, axis.outputs))
    stretch = 1 / min(axis.scale, 1) if method.antialias else 1
    radius = int(np.ceil(stretch * (1 if method.mode == "linear" else 2)))
    places = np.add.outer(np.arange(1 - radius, radius + 1), np.floor(centres).astype(np.int64))
    distances = np.abs(places - centres) / stretch
    weights = np.maximum(1 - distances, 0) if method.mode == "linear" else _cubic(distances, method.cubic_a)
    if method.excludes_outside and (method.antialias or method.mode == "cubic"):
        weights = weights * ((places >= 0) & (places < axis.size))
    totals, matters = weights.sum(axis=0), np.array(weights.any(axis=1))
    matters[radius - 1] = True
    return places.clip(0, axis.size - 1)[matters], (weights / np.where(totals == 0, 1, totals))[matters]


def _cubic(distance: Array, a: float) -> Array:
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return np.where(distance <= 1, near, np.where(distance < 2, far, 0))


def _rounded(centres: Array, rounding: str, axis: Axis) -> Array:
    if rounding == "legacy":  # Before opset 11.
        rounding = "ceil" if axis.scale < 1 else "floor"
    choices = {
        "floor": np.floor(centres),
        "ceil": np.ceil(centres),
        "round_prefer_floor": np.ceil(centres - 0.5 - _TIE),
        "round_prefer_ceil": np.floor(centres + 0.5 + _TIE),
    }
    if rounding not in choices:
        raise Declined(f"The rewrite does not reproduce the rounding {rounding}.")
    return np.asarray(choices[rounding], np.int64)
