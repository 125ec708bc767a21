"""How each kind of output is measured over many samples. A new kind is a subclass of `Values`, listed in `KINDS`."""

import math
from array import array
from dataclasses import dataclass

import numpy as np

from workbench.samples.answers import pooled, ranked
from workbench.samples.figures import BeforeAfter, Measure
from workbench.samples.judging import Judgement
from workbench.samples.meaning import Meaning
from workbench.samples.options import OutputKind
from workbench.samples.sample import Array, Sample
from workbench.samples.statistics import Neighbours, cosine, shared_fraction, spearman

_TOP = 5
_HALF_ROUNDING = 2.0**-9


@dataclass(frozen=True)
class Details:
    """The figures that only some kinds have."""

    top5_overlap: float | None = None
    neighbour_overlap: float | None = None
    accuracy: BeforeAfter | None = None
    spearman: BeforeAfter | None = None


class Values:
    """Follows one output or part. It keeps a few numbers for each sample, and none of its arrays."""

    def __init__(self, meaning: Meaning) -> None:
        self.meaning = meaning
        self._cosines, self._equal = array("d"), array("d")
        self._squared_error = self._squared_size = 0.0

    def add(self, sample: Sample, judged: Judgement) -> float:
        """Returns the share of labels that stayed, which is 1 where there are none."""
        similarity = self.cosine_of(judged)
        if similarity is not None:
            self._cosines.append(similarity)
        if judged.are_amounts:
            self._squared_error += judged.squared_error
            self._squared_size += judged.squared_size
        else:
            self._equal.append(1 - judged.error)
        return self._add_answer(sample, judged) if judged.expected.size else 1.0

    def cosine_of(self, judged: Judgement) -> float | None:
        return judged.cosine if judged.are_amounts and judged.expected.size else None

    @property
    def mean_cosine(self) -> float | None:
        return mean(self._cosines)

    @property
    def error(self) -> float:
        """Over all samples together, since one whose output is near 0 has no scale of its own."""
        return self._squared_error / self._squared_size if self._squared_size else 0.0

    def agreement(self) -> tuple[Measure, float]:
        """The one figure that suits the kind."""
        equal, similarity = mean(self._equal), self.mean_cosine
        if equal is not None:
            return "equality", equal
        return ("size", 1 - self.error) if similarity is None else ("cosine", similarity)

    def details(self) -> Details:
        return Details()

    def _add_answer(self, sample: Sample, judged: Judgement) -> float:
        return 1.0


class Classes(Values):
    """A score for each class, or the indices of the best."""

    def __init__(self, meaning: Meaning) -> None:
        super().__init__(meaning)
        self._top1, self._top5 = array("d"), array("d")
        self._correct = array("d"), array("d")

    def agreement(self) -> tuple[Measure, float]:
        top1 = mean(self._top1)
        return super().agreement() if top1 is None else ("labels", top1)

    def details(self) -> Details:
        before, after = map(mean, self._correct)
        return Details(top5_overlap=mean(self._top5), accuracy=_before_after(before, after, len(self._correct[0])))

    def _add_answer(self, sample: Sample, judged: Judgement) -> float:
        expected, actual = ranked(judged.expected, self.meaning, _TOP), ranked(judged.actual, self.meaning, _TOP)
        if not judged.is_finite:
            actual = np.full(actual.shape, -1)
        if sample.label is not None and len(expected) <= len(np.atleast_1d(judged.expected)):  # one for each item
            for kept, best in zip(self._correct, (expected, actual), strict=True):
                kept.append(float(best[0, 0] == sample.label))
        if judged.is_faint:  # neither side names a class
            actual = expected
        self._top1.append(float(np.mean(expected[:, 0] == actual[:, 0])))
        if expected.shape[1] == _TOP and (self.meaning.kind == "labels" or judged.expected.shape[-1] > _TOP):
            self._top5.append(shared_fraction(expected, actual))
        return self._top1[-1]


class Score(Values):
    def __init__(self, meaning: Meaning) -> None:
        super().__init__(meaning)
        self._scores = array("d"), array("d")
        self._truth = _AgainstTruth()

    def cosine_of(self, judged: Judgement) -> float | None:
        return None  # a batch repeats the one score

    def agreement(self) -> tuple[Measure, float]:
        ranks = spearman(*self._scores)
        return super().agreement() if ranks is None else ("ranks", ranks)

    def details(self) -> Details:
        return Details(spearman=self._truth.correlations())

    def _add_answer(self, sample: Sample, judged: Judgement) -> float:
        before, after = float(judged.expected.ravel()[0]), float(judged.actual.ravel()[0])
        self._truth.add(sample, before, after)
        is_rounding = judged.is_faint or math.isclose(before, after, rel_tol=_HALF_ROUNDING)
        self._scores[0].append(before)
        self._scores[1].append(before if is_rounding else after)  # rounding would shuffle the ranks of near ties
        return 1.0


class Embedding(Values):
    def __init__(self, meaning: Meaning) -> None:
        super().__init__(meaning)
        self._neighbours = Neighbours()
        self._truth = _AgainstTruth()
        self._previous: tuple[str, Array, Array] | None = None

    def details(self) -> Details:
        return Details(neighbour_overlap=self._neighbours.overlap(), spearman=self._truth.correlations())

    def _add_answer(self, sample: Sample, judged: Judgement) -> float:
        before, after = pooled(judged.expected), pooled(judged.actual)
        self._neighbours.add(before, after)
        if sample.ends_pair and self._previous and self._previous[0] == sample.name:
            self._truth.add(sample, cosine(self._previous[1], before), cosine(self._previous[2], after))
        self._previous = sample.name, before, after
        return 1.0


KINDS: dict[OutputKind, type[Values]] = {
    "classes": Classes,
    "labels": Classes,
    "embedding": Embedding,
    "score": Score,
    "values": Values,
}


class _AgainstTruth:
    def __init__(self) -> None:
        self._scores = array("d"), array("d"), array("d")

    def add(self, sample: Sample, before: float, after: float) -> None:
        if sample.score is not None:
            for kept, score in zip(self._scores, (sample.score, before, after), strict=True):
                kept.append(score)

    def correlations(self) -> BeforeAfter | None:
        truth, before, after = self._scores
        return _before_after(spearman(truth, before), spearman(truth, after), len(truth))


def mean(values: "array[float]") -> float | None:
    return math.fsum(values) / len(values) if values else None


def _before_after(before: float | None, after: float | None, samples: int) -> BeforeAfter | None:
    return None if before is None or after is None else BeforeAfter(before, after, samples)
