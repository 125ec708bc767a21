"""Measure a chat package's quality: on the machine where it runs at speed, and else in a simulation."""

import contextlib
import os
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.base.events import steps_named
from workbench.base.files import absolute, shown
from workbench.genai.config.consent import require_consent, without_file_writers
from workbench.genai.config.storage import config_file, read_config
from workbench.graph.model.finding import is_genai_folder
from workbench.graph.transforms.values import Array
from workbench.jobs.evaluation.chat_member import chat_member
from workbench.jobs.evaluation.runnable import find_runner, source_absence
from workbench.jobs.outputs import Output
from workbench.plans.chat.folder_index import holds_folders
from workbench.plans.chat.folder_runs import step_listener
from workbench.plans.chat.lengths import SHORTEST_WINDOW
from workbench.plans.chat.loading import whole_number, window_of
from workbench.plans.chat.prepare import WindowedDecoder
from workbench.plans.chat.quantizing.products import rounded_bits
from workbench.plans.chat.quantizing.quality import Judge, open_author, require_same_model, running_on_the_cpu
from workbench.plans.chat.quantizing.stage import Quantizer, guard_for
from workbench.plans.chat.quantizing.texts import Author, Prompt, Text, share_out, write_texts
from workbench.plans.chat.runtime import find_runtime
from workbench.records.report.evaluation import Evaluation
from workbench.records.report.stored_request import request_of
from workbench.records.request.evaluation import EvaluationOptions
from workbench.records.request.request import Request
from workbench.records.request.samples import SampleSettings
from workbench.records.request.unused import quantizes_chat
from workbench.samples.prompts import read_prompts
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.targets.chat_layout import ChatLayout
from workbench.targets.registry import BACKENDS, TARGETS, find_target
from workbench.worker.messages.genai import RecordedPrompt, ReplayTrials
from workbench.worker.messages.providers import RunsOn
from workbench.worker.process import TaskFailed, WorkerDied

_USUAL_PROMPTS = 32


class _Simulation(NamedTuple):
    windowed: WindowedDecoder
    has_same_weights: bool = True


def evaluate_package(context: Context, output: Output, data: SampleSettings, options: EvaluationOptions) -> Evaluation:
    """Without samples, it takes the built-in prompts that calibration never sees."""
    context.tracker.expect(steps_named("Prepare", "Write text", "Compare"))
    context.progress("open")
    context.reuse.turn_on()  # a quantized graph is made again from the job's calibration
    started, report = time.monotonic(), output.report
    variant, runs_on = _what_runs(context, output)
    request, calibrating = _repeatable(request_of(report), options)
    layout = next(each.chat_layout for each in BACKENDS.values() if each.chat_layout)
    reference = options.reference or request_of(report).package.reference
    if not (reference and runs_on) and source_absence(output):
        advice = "Name it with --reference." if runs_on else "Put it back, or evaluate the package on the device."
        raise WorkbenchError(str(source_absence(output)), advice)
    original = open_author(context, reference or request.source, request.package, layout)
    require_same_model(original.config, read_config(config_file(output.folder / variant)))
    users = _users_prompts(context, data, request_of(report).data, calibrating)
    prompts = users or share_out([])[1]
    with running_on_the_cpu():
        simulation = None if runs_on else _simulation(context, output, request, layout, original)
        most = options.limit or _USUAL_PROMPTS
        context.step("Write text", "verify")
        texts = write_texts(context, original, prompts[:most], request.package.memory_budget, "verify")
        context.step("Compare", "verify")
        judge = Judge(context, original, texts, guard_for(request, original), "verify")
        if simulation:
            figures = judge.of_decoder(simulation.windowed, "the simulation")
        else:
            figures = judge.of_logits(_replayed(context, output.folder / variant, texts))
    return Evaluation(
        **msgspec.structs.asdict(figures),
        ran_on=runs_on or "cpu",
        path=shown(absolute(data.samples)) if users and data.samples else "",
        available=len(prompts),
        simulated=0 if runs_on else figures.samples,
        seconds=round(time.monotonic() - started, 1),
        reference=shown(original.folder),
        variant=variant,
        shares_worst=options.report_samples or not users,
        notes=(*_caveats(original, simulation), *context.notes),
    )


