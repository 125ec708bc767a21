"""Run a GenAI folder once for each content."""

import contextlib
from collections.abc import Callable
from pathlib import Path
from typing import cast

from workbench.base.errors import WorkbenchError
from workbench.base.input_log import logging_inputs
from workbench.base.keys import Key, key_of
from workbench.genai.config.parts import list_parts
from workbench.plans.chat.own_files import own_files
from workbench.stages.context import Context
from workbench.stages.model_keys import file_run_key
from workbench.worker.messages.genai import LoadFolder, RecordedPrompt, RecordTrials, ReplayTrials, TrialStep
from workbench.worker.messages.sessions import ModelFile
from workbench.worker.messages.task import Task

Trials = dict[str, RecordedPrompt]
FolderTask = LoadFolder | RecordTrials | ReplayTrials


def text_files_key(context: Context, folder: Path) -> Key:
    """Of what the runtime reads besides the config and the models, such as the tokenizer."""
    return key_of({ascii(name): context.reuse.file_key(folder / name) for name in own_files(folder)})


def step_listener(context: Context, whose: str) -> Callable[[TrialStep], None]:
    def tell(step: TrialStep) -> None:
        detail = f"{whose}, {step.prompt}, step {step.done + 1} of {step.total}"
        context.progress("verify", detail, count=(step.done, step.total))

    return tell


def run_folder(
    context: Context, task: FolderTask, whose: str, *, python: str | None = None, cached: bool = True
) -> Trials:
    """Empty unless the task records. The logits' folder holds nothing else. Raises TaskFailed or WorkerDied."""

    def run() -> Trials:
        with context.worker(python, fresh=True) as worker:
            return worker.call(cast(Task[Trials | None], task), step_listener(context, whose)) or {}

    is_ours = python is None and (isinstance(task, RecordTrials) or task.plugin is None)
    key = _task_key(context, task) if cached and is_ours and context.reuse.is_on else None
    return context.reuse.once(key, Trials, run, None if isinstance(task, LoadFolder) else task.logits.parent)


def _task_key(context: Context, task: FolderTask) -> Key | None:
    with contextlib.suppress(WorkbenchError, OSError), logging_inputs():
        models = [file_run_key(context, ModelFile(part.path)) for part in list_parts(task.folder)]
        if models and all(models):
            logits = None if isinstance(task, LoadFolder) else task.logits.name
            files = models, text_files_key(context, task.folder)
            return key_of(task.handler, vars(task) | {"folder": files, "logits": logits})
    return None
