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
from workbench.graph.steps.sentence_advice import skipped_prompt
from workbench.jobs.evaluation.pair import (
    Baseline,
    baseline_of,
    matching_outputs,
    open_result,
    result_labels,
    run_alone,
)
from workbench.jobs.evaluation.runnable import Runnable, runnable, source_request
from workbench.jobs.outputs import Output, find_outputs, open_output, require_not_exported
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
from workbench.stages.quantize.tolerance import loosest
from workbench.stages.verify.compare import judge
from workbench.stages.verify.original import open_original, padding_cause, tensor_outputs
from workbench.worker.messages.providers import RunsOn


class Trial(Struct, frozen=True):
    """What concerns the result is empty or None if only a model was tried, and `original` if only a result was."""

    original: list[AnswerLine]
    result: list[AnswerLine]
    cosine: float | None
    ran_on: RunsOn | None
    notes: list[str]
    weakest: str = ""
    """The output or part that differs most, where there are several. `cosine` is the lowest of all."""
    variant: str = ""
    """Of a package for any PC: the one that ran."""


def try_sample(
    context: Context,
    subject: Output | Request,
    texts: Sequence[str],
    file: Path | None,
    preprocessor: Path | None = None,
    prompt_name: str | None = None,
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
    if prompt_name:
        data = msgspec.structs.replace(data, prompt_name=prompt_name)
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
    context: Context,
    path: StrPath,
    texts: Sequence[str],
    file: StrPath | None,
    preprocessor: StrPath | None = None,
    prompt_name: str | None = None,
) -> Trial:
    """`path` is an output, a recipe or a model."""
    place = absolute(path)
    subject: Output | Request = Request(source=shown(place))
    folder = place if place.is_dir() else place.parent
    require_not_exported(place)
    if folder in find_outputs(place):
        subject = open_output(place)
    elif is_recipe(place):
        subject = read_recipe(place)
    return try_sample(
        context,
        subject,
        texts,
        absolute(file) if file else None,
        absolute(preprocessor) if preprocessor else None,
        prompt_name,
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
            encoder = TextEncoder(interface)
            sample = encoder.encode("text", tuple(self.texts))
            context.note(*encoder.notes())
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
    context.progress("verify", "running")
    with open_original(context, baseline.original) as answers:
        case = answers.case(sample)
    expected = {name: case.expected[name] for name in baseline.outputs}
    original = describe(expected, sample.feeds, main_output(interface, expected), interface.labels)
    return Trial(original, [], None, None, list(context.notes))


def _try_both(context: Context, baseline: Baseline, output: Output, result: Runnable, given: _Input) -> Trial:
    interface = _source_interface(context, baseline, given)
    comparison = Comparison(interface, result_labels(context, output, interface))
    sample = given.sample(context, interface)
    context.progress("verify", "loading")
    with open_result(context, baseline, result) as run, open_original(context, baseline.original) as answers:
        context.progress("verify", "running")
        case, actual = answers.case(sample), run(sample.feeds)
    outcome = comparison.add(sample, case.expected, actual)
    if outcome.changed and outcome.output not in ("", comparison.main.name):
        context.note(f"In {outcome.output}, the result gives {outcome.actual} in place of {outcome.expected}.")
    limits = msgspec.structs.replace(request_of(output.report).verification, verify="auto")
    if output.report.quantization and output.report.quantization.scheme != "float":
        limits = loosest(limits)
    wrong = [check for check in judge(comparison.meanings, case, actual, limits) if check.problem]
    context.note(*(f"The output {check.name} {check.problem}." for check in wrong))
    if wrong or outcome.changed:
        context.note(*filter(None, [padding_cause(context, baseline.original, case)]))
    original, answer = comparison.answers(case, actual)
    return Trial(
        original, answer, outcome.cosine, result.runner.kind, list(context.notes), outcome.output, result.variant
    )


def _try_result(context: Context, output: Output, result: Runnable, given: _Input, why: str) -> Trial:
    """The output's own copies of the tokenizer and the configs stand in for the source's."""
    context.note(f"The result is shown alone. {why}")
    model = load_model(result.model)
    # A saved model does not record the steps that it was given.
    steps = (read_step(step) for step in request_of(output.report).edits.in_effect().steps if not step.is_file)
    order = next((step.order for step in steps if isinstance(step, Image)), None)
    interface = replace(ModelInterface.of(model, output.folder), pixel_order=order).with_options(given.data.reading())
    skipped = skipped_prompt(request_of(output.report).edits.in_effect().steps, output.folder)
    interface = replace(interface, skipped_prompt=skipped)
    sample = given.sample(context, interface)
    context.progress("verify", "running")
    actual = run_alone(context, result, sample.feeds, [value.name or "" for value in tensor_outputs(model)])
    labels = Labels.of_output(output.folder) or interface.labels
    answer = describe(actual, sample.feeds, main_output(interface, actual), labels)
    return Trial([], answer, None, result.runner.kind, list(context.notes), variant=result.variant)
