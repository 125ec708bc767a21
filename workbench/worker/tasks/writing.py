"""Have a decoder continue many prompts in step, so that its weights are read once for all of them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from workbench.worker.channel import Channel
from workbench.worker.messages.providers import Provider
from workbench.worker.messages.writing import ContinueTexts, PieceFile
from workbench.worker.tasks.decoding import typed_feeds
from workbench.worker.tasks.sessions import open_session

_TEMPERATURE = 0.8
_SHORTEST_REPLY = 8
_FIRST_PASS = 24
"""Tokens of each row. With several rows, attention takes more than one only while its cache is empty."""
_ENTRIES = {"session.intra_op.allow_spinning": "0"}


def continue_texts(channel: Channel, task: ContinueTexts) -> list[list[int]]:
    pieces = [_Piece(piece, index, task) for index, piece in enumerate(task.pieces)]
    random = np.random.default_rng(0)
    rows = [list(prompt) for prompt in task.prompts]
    lengths: dict[int, int] = {}
    position = 0
    while min(map(len, rows)) < task.length and len(lengths) < len(rows):
        stop = position + 1 if position else min(_FIRST_PASS, *map(len, rows))
        logits = _last_logits(pieces, task, np.array([row[position:stop] for row in rows]), position)
        position = stop
        for index, row in enumerate(rows):
            if len(row) == position:
                scores = logits[index] / _TEMPERATURE - np.log(random.standard_exponential(logits.shape[1]))
                if position < len(task.prompts[index]) + _SHORTEST_REPLY:
                    scores[[end for end in task.ends if end < len(scores)]] = -np.inf
                row.append(int(scores.argmax()))
                if row[-1] in task.ends:
                    lengths.setdefault(index, len(row))
        channel.tell(position)
    return [row[: lengths.get(index)] for index, row in enumerate(rows)]


def _last_logits(pieces: Sequence["_Piece"], task: ContinueTexts, tokens: Any, position: int) -> Any:
    values = task.wiring.feeds(tokens, position)
    for piece in pieces:
        values = piece.run(values, position)
    return values[task.wiring.logits][:, -1].astype(np.float32)


class _Piece:
    def __init__(self, piece: PieceFile, number: int, task: ContinueTexts) -> None:
        self._piece, self._rows = piece, len(task.prompts)
        self._spill = task.spill / str(number) if task.spill else None
        self._caches = {cache.past: cache.empty(self._rows) for cache in piece.caches}
        self._session: Any = None

    def run(self, values: dict[str, Any], position: int) -> dict[str, Any]:
        session = self._session or open_session(self._piece.model, Provider(), _ENTRIES, arena=False)
        if self._piece.is_head:
            values = {name: array[:, -1:] if array.ndim == 3 else array for name, array in values.items()}
        pasts = self._read(position) if self._spill and position else self._caches
        names = [tensor.name for tensor in session.get_outputs()]
        made = dict(zip(names, session.run(names, typed_feeds(session, values | pasts)), strict=True))
        presents = {cache.past: made.pop(cache.present) for cache in self._piece.caches}
        if self._spill:
            self._append(presents, position)
        else:
            self._session, self._caches = session, presents
        return {name: array for name, array in (values | made).items() if name in self._piece.needed_later}

    def _append(self, presents: dict[str, Any], position: int) -> None:
        """A file holds one position after another, so that only the new ones are written."""
        for index, present in enumerate(presents.values()):
            with open(f"{self._spill}-{index}", "ab") as file:
                file.write(present[:, :, position:].transpose(2, 0, 1, 3).tobytes())

    def _read(self, length: int) -> dict[str, Any]:
        pasts = {}
        for index, cache in enumerate(self._piece.caches):
            stored = np.memmap(
                f"{self._spill}-{index}", cache.dtype, "r", shape=(length, self._rows, cache.heads, cache.head_size)
            )
            pasts[cache.past] = np.array(stored.transpose(1, 2, 0, 3), order="C")
        return pasts
