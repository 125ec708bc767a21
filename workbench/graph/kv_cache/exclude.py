"""Turn a decoder into the model that it is on its first pass, when the past is empty."""

import onnx_ir as ir

from workbench.graph.kv_cache.detect import locate_cache
from workbench.graph.kv_cache.flow import carried
from workbench.graph.kv_cache.layout import known_sizes, length_axis
from workbench.graph.kv_cache.lengths import token_input, unify_lengths
from workbench.graph.kv_cache.merged import take_branch
from workbench.graph.kv_cache.refusals import check_excludable
from workbench.graph.model.description import CacheInfo
from workbench.graph.transforms.attention_operators import ATTENTION_OPERATORS
from workbench.graph.transforms.builder import NodeBuilder, RewriteContext
from workbench.graph.transforms.surgery import Names, remove_dead, replace_value
from workbench.graph.transforms.values import operator

_CACHE_ATTRIBUTES = (
    "k_quant_type",
    "kv_cache_bit_width",
    "past_present_share_buffer",
    "sliding_window_cache",
    "v_quant_type",
)


def exclude_kv_cache(model: ir.Model) -> CacheInfo | None:
    """Remove the cache in place, and return what was removed. A model that has none, or is refused, stays as it is."""
    graph = model.graph
    cache = locate_cache(graph)
    if cache is None:
        return None
    check_excludable(graph, cache)
    context = RewriteContext(model)
    tokens = token_input(graph, cache)
    shapes = {past: _empty_shape(past) for past in cache.past + cache.cross if past.shape}
    if tokens is not None:
        unify_lengths(graph, cache, tokens)
    present = set(cache.present)
    graph.outputs[:] = [output for output in graph.outputs if output not in present]
    for state in cache.states:
        for reader, index in state.uses():
            reader.replace_input_with(index, None)
    if cache.switch:
        take_branch(cache.switch, context, first_pass=True)
    _bypass({value for past in cache.past for value in carried(past)}, context.names)
    remove_dead(graph)
    context.made.clear()  # Some of those nodes may just have been removed.
    for past, shape in shapes.items():
        if past.uses() and tokens is not None:
            _answer_shape_readers(past, shape, tokens, context)
    removed = set(cache.info.inputs)
    graph.inputs[:] = [value for value in graph.inputs if value.name not in removed]
    remove_dead(graph)
    return cache.info


def _empty_shape(past: ir.Value) -> list[int | None]:
    sizes = known_sizes(past)
    sizes[length_axis(past)] = 0
    return sizes


def _bypass(empty: set[ir.Value], names: Names) -> None:
    for node in dict.fromkeys(node for value in empty for node in value.consumers()):
        if slots := ATTENTION_OPERATORS.get(operator(node)):
            # The present outputs stay on the node: without them the CPU takes a kernel that rounds differently.
            for index in (*slots.past, *slots.bookkeeping):
                if index < len(node.inputs):
                    node.replace_input_with(index, None)
            for name in _CACHE_ATTRIBUTES:
                node.attributes.pop(name, None)
            for index in slots.present:
                if index < len(node.outputs):
                    node.outputs[index].type = node.outputs[index].shape = None
        elif node.op_type == "Concat":
            rest = [value for value in node.inputs if value and value not in empty]
            if not rest:
                continue
            node.resize_inputs(len(rest))
            for index, value in enumerate(rest):
                node.replace_input_with(index, value)
            if len(rest) == 1:
                replace_value(node.outputs[0], rest[0], names)


def _answer_shape_readers(past: ir.Value, sizes: list[int | None], tokens: ir.Value, context: RewriteContext) -> None:
    """Positions and masks are derived from the past's shape. They now see that of an empty one."""
    for reader, index in list(past.uses()):
        build = NodeBuilder(context, reader)
        batch = build.op("Gather", build.op("Shape", tokens), build.constant([0]))
        shape = build.op("Concat", *(batch if size is None else build.constant([size]) for size in sizes), axis=0)
        if reader.op_type == "Shape":
            start, end = reader.attributes.get_int("start", 0), reader.attributes.get_int("end", len(sizes))
            part = shape if (start, end) == (0, len(sizes)) else build.slice(shape, 0, start, end)
            replace_value(reader.outputs[0], part, context.names)
        else:
            empty = build.cast(build.op("ConstantOfShape", shape), past.dtype or ir.DataType.FLOAT)
            reader.replace_input_with(index, empty)
