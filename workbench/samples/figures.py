"""How a result's answers compare with the original's over many samples. These records need no NumPy."""

import math
from typing import Literal

from msgspec import Struct
from msgspec.structs import force_setattr

from workbench.base.wording import share_text
from workbench.samples.marked_text import MarkedText
from workbench.samples.options import OutputKind

Measure = Literal[
    "labels", "equality", "ranks", "cosine", "size", "boxes", "iou", "psnr", "entities", "spans", "words", "tokens"
]
"""The figure by which an output agrees, always from 0 to 1 with 1 the best.

`size` is 1 less the squared error over the squared size, `psnr` is 1 less the RMS error over the range, and `words` is
1 less the word error rate.
"""

DECODED_MEASURES: tuple[Measure, ...] = ("boxes", "iou", "psnr", "entities", "spans", "words")
FigureKind = Literal[OutputKind, "text"]
"""`text` is a chat package's, and no choice for a model's output."""
HIGHEST_PSNR = 100.0
"""In dB. It stands for equal pictures, since JSON has no infinity."""

_NAMES: dict[Measure, str] = {
    "labels": "label agreement",
    "equality": "share of equal values",
    "ranks": "rank agreement",
    "cosine": "mean cosine",
    "size": "agreement",
    "boxes": "share of matched detections",
    "iou": "mean IoU",
    "psnr": "PSNR",
    "entities": "share of matched entities",
    "spans": "share of equal answers",
    "words": "word error rate",
    "tokens": "top-token agreement",
}
_LEAST: dict[Measure, float] = {
    "ranks": 0.99,
    "cosine": 0.99,
    "size": 0.99,
    "boxes": 0.9,  # a box with another class counts twice, as missed and as added
    "iou": 0.9,
    "psnr": 1 - 10 ** (-35 / 20),
    "entities": 0.95,
    "spans": 0.95,
    "words": 0.95,
}


def usual_least(measure: Measure, samples: int) -> float:
    """Below this, most users would not take the result for the same model."""
    if measure in _LEAST:
        return _LEAST[measure]
    return 1 - math.ceil(0.03 * samples - 1e-9) / max(samples, 1)  # 97 %, in whole samples


def measure_name(measure: Measure) -> str:
    return _NAMES[measure]


def measure_title(measure: Measure) -> str:
    """`str.capitalize` would spoil IoU and PSNR."""
    return _NAMES[measure][0].upper() + _NAMES[measure][1:]


def measure_text(measure: Measure, value: float) -> str:
    """An agreement as its field writes it."""
    if measure in ("ranks", "cosine", "size"):
        return f"{value:.5f}"
    figure = on_its_own_scale(measure, value)
    return psnr_text(figure) if measure == "psnr" else share_text(figure)


def on_its_own_scale(measure: Measure, agreement: float) -> float:
    if measure == "psnr":
        return psnr_of(1 - agreement)
    return 1 - agreement if measure == "words" else agreement


def psnr_of(error: float) -> float:
    """`error` is the RMS error as a share of the range."""
    return min(20 * math.log10(1 / error), HIGHEST_PSNR) if error > 0 else HIGHEST_PSNR


def psnr_text(psnr: float) -> str:
    return f"over {HIGHEST_PSNR:g} dB" if psnr >= HIGHEST_PSNR else f"{psnr:.1f} dB"


def part_title(output: str, part: str) -> str:
    return f"{part} of {output}" if part else output


class BeforeAfter(Struct, frozen=True):
    before: float
    after: float
    samples: int


def before_after(before: float | None, after: float | None, samples: int) -> BeforeAfter | None:
    return None if before is None or after is None else BeforeAfter(before, after, samples)


class Matches(Struct, frozen=True):
    """Of detections or entities. The result has missed the original's, and added its own."""

    matched: int = 0
    missed: int = 0
    added: int = 0

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(self.matched + other.matched, self.missed + other.missed, self.added + other.added)

    def __str__(self) -> str:
        return f"{self.matched:,} matched, {self.missed:,} missed, {self.added:,} added"

    @property
    def share(self) -> float | None:
        total = self.matched + self.missed + self.added
        return self.matched / total if total else None


class ClassIou(Struct, frozen=True):
    name: str
    iou: float
    share: float
    """Of all pixels, in the original's masks."""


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
    agreement: float | None = None
    """This and the rest are for a kind that is decoded. None if the sample proves nothing."""
    finding: str = ""
    """Such as "3 matched, 1 missed, 0 added"."""
    texts: tuple[MarkedText, ...] = ()
    picture: bytes | None = None
    """Both answers side by side, as a JPEG file."""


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


class Details(Struct, frozen=True, kw_only=True):
    """The figures that only some kinds have."""

    top5_overlap: float | None = None
    neighbour_overlap: float | None = None
    accuracy: BeforeAfter | None = None
    spearman: BeforeAfter | None = None
    matches: Matches | None = None
    map: BeforeAfter | None = None
    """COCO's mean average precision, over overlaps from 0.5 to 0.95."""
    map50: BeforeAfter | None = None
    pixel_agreement: float | None = None
    class_iou: tuple[ClassIou, ...] = ()
    """The lowest first."""
    psnr: float | None = None
    min_psnr: float | None = None
    word_error_rate: float | None = None
    """Of the result's text against the original's."""
    true_word_error_rate: BeforeAfter | None = None
    kl: float | None = None
    """The mean KL divergence of a chat model's next token from the original's, in nats."""
    perplexity: BeforeAfter | None = None
    """Its samples are tokens."""


class Figures(Details, frozen=True, kw_only=True):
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
    rank_agreement: float | None = None
    error: float = 0.0
    """The mean of each sample's squared error over its squared size."""
    not_finite: int = 0
    empty_samples: int = 0
    """Those in which neither model finds a detection, an entity or a word. They count neither way."""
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
    def proves_nothing(self) -> bool:
        return self.empty_samples == self.samples > 0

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

    @property
    def is_error_rate(self) -> bool:
        """Whether `agreement_text` is better when it is lower."""
        return self.weakest().measure == "words"

    def agreement_text(self, value: float | None = None) -> str:
        return measure_text(self.weakest().measure, self.agreement if value is None else value)
