"""One model with every form that Intel's compiler refuses, or that OpenVINO imports wrongly, and that has a rewrite."""

import numpy as np
import onnx_ir as ir

from tests.graph.rewrites.operators import graph_of, normal
from tests.support import run_on_cpu

_CALLS = [
    'Pad <mode = "wrap"> (image, pads)',
    "MaxPool <kernel_shape = [2, 2], dilations = [2, 2]> (image)",
    "LpPool <kernel_shape = [2, 2]> (image)",
    'Resize <mode = "linear", antialias = 1> (image, "", half)',
    'Resize <mode = "cubic", exclude_outside = 1, cubic_coeff_a = -0.5> (image, "", double)',
    'Resize <mode = "linear", coordinate_transformation_mode = "half_pixel_symmetric"> (image, "", double)',
    "DFT <onesided = 1> (signal)",
    "STFT (signal, step, window)",
    "com.microsoft.FastGelu (rows)",
    "com.microsoft.MultiHeadAttention <num_heads = 2, unidirectional = 1> (rows, rows, rows)",
]


def odd_forms():
    feeds = {"image": normal(1, 4, 8, 8), "signal": normal(1, 32, 1), "rows": normal(1, 6, 16)}
    weights = {
        "pads": np.array([0, 0, 1, 2] * 2),
        "half": np.float32([1, 1, 0.5, 0.5]),
        "double": np.float32([1, 1, 2, 2]),
        "step": np.int64(8),
        "window": np.hanning(16).astype(np.float32),
    }
    names = [f"y{number}" for number in range(len(_CALLS))]
    body = "\n".join(f"{name} = {call}" for name, call in zip(names, _CALLS, strict=True))
    model = graph_of(body, feeds, outputs=names, opset=19, **weights)
    for value, array in zip(model.graph.outputs, run_on_cpu(model, feeds).values(), strict=True):
        value.dtype, value.shape = ir.DataType.FLOAT, ir.Shape(array.shape)
    return ir.to_proto(model)
