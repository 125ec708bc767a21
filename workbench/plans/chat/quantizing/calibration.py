"""Take the calibration texts through a float decoder, layer by layer: ranges, 4-bit weights, and the harm they do."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import onnx_ir as ir
from msgspec import Struct

from workbench.base.errors import WorkbenchError
from workbench.base.keys import Key, key_of
from workbench.graph.model.weights import append_tensor
from workbench.graph.transforms.values import MICROSOFT, Array, made_by, stored_tensor
from workbench.plans.chat.decoder import ATTENTION
from workbench.plans.chat.prepare import WindowedDecoder
from workbench.plans.chat.quantizing.integer_graph import Range, in_blocks, may_be_integer
from workbench.plans.chat.quantizing.pieces import Piece, Track, cut_pieces, open_piece, wiring_of, with_weights
from workbench.plans.chat.quantizing.products import is_product, matrix_of, read
from workbench.plans.chat.quantizing.rounding import Activity, Correlations, in_4_bits
from workbench.plans.chat.quantizing.texts import Text
from workbench.stages.context import Context
from workbench.targets.chat_layout import BlockForm

_HORIZON = 2
"""A product's harm is the error that it leaves in the hidden state this many layers on."""
_PROBE_TOKENS = 128
_TEXTS_FOR_THE_HEAD = 8
"""Logits are large, and only their range is wanted."""
_BLOCKS_FILE = "blocks"


class _Rounded(Struct):
    offsets: tuple[int, int]
    harm: float = 0.0


class _Record(Struct):
    """Of one piece."""

    ranges: dict[str, Range] = {}
    rounded: dict[str, _Rounded] = {}


@dataclass(frozen=True)
class Blocked:
    """A product in 4 bits."""

    packed: ir.TensorProtocol
    scales: ir.TensorProtocol
    harm: float


@dataclass(frozen=True)
class Calibration:
    ranges: Mapping[str, Range]
    blocked: Mapping[str, Blocked]
    """By node."""


@dataclass
class _Work:
    piece: Piece
    key: Key
    ranges_key: Key
    """Of a calibration that rounds nothing, and finds the same ranges."""
    folder: Path
    record: _Record | None
    probes: dict[str, Track] = field(default_factory=dict)
    """The probe text after each product alone was rounded."""


def calibrate(
    context: Context, windowed: WindowedDecoder, texts: Sequence[Text], form: BlockForm | None, source: Key
) -> Calibration:
    """`source` stands for the decoder and the texts. Without a `form`, no weights are rounded to 4 bits.

    Raises TaskFailed or WorkerDied.
    """
    work = []
    for piece in context.compute(lambda: cut_pieces(windowed)):
        # The head's slices keep their names when another budget cuts them otherwise.
        sizes = [matrix_of(node).size for node in piece.model.graph if is_product(node)]
        names, folder = [node.name for node in piece.model.graph], context.new_folder()
        key, ranges_key = (key_of("layer", source, each, names, sizes) for each in (form, None))
        found = context.reuse.find(key, _Record, folder)
        work.append(_Work(piece, key, ranges_key, folder, found[0] if found else None))
    if any(each.record is None for each in work):
        _Pass(context, windowed, texts, form).through(work)
    ranges, blocked = dict[str, Range](), dict[str, Blocked]()
    for each in work:
        assert each.record
        ranges |= each.record.ranges
        for node in each.piece.model.graph:
            if form and node.name and node.name in each.record.rounded:
                blocked[node.name] = _blocked(node, each.folder, each.record.rounded[node.name], form)
    return Calibration(ranges, blocked)


