"""One open model: its job as it is set up now, and what stands in the way of it."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from workbench.app.workspace.reading import Reading, part_requests
from workbench.base.files import absolute, shown
from workbench.graph.model.description import Dimension
from workbench.graph.model.finding import is_genai_folder, model_name
from workbench.records.request.request import Request
from workbench.records.request.unused import unused_options
from workbench.targets.registry import TARGETS


@dataclass(eq=False)
class OpenModel:
    path: str
    """What was opened: the model, or the recipe that names it."""
    title: str
    request: Request
    is_genai_folder: bool = False
    parts: list["OpenModel"] = field(default_factory=list)
    reading: Reading = Reading()  # noqa: RUF009 (frozen)
    opened: float = field(default_factory=time.time)

    @property
    def from_recipe(self) -> bool:
        return self.path != self.request.source

    @property
    def makes_package(self) -> bool:
        return self.is_genai_folder and not (self.request.edits.exclude_kv_cache or self.is_pipeline)

    @property
    def is_pipeline(self) -> bool:
        return self.request.package.pipeline

    @property
    def needs_fixed_shapes(self) -> bool:
        return TARGETS[self.request.target].is_npu and not self.makes_package

    @property
    def dimensions(self) -> tuple[Dimension, ...]:
        """Those that the user can give a size."""
        if self.makes_package:
            return self.reading.part_dimensions
        described = self.reading.edited or self.reading.original
        if described and self.is_pipeline:  # the batch is 1, and a decoder's sizes follow from the context length
            batch = {each.shape[0] for each in described.inputs if each.shape}
            return () if described.cache else tuple(each for each in described.dimensions if each.name not in batch)
        return described.dimensions if described else ()

    def obstacle(self) -> str:
        """Why a compile is sure to fail, if it is."""
        original = self.reading.original
        if not self.request.output:
            return "Choose an output folder."
        if original and original.compiled:
            return "This model is compiled already."
        if self.reading.error and not self.makes_package:
            return self.reading.error.message
        if self.request.quantization.quantize and not (
            self.request.data.samples or self.makes_package or self.is_pipeline
        ):
            return "Quantizing needs your own samples. Drop them on the window."
        if self.needs_fixed_shapes and self.reading.edited:
            unproposed = [d.name for d in self.dimensions if d.proposal is None and d.formula is None]
            if missing := [name for name in unproposed if name not in self.request.edits.dims]:
                return f"Type a size for {', '.join(missing)}: an NPU needs fixed shapes."
        return ""

    def job_request(self) -> Request:
        """Without what only other models' jobs use, and without sizes for dimensions that an edit has removed."""
        carried = [] if self.from_recipe else [each for each in unused_options(self.request) if not each.per_model]
        request = self.request.replace(**{option.name: option.default for option in carried})
        original, edited, edits = self.reading.original, self.reading.edited, request.edits
        if original is None or edited is None:
            return request
        known = {dimension.name for dimension in self.dimensions}
        if any(step.enabled for step in edits.steps):
            known |= {dimension.name for dimension in original.dimensions}  # a step may read them
        return replace(request, edits=edits.only_dims(known))

    def list_parts(self) -> None:
        """Those that were listed before keep their settings."""
        known = {(part.title, part.path): part for part in self.parts}
        self.parts = [
            known.get((section, request.source)) or OpenModel(request.source, section, request)
            for section, request in part_requests(self.request).items()
        ]


def open_model(path: Path, request: Request) -> OpenModel:
    source = absolute(request.source)
    request = replace(request, name=request.name or model_name(source))
    title = path.name if path != source else model_name(source)
    model = OpenModel(shown(path), title, request, is_genai_folder(source))
    if model.is_genai_folder or (model.is_pipeline and os.path.isdir(source)):
        model.list_parts()
    return model
