"""An embedding, judged by its cosine and by the neighbours that it keeps."""

from workbench.samples.answers import pooled
from workbench.samples.figures import Details
from workbench.samples.judging import Judgement
from workbench.samples.kinds.score import AgainstTruth
from workbench.samples.kinds.values import Values
from workbench.samples.meaning import Meaning
from workbench.samples.sample import Array, Sample
from workbench.samples.statistics import Neighbours, cosine


class Embedding(Values):
    def __init__(self, meaning: Meaning) -> None:
        super().__init__(meaning)
        self._neighbours = Neighbours()
        self._truth = AgainstTruth()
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
