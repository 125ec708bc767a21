import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.graph.rewrites.operators import check_declined, check_rewrite, graph_of, normal, one_node
from tests.support import fit, run_on_cpu

flags, batches = st.booleans(), st.integers(1, 3)


@settings(max_examples=100)
@given(batches, flags, flags, st.sampled_from([0, 4, 8]), st.sampled_from(["ids", "offset", "standard", "no ids"]))
def test_rotary_embedding(batch, in_heads, interleaved, rotated, form):
    x = normal(batch, 2, 5, 8) if in_heads else normal(batch, 5, 16)
    rows = (batch, 5) if form == "no ids" else (12,)
    angles = normal(*rows, (rotated or 8) // 2)
    tables, ids = [np.cos(angles), np.sin(angles)], np.random.default_rng(0).integers(0, 12, (batch, 5))
    options = {"interleaved": int(interleaved), "rotary_embedding_dim": rotated}
    if form in ("ids", "offset"):
        inputs = [x, ids if form == "ids" else np.array([3]), *tables]
        case = one_node("com.microsoft.RotaryEmbedding", inputs, num_heads=2 if rotated else None, **options)
    else:
        inputs = [x, *tables, ids] if form == "standard" else [x, *tables]
        case = one_node("RotaryEmbedding", inputs, opset=23, num_heads=2, **options)
    check_rewrite(*case, gone="RotaryEmbedding")


def test_packed_rotary_batches_stay():
    inputs = [normal(1, 5, 16), np.array([0]), normal(12, 4), normal(12, 4)]
    check_declined(one_node("com.microsoft.RotaryEmbedding", inputs, is_packed_batching=1)[0], "packed batches")


@given(
    st.sampled_from(["BiasGelu", "FastGelu", "QuickGelu"]), flags, st.sampled_from([1, 30]), st.sampled_from([11, 20])
)
def test_gelu(op, optional, spread, opset):
    bias = [normal(8)] if op == "BiasGelu" or (op == "FastGelu" and optional) else []
    alpha = 0.5 if op == "QuickGelu" and optional else None
    case = one_node(f"com.microsoft.{op}", [spread * normal(2, 3, 8), *bias], weights=[1], opset=opset, alpha=alpha)
    check_rewrite(*case, gone=op)


def test_no_step_of_fast_gelu_overflows_half_precision():
    model, feeds = one_node("com.microsoft.FastGelu", [np.array([-60000, -300, 300, 60000], np.float32)])
    fit(model)
    model.graph.outputs.extend([node.outputs[0] for node in model.graph if not node.outputs[0].is_graph_output()])
    assert max(np.abs(step).max() for step in run_on_cpu(model, feeds).values()) < np.finfo(np.float16).max


@given(batches, st.integers(2, 4), st.integers(1, 2), flags, st.sampled_from([None, "none", "silu", "swish"]))
def test_causal_convolution(batch, kernel, dilation, bias, activation):
    inputs = [normal(batch, 4, 6), normal(4, 1, kernel)]
    if bias:
        inputs.append(normal(4))
    options = {"outputs": ("y", "unread"), "weights": (1, 2), "dilation": dilation, "activation": activation}
    check_rewrite(*one_node("com.microsoft.CausalConvWithState", inputs, **options), gone="CausalConvWithState")


@given(st.sampled_from(["LessOrEqual", "GreaterOrEqual"]), st.sampled_from([np.int64, np.float32]), st.integers(12, 15))
def test_comparisons_of_old_opsets(op, dtype, opset):
    numbers = np.array([-1, 0, 2, np.nan] if dtype is np.float32 else [-1, 0, 2], dtype)
    check_rewrite(*one_node(op, [numbers, numbers[:, None]], opset=opset), gone=op)


def test_comparisons_of_later_opsets_stay():
    assert not fit(one_node("LessOrEqual", [normal(2), normal(2)], opset=16)[0]).applied


def test_cast_from_half_precision_to_bool():
    check_rewrite(*one_node("Cast", [np.array([0, -0.0, 1e-4, -3, np.inf, np.nan], np.float16)], to=9), gone="Cast")
    assert not fit(one_node("Cast", [normal(3)], to=9)[0]).applied


@pytest.mark.parametrize("batch", [1, 2])
def test_a_gather_to_five_axes_is_rewritten_only_for_a_batch(batch):
    feeds = {"mask": normal(batch, 6) > 0}
    places = np.arange(batch * 6)[::-1].reshape(batch, 1, 1, 6)
    model = graph_of("flat = Flatten <axis = 2> (mask) y = Gather(flat, places)", feeds, places=places)
    if batch == 1:
        assert not fit(model).applied
    else:
        check_rewrite(model, feeds, gone=None)


@pytest.mark.parametrize("turned", [4, 8])
def test_an_empty_slice_leaves_its_concat(turned):
    feeds = {"x": normal(2, 8), "turned": normal(2, turned)}
    body = """shape = Shape(turned) start = Gather(shape, one)
        rest = Slice(x, start, end, one) y = Concat <axis = -1> (turned, rest)"""
    model = graph_of(body, feeds, one=[1], end=[2**63 - 1])
    if turned == 8:
        check_rewrite(model, feeds, gone="Slice")
    else:
        result = fit(model)
        assert not result.applied and not result.declined


@given(st.lists(st.integers(1, 4), min_size=1, max_size=3), st.sampled_from([12, 18]))
def test_gather_nd_of_booleans(sizes, opset):
    places = np.random.default_rng(0).integers(np.negative(sizes), sizes, (2, 5, len(sizes)))
    check_rewrite(*one_node("GatherND", [normal(*sizes) > 0, places], weights=[1], opset=opset), gone="GatherND")


@given(batches, st.integers(1, 3), st.integers(1, 3))
def test_a_matrix_that_heads_share_is_rewritten_only_for_a_batch(batch, heads, rows):
    model, feeds = one_node("MatMul", [normal(batch, heads, rows, 4), normal(batch, 1, 4, 5)])
    if 1 in (batch, heads):
        assert not fit(model).applied
    else:
        check_rewrite(model, feeds, gone=None)


@given(batches, st.sampled_from(["Add", "Mul", "Sub"]), st.sampled_from([(3, 4), (1, 3, 4), (4,)]), flags)
def test_a_matrix_that_items_share_is_rewritten_only_for_a_batch(batch, op, shared, swapped):
    model, feeds = one_node(op, [normal(batch, 3, 4, seed=1), normal(*shared)][:: -1 if swapped else 1])
    if 1 in (batch, len(shared)):
        assert not fit(model).applied
    else:
        check_rewrite(model, feeds, gone=None)
