"""Compare an output with its original on many samples."""

import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec

from workbench.base.errors import Cancelled, UsageError, WorkbenchError
from workbench.base.events import steps_named
from workbench.base.files import StrPath, absolute, shown
from workbench.graph.model.summary import is_quantized
from workbench.jobs.evaluation.chat import evaluate_package
from workbench.jobs.evaluation.pair import Baseline, baseline_of, open_result, result_labels
from workbench.jobs.evaluation.runnable import runnable, source_request
from workbench.jobs.evaluation.settings import options_from, sample_settings
from workbench.jobs.evaluation.simulated import open_simulated, why_not_simulated
from workbench.jobs.evaluation.transcribing import Transcribers, transcribes
from workbench.jobs.outputs import Output, add_to_report, open_output
from workbench.records.report.evaluation import Evaluation
from workbench.records.report.figures import guard_of
from workbench.records.report.stored_request import is_chat, request_of
from workbench.records.request.evaluation import EMULATOR_SECONDS, EvaluationOptions
from workbench.records.request.samples import SampleSettings
from workbench.samples.case import Case
from workbench.samples.comparison import Comparison
from workbench.samples.kinds.speech import TRANSCRIBER
from workbench.samples.sample import Feeds, Sample
from workbench.stages.context import Context
from workbench.stages.verify.original import open_original, padding_cause
from workbench.worker.messages.providers import RunsOn


def evaluate_output(context: Context, path: StrPath, values: Mapping[str, Any]) -> Evaluation:
    """`values` are options by name. The output's own job gives the defaults for reading the samples."""
    output = open_output(path)
    own = {key: each for key, each in values.items() if key in EvaluationOptions.__struct_fields__}
    data = sample_settings(request_of(output.report).data, {key: values[key] for key in values.keys() - own.keys()})
    return evaluate(context, output, data, options_from(own, EvaluationOptions))


def evaluate(context: Context, output: Output, data: SampleSettings, options: EvaluationOptions) -> Evaluation:
    """The figures also go into the output's report. Once a sample has run, cancelling gives the figures so far."""
    if is_chat(output.report):
        return _stored(context, output, evaluate_package(context, output, data, options), [])
    if not data.samples:
        raise UsageError("No samples are given.", "Add --samples PATH.")
    context.tracker.expect(steps_named("Prepare", "Compare"))
    context.progress("open")
    if transcribes(output):
        return _evaluate_speech(context, output, data, options)
    result = runnable(context, output)
    request = source_request(output, options.reference)
    baseline = baseline_of(context, request)
    beside_source = absolute(output.report.source).parent if options.reference else baseline.folder
    every = context.compute(lambda: data.open(baseline.original.edited, beside_source, output.folder, baseline.folder))
    assert every is not None
    samples = every.first(options.limit or len(every))
    context.compute(samples.survey)
    seconds = _seconds(options, result.runner.kind)
    comparison = Comparison(samples.interface, result_labels(context, output, samples.interface), draws=True)
    notes, guard = list(_caveats(output, baseline, options)), guard_of(output.report)
    started = time.monotonic()
    emulated: int | None = None

    def announced() -> Iterator[Sample]:
        for number, sample in enumerate(samples, 1):
            detail, within = f"sample {number:,} of {samples.runs:,}", math.inf
            if emulated is not None:
                detail += ", simulated"
            elif result.runner.kind == "emulator":
                detail += " in the emulator"
            if emulated is None:
                within = started + seconds - time.monotonic()
            context.progress("verify", detail, count=(number - 1, samples.runs), within=within)
            yield sample

    try:
        context.step("Compare", "verify")
        context.progress("verify", "loading")
        with open_original(context, baseline.original) as answers:
            cases = answers.cases(announced())
            with open_result(context, baseline, result) as run:
                is_cut = _compare_in_time(comparison, cases, run, started + seconds) and comparison.count < samples.runs
            why_not = why_not_simulated(output)
            if is_cut and result.runner.kind == "emulator" and not why_not:
                emulated = comparison.count
                context.progress("verify", "loading the simulation")
                with open_simulated(context, baseline, output, result.runner.choice) as simulate:
                    _compare_in_time(comparison, cases, simulate, math.inf)
            elif is_cut:
                notes.append(_out_of_time(seconds))
                if result.runner.kind == "emulator":
                    notes.append(f"The rest cannot be simulated, since {why_not}.")
        if comparison.figures(guard).weakest().falls_short:
            notes += filter(None, [padding_cause(context, baseline.original, answers.most_padded)])
    except Cancelled:
        if not comparison.count:
            raise
        notes.append("It was stopped early.")
    found = Evaluation(
        **msgspec.structs.asdict(comparison.figures(guard)),
        ran_on=result.runner.kind,
        path=shown(samples.path),
        available=every.runs,
        simulated=0 if emulated is None else comparison.count - emulated,
        seconds=round(time.monotonic() - started, 1),
        reference=request.source,
        variant=result.variant,
        shares_worst=options.report_samples,
        notes=(*notes, *context.notes, *samples.notes()),
    )
    return _stored(context, output, found, samples.notes())


