"""Rewrite a decoder into the form that such a provider makes stateful."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import onnx_ir as ir

from workbench.graph.rewrites.cached_attention import cached_attention
from workbench.graph.rewrites.rewrite import Rewrite, required
from workbench.graph.rewrites.run import fit
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.dimensions import fix_dimensions
from workbench.graph.transforms.extract import extract
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.rounding import drop_dynamic_rounding
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.surgery import Names, inline_branch, remove_dead
from workbench.graph.transforms.values import reach, size_of
from workbench.plans.chat.decoder import Decoder, NotPackageable
from workbench.plans.chat.head import find_head
from workbench.stages.prepare import Fitting, fit_graph, user_operators
from workbench.targets.chat_layout import CacheNames

TOKENS, MASK, POSITIONS, LOGITS = "input_ids", "attention_mask", "position_ids", "logits"
"""The provider goes by these names."""

_BATCH, _NEW, _PAST, _TOTAL = "batch_size", "sequence_length", "past_sequence_length", "total_sequence_length"
_INT64 = ir.DataType.INT64


@dataclass(frozen=True)
class StatefulDecoder:
    model: ir.Model
    fitting: Fitting
    attention: Sequence[str]
    """The user's attention nodes, first to last."""
    distinct_layers: int
    """So many layers, from the first, hold every form of attention."""

    def fixed(self, new: int, total: int) -> ir.Model:
        """A copy in the shapes of one pass: `new` tokens, after a cache that fills the rest."""
        model = self.model.clone()
        fix_dimensions(model, {_BATCH: 1, _NEW: new, _PAST: total - new, _TOTAL: total})
        infer_shapes(model)
        return model

    def without_repeats(self, fixed: ir.Model) -> ir.Model:
        """The first layers, the rest of the last one after its attention, and the head."""
        if len(self.attention) <= self.distinct_layers:
            return fixed
        results = {origin_of(node): node.outputs[0] for node in fixed.graph}
        cut, last = results[self.attention[self.distinct_layers - 1]], results[self.attention[-1]]
        repeats = set(reach([cut], _computed_from)[1:]) - set(reach([last], _computed_from)[1:])
        outputs = [*(value for value in fixed.graph.outputs if value not in repeats), cut]
        return extract(fixed, outputs, given=repeats.__contains__)


def make_stateful(
    decoder: Decoder, names: CacheNames, context_length: int, rewrites: Sequence[Rewrite]
) -> StatefulDecoder:
    """Edits the decoder's model. Raises NotPackageable, with the reason."""
    model, user_ops = decoder.model, user_operators(decoder.model)
    attention = [origin_of(node) for node in decoder.attention]
    forms = [{name: each.value for name, each in node.attributes.items()} for node in decoder.attention]
    distinct_layers = max(2, 1 + max(map(forms.index, forms)))  # two layers share their masks
    for switch, limit in decoder.rotary_switches.items():
        inline_branch(model, switch, context_length > limit, Names(model.graph))
    for node in model.graph:
        drop_dynamic_rounding(node)
        for value in node.outputs:  # the inputs' dimensions are about to get other names
            if value.shape is not None and not value.shape.is_static():
                value.shape = ir.Shape([dim if isinstance(dim, int) else None for dim in value.shape])
    mask, positions = _declare_interface(decoder, names)
    _keep_last_position(model, decoder.logits)
    plain = fit(model, [cached_attention(mask, positions)])
    for node in decoder.attention:
        if node.graph:
            why = plain.declined.get(node.name or "", "Its cache holds neither float32 nor float16.")
            raise NotPackageable(f"its attention, {node.name}, has no plain form. {why.rstrip('.')}")
    remove_dead(model.graph)
    fitting = fit_graph(model, rewrites, apply=True)
    fitting = replace(fitting, user_ops=user_ops, changes=(*plain.applied, *fitting.changes))
    return StatefulDecoder(model, fitting, attention, distinct_layers)


def _declare_interface(decoder: Decoder, names: CacheNames) -> tuple[ir.Value, ir.Value]:
    """Returns the mask and the positions. The provider pairs the caches by their order, and reads the logits first."""
    graph = decoder.model.graph
    tokens, mask, positions = (
        _integer_input(graph, given, name, length)
        for given, name, length in (
            (decoder.tokens, TOKENS, _NEW),
            (decoder.mask, MASK, _TOTAL),
            (decoder.positions, POSITIONS, _NEW),
        )
    )
    pasts, presents = [], []
    for layer, node in enumerate(decoder.attention):
        if len(node.outputs) < 3 or not all(each.is_graph_output() for each in node.outputs[1:3]):
            raise NotPackageable(f"its attention, {node.name}, has no KV cache of its own")
        heads = node.attributes.get_int("kv_num_heads", 0)
        for side in (0, 1):
            past, present = required(node, 3 + side), node.outputs[1 + side]
            size = size_of(past, 3) or decoder.head_size
            past.name, past.shape = names[side] % layer, ir.Shape([_BATCH, heads, _PAST, size])
            present.name, present.shape = names[2 + side] % layer, ir.Shape([_BATCH, heads, _TOTAL, size])
            pasts.append(past)
            presents.append(present)
    decoder.logits.name = LOGITS
    graph.inputs[:] = [tokens, mask, positions, *pasts]
    graph.outputs[:] = [decoder.logits, *presents]
    return mask, positions


def _integer_input(graph: ir.Graph, given: ir.Value | None, name: str, length: str) -> ir.Value:
    value = ir.val(name, _INT64, [_BATCH, length])
    if given is None:
        return value
    narrowed = value
    if given.dtype and given.dtype != _INT64:
        cast = ir.node("Cast", [value], {"to": int(given.dtype)}, name=Names(graph).fresh(f"{name}/Cast"))
        graph.insert_before(graph[0], cast)
        narrowed = cast.outputs[0]
        narrowed.name, narrowed.type = f"{cast.name}/output", given.type
    given.replace_all_uses_with(narrowed)
    return value


def _keep_last_position(model: ir.Model, logits: ir.Value) -> None:
    """GenAI takes one row of logits from a stateful model. The provider cuts them only after some forms of head."""
    head = find_head(logits)
    if head is None:
        raise NotPackageable("no matrix product gives its logits")
    build = NodeBuilder(RewriteContext(model), head)
    head.replace_input_with(0, build.slice(required(head, 0), 1, -1, 2**31 - 1))
    vocabulary = size_of(logits, -1)
    for value in reach(head.outputs, _computed_from):
        value.shape = None
    logits.shape = ir.Shape([_BATCH, 1, vocabulary])


def _computed_from(value: ir.Value) -> list[ir.Value]:
    return [output for node in value.consumers() for output in node.outputs]