def _what_runs(context: Context, output: Output) -> tuple[str, RunsOn | None]:
    """The folder to measure, in a package for any PC, and where it runs; None if it must be simulated.

    The emulator takes minutes for a few tokens, so it does not count.
    """
    first = output.report.members[0].target if holds_folders(output.folder) else ""
    try:
        if first:
            member = chat_member(context.branch(context.cancel), output)
            name, runner = member.name, member.runner
        else:
            name, runner = "", find_runner(context, output)[0]
    except WorkbenchError:
        return first, None
    is_unquantized_member = first and _is_quantized(output) and not quantizes_chat(TARGETS[name])
    if runner.kind == "emulator" or is_unquantized_member:
        return first, None
    return name, runner.kind


def _is_quantized(output: Output) -> bool:
    return bool(output.report.quantization and output.report.quantization.scheme != "float")


def _repeatable(request: Request, options: EvaluationOptions) -> tuple[Request, list[Prompt]]:
    """The job without the files that are gone since, and the prompts that calibrate it."""
    if not any(map(quantizes_chat, find_target(request.target).chips)):
        request = request.replace(window=SHORTEST_WINDOW)  # its own had no effect, and need not fit the context
    reference = request.package.reference
    if reference and not is_genai_folder(absolute(reference)):
        request = request.replace(reference=options.reference)
    if request.quantization.quantize and request.data.samples:
        with contextlib.suppress(WorkbenchError):
            return request, share_out(read_prompts(absolute(request.data.samples), request.data.reading())[0])[0]
    return request.replace(samples=None), []


def _users_prompts(
    context: Context, data: SampleSettings, of_job: SampleSettings, calibrating: Collection[Prompt]
) -> list[Prompt]:
    if not data.samples:
        return []
    if data.samples == of_job.samples and not os.path.exists(absolute(data.samples)):
        context.note("The job's file of prompts is gone, so the built-in ones were used.")
        return []
    with context.privately():
        found, notes = read_prompts(absolute(data.samples), data.reading())
        context.note(*notes)
    unseen = [each for each in map(Prompt, found) if each not in calibrating]
    if not unseen:
        context.note("All your prompts calibrated the package, so the built-in ones were used.")
    return unseen


def _simulation(
    context: Context, output: Output, request: Request, layout: ChatLayout, original: Author
) -> _Simulation:
    """The graph that was compiled. A package holds only binaries, so a quantized one is made again."""
    if output.report.changed_sources:
        raise WorkbenchError(
            "The source has changed since the package was made, so the package cannot be simulated.",
            "Compile it again, or evaluate it on the device.",
        )
    quantization = output.report.quantization
    if quantization and _is_quantized(output):
        source = open_author(context, request.source, request.package, layout, quantizing=True)
        quantizer = Quantizer(context, request, source, layout)
        windowed = quantizer.variant(quantization.scheme).windowed
        return _Simulation(windowed, quantizer.texts_digest == quantization.texts_digest)
    if original.folder == absolute(request.source):
        raise WorkbenchError(
            "The package has its source's weights and does not run at speed here, so there is nothing to compare.",
            "Name the float export with --reference, to measure what the source's own rounding costs.",
        )
    return _Simulation(open_author(context, request.source, request.package, layout).windowed)


def _replayed(context: Context, folder: Path, texts: Sequence[Text]) -> Iterator[Array]:
    config, logits = read_config(config_file(folder)), context.new_folder() / "logits.npz"
    require_consent(config)
    window, length, trials = window_of(config), whole_number(config, "context_length"), {}
    for number, text in enumerate(texts, 1):
        padded = -(-text.start // window) * window
        reply = text.tokens[text.start :][: max(length - padded, 1)]
        trials[f"prompt {number}"] = RecordedPrompt(
            text.tokens[: text.start], min(padded + len(reply), length), reply[:-1]
        )
    runtime = find_runtime(folder, config, context.cancel)
    try:
        with context.worker(runtime.python, fresh=True) as worker:
            task = ReplayTrials(folder, without_file_writers(config).text, trials, logits, runtime.plugin)
            worker.call(task, step_listener(context, "the result"))
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(
            f"The package does not generate: {runtime_words(error.message)}", "Check it with: workbench ask"
        ) from error
    with np.load(logits) as stored:
        yield from (stored[name] for name in trials)


def _caveats(original: Author, simulation: _Simulation | None) -> Iterator[str]:
    if simulation and simulation.has_same_weights:
        yield "The package does not run at speed here, so the CPU computed its graph, with the same weights."
    elif simulation:
        yield (
            "The package does not run at speed here, and its calibration texts could not be written again. "
            "So the CPU computed a graph that was calibrated anew, whose weights and figures may differ a little."
        )
    if bits := rounded_bits(original.windowed.decoder.model):
        yield (
            f"The original's weights have {bits} bits, so these figures leave out what that lost. "
            "Name the float export with --reference."
        )
