"""Models that other tools quantized become a form that the NPU takes, with the same results."""

import ml_dtypes
import numpy as np
import onnx_ir as ir
import onnxruntime as ort
import pytest

from tests.graph.rewrites.operators import check_declined, check_rewrite, graph_of, normal, one_node, operators
from tests.support import fit, run_on_cpu
from workbench.graph.model.loading import load_model
from workbench.graph.model.saving import save_model

STEP = np.float32(0.05)
MIDDLE = np.uint8(120)


def integers(dtype, *shape, low=0, high=100):
    return np.random.default_rng(shape).integers(low, high, shape).astype(dtype)


def as_written(model, feeds):
    """Unoptimised, since the runtime would fuse QDQ pairs back into the integer operators."""
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    return ort.InferenceSession(ir.to_proto(model).SerializeToString(), options).run(None, feeds)[0]


def quantized(*shape):
    return [integers(np.uint8, *shape, low=90, high=150), STEP, MIDDLE]


def by_channel(count, *shape):
    return [integers(np.int8, *shape, low=-60, high=60), (1 + np.arange(count, dtype=np.float32)) / 500]


RESULT = [np.float32(0.04), np.uint8(128)]
FINE = [np.float32(1 / 256), np.uint8(0)]
INTEGER_OPERATORS = {
    "conv by channel": (
        "QLinearConv",
        [*quantized(1, 2, 5, 5), *by_channel(3, 3, 2, 3, 3), np.zeros(3, np.int8), *RESULT, integers(np.int32, 3) * 50],
        {"strides": [2, 2]},
    ),
    "matmul by column": ("QLinearMatMul", [*quantized(2, 6), *by_channel(4, 6, 4), np.zeros(4, np.int8), *RESULT], {}),
    "gemm": (
        "com.microsoft.QGemm",
        [*quantized(2, 6), *by_channel(4, 4, 6), np.zeros(4, np.int8), integers(np.int32, 4) * 50, *RESULT],
        {"transB": 1, "alpha": 0.5},
    ),
    "add": ("com.microsoft.QLinearAdd", [*quantized(2, 6), *quantized(6), *RESULT], {}),
    "mul": ("com.microsoft.QLinearMul", [*quantized(2, 6), *quantized(6), *RESULT], {}),
    "pool": ("com.microsoft.QLinearAveragePool", [*quantized(1, 2, 4, 4), *RESULT], {"kernel_shape": [2, 2]}),
    "global pool": ("com.microsoft.QLinearGlobalAveragePool", [*quantized(1, 2, 4, 4), *RESULT], {"channels_last": 0}),
    "leaky": ("com.microsoft.QLinearLeakyRelu", [*quantized(2, 6), *RESULT], {"alpha": 0.3}),
    "sigmoid": ("com.microsoft.QLinearSigmoid", [*quantized(2, 6), *FINE], {}),
    "softmax": ("com.microsoft.QLinearSoftmax", [*quantized(2, 6), *FINE], {"axis": -1, "opset": 13}),
    "concat": ("com.microsoft.QLinearConcat", [*RESULT, *quantized(2, 6), *quantized(2, 3)], {"axis": 1}),
    "where": ("com.microsoft.QLinearWhere", [normal(2, 6) > 0, *quantized(2, 6), *quantized(6), *RESULT], {}),
}


def integer_operator(op, inputs, attributes, opset=17):
    settings = ", ".join(f"{name} = {value}" for name, value in attributes.items())
    arrays = {f"in{index}": np.asarray(array) for index, array in enumerate(inputs)}
    first = next(name for name, array in arrays.items() if array.ndim > 1)
    feeds = {first: arrays[first]}
    body = f"y = {op} {f'<{settings}>' * bool(settings)} ({', '.join(arrays)})"
    return graph_of(body, feeds, opset=opset, **{name: a for name, a in arrays.items() if name != first}), feeds


@pytest.mark.parametrize("opset", [12, 17])
@pytest.mark.parametrize("case", INTEGER_OPERATORS)
def test_an_integer_operator_becomes_a_float_one_between_pairs(case, opset):
    model, feeds = integer_operator(*INTEGER_OPERATORS[case], opset)
    expected = as_written(model, feeds)
    assert not fit(model).declined
    assert not any(op.startswith(("QLinear", "QGemm")) for op in operators(model))
    actual = as_written(model, feeds)
    assert actual.dtype == expected.dtype and len(np.unique(expected)) > 1
    assert np.abs(actual.astype(int) - expected).max() <= 1


def test_an_operator_with_its_channels_last_is_declined():
    op, inputs, _ = INTEGER_OPERATORS["global pool"]
    check_declined(integer_operator(op, inputs, {"channels_last": 1})[0], "channels come last")


DYNAMIC = {
    "matmul": "q, s, z = DynamicQuantizeLinear(x) sums = MatMulInteger(q, w, z, zero) real = Cast <to = 1> (sums) "
    "both = Mul(scales, s) y = Mul(real, both)",
    "fused": "y = com.microsoft.DynamicQuantizeMatMul(x, w, scales, zero)",
    "half fused": "q, s, z = DynamicQuantizeLinear(x) y = com.microsoft.MatMulIntegerToFloat(q, w, s, scales, z, zero)",
}


