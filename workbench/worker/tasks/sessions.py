"""Keep one model loaded, and run, scan or time it."""

import os
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime as ort

from workbench.worker.channel import Channel
from workbench.worker.messages.providers import Provider
from workbench.worker.messages.sessions import (
    CloseSession,
    ModelFile,
    OpenSession,
    RunSession,
    ScanSession,
    TimeSession,
)
from workbench.worker.tasks.bfloat16 import as_taken, runner_of
from workbench.worker.tasks.code_page import in_ascii
from workbench.worker.tasks.providers import session_options

DATA_FOLDER_KEY = "session.model_external_initializers_file_folder_path"

_WARM_UP_RUNS = 3
_LEAST_RUNS, _MOST_RUNS = 20, 200
_ENOUGH_MS = 2000
_MASKED = -5e8
"""Lower numbers are attention masks, which saturate harmlessly."""

_session: Any = None


def open_session(
    model: ModelFile, provider: Provider, entries: dict[str, str], *, optimise: bool = True, arena: bool = True
) -> Any:
    """Without an `arena`, a session gives its activations' memory back after each run."""
    folder = {DATA_FOLDER_KEY: str(model.data_folder)} if model.data_folder else {}
    options = session_options(provider, entries | folder)
    options.enable_cpu_mem_arena = arena
    if not optimise:
        options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    if model.data_folder:
        return ort.InferenceSession(model.path.read_bytes(), options, enable_fallback=False)
    with in_ascii(str(model.path.parent)) as (place,):
        return ort.InferenceSession(os.path.join(place, model.path.name), options, enable_fallback=False)


def open_model(channel: Channel, task: OpenSession) -> float:
    global _session
    session_options(task.provider, {})  # so that loading the provider's library is not timed
    started = time.perf_counter()
    _session = open_session(task.model, task.provider, task.entries, optimise=task.optimise)
    return (time.perf_counter() - started) * 1000


def close(channel: Channel, task: CloseSession) -> None:
    global _session
    _session = None


def run(channel: Channel, task: RunSession) -> None:
    results = runner_of(_session)(list(task.outputs), as_taken(_session, _load(task.inputs)))
    for path, result in zip(task.outputs.values(), results, strict=True):
        np.save(path, result.astype(str) if result.dtype == object else result)


def scan(channel: Channel, task: ScanSession) -> dict[str, float]:
    tensors = _load(task.inputs)
    names = [output.name for output in _session.get_outputs()]
    tensors.update(zip(names, runner_of(_session)(names, as_taken(_session, tensors)), strict=True))
    return {
        name: _peak(tensor)
        for name, tensor in tensors.items()
        if isinstance(tensor, np.ndarray) and tensor.dtype.kind == "f" and tensor.size
    }


def time_runs(channel: Channel, task: TimeSession) -> list[float]:
    names, feeds = [output.name for output in _session.get_outputs()], as_taken(_session, _load(task.inputs))
    once = runner_of(_session)
    for _ in range(_WARM_UP_RUNS):
        once(names, feeds)
    run_ms: list[float] = []
    while len(run_ms) < _LEAST_RUNS or (len(run_ms) < _MOST_RUNS and sum(run_ms) < _ENOUGH_MS):
        started = time.perf_counter()
        once(names, feeds)
        run_ms.append((time.perf_counter() - started) * 1000)
    return run_ms


def _load(files: dict[str, Path]) -> dict[str, Any]:
    return {name: np.load(path) for name, path in files.items()}


def _peak(tensor: Any) -> float:
    low, high = float(tensor.min()), float(tensor.max())
    if not (low > _MASKED and high < np.inf):
        usable = tensor[np.isfinite(tensor) & (tensor > np.float64(_MASKED))]
        low, high = float(usable.min(initial=0)), float(usable.max(initial=0))
    return max(-low, high)
