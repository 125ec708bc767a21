"""The stage behind --quantize for a GenAI folder: a decoder in, a guarded decoder with integer products out."""

import functools
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

import msgspec

from workbench.base.files import absolute
from workbench.base.keys import Key, key_of
from workbench.base.wording import counted
from workbench.graph.model.summary import weight_bytes
from workbench.graph.transforms.origins import origin_of
from workbench.plans.chat.prepare import WindowedDecoder
from workbench.plans.chat.quantizing.calibration import Calibration, calibrate
from workbench.plans.chat.quantizing.products import rounded_bits
from workbench.plans.chat.quantizing.quality import Judge, open_author, require_same_model, running_on_the_cpu
from workbench.plans.chat.quantizing.schemes import Variant, float_form, variant_of
from workbench.plans.chat.quantizing.texts import Author, Text, author_key, share_out, write_texts
from workbench.records.report.quantization import Candidate, GuardMissed, Layer, Precision, Quantization
from workbench.records.request.request import Request
from workbench.samples.figures import Figures
from workbench.samples.next_tokens import text_miss
from workbench.samples.prompts import read_prompts
from workbench.stages.context import Context
from workbench.targets.chat_layout import ChatLayout

_USUAL_GUARD, _STRICT_GUARD = 0.8, 0.9


@dataclass(frozen=True)
class QuantizedDecoder:
    windowed: WindowedDecoder | None
    """None if the source's own weights were the best candidate."""
    record: Quantization
    changes: Sequence[str]


@dataclass(frozen=True)
class _Trial:
    scheme: Precision
    variant: Variant | None
    figures: Figures
    bytes: int


def guard_for(request: Request, original: Author) -> float:
    """A loss that the user did not name, or that adds to an unknown one, is held to more."""
    options = request.quantization
    if options.guard is not None:
        return options.guard
    is_strict = options.quantize == "auto" or rounded_bits(original.windowed.decoder.model)
    return _STRICT_GUARD if is_strict else _USUAL_GUARD


class Quantizer:
    """Its methods raise TaskFailed or WorkerDied. What is slow to make is kept, for a later job or an evaluation."""

    def __init__(self, context: Context, request: Request, source: Author, layout: ChatLayout) -> None:
        self._context, self._request, self._source, self._layout = context, request, source, layout
        self.original, reference = source, request.package.reference
        if reference:
            self.original = open_author(context, reference, request.package, layout)
            require_same_model(self.original.config, source.config)
        users: list[str] = []
        if request.data.samples:
            with context.privately():
                users, notes = read_prompts(absolute(request.data.samples), request.data.reading())
                context.note(*notes)
        self._calibrating, self._held_out = share_out(users)
        self.own_prompts = len({each.text for each in (*self._calibrating, *self._held_out)} & set(users))
        self._calibrations: dict[bool, Calibration] = {}

    @functools.cached_property
    def texts(self) -> tuple[list[Text], list[Text]]:
        """Those that calibrate, and those that judge."""
        context, prompts = self._context, [*self._calibrating, *self._held_out]
        texts = write_texts(context, self.original, prompts, self._request.package.memory_budget, "quantize")
        return texts[: len(self._calibrating)], texts[len(self._calibrating) :]

    @functools.cached_property
    def key(self) -> Key:
        """Of all that a calibration is made from."""
        return key_of(author_key(self._context, self._source), self.texts[0], self._request.compiler.keep_on_cpu)

    @property
    def texts_digest(self) -> str:
        """The same source and texts give the same weights."""
        return hashlib.sha256(msgspec.json.encode([text.tokens for text in self.texts[0]])).hexdigest()[:16]

    @functools.cached_property
    def floats(self) -> tuple[WindowedDecoder, bool]:
        return self._context.compute(lambda: float_form(self._source.windowed, self._request.compiler.keep_on_cpu))

    def calibration(self, *, in_4_bits: bool) -> Calibration:
        if not (self._calibrations.get(True) or self._calibrations.get(in_4_bits)):
            form = self._layout.block_form if in_4_bits else None
            self._calibrations[in_4_bits] = calibrate(self._context, self.floats[0], self.texts[0], form, self.key)
        return self._calibrations.get(True) or self._calibrations[False]

    def variant(self, scheme: Precision) -> Variant:
        calibration = self.calibration(in_4_bits=scheme == "w4a16")
        self._context.progress("quantize", f"making {scheme}")
        return variant_of(self._context, self.floats[0], calibration, in_4_bits=scheme == "w4a16")


