import numpy as np
import onnx
import onnx_ir as ir
import pytest
from onnx import helper, numpy_helper

from tests.plans.chat.folders import LAYOUT
from tests.support import run_on_cpu
from workbench.plans.chat.quantizing.products import matrix_of, read, unpack_products
from workbench.plans.chat.quantizing.rounding import Activity, Correlations, in_4_bits, in_8_bits

FORM = LAYOUT.block_form
RANDOM = np.random.default_rng(0)
MATRIX = RANDOM.normal(size=(96, 40)).astype(np.float32)
MIXING = RANDOM.normal(size=(12, 96))


def tokens(count, seed):
    """Correlated inputs, as a real layer's are."""
    random = np.random.default_rng(seed)
    return (random.normal(size=(count, 12)) @ MIXING + 0.3 * random.normal(size=(count, 96))).astype(np.float32)


def product(weights, depth, width, **attributes):
    names = [f"w{index}" for index in range(len(weights))]
    node = helper.make_node(
        "MatMulNBits", ["x", *names], ["y"], "p", domain="com.microsoft", K=depth, N=width, **attributes
    )
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, None)] for name in "xy"]
    graph = helper.make_graph([node], "g", *ends, list(map(numpy_helper.from_array, weights, names)))
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
    return ir.from_proto(helper.make_model(graph, opset_imports=opsets, ir_version=10))


def rounded(calibrating):
    correlations = Correlations(96)
    correlations.add(calibrating)
    return in_4_bits(MATRIX.copy(), Activity.of(correlations), FORM)


def error_on(blocks, x):
    y = run_on_cpu(product(blocks, 96, 40, bits=4, block_size=32), {"x": x})["y"]
    return np.linalg.norm(y - x @ MATRIX) / np.linalg.norm(x @ MATRIX)


def test_error_feedback_halves_the_error_on_other_tokens():
    uncorrelated = rounded(np.eye(96, dtype=np.float32))
    assert error_on(uncorrelated, tokens(200, 2)) < 0.11
    assert error_on(rounded(tokens(400, 1)), tokens(200, 2)) < error_on(uncorrelated, tokens(200, 2)) / 2


def test_one_huge_token_does_not_decide_the_rounding():
    calibrating = tokens(400, 1)
    usual = error_on(rounded(calibrating), tokens(200, 2))
    calibrating[0, 5] = 1e5
    assert error_on(rounded(calibrating), tokens(200, 2)) < 1.2 * usual


def test_the_scales_are_those_that_the_compiler_holds_exactly():
    scales = rounded(tokens(400, 1)).scales
    multiples = scales / scales.max(1, keepdims=True) * FORM.scale_steps
    assert multiples.min() > 0.99
    np.testing.assert_allclose(multiples, np.rint(multiples), atol=1e-4)


def test_an_output_of_zeros_keeps_a_positive_scale():
    numbers, scales = in_8_bits(MATRIX * (np.arange(40) > 0))
    assert scales.min() > 0
    np.testing.assert_allclose((numbers * scales)[:, 1:], MATRIX[:, 1:], atol=scales.max() / 2 + 1e-6)
    assert not numbers[:, 0].any()


@pytest.mark.parametrize(("bits", "depth", "has_zeros"), [(4, 96, False), (4, 80, True), (8, 64, True), (2, 64, False)])
def test_packed_weights_are_read_as_the_runtime_reads_them(bits, depth, has_zeros):
    random, blocks = np.random.default_rng(0), -(-depth // 32)
    weights = [random.integers(0, 256, (8, blocks, 4 * bits), np.uint8), random.normal(size=(8, blocks)).astype("f")]
    if has_zeros:
        weights.append(random.integers(0, 256, (8, -(-blocks * bits // 8)), np.uint8))
    model = product(weights, depth, 8, bits=bits, block_size=32)
    expected = run_on_cpu(model, {"x": np.eye(depth, dtype=np.float32)})["y"]
    unpack_products(model)
    np.testing.assert_allclose(read(matrix_of(model.graph.node("p"))), expected, atol=1e-4)