def _evaluate_speech(context: Context, output: Output, data: SampleSettings, options: EvaluationOptions) -> Evaluation:
    """Of a pipeline. Nothing simulates it, so the time limit ends it."""
    transcribers, comparison = Transcribers(context, output, options.reference), Comparison(TRANSCRIBER, draws=True)
    every = transcribers.recordings(data.samples or "", data)
    samples, notes, started = every.first(options.limit or len(every)), [], time.monotonic()
    seconds = math.inf
    try:
        context.step("Compare", "verify")
        for number, sample in enumerate(samples, 1):
            detail, within = f"sample {number:,} of {samples.runs:,}", started + seconds - time.monotonic()
            context.progress("verify", detail, count=(number - 1, samples.runs), within=within)
            comparison.add(*transcribers.answers(sample))
            seconds = _seconds(options, transcribers.ran_on)
            if number < samples.runs and (time.monotonic() - started) * (number + 1) / number > seconds:
                notes.append(_out_of_time(seconds))
                break
    except Cancelled:
        if not comparison.count:
            raise
        notes.append("It was stopped early.")
    found = Evaluation(
        **msgspec.structs.asdict(comparison.figures(guard_of(output.report))),
        ran_on=transcribers.ran_on,
        path=shown(samples.path),
        available=every.runs,
        seconds=round(time.monotonic() - started, 1),
        reference=transcribers.source,
        shares_worst=options.report_samples,
        notes=(*notes, *context.notes, *samples.reading_notes()),
    )
    return _stored(context, output, found, samples.reading_notes())


def _seconds(options: EvaluationOptions, ran_on: RunsOn) -> float:
    is_slow = ran_on == "emulator" and not options.limit
    return options.time_limit or (EMULATOR_SECONDS if is_slow else math.inf)


def _out_of_time(seconds: float) -> str:
    return f"No more fitted the time limit of {seconds:g} s. Raise it with --time-limit."


def _stored(context: Context, output: Output, found: Evaluation, private_notes: list[str]) -> Evaluation:
    try:
        private = dict.fromkeys([*output.report.private, *context.private, *private_notes])
        add_to_report(output, evaluation=found, private=list(private))
    except WorkbenchError as error:
        return msgspec.structs.replace(found, notes=(*found.notes, f"The figures were not stored. {error.message}"))
    return found


def _compare_in_time(
    comparison: Comparison, cases: Iterator[tuple[Sample, Case]], run: Callable[[Feeds], Feeds], deadline: float
) -> bool:
    """Whether it stopped since one more sample would pass the deadline."""
    began = time.monotonic()
    for sample, case in cases:
        comparison.add(sample, case.expected, run(sample.feeds))
        now = time.monotonic()
        if 2 * now - began > deadline:
            return True
        began = now
    return False


def _caveats(output: Output, baseline: Baseline, options: EvaluationOptions) -> Iterator[str]:
    if is_quantized(baseline.original.model):
        yield (
            "The original is quantized too, so these figures leave out what quantization lost. "
            "Name the float model with --reference."
        )
    if output.report.changed_sources and not options.reference:
        yield "The source has changed since it was compiled, so it may be the cause of a difference."
