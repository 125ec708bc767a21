"""How soon the window shows, and how long its thread ever stalls."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx

from benchmark.measuring import HEADER, Sample, Setting, limit_row, probe, ratio_row, run, seconds, side_by_side
from benchmark.real_models import real_model

_SLOW_RUNS = 3


def measure(setting: Setting) -> Iterator[str]:
    if sys.platform == "linux" and not os.environ.get("DISPLAY"):
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
    yield HEADER
    ours, empty = side_by_side(setting.runs, [probe("showing", "ours")], [probe("showing", "empty")])
    yield ratio_row("Window shown, against an empty PySide6 window", seconds(ours), seconds(empty), "s", 2)

    smol, runs = real_model(setting.models, "smol-fp32/model.onnx"), min(setting.runs, _SLOW_RUNS)
    uses = [run(probe("using", "compile", smol, setting.scratch / f"out{number}")) for number in range(runs)]
    yield limit_row("Longest stall while opening, toggling and compiling SmolLM2", _all(uses, "stall_ms"), "ms", 100)
    yield limit_row("Longest stall from Compile until its result shows", _all(uses, "compile_ms"), "ms", 100)
    yield limit_row("Toggling its KV cache, until the signature shows", _all(uses, "toggle"), "s", 1)
    bare = _without_weights(smol, setting.scratch / "bare.onnx")
    draws = [run(probe("using", "draw", smol, bare)) for _ in range(runs)]
    yield ratio_row("Drawing it, against its graph with no weights", _all(draws, "full"), _all(draws, "bare"), "s", 1.5)
    yield limit_row("Longest stall while drawing it", _all(draws, "stall_ms"), "ms", 100)
    yield limit_row("First start of Chromium, until a small graph shows", _all(draws, "first_start"), "s", None)
    yield limit_row("Longest stall in that first start", _all(draws, "first_stall_ms"), "ms", 100)


def _all(samples: list[Sample], key: str) -> list[float]:
    return [sample.findings()[key] for sample in samples]


def _without_weights(source: Path, destination: Path) -> Path:
    model = onnx.load(source, load_external_data=False)
    for tensor in model.graph.initializer:
        if tensor.external_data:
            tensor.CopyFrom(onnx.numpy_helper.from_array(np.zeros([1] * len(tensor.dims), np.float32), tensor.name))
    onnx.save(model, destination)
    return destination
