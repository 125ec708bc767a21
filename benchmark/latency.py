"""The estimate beside Qualcomm's published figures, for the same models at the same input sizes."""

from collections.abc import Iterator

import numpy as np

import workbench
from benchmark.compiling import IMAGE
from benchmark.measuring import Setting
from benchmark.real_models import real_model

_PUBLISHED = {
    ("ResNet-50", "resnet"): {None: 2.09, "w8a8": 0.97},
    ("ViT-base", "vit"): {None: 11.2, "w8a8": 13.6},
}
"""In ms on a Snapdragon X Elite, for 1 × 3 × 224 × 224, from each model's perf.yaml in qualcomm/ai-hub-models."""


def measure(setting: Setting) -> Iterator[str]:
    yield "| Model | Precision | Estimate | Published | Error |\n" + "|---" * 5 + "|"
    # The ranges do not change the cycles, so noise will do here.
    samples = setting.scratch / "noise.npz"
    np.savez(samples, pixel_values=np.random.default_rng(0).random((12, 3, 224, 224), np.float32))
    for (title, name), figures in _PUBLISHED.items():
        for scheme, published in figures.items():
            options = {"quantize": scheme, "samples": samples, "guard": 0} if scheme else {}
            source = real_model(setting.models, f"{name}/model.onnx")
            found = workbench.compile_model(
                source, setting.scratch, dims=IMAGE, estimate=True, verify="none", overwrite=True, **options
            ).estimate
            assert found
            estimate = f"{found.latency_ms:.2f} ms"
            if found.lower_bound_only:
                estimate = f"over {estimate}"
            error = found.latency_ms / published - 1
            yield f"| {title} | {scheme or 'float'} | {estimate} | {published} ms | {error:+.0%} |"
