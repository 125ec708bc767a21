"""Verify a compiled GenAI folder with the real GenAI runtime, and say exactly what was verified."""

import mmap
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from msgspec.structs import replace

from workbench.base.errors import WorkbenchError
from workbench.genai.config.checks.shrinkage import with_usable_shrinkage
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import without_file_writers
from workbench.genai.config.sections import DECODER, find_sections
from workbench.graph.model.loading import load_model
from workbench.graph.transforms.rounding import npu_nodes
from workbench.graph.transforms.shapes import infer_shapes
from workbench.plans.chat.body_check import is_on_cpu
from workbench.plans.chat.compiled_decoder import CompiledDecoder, assemble, compile_twin
from workbench.plans.chat.folder_runs import FolderTask, Trials, run_folder
from workbench.plans.chat.layout import Layout
from workbench.plans.chat.loading import chat_template, own_libraries, whole_number
from workbench.plans.chat.prepare import WindowedDecoder
from workbench.plans.chat.quantizing.pieces import logits_of
from workbench.plans.chat.quantizing.quality import running_on_the_cpu
from workbench.plans.chat.runtime import Runtime, obstacle_in, runtime_of
from workbench.records.report.report import OutputCheck, Verification
from workbench.records.request.verification import VerifyOptions
from workbench.samples.next_tokens import compare_reply
from workbench.samples.wording import kl_text
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.verify import durations
from workbench.stages.verify.compare import SCORES, compare
from workbench.stages.verify.durations import run_seconds
from workbench.stages.verify.model import weakest
from workbench.stages.verify.wording import too_slow
from workbench.targets.compiled import context_binaries
from workbench.worker.messages.genai import FindRefusal, LoadFolder, RecordedPrompt, RecordTrials, ReplayTrials
from workbench.worker.messages.providers import RunsOn
from workbench.worker.process import TaskFailed, WorkerDied

_STEPS = 5
_PROMPT_PASSES, _TOKEN_PASSES = 3, 9
"""What the two prompts of a comparison take."""
_TWIN_COST = 5
"""Compiling the twin takes several times as long as running it."""
_RUNNERS: tuple[RunsOn, ...] = ("emulator", "device", "cpu")
_WHOLE = "The GenAI runtime accepts the config"
_CANNOT_MIX = "multiple providers is not supported"
"""GenAI 0.12 counts the CPU as a second provider."""
_SHARED = (
    "The emulator cannot load a binary that two graphs share, so the folder itself was not loaded. "
    f"{_WHOLE}, and each binary holds the graphs that its models name."
)


@dataclass(frozen=True)
class Package:
    folder: Path
    config: ConfigText
    original_folder: Path
    original: ConfigText
    decoder: CompiledDecoder | None
    parts: Mapping[str, Artifact]
    """Those that stay single files."""
    runners: Collection[RunsOn | None]


class _Failed(Exception):
    """The output is at fault; the message says how."""


def verify_package(context: Context, package: Package, options: VerifyOptions, window: int) -> Verification:
    verification = _of_parts(package)
    if verification.status != "failed":
        try:
            _Checks(context, package, options, window, verification).all()
        except _Failed as failure:
            verification.status, verification.reason = "failed", str(failure)
    return verification


def _of_parts(package: Package) -> Verification:
    """The decoder's layers and the parts that stay plain models were checked as they were compiled."""
    found = {name: artifact.verification for name, artifact in package.parts.items()}
    if package.decoder:
        found[DECODER] = package.decoder.check
    checks = [_named(name, each) for name, each in found.items() if each]
    if not checks:
        return Verification("load", "passed")
    return replace(weakest(checks), outputs=[output for each in checks for output in each.outputs])


def _named(part: str, check: Verification) -> Verification:
    return replace(
        check,
        reason=f"{part}: {check.reason}" if check.status == "failed" else None,
        outputs=[replace(each, name=f"{part}: {each.name}") for each in check.outputs],
        warnings=[f"{part}: {each}" for each in check.warnings],
        unchecked=[f"{part}: {each}" for each in check.unchecked],
    )


