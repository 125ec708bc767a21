"""olive_quantize.py MODEL SAMPLES.npz SCHEME: Olive's static quantization for QNN. Prints the result's path."""

import json
import os
import sys
from pathlib import Path
from typing import Any

os.environ.update(CI="1", OLIVE_DISABLE_TELEMETRY="1")  # it reports home unless both are set

import numpy as np
import olive
from olive.data.registry import Registry

model, samples, scheme = sys.argv[1:]
folder = Path(model).parent
os.chdir(folder)


def rows(**_: Any) -> list[tuple[dict[str, Any], int]]:
    arrays = dict(np.load(samples))
    return [({name: each[at] for name, each in arrays.items()}, 0) for at in range(len(next(iter(arrays.values()))))]


Registry.register_dataset("rows")(rows)
quantize = {
    "type": "OnnxStaticQuantization",
    "data_config": "samples",
    "precision": "int8",
    "activation_type": "uint8" if scheme == "w8a8" else "uint16",
    "per_channel": True,
    "quant_preprocess": True,
    "prepare_qdq_config": True,
}
olive.run(
    {
        "input_model": {"type": "ONNXModel", "model_path": model},
        "data_configs": [{"name": "samples", "load_dataset_config": {"type": "rows"}}],
        "passes": {
            "opset": {"type": "OnnxOpVersionConversion", "target_opset": 21},
            "masks": {
                "type": "GraphSurgeries",
                "surgeries": [{"surgeon": "ReplaceAttentionMaskValue", "replacement": -100.0}],
            },
            "quantize": quantize,
        },
        "cache_dir": "cache",
        "output_dir": "olive",
    }
)
print(json.dumps(str(next(folder.glob("olive/**/*.onnx")))))
