"""A small image classifier, built in code, that every working NPU compiler takes whole."""

from pathlib import Path

import numpy as np
import onnx

from workbench.base.files import atomic_write

_GRAPH = """
<ir_version: 10, opset_import: ["": 17], producer_name: "NPU Workbench">
sample (float[batch_size, 3, 32, 32] pixels) => (float[batch_size, 10] scores) {
    [conv1] a = Conv<pads = [1, 1, 1, 1]>(pixels, conv1_weight)
    [relu1] b = Relu(a)
    [pool] c = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)
    [conv2] d = Conv<pads = [1, 1, 1, 1]>(c, conv2_weight)
    [relu2] e = Relu(d)
    [average] f = GlobalAveragePool(e)
    [flatten] features = Flatten(f)
    [classifier] logits = MatMul(features, classifier_weight)
    [softmax] scores = Softmax(logits)
}
"""
_WEIGHTS = {"conv1_weight": (16, 3, 3, 3), "conv2_weight": (32, 16, 3, 3), "classifier_weight": (32, 10)}


def write_sample(folder: Path) -> Path:
    model = onnx.parser.parse_model(_GRAPH)
    random = np.random.default_rng(0)
    for name, shape in _WEIGHTS.items():
        weight = random.normal(scale=0.15, size=shape).astype(np.float32)
        model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
    path = folder / "sample.onnx"
    with atomic_write(path) as file:
        file.write(model.SerializeToString())
    return path
