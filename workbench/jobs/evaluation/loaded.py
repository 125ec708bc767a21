"""The original, the result or both, loaded for as many tries as follow."""

import contextlib
import functools
from collections.abc import Callable
from dataclasses import dataclass, replace

from workbench.base.errors import WorkbenchError
from workbench.base.input_log import log_input
from workbench.graph.model.loading import load_model
from workbench.graph.steps.catalogue import read_step
from workbench.graph.steps.kinds.image import Image
from workbench.graph.steps.sentence_advice import skipped_prompt
from workbench.jobs.evaluation.pair import (
    Baseline,
    baseline_of,
    explained,
    matching_outputs,
    open_result,
    result_labels,
)
from workbench.jobs.evaluation.runnable import Runnable, runnable, source_request
from workbench.jobs.outputs import Output
from workbench.records.report.stored_request import request_of
from workbench.records.request.request import Request
from workbench.records.request.samples import SampleSettings
from workbench.samples.case import Case
from workbench.samples.interface import ModelInterface
from workbench.samples.labels import Labels
from workbench.samples.sample import Feeds, Sample
from workbench.stages.context import Context
from workbench.stages.session import Session, open_session
from workbench.stages.verify.original import open_original, tensor_outputs


@dataclass(frozen=True)
class Loaded:
    """A side that cannot run is None. Each loads with its first sample, so that a bad input is refused at once."""

    interface: ModelInterface
    baseline: Baseline | None = None
    expect: Callable[[Sample], Case] | None = None
    result: Runnable | None = None
    run: Callable[[Feeds], Feeds] | None = None
    result_labels: Labels | None = None


def load(context: Context, stack: contextlib.ExitStack, subject: Output | Request, data: SampleSettings) -> Loaded:
    """The models stay loaded until `stack` is closed. A note says why a side is left out."""
    if isinstance(subject, Request):
        return _original(context, stack, baseline_of(context, subject, is_alone=True), data)
    try:
        baseline = baseline_of(context, source_request(subject, None))
    except WorkbenchError as error:
        return _result_alone(context, stack, subject, runnable(context, subject), data, error.message)
    try:
        result = runnable(context, subject)
    except WorkbenchError as error:
        context.note(error.message)
        return _original(context, stack, baseline, data)
    log_input(result.model)
    try:
        matching_outputs(baseline, load_model(result.model))
    except WorkbenchError as error:
        return _result_alone(context, stack, subject, result, data, error.message)
    if subject.report.changed_sources:
        context.note("The source has changed since it was compiled, so it may be the cause of a difference.")
    loaded = _original(context, stack, baseline, data)
    opened = functools.cache(lambda: stack.enter_context(open_result(context, baseline, result)))
    labels = result_labels(context, subject, loaded.interface)
    return replace(loaded, result=result, run=lambda feeds: opened()(feeds), result_labels=labels)


def _original(context: Context, stack: contextlib.ExitStack, baseline: Baseline, data: SampleSettings) -> Loaded:
    interface = ModelInterface.of(baseline.original.edited, baseline.folder).with_options(data.reading())
    context.note(*interface.label_notes())
    return Loaded(interface, baseline, stack.enter_context(open_original(context, baseline.original)).case)


def _result_alone(
    context: Context, stack: contextlib.ExitStack, output: Output, result: Runnable, data: SampleSettings, why: str
) -> Loaded:
    """The output's own copies of the tokenizer and the configs stand in for the source's."""
    context.note(f"The result is shown alone. {why}")
    model = load_model(result.model)
    # A saved model does not record the steps that it was given.
    steps = (read_step(step) for step in request_of(output.report).edits.in_effect().steps if not step.is_file)
    order = next((step.order for step in steps if isinstance(step, Image)), None)
    interface = replace(ModelInterface.of(model, output.folder), pixel_order=order).with_options(data.reading())
    skipped = skipped_prompt(request_of(output.report).edits.in_effect().steps, output.folder)
    interface = replace(interface, skipped_prompt=skipped)
    outputs = [value.name or "" for value in tensor_outputs(model)]

    @functools.cache
    def session() -> Session:
        return stack.enter_context(open_session(context, result.runner, result.model))

    def run(feeds: Feeds) -> Feeds:
        with explained("The result does not run"):
            return session().run(feeds, outputs)

    labels = Labels.of_output(output.folder) or interface.labels
    return Loaded(interface, result=result, run=run, result_labels=labels)
