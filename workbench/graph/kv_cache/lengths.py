"""Without a past there is one length: the mask's is the sequence's."""

import re

import onnx_ir as ir

from workbench.graph.kv_cache.detect import Cache
from workbench.graph.kv_cache.layout import known_sizes, length_axis
from workbench.graph.model.signature import dim_name, fed_inputs
from workbench.graph.transforms.values import rank_of

Dim = int | str


def kept_inputs(graph: ir.Graph, cache: Cache) -> list[ir.Value]:
    removed = set(cache.info.inputs)
    return [value for value in fed_inputs(graph) if value.name not in removed]


def token_input(graph: ir.Graph, cache: Cache) -> ir.Value | None:
    """The ids or embeddings, whose first two axes are the batch and the sequence."""
    candidates = [value for value in kept_inputs(graph, cache) if (rank_of(value) or 0) >= 2]
    words = ("mask", "encoder", "position", "type")
    return min(candidates, key=lambda value: [word in _name(value) for word in words], default=None)


def total_length_axes(graph: ir.Graph, cache: Cache) -> list[tuple[ir.Value, int]]:
    """The axes of the remaining inputs that count the past's tokens as well as the new ones."""
    inputs = [value for value in kept_inputs(graph, cache) if (rank_of(value) or 0) >= 2]
    past = _past_lengths(cache)
    others = {dim for value in inputs if "mask" not in _name(value) for dim in _dims(value) if isinstance(dim, str)}

    def counts_past(value: ir.Value, dim: Dim) -> bool:
        is_own_mask = "mask" in _name(value) and not re.search("encoder|cross|image|audio|pixel", _name(value))
        return _mentions(dim, past) or (dim not in others and (is_own_mask or "total" in str(dim)))

    return [(value, len(_dims(value)) - 1) for value in inputs if counts_past(value, _dims(value)[-1])]


def unify_lengths(graph: ir.Graph, cache: Cache, tokens: ir.Value) -> None:
    """Rename the total length to the sequence's, and forget recorded sizes that were written in terms of the past."""
    sequence = dim_name(tokens, 1)
    past = _past_lengths(cache) - {sequence}
    renamed: dict[Dim, Dim] = {f"{name} + {sequence}": sequence for name in past}
    for tensor in cache.past:
        if tensor.shape is not None:
            sizes = zip(_dims(tensor), known_sizes(tensor), strict=True)
            renamed |= {dim: size for dim, size in sizes if isinstance(dim, str) and size}
    for value, axis in total_length_axes(graph, cache):
        dims = _dims(value)
        if isinstance(dims[axis], str):
            renamed[dims[axis]] = sequence
        value.shape = ir.Shape([*dims[:axis], sequence])
    tokens.shape = ir.Shape(_dims(tokens))

    def rename(dim: int | ir.SymbolicDim) -> Dim | None:
        if isinstance(dim, int):
            return dim
        if dim.value is None:
            return None
        if dim.value in renamed:
            return renamed[dim.value]
        return None if _mentions(dim.value, past) else dim.value

    for node in graph.all_nodes():
        for value in node.outputs:
            if value.shape is not None:
                value.shape = ir.Shape([rename(dim) for dim in value.shape])


def _past_lengths(cache: Cache) -> set[str]:
    dims = [dim_name(value, length_axis(value)) for value in cache.past if value.shape]
    return {dim for dim in dims if isinstance(dim, str)}


def _mentions(dim: Dim, names: set[str]) -> bool:
    return dim in names or not names.isdisjoint(re.findall(r"\w+", str(dim)))


def _dims(value: ir.Value) -> list[Dim]:
    return [dim_name(value, axis) for axis in range(rank_of(value) or 0)]


def _name(value: ir.Value) -> str:
    return (value.name or "").lower()
