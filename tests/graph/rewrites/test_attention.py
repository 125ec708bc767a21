import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.graph.rewrites.operators import check_declined, check_rewrite, graph_of, normal, one_node, operators
from tests.support import fit, run_on_cpu

GQA, MHA = "com.microsoft.GroupQueryAttention", "com.microsoft.MultiHeadAttention"
many = settings(max_examples=100)
batches, lengths, flags = st.integers(1, 3), st.integers(2, 7), st.booleans()
scales, caps = st.sampled_from([None, 0.1, 0.7]), st.sampled_from([None, 1.5])
heads = st.sampled_from([(1, 1), (2, 2), (4, 2), (3, 1)])


def maybe(draw, array):
    return array if draw(flags) else None


def real_lengths(draw, batch, length):
    return np.array([draw(st.integers(1, length)) for _ in range(batch)], np.int32)


def grouped(query, key, value, last_key, *rest, **options):
    inputs = [query, key, value, None, None, last_key, np.array(query.shape[1], np.int32), *rest]
    return one_node(GQA, inputs, outputs=("y", "unread_k", "unread_v"), weights=(7, 8, 11, 14, 15), **options)


@many
@given(st.data(), batches, lengths, heads, scales, caps, st.sampled_from([0, 16, 32]))
def test_group_query_attention(data, batch, length, heads, scale, softcap, rotated):
    draw, size = data.draw, 32
    parts = [normal(batch, length, count * size, seed=i) for i, count in enumerate((*heads, heads[1]))]
    if draw(flags):
        parts = [np.concatenate(parts, -1), None, None]
    real = real_lengths(draw, batch, length)
    angles = normal(16, rotated // 2)
    causal = draw(st.sampled_from([1, 1, 1, 0]))
    positions = np.random.default_rng(0).integers(0, 8, (batch, length))
    rotary = [np.cos(angles), np.sin(angles), maybe(draw, positions)] if rotated else [None] * 3
    model, feeds = grouped(
        *parts,
        real - 1,
        *rotary,
        maybe(draw, normal(draw(st.sampled_from([1, batch])), draw(st.sampled_from([1, heads[0]])), length, length)),
        maybe(draw, normal(heads[0])),
        opset=draw(st.sampled_from([14, 21])),
        num_heads=heads[0],
        kv_num_heads=heads[1],
        scale=scale,
        softcap=softcap,
        causal=causal,
        local_window_size=draw(st.sampled_from([-1, 1, 3, 100])) if causal else None,
        smooth_softmax=maybe(draw, 1),
        do_rotary=int(rotated > 0),
        rotary_interleaved=int(draw(flags)),
    )
    check_rewrite(model, feeds, gone="GroupQueryAttention", where=np.arange(length) < real[:, None])


@given(st.sampled_from([{}, {"qk_norm_epsilon": 0.5}, {"q_norm_epsilon": 0.5, "k_norm_epsilon": 0.1}]), batches)
def test_query_and_key_norms(epsilons, batch):
    """The CPU has no kernel for them, so its operator is given heads that numpy has normalised."""

    def normalised(x, weight, letter):
        epsilon = epsilons.get(f"{letter}_norm_epsilon", epsilons.get("qk_norm_epsilon", 1e-6))
        split = x.reshape(batch, 5, -1, 16)
        return (weight * split / np.sqrt((split**2).mean(-1, keepdims=True) + epsilon)).reshape(x.shape)

    query, key, weights = normal(batch, 5, 64), normal(batch, 5, 32), normal(2, 16)
    rest = normal(batch, 5, 32, seed=1), np.full(batch, 4, np.int32), np.cos(normal(5, 8)), np.sin(normal(5, 8))
    options = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1}
    plain = grouped(normalised(query, weights[0], "q"), normalised(key, weights[1], "k"), *rest, **options)
    model, feeds = grouped(query, key, *rest, *[None] * 5, *weights, **options, **epsilons)
    assert not fit(model).declined
    np.testing.assert_allclose(run_on_cpu(model, feeds)["y"], run_on_cpu(*plain)["y"], atol=1e-4)


