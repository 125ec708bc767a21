"""What a model's graph, configs and metadata say of the kind of its answer."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from workbench.graph.model.description import TensorInfo
from workbench.graph.model.sidecar_configs import read_config
from workbench.graph.model.ultralytics import Ultralytics, read_ultralytics
from workbench.samples.frame import PictureInput, picture_input
from workbench.samples.interface import ModelInterface
from workbench.samples.meaning import Meaning
from workbench.samples.outputs import output_meanings
from workbench.samples.sample import Array, Sample
from workbench.samples.text import takes_text


@dataclass(frozen=True)
class Clues:
    interface: ModelInterface
    sample: Sample | None = None
    arrays: Mapping[str, Array] | None = None
    """The outputs for that sample, whose shapes are surer than the declared ones."""

    @cached_property
    def meanings(self) -> dict[str, Meaning]:
        return output_meanings(self.interface, self.arrays)

    @cached_property
    def outputs(self) -> list[TensorInfo]:
        """The main one first."""
        if self.arrays:
            return [TensorInfo(name, self.arrays[name].dtype.name, self.arrays[name].shape) for name in self.meanings]
        declared = {info.name: info for info in self.interface.outputs}
        return [declared[name] for name in self.meanings]

    @cached_property
    def config(self) -> dict[str, Any]:
        return read_config(self.interface.folder, "config.json")

    @cached_property
    def picture(self) -> PictureInput | None:
        return picture_input(self.interface, self.sample)

    @property
    def takes_text(self) -> bool:
        return takes_text(self.interface)

    @cached_property
    def ultralytics(self) -> Ultralytics | None:
        return read_ultralytics(self.interface.metadata)

    @property
    def task(self) -> str:
        """As Ultralytics writes it, such as "detect"."""
        return self.ultralytics.task if self.ultralytics else ""

    def is_built_for(self, pattern: str) -> bool:
        """By the name of its class in transformers."""
        return re.search(pattern, str(self.config.get("architectures", ""))) is not None

    def holds_probabilities(self, output: str) -> bool:
        return all(part.quantity in ("probabilities", "distribution") for part in self.meanings[output].parts)


def is_named(info: TensorInfo, pattern: str) -> bool:
    return re.search(pattern, info.name, re.IGNORECASE) is not None


def is_float(info: TensorInfo) -> bool:
    return "float" in info.dtype


def rank(info: TensorInfo) -> int:
    return len(info.shape or ())
