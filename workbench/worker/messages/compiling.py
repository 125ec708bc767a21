"""Compiling a graph."""

from dataclasses import dataclass, field
from pathlib import Path

from workbench.worker.messages.providers import Provider
from workbench.worker.messages.sessions import ModelFile
from workbench.worker.messages.task import Task

PROFILE = "simulated-profile.csv"
STRINGS = "<strings>"


@dataclass(frozen=True)
class Trace:
    """The provider's own record, by the node names that the optimiser left."""

    taken: set[str] = field(default_factory=set)
    refused: dict[str, str] = field(default_factory=dict)
    """Its reason for each node that it did not take."""
    unplaced_weights: Path | None = None
    """Holds every initializer, where the provider did not let them be placed one by one."""
    strings: list[list[str]] = field(default_factory=list)
    """The content of each tensor whose location is `STRINGS`, by its offset."""
    members: dict[str, list[str]] = field(default_factory=dict)
    """The nodes behind each of the provider's own, by its name for that."""


@dataclass(frozen=True)
class CompileGraph(Task[Trace]):
    """Asks a `WhereTo` for each initializer. The answer is a `DataFile`, or None to embed it."""

    handler = "compiling.compile_graph"
    graph: ModelFile
    output: Path
    scratch: Path
    provider: Provider
    entries: dict[str, str]
    optimize: str
    embed: bool
    is_named_by_folder: bool = False
    """Name the compiled graphs after the data folder's name alone, so that every run gives the same files."""


@dataclass(frozen=True)
class WhereTo:
    """`path` and `offset` are its place on disk, if it has one."""

    name: str
    dtype: int
    shape: tuple[int, ...]
    bytes: int
    path: Path | None = None
    offset: int = 0


@dataclass(frozen=True)
class DataFile:
    """With `keep`, the file is a copy of the source's, and the tensor stays at its offset."""

    name: str
    keep: bool = False
