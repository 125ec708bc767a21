"""Find the KV cache: what enters or leaves the graph and is also the keys or values of an attention."""

from dataclasses import dataclass

import onnx_ir as ir

from workbench.graph.kv_cache.flow import FUSED, is_fused_present, keys_and_values, sources
from workbench.graph.kv_cache.layout import bytes_per_token, length_axis
from workbench.graph.model.description import CacheInfo
from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.attention_operators import STATE_OPERATORS
from workbench.graph.transforms.surgery import branch_of
from workbench.graph.transforms.values import operator, rank_of


@dataclass(frozen=True)
class Switch:
    """The If of a merged decoder, the input that steers it, and that input's value on the first pass."""

    node: ir.Node
    flag: ir.Value
    first_pass: bool

    def dropped_nodes(self) -> set[ir.Node]:
        return set(branch_of(self.node, not self.first_pass).all_nodes())


@dataclass(frozen=True)
class Cache:
    past: list[ir.Value]
    """Inputs that grow with each token."""
    cross: list[ir.Value]
    """Inputs that hold the keys and values of an encoder's output."""
    states: list[ir.Value]
    """Inputs of a fixed size that a hybrid decoder's other layers carry from pass to pass."""
    bookkeeping: list[ir.Value]
    """Other inputs that only the cache needs."""
    present: list[ir.Value]
    switch: Switch | None
    info: CacheInfo


def find_cache(model: ir.Model) -> CacheInfo | None:
    cache = locate_cache(model.graph)
    return cache.info if cache else None


def locate_cache(graph: ir.Graph) -> Cache | None:
    attended = set(sources(keys_and_values(graph), scaled=True))
    if not attended and not any(map(is_fused_present, sources(graph.outputs))):
        return None
    inputs = fed_inputs(graph)
    candidates = [value for value in inputs if value in attended and (rank_of(value) or 3) >= 3]
    origins = {output: sources([output]) for output in graph.outputs}
    updated = set(sources(value for chain in origins.values() for value in chain if _is_update(value)))
    past = [value for value in candidates if value in updated or _fills_past_slot(value)]
    growing = set(past)
    present = [output for output, chain in origins.items() if _is_present(chain, attended, growing)]
    if not (past or present) or len(present) == len(graph.outputs):
        return None
    cross = [value for value in candidates if past and value not in growing and rank_of(value) == 4]
    switch = _find_switch(graph, past)
    size = _total_bytes(past or _growing(present, inputs))
    states = [value for value in inputs if _is_state(value)]
    present += [output for output in graph.outputs if _is_new_state(output)]
    removed = {*past, *cross, *states}
    dropped = switch.dropped_nodes() if switch else set()
    bookkeeping = [
        value
        for value in inputs
        if value not in removed and ((switch and value is switch.flag) or _only_serves_cache(value, dropped))
    ]
    removed.update(bookkeeping)
    info = CacheInfo(
        inputs=tuple(value.name or "" for value in inputs if value in removed),
        outputs=tuple(value.name or "" for value in present),
        bytes_per_token=size,
    )
    return Cache(past, cross, states, bookkeeping, present, switch, info)


def _is_update(value: ir.Value) -> bool:
    node = value.producer()
    return node is not None and (node.op_type == "Concat" or "Scatter" in node.op_type or is_fused_present(value))


def _fills_past_slot(value: ir.Value) -> bool:
    return any(operator(node) in FUSED and index in FUSED[operator(node)].past for node, index in value.uses())


def _is_present(chain: list[ir.Value], attended: set[ir.Value], past: set[ir.Value]) -> bool:
    if any(is_fused_present(value) or value in past for value in chain):
        return True
    # Hidden states can serve as keys too, but they are not split into heads.
    output = chain[0]
    has_heads = (rank_of(output) or 0) >= 4 or (output.name or "").startswith("present")
    return has_heads and any(value in attended and value.producer() for value in chain)


def _find_switch(graph: ir.Graph, past: list[ir.Value]) -> Switch | None:
    readers = {node for value in past for node in value.consumers()}
    for node in graph:
        if node.op_type != "If":
            continue
        flags = [value for value in sources(node.inputs) if value.is_graph_input()]
        if len(flags) == 1:
            reading = [taken for taken in (True, False) if not readers.isdisjoint(branch_of(node, taken).all_nodes())]
            if reading:
                return Switch(node, flags[0], first_pass=not reading[0])
    return None


def _is_state(value: ir.Value) -> bool:
    return bool(value.uses()) and all(
        operator(node) in STATE_OPERATORS and index in STATE_OPERATORS[operator(node)].past
        for node, index in value.uses()
    )


def _is_new_state(value: ir.Value) -> bool:
    node = value.producer()
    slots = STATE_OPERATORS.get(operator(node)) if node else None
    return slots is not None and value.index() in slots.present


def _only_serves_cache(value: ir.Value, dropped: set[ir.Node]) -> bool:
    return bool(value.uses()) and all(
        node in dropped or (operator(node) in FUSED and index in FUSED[operator(node)].bookkeeping)
        for node, index in value.uses()
    )


def _growing(present: list[ir.Value], inputs: list[ir.Value]) -> list[ir.Value]:
    """The outputs that grow with the tokens, and not with an encoder's output."""
    encoded = {str(value.shape[1]) for value in inputs if rank_of(value) == 3 and value.shape and len(inputs) > 1}
    own = [value for value in present if not value.shape or str(value.shape[length_axis(value)]) not in encoded]
    return own or present


def _total_bytes(tensors: list[ir.Value]) -> int | None:
    sizes = [bytes_per_token(tensor) or 0 for tensor in tensors]
    return sum(sizes) if all(sizes) else None