def quantize_decoder(context: Context, request: Request, source: Author, layout: ChatLayout) -> QuantizedDecoder:
    """Raises GuardMissed, or another WorkbenchError."""
    options, quantizer = request.quantization, Quantizer(context, request, source, layout)
    with running_on_the_cpu():
        judge = Judge(
            context, quantizer.original, quantizer.texts[1], guard_for(request, quantizer.original), "quantize"
        )

        def trial(scheme: Precision) -> _Trial:
            variant = None if scheme == "float" else quantizer.variant(scheme)
            windowed = variant.windowed if variant else source.windowed
            size = sum(weight_bytes(model) for model in (windowed.decoder.model, windowed.look_up) if model)
            made_from = key_of(quantizer.key, scheme, layout.block_form, source.windowed.budget_mib)
            figures = judge.of_decoder(windowed, scheme if variant else "the source", made_from)
            return _Trial(scheme, variant, figures, size)

        assert options.quantize
        trials = [trial("w4a16" if options.quantize == "auto" else options.quantize)]
        if options.quantize == "auto":
            trials += [trial("w8a16"), trial("float")]
    passing = [each for each in trials if not text_miss(each.figures)]
    passing = passing or [each for each in trials if each.scheme == "float"]  # it can miss against a reference
    chosen = next(iter(passing), trials[0])  # they are in the order of their speed
    if options.quantize == "auto" and options.prefer == "size":
        chosen = min(passing, key=lambda each: each.bytes)
    record = _record(quantizer, source, trials, chosen)
    if not passing:
        raise GuardMissed(text_miss(chosen.figures), record)
    variant = chosen.variant
    return QuantizedDecoder(variant.windowed if variant else None, record, _changes(quantizer, chosen))


def _record(quantizer: Quantizer, source: Author, trials: Sequence[_Trial], chosen: _Trial) -> Quantization:
    candidates = tuple(
        Candidate(
            each.scheme,
            0 if each.variant is None else sum(bits > int(each.scheme[1]) for bits in each.variant.bits.values()),
            each.figures.agreement,
            None,
            not text_miss(each.figures),
            each.bytes,
            chosen=each is chosen and (each.scheme == "float" or not text_miss(each.figures)),
            measure="tokens",
            kl=each.figures.kl,
        )
        for each in trials
    )
    is_own = quantizer.original is source
    return Quantization(
        scheme=chosen.scheme,
        samples=len(quantizer.texts[0]),
        held_out=len(quantizer.texts[1]),
        least_agreement=chosen.figures.weakest().least,
        passed=not text_miss(chosen.figures),
        figures=chosen.figures,
        candidates=candidates,
        ranking=_ranking(quantizer, chosen),
        own_prompts=quantizer.own_prompts,
        texts_digest=quantizer.texts_digest,
        reference="" if is_own else quantizer.original.folder.name,
        source_bits=rounded_bits(source.windowed.decoder.model),
    )


def _ranking(quantizer: Quantizer, chosen: _Trial) -> tuple[Layer, ...]:
    if chosen.variant is None:
        return ()
    in_4_bits = chosen.scheme == "w4a16"
    blocked = quantizer.calibration(in_4_bits=True).blocked if in_4_bits else {}
    floats, layers = quantizer.floats[0], []
    for name, bits in chosen.variant.bits.items():
        node, harm = origin_of(floats.decoder.model.graph.node(name)), blocked[name].harm if name in blocked else 0.0
        op = floats.user_ops.get(node, "MatMul")
        if bits == 16:
            layers.append(Layer(node, op, harm, "float"))
        elif in_4_bits:
            layers.append(Layer(node, op, harm, "w8a16" if bits == 8 else None))
    return tuple(sorted(layers, key=lambda layer: -layer.harm))


def _changes(quantizer: Quantizer, chosen: _Trial) -> list[str]:
    variant = chosen.variant
    if variant is None:
        return []
    changes = ["Rotated the residual stream, so that 16 bits hold it"] if quantizer.floats[1] else []
    line = f"Quantized to {chosen.scheme}: {variant.mean_bits:.1f} bits a weight in the layers, and 8 in the head"
    if chosen.scheme == "w4a16" and 4 not in variant.bits.values():
        line += ". No product has 4 bits, which need inputs in whole blocks"
    if variant.wide_tensors:
        line += f". Left in float, as too wide for 16 bits: {counted(variant.wide_tensors, 'tensor')}"
    return [*changes, line]
