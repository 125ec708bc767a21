"""Decide whether a GenAI decoder can be packaged for the NPU, and read what packaging needs to know of it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.genai.config.config_text import ConfigText
from workbench.genai.config.sections import DECODER, find_sections
from workbench.graph.model.loading import load_model
from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.values import MICROSOFT, operand, operator, size_of, small_constant
from workbench.plans.chat.loading import whole_number
from workbench.targets.compiled import compiled_for

ATTENTION = (MICROSOFT, "GroupQueryAttention")
BUILDER_COMMAND = "python -m onnxruntime_genai.models.builder -m MODEL_ID -o FOLDER -p int4 -e cpu"

_PAST = (3, 4)
_QUERY_NORM = 14
_COMPUTES_IN = (ir.DataType.FLOAT, ir.DataType.FLOAT16)


class NotPackageable(WorkbenchError):
    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(
            f"The decoder cannot be packaged for the NPU: {reason}.",
            advice or f"Export it with the model builder's default options: {BUILDER_COMMAND}",
        )
        self.reason = reason


@dataclass(frozen=True)
class Decoder:
    model: ir.Model
    tokens: ir.Value
    mask: ir.Value | None
    positions: ir.Value | None
    logits: ir.Value
    attention: list[ir.Node]
    head_size: int
    hidden_size: int
    context_length: int

    def in_model(self, model: ir.Model) -> "Decoder":
        """The same decoder in an edited copy of its model."""
        ends = {value.name: value for value in (*model.graph.inputs, *model.graph.outputs)}
        return replace(
            self,
            model=model,
            tokens=ends[self.tokens.name],
            mask=self.mask and ends.get(self.mask.name),
            positions=self.positions and ends[self.positions.name],
            logits=ends[self.logits.name],
            attention=[node for node in model.graph if operator(node) == ATTENTION],
        )

    @property
    def cache_bytes_per_token(self) -> int:
        return sum(
            node.attributes.get_int("kv_num_heads", 0) * (size_of(past, 3) or self.head_size) * past.dtype.bitwidth // 8
            for node in self.attention
            for past in _pasts(node)
            if past.dtype
        )

    @property
    def rotary_switches(self) -> dict[ir.Node, int]:
        """Each If that picks longer rotary tables (LongRoPE), with the length past which it does."""
        limits = {node: _length_limit(node, self.mask) for node in self.model.graph if node.op_type == "If"}
        return {node: limit for node, limit in limits.items() if limit is not None}


def decoder_file(folder: Path, config: ConfigText) -> Path:
    sections = find_sections(config)
    filename = sections[DECODER].filename if DECODER in sections else None
    if filename:
        return folder / filename.replace("\\", "/")
    raise WorkbenchError(
        "The folder has no decoder in one file. If it is a compiled package, it cannot be compiled again.",
        _other_parts_advice(config) or "Compile the folder that it was made from.",
    )


def open_decoder(folder: Path, config: ConfigText) -> Decoder:
    """Raises NotPackageable, with the reason."""
    model = load_model(decoder_file(folder, config))
    if built := compiled_for(model):
        raise WorkbenchError(
            f"The decoder is already compiled, for {built.chip or built.provider}.",
            "Compile the folder that it was made from.",
        )
    inputs, outputs = fed_inputs(model.graph), list(model.graph.outputs)
    tokens, mask, positions = (
        _named(inputs, config.get("model", DECODER, "inputs", role) or role)
        for role in ("input_ids", "attention_mask", "position_ids")
    )
    attention = [node for node in model.graph if operator(node) == ATTENTION]
    embeddings = _named(inputs, config.get("model", DECODER, "inputs", "inputs_embeds") or "inputs_embeds")
    is_fed = tokens is None or embeddings is not None or "encoder" in find_sections(config)
    advice = _other_parts_advice(config)
    if is_fed and advice:
        raise NotPackageable("another part feeds it, and GenAI's decoder pipeline takes token ids only", advice)
    if not attention:
        raise NotPackageable("it has no GroupQueryAttention, the one attention whose cache allows fixed shapes")
    if tokens is None or tokens.shape is None or len(tokens.shape) != 2:
        raise NotPackageable("it has no input_ids of the shape [batch, sequence]")
    logits = _named(outputs, config.get("model", DECODER, "outputs", "logits") or "logits")
    if logits is None:
        raise NotPackageable("it has no logits")
    head_size, hidden_size = (whole_number(config, DECODER, key) for key in ("head_size", "hidden_size"))
    length = whole_number(config, "context_length")
    decoder = Decoder(model, tokens, mask, positions, logits, attention, head_size, hidden_size, length)
    _require_plain(decoder)
    return decoder


def require_quantizable(decoder: Decoder) -> None:
    if decoder.attention[0].outputs[0].dtype == ir.DataType.FLOAT16:
        raise WorkbenchError(
            "The decoder computes in float16, and quantizing starts from one that computes in float32.",
            f"Leave out --quantize, or export it for the CPU: {BUILDER_COMMAND.replace('int4', 'fp32')}",
        )
    if any(node.op_type == "QuantizeLinear" for node in decoder.model.graph):
        raise WorkbenchError("The decoder's activations are quantized already.", "Leave out --quantize.")


def _require_plain(decoder: Decoder) -> None:
    graph = decoder.model.graph
    if not any(past.is_graph_input() for past in _pasts(decoder.attention[0])):
        raise NotPackageable("its attention has no KV cache")
    known = {decoder.tokens, decoder.mask, decoder.positions, *(p for node in decoder.attention for p in _pasts(node))}
    if extra := next((value for value in fed_inputs(graph) if value not in known), None):
        raise NotPackageable(
            f"it takes {extra.name}, which is neither tokens nor attention's cache",
            "A recurrent state would take in a window's padding. Choose a model whose layers all use attention, "
            f"and export it with: {BUILDER_COMMAND}",
        )
    if size_of(decoder.tokens, 1) is not None:
        raise NotPackageable("its sequence length is fixed already")
    if size_of(decoder.logits, 1) == 1:
        raise NotPackageable("it gives logits for the last position only, which in a window is padding")
    if decoder.positions is not None and len(decoder.positions.shape or ()) != 2:
        raise NotPackageable("its positions have several axes")
    dtype = decoder.attention[0].outputs[0].dtype
    if dtype and dtype not in _COMPUTES_IN:
        raise NotPackageable(f"it computes in {dtype.name.lower()}, which the NPU does not have")
    if any(operand(node, _QUERY_NORM) is not None for node in decoder.attention):
        raise NotPackageable("its attention normalises queries and keys itself, which only a GPU's kernel does")
    switches = decoder.rotary_switches
    for node in graph:
        if node not in switches and any(each.type == ir.AttributeType.GRAPH for each in node.attributes.values()):
            raise NotPackageable(f"its node {node.name} is a branch or a loop")


def _other_parts_advice(config: ConfigText) -> str:
    others = [name for name, section in find_sections(config).items() if section.filename and name != DECODER]
    return f"Compile other parts instead, with --part SECTION=TARGET: {', '.join(others)}." if others else ""


def _named(values: list[ir.Value], name: Any) -> ir.Value | None:
    return next((value for value in values if value.name == name), None)


def _pasts(node: ir.Node) -> list[ir.Value]:
    pasts = (operand(node, index) for index in _PAST)
    return [past for past in pasts if past is not None]


def _length_limit(node: ir.Node, mask: ir.Value | None) -> int | None:
    """The N of `If(Greater(Gather(Shape(mask)), N))`."""
    value, steps = operand(node, 0), []
    while value is not None:
        producer = value.producer()
        if producer is None:
            break
        steps.append(producer)
        value = operand(producer, 0)
    if value is not mask or [step.op_type for step in steps] != ["Greater", "Gather", "Shape"]:
        return None
    limit = small_constant(operand(steps[0], 1))
    return int(limit.item()) if limit is not None and limit.size == 1 else None
