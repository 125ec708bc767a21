"""Measure what the low-memory preset saves, by generating with and without it."""

import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.files import format_bytes
from workbench.base.wording import share_text
from workbench.genai.config.checks.failure import known_cause
from workbench.genai.config.checks.run import check
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.consent import require_consent, without_file_writers
from workbench.genai.config.memory import with_low_memory, without_low_memory
from workbench.worker.messages.genai import GenerateTwice
from workbench.worker.process import TaskFailed, Worker

# A short prompt fits in the arena that loading left behind, so there is nothing to give back.
PROMPT_TOKENS = 1024
STEPS = ("Loaded", "After run 1", "After run 2")

_NEW_TOKENS = 16
# Two runs of one config differ by about a MiB.
_NOISE_BYTES, _NOISE_SHARE = 4 * 2**20, 0.01


class Readings(Struct, frozen=True):
    """Resident bytes of the process that holds the model."""

    loaded: int
    first_run: int
    second_run: int


class Measurement(Struct, frozen=True):
    """`saved_bytes` compares the second runs, and is negative where the preset costs memory."""

    without_preset: Readings
    with_preset: Readings
    saved_bytes: int
    prompt_tokens: int
    new_tokens: int
    same_tokens: bool

    @property
    def summary(self) -> str:
        before = self.without_preset.second_run
        size = f"{format_bytes(abs(self.saved_bytes))} ({share_text(abs(self.saved_bytes) / before)})"
        if abs(self.saved_bytes) < max(_NOISE_BYTES, before * _NOISE_SHARE):
            verdict = "No saving was measured"
        else:
            verdict = f"The preset {'saves' if self.saved_bytes > 0 else 'costs'} {size}"
        reply = "is the same" if self.same_tokens else "differs"
        return f"{verdict} after two runs on {self.prompt_tokens:,} tokens. The reply {reply}."

    def rows(self) -> list[tuple[str, tuple[int, int, int]]]:
        named = ("Without the preset", self.without_preset), ("With the preset", self.with_preset)
        return [(name, (each.loaded, each.first_run, each.second_run)) for name, each in named]


def measure(
    source: ConfigText,
    folder: Path,
    cancel: threading.Event | None = None,
    *,
    prompt_tokens: int = PROMPT_TOKENS,
    allow_native_code: bool = False,
    on_stage: Callable[[str], object] = lambda stage: None,
) -> Measurement:
    """Each variant runs in a new process, from the text given. Nothing in the folder changes."""
    if prompt_tokens < 1:
        raise UsageError("The prompt needs at least one token.")
    if not allow_native_code:
        require_consent(source)
    source = without_file_writers(source)
    plain = without_low_memory(source)
    on_stage("Checking the config")
    for finding in check(plain, folder, cancel):
        if finding.severity == "error" and finding.place[:1] != ("search",):
            raise WorkbenchError(f"The model cannot run: {finding.message}", "Check the config, and fix its errors.")
    context = int(source.get("model", "context_length") or 0)
    new_tokens = min(_NEW_TOKENS, context // 2)
    vocabulary = max(int(source.get("model", "vocab_size") or 0), 8)
    # Low ids are ordinary text in most vocabularies, but the very first are often special.
    prompt = [4 + index * 7 % min(vocabulary - 4, 1000) for index in range(min(prompt_tokens, context - new_tokens))]
    task = GenerateTwice(folder, plain.text, prompt, len(prompt) + new_tokens, new_tokens)
    on_stage("Generating without the preset")
    before, tokens_before = _run(task, cancel)
    on_stage("Generating with the preset")
    after, tokens_after = _run(replace(task, text=with_low_memory(source).text), cancel)
    saved = before.second_run - after.second_run
    return Measurement(before, after, saved, len(prompt), len(tokens_after), tokens_before == tokens_after)


def _run(task: GenerateTwice, cancel: threading.Event | None) -> tuple[Readings, list[int]]:
    sizes: list[int] = []
    tokens: list[int] = []
    with Worker(cancel=cancel) as worker:

        def read(made: list[int]) -> None:
            sizes.append(worker.memory())
            tokens[:] = made

        try:
            worker.call(task, read)
        except TaskFailed as error:
            if not sizes:
                if cause := known_cause(ConfigText(task.text), task.folder, error.message, cancel):
                    raise cause from error
                advice = "Check the config: its files and providers must be on this machine."
                raise WorkbenchError(f"The runtime could not load the model: {error.message}", advice) from error
            advice = "Only a model that generates from text alone can be measured."
            raise WorkbenchError(f"The runtime could not generate: {error.message}", advice) from error
    return Readings(*sizes), tokens
