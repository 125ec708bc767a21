"""The samples whose embeddings are nearest to an input's."""

import time
from collections.abc import Callable

import numpy as np

from workbench.jobs.evaluation.trial import Similarity
from workbench.samples.sample import Array, Sample
from workbench.samples.sample_set import SampleSet
from workbench.samples.statistics import cosine
from workbench.stages.context import Context

_MOST_SAMPLES = 500
_SECONDS = 15
_SHOWN = 5
_SHOWN_CHARACTERS = 200


class SampleIndex:
    """One model embeds the samples, as an app's index is made ahead of time. Each model's query is set against it."""

    def __init__(self, context: Context, samples: SampleSet, embed: Callable[[Sample], Array]) -> None:
        self._vectors: dict[str, Array] = {}
        self.notes: list[str] = []
        deadline, number = time.monotonic() + _SECONDS, 0
        for number, sample in enumerate(samples.first(_MOST_SAMPLES), 1):
            count, within = (number - 1, min(samples.runs, _MOST_SAMPLES)), deadline - time.monotonic()
            context.progress("verify", f"embedding sample {number:,}", count=count, within=within)
            self._vectors[(sample.text or sample.name)[:_SHOWN_CHARACTERS]] = embed(sample)
            if number == _MOST_SAMPLES or time.monotonic() > deadline:
                break
        if number < samples.runs:
            self.notes.append(f"The nearest are among {number:,} of the {samples.runs:,} samples.")

    def nearest(self, original: Array | None, result: Array | None) -> tuple[Similarity, ...]:
        """Those that either model ranks first."""
        names = list(self._vectors)
        columns = [None if query is None else self._cosines(query) for query in (original, result)]
        best = (at for each in columns if each is not None for at in np.argsort(-each, kind="stable")[:_SHOWN].tolist())
        return tuple(
            Similarity(names[at], *(None if each is None else float(each[at]) for each in columns))
            for at in dict.fromkeys(best)
        )

    def _cosines(self, query: Array) -> Array:
        return np.array([cosine(query, each) if each.size == query.size else 0.0 for each in self._vectors.values()])
