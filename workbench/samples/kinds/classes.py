"""Classes, judged by the labels that stay."""

from array import array

import numpy as np

from workbench.samples.answers import ranked
from workbench.samples.figures import Details, Measure, before_after
from workbench.samples.judging import Judgement
from workbench.samples.kinds.values import Values
from workbench.samples.meaning import Meaning
from workbench.samples.sample import Sample
from workbench.samples.statistics import mean, shared_fraction

_TOP = 5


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
        return Details(top5_overlap=mean(self._top5), accuracy=before_after(before, after, len(self._correct[0])))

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
