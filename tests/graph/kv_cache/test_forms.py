"""Each attention form, with names that give no hint of a cache."""

import numpy as np
import onnx_ir as ir
import pytest

from tests.graph.kv_cache.decoders import check_excluded, decoder
from tests.graph.rewrites.operators import normal, operators
from workbench.base.errors import WorkbenchError
from workbench.graph.kv_cache.detect import find_cache
from workbench.graph.kv_cache.exclude import exclude_kv_cache

OLD, NEW = "float[batch, 2, before, 16]", "float[batch, 2, after, 16]"
INPUTS, OUTPUTS = f"{OLD} a, {OLD} b", f"{NEW} c, {NEW} d"
BYTES = 2 * 32 * 4
HEADS = {"in_heads": [0, 0, 2, 16], "flat": [0, 0, 32], "w": normal(32, 32) / 6}
PROJECT = """p = MatMul(x, w) pp = MatMul(p, w) xs = Reshape(pp, in_heads) ps = Reshape(p, in_heads)
    k = Transpose <perm = [0, 2, 1, 3]> (xs) v = Transpose <perm = [0, 2, 1, 3]> (ps) """
JOIN = " c = Concat <axis = 2> (a, k) d = Concat <axis = -2> (b, v) "


def attend(query, key, value, result):
    return f""" {result}_t = Transpose <perm = [0, 1, 3, 2]> ({key}) {result}_s = MatMul({query}, {result}_t)
        {result}_w = Softmax <axis = -1> ({result}_s) {result} = MatMul({result}_w, {value}) """


def merge(heads, result="y"):
    return f" merged = Transpose <perm = [0, 2, 1, 3]> ({heads}) {result} = Reshape(merged, flat) "


PLAIN = PROJECT + JOIN + attend("k", "c", "d", "o") + merge("o")


@pytest.mark.parametrize("operands", ["x, x, x", 'packed, "", ""'])
@pytest.mark.parametrize("window", ["", ", local_window_size = 3, sliding_window_cache = 1"])
def test_group_query_attention(operands, window):
    body = f"""packed = MatMul(x, w) real = ReduceSum <keepdims = 0> (mask, one) last = Sub(real, one)
        last32 = Cast <to = 6> (last) shape = Shape <start = 1> (mask) total = Cast <to = 6> (shape)
        y, c, d = com.microsoft.GroupQueryAttention <num_heads = 2, kv_num_heads = 2{window}>
            ({operands}, a, b, last32, total)"""
    inputs = f"int64[batch, after] mask, {INPUTS.replace('16', 'size')}"
    model = decoder(inputs, OUTPUTS, body, one=[1], w=normal(32, 96) / 6)
    cache = check_excluded(model, mask=np.ones((2, 5), np.int64))
    assert (cache.inputs, cache.outputs, cache.bytes_per_token) == (("a", "b"), ("c", "d"), BYTES)
    assert model.graph.inputs[1].shape == ["batch", "tokens"]


@pytest.mark.parametrize(
    "body",
    [
        'y, c, d = com.microsoft.MultiHeadAttention <num_heads = 2, unidirectional = 1> (x, x, x, "", "", "", a, b)',
        'y, c, d = Attention <q_num_heads = 2, kv_num_heads = 2, is_causal = 1> (x, x, x, "", a, b)',
        PROJECT + JOIN + "y = com.microsoft.MultiHeadAttention <num_heads = 2> (x, c, d)",
        PROJECT + JOIN + "o = Attention(k, c, d)" + merge("o"),
        PLAIN,
    ],
    ids=["multi-head", "standard", "concat and multi-head", "concat and standard", "plain"],
)
def test_keys_and_values_apart(body):
    cache = check_excluded(decoder(INPUTS, OUTPUTS, body, opset=23, **HEADS))
    assert (cache.inputs, cache.outputs, cache.bytes_per_token) == (("a", "b"), ("c", "d"), BYTES)


@pytest.mark.parametrize(
    "body",
    [
        'y, c = com.microsoft.Attention <num_heads = 2, unidirectional = 1> (x, qkv, bias, "", both)',
        "a = Gather(both, zero) b = Gather(both, one)"
        + PLAIN.replace(" c", " kc").replace("(c)", "(kc)")
        + "ks = Unsqueeze(kc, first) vs = Unsqueeze(d, first) c = Concat <axis = 0> (ks, vs)",
    ],
    ids=["fused", "plain"],
)
def test_keys_and_values_stacked(body):
    weights = {"qkv": normal(32, 96) / 6, "bias": normal(96), "zero": 0, "one": 1, "first": [0], **HEADS}
    model = decoder("float[2, batch, 2, before, 16] both", "float[2, batch, 2, after, 16] c", body, **weights)
    assert check_excluded(model).bytes_per_token == BYTES


def test_a_cache_in_half_precision():
    body = "a = Cast <to = 1> (ha) b = Cast <to = 1> (hb)" + PLAIN + "hc = Cast <to = 10> (c) hd = Cast <to = 10> (d)"
    old, new = OLD.replace("float", "float16"), NEW.replace("float", "float16")
    model = decoder(f"{old} ha, {old} hb", f"{new} hc, {new} hd", body, **HEADS)
    assert check_excluded(model).bytes_per_token == BYTES // 2


