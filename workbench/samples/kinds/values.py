"""Plain values, and the base of every kind that is measured on one tensor as it is."""

from array import array

from workbench.samples.figures import Details, Measure
from workbench.samples.judging import Judgement
from workbench.samples.meaning import Meaning
from workbench.samples.sample import Sample
from workbench.samples.statistics import mean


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