def _blocked(node: ir.Node, folder: Path, rounded: _Rounded, form: BlockForm) -> Blocked:
    depth, width = matrix_of(node).shape.numpy()

    def stored(offset: int, dtype: ir.DataType, *shape: int) -> ir.ExternalTensor:
        size = int(np.prod(shape) * dtype.itemsize)
        return ir.ExternalTensor(folder / _BLOCKS_FILE, offset, size, dtype, shape=ir.Shape(shape), name="")

    packed = stored(rounded.offsets[0], ir.DataType.UINT8, width, depth // form.size, form.size // 2)
    return Blocked(packed, stored(rounded.offsets[1], ir.DataType.FLOAT, width, depth // form.size), rounded.harm)


class _Pass:
    def __init__(
        self,
        context: Context,
        windowed: WindowedDecoder,
        texts: Sequence[Text],
        form: BlockForm | None,
    ) -> None:
        self._context, self._form = context, form
        self._has_look_up = windowed.look_up is not None
        wiring = wiring_of(windowed.decoder)
        # Error feedback fits the texts that it sees, so the harm is measured on another.
        probe = max(texts, key=lambda text: len(text.tokens) - text.start)
        self._probe = Track.start(context, wiring, probe.tokens[:_PROBE_TOKENS])
        self._tracks = [Track.start(context, wiring, text.tokens) for text in texts if text is not probe]

    def through(self, work: Sequence[_Work]) -> None:
        waiting: list[_Work] = []
        for index, each in enumerate(work):
            self._context.progress(
                "quantize", f"calibrating, piece {index + 1} of {len(work)}", count=(index, len(work))
            )
            is_layer = not each.piece.is_head and not (index == 0 and self._has_look_up)
            is_new, before = each.record is None, self._probe.values()
            with with_weights(self._context, each.piece) as piece:
                products = self._products(piece) if is_new and is_layer else []
                ranges, inputs = self._run(piece, products, [track for one in waiting for track in one.probes.values()])
                if is_new:
                    each.record = _Record(ranges)
                    self._round(replace(each, piece=piece), products, inputs, before)
                    waiting.append(each)
            is_last_layer = index + 1 == len(work) or work[index + 1].piece.is_head
            while waiting and (is_last_layer or len(waiting) > _HORIZON):
                self._finish(waiting.pop(0), each.piece)
        for track in (self._probe, *self._tracks):
            track.close()

    def _products(self, piece: Piece) -> list[ir.Node]:
        form = self._form
        products = filter(is_product, piece.model.graph)
        return [node for node in products if form and matrix_of(node).shape.numpy()[0] % form.size == 0]

    def _run(
        self, piece: Piece, products: Sequence[ir.Node], probes: Sequence[Track]
    ) -> tuple[dict[str, Range], dict[str, Correlations]]:
        model = piece.model.clone()
        watched = _watched(model)
        model.graph.outputs.extend(each for each in watched if each.producer() and not each.is_graph_output())
        made = [each.name or "" for each in watched if each.producer()]
        depths = {node.inputs[0].name or "": matrix_of(node).shape.numpy()[0] for node in products if node.inputs[0]}
        inputs = {name: Correlations(depth) for name, depth in depths.items()}
        seen: dict[str, list[Range]] = {each.name or "": [] for each in watched}
        with open_piece(self._context, model) as session:
            for track in self._tracks[: _TEXTS_FOR_THE_HEAD if piece.is_head else None]:
                values = track.advance(piece, session, made)
                for name, ranges in seen.items():
                    ranges += _range_of(name, values[name])
                for name, correlations in inputs.items():
                    correlations.add(values[name].reshape(-1, depths[name]))
            for track in () if piece.is_head else (self._probe, *probes):
                track.advance(piece, session)
        return {name: _joined(ranges) for name, ranges in seen.items() if ranges}, inputs

    def _round(
        self, work: _Work, products: Sequence[ir.Node], inputs: dict[str, Correlations], before: Mapping[str, Array]
    ) -> None:
        form, context = self._form, self._context
        assert work.record
        while form and inputs:
            name, correlations = inputs.popitem()
            activity = context.compute(lambda: Activity.of(correlations))  # noqa: B023
            for node in (each for each in products if each.inputs[0] and each.inputs[0].name == name):
                blocks = context.compute(lambda: in_4_bits(read(matrix_of(node)), activity, form))  # noqa: B023
                with (work.folder / _BLOCKS_FILE).open("ab") as file:
                    packed, scales = (append_tensor(file, [each.tobytes()]) for each in blocks)
                work.record.rounded[node.name or ""] = _Rounded((packed, scales))
        for node in products:
            assert form and node.name
            model = work.piece.model.clone()
            model.opset_imports.setdefault(MICROSOFT, 1)
            blocked = _blocked(node, work.folder, work.record.rounded[node.name], form)
            in_blocks(model, model.graph.node(node.name), blocked.packed, blocked.scales)
            work.probes[node.name] = Track(context, before)
            with open_piece(context, model) as session:
                work.probes[node.name].advance(work.piece, session)

    def _finish(self, work: _Work, reached: Piece) -> None:
        assert work.record
        outputs = reached.model.graph.outputs
        hidden = [each.name for each in outputs if each.name in reached.results and not made_by(each, ATTENTION[1])]
        for name, track in work.probes.items():
            errors = (_relative_error(track[each], self._probe[each]) for each in hidden or reached.results if each)
            work.record.rounded[name].harm = sum(errors)
            track.close()
        self._context.reuse.keep(work.key, work.record, work.folder)
        if self._form:
            self._context.reuse.keep(work.ranges_key, _Record(work.record.ranges))


def _watched(model: ir.Model) -> list[ir.Value]:
    """The tensors that an integer operator could read or write."""
    values = (value for node in model.graph if may_be_integer(node) for value in (*node.inputs, *node.outputs[:1]))
    return list(dict.fromkeys(value for value in values if value and stored_tensor(value) is None))


def _range_of(name: str, values: Array) -> list[Range]:
    """None for what is no float32 tensor of tokens."""
    if values.dtype != np.float32 or values.ndim < 2 or not values.size:
        return []
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise WorkbenchError(
            f"The tensor {name} holds NaN or infinity on the CPU, so it has no range.",
            "Check that the folder gives sound answers, with: workbench ask",
        )
    rows = values.reshape(-1, values.shape[-1])
    return [Range(low, high, float(np.median(np.sqrt(np.einsum("ij,ij->i", rows, rows) / rows.shape[1]))))]


def _joined(ranges: Sequence[Range]) -> Range:
    lows, highs, sizes = zip(*ranges, strict=True)
    return Range(min(lows), max(highs), float(np.median(sizes)))


def _relative_error(actual: Array, expected: Array) -> float:
    """Each token counts the same, however large it is."""
    errors, sizes = (np.square(each, dtype=np.float64).sum(-1) for each in (actual - expected, expected))
    return float(np.mean(errors / np.maximum(sizes, 1e-30)))