def padding_mask(draw, batch, queries, keys):
    """Each form of key padding, with at least one key left. Those of two and three axes can pad on the left."""
    ends = real_lengths(draw, batch, keys)
    right = (np.arange(keys) < ends[:, None]).astype(np.int32)
    forms = [None, ends, np.concatenate([ends, ends // 2]), right, right[:, ::-1].copy()]
    return draw(st.sampled_from([*forms, np.repeat(right[:, None], queries, 1)]))


def sees_a_key(mask, batch, queries, causal):
    """With padding on the left, a causal query in the padding has nothing to attend to."""
    if mask is None or not causal or mask.ndim == 3 or mask.shape == (batch,):
        return ...
    first = mask[batch:] if mask.ndim == 1 else mask.argmax(1)
    return np.arange(queries) >= first[:, None]


@many
@given(st.data(), batches, lengths, st.integers(1, 3), scales, flags, flags)
def test_multi_head_attention(data, batch, queries, heads, scale, causal, in_heads):
    draw, size = data.draw, 8
    keys, value_size = (queries if causal else draw(lengths)), (size if in_heads else draw(st.sampled_from([8, 4])))
    shape = (lambda width: (batch, heads, keys, width)) if in_heads else (lambda width: (batch, keys, heads * width))
    mask = padding_mask(draw, batch, queries, keys)
    if mask is not None and mask.shape == (2 * batch,):
        mask = mask[:batch]
    inputs = [
        normal(batch, queries, heads * size),
        normal(*shape(size), seed=1),
        normal(*shape(value_size), seed=2),
        maybe(draw, normal(heads * (2 * size + value_size))),
        mask,
        maybe(draw, normal(1, heads, queries, keys)),
    ]
    model, feeds = one_node(
        MHA,
        inputs,
        weights=[3],
        opset=draw(st.sampled_from([11, 17])),
        num_heads=heads,
        scale=scale,
        unidirectional=int(causal),
        mask_filter_value=draw(st.sampled_from([None, -2.0, -3e38])),
    )
    check_rewrite(model, feeds, gone="MultiHeadAttention", where=sees_a_key(mask, batch, queries, causal))


@many
@given(st.data(), batches, lengths, st.integers(1, 3), scales, flags)
def test_attention_with_its_projection(data, batch, length, heads, scale, causal):
    draw = data.draw
    widths = maybe(draw, [heads * 8, heads * 8, heads * 4])
    total = sum(widths or [heads * 8] * 3)
    mask = padding_mask(draw, batch, length, length)
    inputs = [normal(batch, length, 6), normal(6, total) / 2, normal(total), mask, None]
    model, feeds = one_node(
        "com.microsoft.Attention",
        [*inputs, maybe(draw, normal(batch, heads, length, length))],
        weights=(1, 2),
        opset=draw(st.sampled_from([11, 17])),
        num_heads=heads,
        scale=scale,
        unidirectional=int(causal),
        qkv_hidden_sizes=widths,
    )
    check_rewrite(model, feeds, gone="Attention", where=sees_a_key(mask, batch, length, causal))


@many
@given(st.data(), batches, lengths, lengths, heads, scales, caps, flags, flags)
def test_standard_attention(data, batch, queries, keys, heads, scale, softcap, causal, in_heads):
    def tensor(count, length, size, seed):
        shape = (batch, count, length, size) if in_heads else (batch, length, count * size)
        return normal(*shape, seed=seed)

    allowed = normal(batch, 1, queries, keys) > 0
    allowed[..., 0] = data.draw(flags)  # Without it, some queries see no key.
    mask = data.draw(
        st.sampled_from(
            [None, allowed, allowed[0, 0], normal(queries, keys), np.where(allowed, 0, -np.inf).astype(np.float32)]
        )
    )
    model, feeds = one_node(
        "Attention",
        [tensor(heads[0], queries, 8, 0), tensor(heads[1], keys, 8, 1), tensor(heads[1], keys, 4, 2), mask],
        opset=data.draw(st.sampled_from([23, 24])),
        q_num_heads=None if in_heads else heads[0],
        kv_num_heads=None if in_heads else heads[1],
        scale=scale,
        softcap=softcap,
        is_causal=int(causal),
    )
    check_rewrite(model, feeds, gone="Attention")


@given(st.integers(-1, 3), st.integers(-1, 3))
def test_standard_attention_in_a_window(left, right):
    inputs = [normal(1, 2, 6, 8, seed=seed) for seed in range(3)]
    model, feeds = one_node("Attention", inputs, opset=25, left_window_size=left, right_window_size=right)
    check_rewrite(model, feeds, gone="Attention")


def test_scores_that_overflow_half_precision_before_scaling_survive():
    big = np.full((1, 4, 64), 40, np.float16)  # 64 × 40² is over 65,504
    model, feeds = one_node(MHA, [big, big, normal(1, 4, 64).astype(np.float16)], num_heads=1, unidirectional=1)
    fit(model)
    (product, *_) = (node.outputs[0] for node in model.graph if node.op_type == "MatMul")
    (softmax,) = (node for node in model.graph if node.op_type == "Softmax")
    model.graph.outputs.extend([product, softmax.inputs[0]])
    assert all(np.isfinite(output).all() for output in run_on_cpu(model, feeds).values())


def test_layers_without_recorded_shapes_are_all_rewritten():
    layer = f"a{{0}} = {MHA} <num_heads = 2> (x{{0}}, x{{0}}, x{{0}}) x{{1}} = MatMul(a{{0}}, w) "
    feeds = {"x0": normal(1, 4, 8)}
    model = graph_of("".join(layer.format(i, i + 1) for i in range(3)), feeds, outputs=["x3"], w=normal(8, 8))
    result = check_rewrite(model, feeds, gone="MultiHeadAttention")
    assert result.applied == ("MultiHeadAttention rewritten as MatMul and Softmax (3 nodes)",)


def test_attention_can_be_kept():
    x = normal(1, 4, 16)
    model, _ = grouped(x, x, x, np.array([3], np.int32), num_heads=1, kv_num_heads=1)
    assert not fit(model, keep_attention=True).applied
    assert operators(model) == {"GroupQueryAttention"}


X, PAST = normal(1, 4, 16), normal(1, 2, 3, 8)


@pytest.mark.parametrize(
    ("op", "inputs", "options", "words"),
    [
        (MHA, [X, X, X, None, None, None, PAST, PAST], {"num_heads": 2}, "Exclude the cache"),
        (MHA, [X, X, X], {"num_heads": 2, "outputs": ("y", "k", "v")}, "Exclude the cache"),
        (MHA, [X, X, X], {"num_heads": 2, "outputs": ("y", "", "", "scores")}, "output 3 (scores)"),
        (MHA, [X, X, X], {"num_heads": 2, "novelty": 1}, "attribute novelty"),
        (MHA, [X, X, X], {"num_heads": 2, "opset": 10}, "opset 11"),
        (MHA, [normal(1, 4, 2, 3, 8)], {"num_heads": 2}, "packed"),
        (MHA, [X, X, X, None, np.zeros(5, np.int32)], {"num_heads": 2}, "mask of the shape"),
        ("com.microsoft.Attention", [X, normal(16, 48)], {"num_heads": 2, "do_rotary": 1}, "rotary"),
        ("Attention", [PAST, PAST, PAST, normal(3, 2)], {"opset": 24}, "shorter than the keys"),
    ],
)
def test_what_is_not_reproduced_is_left_alone_with_a_reason(op, inputs, options, words):
    check_declined(one_node(op, inputs, **options)[0], words)


@pytest.mark.parametrize("causal", [0, 1])
def test_attention_with_each_rows_own_number_of_keys(causal):
    inputs = [normal(2, 2, 2, 8), normal(2, 2, 5, 8), normal(2, 2, 5, 8, seed=1), None, None, None, np.array([3, 5])]
    check_rewrite(*one_node("Attention", inputs, opset=24, is_causal=causal), gone="Attention")


@many
@given(batches, lengths, lengths, heads, flags, flags, st.sampled_from([None, 0, 2]), flags)
def test_onnx_attention_with_a_past(batch, length, past, heads, is_split, causal, window, has_mask):
    query, key, value = (normal(batch, count, length, 8, seed=i) for i, count in enumerate((*heads, heads[1])))
    counts = {}
    if not is_split:
        query, key, value = (each.transpose(0, 2, 1, 3).reshape(batch, length, -1) for each in (query, key, value))
        counts = {"q_num_heads": heads[0], "kv_num_heads": heads[1]}
    mask = normal(length, past + length) if has_mask else None
    pasts = [normal(batch, heads[1], past, 8, seed=seed) for seed in (3, 4)]
    model, feeds = one_node(
        "Attention",
        [query, key, value, mask, *pasts],
        outputs=("y", "present_key", "present_value"),
        opset=25,
        is_causal=int(causal),
        left_window_size=window,
        **counts,
    )
    check_rewrite(model, feeds, gone="Attention")
