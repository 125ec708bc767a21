"""Compare a result's outputs with the original's, a sample at a time."""

import heapq
import math
from array import array
from collections.abc import Mapping

import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.base.files import shown
from workbench.samples.answers import describe
from workbench.samples.figures import BeforeAfter, Figures, Histogram, WorstSample
from workbench.samples.interface import ModelInterface
from workbench.samples.outputs import MainOutput, main_output, pooled, ranked, without_padding
from workbench.samples.sample import Array, Sample
from workbench.samples.statistics import NEGLIGIBLE, Neighbours, cosine, shared_fraction, spearman

Outputs = Mapping[str, Array]

_WORST_KEPT = 10
_SHOWN_CHARACTERS = 400
_BINS = 20
_TOP = 5


class Comparison:
    """Keeps a few numbers for each sample, and none of its arrays."""

    def __init__(self, interface: ModelInterface) -> None:
        self._interface = interface
        self.main: MainOutput = main_output(interface)
        self.count = self._not_finite = 0
        self._cosines, self._differences, self._errors, self._top1, self._top5 = (array("d") for _ in range(5))
        self._correct = array("d"), array("d")
        self._scores = array("d"), array("d")
        self._scored = array("d"), array("d"), array("d")
        self._neighbours = Neighbours()
        self._previous: tuple[Array, Array] | None = None
        self._worst: list[tuple[tuple[float, ...], int, WorstSample]] = []

    def add(self, sample: Sample, expected: Outputs, actual: Outputs) -> WorstSample:
        """Returns how this one sample fared."""
        if not self.count:
            self.main = main_output(self._interface, expected)
        pairs = {name: self._pair(name, sample, expected, actual) for name in expected}
        is_finite = all(np.isfinite(after).all() for _, after in pairs.values() if after.dtype.kind == "f")
        if not is_finite:
            self._not_finite += 1
            pairs = {name: (before, np.zeros_like(after)) for name, (before, after) in pairs.items()}
        similarity, difference, error = self._add_numbers(pairs)
        agreement = self._add_answer(sample, *pairs[self.main.name], is_finite)
        self.count += 1
        outcome = WorstSample(
            sample=_shortened(sample.text or sample.name),
            place=sample.name,
            file=shown(sample.file).encode(errors="replace").decode() if sample.file else None,
            cosine=similarity,
            difference=difference if is_finite else None,
            changed=agreement < 1,
            expected=self._words(sample, expected),
            actual=self._words(sample, actual) if is_finite else "NaN or infinity",
        )
        distance = (difference or 0) if similarity is None else 1 - similarity
        heapq.heappush(self._worst, ((not is_finite, 1 - agreement, distance, error), -self.count, outcome))
        if len(self._worst) > _WORST_KEPT:
            heapq.heappop(self._worst)
        return outcome

    def figures(self) -> Figures:
        truth, before, after = self._scored
        correlations = spearman(truth, before), spearman(truth, after)
        right_before, right_after = map(_mean, self._correct)
        return Figures(
            samples=self.count,
            output=self.main.name,
            kind=self.main.kind,
            mean_cosine=_mean(self._cosines),
            min_cosine=min(self._cosines, default=None),
            max_difference=max(self._differences, default=None),
            top1_agreement=_mean(self._top1),
            top5_overlap=_mean(self._top5),
            neighbour_overlap=self._neighbours.overlap(),
            rank_agreement=spearman(*self._scores),
            accuracy=_before_after(right_before, right_after, len(self._correct[0])),
            spearman=_before_after(*correlations, len(truth)),
            error=_mean(self._errors) or 0.0,
            not_finite=self._not_finite,
            histogram=_histogram("cosine", self._cosines) or _histogram("difference", self._differences),
            worst=tuple(outcome for *_, outcome in sorted(self._worst, reverse=True)),
        )

    def _pair(self, name: str, sample: Sample, expected: Outputs, actual: Outputs) -> tuple[Array, Array]:
        if name not in actual or expected[name].shape != actual[name].shape:
            found = f"has the shape {actual[name].shape}" if name in actual else "is missing"
            raise WorkbenchError(
                f"The result's output {name} {found}, where the original's has {expected[name].shape}.",
                "Compare two forms of one model.",
            )
        before, after = expected[name], actual[name]
        if not (name == self.main.name and self.main.scores):
            before, after = without_padding(before, sample.feeds), without_padding(after, sample.feeds)
        if before.dtype.kind == "f" and not (usable := np.isfinite(before)).all():
            # Such as masked logits: where the original has no number, the result needs none.
            before, after = np.where(usable, before, 0), np.where(usable, after, 0)
        return before, after

    def _add_numbers(self, pairs: dict[str, tuple[Array, Array]]) -> tuple[float | None, float | None, float]:
        """The worst of all outputs that hold quantities. Wide integers are indices; narrow ones are pixels."""
        numbers = [
            (before.astype(np.float64), after.astype(np.float64))
            for before, after in pairs.values()
            if before.size and (before.dtype.kind == "f" or (before.dtype.kind in "iub" and before.itemsize < 4))
        ]
        if not numbers:
            same = min(float(np.mean(before == after)) if before.size else 1.0 for before, after in pairs.values())
            self._errors.append(1 - same)
            return None, None, 1 - same
        difference = max(float(np.abs(before - after).max()) for before, after in numbers)
        error = max(float(np.mean((a - b) ** 2)) / max(float(np.mean(a**2)), NEGLIGIBLE**2) for a, b in numbers)
        # The cosine of one number says only whether its sign is right.
        vectors = [] if self.main.kind == "score" else [pair for pair in numbers if pair[0].size > 1]
        similarity = min((cosine(*pair) for pair in vectors), default=None)
        self._differences.append(difference)
        self._errors.append(error)
        if similarity is not None:
            self._cosines.append(similarity)
        return similarity, difference, error

    def _add_answer(self, sample: Sample, before: Array, after: Array, is_finite: bool) -> float:
        """Returns the share of labels that stayed, which is 1 for a model without any."""
        if not before.size:
            return 1.0
        if self.main.kind in ("classes", "labels"):
            return self._add_labels(sample, before, after, is_finite)
        scores: tuple[float, float] | None = None
        if self.main.kind == "score":
            scores = float(before.ravel()[0]), float(after.ravel()[0])
            for kept, score in zip(self._scores, scores, strict=True):
                kept.append(score)
        elif self.main.kind == "embedding":
            vectors = pooled(before), pooled(after)
            self._neighbours.add(*vectors)
            if sample.ends_pair and self._previous:
                scores = cosine(self._previous[0], vectors[0]), cosine(self._previous[1], vectors[1])
            self._previous = vectors
        if scores and sample.score is not None:
            for kept, score in zip(self._scored, (sample.score, *scores), strict=True):
                kept.append(score)
        return 1.0

    def _add_labels(self, sample: Sample, before: Array, after: Array, is_finite: bool) -> float:
        expected, actual = ranked(before, self.main, _TOP), ranked(after, self.main, _TOP)
        if not is_finite:
            actual = np.full(actual.shape, -1)
        agreement = float(np.mean(expected[:, 0] == actual[:, 0]))
        self._top1.append(agreement)
        if expected.shape[1] == _TOP and (self.main.kind == "labels" or before.shape[-1] > _TOP):
            self._top5.append(shared_fraction(expected, actual))
        if sample.label is not None and len(expected) <= len(np.atleast_1d(before)):  # one label for each item
            for kept, best in zip(self._correct, (expected, actual), strict=True):
                kept.append(float(best[0, 0] == sample.label))
        return agreement

    def _words(self, sample: Sample, outputs: Outputs) -> str | None:
        if self.main.kind in ("embedding", "values"):
            return None
        return next(map(str, describe(outputs, sample.feeds, self.main, self._interface.labels)), None)


def _mean(values: "array[float]") -> float | None:
    return math.fsum(values) / len(values) if values else None


def _before_after(before: float | None, after: float | None, samples: int) -> BeforeAfter | None:
    return None if before is None or after is None else BeforeAfter(before, after, samples)


def _histogram(of: str, values: "array[float]") -> Histogram | None:
    if not values:
        return None
    low, high = min(values), max(values)
    if math.isclose(low, high, rel_tol=1e-12):
        return Histogram(of, low, high, (len(values),))
    return Histogram(of, low, high, tuple(np.histogram(values, _BINS, (low, high))[0].tolist()))


def _shortened(text: str) -> str:
    return text if len(text) <= _SHOWN_CHARACTERS else text[: _SHOWN_CHARACTERS - 1] + "…"
