"""Attention of ai.onnx (opset 23 and later)."""

import numpy as np
import onnx_ir as ir

from workbench.graph.rewrites.attention import (
    MASKED,
    attend,
    band,
    merge_heads,
    penalty,
    sees_nothing,
    split_heads,
    within,
)
from workbench.graph.rewrites.rewrite import Declined, Outputs, Rewrite, float_type, known, required, understand
from workbench.graph.transforms.builder import NodeBuilder
from workbench.graph.transforms.values import dtype_of, operand, rank_of, size_of, width_of

_MASK, _PAST_KEY, _PAST_VALUE, _LENGTHS = 3, 4, 5, 6
_AFTER_SOFTMAX = 3
_ATTRIBUTES = (
    *("q_num_heads", "kv_num_heads", "scale", "softcap", "softmax_precision", "qk_matmul_output_mode"),
    *("is_causal", "left_window_size", "right_window_size"),
)


def _build(build: NodeBuilder, node: ir.Node) -> Outputs:
    understand(node, inputs=range(_LENGTHS + 1), attributes=_ATTRIBUTES)
    setting, dtype = node.attributes, float_type(node)
    query, key, value = (required(node, index) for index in range(3))
    is_split = known(rank_of(query), "queries' rank") == 4
    heads = known(size_of(query, 1) if is_split else setting.get_int("q_num_heads"), "number of heads")
    kv_heads = known(size_of(key, 1) if is_split else setting.get_int("kv_num_heads"), "number of key heads")
    scale = setting.get_float("scale") or (known(width_of(query), "width") // (1 if is_split else heads)) ** -0.5
    past_key, past_value = operand(node, _PAST_KEY), operand(node, _PAST_VALUE)
    bias = _bias(build, node, query, key, dtype)
    if not is_split:
        query = split_heads(build, query, heads)
        key, value = split_heads(build, key, kv_heads), split_heads(build, value, kv_heads)
    if past_key and past_value:
        key, value = build.op("Concat", past_key, key, axis=2), build.op("Concat", past_value, value, axis=2)
    attended, weights = attend(
        build,
        query,
        key,
        value,
        dtype=dtype,
        heads=heads,
        kv_heads=kv_heads,
        scale=scale,
        biases=[bias],
        softcap=setting.get_float("softcap", 0.0),
    )
    if bias is not None and (
        operand(node, _MASK) or operand(node, _LENGTHS) or setting.get_int("left_window_size", -1) >= 0
    ):
        is_fully_masked, zero = sees_nothing(build, bias, dtype), build.constant(0, dtype)
        attended, weights = (build.op("Where", is_fully_masked, zero, each) for each in (attended, weights))
    gives_weights = setting.get_int("qk_matmul_output_mode") == _AFTER_SOFTMAX
    presents = (key, value) if past_key else (None, None)
    outputs = [attended if is_split else merge_heads(build, attended), *presents, weights if gives_weights else None]
    return outputs[: len(node.outputs)]


def _bias(build: NodeBuilder, node: ir.Node, query: ir.Value, key: ir.Value, dtype: ir.DataType) -> ir.Value | None:
    bias, past, key_count = operand(node, _MASK), 0, size_of(key, -2)
    if past_key := operand(node, _PAST_KEY):
        past = known(size_of(past_key, -2), "cache's length")
        key_count = past + known(key_count, "length")
    if bias is not None:
        covered = size_of(bias, -1)
        if covered and key_count and covered != key_count:
            raise Declined("The rewrite does not reproduce a mask that is shorter than the keys.")
        if dtype_of(bias) == ir.DataType.BOOL:
            bias = penalty(build, bias, dtype)
        elif dtype_of(bias) != dtype:
            raise Declined("Its mask is neither boolean nor of the queries' type.")
        else:
            bias = build.op("Max", bias, build.constant(MASKED, dtype))
    back = node.attributes.get_int("left_window_size", -1)
    ahead = 0 if node.attributes.get_int("is_causal") else node.attributes.get_int("right_window_size", -1)
    queries, keys = build.positions(query, -2), build.positions(key, -2)
    if past and key_count:
        queries = build.op("Add", queries, build.constant(past, ir.DataType.INT32))
        keys = build.constant(np.arange(key_count), ir.DataType.INT32)
    if lengths := operand(node, _LENGTHS):  # the queries are the last of each row's real tokens
        bias = build.add(penalty(build, within(build, keys, lengths), dtype), bias)
        start = build.apply("Sub", build.cast(lengths, ir.DataType.INT32), known(size_of(query, -2), "length"))
        queries = build.op("Add", build.reshape(start, -1, 1, 1), queries)
    if max(back, ahead) < 0:
        return bias
    if lengths and bias:  # three penalties would overflow
        bias = build.op("Max", bias, build.constant(MASKED, dtype))
    return build.add(penalty(build, band(build, queries, keys, back=back, ahead=ahead), dtype), bias)


REWRITE = Rewrite("Attention (ai.onnx) rewritten as MatMul and Softmax", {("", "Attention")}, _build)
