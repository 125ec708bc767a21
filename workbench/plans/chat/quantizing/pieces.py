"""Run a decoder on the CPU a layer at a time, so that only one layer's weights are in memory."""

import contextlib
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import onnx_ir as ir

from workbench.base.events import Stage
from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.rounding import drop_dynamic_rounding
from workbench.graph.transforms.values import Array, made_by, operator, size_of
from workbench.plans.chat.chunks import Body
from workbench.plans.chat.decoder import ATTENTION, Decoder
from workbench.plans.chat.prepare import WindowedDecoder
from workbench.plans.chat.quantizing.products import compute_weights, is_product, rounded_bits
from workbench.plans.chat.windowing import PAST_LENGTH, TOTAL_LENGTH
from workbench.stages.context import Context
from workbench.stages.session import REFERENCE, Session, open_session
from workbench.worker.messages.sessions import LEAN
from workbench.worker.messages.writing import Cache, Wiring


@dataclass(frozen=True)
class Piece:
    """It takes any number of tokens."""

    model: ir.Model
    caches: Sequence[Cache]
    is_head: bool
    needed_later: Collection[str]
    """What the pieces after it take, and the logits."""

    @property
    def results(self) -> list[str]:
        return [value.name or "" for value in self.model.graph.outputs if value.name in self.needed_later]

    def exact(self) -> "Piece":
        """A copy without the CPU's own rounding of activations."""
        model = self.model.clone()
        for node in model.graph:
            drop_dynamic_rounding(node)
        return replace(self, model=model)


def wiring_of(decoder: Decoder) -> Wiring:
    positions = decoder.positions.name if decoder.positions else None
    return Wiring(decoder.tokens.name or "", positions, PAST_LENGTH, TOTAL_LENGTH, decoder.logits.name or "")


def cut_pieces(windowed: WindowedDecoder) -> list[Piece]:
    """The look-up, each layer, and each slice of the head."""
    decoder = windowed.decoder
    body = Body(decoder.model.clone(), windowed.head, 1, decoder.hidden_size)
    count = len(body.weights())
    models = body.cut([range(index, index + 1) for index in range(count)])
    heads = [index >= (body.first_of_head or count) for index in range(count)]
    if windowed.look_up:
        models, heads = [windowed.look_up.clone(), *models], [False, *heads]
    pieces: list[Piece] = []
    needed = {decoder.logits.name or ""}
    for model, is_head in zip(reversed(models), reversed(heads), strict=True):
        caches = _caches(model, decoder.head_size)
        for value in (*fed_inputs(model.graph), *(value for node in model.graph for value in node.outputs)):
            value.shape = None
        pieces.insert(0, Piece(model, caches, is_head, frozenset(needed)))
        needed |= {value.name or "" for value in fed_inputs(model.graph)}
    return pieces


def _caches(model: ir.Model, head_size: int) -> list[Cache]:
    return [
        Cache(
            past.name or "",
            present.name or "",
            node.attributes.get_int("kv_num_heads", 1),
            size_of(past, -1) or head_size,
            str(past.dtype.numpy()),
        )
        for node in model.graph
        if operator(node) == ATTENTION
        for past, present in zip(node.inputs[3:5], node.outputs[1:], strict=False)
        if past and past.dtype and not made_by(past, ATTENTION[1])
    ]


class Track:
    """One text on its way through the pieces. What it carries from one to the next lies on disk."""

    def __init__(self, context: Context, values: Mapping[str, Array]) -> None:
        self._folder = context.new_folder()
        self._files: dict[str, Path] = {}
        self._written = 0
        self.put(values)

    @classmethod
    def start(cls, context: Context, wiring: Wiring, tokens: Sequence[int]) -> "Track":
        return cls(context, wiring.feeds(np.array([tokens]), 0))

    def __getitem__(self, name: str) -> Array:
        array: Array = np.load(self._files[name])
        return array

    def values(self) -> dict[str, Array]:
        return {name: self[name] for name in self._files}

    def put(self, values: Mapping[str, Array]) -> None:
        for name, array in values.items():
            self._written += 1
            self._files[name] = self._folder / f"{self._written}.npy"
            np.save(self._files[name], array)

    def advance(self, piece: Piece, session: Session, also: Collection[str] = ()) -> dict[str, Array]:
        """Returns what went in and what came out, and `also`."""
        feeds = {cache.past: cache.empty(1) for cache in piece.caches}
        for value in fed_inputs(piece.model.graph):
            if value.name and value.dtype and value.name not in feeds:
                feeds[value.name] = self[value.name].astype(value.dtype.numpy(), copy=False)
        made = session.run(feeds, dict.fromkeys([*piece.results, *also]))
        for name in self._files.keys() - piece.needed_later:
            self._files.pop(name).unlink()
        self.put({name: made[name] for name in piece.results})
        return feeds | made

    def close(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


@contextlib.contextmanager
def with_weights(context: Context, piece: Piece) -> Iterator[Piece]:
    """An exact copy whose weights are computed already, and lie on disk while the block runs."""
    folder, copy = context.new_folder(), piece.exact()
    try:
        context.compute(lambda: compute_weights(copy.model, folder / "weights"))
        yield copy
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def open_piece(context: Context, model: ir.Model) -> contextlib.AbstractContextManager[Session]:
    """Prepacking makes 4-bit products ten times faster, and would only double the memory of float ones."""
    is_packed = rounded_bits(model) and not any(map(is_product, model.graph))
    runner = replace(REFERENCE, entries=dict.fromkeys(LEAN, "0")) if is_packed else REFERENCE
    return open_session(context, runner, model, brief=True, optimise=False, cached=False)


def logits_of(
    context: Context, windowed: WindowedDecoder, texts: Sequence[Sequence[int]], whose: str, stage: Stage
) -> list[Track]:
    """Each track ends with the logits at each of its text's tokens."""
    pieces, wiring = context.compute(lambda: cut_pieces(windowed)), wiring_of(windowed.decoder)
    tracks = [Track.start(context, wiring, tokens) for tokens in texts]
    for number, piece in enumerate(pieces, 1):
        context.progress(stage, f"running {whose}, piece {number} of {len(pieces)}", count=(number - 1, len(pieces)))
        with with_weights(context, piece) as ready, open_piece(context, ready.model) as session:
            for track in tracks:
                track.advance(ready, session)
    return tracks
