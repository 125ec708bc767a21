"""The generation loop, for a compiled decoder with its fixed cache and for an exported one with its growing cache."""

import itertools
import time
from collections.abc import Iterator
from typing import Any

import numpy as np

from workbench.base.errors import WorkbenchError
from workbench.worker.channel import Channel
from workbench.worker.messages.decoding import Decode, Ending, Models, Prompt, Rules, Token, Trace
from workbench.worker.tasks.sessions import open_session

_TYPES = {"float": "float32", "double": "float64"}


def decode(channel: Channel, task: Decode) -> list[Ending]:
    loop, started = _Loop(task.models), time.perf_counter()
    endings: list[Ending] = []
    for index, prompt in enumerate(task.prompts):
        ending: Ending = "cache_full"
        replies = itertools.islice(loop.steps(prompt, task.rules), len(prompt.tokens) - 1, None)
        for count, (_, _, token) in enumerate(replies, 1):
            if token in task.rules.end:
                ending = "end_token"
                break
            channel.tell(Token(index, token, time.perf_counter() - started))
            if count == task.max_tokens:
                ending = "max_tokens"
                break
        endings.append(ending)
    return endings


def trace(channel: Channel, task: Trace) -> list[tuple[int, ...]]:
    loop, found = _Loop(task.models), []
    for index, prompt in enumerate(task.prompts):
        fed: list[int] = []
        rows = []
        for token, logits, chosen in itertools.islice(loop.steps(prompt, task.rules), task.steps or len(prompt.tokens)):
            if task.keeps_steps:
                own = {
                    name: each for name, each in loop.last_inputs.items() if name not in task.models.wiring.from_encoder
                }
                np.savez_compressed(task.folder / f"{index}-{len(fed)}.npz", **own)
            fed.append(token)
            rows.append(logits)
            channel.tell(len(fed))
            if task.until_end and chosen in task.rules.end and len(fed) >= len(prompt.tokens):
                break
        np.save(task.folder / f"{index}.npy", np.stack(rows))
        np.savez(task.folder / f"{index}.npz", **loop.last_inputs)
        found.append(tuple(fed))
    return found


class _Loop:
    def __init__(self, models: Models) -> None:
        self._models = models
        self._encoder = open_session(models.encoder, models.provider, models.entries) if models.encoder else None
        self._decoder = self._first_pass = open_session(models.decoder, models.provider, models.entries)
        if models.growing and models.growing.first_pass != models.decoder:
            self._first_pass = open_session(models.growing.first_pass, models.provider, models.entries)
        self.last_inputs: dict[str, Any] = {}

    def steps(self, prompt: Prompt, rules: Rules) -> Iterator[tuple[int, Any, int]]:
        """For each step until the cache is full: the token that was fed, the logits, and the next token."""
        wiring, growing = self._models.wiring, self._models.growing
        feeds, token = self._start(prompt), prompt.tokens[0]
        assert token is not None
        for position in range(self._models.context_length):
            feeds |= {wiring.tokens: token} | dict.fromkeys(wiring.positions, position)
            if growing:
                feeds |= dict.fromkeys(growing.masks, np.ones((1, position + 1)))
                if growing.switch:
                    feeds[growing.switch[0]] = growing.switch[1] == (position == 0)
            outputs = self._run(self._decoder if position else self._first_pass, feeds)
            feeds |= {name: outputs[source] for name, source in wiring.presents.items()}
            if growing and position == 0:
                feeds |= {name: outputs[source] for name, source in growing.from_first_pass.items()}
            logits = outputs[wiring.logits].astype(np.float32).ravel()
            chosen = _choose(logits, position + 1, prompt, rules)
            yield token, logits, chosen
            token = chosen

    def _start(self, prompt: Prompt) -> dict[str, Any]:
        wiring, growing = self._models.wiring, self._models.growing
        shapes = {tensor.name: tensor.shape for tensor in self._decoder.get_inputs() if tensor.name in wiring.presents}
        feeds = {name: np.zeros(shape, np.float32) for name, shape in (growing.empty if growing else shapes).items()}
        if prompt.encoder_inputs:
            with np.load(prompt.encoder_inputs) as arrays:
                encoded = dict(arrays)
            if self._encoder:
                encoded |= self._run(self._encoder, encoded)
            feeds |= {name: encoded[source] for name, source in wiring.from_encoder.items()}
        return feeds

    def _run(self, session: Any, feeds: dict[str, Any]) -> dict[str, Any]:
        self.last_inputs = typed_feeds(session, feeds)
        names = [tensor.name for tensor in session.get_outputs()]
        return dict(zip(names, session.run(names, self.last_inputs), strict=True))


def typed_feeds(session: Any, feeds: dict[str, Any]) -> dict[str, Any]:
    """What the session takes, in its own types. A number fills a tensor of one element."""
    typed = {}
    for tensor in session.get_inputs():
        kind = tensor.type.removeprefix("tensor(").removesuffix(")")
        array = np.asarray(feeds[tensor.name], _TYPES.get(kind, kind))
        typed[tensor.name] = array if array.ndim else array.reshape([1] * len(tensor.shape))
    return typed


def _choose(logits: Any, position: int, prompt: Prompt, rules: Rules) -> int:
    """The token for `position`."""
    named = (*rules.suppressed, *rules.suppressed_first, *rules.languages, *filter(None, prompt.tokens))
    highest = max(named, default=0)
    if position == 1 and highest >= len(logits):
        raise WorkbenchError(
            f"The tokenizer or the generation settings use the token {highest}, and the model has {len(logits):,}.",
            "Use the tokenizer.json and generation_config.json that were exported with it.",
        )
    if position < len(prompt.tokens):
        forced = prompt.tokens[position]
        return max(rules.languages, key=logits.__getitem__) if forced is None else forced
    allowed = logits.copy()
    allowed[list(rules.suppressed)] = -np.inf
    if position == len(prompt.tokens):
        allowed[list(rules.suppressed_first)] = -np.inf
    return int(allowed.argmax())
