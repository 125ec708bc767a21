"""The quantizer works on a model without its last steps, and they are put back."""

import numpy as np
import onnx
import pytest

from tests.graph.rewrites.operators import normal
from tests.support import run_on_cpu, workbench, write_model

NETWORK = """g (float[1, 16] x, float[1, 4] aside) => (float[1, 8] y, float[1, 32] result_0, float[1, 4] other)
    <int64[2] rows = {1, -1}> {
    a = MatMul(x, u)  b = Reshape(a, rows)  result_0 = Relu(b)  c = MatMul(result_0, v)  y = Reshape(c, rows)
    other = Neg(aside)
}"""


@pytest.mark.parametrize(
    "steps", [[], ["softmax:on=y"], ["softmax:on=result_0", "topk:on=y,k=3"], ["softmax:on=other"]]
)
def test_a_quantized_model_keeps_its_signature_and_its_steps(tmp_path, steps):
    model = write_model(tmp_path / "m.onnx", NETWORK, u=normal(16, 32) / 4, v=normal(32, 8, seed=1) / 4)
    np.savez(samples := tmp_path / "samples.npz", x=normal(60, 16), aside=normal(60, 4))
    flags = [f"--post={each}" for each in steps]
    for name, more in {"float": [], "quantized": ["--samples", samples, "--quantize=w8a16", "--guard=0"]}.items():
        result = workbench("edit", model, "-o", tmp_path / f"{name}.onnx", *flags, *more)
        assert result.returncode == 0, result.stderr
    onnx.checker.check_model(tmp_path / "quantized.onnx", full_check=True)
    feeds = {"x": normal(60, 16)[:1], "aside": normal(1, 4)}
    expected, actual = (run_on_cpu(tmp_path / f"{name}.onnx", feeds) for name in ("float", "quantized"))
    assert list(actual) == list(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(actual[name], array, atol=0.05)


LAYERS = "a = MatMul(x, u)  r = Relu(a)  c = MatMul(r, v)"
IN_A_BRANCH = (
    "then_branch = t () => (float[1, 32] p) { p = Abs(a) }, else_branch = e () => (float[1, 32] q) { q = Neg(a) }"
)


@pytest.mark.parametrize(
    "text",
    [
        f"g (float[1, 16] x) => (float[1, 8] c, float[1, 32] a) {{ {LAYERS} }}",
        f"""g (float[1, 16] x) => (float[1, 8] y, float[1, 32] z) {{
            a = MatMul(x, u)  r = Relu(a)  s = ReduceSum<keepdims = 0>(x)  on = Cast<to = 9>(s)
            z = If(on) <{IN_A_BRANCH}>  c = Add(r, z)  y = MatMul(c, v)
        }}""",
        f"""g (float[1, 16] x) => (float[1, 8] y, float[1] k) <float[1] k = {{2}}> {{ {LAYERS}  y = Mul(c, k) }}""",
        f"g (float[1, 16] x) => (float[1, 8] x_scale, float[1, 32] result_0_scale) {{ {LAYERS}"
        "  x_scale = Neg(c)  result_0_scale = Neg(r) }",
        "g (float[1, 16] x) => (float[1, 8] y) { x_scale = MatMul(x, u)  result_0_zero_point = Tanh(x_scale)"
        "  y = MatMul(result_0_zero_point, v) }",
    ],
    ids=[
        "output before Relu",
        "branch beside Relu",
        "weight as output",
        "output named as scale",
        "tensor named as scale",
    ],
)
def test_every_output_of_a_quantized_model_keeps_its_name_and_its_values(tmp_path, text):
    model = write_model(tmp_path / "m.onnx", text, u=normal(16, 32) / 4, v=normal(32, 8, seed=1) / 4)
    np.savez(samples := tmp_path / "samples.npz", x=normal(60, 16))
    result = workbench("edit", model, "-o", tmp_path / "q.onnx", "--samples", samples, "--quantize=w8a16", "--guard=0")
    assert result.returncode == 0, result.stderr
    expected, actual = (run_on_cpu(each, {"x": normal(60, 16)[:1]}) for each in (model, tmp_path / "q.onnx"))
    assert list(actual) == list(expected)
    for name, array in expected.items():
        np.testing.assert_allclose(actual[name], array, atol=0.03 * np.abs(array).max())
