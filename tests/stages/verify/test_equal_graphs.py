"""The two repairs that change a graph must leave its function as it is."""

import numpy as np
import onnx_ir as ir
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support import run_on_cpu, write_model
from workbench.graph.model.loading import load_model
from workbench.graph.rewrites.definitions import expand_nodes
from workbench.graph.transforms.origins import origin_of
from workbench.graph.transforms.rescale import CannotRescale, rescale
from workbench.graph.transforms.shapes import infer_shapes
from workbench.graph.transforms.surgery import remove_dead

RANDOM = np.random.default_rng(0)
X = RANDOM.standard_normal((4, 16), np.float32)
EVERY_RULE = """
g (float[4, 16] x) => (float[4, 16] y, float[4, 16] z) <float two = {2}, float low = {0.5}, int64[1] last = {1}> {
    [gemm] a = Gemm(x, w, bias)
    [relu] b = Relu(a)
    [square] c = Mul(b, b)
    [power] d = Pow(a, two)
    [add] e = Add(c, d)
    [clip] f = Clip(e, low)
    [sum] s = ReduceSum(f, last)
    [root] r = Sqrt(s)
    [divide] q = Div(a, r)
    [residual] t = Add(q, a)
    [norm] y = LayerNormalization<epsilon = 0.5>(t, bias)
    [invert] i = Reciprocal(r)
    [log] l = Log(f)
    [sum_of_logs] u = Add(t, l)
    [last] z = Mul(i, u)
}"""
SCALABLE = ["gemm", "relu", "square", "power", "add", "clip", "sum", "root", "divide", "residual"]


@pytest.fixture(scope="module")
def every_rule(tmp_path_factory):
    weights = {"w": RANDOM.standard_normal((16, 16), np.float32), "bias": RANDOM.standard_normal(16, np.float32)}
    return write_model(tmp_path_factory.mktemp("rescale") / "m.onnx", EVERY_RULE, **weights)


@given(st.dictionaries(st.sampled_from(SCALABLE), st.integers(1, 20), min_size=1))
def test_any_shifts_leave_the_function_as_it_is(every_rule, shifts):
    rescale(model := load_model(every_rule), shifts)
    remove_dead(model.graph)
    expected, actual = run_on_cpu(every_rule, {"x": X}), run_on_cpu(model, {"x": X})
    assert list(actual) == ["y", "z"]
    for name in actual:
        np.testing.assert_allclose(actual[name], expected[name], rtol=1e-4, atol=1e-5)
    assert {origin_of(node) for node in model.graph} == {*SCALABLE, "norm", "invert", "log", "sum_of_logs", "last"}


def test_a_shifted_result_is_smaller_by_that_power_of_two(every_rule):
    def peak(model):
        (value,) = model.graph.node("sum").outputs
        model.graph.outputs.append(value)
        return run_on_cpu(model, {"x": X})[value.name].max()

    rescale(model := load_model(every_rule), {"sum": 12})
    assert peak(load_model(every_rule)) / peak(model) == pytest.approx(4096)


@pytest.mark.parametrize("rest", ["y = Exp(a)", "y = Softmax(a)", "b = Neg(a) [big] y = Neg(b)"])
def test_a_scale_that_cannot_be_taken_back_is_declined(tmp_path, rest):
    model = load_model(write_model(tmp_path / "m.onnx", f"g (float[4] x) => (float[4] y) {{ [up] a = Abs(x) {rest} }}"))
    with pytest.raises(CannotRescale):
        rescale(model, {"up": 4, "big": 4})


@pytest.mark.parametrize(
    "call", ["LogSoftmax<axis = 0>(x)", "Selu(x)", "Elu<alpha = 0.3>(x)", "LayerNormalization(x, w)", "Mish(x)"]
)
def test_an_expanded_node_computes_the_same(tmp_path, call):
    text = f'<ir_version: 10, opset_import: ["": 18]> g (float[4, 16] x) => (float[4, 16] y) {{ [n] y = {call} }}'
    path = write_model(tmp_path / "m.onnx", text, w=X[0])
    infer_shapes(model := load_model(path))
    assert expand_nodes(model, ["n"]) == {"n"}
    assert not any(call.startswith(f"{node.op_type}{mark}") for node in model.graph for mark in "(<")
    assert set(map(origin_of, model.graph)) == {"n"}
    np.testing.assert_allclose(run_on_cpu(model, {"x": X})["y"], run_on_cpu(path, {"x": X})["y"], atol=1e-5)


def test_a_node_with_no_definition_is_left(tmp_path):
    model = load_model(write_model(tmp_path / "m.onnx", "g (float[4] x) => (float[4] y) { [n] y = Sin(x) }"))
    infer_shapes(model)
    before = ir.to_proto(model)
    assert not expand_nodes(model, ["n"])
    assert ir.to_proto(model) == before
