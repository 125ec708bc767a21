"""Each form computes what the graph did."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.graph.rewrites.operators import graph_of, normal, operators
from tests.support import run_on_cpu
from workbench.graph.forms.catalogue import in_form, ready_for_forms
from workbench.graph.transforms.on_cpu import ASKED, keep_on_cpu, kept, nodes_of

quick = settings(max_examples=40, derandomize=True, deadline=None)


def ints(*values):
    return np.array(values, np.int64)


def formed(model, feeds, name, tolerance=1e-4):
    """None if the form has no place."""
    expected, found = run_on_cpu(model, feeds), in_form(ready_for_forms(model), name)
    for output, array in run_on_cpu(found.model, feeds).items() if found else ():
        assert (array.shape, array.dtype) == (expected[output].shape, expected[output].dtype)
        np.testing.assert_allclose(array, expected[output], atol=tolerance, rtol=tolerance)
    return found and found.model


ACTIVATIONS = {
    "none": "y = Identity(c)",
    "gelu": "a = Div(c, k) e = Erf(a) p = Add(e, k) m = Mul(c, p) y = Mul(m, k)",
    "read twice": "a = Relu(c) t = Transpose(c) u = Transpose(t) y = Add(a, u)",
    "of a channel": "a = Sigmoid(c) y = Mul(a, scale)",
}


@quick
@given(
    st.integers(300, 420),
    st.tuples(st.integers(1, 5), st.integers(1, 3), st.integers(1, 2), st.integers(1, 2), st.integers(1, 2)),
    st.tuples(st.integers(0, 4), st.integers(0, 4)),
    st.sampled_from(list(ACTIVATIONS)),
)
def test_a_convolution_in_rows(length, numbers, pads, activation):
    kernel, stride, dilation, groups, batch = numbers
    feeds = {"x": normal(batch, 4, length)}
    body = f"c = Conv <strides = [{stride}], dilations = [{dilation}], pads = {list(pads)}, group = {groups}> (x, w, b)"
    weights = {"w": normal(6, 4 // groups, kernel), "b": normal(6), "k": np.float32(1.4), "scale": normal(6, 1)}
    assert formed(graph_of(f"{body} {ACTIVATIONS[activation]}", feeds, **weights), feeds, "conv-rows")


@quick
@given(st.tuples(st.integers(2, 7), st.integers(2, 7)), st.lists(st.integers(0, 3), min_size=4, max_size=4))
def test_a_convolution_on_folded_pixels(kernel, pads):
    feeds = {"x": normal(2, 3, 12, 16)}
    model = graph_of(
        f"y = Conv <strides = [2, 2], pads = {pads}> (x, w, b)", feeds, w=normal(5, 3, *kernel), b=normal(5)
    )
    found = formed(model, feeds, "folded-pixels")
    assert "SpaceToDepth" in operators(found) if found else min(pads[2:]) < 2


def attention(scores="s = MatMul(q, k)", keys="k = Transpose <perm = [0, 2, 3, 1]> (k4)", outputs=("y",), tokens=5):
    body = f"""
        q0 = MatMul(x, wq) q1 = Add(bq, q0) q4 = Reshape(q1, split) q = Transpose <perm = [0, 2, 1, 3]> (q4)
        k0 = MatMul(x, wk) k4 = Reshape(k0, split) {keys}
        v0 = MatMul(x, wv) v1 = Add(v0, bq) v4 = Reshape(v1, split) v = Transpose <perm = [0, 2, 1, 3]> (v4)
        {scores} [softmax] p = Softmax <axis = -1> (s) o = MatMul(p, v)
        t = Transpose <perm = [0, 2, 1, 3]> (o) y = Reshape(t, merge)
    """
    feeds = {"x": normal(2, tokens, 12), "mask": normal(2, 1, 1, tokens), "cache": normal(2, 3, tokens, 4)}
    weights = {name: normal(12, 12, seed=seed) / 3 for seed, name in enumerate(("wq", "wk", "wv"))}
    more = {"split": ints(2, tokens, 3, 4), "merge": ints(2, tokens, 12), "half": np.float32(0.5), "bq": normal(12)}
    return graph_of(body, feeds, outputs=outputs, bias=normal(1, 3, tokens, tokens), **weights, **more), feeds


SCALED = "qs = Mul(q, half) ks = Div(k, half) s = MatMul(qs, ks)"
CACHED = "k = Transpose <perm = [0, 1, 3, 2]> (cache)"


@pytest.mark.parametrize(
    "parts",
    [
        {},
        {"scores": SCALED},
        {"scores": "r = MatMul(q, k) d = Div(r, half) m = Add(mask, d) s = Add(m, bias)"},
        {"scores": SCALED, "keys": CACHED},
        {"keys": "kt = Transpose <perm = [0, 2, 1, 3]> (k4) k = Transpose <perm = [0, 1, 3, 2]> (kt)"},
        {"outputs": ("y", "v")},
    ],
)
def test_attention_head_by_head(parts):
    found = formed(*attention(**parts), "split-heads")
    assert sum(node.op_type == "Softmax" for node in found.graph) == 3


def test_attention_stays_whole_where_its_weights_are_read_or_kept():
    assert formed(*attention(outputs=("y", "p")), "split-heads") is None
    model, feeds = attention()
    keep_on_cpu(nodes_of(model, ["softmax"]), ASKED)
    assert formed(model, feeds, "split-heads") is None


@pytest.mark.parametrize("keys", [{}, {"keys": CACHED}])
def test_no_factor_is_left_for_the_run(keys):
    found = formed(*attention(SCALED, **keys), "folded-scales")
    scaling = [node for node in found.graph if node.op_type in ("Mul", "Div")]
    assert all(len(node.outputs[0].shape) < 3 for node in scaling)


def test_a_factor_is_not_folded_into_what_another_node_reads():
    assert formed(*attention("qs = Mul(q, half) s = MatMul(qs, k)", CACHED, ("y", "q1")), "folded-scales") is None


def test_one_query_needs_no_transposed_keys():
    assert formed(*attention(SCALED, CACHED, tokens=1), "keys-first")
    assert formed(*attention(SCALED, CACHED, tokens=2), "keys-first") is None


@pytest.mark.parametrize(("indices", "moves"), [("i = Reshape(ids, flat)", True), ("i = Abs(ids)", False)])
def test_a_lookup_moves_with_its_indices_in_half_precision(indices, moves):
    feeds = {"ids": ints(5, -1, 4000).reshape(1, 3)}
    model = graph_of(f"{indices} y = Gather(table, i)", feeds, table=normal(4096, 256), flat=ints(3))
    found = formed(model, feeds, "cpu-lookup", tolerance=2e-3)
    assert bool(found) == moves
    if found:
        assert [node.op_type for node in found.graph if kept(node)] == ["Reshape", "Gather"]
        assert max(value.const_value.nbytes for value in found.graph.initializers.values()) == 4096 * 256 * 2


@pytest.mark.parametrize("scale", [1e5, 1e-8])
def test_a_table_past_half_precision_stays(scale):
    feeds = {"ids": ints(1)}
    assert (
        formed(graph_of("y = Gather(table, ids)", feeds, table=normal(4096, 256) * scale), feeds, "cpu-lookup") is None
    )
