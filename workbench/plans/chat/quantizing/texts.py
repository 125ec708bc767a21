"""The texts that calibrate and judge a decoder: prompts, with replies that the model writes itself."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.events import Stage
from workbench.base.keys import Key, key_of
from workbench.genai.config.config_text import ConfigText
from workbench.graph.model.loading import load_model
from workbench.graph.model.summary import weight_bytes
from workbench.plans.chat.decoder import decoder_file
from workbench.plans.chat.folder_runs import text_files_key
from workbench.plans.chat.loading import chat_template, whole_number
from workbench.plans.chat.prepare import WindowedDecoder
from workbench.plans.chat.quantizing.pieces import cut_pieces, wiring_of
from workbench.plans.chat.resources import free_memory
from workbench.stages.context import Context
from workbench.stages.handover import hand_over
from workbench.stages.model_keys import model_key
from workbench.worker.messages.writing import ContinueTexts, EncodePrompts, PieceFile

_USUAL_LENGTH, LONGEST_TEXT = 128, 512
_LARGE_MODEL, _LENGTH_IF_LARGE = 10**9, 96
"""In weights, and in tokens. Such a model takes seconds for each token."""
_REPLY_SHARE = 1 / 4
_JOB_BYTES = 330 * 2**20
_OPENINGS_KEPT = 4
"""Even beside the user's prompts: a text's first token sets the widest ranges, and a template always has the same."""


class Prompt(NamedTuple):
    text: str
    is_question: bool = True
    """If not, it is the opening of a text, and does not go through the chat template."""


class Text(Struct, frozen=True):
    prompt: str
    tokens: list[int]
    start: int
    """Of the reply."""


@dataclass(frozen=True)
class Author:
    """A GenAI folder, opened."""

    folder: Path
    config: ConfigText
    windowed: WindowedDecoder


class _BuiltIn(Struct):
    questions: list[str]
    openings: list[str]


def built_in(use: Literal["calibrating", "held_out"]) -> list[Prompt]:
    stored = (resources.files("workbench.resources") / "prompts.json").read_bytes()
    found = msgspec.json.decode(stored, type=dict[str, _BuiltIn])[use]
    return [*(Prompt(text, False) for text in found.openings), *map(Prompt, found.questions)]


def share_out(users: Sequence[str]) -> tuple[list[Prompt], list[Prompt]]:
    """Those that calibrate and those that judge. The user's come first, and built-in ones make up the number."""
    calibrating, held_out = built_in("calibrating"), built_in("held_out")
    count = min(len(users) // 3, len(held_out))
    judging = [*map(Prompt, users[:count]), *held_out]
    others = [*calibrating[:_OPENINGS_KEPT], *map(Prompt, users[count:]), *calibrating[_OPENINGS_KEPT:]]
    judging = list(dict.fromkeys(judging))[: len(held_out)]
    return [each for each in dict.fromkeys(others) if each not in judging][: len(calibrating)], judging


def author_key(context: Context, author: Author) -> Key:
    """Of all that decides its answers to texts of the length that is written here. Its options are no part of that."""
    config, windowed = author.config, author.windowed
    length, switch = windowed.context_length, windowed.lengths.short_rotary
    lengths = min(length, LONGEST_TEXT), switch is not None and length > switch
    decoder = config.get("model", "decoder")
    wiring = (
        {key: value for key, value in decoder.items() if not key.endswith("_options")}
        if isinstance(decoder, dict)
        else None
    )
    graph = model_key(context, load_model(decoder_file(author.folder, config)))
    files = text_files_key(context, author.folder)
    return key_of(
        graph, files, chat_template(author.folder), wiring, _ends(config), config.get("model", "vocab_size"), lengths
    )


def write_texts(
    context: Context, author: Author, prompts: Sequence[Prompt], budget_mib: int | None, stage: Stage
) -> list[Text]:
    """A model that does not fit the budget is read anew for each token. Raises TaskFailed or WorkerDied."""
    context.progress(stage, "generating sample replies")
    key = key_of("texts", author_key(context, author), prompts)
    return context.reuse.once(key, list[Text], lambda: _written(context, author, prompts, budget_mib, stage))


def _written(
    context: Context, author: Author, prompts: Sequence[Prompt], budget_mib: int | None, stage: Stage
) -> list[Text]:
    windowed, has_template = author.windowed, bool(chat_template(author.folder))
    with context.worker(fresh=True) as worker:
        asked = [(each.text, each.is_question and has_template) for each in prompts]
        encoded = worker.call(EncodePrompts(author.folder, asked))
        _require_tokens(encoded, whole_number(author.config, "vocab_size"))
        is_large = sum(each.number for each in windowed.weights) > _LARGE_MODEL
        wanted = max(
            _LENGTH_IF_LARGE if is_large else _USUAL_LENGTH, round(max(map(len, encoded)) / (1 - _REPLY_SHARE))
        )
        length = min(wanted, LONGEST_TEXT, windowed.context_length)
        encoded = [_shortened(tokens, max(int(length * (1 - _REPLY_SHARE)), 1)) for tokens in encoded]
        pieces = context.compute(lambda: cut_pieces(windowed))
        files = [
            PieceFile(hand_over(context, each.model), list(each.caches), each.is_head, list(each.needed_later))
            for each in pieces
        ]
        weights = sum(weight_bytes(each.model) for each in pieces)
        needed = _JOB_BYTES + 2 * weights + len(prompts) * length * windowed.lengths.cache_bytes_per_token
        spill = context.new_folder() if needed > (budget_mib * 2**20 if budget_mib else free_memory() // 2) else None
        task = ContinueTexts(files, wiring_of(windowed.decoder), encoded, length, _ends(author.config), spill)
        written = worker.call(
            task,
            lambda at: context.progress(
                stage, f"generating sample replies, token {at} of {length}", count=(at, length)
            ),
        )
    for path in spill.iterdir() if spill else ():
        path.unlink()
    return [Text(each.text, tokens, len(own)) for each, own, tokens in zip(prompts, encoded, written, strict=True)]


def _require_tokens(encoded: Sequence[Sequence[int]], vocabulary: int) -> None:
    if not all(encoded):
        raise WorkbenchError("The tokenizer makes no token of one of the prompts.", "Leave that prompt out.")
    highest = max(map(max, encoded))
    if highest >= vocabulary:
        raise WorkbenchError(
            f"The tokenizer gives the token {highest:,}, and the model has {vocabulary:,}.",
            "Use the tokenizer that was exported with the model.",
        )


def _shortened(tokens: list[int], most: int) -> list[int]:
    """Without its middle, so that the template's start and end stay."""
    if len(tokens) <= most:
        return tokens
    return tokens[: most // 2] + tokens[most // 2 - most :]


def _ends(config: ConfigText) -> list[int]:
    found = config.get("model", "eos_token_id")
    return [int(each) for each in (found if isinstance(found, list) else [found]) if isinstance(each, int | float)]
