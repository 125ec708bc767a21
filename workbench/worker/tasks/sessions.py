"""Load and run models."""

import statistics
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from workbench.worker.channel import Channel
from workbench.worker.tasks.providers import CPU, session_options

DATA_FOLDER_KEY = "session.model_external_initializers_file_folder_path"
LEAN = {"session.disable_prepacking": "1"}
"""Prepacking copies every weight into memory, which only a run gains from."""

_TIMED_RUNS = 10
_MASK_MAGNITUDE = 1e9


def load(channel: Channel, model: str, provider: dict[str, Any]) -> None:
    options = session_options(provider, LEAN)
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    ort.InferenceSession(model, options, enable_fallback=False)


def run(
    channel: Channel,
    model: str,
    provider: dict[str, Any] | None,
    inputs: dict[str, str],
    outputs: dict[str, str],
    timed: bool,
    data_folder: str | None = None,
) -> dict[str, float]:
    """`inputs` and `outputs` give each tensor's .npy file. Without a provider, the CPU runs it."""
    started = time.perf_counter()
    session = _open(model, provider, data_folder)
    times = {"load_ms": (time.perf_counter() - started) * 1000}
    feeds = {name: np.load(path) for name, path in inputs.items()}
    for path, result in zip(outputs.values(), session.run(list(outputs), feeds), strict=True):
        np.save(path, result.astype(str) if result.dtype == object else result)
    if timed:
        times["latency_ms"] = statistics.median(_time_run(session, feeds) for _ in range(_TIMED_RUNS))
    return times


def peaks(channel: Channel, model: str, inputs: dict[str, str], data_folder: str) -> dict[str, float]:
    """The largest magnitude in each floating-point input and output, on the CPU."""
    session = _open(model, None, data_folder)
    tensors = {name: np.load(path) for name, path in inputs.items()}
    tensors.update(zip([output.name for output in session.get_outputs()], session.run(None, tensors), strict=True))
    return {
        # Huge negative numbers are attention masks, which saturate harmlessly.
        name: float(np.abs(tensor).max(initial=0, where=tensor > np.float64(-_MASK_MAGNITUDE / 2)))
        for name, tensor in tensors.items()
        if isinstance(tensor, np.ndarray) and tensor.dtype.kind == "f"
    }


def _open(model: str, provider: dict[str, Any] | None, data_folder: str | None) -> Any:
    options = session_options(provider or {"name": CPU}, {DATA_FOLDER_KEY: data_folder} if data_folder else {})
    return ort.InferenceSession(Path(model).read_bytes() if data_folder else model, options, enable_fallback=False)


def _time_run(session: Any, feeds: dict[str, Any]) -> float:
    started = time.perf_counter()
    session.run(None, feeds)
    return (time.perf_counter() - started) * 1000
