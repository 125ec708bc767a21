"""The part that each input and output of a decoder with a past plays in a step."""

from dataclasses import dataclass

import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.kv_cache.detect import locate_cache
from workbench.graph.kv_cache.flow import FUSED, sources
from workbench.graph.kv_cache.lengths import kept_inputs, token_input, total_length_axes
from workbench.graph.kv_cache.refusals import EXPORT_WITH_PAST, cannot_fix
from workbench.graph.model.signature import fed_inputs
from workbench.graph.transforms.surgery import bodies_of
from workbench.graph.transforms.values import operator, rank_of

_FUSED_ADVICE = (
    f"For a model from GenAI's builder, compile its folder without --pipeline. Otherwise: {EXPORT_WITH_PAST}"
)


@dataclass(frozen=True)
class StepSignature:
    tokens: ir.Value
    logits: ir.Value
    presents: dict[ir.Value, ir.Value]
    """Each past input, with the output that feeds it in the next step."""
    masks: list[ir.Value]
    """Masks over the past and the new token."""
    positions: list[ir.Value]
    cross: list[ir.Value]
    """The keys and values of an encoder's output."""
    others: list[ir.Value]
    """What else is the same in every step, such as the encoder's mask."""


def read_step_signature(graph: ir.Graph) -> StepSignature:
    cache = locate_cache(graph)
    if cache is None or not cache.past:
        raise WorkbenchError("The decoder takes no KV cache, so it cannot run one token at a time.", EXPORT_WITH_PAST)
    for node in graph:
        if bodies_of(node):
            raise cannot_fix(node, "holds control flow")
        if operator(node) in FUSED:
            raise cannot_fix(node, "is a fused attention, whose cache cannot be masked", _FUSED_ADVICE)
    tokens = token_input(graph, cache)
    if tokens is None or rank_of(tokens) != 2 or not (tokens.dtype and tokens.dtype.is_integer()):
        raise WorkbenchError("The decoder takes no token ids, so it cannot be fed its own output.", EXPORT_WITH_PAST)
    if shapeless := [value.name for value in fed_inputs(graph) if value.shape is None]:
        raise WorkbenchError(f"The decoder does not declare the shape of {shapeless[0]}.", EXPORT_WITH_PAST)
    origins = {output: set(sources([output])) for output in graph.outputs}
    presents = {}
    for past in cache.past:
        if (present := next((output for output, chain in origins.items() if past in chain), None)) is None:
            raise cannot_fix(past.consumers()[0], f"reads {past.name}, and no output gives its next value")
        presents[past] = present
    results = [output for output in graph.outputs if output.name not in cache.info.outputs]
    masks = [value for value, _ in total_length_axes(graph, cache)]
    rest = [value for value in kept_inputs(graph, cache) if value is not tokens and value not in masks]
    positions = [value for value in rest if "position" in (value.name or "").lower()]
    logits = next((output for output in results if output.name == "logits"), results[0])
    others = [value for value in rest if value not in positions]
    return StepSignature(tokens, logits, presents, masks, positions, cache.cross, others)
