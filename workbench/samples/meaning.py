"""What an output holds, so that it is judged as its users would judge it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from workbench.samples.options import OutputKind
from workbench.samples.sample import Array

Quantity = Literal["values", "probabilities", "distribution", "ranks", "flags"]


@dataclass(frozen=True)
class Part:
    name: str
    quantity: Quantity
    where: Array | None = None
    """Its elements, as a mask that is flat or broadcasts to the output; None for all."""


@dataclass(frozen=True)
class Choice:
    """How ArgMax, ArgMin or TopK chose an output's indices."""

    axis: int
    takes_largest: bool = True
    among: Quantity = "values"


@dataclass(frozen=True)
class Meaning:
    parts: tuple[Part, ...] = (Part("", "values"),)
    kind: OutputKind = "values"
    name: str = ""
    is_guess: bool = False
    """Whether only the shape speaks for its kind."""
    is_quantized: bool = False
    choice: Choice | None = None
    scores: str | None = None
    """For the indices of a top-k, the output that holds their scores."""

    @property
    def is_top_k(self) -> bool:
        return self.scores is not None or self.parts[0].quantity == "ranks"


def parts_of(output: Array, meaning: Meaning) -> tuple[Part, ...]:
    """With flat masks. An output that the masks do not fit is one part."""
    parts = []
    for part in meaning.parts:
        where = part.where
        if where is not None and where.size != output.size:
            sizes = zip(where.shape, output.shape, strict=False)
            if where.ndim != output.ndim or any(size not in (1, wanted) for size, wanted in sizes):
                return Meaning().parts
            where = np.broadcast_to(where, output.shape)
        parts.append(Part(part.name, part.quantity, None if where is None else where.ravel()))
    return tuple(parts)