@pytest.mark.parametrize(
    "reader", ["s = Shape(a) n = Gather(s, two)", "n = Shape <start = -2, end = -1> (a)", "n = Size(a)"]
)
def test_what_reads_the_length_of_the_past_sees_zero(reader):
    body = PROJECT + JOIN + attend("k", "c", "d", "o") + merge("o", "z") + reader
    check_excluded(decoder(INPUTS, OUTPUTS, body + " f = Cast <to = 1> (n) y = Add(z, f)", two=2, **HEADS))


@pytest.mark.parametrize(
    "body",
    [
        "y, k, v = com.microsoft.MultiHeadAttention <num_heads = 2> (x, x, x)",
        PROJECT + attend("k", "k", "v", "o") + merge("o"),
    ],
)
def test_a_model_with_present_outputs_only(body):
    cache = check_excluded(decoder("", f"{NEW} k, {NEW} v", body, **HEADS))
    assert (cache.inputs, cache.outputs, cache.bytes_per_token) == ((), ("k", "v"), BYTES)


def test_a_hybrid_decoder_loses_its_convolution_state_too():
    body = """t = Transpose <perm = [0, 2, 1]> (x) u, f = com.microsoft.CausalConvWithState(t, kernel, "", e)
        h = Transpose <perm = [0, 2, 1]> (u)
        y, c, d = com.microsoft.MultiHeadAttention <num_heads = 2> (h, h, h, "", "", "", a, b)"""
    state = "float[batch, 32, 2]"
    cache = check_excluded(decoder(f"{INPUTS}, {state} e", f"{OUTPUTS}, {state} f", body, kernel=normal(32, 1, 3)))
    assert (cache.inputs, cache.outputs, cache.bytes_per_token) == (("a", "b", "e"), ("c", "d", "f"), BYTES)


CROSS = "float[batch, 2, frames, 16]"
SELF_AND_CROSS = PROJECT + JOIN + attend("k", "c", "d", "o") + attend("o", "e", "f", "q") + merge("q")


@pytest.mark.parametrize("first_pass", ["else", "then"])
def test_a_merged_decoder_keeps_its_first_pass(first_pass):
    first = PROJECT + attend("k", "k", "v", "o")
    first += "hs = Reshape(heard, in_heads) ck = Transpose <perm = [0, 2, 1, 3]> (hs) cv = Neg(ck)"
    first += attend("o", "ck", "cv", "q") + merge("q", "z")
    later = SELF_AND_CROSS.replace(" y =", " u =") + "z = Mul(u, later_only) ck = Identity(e) cv = Identity(f)"
    body = f"""y, r1, r2, r3, r4 = If(flag) <
        {first_pass}_branch = first () => (z, k, v, ck, cv) {{ {first} }},
        {"then" if first_pass == "else" else "else"}_branch = later () => (z, c, d, ck, cv) {{ {later} }}>"""
    inputs = f"float[batch, heard_length, 32] heard, {INPUTS}, {CROSS} e, {CROSS} f, bool[1] flag"
    outputs = f"{NEW} r1, {NEW} r2, {CROSS} r3, {CROSS} r4"
    model = decoder(inputs, outputs, body, later_only=normal(32), **HEADS)
    cache = check_excluded(model, heard=normal(2, 7, 32))
    assert (cache.inputs, cache.bytes_per_token) == (("a", "b", "e", "f", "flag"), BYTES)
    assert "If" not in operators(model)


@pytest.mark.parametrize(
    ("inputs", "outputs", "body"),
    [
        ("", "float[batch, 2, tokens, tokens] o_w", PROJECT + attend("k", "k", "v", "o") + merge("o")),
        ("", "float[batch, tokens, 32] p", PROJECT + attend("k", "k", "v", "o") + merge("o")),
        (f"{OLD} past_key", f"{NEW} present_key", PROJECT + "present_key = Concat <axis = 2> (past_key, k) y = Neg(x)"),
    ],
    ids=["attention weights", "hidden states", "names alone"],
)
def test_what_is_no_cache(inputs, outputs, body):
    model = decoder(inputs, outputs, body, **HEADS)
    before = ir.to_proto(model)
    assert find_cache(model) is exclude_kv_cache(model) is None
    assert ir.to_proto(model) == before


def one_token():
    model = decoder(INPUTS, OUTPUTS, NAMED, **HEADS)
    model.graph.inputs[0].shape = ir.Shape(["batch", 1, 32])
    return model


SCATTER = " [culprit] c = TensorScatter(a, k) d = TensorScatter(b, v) "
NAMED = PLAIN.replace(" c = Concat", " [culprit] c = Concat")
REFUSED = {
    "cannot compute them": lambda: decoder(
        f"{INPUTS}, {CROSS} e, {CROSS} f", OUTPUTS, SELF_AND_CROSS.replace("q_s =", "[culprit] q_s ="), **HEADS
    ),
    "fixed length": lambda: decoder(INPUTS.replace("before", "7"), OUTPUTS, NAMED, **HEADS),
    "no equivalent without a cache": lambda: decoder(INPUTS, OUTPUTS, PLAIN.replace(JOIN, SCATTER), opset=24, **HEADS),
    "one token at a time": one_token,
}


@pytest.mark.parametrize("words", REFUSED)
def test_a_refusal_names_the_node_and_changes_nothing(words):
    model = REFUSED[words]()
    before = ir.to_proto(model)
    with pytest.raises(WorkbenchError, match=f"node culprit .*{words}") as refusal:
        exclude_kv_cache(model)
    assert refusal.value.advice
    assert ir.to_proto(model) == before