class _Checks:
    def __init__(
        self, context: Context, package: Package, options: VerifyOptions, window: int, verification: Verification
    ) -> None:
        self._context, self._package, self._verification = context, package, verification
        self._options, self._window = options, window
        self._text = without_file_writers(package.config).text
        self._runtime = Runtime()

    def all(self) -> None:
        context, package, verification = self._context, self._package, self._verification
        context.progress("verify", "the config")
        with context.worker() as worker:
            if refusal := worker.call(FindRefusal(package.config.text)):
                raise _Failed(
                    f"The GenAI runtime refuses the config: {refusal.partition('JSON Error: ')[2] or refusal}"
                )
        if package.decoder:
            context.compute(lambda: _require_graphs(package.folder))
        if None in package.runners:
            self._not_run(f"This machine has neither the chip nor its emulator. {_WHOLE}.")
            return
        if libraries := own_libraries(package.original):
            self._not_run(f"{_WHOLE}. The folder was not loaded, because that would run {', '.join(libraries)}.")
            return
        if obstacle := self._choose_runtime():
            self._not_run(f"{_WHOLE}. The folder was not loaded. {obstacle}")
            return
        runner = next(each for each in _RUNNERS if each in package.runners)
        needs_twin = bool(package.decoder and package.decoder.plan.is_shared and runner == "emulator")
        if self._options.verify != "load" and (package.decoder or DECODER in package.parts):
            if not self._is_affordable(runner, needs_twin):
                verification.leave(too_slow(verification.forms), "full")
            elif self._compare(needs_twin):
                verification.ran_on = runner
                return
        if not needs_twin:
            verification.ran_on = runner
            self._load()
        elif self._options.verify == "load":
            self._not_run(f"{_SHARED} Use --verify full to run an unshared twin.")
        else:
            verification.reason = _SHARED

    def _choose_runtime(self) -> WorkbenchError | None:
        """A provider that the app does not bring loads the folder from its own Python or plugin, if that can."""
        choices = (artifact.unit.choice for artifact in self._package.parts.values())
        choice = next((each for each in choices if not each.backend.bundled), None)
        if choice is None:
            return None
        found = self._context.survey(choice, required=True)
        self._runtime = runtime_of(choice, found)
        obstacle = obstacle_in(choice, found, self._context.cancel)
        if obstacle or not self._runtime.python:
            return obstacle
        _, problem = self._attempt(LoadFolder(self._package.folder, self._text, self._runtime.plugin))
        if _CANNOT_MIX in (problem or ""):
            return WorkbenchError(
                f"The release of GenAI in {self._runtime.python} cannot mix this provider with parts on the CPU.",
                "Check that your app's release can.",
            )
        return None

    def _not_run(self, reason: str) -> None:
        self._verification.status, self._verification.reason = "not_run", reason

    def _is_affordable(self, runner: RunsOn, needs_twin: bool) -> bool:
        decoder = self._package.decoder
        if self._options.verify == "full" or decoder is None:
            return True
        seconds = 0.0
        for body, passes in zip(decoder.plan.bodies, (_PROMPT_PASSES, _TOKEN_PASSES), strict=True):
            model = self._context.compute(body.model.clone)
            infer_shapes(model)
            seconds += passes * run_seconds(decoder.plan.choice, runner, npu_nodes(model, is_on_cpu))
        return seconds * (_TWIN_COST if needs_twin else 1) <= durations.MOST_SECONDS

    def _load(self) -> None:
        package = self._package
        self._context.progress("verify", "loading")
        _, problem = self._attempt(LoadFolder(package.folder, self._text, self._runtime.plugin))
        if not problem:
            self._verification.method = self._verification.method or "load"
            return
        _, of_original = self._attempt(LoadFolder(package.original_folder, without_file_writers(package.original).text))
        if package.decoder or not of_original:
            raise _Failed(f"The GenAI runtime does not load the folder: {problem}")
        self._not_run(f"{_WHOLE}, but loads neither this folder nor the original here: {problem}")

    def _twin(self) -> Path:
        assert self._package.decoder
        twin = self._context.new_folder()
        plan = self._package.decoder.plan
        layout = Layout(self._package.original, plan.request.compiler.session_options)
        assemble(self._context, compile_twin(self._context, plan, twin), twin, layout)
        self._verification.reason = f"{_SHARED} The figures are those of the same graphs, compiled without sharing."
        return twin

    def _compare(self, needs_twin: bool) -> bool:
        """False if the original does not generate here."""
        context, package, verification = self._context, self._package, self._verification
        expected, actual = (context.new_folder() / "logits.npz" for _ in range(2))
        context.progress("verify", "running the original")
        record = trials_task(package.original_folder, package.original, package.config, self._window, expected)
        trials, problem = self._attempt(record, "the original")
        if trials is None:
            said = f"The original does not generate on this CPU: {problem}"
            if self._options.verify == "full":
                raise WorkbenchError(said, "Use --verify load.")
            verification.leave(f"No answers were compared. {said}")
            return False
        folder = self._twin() if needs_twin else package.folder
        if not any(each.verification and each.verification.method == "blocks" for each in package.parts.values()):
            verification.level, verification.method, verification.forms = "full", "outputs", None
        verification.twin, verification.inputs, verification.samples = needs_twin, "generated", len(trials)
        if len(trials) < 2:
            context.note("The context holds only one window, so no longer prompt was compared.")
        context.progress("verify", "running the compiled model")
        if problem := self._attempt(ReplayTrials(folder, self._text, trials, actual, self._runtime.plugin))[1]:
            raise _Failed(f"The GenAI runtime does not generate with the folder: {problem}")
        if package.decoder and package.decoder.plan.in_integers:
            with running_on_the_cpu():
                original, expected = expected, quantized_logits(context, package.decoder.plan.in_integers, trials)
            context.note(_divergences(trials, original, expected, actual))
        verification.outputs += compare_trials(trials, expected, actual, self._options)
        if wrong := next((check for check in verification.outputs if check.problem), None):
            raise _Failed(f"The output for the {wrong.name} {wrong.problem}.")
        return True

    def _attempt(self, task: FolderTask, whose: str = "the result") -> tuple[Trials | None, str | None]:
        is_on_device = "device" in self._package.runners and not isinstance(task, RecordTrials)
        python = None if isinstance(task, RecordTrials) else self._runtime.python
        try:
            return run_folder(self._context, task, whose, python=python, cached=not is_on_device), None
        except (TaskFailed, WorkerDied) as error:
            return None, runtime_words(error.message)


