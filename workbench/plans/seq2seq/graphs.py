"""Turn an export into an encoder and a decoder of fixed shapes that fit each other."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import onnx_ir as ir

from workbench.base.errors import UsageError, WorkbenchError
from workbench.base.limits import MAX_FIXED_CACHE_TOKENS
from workbench.graph.kv_cache.cross import move_cross_attention
from workbench.graph.kv_cache.fixed.growth import Sizes, infer_sizes
from workbench.graph.kv_cache.fixed.tables import TooFewPositions
from workbench.graph.kv_cache.fixed.transform import SHORTEST_CACHE, FixedCache, fix_kv_cache
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.dimensions import require_settled
from workbench.graph.model.loading import DATA_FILES
from workbench.graph.model.sidecar_configs import read_config
from workbench.graph.model.signature import input_infos
from workbench.graph.transforms.apply import Applied, apply_edits
from workbench.graph.transforms.edits import Edits
from workbench.graph.transforms.surgery import remove_dead
from workbench.plans.seq2seq.original import OpenedExport
from workbench.worker.messages.decoding import Wiring

DEFAULT_CONTEXT_LENGTH = 256

_POSITION_KEYS = ("max_target_positions", "max_position_embeddings", "n_positions")


@dataclass(frozen=True)
class Graphs:
    encoder: ir.Model | None
    decoder: ir.Model
    wiring: Wiring
    context_length: int
    applied: Applied


def position_limit(folder: Path, keys: tuple[str, ...] = _POSITION_KEYS) -> int | None:
    """The most tokens that the decoder takes, if config.json says."""
    values = map(read_config(folder, "config.json").get, keys)
    return next((value for value in values if type(value) is int and value >= SHORTEST_CACHE), None)


def default_context_length(folder: Path) -> int:
    """Whisper's whole context, since a piece of speech cannot be continued. Otherwise a usual reply's length."""
    if whisper := position_limit(folder, _POSITION_KEYS[:1]):
        return min(whisper, MAX_FIXED_CACHE_TOKENS)
    return min(DEFAULT_CONTEXT_LENGTH, position_limit(folder) or DEFAULT_CONTEXT_LENGTH)


def fix_graphs(
    opened: OpenedExport, dims: Mapping[str, int], context_length: int | None, check_cancelled: Callable[[], None]
) -> Graphs:
    """This uses up `opened`'s graphs."""
    if context_length is not None and context_length < SHORTEST_CACHE:
        raise UsageError("A cache of one token holds no past.", "Choose a --context-length of 2 or more.")
    if context_length is not None and context_length > MAX_FIXED_CACHE_TOKENS:
        raise UsageError(
            f"A cache of {context_length:,} tokens is past the limit of {MAX_FIXED_CACHE_TOKENS:,}.",
            "Choose a smaller --context-length.",
        )
    encoder, folder = opened.encoder, opened.export.folder
    batch = batch_dimensions(input_infos(encoder or opened.decoder))
    if several := next((name for name in batch if dims.get(name, 1) != 1), None):
        raise UsageError("A pipeline generates for one input at a time.", f"Leave out --dim {several}.")
    applied, given, from_encoder = Applied(dims=dict.fromkeys(batch, 1)), dict[str, Sizes](), {}
    if encoder:
        applied = apply_edits(encoder, Edits({**dims, **applied.dims}), folder, propose=True)
        require_settled(applied.dimensions, applied.dims)
        from_encoder = opened.wiring.from_encoder | {name: name for name in opened.growing.from_first_pass}
        sizes = _add_cross_attention(opened, encoder)
        given = {name: sizes[source] for name, source in from_encoder.items() if source in sizes}
        if count := len(opened.growing.from_first_pass):
            applied.changes.append(f"Moved {count} cross-attention keys and values into the encoder")

    length = context_length or default_context_length(folder)
    try:
        decoder, cache = _fixed(opened.decoder, length, given, check_cancelled)
    except TooFewPositions as error:
        if context_length or error.positions < SHORTEST_CACHE:
            raise
        length = error.positions
        decoder, cache = _fixed(opened.decoder, length, given, check_cancelled)
    applied.changes.append(f"Gave the KV cache a fixed size of {length:,} tokens")
    if context_length is None:
        applied.notes.append(f"--context-length was not given, so the cache holds {length:,} tokens.")

    taken = {value.name for value in decoder.graph.inputs}
    from_encoder = {name: source for name, source in from_encoder.items() if name in taken}
    if encoder:
        encoder.graph.outputs[:] = [value for value in encoder.graph.outputs if value.name in from_encoder.values()]
        remove_dead(encoder.graph)
    wiring = Wiring(cache.tokens, (cache.position,), cache.logits, cache.presents, from_encoder)
    return Graphs(encoder, decoder, wiring, length, applied)


def batch_dimensions(inputs: Iterable[TensorInfo]) -> list[str]:
    """Those that a pipeline fixes at 1. The user gives sizes for the encoder's other dimensions."""
    firsts = (each.shape[0] for each in inputs if each.shape and len(each.shape) > 1)
    return list(dict.fromkeys(name for name in firsts if isinstance(name, str)))


def _add_cross_attention(opened: OpenedExport, encoder: ir.Model) -> dict[str | None, Sizes]:
    """Returns the shapes of the encoder's inputs and outputs."""
    assert opened.first_pass is not None
    states = encoder.graph.outputs[0]
    if (shape := infer_sizes(encoder, {}).get(states)) is None:
        raise WorkbenchError(
            f"The shape of the encoder's output {states.name} does not follow from its inputs' shapes.",
            "Check the values of --dim, or compile the folder without --pipeline.",
        )
    if cross := list(opened.growing.from_first_pass):
        encoder.meta[DATA_FILES] = opened.first_pass.meta.get(DATA_FILES, {}) | encoder.meta.get(DATA_FILES, {})
        move_cross_attention(encoder, opened.first_pass, cross, shape)
    return {value.name: sizes for value, sizes in infer_sizes(encoder, {}).items()}


def _fixed(
    decoder: ir.Model, length: int, given: Mapping[str, Sizes], check_cancelled: Callable[[], None]
) -> tuple[ir.Model, FixedCache]:
    model = decoder.clone()
    model.meta[DATA_FILES] = decoder.meta.get(DATA_FILES, {})
    return model, fix_kv_cache(model, length, given, check_cancelled)
