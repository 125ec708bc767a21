"""Timing a model."""

from dataclasses import dataclass, field
from pathlib import Path

from workbench.worker.messages.providers import Provider
from workbench.worker.messages.sessions import ModelFile
from workbench.worker.messages.task import Task


@dataclass(frozen=True)
class Timings:
    load_ms: float
    run_ms: list[float]


@dataclass(frozen=True)
class TimeModel(Task[Timings]):
    handler = "timing.time_model"
    model: ModelFile
    inputs: dict[str, Path]
    provider: Provider
    entries: dict[str, str] = field(default_factory=dict)
    """Session options."""
