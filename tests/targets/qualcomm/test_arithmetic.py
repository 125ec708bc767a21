"""Rewrites for operators that Qualcomm's compiler lacks: equal on the CPU in every form, and right on the NPU."""

import numpy as np
import onnx_ir as ir
import pytest
from hypothesis import given
from hypothesis import strategies as st

import workbench as api
from tests.graph.rewrites.operators import check_rewrite, graph_of, normal, one_node, operators
from tests.support import fit, run_on_cpu
from workbench.graph.transforms.shapes import infer_shapes

flags, axes = st.integers(0, 1), st.integers(-3, 2)
X = normal(2, 3, 5)


@given(axes, flags)
def test_layer_norm(axis, bias):
    inputs = [X, normal(*X.shape[axis:], seed=1)]
    if bias:
        inputs.append(normal(*X.shape[axis:], seed=2))
    model, feeds = one_node("LayerNormalization", inputs, outputs=("y", "mean", "inverse"), axis=axis)
    check_rewrite(model, feeds, gone="")
    assert {node.attributes.get_int("axis") for node in model.graph if node.op_type == "LayerNormalization"} == {-1}


@given(st.sampled_from(["ReduceL1", "ReduceSumSquare", "ReduceProd"]), st.sets(st.integers(0, 2), min_size=1), flags)
def test_reductions(op, chosen, keep):
    check_rewrite(*one_node(op, [X], axes=sorted(chosen), keepdims=keep), gone=op)


@given(st.sampled_from(["ArgMax", "ArgMin"]), axes, flags)
def test_the_last_of_equal_values(op, axis, keep):
    check_rewrite(*one_node(op, [X.round()], axis=axis, keepdims=keep, select_last_index=1), gone="")


@pytest.mark.parametrize("op", ["Acos", "Acosh", "Asin", "Asinh", "Atanh", "Cosh", "Erf", "Sinh"])
def test_functions(op):
    limit = 0.999 if op in ("Acos", "Asin", "Atanh") else 9
    values = np.linspace(1 if op == "Acosh" else -limit, limit, 201, dtype=np.float32)
    check_rewrite(*one_node(op, [values]), gone=op)


@given(st.integers(-4, 6), flags, st.sampled_from([np.float32, np.int64, bool]))
def test_trilu(offset, upper, dtype):
    check_rewrite(*one_node("Trilu", [(3 * X).astype(dtype), np.array(offset)], weights=[1], upper=upper), gone="Trilu")


@pytest.mark.parametrize(
    "equation",
    ["bqc,bchw->bqhw", "i,j->ij", "...qc,...cw->...qw", "qc,wc", "bqc->cb", "c,c->", "bqc,cw,bw->q", "bqo,bqc->bqc"],
)
def test_einsum(equation):
    size = {"b": 2, "q": 3, "c": 4, "h": 2, "w": 5, "i": 3, "j": 2, "o": 1}
    terms = equation.partition("->")[0].replace("...", "bh").split(",")
    inputs = [normal(*map(size.get, term), seed=seed) for seed, term in enumerate(terms)]
    check_rewrite(*one_node("Einsum", inputs, equation=equation), gone="Einsum")


@given(st.integers(1, 2), st.integers(1, 2), flags, st.sampled_from([None, 4, 8]))
def test_dft(axis, parts, inverse, length):
    inputs = [normal(2, 6, 5, parts)]
    if length:
        inputs.append(np.array(length))
    onesided = int(parts == 1 and not inverse)
    check_rewrite(*one_node("DFT", inputs, weights=[1], axis=axis, inverse=inverse, onesided=onesided), gone="DFT")


@given(st.integers(1, 5), flags, flags)
def test_stft(step, windowed, onesided):
    inputs = [normal(2, 30, 1), np.array(step), normal(8) if windowed else None, np.array(8)]
    check_rewrite(*one_node("STFT", inputs, weights=[1, 2, 3], onesided=onesided), gone="STFT")


@given(st.sampled_from(["forward", "reverse", "bidirectional"]), flags, flags)
def test_rnn(direction, bias, state):
    ways = 2 if direction == "bidirectional" else 1
    inputs = [X, normal(ways, 4, 5), normal(ways, 4, 4), normal(ways, 8) if bias else None]
    inputs += [None, normal(ways, 3, 4)] * state
    check_rewrite(*one_node("RNN", inputs, outputs=("y", "last"), direction=direction, hidden_size=4), gone="RNN")


@given(flags, st.sampled_from([(2, 1, 3, 4), (2, 1, 2, 3, 4)]))
def test_affine_grid(align, size):
    inputs = [normal(2, len(size) - 2, len(size) - 1), np.array(size)]
    check_rewrite(*one_node("AffineGrid", inputs, weights=[1], opset=20, align_corners=align), gone="AffineGrid")


MASKED = """
    first = Gather <axis = 2> (x, zero) mask = Greater(first, nothing)
    places = NonZero(mask) index = Transpose(places) rows = GatherND(x, index)
    changed = {}
    again = NonZero(mask) back = Transpose(again) y = ScatterND(x, back, changed)
"""


def masked(function):
    return graph_of(MASKED.format(function), {"x": X}, zero=np.array(0), nothing=np.float32(0))


def test_indexing_by_a_mask_becomes_where():
    check_rewrite(masked("Softmax <axis = 1> (rows)"), {"x": X}, gone="NonZero")


@pytest.mark.parametrize("function", ["Softmax <axis = 0> (rows)", "CumSum(rows, zero)"])
def test_rows_that_affect_each_other_stay_selected(function):
    model = masked(function)
    fit(model)
    assert "NonZero" in operators(model)


@pytest.mark.emulator
def test_they_are_wholly_on_the_npu_and_right(tmp_path):
    body = (
        MASKED.format("Tanh(rows)")
        + """
        norm = LayerNormalization <axis = 1> (x, scale)  product = ReduceProd <axes = [2]> (x)
        top = ReduceMax <keepdims = 0> (x) low = Sub(top, two) clipped = Clip(x, low)
        lower = Trilu <upper = 0> (x)  sine = Sinh(x)  outer = Einsum <equation = "bqc,qc->bq"> (x, scale)
        signal = Reshape(x, samples) spectrum = STFT(signal, step, window)
    """
    )
    weights = {"zero": np.array(0), "nothing": np.float32(0), "scale": normal(3, 5), "two": np.float32(2)}
    weights |= {"samples": np.array([1, 30, 1]), "step": np.array(4), "window": normal(8)}
    outputs = ("y", "norm", "product", "clipped", "lower", "sine", "outer", "spectrum")
    model = graph_of(body, {"x": X}, outputs=outputs, **weights)
    for value, array in zip(model.graph.outputs, run_on_cpu(model, {"x": X}).values(), strict=True):
        value.dtype, value.shape = ir.DataType.FLOAT, ir.Shape(array.shape)
    infer_shapes(model)
    report = api.compile_model(ir.to_proto(model), tmp_path, verify="full", repair=False)
    assert (report.placement.partitions, report.placement.cpu_nodes) == (1, 0)
    assert min(each.cosine for each in report.verification.outputs) > 0.9998
