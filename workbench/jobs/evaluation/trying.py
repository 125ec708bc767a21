"""Try sentences, pictures or recordings on a model, and on its result beside it."""

import contextlib
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from msgspec.structs import replace

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.files import StrPath, absolute, shown
from workbench.base.input_log import Stamp, logging_inputs, stamp
from workbench.jobs.evaluation.loaded import Loaded, load
from workbench.jobs.evaluation.nearest import SampleIndex
from workbench.jobs.evaluation.pair import Baseline
from workbench.jobs.evaluation.settings import sample_settings
from workbench.jobs.evaluation.transcribing import Transcribers, transcribes
from workbench.jobs.evaluation.trial import Similarity, Trial
from workbench.jobs.outputs import Output, find_outputs, open_output, require_not_exported
from workbench.records.report.stored_request import request_of
from workbench.records.request.recipe import is_recipe, read_recipe
from workbench.records.request.request import Request
from workbench.records.request.samples import SampleSettings
from workbench.samples.answers import pooled
from workbench.samples.case import Case, without_padding
from workbench.samples.comparison import ORIGINAL, RESULT, Comparison, show_alone
from workbench.samples.drawing import Panel, require_picture_name
from workbench.samples.frame import photo_of
from workbench.samples.kinds.decoded import Display, Outputs, finite
from workbench.samples.kinds.speech import TRANSCRIBER
from workbench.samples.offer import Offer, offer_of
from workbench.samples.outputs import main_output
from workbench.samples.sample import Array, Sample
from workbench.samples.sample_set import open_samples
from workbench.samples.statistics import cosine
from workbench.samples.text import TextEncoder
from workbench.stages.context import Context
from workbench.stages.handoff.model import preprocessor_copy
from workbench.stages.quantize.tolerance import loosest
from workbench.stages.verify.compare import judge
from workbench.stages.verify.original import padding_cause

_ONE_OR_TWO = "Give one text or one file; or two, as a pair or for the similarity of their embeddings."


@dataclass(frozen=True)
class _Run:
    """A side that did not run is None."""

    sample: Sample
    case: Case | None
    actual: Outputs | None


