"""Tiny real models, each with one trait that matters to a compile."""

import numpy as np
import onnx

from tests.support import write_model

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.normal(scale=0.1, size=shape).astype(np.float32)


def dense(path, *, data_file=None):
    text = "g (float[batch, 64] x) => (float[batch, 64] y) { a = MatMul(x, w1) b = Relu(a) c = MatMul(b, w2) y = Add(c, bias) }"  # noqa: E501
    write_model(path, text, w1=weights(64, 64), w2=weights(64, 64), bias=weights(64))
    if data_file:
        onnx.save(onnx.load(path), path, save_as_external_data=True, location=data_file)
    return path


def with_fallback(path, name="determinant"):
    """No NPU compiler here has Det."""
    text = """g (float[batch, 4, 4] x) => (float[batch] y) {
        [product] a = MatMul(x, w)
        [activation] b = Relu(a)
        [determinant] y = Det(b)
    }"""
    model = onnx.load(write_model(path, text, w=weights(4, 4) + np.eye(4, dtype=np.float32)))
    model.graph.node[2].name = name
    onnx.save(model, path)
    return path


def slow_to_compile(path, layers=150):
    """Takes Qualcomm's compiler several seconds, which leaves time to interrupt it."""
    body = " ".join(f"m{i} = MatMul(v{i}, w) v{i + 1} = Softmax(m{i})" for i in range(layers))
    text = f"g (float[1, 512, 256] v0) => (float[1, 512, 256] v{layers}) {{ {body} }}"
    return write_model(path, text, w=weights(256, 256))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
