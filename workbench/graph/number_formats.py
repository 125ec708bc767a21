"""The number formats in which NPUs compute a float model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NumberFormat:
    name: str
    digits: int
    """Of the significand, in bits. Whole numbers are exact up to 2 ** digits."""
    largest: float
    smallest_normal: float
    """Below this a number loses digits."""


HALF = NumberFormat("half precision", 11, 65504.0, 2.0**-14)
BFLOAT16 = NumberFormat("bfloat16", 8, (2 - 2.0**-7) * 2.0**127, 2.0**-126)