class Tryout:
    """The models stay loaded from one try to the next, until one of their files changes. Any thread may call it."""

    def __init__(self, context: Context, subject: Output | Request, options: Mapping[str, Any] | None = None) -> None:
        """`options` are those of the samples, by name."""
        self._context, self._subject, self._data = context, subject, _settings(subject, options or {})
        self._lock, self._stack = threading.Lock(), contextlib.ExitStack()
        self._loaded: Loaded | None = None
        self._index: SampleIndex | None = None
        self._cause: str | None = None
        self._stamps: dict[Path, Stamp] = {}
        self._lasting_notes: list[str] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._unload()

    def offer(self) -> Offer:
        with self._using() as loaded:
            return offer_of(loaded.interface)

    def run(self, texts: Sequence[str], files: Sequence[Path]) -> Trial:
        """An output's side that cannot run is left out, with a note."""
        if bool(texts) == bool(files) or len(texts) > 2 or len(files) > 2:
            raise UsageError(_ONE_OR_TWO)
        with self._using() as loaded:
            offer = offer_of(loaded.interface)
            runs = [self._run(loaded, sample) for sample in self._samples(loaded, offer, texts, files)]
            trial = self._trial(loaded, runs[0])
            if trial.kind == "embedding":
                trial = self._with_similarities(loaded, trial, runs)
            if not trial.pictures:
                photos = [each.sample for each in runs if each.sample.placement]
                trial = replace(trial, pictures=tuple(Panel(e.name, photo_of(loaded.interface, e)) for e in photos))
            return replace(trial, notes=list(self._context.notes))

    @contextlib.contextmanager
    def _using(self) -> Iterator[Loaded]:
        context = self._context
        with self._lock, logging_inputs() as log:
            if any(stamp(path) != then for path, then in self._stamps.items()):
                self._unload()
            try:
                if self._loaded is None:
                    context.notes.clear()
                    context.progress("open")
                    self._loaded = load(context, self._stack, self._subject, self._data)
                    self._lasting_notes = list(context.notes)
                context.notes[:] = self._lasting_notes
                yield self._loaded
            finally:
                own = absolute(context.scratch.resolve()), context.scratch
                self._stamps |= {
                    path: then for path, then in log.stamps.items() if not any(map(path.is_relative_to, own))
                }

    def _unload(self) -> None:
        self._loaded, self._index, self._cause, self._stamps = None, None, None, {}
        self._stack.close()

    def _samples(self, loaded: Loaded, offer: Offer, texts: Sequence[str], files: Sequence[Path]) -> list[Sample]:
        if len(files) == 2 and not offer.compares_two:
            raise UsageError("Only an embedding model compares two files.", "Give one.")
        samples = []
        for file in files:
            found = open_samples(shown(file), loaded.interface, self._data.reading())
            samples.append(next(iter(found)))
            self._context.note(*found.reading_notes())
        if texts:
            encoder = TextEncoder(loaded.interface)
            inputs = [(text,) for text in texts] if offer.compares_two else [tuple(texts)]
            samples = [encoder.encode("text", each) for each in inputs]
            self._context.note(*encoder.notes())
        self._context.note(*(f"Its length of {e.length:,} was cut to fit the model." for e in samples if e.was_cut))
        return samples

    def _run(self, loaded: Loaded, sample: Sample) -> _Run:
        self._context.progress("verify", "running")
        try:
            case = loaded.expect(sample) if loaded.expect else None
            return _Run(sample, case, loaded.run(sample.feeds) if loaded.run else None)
        except WorkbenchError:
            self._unload()  # a worker may have died
            raise

    def _trial(self, loaded: Loaded, run: _Run) -> Trial:
        interface, sample, result = loaded.interface, run.sample, loaded.result
        if run.case and run.actual is not None:
            trial = self._compared(loaded, sample, run.case, run.actual)
        elif run.case and loaded.baseline:
            expected = {name: run.case.expected[name] for name in loaded.baseline.outputs}
            trial = _showing(show_alone(interface, sample, expected, ORIGINAL, interface.labels))
        else:
            alone = _showing(
                show_alone(interface, sample, run.actual or {}, RESULT, loaded.result_labels or interface.labels)
            )
            trial = replace(alone, original=[], result=alone.original)
        return replace(trial, ran_on=result.runner.kind, variant=result.variant) if result else trial

    def _compared(self, loaded: Loaded, sample: Sample, case: Case, actual: Outputs) -> Trial:
        assert isinstance(self._subject, Output) and loaded.baseline
        context, report = self._context, self._subject.report
        comparison = Comparison(loaded.interface, loaded.result_labels)
        outcome = comparison.add(sample, case.expected, actual)
        if outcome.changed and outcome.output and (comparison.decoded or outcome.output != comparison.main.name):
            context.note(f"In {outcome.output}, the result gives {outcome.actual} in place of {outcome.expected}.")
        limits = replace(request_of(report).verification, verify="auto")
        if report.quantization and report.quantization.scheme != "float":
            limits = loosest(limits)
        kind = comparison.decoded
        unseen = kind.replaces if kind and not kind.limits_error else ()
        meanings = {name: meaning for name, meaning in comparison.comparable.items() if name not in unseen}
        wrong = [check for check in judge(meanings, case, actual, limits) if check.problem]
        context.note(*(f"The output {check.name} {check.problem}." for check in wrong))
        if wrong or outcome.changed:
            context.note(*filter(None, [self._padding_cause(loaded.baseline, case)]))
        trial = _showing(comparison.show(sample, case.expected, actual))
        return replace(
            trial, cosine=outcome.cosine, weakest=outcome.output, agreement=outcome.agreement, finding=outcome.finding
        )

    def _padding_cause(self, baseline: Baseline, case: Case) -> str:
        """Finding it loads a third model, so one padded text stands for all."""
        if self._cause is None and case.padding:
            self._cause = padding_cause(self._context, baseline.original, case)
        return (self._cause or "") if case.padding else ""

    def _with_similarities(self, loaded: Loaded, trial: Trial, runs: Sequence[_Run]) -> Trial:
        own = _embeddings(loaded, runs[0])
        if len(runs) == 2:
            other, pairs = runs[1].sample, zip(own, _embeddings(loaded, runs[1]), strict=True)
            cosines = (None if a is None or b is None or a.size != b.size else cosine(a, b) for a, b in pairs)
            trial = replace(trial, similarity=Similarity(other.text or other.name, *cosines))
        if index := self._sample_index(loaded):
            self._context.note(*index.notes)
            trial = replace(trial, nearest=index.nearest(*own))
        return trial

    def _sample_index(self, loaded: Loaded) -> SampleIndex | None:
        """By the original if it is here, since that is quick on any machine."""

        def embed(sample: Sample) -> Array:
            run = _Run(sample, loaded.expect(sample), None) if loaded.expect else self._run(loaded, sample)
            return next(each for each in _embeddings(loaded, run) if each is not None)

        if self._index is None and self._data.samples:
            try:
                samples = open_samples(self._data.samples, loaded.interface, self._data.reading())
                self._index = SampleIndex(self._context, samples, embed)
            except WorkbenchError as error:
                self._context.note(f"The nearest samples are not shown. {error.message}")
        return self._index


