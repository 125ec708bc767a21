"""Try one sentence, picture or recording on a model, and on its result beside it."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import msgspec
from msgspec import Struct

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.files import StrPath, absolute, shown
from workbench.graph.model.loading import load_model
from workbench.graph.steps.catalogue import read_step
from workbench.graph.steps.kinds.image import Image
from workbench.jobs.evaluation.pair import Baseline, baseline_of, matching_outputs, open_pair, run_alone, tensor_outputs
from workbench.jobs.evaluation.runnable import Runnable, runnable, source_request
from workbench.jobs.outputs import Output, find_outputs, open_output
from workbench.records.report.stored_request import request_of
from workbench.records.request.recipe import is_recipe, read_recipe
from workbench.records.request.request import Request
from workbench.records.request.samples import SampleSettings
from workbench.samples.answers import AnswerLine, describe
from workbench.samples.comparison import Comparison
from workbench.samples.interface import ModelInterface
from workbench.samples.labels import Labels
from workbench.samples.outputs import main_output
from workbench.samples.sample import Sample
from workbench.samples.sample_set import open_samples
from workbench.samples.text import TextEncoder
from workbench.stages.context import Context
from workbench.worker.messages.providers import RunsOn


class Trial(Struct, frozen=True):
    """What concerns the result is empty or None if only a model was tried, and `original` if only a result was."""

    original: list[AnswerLine]
    result: list[AnswerLine]
    cosine: float | None
    ran_on: RunsOn | None
    notes: list[str]


def try_sample(
    context: Context,
    subject: Output | Request,
    texts: Sequence[str],
    file: Path | None,
    preprocessor: Path | None = None,
) -> Trial:
    """`texts` are one text, or the two of a pair. An output's side that cannot run is left out, with a note."""
    if bool(texts) == bool(file) or len(texts) > 2:
        raise UsageError("Give one text, the two of a pair, or one file.")
    context.progress("open")
    data = request_of(subject.report).data if isinstance(subject, Output) else subject.data
    if preprocessor:
        data = msgspec.structs.replace(data, preprocessor=shown(preprocessor))
    elif isinstance(subject, Output) and data.preprocessor and not os.path.exists(data.preprocessor):
        data = msgspec.structs.replace(data, preprocessor=shown(subject.folder))  # it holds a copy
    given = _Input(texts, file, data)
    if isinstance(subject, Request):
        return _try_original(context, baseline_of(context, subject), given)

    try:
        baseline = baseline_of(context, source_request(subject, None))
    except WorkbenchError as error:
        return _try_result(context, subject, runnable(context, subject), given, error.message)
    try:
        result = runnable(context, subject)
    except WorkbenchError as error:
        context.note(error.message)
        return _try_original(context, baseline, given)
    try:
        matching_outputs(baseline, load_model(result.model))
    except WorkbenchError as error:
        return _try_result(context, subject, result, given, error.message)
    if subject.report.changed_sources:
        context.note("The source has changed since it was compiled, so it may be the cause of a difference.")
    return _try_both(context, baseline, subject, result, given)


def try_path(
    context: Context, path: StrPath, texts: Sequence[str], file: StrPath | None, preprocessor: StrPath | None = None
) -> Trial:
    """`path` is an output, a recipe or a model."""
    place = absolute(path)
    subject: Output | Request = Request(source=shown(place))
    folder = place if place.is_dir() else place.parent
    if folder in find_outputs(place):
        subject = open_output(place)
    elif is_recipe(place):
        subject = read_recipe(place)
    return try_sample(
        context, subject, texts, absolute(file) if file else None, absolute(preprocessor) if preprocessor else None
    )


@dataclass(frozen=True)
class _Input:
    texts: Sequence[str]
    file: Path | None
    data: SampleSettings

    def sample(self, context: Context, interface: ModelInterface) -> Sample:
        if self.file:
            samples = open_samples(shown(self.file), interface, self.data.reading())
            sample = next(iter(samples))
            context.note(*samples.reading_notes())
        else:
            sample = TextEncoder(interface).encode("text", tuple(self.texts))
        if sample.was_cut:
            context.note(f"Its length of {sample.length:,} was cut to fit the model.")
        return sample


def _source_interface(context: Context, baseline: Baseline, given: _Input) -> ModelInterface:
    interface = ModelInterface.of(baseline.original.edited, baseline.folder).with_options(given.data.reading())
    context.note(*interface.label_notes())
    return interface


def _try_original(context: Context, baseline: Baseline, given: _Input) -> Trial:
    interface = _source_interface(context, baseline, given)
    sample = given.sample(context, interface)
    context.progress("verify", "loading")
    with open_pair(context, baseline, None) as pair:
        context.progress("verify", "running")
        expected = pair.expected(sample.feeds)
    original = describe(expected, sample.feeds, main_output(interface, expected), interface.labels)
    return Trial(original, [], None, None, list(context.notes))


def _try_both(context: Context, baseline: Baseline, output: Output, result: Runnable, given: _Input) -> Trial:
    interface = _source_interface(context, baseline, given)
    labels = Labels.of_output(output.folder) or interface.labels  # --no-handoff writes none
    if labels.in_order() != interface.labels.in_order():
        context.note("The result is named by its own labels, which differ from the source's.")
    sample = given.sample(context, interface)
    context.progress("verify", "loading")
    with open_pair(context, baseline, result) as pair:
        context.progress("verify", "running")
        expected = pair.expected(sample.feeds)
        actual = pair.actual(sample.feeds)
    main = main_output(interface, expected)
    original = describe(expected, sample.feeds, main, interface.labels)
    answer = describe(actual, sample.feeds, main, labels)
    cosine = Comparison(interface).add(sample, expected, actual).cosine
    return Trial(original, answer, cosine, result.runner.kind, list(context.notes))


def _try_result(context: Context, output: Output, result: Runnable, given: _Input, why: str) -> Trial:
    """The output's own copies of the tokenizer and the configs stand in for the source's."""
    context.note(f"The result is shown alone. {why}")
    model = load_model(result.model)
    # A saved model does not record the steps that it was given.
    steps = (read_step(step) for step in request_of(output.report).edits.in_effect().steps if not step.is_file)
    order = next((step.order for step in steps if isinstance(step, Image)), None)
    interface = replace(ModelInterface.of(model, output.folder), pixel_order=order).with_options(given.data.reading())
    sample = given.sample(context, interface)
    context.progress("verify", "running")
    actual = run_alone(context, result, sample.feeds, tensor_outputs(model))
    labels = Labels.of_output(output.folder) or interface.labels
    answer = describe(actual, sample.feeds, main_output(interface, actual), labels)
    return Trial([], answer, None, result.runner.kind, list(context.notes))
