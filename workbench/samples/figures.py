"""How a result's answers compare with the original's over many samples. These records need no NumPy."""

import math
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from workbench.base.wording import share_text
from workbench.samples.options import OutputKind

Measure = Literal["labels", "equality", "ranks", "cosine", "size", "tokens"]
"""The figure by which an output agrees. `size` is 1 less its squared error over its squared size."""

_NAMES: dict[Measure, str] = {
    "labels": "label agreement",
    "equality": "share of equal values",
    "ranks": "rank agreement",
    "cosine": "mean cosine",
    "size": "agreement",
    "tokens": "top-token agreement",
}
_SHARES = ("labels", "equality", "tokens")
FigureKind = Literal[OutputKind, "text"]


def usual_least(measure: Measure, samples: int) -> float:
    """Below this, most users would not take the result for the same model."""
    if measure not in _SHARES:
        return 0.99
    return 1 - math.ceil(0.03 * samples - 1e-9) / max(samples, 1)  # 97 %, in whole samples


def measure_name(measure: Measure) -> str:
    return _NAMES[measure]


def measure_text(measure: Measure, value: float) -> str:
    return share_text(value) if measure in _SHARES else f"{value:.5f}"


def part_title(output: str, part: str) -> str:
    return f"{part} of {output}" if part else output


class BeforeAfter(Struct, frozen=True):
    before: float
    after: float
    samples: int


class WorstSample(Struct, frozen=True):
    sample: str
    """The text, or the file's name."""
    place: str
    file: str | None
    cosine: float | None
    difference: float | None
    """The largest in any one value; None if the result holds NaN or infinity."""
    changed: bool
    """Whether the result has another label."""
    expected: str | None
    actual: str | None
    output: str = ""
    """The output or part that fared worst, where there are several."""
    finding: str = ""


class Histogram(Struct, frozen=True):
    """Samples in equal bins from `low` to `high`."""

    of: str
    low: float
    high: float
    counts: tuple[int, ...]


class PartFigures(Struct, frozen=True):
    """How one output agrees, or one part of a joined output."""

    output: str
    part: str
    kind: FigureKind
    measure: Measure
    agreement: float
    least: float
    """The least agreement that passes."""

    @property
    def title(self) -> str:
        return part_title(self.output, self.part)

    @property
    def falls_short(self) -> bool:
        return self.agreement < self.least - 1e-9


class Figures(Struct, frozen=True, kw_only=True):
    """A figure that has no meaning for the model or the samples is None."""

    samples: int
    output: str
    """The weakest. `part`, `kind` and `agreement` are its."""
    part: str = ""
    kind: FigureKind
    agreement: float = 0.0
    """The one figure that suits the kind of output, from 0 to 1. It follows from the other fields."""
    parts: tuple[PartFigures, ...] = ()
    """The weakest first. The first release stored none."""
    mean_cosine: float | None = None
    min_cosine: float | None = None
    max_difference: float | None = None
    top1_agreement: float | None = None
    top5_overlap: float | None = None
    neighbour_overlap: float | None = None
    rank_agreement: float | None = None
    accuracy: BeforeAfter | None = None
    spearman: BeforeAfter | None = None
    kl: float | None = None
    """The mean KL divergence of a chat model's next token from the original's, in nats."""
    perplexity: BeforeAfter | None = None
    """Its samples are tokens."""
    error: float = 0.0
    """The mean of each sample's squared error over its squared size."""
    not_finite: int = 0
    histogram: Histogram | None = None
    worst: tuple[WorstSample, ...] = ()

    def __post_init__(self) -> None:
        force_setattr(self, "agreement", self.weakest().agreement)

    def weakest(self, guard: float | None = None) -> PartFigures:
        """`guard` is the job's, for figures that were stored without their parts."""
        if self.parts:
            return self.parts[0]
        known: dict[Measure, float | None] = {
            "labels": self.top1_agreement,
            "ranks": self.rank_agreement,
            "cosine": self.mean_cosine,
        }
        known["size"] = 1 - self.error
        measure, agreement = next((each, value) for each, value in known.items() if value is not None)
        least = usual_least(measure, self.samples) if guard is None else guard
        return PartFigures(self.output, "", self.kind, measure, max(agreement, 0.0), least)

    @property
    def weakest_title(self) -> str:
        """Empty if there is only one output, of one part."""
        return self.parts[0].title if len(self.parts) > 1 else ""

    @property
    def agreement_name(self) -> str:
        return measure_name(self.weakest().measure)

    @property
    def headline_name(self) -> str:
        """Such as "label agreement in the output mood"."""
        if not self.weakest_title:
            return self.agreement_name
        return f"{self.agreement_name} in the {'part' if self.part else 'output'} {self.weakest_title}"

    def agreement_text(self, value: float | None = None) -> str:
        return measure_text(self.weakest().measure, self.agreement if value is None else value)