def trials_task(source: Path, original: ConfigText, packaged: ConfigText, window: int, logits: Path) -> RecordTrials:
    length, chat = whole_number(packaged, "context_length"), bool(chat_template(source))
    return RecordTrials(source, _on_the_cpu(original), chat, min(window, length - 1), length, _STEPS, logits)


def quantized_logits(context: Context, quantized: WindowedDecoder, trials: Mapping[str, RecordedPrompt]) -> Path:
    """A quantized package is held to its own graph on the CPU: the guard has judged that against the original."""
    tracks = logits_of(
        context, quantized, [each.prompt + each.tokens for each in trials.values()], "the quantized model", "verify"
    )
    path, logits = context.new_folder() / "logits.npz", quantized.decoder.logits.name or ""
    found = {name: track[logits][0, len(trials[name].prompt) - 1 :] for name, track in zip(trials, tracks, strict=True)}
    np.savez(path, allow_pickle=False, **found)
    return path


def _divergences(trials: Collection[str], *files: Path) -> str:
    """`files` hold the logits of the original, of the simulation and of the compiled model."""
    logits = []
    for path in files:
        with np.load(path) as stored:
            logits.append(np.concatenate([stored[name] for name in trials]))
    tokens = logits[0].argmax(1).tolist()
    simulated, compiled = (kl_text(float(compare_reply("", tokens, logits[0], each).kl.mean())) for each in logits[1:])
    return (
        f"Over the {len(tokens)} steps that were compared, the KL divergence from the source is {compiled} for the "
        f"compiled model, and {simulated} for the quantized graph on the CPU."
    )


def compare_trials(
    trials: Mapping[str, RecordedPrompt], expected: Path, actual: Path, limits: VerifyOptions
) -> list[OutputCheck]:
    with np.load(expected) as theirs, np.load(actual) as ours:
        return [
            compare(f"{name} ({len(trial.prompt)} tokens), step {step}", *pair, limits, SCORES)
            for name, trial in trials.items()
            for step, pair in enumerate(zip(theirs[name], ours[name], strict=True), 1)
        ]


def _on_the_cpu(config: ConfigText) -> str:
    for section in find_sections(config).values():
        config = config.remove((*section.place, "session_options", "provider_options"))
    if config.get("model", DECODER, "sliding_window", "slide_inputs") is False:
        # A cache that keeps only the latest tokens can refuse a long prompt.
        config = config.put(("model", DECODER, "sliding_window", "cache_slack"), whole_number(config, "context_length"))
    return without_file_writers(with_usable_shrinkage(config)).text


def _require_graphs(folder: Path) -> None:
    for path in sorted(folder.glob("*_ctx.onnx")):
        for name, graphs in context_binaries(load_model(path)).items():
            binary = folder / name
            if not binary.is_file() or not binary.stat().st_size:
                raise _Failed(f"{path.name} needs {name}, which the compiler did not write.")
            with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if missing := next((graph for graph in graphs if data.find(graph.encode()) < 0), None):
                    raise _Failed(f"{name} lacks the graph {missing}, which {path.name} needs.")
