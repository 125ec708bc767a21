"""One score, judged by the order that it gives the samples."""

import math
from array import array

from workbench.samples.figures import BeforeAfter, Details, Measure, before_after
from workbench.samples.judging import Judgement
from workbench.samples.kinds.values import Values
from workbench.samples.meaning import Meaning
from workbench.samples.sample import Sample
from workbench.samples.statistics import spearman

_HALF_ROUNDING = 2.0**-9


class Score(Values):
    def __init__(self, meaning: Meaning) -> None:
        super().__init__(meaning)
        self._scores = array("d"), array("d")
        self._truth = AgainstTruth()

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


class AgainstTruth:
    def __init__(self) -> None:
        self._scores = array("d"), array("d"), array("d")

    def add(self, sample: Sample, before: float, after: float) -> None:
        if sample.score is not None:
            for kept, score in zip(self._scores, (sample.score, before, after), strict=True):
                kept.append(score)

    def correlations(self) -> BeforeAfter | None:
        truth, before, after = self._scores
        return before_after(spearman(truth, before), spearman(truth, after), len(truth))
