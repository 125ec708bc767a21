"""Loading and running models. Tensors travel as .npy files, by name."""

from dataclasses import dataclass
from pathlib import Path

from workbench.worker.messages.providers import Provider
from workbench.worker.messages.task import Task

EXACT = {"session.x64quantprecision": "1", "session.disable_quant_qdq": "1"}
"""For a reference. Without VNNI the CPU's own 8-bit products saturate, and its fused kernels round in their own way."""
LEAN = {"session.disable_prepacking": "1"}
"""Prepacking copies every weight into memory, which pays only over many runs."""


@dataclass(frozen=True)
class ModelFile:
    """`data_folder` is for a graph that was handed over apart from its weights."""

    path: Path
    data_folder: Path | None = None


@dataclass(frozen=True)
class OpenSession(Task[float]):
    """The model stays loaded for the tasks below. The result is the load time, in milliseconds."""

    handler = "sessions.open_model"
    model: ModelFile
    provider: Provider
    entries: dict[str, str]
    """Session options."""
    optimise: bool


@dataclass(frozen=True)
class RunSession(Task[None]):
    handler = "sessions.run"
    inputs: dict[str, Path]
    outputs: dict[str, Path]


@dataclass(frozen=True)
class ScanSession(Task[dict[str, float]]):
    """Run it, and give the largest finite magnitude of every float input and output."""

    handler = "sessions.scan"
    inputs: dict[str, Path]


@dataclass(frozen=True)
class TimeSession(Task[list[float]]):
    """The milliseconds of each run after a warm-up."""

    handler = "sessions.time_runs"
    inputs: dict[str, Path]


@dataclass(frozen=True)
class CloseSession(Task[None]):
    handler = "sessions.close"
