"""Feed the unedited decoder so that it computes what the edited one does."""

from collections.abc import Mapping

import numpy as np
import onnx_ir as ir

from workbench.graph.kv_cache.detect import locate_cache
from workbench.graph.kv_cache.layout import known_sizes, length_axis
from workbench.graph.kv_cache.lengths import token_input
from workbench.graph.model.signature import dim_name
from workbench.graph.transforms.attention_operators import ATTENTION_OPERATORS
from workbench.graph.transforms.values import Array, operand, operator


def first_pass_feeds(original: ir.Model, dims: Mapping[str, int]) -> dict[str, Array]:
    """A value for each input that exclusion removes. `dims` are those of the edited model."""
    cache = locate_cache(original.graph)
    if cache is None:
        return {}
    tokens = token_input(original.graph, cache)
    batch = sequence = 1
    if tokens is not None:
        batch, sequence = (_size(tokens, axis, dims) or 1 for axis in (0, 1))
    feeds, growing = {}, set(cache.past)
    for value in (*cache.past, *cache.cross, *cache.states, *cache.bookkeeping):
        shape = [_size(value, axis, dims) for axis in range(len(value.shape or ()))]
        if value in growing and shape:
            shape = known_sizes(value)
            axis = length_axis(value)
            shape[axis] = shape[axis] or _capacity(value, sequence)
        flag = cache.switch is not None and value is cache.switch.flag and cache.switch.first_pass
        dtype = (value.dtype or ir.DataType.FLOAT).numpy()
        feeds[value.name or ""] = np.full([batch if size is None else size for size in shape], flag, dtype)
    return feeds


def _size(value: ir.Value, axis: int, dims: Mapping[str, int]) -> int | None:
    dim = dim_name(value, axis)
    return dim if isinstance(dim, int) else dims.get(dim)


def _capacity(past: ir.Value, sequence: int) -> int:
    """Zero, except for the operators that treat the past as a buffer to write into."""
    for node in past.consumers():
        if node.attributes.get_int("sliding_window_cache"):
            return node.attributes.get_int("local_window_size", 0)
        slots = ATTENTION_OPERATORS.get(operator(node))
        if slots and node.op_type != "GroupQueryAttention" and any(operand(node, i) for i in slots.bookkeeping):
            return sequence
    return 0
