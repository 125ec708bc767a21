"""The runtime optimises a compiled model once more when an app loads it."""

import numpy as np
import onnxruntime

from tests.graph.rewrites.operators import normal
from tests.support import run_on_cpu, write_model
from workbench.api import compile_model

# The basic level fuses the last product with its bias, and leaves those of the attention to the higher levels.
LAYER = """g (float[1, 4, 8] x) => (float[1, 4, 8] y) {
    norm = LayerNormalization(x, b, b)
    q = MatMul(norm, wq) query = Add(b, q)
    k = MatMul(norm, wk) key = Add(b, k)
    v = MatMul(norm, wv) value = Add(b, v)
    scores = Mul(query, key) mixed = Mul(scores, value) biased = Add(mixed, b)
    residual = Add(norm, biased)
    f = MatMul(residual, wf) y = Add(b, f)
}"""


def test_a_transformer_that_was_compiled_for_the_cpu_loads_with_every_optimisation(tmp_path):
    weights = {f"w{name}": normal(8, 8, seed=seed) / 3 for seed, name in enumerate("qkvf")}
    source = write_model(tmp_path / "m.onnx", LAYER, b=normal(8), **weights)
    report = compile_model(source, tmp_path / "out", target="cpu", verify="none")
    feeds = {"x": normal(1, 4, 8)}
    [actual] = onnxruntime.InferenceSession(report.output).run(None, feeds)
    np.testing.assert_allclose(actual, run_on_cpu(source, feeds)["y"], atol=1e-5)
