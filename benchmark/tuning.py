"""The estimate for the plain call, the default job and --tune."""

import math
import time
from collections.abc import Iterator
from typing import Any

import workbench
from benchmark.measuring import Setting
from benchmark.real_models import real_model
from workbench.records.report.latency import Estimate, latency_figure

_CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "MiniLM": ("minilm/model.onnx", {}),
    "sst2": ("sst2/model.onnx", {}),
    "ResNet-50": ("resnet/model.onnx", {}),
    "DINOv2-small": ("dinov2/model.onnx", {}),
    "ViT-base": ("vit/model.onnx", {}),
    "wav2vec2": ("wav2vec2/model.onnx", {}),
    "Whisper-tiny": ("whisper/encoder_model.onnx", {"pipeline": True}),
    "t5-small": ("t5/encoder_model.onnx", {"pipeline": True}),
}
_ASIDE: dict[str, tuple[str, dict[str, Any]]] = {
    "MiniLM, 32 tokens": ("minilm/model.onnx", {"dims": {"sequence_length": 32}})
}
_PUBLISHED = {"ResNet-50": 2.09, "ViT-base": 11.2, "Whisper-tiny, a token": 2.2, "Whisper-tiny, the encoder": 24.6}
"""In ms on a Snapdragon X Elite, from each model's perf.yaml in qualcomm/ai-hub-models."""
_PLAIN = {"fit": False, "repair": False, "estimate": True}
"""The graph as the plain call gets it, with its dimensions fixed."""
_TARGET = 1.25


def measure(setting: Setting) -> Iterator[str]:
    yield "| Model | Plain | Default | `--tune` | Gain | Published | Time with a name | The job |\n" + "|---" * 8 + "|"
    gains = []
    for title, (name, options) in (_CASES | _ASIDE).items():
        path = real_model(setting.models, name)
        source, asked = path.parent if "pipeline" in options else path, {"verify": "none", "overwrite": True, **options}
        plain = None if "pipeline" in options else workbench.compile_model(source, setting.scratch, **asked | _PLAIN)
        started = time.perf_counter()
        tuned = workbench.compile_model(source, setting.scratch, tune=True, force=True, **asked)
        seconds = time.perf_counter() - started
        assert tuned.tuning and tuned.estimate
        runs = list(zip((tuned.tuning, *tuned.tuning.others), (tuned.estimate, *tuned.estimate.others), strict=True))
        for tuning, estimate in runs:
            label, gain = ", ".join(filter(None, [title, tuning.label])), tuning.before_ms / estimate.latency_ms
            cells = [
                label,
                _figure(plain.estimate) if plain and plain.estimate else "",
                f"{tuning.before_ms:.3g} ms",
                _figure(estimate),
                f"{gain:.2f}×",
                f"{_PUBLISHED[label]} ms" if label in _PUBLISHED else "",
                f"{sum(layer.share for layer in estimate.layers):.1%}",
                f"{seconds:.0f} s",
            ]
            yield f"| {' | '.join(cells)} |"
            gains += [math.log(gain) / len(runs)] if title in _CASES else []
    yield f"\nThe geometric mean of the gain is {math.exp(sum(gains) / len(_CASES)):.2f}×; the target is {_TARGET}×."


def _figure(estimate: Estimate) -> str:
    return latency_figure(estimate) + (f", and {estimate.cpu_nodes:,} CPU nodes" if estimate.cpu_nodes else "")
