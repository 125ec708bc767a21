"""The ways of reducing a sequence of token vectors to one. `real` is the mask as float32, batch × tokens."""

from typing import TYPE_CHECKING, Literal

from workbench.graph.steps.tokens import weighted_sum

if TYPE_CHECKING:
    import onnx_ir as ir

    from workbench.graph.steps.editor import Editor

Mode = Literal["first", "max", "mean", "mean-sqrt-len", "weighted-mean", "last"]


def pooled(graph: "Editor", mode: Mode, tokens: "ir.Value", real: "ir.Value", skipped: int = 0) -> "ir.Value":
    """Batch × features. The first `skipped` real tokens are left out, and keep their positions."""
    kept = real
    if skipped:
        is_later = graph.apply("Min", graph.op("Relu", graph.apply("Sub", _positions(graph, real), skipped)), 1)
        kept = graph.op("Mul", real, is_later)
    if mode == "max":
        return _largest(graph, tokens, kept)
    # Each token's share is found first, which keeps the sum within half precision.
    if mode == "first":
        shares = _at_one(graph, kept, _positions(graph, kept))
    elif mode == "last":
        # Counted from the end, since positions would be inexact in half precision past 2048.
        shares = _at_one(graph, kept, _reversed(graph, _positions(graph, _reversed(graph, kept))))
    elif mode == "mean":
        shares = graph.op("Div", kept, _count(graph, kept))
    elif mode == "mean-sqrt-len":
        shares = graph.op("Div", kept, graph.op("Sqrt", _count(graph, kept)))
    else:
        # The positions of 362 tokens add up to more than half precision holds. The last one's weight here is 1.
        weights = graph.op("Mul", kept, graph.op("Div", _positions(graph, real), _count(graph, real)))
        shares = graph.op("Div", weights, _count(graph, weights))
    return weighted_sum(graph, shares, tokens)


def _count(graph: "Editor", real: "ir.Value") -> "ir.Value":
    """At least 1, so that a row of padding alone gives zeros."""
    return graph.apply("Max", graph.along("ReduceSum", real, 1), 1)


def _positions(graph: "Editor", real: "ir.Value") -> "ir.Value":
    """The first real token is number 1."""
    return graph.op("CumSum", real, graph.constant(1))


def _at_one(graph: "Editor", real: "ir.Value", positions: "ir.Value") -> "ir.Value":
    return graph.op("Mul", real, graph.op("Relu", graph.apply("Sub", 2, positions)))


def _reversed(graph: "Editor", rows: "ir.Value") -> "ir.Value":
    """Not every NPU takes CumSum's own `reverse`."""
    back, before_first, axis = (graph.constant([number]) for number in (-1, 1 - 2**31, 1))
    return graph.op("Slice", rows, back, before_first, axis, back)


def _largest(graph: "Editor", tokens: "ir.Value", real: "ir.Value") -> "ir.Value":
    """Padding takes a value that no real one is below. A huge negative constant would ruin a quantized range."""
    column = graph.along("Unsqueeze", graph.cast(real, graph.dtype(tokens)), 2)
    kept = graph.op("Mul", tokens, column)
    filling = graph.op("Mul", graph.along("ReduceMin", kept, 1), graph.apply("Sub", 1, column))
    return graph.along("ReduceMax", graph.op("Add", kept, filling), 1, keepdims=0)