@pytest.mark.parametrize("opset", [11, 17])
@pytest.mark.parametrize("form", DYNAMIC)
def test_dynamic_quantization_leaves_a_float_product_with_the_same_weights(form, opset):
    feeds, (w, scales) = {"x": normal(2, 3, 8)}, by_channel(4, 8, 4)
    model = graph_of(DYNAMIC[form], feeds, opset=opset, w=w, scales=scales, zero=np.full(4, 3, np.int8))
    check_rewrite(model, feeds, gone="DynamicQuantizeLinear", tolerance=0.02)
    np.testing.assert_allclose(run_on_cpu(model, feeds)["y"], feeds["x"] @ ((w - 3) * scales), atol=1e-5)


def test_a_dynamically_quantized_convolution_becomes_a_float_one():
    feeds = {"x": normal(1, 2, 5, 5)}
    body = """q, s, z = DynamicQuantizeLinear(x) sums = ConvInteger <pads = [1, 1, 1, 1]> (q, w, z, zero)
        real = Cast <to = 1> (sums) both = Mul(s, scale) y = Mul(real, both)"""
    model = graph_of(body, feeds, w=integers(np.uint8, 3, 2, 3, 3), scale=np.float32(0.002), zero=np.uint8(50))
    check_rewrite(model, feeds, gone="ConvInteger", tolerance=0.02)


def test_moves_of_bare_integers_get_pairs_around_them():
    feeds = {"x": normal(1, 2, 4, 4), "ids": np.array([[3, 0]])}
    body = """q = QuantizeLinear(x, s, z) pooled = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (q)
        flat = Flatten(pooled) a, b = Split <axis = 1> (flat) rows = Gather(table, ids) row = Flatten(rows)
        joined = Concat <axis = 1> (b, row, a) y = DequantizeLinear(joined, s, z)"""
    model = graph_of(body, feeds, s=STEP, z=MIDDLE, table=integers(np.uint8, 5, 3))
    expected = as_written(model, feeds)
    fit(model)
    moves = [node for node in model.graph if not node.op_type.endswith(("Linear", "Constant"))]
    assert len(moves) == 6
    assert all(node.inputs[0].producer().op_type == "DequantizeLinear" for node in moves)
    np.testing.assert_array_equal(as_written(model, feeds), expected)


@pytest.mark.parametrize("dtype", [np.int8, np.int16])
def test_signed_activations_become_unsigned_and_keep_their_values(dtype):
    feeds = {"x": normal(4, 16) * np.iinfo(dtype).max * STEP}
    body = "q = QuantizeLinear(x, s, z) y = DequantizeLinear(q, s, z) kept = QuantizeLinear(y, s, z)"
    model = graph_of(body, feeds, outputs=("y", "kept"), opset=21, s=STEP, z=dtype(-7))
    check_rewrite(model, feeds, gone=None, tolerance=0)
    first = next(node for node in model.graph if node.op_type == "QuantizeLinear")
    assert not first.outputs[0].dtype.is_signed()


@pytest.mark.parametrize("block", [0, 4])
def test_weights_with_many_scales_beside_float_activations_are_dequantized_ahead(block):
    feeds, shape = {"x": normal(2, 10)}, (3, 6) if block else (10,)
    body = f"w = DequantizeLinear <axis = 0, block_size = {block}> (q, s, z) y = MatMul(x, w)"
    stored = {"q": integers(np.int8, 10, 6), "s": np.abs(normal(*shape)) / 50, "z": integers(np.int8, *shape)}
    check_rewrite(graph_of(body, feeds, opset=21, **stored), feeds, gone="DequantizeLinear")


def test_a_product_that_is_fully_quantized_is_left_alone():
    w, scales = by_channel(4, 8, 4)
    body = """q = QuantizeLinear(x, s, z) d = DequantizeLinear(q, s, z) weights = DequantizeLinear(w, scales)
        product = MatMul(d, weights) positive = Relu(product) y = QuantizeLinear(positive, s, z)"""
    assert not fit(graph_of(body, {"x": normal(2, 8)}, s=STEP, z=MIDDLE, w=w, scales=scales)).applied


def block_table(dtype, bits, has_zeros):
    packing = 8 // bits if dtype == np.uint8 else 1
    low, high = {np.uint8: (0, 256), ml_dtypes.uint4: (0, 16), ml_dtypes.int4: (-8, 8)}[dtype]
    table, zeros = (integers(dtype, 80, width // packing, low=low, high=high) for width in (64, 4))
    inputs = [table, np.array([[5, 79, -2]]), normal(80, 4)]
    if has_zeros:
        inputs.append(zeros)
    return one_node("com.microsoft.GatherBlockQuantized", inputs, weights=(0, 2, 3), opset=21, bits=bits, block_size=16)


@pytest.mark.parametrize("has_zeros", [False, True])
@pytest.mark.parametrize(("dtype", "bits"), [(np.uint8, 4), (np.uint8, 8), (ml_dtypes.uint4, 4), (ml_dtypes.int4, 4)])
def test_a_block_quantized_table_is_looked_up_as_bytes(dtype, bits, has_zeros, tmp_path):
    model, feeds = block_table(dtype, bits, has_zeros)
    save_model(model, tmp_path / "model.onnx")
    for each in (model, load_model(tmp_path / "model.onnx")):  # in memory, and on disk
        check_rewrite(each, feeds, gone="GatherBlockQuantized")
