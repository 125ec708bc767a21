"""Hold a conversation with a GenAI folder."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.files import StrPath, absolute
from workbench.genai.config.checks.failure import known_cause
from workbench.genai.config.consent import require_consent, without_file_writers
from workbench.genai.config.storage import config_file, read_config
from workbench.plans.chat.folder_index import folders_to_try, holds_folders
from workbench.plans.chat.loading import chat_template, whole_number, window_of
from workbench.plans.chat.runnable import require_tokenizer, runs_in_emulator
from workbench.plans.chat.runtime import Runtime, find_runtime
from workbench.plans.reply import (
    DEFAULT_MAX_TOKENS,
    Answerer,
    Ending,
    Reply,
    ReplyClock,
    TextListener,
    require_tokens,
)
from workbench.worker.messages.genai import Answer, LoadFolder, Message, Token, Turn
from workbench.worker.messages.task import R, Task
from workbench.worker.process import TaskFailed, Worker, WorkerDied


class ContextFull(WorkbenchError):
    """The conversation, with its next prompt, leaves no room for a reply."""


class Conversation(Answerer):
    """The model stays loaded between turns. A turn that fails or is cancelled leaves `messages` as they were."""

    def __init__(self, folder: StrPath, *, system: str | None = None, allow_native_code: bool = False) -> None:
        self._is_package = holds_folders(absolute(folder))
        self._folders = folders_to_try(absolute(folder)) if self._is_package else [absolute(folder)]
        """The first that loads answers."""
        self._allow_native_code = allow_native_code
        self._use(self._folders[-1])
        self.system = system
        self.messages: list[Message] = []
        """The turns so far, as {"role": "user" or "assistant", "content": text}. Clear it to start again."""
        self._worker: Worker | None = None
        self._runtime, self._emulated = Runtime(), False
        self._choice_notes: list[str] = []

    def ask(
        self,
        prompt: str | None = None,
        *,
        audio: StrPath | None = None,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        on_text: TextListener | None = None,
        cancel: threading.Event | None = None,
    ) -> Reply:
        if audio is not None:
            raise UsageError(f"{self._folder.name} is a chat model, and takes no audio.", "Give it a prompt.")
        if not (prompt and prompt.strip()):
            raise UsageError("The prompt is empty.", "Write a question.")
        require_tokens(max_tokens)
        question = {"role": "user", "content": prompt}
        if self._worker is None:
            self._load_best(cancel)
        task, clock = self._task(question, max_tokens), ReplyClock(on_text)

        def heard(token: Token) -> None:
            clock.hear(token.text, token.seconds)

        turn = self._call(task, cancel, heard)
        if turn.padded_tokens >= task.context:
            raise self._full(turn, task.context)
        used = turn.padded_tokens + turn.new_tokens
        ended: Ending = "max_tokens"
        if turn.model_ended:
            ended = "end"
        elif used >= task.context:
            ended = "context"
        notes, self._choice_notes = (*self._choice_notes, *self._notes(task, turn)), []
        reply = clock.reply(ended, context_used=used, context_length=task.context, emulated=self._emulated, notes=notes)
        self.messages += [question, {"role": "assistant", "content": reply.text}]
        return reply

    def close(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _use(self, path: Path) -> None:
        file = config_file(path)
        folder, config = file.parent, read_config(file)
        if not self._allow_native_code:
            require_consent(config)
        require_tokenizer(folder)
        self._folder, self._config = folder, config

    def _load_best(self, cancel: threading.Event | None) -> None:
        while True:
            try:
                self._load(cancel)
                break
            except WorkbenchError as error:
                if len(self._folders) == 1:
                    raise
                self._choice_notes.append(f"The folder {self._folders.pop(0).name} was passed over. {error.message}")
        if self._is_package:
            self._choice_notes.insert(0, f"The folder {self._folder.name} answers.")

    def _load(self, cancel: threading.Event | None) -> None:
        if self._is_package:
            self._use(self._folders[0])
        try:
            self._runtime = find_runtime(self._folder, self._config, cancel)
            self._worker = Worker(self._runtime.python, cancel)
            self._emulated = runs_in_emulator(self._worker, self._folder, self._config)
        except BaseException as error:
            self._give_up(error, cancel)
        self._call(LoadFolder(self._folder, without_file_writers(self._config).text, self._runtime.plugin), cancel)

    def _task(self, question: Message, max_tokens: int) -> Answer:
        system = [{"role": "system", "content": self.system}] if self.system else []
        messages = [
            {**each, "content": each["content"].encode(errors="replace").decode()}
            for each in (*system, *self.messages, question)
        ]
        window, pad_token = window_of(self._config), self._config.get("model", "pad_token_id")
        return Answer(
            self._folder,
            without_file_writers(self._config).text,
            messages,
            bool(chat_template(self._folder)),
            window,
            pad_token if window > 1 else None,
            whole_number(self._config, "context_length"),
            max_tokens,
            self._runtime.plugin,
        )

    def _call(self, task: Task[R], cancel: threading.Event | None, listener: Callable[[Any], None] | None = None) -> R:
        assert self._worker
        self._worker.cancel = cancel or threading.Event()
        try:
            return self._worker.call(task, listener)
        except BaseException as error:
            self._give_up(error, cancel)

    def _give_up(self, error: BaseException, cancel: threading.Event | None) -> NoReturn:
        self.close()  # it may be in the middle of a reply
        if isinstance(error, TaskFailed | WorkerDied):
            raise self._failure(error.message, cancel) from error
        raise error

    def _failure(self, words: str, cancel: threading.Event | None) -> WorkbenchError:
        from workbench.stages.compile.refusals import runtime_words  # onnx is slow to import

        return known_cause(self._config, self._folder, words, cancel) or WorkbenchError(
            f"The GenAI runtime cannot run {self._folder.name}: {runtime_words(words)}",
            "Check that its models and its config come from one export.",
        )

    def _full(self, turn: Turn, context: int) -> ContextFull:
        padding = ""
        if turn.padded_tokens > turn.prompt_tokens:
            padding = f", {turn.padded_tokens:,} with the window's padding"
        size = f"has {turn.prompt_tokens:,} tokens{padding}, which leaves no room in a context of {context:,}."
        if self.messages:
            return ContextFull(f"The context is full: the conversation {size}", "Start a new conversation.")
        return ContextFull(
            f"The prompt {size}", "Shorten it, or compile with a smaller window or a larger context length."
        )

    def _notes(self, task: Answer, turn: Turn) -> list[str]:
        """Each note is given once, in the first turn that it applies to."""
        if not task.chat and len(task.messages) in (2, 3):
            return ["The folder has no chat template, so the messages are joined as lines of plain text."]
        if turn.drops_system and not self.messages:
            return ["The system prompt had no effect, since the folder's chat template leaves it out."]
        return []
