"""One open model: its job as it is set up now, and what stands in the way of it."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from workbench.app.workspace.reading import Reading, part_requests
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.graph.model.description import Dimension
from workbench.graph.model.dimensions import require_settled, settle
from workbench.graph.model.finding import is_genai_folder, model_name
from workbench.jobs.planning import with_settings
from workbench.records.request.request import Request
from workbench.records.request.unused import makes_package, unused_options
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
        return makes_package(self.request)

    @property
    def is_pipeline(self) -> bool:
        return self.request.package.pipeline

    @property
    def needs_fixed_shapes(self) -> bool:
        return TARGETS[self.request.target].backend.needs_fixed_shapes and not self.makes_package

    @property
    def dimensions(self) -> tuple[Dimension, ...]:
        """Those that the user can give a size."""
        if self.is_pipeline or self.makes_package:
            return self.reading.part_dimensions
        described = self.reading.edited or self.reading.original
        return described.dimensions if described else ()

    def obstacle(self) -> str:
        """The job's refusal, if it is certain already."""
        try:
            self._check()
        except WorkbenchError as error:
            return error.message
        return ""

    def _check(self) -> None:
        request, reading = with_settings(self.request, {}), self.reading
        if reading.original:
            from workbench.stages.prepare import require_uncompiled  # the reading has loaded ONNX

            require_uncompiled(reading.original.compiled)
        if reading.error and not self.makes_package:
            raise WorkbenchError(reading.error.message)
        if reading.edited and self.needs_fixed_shapes:
            dimensions = self.dimensions
            require_settled(dimensions, settle(dimensions, request.edits.dims, propose=True))

    def job_request(self) -> Request:
        """Without what only other models' jobs use, and without sizes for dimensions that an edit has removed."""
        request = self.request
        if not self.from_recipe:
            request = request.without(option for option in unused_options(request) if not option.per_model)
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
