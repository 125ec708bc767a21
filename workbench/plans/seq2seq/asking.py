"""Put a text or a recording to a pipeline, or to the export that it is made from."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.files import StrPath, absolute, shown
from workbench.graph.model.finding import REPORT
from workbench.plans.reply import DEFAULT_MAX_TOKENS, Answerer, Reply, ReplyClock, TextListener, require_tokens
from workbench.plans.reply import Ending as ReplyEnding
from workbench.plans.seq2seq.export import find_export
from workbench.plans.seq2seq.generation import read_generation
from workbench.plans.seq2seq.graphs import position_limit
from workbench.plans.seq2seq.manifest import MANIFEST, Manifest, read_manifest
from workbench.plans.seq2seq.original import OpenedExport, describe_encoder, what_it_takes
from workbench.plans.seq2seq.prompts import Prompter
from workbench.records.report.reading import output_folder, read_report
from workbench.records.report.report import Report
from workbench.records.report.stored_request import left_out_notes, request_of
from workbench.records.request.compiler import CompilerOptions
from workbench.samples.audio import read_audio
from workbench.stages.compile.fitted import build_or_fitted, survey_to_run
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context, open_context
from workbench.stages.handoff.manifest import is_model_package
from workbench.stages.package_variant import choose_variant
from workbench.stages.session import Runner, runner_for
from workbench.targets.choice import TargetChoice, remembered
from workbench.targets.registry import find_target
from workbench.targets.shortfall import shortfall
from workbench.worker.messages.decoding import Decode, Ending, Models, Prompt, Token
from workbench.worker.messages.providers import RunsOn
from workbench.worker.messages.sessions import ModelFile
from workbench.worker.process import TaskFailed, WorkerDied

_NO_LIMIT = 2**31


class PipelineAnswerer(Answerer):
    """Decoding is greedy, and each prompt stands alone. `max_tokens` holds for each piece of a recording."""

    def __init__(self, folder: Path, *, system: str | None = None) -> None:
        self._folder, self._system = folder, system
        self.ran_on: RunsOn | None = None
        """Of the last reply."""

    def ask(
        self,
        prompt: str | None = None,
        *,
        audio: StrPath | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        on_text: TextListener | None = None,
        cancel: threading.Event | None = None,
    ) -> Reply:
        require_tokens(max_tokens)
        folder, clock = self._folder, ReplyClock(on_text)
        with open_context(cancel=cancel) as context:
            is_compiled = (folder / MANIFEST).is_file()
            manifest, models, home = _compiled(folder) if is_compiled else context.compute(lambda: _exported(folder))
            prompter = Prompter(manifest, read_generation(home), home, context.scratch)
            prompts = context.compute(lambda: _prompts(prompter, prompt, absolute(audio) if audio else None))
            text = _Text(prompter, prompts[0], clock)
            report = _report_of(folder) if is_compiled else None
            options = request_of(report).compiler if report else CompilerOptions()
            if is_compiled and is_model_package(folder):
                runner, models = _of_package(context, folder, options, models)
            else:
                runner, models = _of_one_target(context, manifest, options, models)
            self.ran_on = runner.kind
            endings = _decode(context, runner, models, prompts, prompter, max_tokens, text.add)
        notes = [*prompter.generation.notes, *context.notes]
        if report:
            notes += left_out_notes(report)
        if self._system:
            notes.append("The system prompt had no effect, since this is no chat model.")
        cut = [str(number) for number, each in enumerate(endings, 1) if each != "end_token"]
        if len(endings) > 1 and cut:
            notes.append(f"Of the recording's {len(endings)} pieces, these were cut short: {', '.join(cut)}.")
        if "cache_full" in endings and is_compiled:
            notes.append(f"The cache holds {manifest.context_length:,} tokens. Compile with a larger --context-length.")
        ended: ReplyEnding = "end"
        if "cache_full" in endings:
            ended = "context"
        elif "max_tokens" in endings:
            ended = "max_tokens"
        return clock.reply(ended, emulated=runner.kind == "emulator", notes=tuple(notes))

    def close(self) -> None:
        """Nothing stays loaded between prompts."""


def _compiled(folder: Path) -> tuple[Manifest, Models, Path]:
    manifest = read_manifest(folder)
    for file in filter(None, (manifest.encoder.file if manifest.encoder else "", manifest.decoder)):
        if Path(file).name != file or not ((folder / file).is_file() or is_model_package(folder)):
            raise WorkbenchError(f"{shown(folder)} has no file {file}.", "Compile the model again.")
    encoder = ModelFile(folder / manifest.encoder.file) if manifest.encoder else None
    return (
        manifest,
        Models(encoder, ModelFile(folder / manifest.decoder), manifest.wiring, manifest.context_length),
        folder,
    )


def _report_of(folder: Path) -> Report | None:
    """An output may be shipped without it."""
    path = output_folder(folder) / REPORT
    return read_report(path) if path.is_file() else None


def _exported(source: Path) -> tuple[Manifest, Models, Path]:
    export = find_export(source)
    opened = OpenedExport(export)
    encoder = describe_encoder(opened.encoder, "") if opened.encoder else None
    length, takes = position_limit(export.folder) or _NO_LIMIT, what_it_takes(encoder, export.folder)
    manifest = Manifest(
        target="cpu", takes=takes, context_length=length, encoder=encoder, decoder="", wiring=opened.wiring
    )
    return manifest, opened.models(length), export.folder


def _prompts(prompter: Prompter, text: str | None, audio: Path | None) -> tuple[Prompt, ...]:
    takes = prompter.manifest.takes
    if takes == "arrays":
        raise WorkbenchError(
            "The encoder takes neither text nor Whisper's features, so its input cannot be made here.",
            "Give its input as an array to the output's usage/run.py.",
        )
    if takes == "audio":
        if audio is None or text:
            raise UsageError("This model takes a recording, and no prompt.", "Give one with --audio FILE.")
        return tuple(prompter.from_waveform(read_audio(audio, prompter.audio.sampling_rate)[0]))
    if audio is not None or not text:
        raise UsageError("This model takes a prompt, and no recording.", "Give a text, without --audio.")
    return (prompter.from_tokens(list(prompter.tokenizer.encode(text).ids)),)


def _of_package(context: Context, folder: Path, options: CompilerOptions, models: Models) -> tuple[Runner, Models]:
    chosen = choose_variant(context, folder, options)
    context.note(f"The variant {chosen.name} ran.")
    return chosen.runner, _with_paths(models, lambda path: chosen.models.get(path.name, path))


def _of_one_target(
    context: Context, manifest: Manifest, options: CompilerOptions, models: Models
) -> tuple[Runner, Models]:
    target = find_target(manifest.target)
    option = TargetChoice(target).provider().device_option
    device = {option: manifest.device} if option and manifest.device else {}
    choice = TargetChoice(target, options.options | device, remembered(target.id))
    choice, found = survey_to_run(context, choice)
    if too_old := shortfall(manifest.requires, found.versions):
        raise too_old
    if not found.runs_on:
        why = found.problem or f"This machine has no {target.label} and no emulator."
        raise WorkbenchError(
            f"{why.rstrip('.')}, so it cannot run the compiled models.",
            "Ask on the device, or ask the original folder.",
        )
    runner = runner_for(found.runs_on, choice, options.session_options)
    return runner, _with_paths(models, lambda path: build_or_fitted(context, runner, path))


def _with_paths(models: Models, find: Callable[[Path], Path]) -> Models:
    encoder = replace(models.encoder, path=find(models.encoder.path)) if models.encoder else None
    return replace(models, encoder=encoder, decoder=replace(models.decoder, path=find(models.decoder.path)))


def _decode(
    context: Context,
    runner: Runner,
    models: Models,
    prompts: tuple[Prompt, ...],
    prompter: Prompter,
    max_tokens: int,
    on_token: Callable[[Token], object],
) -> list[Ending]:
    with context.worker(runner.choice.setup.python, fresh=True) as worker:
        try:
            task = Decode(
                models.on(runner.choice.provider(context.scratch), dict(runner.entries)),
                prompts,
                prompter.generation.rules,
                max_tokens,
            )
            return worker.call(task, on_token)
        except (TaskFailed, WorkerDied) as error:
            advice = "Export the model again." if models.growing else "Compile it again, for this machine's chip."
            raise WorkbenchError(f"The models do not run: {runtime_words(error.message)}", advice) from error


class _Text:
    """Turns tokens into text as they come. A character may span several."""

    def __init__(self, prompter: Prompter, first: Prompt, clock: ReplyClock) -> None:
        self._continues = prompter.manifest.encoder is None
        before = [token for token in first.tokens if token is not None] if self._continues else None
        self._stream = prompter.tokenizer.decode_stream(before, skip_special_tokens=True)
        self._clock, self._has_begun = clock, self._continues

    def add(self, token: Token) -> None:
        piece = self._stream.step(token.id) or ""
        if not self._has_begun:
            piece = piece.lstrip()
        self._has_begun |= bool(piece)
        self._clock.hear(piece, token.seconds)