def try_path(
    context: Context,
    path: StrPath,
    texts: Sequence[str],
    files: Sequence[StrPath],
    options: Mapping[str, Any],
    picture: StrPath | None = None,
) -> Trial:
    """`path` is an output, a recipe or a model. `picture` is where to save what is drawn."""
    place, paths = absolute(path), list(map(absolute, files))
    if picture:
        _require_new_picture(absolute(picture), paths)
    subject: Output | Request = Request(source=shown(place))
    folder = place if place.is_dir() else place.parent
    require_not_exported(place)
    if folder in find_outputs(place):
        subject = open_output(place)
    elif is_recipe(place):
        subject = read_recipe(place)
    if isinstance(subject, Output) and transcribes(subject):
        trial = _try_pipeline(context, subject, texts, paths)
    else:
        with Tryout(context, subject, options) as tryout:
            trial = tryout.run(texts, paths)
    if picture:
        trial.save_picture(picture)
    return trial


def _require_new_picture(picture: Path, inputs: Sequence[Path]) -> None:
    require_picture_name(picture)
    if picture.exists() and any(each.exists() and picture.samefile(each) for each in inputs):
        raise UsageError(f"Saving the picture would replace {picture.name}, which is the input.", "Give another name.")


def _try_pipeline(context: Context, output: Output, texts: Sequence[str], files: Sequence[Path]) -> Trial:
    if texts or len(files) != 1:
        raise UsageError("This model takes one recording.", "Give it with --file FILE.")
    transcribers, comparison = Transcribers(context, output), Comparison(TRANSCRIBER)
    context.progress("verify", "running")
    answers = transcribers.answers(next(iter(transcribers.recordings(shown(files[0]), _settings(output, {})))))
    outcome = comparison.add(*answers)
    return replace(
        _showing(comparison.show(*answers)),
        ran_on=transcribers.ran_on,
        notes=list(context.notes),
        agreement=outcome.agreement,
        finding=outcome.finding,
    )


def _settings(subject: Output | Request, options: Mapping[str, Any]) -> SampleSettings:
    if isinstance(subject, Request):
        return sample_settings(subject.data, options)
    data = request_of(subject.report).data
    if data.preprocessor and not os.path.exists(data.preprocessor):
        data = replace(data, preprocessor=shown(preprocessor_copy(Path(data.preprocessor), subject.folder)))
    return sample_settings(data, options)


def _showing(display: Display) -> Trial:
    original, result = [*display.lines, []][:2]
    texts, pictures = tuple(display.texts), tuple(display.pictures)
    return Trial(original, result, None, None, [], kind=display.kind, texts=texts, pictures=pictures)


def _embeddings(loaded: Loaded, run: _Run) -> list[Array | None]:
    """The original's and the result's."""
    vectors: list[Array | None] = []
    for outputs in (run.case.expected if run.case else None, run.actual):
        if outputs is None:
            vectors.append(None)
            continue
        main = main_output(loaded.interface, outputs)
        vectors.append(pooled(finite(without_padding(outputs[main.name], main, run.sample.feeds))))
    return vectors
