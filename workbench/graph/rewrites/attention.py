"""Attention in plain operators, never more than four axes: what all the fused attention operators become."""

import onnx_ir as ir

from workbench.graph.transforms.builder import NodeBuilder

# Far enough below any score to give no weight, and two of them still add up within half precision.
MASKED = -30000.0
_END = 2**31 - 1


def split_heads(build: NodeBuilder, value: ir.Value, heads: int) -> ir.Value:
    """From batch × tokens × (heads · size) to batch × heads × tokens × size."""
    return build.transpose(build.reshape(value, 0, 0, heads, -1), 0, 2, 1, 3)


def merge_heads(build: NodeBuilder, value: ir.Value) -> ir.Value:
    return build.reshape(build.transpose(value, 0, 2, 1, 3), 0, 0, -1)


def penalty(build: NodeBuilder, allowed: ir.Value, dtype: ir.DataType, amount: float = MASKED) -> ir.Value:
    """What to add to the scores so that only the allowed keys count."""
    return build.op("Where", allowed, build.constant(0, dtype), build.constant(max(amount, MASKED), dtype))


def sees_nothing(build: NodeBuilder, scores: ir.Value, dtype: ir.DataType) -> ir.Value:
    """Whether all of a query's keys are masked. The last axis stays, with the size 1."""
    return build.op("Less", build.last_axis_max(scores), build.constant(MASKED / 2, dtype))


def nan_guards(weights: ir.Value) -> list[ir.Node]:
    """Each Where(IsNaN(weights), 0, weights), with which PyTorch guards against a query that sees no key."""
    tests = [node for node in weights.consumers() if node.op_type == "IsNaN"]
    uses = [use for test in tests for use in test.outputs[0].uses()]
    return [node for node, index in uses if node.op_type == "Where" and index == 0 and node.inputs[2] is weights]


def band(build: NodeBuilder, queries: ir.Value, keys: ir.Value, *, back: int = -1, ahead: int = 0) -> ir.Value:
    """Whether a query may see a key, given their positions. A negative reach is no limit; one must be set."""
    distance = build.op("Sub", build.unsqueeze(queries, -1), build.unsqueeze(keys, 0))
    limits = []
    if back >= 0:
        limits.append(build.op("Less", distance, build.constant(min(back + 1, _END), ir.DataType.INT32)))
    if ahead >= 0:
        limits.append(build.op("Greater", distance, build.constant(-min(ahead + 1, _END), ir.DataType.INT32)))
    return build.op("And", *limits) if len(limits) > 1 else limits[0]


def within(build: NodeBuilder, keys: ir.Value, lengths: ir.Value) -> ir.Value:
    """Whether a key's position is below its row's length, as batch × 1 × 1 × keys."""
    return build.op("Less", keys, build.reshape(build.cast(lengths, ir.DataType.INT32), -1, 1, 1, 1))


def attend(
    build: NodeBuilder,
    query: ir.Value,
    key: ir.Value,
    value: ir.Value,
    *,
    dtype: ir.DataType,
    heads: int,
    kv_heads: int,
    scale: float,
    biases: list[ir.Value | None],
    softcap: float = 0.0,
    sink: ir.Value | None = None,
) -> tuple[ir.Value, ir.Value]:
    """Returns the result and the keys' weights.

    All tensors are batch × heads × tokens × size. `sink`, a score for each head, takes weight from the keys.
    """

    def product(left: ir.Value, right: ir.Value) -> ir.Value:
        if heads == kv_heads:
            return build.op("MatMul", left, right)
        # The query heads that share a key head are laid end to end, so keys and values need no copies.
        return build.reshape(build.op("MatMul", build.reshape(left, 0, kv_heads, -1, 0), right), 0, heads, -1, 0)

    # Scaling comes first, because the unscaled product can overflow half precision.
    scores = product(build.op("Mul", query, build.constant(scale, dtype)), build.transpose(key, 0, 1, 3, 2))
    if softcap > 0:
        squashed = build.op("Tanh", build.op("Mul", scores, build.constant(1 / softcap, dtype)))
        scores = build.op("Mul", squashed, build.constant(softcap, dtype))
    scores = build.add(scores, *biases)
    if sink is None:
        weights = build.op("Softmax", scores, axis=3)
    else:
        zeros = build.op("Mul", build.slice(query, 3, 0, 1), build.constant(0, dtype))
        with_sink = build.op("Concat", build.add(zeros, build.reshape(sink, 1, -1, 1, 1)), scores, axis=3)
        weights = build.slice(build.op("Softmax", with_sink, axis=3), 3, 1, _END)
    return product(weights, value), weights
