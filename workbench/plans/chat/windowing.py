"""Turn a decoder into the stages of GenAI's `pipeline`: a token look-up, and a body of fixed length."""

import numpy as np
import onnx_ir as ir

from workbench.graph.model.signature import dim_name
from workbench.graph.transforms.dimensions import fix_dimensions
from workbench.graph.transforms.extract import extract
from workbench.graph.transforms.surgery import Names, inline_branch, remove_dead
from workbench.graph.transforms.values import operand, operator, reach, stored_tensor
from workbench.plans.chat.decoder import ATTENTION, Decoder, NotPackageable
from workbench.plans.chat.lengths import Lengths

PAST_LENGTH = "past_seq_len"
"""Despite the runtime's name for it, the position of the pass's last token, padding included."""
TOTAL_LENGTH = "total_seq_len"
LOOK_UPS = ("Gather", "GatherBlockQuantized")

_LENGTH_INPUTS = {5: (PAST_LENGTH, [1, 1]), 6: (TOTAL_LENGTH, [1])}
_INT32 = ir.TensorType(ir.DataType.INT32)


def lengths_of(decoder: Decoder) -> Lengths:
    short_rotary = min(decoder.rotary_switches.values(), default=None)
    return Lengths(decoder.context_length, decoder.cache_bytes_per_token, short_rotary)


def replace_mask(decoder: Decoder, context_length: int) -> None:
    """Give attention its two lengths as inputs, in place of the mask that grows with each token."""
    graph = decoder.model.graph
    names = Names(graph)
    for switch, limit in decoder.rotary_switches.items():
        inline_branch(decoder.model, switch, context_length > limit, names)
    for index, (name, shape) in _LENGTH_INPUTS.items():
        length = ir.Value(name=name, type=_INT32, shape=ir.Shape(shape))
        graph.inputs.append(length)
        for node in decoder.attention:
            node.replace_input_with(index, length)
    for node in decoder.attention:
        # GenAI's `pipeline` cannot size a cache layer by layer. local_window_size still limits what the layer sees.
        node.attributes.pop("sliding_window_cache", None)
    remove_dead(graph)
    if decoder.mask is not None:
        if readers := decoder.mask.consumers():
            raise NotPackageable(f"its node {readers[0].name} needs the attention mask, which a window does not have")
        graph.inputs.remove(decoder.mask)


def take_look_up(decoder: Decoder) -> ir.Model | None:
    """Cut the embedding look-up off as a model of any length, so that both graphs use one table."""
    graph = decoder.model.graph
    ids = reach([decoder.tokens], _reshaped)
    rows = [
        _dequantized(node.outputs[0])
        for node in graph
        if node.op_type in LOOK_UPS and operand(node, 1) in ids and operand(node, 0) not in ids
    ]
    if not rows:
        return None
    for value in rows:
        if value.shape is None and decoder.tokens.shape is not None:
            value.shape = ir.Shape([*decoder.tokens.shape, decoder.hidden_size])
        value.type = value.type or decoder.logits.type
    look_up = extract(decoder.model, rows, given=lambda _: False)
    for value in rows:
        fed = ir.Value(name=value.name, type=value.type, shape=value.shape)
        graph.inputs.append(fed)
        value.replace_all_uses_with(fed)
    remove_dead(graph)
    return look_up


def fixed_body(decoder: Decoder, length: int) -> ir.Model:
    """A copy that takes `length` tokens a pass. The cache's length stays open: only the CPU reads it."""
    model = decoder.model.clone()
    sizes = {dim_name(decoder.tokens, axis): size for axis, size in enumerate((1, length))}
    fix_dimensions(model, {name: size for name, size in sizes.items() if isinstance(name, str)})
    inputs = {value.name: value for value in model.graph.inputs}
    if decoder.positions is not None:
        _count_positions(model.graph, inputs[decoder.positions.name], inputs[PAST_LENGTH], length)
    for node in model.graph:
        if operator(node) == ATTENTION and node.outputs[0].shape is None:
            node.outputs[0].shape = ir.Shape([1, length, node.attributes.get_int("num_heads", 0) * decoder.head_size])
    tokens = inputs[decoder.tokens.name]
    if not tokens.uses():  # only the look-up reads them
        model.graph.inputs.remove(tokens)
    return model


def _count_positions(graph: ir.Graph, positions: ir.Value, last: ir.Value, length: int) -> None:
    """The runtime's own positions are wrong after a padded window, so they are counted back from the last one."""
    names = Names(graph)
    offsets = ir.Value(name=names.fresh("positions/offsets"), type=_INT32, shape=ir.Shape([1, length]))
    offsets.const_value = ir.tensor(np.arange(1 - length, 1, dtype=np.int32)[None], name=offsets.name)
    graph.register_initializer(offsets)
    counted = ir.Value(name=names.fresh("positions/int32"), type=_INT32, shape=ir.Shape([1, length]))
    typed = ir.Value(name=names.fresh("positions/typed"), type=positions.type, shape=ir.Shape([1, length]))
    add = ir.node("Add", [last, offsets], outputs=[counted], name=names.fresh("positions/Add"))
    to = {"to": int(positions.dtype or ir.DataType.INT64)}
    graph.insert_before(graph[0], [add, ir.node("Cast", [counted], to, outputs=[typed], name=names.fresh("positions"))])
    positions.replace_all_uses_with(typed)
    graph.inputs.remove(positions)


def _reshaped(ids: ir.Value) -> list[ir.Value]:
    return [node.outputs[0] for node in ids.consumers() if node.op_type in ("Cast", "Identity", "Reshape")]


def _dequantized(rows: ir.Value) -> ir.Value:
    match rows.consumers():
        case [node] if node.op_type == "DequantizeLinear" and all(
            value is None or stored_tensor(value) is not None for value in node.inputs[1:]
        ):
            return node.outputs[0]
    return rows
