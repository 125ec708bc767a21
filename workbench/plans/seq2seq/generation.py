"""What greedy decoding takes from generation_config.json, or from config.json in an export that has none."""

import json
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from workbench.base.errors import WorkbenchError
from workbench.graph.model.sidecar_configs import read_config
from workbench.worker.messages.decoding import Rules

GENERATION_CONFIG = "generation_config.json"

Id = Annotated[int, Meta(ge=0, lt=2**31)]

# Settings that greedy decoding does not follow, with the value at which they do nothing.
_IGNORED = {
    "do_sample": False,
    "num_beams": 1,
    "repetition_penalty": 1,
    "no_repeat_ngram_size": 0,
    "min_length": 0,
    "return_timestamps": False,
}


class _Config(Struct):
    decoder_start_token_id: Id | None = None
    bos_token_id: Id | None = None
    eos_token_id: Id | list[Id] | None = None
    pad_token_id: int | None = None
    forced_bos_token_id: Id | None = None
    forced_decoder_ids: list[tuple[int, Id | None]] | None = None
    suppress_tokens: list[Id] | None = None
    begin_suppress_tokens: list[Id] | None = None
    bad_words_ids: list[list[Id]] | None = None
    language: str | None = None
    task: str | None = None
    lang_to_id: dict[str, Id] | None = None
    task_to_id: dict[str, Id] | None = None
    no_timestamps_token_id: Id | None = None


@dataclass(frozen=True)
class Generation:
    start: tuple[int | None, ...]
    """The tokens that follow an encoder's run. None stands for the language, which the decoder then detects."""
    rules: Rules
    pad_token: int
    notes: tuple[str, ...]


def read_generation(folder: Path) -> Generation:
    name = GENERATION_CONFIG if read_config(folder, GENERATION_CONFIG) else "config.json"
    settings = read_config(folder, name)
    try:
        config = msgspec.convert(settings, _Config)
    except msgspec.ValidationError as error:
        raise WorkbenchError(f"{name} has a setting of the wrong kind: {error}.", "Correct it.") from error
    end = config.eos_token_id
    rules = Rules(
        end=(end,) if isinstance(end, int) else tuple(end or ()),
        suppressed=(*(config.suppress_tokens or ()), *(ids[0] for ids in config.bad_words_ids or () if len(ids) == 1)),
        suppressed_first=tuple(config.begin_suppress_tokens or ()),
        languages=tuple((config.lang_to_id or {}).values()),
    )
    ignored = [key for key, idle in _IGNORED.items() if settings.get(key) not in (None, idle)]
    notes = (f"Decoding is greedy, so it does not follow {', '.join(ignored)} in {name}.",) if ignored else ()
    return Generation(_start(config, name), rules, max(config.pad_token_id or 0, 0), notes)


def _start(config: _Config, name: str) -> tuple[int | None, ...]:
    first = config.bos_token_id if config.decoder_start_token_id is None else config.decoder_start_token_id
    if first is None:
        return ()
    forced = {1: config.forced_bos_token_id} | dict(config.forced_decoder_ids or ())
    if config.lang_to_id and config.language:
        forced[1] = _look_up(config.lang_to_id, _language_token(config.language), f"language {config.language!r}", name)
    if config.task_to_id and (config.task or forced.get(2) is None):
        task = (config.task or "transcribe").lower()
        forced[2] = _look_up(config.task_to_id, task, f"task {task!r}", name)
    start: list[int | None] = [first]
    while forced.get(len(start)) is not None or (len(start) == 1 and config.lang_to_id):
        start.append(forced[len(start)])
    if config.no_timestamps_token_id not in (None, *start):
        start.append(config.no_timestamps_token_id)
    return tuple(start)


def _language_token(language: str) -> str:
    """`<|de|>`, for "de", "German" or that token itself."""
    name = language.strip().lower().removeprefix("<|").removesuffix("|>")
    codes = json.loads((resources.files("workbench.resources") / "languages.json").read_text(encoding="utf-8"))
    return f"<|{codes.get(name, name)}|>"


def _look_up(tokens: dict[str, int], key: str, what: str, name: str) -> int:
    if key not in tokens:
        known = ", ".join(sorted(token.strip("<|>") for token in tokens))
        raise WorkbenchError(f"{name} asks for the {what}, which the model does not have.", f"Use one of {known}.")
    return tokens[key]
