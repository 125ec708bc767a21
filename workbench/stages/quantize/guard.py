"""Judge a quantized model against the float one, on samples that did not calibrate it."""

from collections.abc import Collection, Iterator
from dataclasses import replace

import msgspec
import numpy as np
import onnx_ir as ir

from workbench.samples.comparison import Comparison
from workbench.samples.figures import Figures
from workbench.samples.sample import Feeds, Sample
from workbench.samples.sample_set import SampleSet
from workbench.stages.context import Context
from workbench.stages.session import REFERENCE, open_session, save_arrays
from workbench.stages.verify.inputs import numpy_type
from workbench.stages.verify.original import Original

_MOST_ERROR = 0.05
"""A few samples can keep their labels by luck, while the scores behind them are far off."""


class Guard:
    """The samples and the float model's answers are kept on disk, and read one at a time."""

    def __init__(
        self, context: Context, original: Original, held_out: SampleSet, seen: Collection[bytes], least: float | None
    ) -> None:
        """`seen` are the digests of the samples that calibrated."""
        self._context, self._interface, self._least = context, held_out.interface, least
        self.outputs = [
            v.name or "" for v in original.edited.graph.outputs if v.type is None or numpy_type(v) is not None
        ]
        self._stored = []
        comparison, known = Comparison(self._interface), set(seen)
        with open_session(context, REFERENCE, original.model) as session:
            for number, sample in enumerate(held_out, 1):
                context.progress(
                    "quantize", f"running the float model, sample {number:,} of {held_out.runs:,}", counting=True
                )
                if (digest := sample.digest()) not in known:
                    known.add(digest)
                    expected = session.run({**sample.feeds, **original.past}, self.outputs)
                    bare = replace(sample, feeds={}, score=None)  # a pair may have lost its other half
                    feeds, answer = (save_arrays(context.new_folder(), each) for each in (sample.feeds, expected))
                    self._stored.append((bare, feeds, answer))
                    comparison.add(replace(sample, score=None), expected, expected)
        self.of_float = _without_samples(comparison.figures())

    def __len__(self) -> int:
        return len(self._stored)

    @property
    def least_agreement(self) -> float:
        return self.of_float.usual_least_agreement if self._least is None else self._least

    def cases(self) -> Iterator[tuple[Sample, Feeds]]:
        """Each sample with the float model's answer."""
        for sample, *files in self._stored:
            feeds, expected = ({name: np.load(path) for name, path in each.items()} for each in files)
            yield replace(sample, feeds=feeds), expected

    def judge(self, model: ir.Model, title: str) -> Figures:
        """Raises TaskFailed or WorkerDied."""
        comparison, taken = Comparison(self._interface), {value.name for value in model.graph.inputs}
        with open_session(self._context, REFERENCE, model) as session:
            for number, (sample, expected) in enumerate(self.cases(), 1):
                self._context.progress(
                    "quantize", f"judging {title}, sample {number:,} of {len(self):,}", counting=True
                )
                feeds = {name: array for name, array in sample.feeds.items() if name in taken}
                comparison.add(sample, expected, session.run(feeds, self.outputs))
        return _without_samples(comparison.figures())

    def miss(self, figures: Figures) -> str:
        """Why they do not pass; empty if they do."""
        if figures.not_finite:
            return "it gives NaN or infinity"
        if figures.agreement < self.least_agreement - 1e-9:
            least = figures.agreement_text(self.least_agreement)
            return f"its {figures.agreement_name} is {figures.agreement_text()}, under the guard of {least}"
        if self._least is None and figures.max_difference is not None and figures.error > _MOST_ERROR:
            return f"its outputs' squared error is {figures.error:.0%} of their size"
        return ""


def _without_samples(figures: Figures) -> Figures:
    """The report is shipped with the model, and the user's data is not ours to ship."""
    return msgspec.structs.replace(figures, worst=())
