"""Verify a compiled GenAI folder with the real GenAI runtime, and say exactly what was verified."""

import mmap
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec
import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import without_file_writers
from workbench.genai.config.sections import DECODER, find_sections
from workbench.graph.model.loading import load_model
from workbench.plans.chat.compiled_decoder import CompiledDecoder, assemble, compile_twin
from workbench.plans.chat.layout import Layout
from workbench.plans.chat.loading import chat_template, own_libraries, whole_number
from workbench.records.report.report import OutputCheck, Verification
from workbench.records.request.verification import VerifyOptions
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.compile.unit import Artifact
from workbench.stages.context import Context
from workbench.stages.verify.compare import SCORES, compare
from workbench.targets.compiled import context_binaries
from workbench.worker.messages.genai import FindRefusal, LoadFolder, RecordedPrompt, RecordTrials, ReplayTrials
from workbench.worker.messages.providers import RunsOn
from workbench.worker.messages.task import R, Task
from workbench.worker.process import TaskFailed, WorkerDied

_STEPS = 5
_RUNNERS: tuple[RunsOn, ...] = ("emulator", "device", "cpu")
_WHOLE = "The GenAI runtime accepts the config"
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
    verification = Verification("full" if options.verify == "full" else "load")
    try:
        _Checks(context, package, options, window, verification).all()
    except _Failed as failure:
        verification.status, verification.reason = "failed", str(failure)
    return verification


class _Checks:
    def __init__(
        self, context: Context, package: Package, options: VerifyOptions, window: int, verification: Verification
    ) -> None:
        self._context, self._package, self._verification = context, package, verification
        self._options, self._window = options, window
        self._text = without_file_writers(package.config).text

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
            verification.reason = f"This machine has neither the chip nor its emulator. {_WHOLE}."
            return
        runner = next(each for each in _RUNNERS if each in package.runners)
        self._check_parts()
        is_twin = bool(package.decoder and package.decoder.plan.is_shared and runner == "emulator")
        if libraries := own_libraries(package.original):
            verification.reason = f"{_WHOLE}. The folder was not loaded, because that would run {', '.join(libraries)}."
        elif (package.decoder or DECODER in package.parts) and self._options.verify == "full":
            verification.ran_on, verification.twin = runner, is_twin
            verification.method, verification.inputs = "outputs", "generated"
            self._compare(self._twin() if is_twin else package.folder)
            verification.status = "passed"
        elif is_twin:
            verification.reason = f"{_SHARED} Use --verify full to run an unshared twin."
            if verification.method == "nodes":
                verification.status, verification.ran_on = "passed", runner
        else:
            verification.ran_on = runner
            self._load()

    def _check_parts(self) -> None:
        """The decoder's nodes and the parts that stay plain models were checked as they were compiled."""
        package, verification = self._package, self._verification
        found = {name: artifact.verification for name, artifact in package.parts.items()}
        found |= {DECODER: package.decoder.check} if package.decoder else {}
        for name, result in found.items():
            if result is None:
                continue
            verification.outputs += (
                msgspec.structs.replace(each, name=f"{name}: {each.name}") for each in result.outputs
            )
            verification.warnings += (f"{name}: {warning}" for warning in result.warnings)
            verification.forms = result.forms or verification.forms
            if verification.method in (None, "outputs") or result.method == "load":  # the weakest counts
                verification.method, verification.inputs = result.method, result.inputs
            if result.status == "failed":
                verification.first_wrong_node = result.first_wrong_node
                raise _Failed(f"{name}: {result.reason}")

    def _load(self) -> None:
        package = self._package
        self._context.progress("verify", "loading")
        if problem := self._attempt(LoadFolder(package.folder, self._text))[1]:
            original = self._attempt(LoadFolder(package.original_folder, without_file_writers(package.original).text))[
                1
            ]
            if package.decoder or not original:
                raise _Failed(f"The GenAI runtime does not load the folder: {problem}")
            self._verification.reason = f"{_WHOLE}, but loads neither this folder nor the original here: {problem}"
            return
        self._verification.status, self._verification.method = "passed", self._verification.method or "load"

    def _twin(self) -> Path:
        assert self._package.decoder
        twin = self._context.new_folder()
        plan = self._package.decoder.plan
        layout = Layout(self._package.original, plan.request.compiler.session_options)
        assemble(self._context, compile_twin(self._context, plan, twin), twin, layout)
        self._verification.reason = f"{_SHARED} The figures are those of the same graphs, compiled without sharing."
        return twin

    def _compare(self, folder: Path) -> None:
        context, package, verification = self._context, self._package, self._verification
        expected, actual = (context.new_folder() / "logits.npz" for _ in range(2))
        context.progress("verify", "running the original")
        record = trials_task(package.original_folder, package.original, package.config, self._window, expected)
        trials, problem = self._attempt(record, "the original")
        if trials is None:
            raise WorkbenchError(f"The original does not generate on this CPU: {problem}", "Use --verify load.")
        if len(trials) < 2:
            context.note("The context holds only one window, so no longer prompt was compared.")
        context.progress("verify", "running the compiled model")
        if problem := self._attempt(ReplayTrials(folder, self._text, trials, actual))[1]:
            raise _Failed(f"The GenAI runtime does not generate with the folder: {problem}")
        verification.outputs += compare_trials(trials, expected, actual, self._options)
        if wrong := next((check for check in verification.outputs if check.problem), None):
            raise _Failed(f"The output for the {wrong.name} {wrong.problem}.")

    def _attempt(self, task: Task[R], whose: str = "the result") -> tuple[R | None, str | None]:
        try:
            with self._context.worker(fresh=True) as worker:
                return worker.call(task, lambda doing: self._context.progress("verify", f"{whose}, {doing}")), None
        except (TaskFailed, WorkerDied) as error:
            return None, runtime_words(error.message)


def trials_task(source: Path, original: ConfigText, packaged: ConfigText, window: int, logits: Path) -> RecordTrials:
    length, chat = whole_number(packaged, "context_length"), bool(chat_template(source))
    return RecordTrials(source, _on_the_cpu(original), chat, min(window, length - 1), length, _STEPS, logits)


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
    return without_file_writers(config).text


def _require_graphs(folder: Path) -> None:
    for path in sorted(folder.glob("*_ctx.onnx")):
        for name, graphs in context_binaries(load_model(path)).items():
            if not (binary := folder / name).is_file() or not binary.stat().st_size:
                raise _Failed(f"{path.name} needs {name}, which the compiler did not write.")
            with binary.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                if missing := next((graph for graph in graphs if data.find(graph.encode()) < 0), None):
                    raise _Failed(f"{name} lacks the graph {missing}, which {path.name} needs.")
