"""What samples need to know of a model."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, format_bytes, shown
from workbench.graph.model.description import TensorInfo
from workbench.graph.model.sidecar_configs import find_config
from workbench.samples.labels import Labels
from workbench.samples.options import OutputKind, PixelOrder, SampleOptions

if TYPE_CHECKING:
    import onnx_ir as ir

_BYTES_PER_ELEMENT = 64
"""Verification holds four samples in up to 8 bytes an element, and making or sending one takes several copies."""


def _elements(info: TensorInfo) -> int:
    return math.prod(size for size in info.shape or () if isinstance(size, int))


@dataclass(frozen=True)
class ModelInterface:
    inputs: tuple[TensorInfo, ...]
    outputs: tuple[TensorInfo, ...]
    folder: Path | None
    """Where the model's configs and tokenizer are."""
    preprocessor: Path | None = None
    output_kind: OutputKind | None = None
    pixel_order: PixelOrder | None = None

    @classmethod
    def of(cls, model: "ir.Model", folder: Path | None) -> "ModelInterface":
        from workbench.graph.model.signature import input_infos, tensor_info
        from workbench.graph.steps.catalogue import read_step
        from workbench.graph.steps.kinds.image import Image
        from workbench.graph.steps.run import values_in_effect

        steps = (read_step(step) for step in values_in_effect(model) if not step.is_file)
        order = next((step.order for step in steps if isinstance(step, Image)), None)
        return cls(input_infos(model), tuple(map(tensor_info, model.graph.outputs)), folder, pixel_order=order)

    def with_options(self, options: SampleOptions) -> "ModelInterface":
        preprocessor = absolute(options.preprocessor) if options.preprocessor else self.preprocessor
        if preprocessor and not preprocessor.exists():
            raise WorkbenchError(f"There is no {shown(preprocessor)}.", "Check the path given to --preprocessor.")
        kind, order = options.output_kind or self.output_kind, options.pixel_order or self.pixel_order
        return replace(self, preprocessor=preprocessor, output_kind=kind, pixel_order=order)

    def find_preprocessor(self, name: str) -> Path | None:
        """tokenizer.json or preprocessor_config.json: the user's choice, else the one beside the model."""
        if self.preprocessor and self.preprocessor.is_file():
            return self.preprocessor
        return find_config(self.preprocessor or self.folder, name)

    @cached_property
    def labels(self) -> Labels:
        chosen = self.preprocessor and (self.preprocessor if self.preprocessor.is_dir() else self.preprocessor.parent)
        return Labels.read(self.folder) or Labels.read(chosen)

    @property
    def input_elements(self) -> int:
        """In one sample, with 1 for an open size."""
        return sum(map(_elements, self.inputs))

    def require_memory(self) -> None:
        """Making a sample that is too large ends the process, or brings the machine to a halt."""
        needed, free = _BYTES_PER_ELEMENT * self.input_elements, psutil.virtual_memory().available
        if needed > free:
            largest = max(self.inputs, key=_elements)
            raise WorkbenchError(
                f"With {largest.name} of {largest.shape_text}, samples need about {format_bytes(needed)} of memory, "
                f"and {format_bytes(free)} is free.",
                "Set smaller dimensions with --dim.",
            )

    def unsuited(self, what: str) -> WorkbenchError:
        inputs = "; ".join(f"{info.name} ({info.dtype}, {info.shape_text})" for info in self.inputs[:6])
        return WorkbenchError(
            f"{what} cannot fill this model's inputs: {inputs}{'; …' if len(self.inputs) > 6 else ''}.",
            "Give samples of the kind that it takes, or an .npz file with an array for each input.",
        )
