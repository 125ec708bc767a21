"""Go on without the samples that a model cannot answer."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TypeVar

import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.samples.case import without_padding
from workbench.samples.meaning import Meaning
from workbench.samples.sample import Array, Sample, Unreadable
from workbench.samples.tally import skip_notes
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.worker.process import TaskFailed

T = TypeVar("T")


class BadSample(Exception):
    """Its text is the reason, which may quote one of the sample's values."""


class Skipping:
    """On leaving the block, notes name and count those that were skipped. They stay out of what is passed on."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self.skipped: list[Unreadable] = []

    def __enter__(self) -> "Skipping":
        return self

    def __exit__(self, *_: object) -> None:
        with self._context.privately():
            self._context.note(*skip_notes(self.skipped))

    def answered(self, samples: Iterable[Sample], run: Callable[[Sample], T]) -> Iterator[tuple[Sample, T]]:
        """`run` may raise BadSample or TaskFailed. Raises WorkbenchError if that leaves no sample."""
        earlier, any_answered = len(self.skipped), False
        for sample in samples:
            try:
                _require_numbers(sample)
                answer = run(sample)
            except BadSample as error:
                self.skipped.append(Unreadable(sample.name, str(error)))
            except TaskFailed as error:
                words = runtime_words(error.message).rstrip(".")
                self.skipped.append(Unreadable(sample.name, f"the original does not run on it: {words}"))
            else:
                any_answered = True
                yield sample, answer
        if self.skipped[earlier:] and not any_answered:
            first = self.skipped[earlier]
            del self.skipped[earlier:]
            with self._context.privately():
                raise WorkbenchError(
                    f"No sample can be used. {first.name}: {first.reason}.", "Check them against the model."
                )


def require_answer(outputs: Mapping[str, Array], feeds: Mapping[str, Array]) -> None:
    """Raises BadSample. Infinity is an answer, as in masked logits."""
    for name, output in outputs.items():
        if output.dtype.kind == "f" and np.isnan(without_padding(output, Meaning(), feeds)).any():
            raise BadSample(f"the original's output {name} holds NaN")


def _require_numbers(sample: Sample) -> None:
    for name, array in sample.feeds.items():
        if array.dtype.kind == "f" and np.isnan(array).any():
            raise BadSample(f"the input {name} holds NaN")
