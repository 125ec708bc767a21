"""Judge a quantized model against the float one, on samples that did not calibrate it."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace

import msgspec
import numpy as np
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.base.wording import share_text
from workbench.samples.case import scores_key
from workbench.samples.comparison import Comparison
from workbench.samples.figures import Figures
from workbench.samples.sample import Feeds, Sample
from workbench.samples.sample_set import SampleSet
from workbench.samples.wording import nothing_found
from workbench.stages.context import Context
from workbench.stages.parted_session import open_parted
from workbench.stages.session import save_arrays
from workbench.stages.verify.original import Original, open_original, padding_cause

Judge = Callable[[ir.Model, str], Figures]
"""It gets a candidate and its title."""


class Guard:
    """The samples and the float model's answers are kept on disk, and read one at a time."""

    def __init__(
        self,
        context: Context,
        original: Original,
        held_out: SampleSet,
        seen: Collection[bytes],
        least: float | None,
        judge: Judge | None = None,
    ) -> None:
        """`seen` are the digests of the samples that calibrated. Raises WorkbenchError."""
        self._context, self._interface, self._least = context, held_out.interface, least
        self._judge = judge
        self.outputs = list(original.meanings)
        self._stored = []
        comparison, scores = Comparison(self._interface), set(map(scores_key, self.outputs))
        with open_original(context, original) as answers:
            for sample, case in answers.cases(self._distinct(held_out, set(seen))):
                expected = {name: array for name, array in case.expected.items() if name not in scores}
                bare = replace(sample, feeds={}, score=None)  # a pair may have lost its other half
                feeds, answer = (save_arrays(context.new_folder(), each) for each in (sample.feeds, expected))
                self._stored.append((bare, feeds, answer))
                comparison.add(replace(sample, score=None), expected, {name: expected[name] for name in self.outputs})
        if cause := padding_cause(context, original, answers.most_padded):
            raise WorkbenchError(cause)
        if comparison.count and least != 0 and judge is None:
            _require_evidence(comparison.figures())
        self._of_itself = comparison

    def __len__(self) -> int:
        return len(self._stored)

    @property
    def of_float(self) -> Figures:
        return _without_samples(self._of_itself.figures(self._least))

    def cases(self) -> Iterator[tuple[Sample, Feeds]]:
        """Each sample with the float model's answer."""
        for sample, *files in self._stored:
            feeds, expected = ({name: np.load(path) for name, path in each.items()} for each in files)
            yield replace(sample, feeds=feeds), expected

    def judge(self, model: ir.Model, title: str) -> Figures:
        """Raises TaskFailed or WorkerDied."""
        if self._judge:
            return _without_samples(self._judge(model, title))
        comparison = Comparison(self._interface)
        with open_parted(self._context, model) as run:
            for number, (sample, expected) in enumerate(self.cases(), 1):
                self._context.progress(
                    "quantize", f"judging {title}, sample {number:,} of {len(self):,}", count=(number - 1, len(self))
                )
                comparison.add(sample, expected, run(sample.feeds, self.outputs))
        return _without_samples(comparison.figures(self._least))

    def _distinct(self, samples: SampleSet, known: set[bytes]) -> Iterator[Sample]:
        for number, sample in enumerate(samples, 1):
            detail = f"running the float model, sample {number:,} of {samples.runs:,}"
            self._context.progress("quantize", detail, count=(number - 1, samples.runs))
            digest = sample.digest()
            if digest not in known:
                known.add(digest)
                yield sample


def _require_evidence(of_float: Figures) -> None:
    """Before the search, since no candidate could pass."""
    if of_float.proves_nothing:
        raise WorkbenchError(
            f"The held-out samples cannot judge a quantized model: {nothing_found(of_float)}.",
            "Give samples in which the model finds something, or --guard 0 to quantize it unjudged.",
        )


def miss_of(figures: Figures) -> str:
    """Why they do not pass the guard; empty if they do."""
    if figures.not_finite:
        return "it gives NaN or infinity"
    weakest = figures.weakest()
    if not weakest.falls_short:
        return ""
    if weakest.measure == "size":
        amount = share_text(1 - weakest.agreement) if weakest.agreement else "all"
        return f"the squared error of {weakest.title} is {amount} of its size"
    if figures.proves_nothing:
        return nothing_found(figures)
    least, side = figures.agreement_text(weakest.least), "over" if figures.is_error_rate else "under"
    counts = f" ({figures.matches})" if figures.matches and weakest.measure in ("boxes", "entities") else ""
    return f"its {figures.headline_name} is {figures.agreement_text()}{counts}, {side} the guard of {least}"


def _without_samples(figures: Figures) -> Figures:
    """The report is shipped with the model, and the user's data is not ours to ship."""
    return msgspec.structs.replace(figures, worst=())
