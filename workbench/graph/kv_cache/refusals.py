"""Refuse a cache that cannot be excluded, or cannot be given a fixed size."""

from collections.abc import Iterator

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.kv_cache.detect import Cache
from workbench.graph.kv_cache.flow import CARRIERS, carried
from workbench.graph.kv_cache.layout import length_axis
from workbench.graph.kv_cache.lengths import token_input, total_length_axes
from workbench.graph.transforms.attention_operators import ATTENTION_OPERATORS
from workbench.graph.transforms.values import operand, operator, size_of

EXPORT_WITH_PAST = 'Export it with Optimum, with a task that ends in "-with-past" and without its optimisation.'
_USE_FIRST_PASS = "Use the export's first-pass or merged decoder (decoder_model.onnx, decoder_model_merged.onnx)."
_EXPORT_AGAIN = "Keep the cache, or export the model again without one."
_USE_OPEN_SHAPES = "Exclude the cache from the model as it was exported, before its dimensions were fixed."


def check_excludable(graph: ir.Graph, cache: Cache) -> None:
    """Runs before any edit, so that a refused model stays unchanged."""
    dropped = cache.switch.dropped_nodes() if cache.switch else set()

    def readers(tensor: ir.Value) -> Iterator[tuple[ir.Node, int]]:
        for value in carried(tensor):
            for node, index in value.uses():
                if node not in dropped and node.op_type not in ("Shape", "Size", *CARRIERS):
                    yield node, index

    for tensor in cache.cross:
        for node, _ in readers(tensor):
            why = f"needs the encoder's keys and values from {tensor.name}, and this model cannot compute them"
            raise _cannot_exclude(node, why, _USE_FIRST_PASS)
    tokens = token_input(graph, cache)
    fixed_totals = {size_of(value, axis) for value, axis in total_length_axes(graph, cache)} - {None}
    for tensor in cache.past:
        for node, index in readers(tensor):
            slots = ATTENTION_OPERATORS.get(operator(node))
            if node.op_type != "Concat" and not (slots and index in slots.past):
                raise _cannot_exclude(
                    node, f"uses {tensor.name} in a way that has no equivalent without a cache", _EXPORT_AGAIN
                )
            if tokens is None or tensor.shape is None:
                raise _cannot_exclude(
                    node, f"reads {tensor.name}, and the inputs' shapes are not declared", _EXPORT_AGAIN
                )
            length = size_of(tensor, length_axis(tensor))
            if size_of(tokens, 1) == 1:
                why = f"gets one token at a time, so all its context comes from {tensor.name}"
                raise _cannot_exclude(node, why, _USE_FIRST_PASS)
            if (length and not slots) or fixed_totals - {size_of(tokens, 1)}:
                raise _cannot_exclude(node, f"is built for a past of a fixed length in {tensor.name}", _USE_OPEN_SHAPES)
            if node.op_type == "GroupQueryAttention" and operand(node, 16) is not None:
                raise _cannot_exclude(
                    node, "takes its prompt in chunks (query_seqlens), which needs a cache", _EXPORT_AGAIN
                )


def _cannot_exclude(node: ir.Node, why: str, advice: str) -> WorkbenchError:
    return WorkbenchError(f"Cannot exclude the KV cache: the {node.op_type} node {node.name} {why}.", advice)


def cannot_fix(node: ir.Node, why: str, advice: str = EXPORT_WITH_PAST) -> WorkbenchError:
    return WorkbenchError(f"Cannot give the KV cache a fixed size: the {node.op_type} node {node.name} {why}.", advice)
