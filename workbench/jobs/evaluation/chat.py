"""Measure a chat package's quality: on the machine where it runs at speed, and else in a simulation."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import msgspec
import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.genai.config.consent import require_consent, without_file_writers
from workbench.genai.config.storage import config_file, read_config
from workbench.graph.transforms.values import Array
from workbench.jobs.evaluation.runnable import find_runner, source_absence
from workbench.jobs.outputs import Output
from workbench.plans.chat.folder_index import holds_folders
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
from workbench.samples.prompts import read_prompts
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.targets.chat_layout import ChatLayout
from workbench.targets.registry import BACKENDS
from workbench.worker.messages.genai import RecordedPrompt, ReplayTrials
from workbench.worker.messages.providers import RunsOn
from workbench.worker.process import TaskFailed, WorkerDied

_USUAL_PROMPTS = 32


def evaluate_package(context: Context, output: Output, data: SampleSettings, options: EvaluationOptions) -> Evaluation:
    """Without samples, it takes the built-in prompts that calibration never sees."""
    context.progress("open")
    started, report = time.monotonic(), output.report
    request, variant = request_of(report), report.members[0].target if holds_folders(output.folder) else ""
    layout = next(each.chat_layout for each in BACKENDS.values() if each.chat_layout)
    reference = options.reference or request.package.reference
    runs_on = _runs_at_speed(context, output)
    if not (reference and runs_on) and source_absence(output):
        advice = "Name it with --reference." if runs_on else "Put it back, or evaluate the package on the device."
        raise WorkbenchError(str(source_absence(output)), advice)
    original = open_author(context, reference or request.source, request.package, layout)
    require_same_model(original.config, read_config(config_file(output.folder / variant)))
    prompts, available = _prompts(context, request, data, options.limit or _USUAL_PROMPTS)
    with running_on_the_cpu():
        simulated = None if runs_on else _simulation(context, output, request, layout, original)
        texts = write_texts(context, original, prompts, request.package.memory_budget, "verify")
        judge = Judge(context, original, texts, guard_for(request, original), "verify")
        if simulated:
            figures = judge.of_decoder(simulated, "the simulation")
        else:
            figures = judge.of_logits(_replayed(context, output.folder / variant, texts))
    return Evaluation(
        **msgspec.structs.asdict(figures),
        ran_on=runs_on or "cpu",
        path=shown(absolute(data.samples)) if data.samples else "",
        available=available,
        simulated=0 if runs_on else figures.samples,
        seconds=round(time.monotonic() - started, 1),
        reference=shown(original.folder),
        variant=variant,
        shares_worst=options.report_samples or not data.samples,
        notes=(*_caveats(original, is_simulated=not runs_on), *context.notes),
    )


def _runs_at_speed(context: Context, output: Output) -> RunsOn | None:
    """The emulator takes minutes for a few tokens, so it does not count."""
    try:
        runner, _ = find_runner(context, output)
    except WorkbenchError:
        return None
    return None if runner.kind == "emulator" else runner.kind


def _prompts(context: Context, request: Request, data: SampleSettings, most: int) -> tuple[list[Prompt], int]:
    """With the number that there are. Those that calibrated the package are left out."""
    if not data.samples:
        built_in = share_out([])[1]
        return built_in[:most], len(built_in)
    with context.privately():
        found, notes = read_prompts(absolute(data.samples), data.reading())
        context.note(*notes)
    prompts = list(map(Prompt, found))
    if request.quantization.quantize and data.samples == request.data.samples:
        calibrating, held_out = share_out(found)
        prompts = [each for each in prompts if each not in calibrating] or held_out
    return prompts[:most], len(prompts)


def _simulation(
    context: Context, output: Output, request: Request, layout: ChatLayout, original: Author
) -> WindowedDecoder:
    """The graph that was compiled. A package holds only binaries, so a quantized one is made again."""
    if output.report.changed_sources:
        raise WorkbenchError(
            "The source has changed since the package was made, so the package cannot be simulated.",
            "Compile it again, or evaluate it on the device.",
        )
    quantization = output.report.quantization
    if quantization and quantization.scheme != "float":
        source = open_author(context, request.source, request.package, layout, quantizing=True)
        return Quantizer(context, request, source, layout).variant(quantization.scheme).windowed
    if original.folder == absolute(request.source):
        raise WorkbenchError(
            "The package has its source's weights and does not run at speed here, so there is nothing to compare.",
            "Name the float export with --reference, to measure what the source's own rounding costs.",
        )
    return open_author(context, request.source, request.package, layout).windowed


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
            worker.call(task, lambda doing: context.progress("verify", doing, counting=True))
    except (TaskFailed, WorkerDied) as error:
        raise WorkbenchError(
            f"The package does not generate: {runtime_words(error.message)}", "Check it with: workbench ask"
        ) from error
    with np.load(logits) as stored:
        yield from (stored[name] for name in trials)


def _caveats(original: Author, *, is_simulated: bool) -> Iterator[str]:
    if is_simulated:
        yield "The package does not run at speed here, so the CPU computed its graph, with the same weights."
    if bits := rounded_bits(original.windowed.decoder.model):
        yield (
            f"The original's weights have {bits} bits, so these figures leave out what that lost. "
            "Name the float export with --reference."
        )
