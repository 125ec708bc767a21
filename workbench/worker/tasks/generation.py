"""Generate with a GenAI folder: a reply for the user, or logits to compare."""

import functools
import itertools
import json
import os
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime_genai as genai

from workbench.base.errors import WorkbenchError
from workbench.worker.channel import Channel
from workbench.worker.messages.genai import (
    Answer,
    GenAIPlugin,
    LoadFolder,
    Message,
    RecordedPrompt,
    RecordTrials,
    ReplayTrials,
    Token,
    TrialStep,
    Turn,
)
from workbench.worker.messages.writing import DecodeTokens, EncodePrompts
from workbench.worker.tasks.genai import load_model, load_tokenizer

_QUESTION = "What is the capital of France?"
_BACKGROUND = "A river runs past the old town, and boats carry grain to the sea each autumn. "
_GREEDY = {"do_sample": False, "repetition_penalty": 1.0, "no_repeat_ngram_size": 0}
_ONE_SEQUENCE = {"num_beams": 1, "num_return_sequences": 1, "batch_size": 1}


def load(channel: Channel, task: LoadFolder) -> None:
    _loaded(task.folder, task.text, task.plugin)


def answer(channel: Channel, task: Answer) -> Turn:
    model, tokenizer = _loaded(task.folder, task.text, task.plugin)
    text, first = _render(tokenizer, task.messages, task.chat), task.messages[0]
    tokens = [int(token) for token in tokenizer.encode(text)]
    if not tokens:
        raise WorkbenchError("The tokenizer makes no token of that prompt.", "Write another.")
    if task.pad_token in tokens:
        raise WorkbenchError(
            f"The prompt holds the package's pad token, {task.pad_token}, where the runtime would cut it.",
            "Leave that token's text out.",
        )
    taken = _padded(len(tokens), task.window)
    turn = Turn(len(tokens), taken, drops_system=first["role"] == "system" and first["content"].strip() not in text)
    if taken >= task.context:
        return turn
    started, stream, count = time.perf_counter(), tokenizer.create_stream(), 0
    # A new generator for each turn: in a chat package, a second append_tokens gives wrong logits.
    generator = _start(model, tokens, max_length=min(task.context, taken + task.max_tokens), min_length=0)
    while not generator.is_done():
        generator.generate_next_token()
        token = generator.get_next_tokens()[0]
        if token in tokenizer.eos_token_ids:
            return replace(turn, new_tokens=count, model_ended=True)
        count += 1
        channel.tell(Token(_decoded(stream.decode, token), time.perf_counter() - started))
    return replace(turn, new_tokens=count)


def record(channel: Channel, task: RecordTrials) -> dict[str, RecordedPrompt]:
    chat, window, context, steps = task.chat, task.window, task.context, task.steps
    model = load_model(task.folder, task.text)
    tokenizer = load_tokenizer(task.folder, model)
    question, long = _encode(tokenizer, _QUESTION, chat), []
    for repeats in range(window + 1):
        long = _encode(tokenizer, _BACKGROUND * repeats + _QUESTION, chat)
        if len(long) > window:
            break
    prompts = {"short prompt": question[-max(1, window - 1) :]}
    room = (context - steps) // window * window
    if room <= window:
        room = context // window * window
    if room > window:
        prompts["long prompt"] = long[-room:]
    taken = {name: _padded(len(prompt), window) for name, prompt in prompts.items()}
    counts = {name: max(1, min(context - each, steps)) for name, each in taken.items()}
    begin_step = _step_counter(channel, sum(counts.values()))
    trials, scores = {}, {}
    for name, prompt in prompts.items():
        length = min(context, taken[name] + steps)
        scores[name] = _follow(begin_step, model, name, prompt, length, [None] * (counts[name] - 1))
        trials[name] = RecordedPrompt(prompt, length, scores[name][:-1].argmax(-1).tolist())
    np.savez(task.logits, **scores)
    return trials


def replay(channel: Channel, task: ReplayTrials) -> None:
    model = load_model(task.folder, task.text, task.plugin)
    begin_step = _step_counter(channel, sum(len(trial.tokens) + 1 for trial in task.trials.values()))
    scores = {name: _follow(begin_step, model, name, **vars(trial)) for name, trial in task.trials.items()}
    np.savez(task.logits, **scores)


def encode_prompts(channel: Channel, task: EncodePrompts) -> list[list[int]]:
    tokenizer = load_tokenizer(task.folder, os.curdir)
    return [_encode(tokenizer, prompt, chat) for prompt, chat in task.prompts]


def decode_tokens(channel: Channel, task: DecodeTokens) -> list[str]:
    tokenizer = load_tokenizer(task.folder, os.curdir)
    return [_decoded(tokenizer.decode, np.array(tokens, np.int32)) if tokens else "" for tokens in task.texts]


def _decoded(decode: Callable[[Any], str], tokens: Any) -> str:
    try:
        return decode(tokens)
    except UnicodeDecodeError as error:
        return error.object.decode(errors="replace")


def _step_counter(channel: Channel, total: int) -> Callable[[str], None]:
    done = itertools.count()
    return lambda prompt: channel.tell(TrialStep(prompt, next(done), total))


def _follow(
    begin_step: Callable[[str], None],
    model: Any,
    name: str,
    prompt: list[int],
    max_length: int,
    tokens: Sequence[int | None],
) -> Any:
    """The logits after the prompt and after each token; None stands for the likeliest. Stops at an end token."""
    begin_step(name)
    generator = _start(model, prompt, max_length=max_length, min_length=0, **_GREEDY)
    rows = [np.array(generator.get_logits(), np.float32)]
    for token in tokens:
        begin_step(name)
        if token is not None:
            forced = np.zeros_like(rows[-1])
            forced[..., token] = 1
            generator.set_logits(forced)
        generator.generate_next_token()
        if generator.is_done():
            break
        rows.append(np.array(generator.get_logits(), np.float32))
    return np.stack([row.ravel() for row in rows])


def _start(model: Any, prompt: list[int], **search: Any) -> Any:
    parameters = genai.GeneratorParams(model)
    parameters.set_search_options(**_ONE_SEQUENCE, **search)
    generator = genai.Generator(model, parameters)
    generator.append_tokens(np.array(prompt, np.int32))
    return generator


@functools.lru_cache(maxsize=1)
def _loaded(folder: Path, text: str, plugin: GenAIPlugin | None) -> tuple[Any, Any]:
    model = load_model(folder, text, plugin)
    return model, load_tokenizer(folder, model)


def _encode(tokenizer: Any, prompt: str, chat: bool) -> list[int]:
    return [int(token) for token in tokenizer.encode(_render(tokenizer, [{"role": "user", "content": prompt}], chat))]


def _render(tokenizer: Any, messages: list[Message], chat: bool) -> str:
    if not chat:
        return "\n".join(message["content"] for message in messages)
    try:
        return str(tokenizer.apply_chat_template(json.dumps(messages, ensure_ascii=False), add_generation_prompt=True))
    except RuntimeError as error:
        has_system = messages[0]["role"] == "system"
        raise WorkbenchError(
            f"The folder's chat template refuses these messages: {str(error).partition(chr(10))[0]}",
            "Some templates take no system prompt: try without it." if has_system else "Correct the template.",
        ) from error


def _padded(length: int, window: int) -> int:
    return -(-length // window) * window
