"""Models of any size, made on the spot."""

from pathlib import Path

import numpy as np
import onnx


def matrix_chain(path: Path, layers: int, width: int) -> Path:
    """MatMul and Relu in turn, with the weights in a data file. Only one layer is ever in memory."""
    path.parent.mkdir(parents=True, exist_ok=True)
    body = " ".join(f"m{i} = MatMul(v{i}, w{i}) v{i + 1} = Relu(m{i})" for i in range(layers))
    signature = f"chain (float[1, {width}] v0) => (float[1, {width}] v{layers})"
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 17]> {signature} {{ {body} }}')
    weight = np.random.default_rng(layers).standard_normal((width, width), np.float32) / np.float32(width**0.5)
    with path.with_suffix(".data").open("wb") as data:
        for index in range(layers):
            tensor = model.graph.initializer.add(name=f"w{index}", data_type=onnx.TensorProto.FLOAT, dims=weight.shape)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            for key, value in (("location", f"{path.stem}.data"), ("offset", data.tell()), ("length", weight.nbytes)):
                tensor.external_data.add(key=key, value=str(value))
            np.roll(weight, index, axis=0).tofile(data)
    path.write_bytes(model.SerializeToString())
    return path
