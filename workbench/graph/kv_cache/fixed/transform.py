"""Turn a decoder whose cache grows into one that takes a token, its position and a cache of a fixed length.

The cache is padded on the left. Each step drops its oldest slot, so every Concat stays as it is and gives the next
step's input. The graph then has the shapes of the last position, and what depended on the real one is looked up.
"""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
import onnx_ir as ir

from workbench.base.errors import WorkbenchError
from workbench.graph.kv_cache.fixed.growth import Growth, Sizes, infer_sizes, measure_growth
from workbench.graph.kv_cache.fixed.masking import find_softmaxes, mask_unused_slots
from workbench.graph.kv_cache.fixed.positional import Positional, Seed
from workbench.graph.kv_cache.fixed.signature import StepSignature, read_step_signature
from workbench.graph.kv_cache.fixed.tables import tabulate
from workbench.graph.kv_cache.layout import known_sizes, length_axis
from workbench.graph.kv_cache.refusals import EXPORT_WITH_PAST, cannot_fix
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.surgery import remove_dead
from workbench.graph.transforms.values import Array, size_of

SHORTEST_CACHE = 2


@dataclass(frozen=True)
class FixedCache:
    """The names by which a loop drives the decoder."""

    tokens: str
    position: str
    logits: str
    presents: dict[str, str]
    """Each cache input, with the output that feeds it in the next step. All start as zeros."""


def fix_kv_cache(
    model: ir.Model,
    length: int,
    given: Mapping[str, Sizes] | None = None,
    check_cancelled: Callable[[], None] = lambda: None,
) -> FixedCache:
    """Edit the decoder in place. `given` has the shapes of the inputs that an encoder supplies."""
    graph = model.graph
    step = read_step_signature(graph)
    graph.outputs[:] = [step.logits, *step.presents.values()]
    remove_dead(graph)
    inputs = _input_growth(step, given or {})
    growth = measure_growth(model, inputs)
    positional = Positional(model, growth, _seeds(step, inputs))
    softmaxes = find_softmaxes(positional, growth)
    _check_presents(step, growth)
    kept = [node for node in graph if not positional.computes(node)]

    context = RewriteContext(model)
    position = ir.val(context.names.fresh("position"), ir.DataType.INT32, [1])
    tabulate(positional, growth, position, length, context, check_cancelled)
    mask_unused_slots(softmaxes, position, length, context)
    for past in step.presents:
        axis = inputs[past].axes[0]
        for reader, index in past.uses():
            reader.replace_input_with(index, NodeBuilder(context, reader).slice(past, axis, 1, length))
    remove_dead(graph)
    graph.inputs[:] = [step.tokens, position, *(v for v in (*step.others, *step.cross) if v.uses()), *step.presents]

    sizes = infer_sizes(model, {value: inputs[value].at(length) for value in graph.inputs if value in inputs})
    for node in kept:
        if node.graph and any(v.uses() and sizes.get(v) != growth[v].at(length - 1) for v in node.outputs):
            advice = "If the model attends to a sliding window, choose a --context-length within that window."
            raise cannot_fix(node, f"treats a past of {length - 1:,} tokens unlike a short one", advice)
    presents = {past.name or "": present.name or "" for past, present in step.presents.items()}
    return FixedCache(step.tokens.name or "", position.name or "", step.logits.name or "", presents)


def _input_growth(step: StepSignature, given: Mapping[str, Sizes]) -> dict[ir.Value, Growth]:
    def single(value: ir.Value) -> Sizes:
        return tuple(size_of(value, axis) or 1 for axis in range(len(value.shape or ())))

    found = {value: Growth.along(single(value)) for value in (step.tokens, *step.positions)}
    found |= {mask: Growth.along(single(mask), len(single(mask)) - 1) for mask in step.masks}
    for past in step.presents:
        axis, sizes = length_axis(past), known_sizes(past)
        if sizes[axis] is not None or single(step.tokens) != (1, 1):
            advice = "Use the model as it was exported, before its dimensions were fixed."
            raise cannot_fix(past.consumers()[0], f"is built for fixed sizes of {past.name} or of the tokens", advice)
        found[past] = Growth.along(tuple(0 if i == axis else size or 1 for i, size in enumerate(sizes)), axis)
    for value in (*step.cross, *step.others):
        if value.name in given:
            found[value] = Growth.along(given[value.name or ""])
        elif value.uses():
            advice = "Keep the export's encoder in the decoder's folder." if step.cross else EXPORT_WITH_PAST
            raise WorkbenchError(f"The decoder takes {value.name}, and nothing here supplies it.", advice)
    return found


def _seeds(step: StepSignature, inputs: Mapping[ir.Value, Growth]) -> dict[ir.Value, Seed]:
    def content(value: ir.Value, position: int) -> Array:
        dtype = (value.dtype or ir.DataType.INT64).numpy()
        return np.full(inputs[value].at(position), 1 if value in step.masks else position, dtype)

    return {value: functools.partial(content, value) for value in (*step.masks, *step.positions)}


def _check_presents(step: StepSignature, growth: Mapping[ir.Value, Growth]) -> None:
    for past, present in step.presents.items():
        if growth.get(present) != Growth(growth[past].at(1), growth[past].rate):
            raise cannot_fix(present.producer() or past.consumers()[0], f"does not append one token to {past.name}")
