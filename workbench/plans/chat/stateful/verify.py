"""Compare the folder with the original through GenAI, on the closest thing to its device that this machine has."""

from dataclasses import dataclass
from pathlib import Path

from workbench.base.errors import WorkbenchError
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import without_file_writers
from workbench.plans.chat.folder_runs import FolderTask, Trials, run_folder
from workbench.plans.chat.loading import own_libraries
from workbench.plans.chat.runtime import Runtime, obstacle_in, runtime_of
from workbench.plans.chat.stateful.config import on_the_cpu
from workbench.plans.chat.verify import compare_trials, trials_task
from workbench.records.report.report import Verification
from workbench.records.request.verification import VerifyOptions
from workbench.stages.compile.refusals import runtime_words
from workbench.stages.context import Context
from workbench.targets.choice import TargetChoice
from workbench.worker.messages.genai import FindRefusal, LoadFolder, RecordedPrompt, RecordTrials, ReplayTrials
from workbench.worker.messages.providers import RunsOn
from workbench.worker.process import TaskFailed, WorkerDied

_PROMPT_TOKENS = 32
"""One prompt is shorter, and one longer."""


@dataclass(frozen=True)
class Answers:
    """The original's."""

    trials: dict[str, RecordedPrompt]
    logits: Path

    @property
    def longest_prompt(self) -> list[int]:
        return max((each.prompt for each in self.trials.values()), key=len)


@dataclass(frozen=True)
class _Run:
    runtime: Runtime
    config: ConfigText
    runs_on: RunsOn | None = None
    """None if the CPU stands in for the device."""
    reason: str = ""
    """Why it does, and how."""


class _RunFailed(WorkbenchError):
    """The message is the runtime's."""


def record_answers(
    context: Context, source: Path, original: ConfigText, packaged: ConfigText, options: VerifyOptions
) -> Answers | str:
    """Or why there are none."""
    if libraries := own_libraries(original):
        return f"The folder was not loaded, because that would run {', '.join(libraries)}."
    logits = context.new_folder() / "logits.npz"
    task = trials_task(source, original, packaged, _PROMPT_TOKENS, logits)
    try:
        return Answers(_call(context, None, task, "the original"), logits)
    except _RunFailed as error:
        said = f"The original does not generate on this CPU: {error.message}"
        if options.verify == "full":
            raise WorkbenchError(said, "Use --verify load.") from error
        return f"No answers were compared. {said}"


def verify_stateful(
    context: Context,
    choice: TargetChoice,
    folder: Path,
    config: ConfigText,
    options: VerifyOptions,
    answers: Answers | str,
    simulation: Verification | None,
) -> Verification:
    """In place of `answers` stands the reason why there are none, which is empty if none were wanted."""
    if simulation and simulation.status == "failed":
        return simulation
    number_format = choice.number_format
    result = Verification("load", "passed", number_format=number_format.name if number_format else "float32")
    if simulation:
        result.simulated, result.warnings = simulation.simulated, simulation.warnings
        for text in simulation.unchecked:
            result.leave(text)
    context.progress("verify", "the config")
    with context.worker() as worker:
        refusal = worker.call(FindRefusal(config.text))
    if refusal:
        words = refusal.partition("JSON Error: ")[2] or refusal
        return _failed(result, f"The GenAI runtime refuses the config: {words}")
    if own_libraries(config):
        result.status, result.reason = "not_run", "The folder was not loaded, because that would run native code."
        return result
    run = _choose_run(context, choice, without_file_writers(config))
    result.ran_on = run.runs_on
    try:
        if isinstance(answers, Answers):
            _compare(context, run, folder, answers, options, result)
        elif run.runs_on:
            _call(context, run.runtime.python, LoadFolder(folder, run.config.text, run.runtime.plugin), "loading")
            result.method = "load"
    except _RunFailed as error:
        return _failed(result, f"The GenAI runtime does not run the folder: {error.message}")
    if wrong := next((each for each in result.outputs if each.problem), None):
        return _failed(result, f"The output for the {wrong.name} {wrong.problem}.")
    if isinstance(answers, str) and answers:
        result.leave(answers)
    if not run.runs_on:
        result.status = "not_run"
        result.reason = (
            run.reason if result.outputs else f"No {choice.target.label} loaded it. GenAI accepts its config."
        )
    return result


def _choose_run(context: Context, choice: TargetChoice, config: ConfigText) -> _Run:
    why_not = f"This machine has no {choice.target.label}."
    found = None if choice.deferred else context.survey(choice, required=True)
    if found and found.runs_on:
        obstacle = obstacle_in(choice, found, context.cancel)
        if obstacle is None:
            return _Run(runtime_of(choice, found), config, found.runs_on)
        why_not = obstacle.message
        context.note(f"The provider did not run the folder. {obstacle.message} {obstacle.advice}")
    how = "The figures are those of the rewritten decoder on ONNX Runtime's CPU provider, in float32."
    return _Run(Runtime(), on_the_cpu(config), reason=f"{why_not} {how}")


def _compare(
    context: Context, run: _Run, folder: Path, answers: Answers, options: VerifyOptions, result: Verification
) -> None:
    actual = context.new_folder() / "logits.npz"
    task = ReplayTrials(folder, run.config.text, answers.trials, actual, run.runtime.plugin)
    context.progress("verify", "loading")
    _call(context, run.runtime.python, task, "the result")
    result.outputs = compare_trials(answers.trials, answers.logits, actual, options)
    result.inputs, result.samples = "generated", len(answers.trials)
    if run.runs_on:
        result.level, result.method = "full", "outputs"
        return
    result.method = "simulated"
    if not result.simulated:
        result.number_format = "float32"


def _call(context: Context, python: str | None, task: FolderTask, whose: str) -> Trials:
    context.progress("verify", whose)
    try:
        return run_folder(
            context,
            task,
            whose,
            python=python,
            cached=isinstance(task, RecordTrials),  # the others may run on the device
        )
    except (TaskFailed, WorkerDied) as error:
        raise _RunFailed(runtime_words(error.message)) from error


def _failed(result: Verification, reason: str) -> Verification:
    result.status, result.reason = "failed", reason
    return result
