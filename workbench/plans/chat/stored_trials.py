"""Prompts with the logits that a package should give, in a package's `check/` folder."""

import zipfile
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.files import read_small
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import native_libraries, require_consent, without_file_writers
from workbench.genai.config.storage import config_file, read_config
from workbench.plans.chat.folder_runs import run_folder, step_listener
from workbench.plans.chat.loading import window_of
from workbench.plans.chat.prepare import WindowedDecoder
from workbench.plans.chat.runtime import find_runtime
from workbench.plans.chat.verify import compare_trials, quantized_logits, trials_task
from workbench.records.report.report import OutputCheck
from workbench.records.request.verification import VerifyOptions
from workbench.stages.context import Context
from workbench.stages.handoff.folder import CHECK_PROMPTS
from workbench.worker.messages.genai import RecordedPrompt, ReplayTrials
from workbench.worker.process import TaskFailed, WorkerDied


class _Index(Struct):
    format: Literal[1]
    trials: dict[str, RecordedPrompt]


def store_trials(
    context: Context, source: Path, packaged: ConfigText, folder: Path, quantized: WindowedDecoder | None = None
) -> bool:
    """False if the original does not run here."""
    original, logits = read_config(config_file(source)), context.new_folder() / "logits.npz"
    if native_libraries(original) or (folder / CHECK_PROMPTS).parent.exists():
        return False
    context.progress("verify", "storing the original's answers")
    try:
        trials = run_folder(
            context, trials_task(source, original, packaged, window_of(packaged), logits), "the original"
        )
        if quantized:
            logits = quantized_logits(context, quantized, trials)
    except (TaskFailed, WorkerDied):
        return False
    write_trials(trials, logits, folder)
    return True


def write_trials(trials: dict[str, RecordedPrompt], logits: Path, folder: Path) -> None:
    """The file of logits moves."""
    index = folder / CHECK_PROMPTS
    index.parent.mkdir(exist_ok=True)
    index.write_bytes(msgspec.json.encode(_Index(1, trials)))
    logits.rename(index.with_suffix(".npz"))


def replay_trials(context: Context, folder: Path, limits: VerifyOptions) -> tuple[int, list[OutputCheck]]:
    """The number of prompts, and each step's figures. Raises TaskFailed or WorkerDied if the package does not run."""
    config = read_config(config_file(folder))
    require_consent(config)
    runtime = find_runtime(folder, config, context.cancel)
    index, actual = folder / CHECK_PROMPTS, context.new_folder() / "logits.npz"
    try:
        trials = msgspec.json.decode(read_small(index).decode("utf-8-sig"), type=_Index).trials
        with context.worker(runtime.python, fresh=True) as worker:
            task = ReplayTrials(folder, without_file_writers(config).text, trials, actual, runtime.plugin)
            worker.call(task, step_listener(context, "the result"))
        return len(trials), compare_trials(trials, index.with_suffix(".npz"), actual, limits)
    except (OSError, ValueError, KeyError, zipfile.BadZipFile) as error:
        raise WorkbenchError(f"The stored prompts cannot be read: {error}.", "Copy the whole folder again.") from error
