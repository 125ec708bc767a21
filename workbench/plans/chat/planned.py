"""Tell the nodes that a package leaves on the CPU by design from those that the compiler refused."""

import msgspec
import onnx_ir as ir

from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.values import operator, reach
from workbench.plans.chat.decoder import ATTENTION
from workbench.records.report.report import Fallback, Placement

_NOTHING_TO_DO = "Nothing to do: a chat package is built that way."
_ATTENDS = "Attention reads the KV cache, which grows with each token, so it runs on the CPU."
_SERVES_ATTENTION = "It only prepares lengths or tables for attention."
_LOOKS_UP = "The embedding look-up copies one row for each token, so its table stays with the CPU."
_QUERY_KEY_VALUE = 3


def with_planned_marked(placement: Placement, sent: ir.Model) -> Placement:
    attention = [node for node in sent.graph if operator(node) == ATTENTION]
    extras = [value for node in attention for value in node.inputs[_QUERY_KEY_VALUE:]]
    behind = (value.producer() for value in reach(extras, _inputs_unless_attention))
    reasons = {origin_of(node): _SERVES_ATTENTION for node in behind if node}
    reasons |= {origin_of(node): _ATTENDS for node in attention}
    fallbacks = [
        msgspec.structs.replace(each, reason=reasons[each.node], advice=_NOTHING_TO_DO, remedy=None, planned=True)
        if each.node in reasons
        else each
        for each in placement.fallbacks
    ]
    return msgspec.structs.replace(placement, fallbacks=fallbacks)


def look_up_placement(look_up: ir.Model) -> Placement:
    fallbacks = [Fallback(origin_of(n), n.op_type, _LOOKS_UP, _NOTHING_TO_DO, planned=True) for n in look_up.graph]
    return Placement(cpu_nodes=len(fallbacks), fallbacks=fallbacks, nodes={each.node: "cpu" for each in fallbacks})


def _inputs_unless_attention(value: ir.Value) -> tuple[ir.Value | None, ...]:
    node = value.producer()
    return tuple(node.inputs) if node and operator(node) != ATTENTION else ()
