"""The scale, mean and deviation of pixels, as a user states them."""

import math
import re
from typing import NamedTuple

from workbench.base.errors import UsageError


class Scaling(NamedTuple):
    """A pixel from 0 to 255 becomes (value * scale - mean) / std. What is empty was not stated."""

    scale: float | None = None
    mean: tuple[float, ...] = ()
    std: tuple[float, ...] = ()


def read_scaling(scale: str | None, mean: str | None, std: str | None) -> Scaling:
    return Scaling(
        _scale(scale) if scale else None,
        _per_channel("--pixel-mean", mean, -math.inf) if mean else (),
        _per_channel("--pixel-std", std, 0) if std else (),
    )


def _scale(text: str) -> float:
    above, slash, below = text.partition("/")
    divisor = _number(below) if slash else 1
    scale = _number(above) / divisor if divisor else math.nan
    if not 0 < scale < math.inf:
        raise UsageError(f"--pixel-scale cannot be {text[:80]!r}.", "Give a number above 0, or a fraction like 1/255.")
    return scale


def _per_channel(flag: str, text: str, above: float) -> tuple[float, ...]:
    numbers = tuple(map(_number, re.split("[/,]", text)))
    if len(numbers) not in (1, 3, 4) or not all(above < number < math.inf for number in numbers):
        noun = "a number above 0" if above == 0 else "a number"
        raise UsageError(
            f"{flag} cannot be {text[:80]!r}.", f"Give {noun}, or one for each channel with / between them."
        )
    return numbers


def _number(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        return math.nan
