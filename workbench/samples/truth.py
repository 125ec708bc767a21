"""True answers that lie in files beside pictures and recordings."""

from abc import ABC, abstractmethod
from pathlib import Path

from workbench.samples.sample import Sample


class Truth(ABC):
    def __init__(self) -> None:
        self.files: set[Path] = set()
        """Those that hold it. They are no samples."""
        self.notes: list[str] = []

    @abstractmethod
    def attach(self, sample: Sample) -> Sample:
        """The sample with its true answer, if it has one."""
