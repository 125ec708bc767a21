"""One open model: its job as it is set up now, and what stands in the way of it."""

import os
import time
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from workbench.app.workspace.examining import Examination
from workbench.app.workspace.reading import Reading, part_requests
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.genai.config.sections import DECODER
from workbench.graph.model.description import Dimension
from workbench.graph.model.dimensions import require_settled, settle
from workbench.graph.model.finding import is_genai_folder, model_name
from workbench.jobs.obstacles import setting_obstacles
from workbench.jobs.planning import for_each_target
from workbench.plans.chat.overview import Overview
from workbench.records.request.obstacle import Obstacles
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.unused import makes_package, part_targets, unused_options
from workbench.targets.registry import TARGETS
from workbench.targets.status import NotReady


class UnsavedConfig(WorkbenchError):
    def __init__(self) -> None:
        super().__init__("The config has unsaved changes, and a job reads only the saved file.")


@dataclass(eq=False)
class OpenModel:
    path: str
    """What was opened: the model, or the recipe that names it."""
    title: str
    request: Request
    is_genai_folder: bool = False
    parts: list["OpenModel"] = field(default_factory=list)
    reading: Reading = Reading()  # noqa: RUF009 (frozen)
    examination: Examination | None = None
    has_unsaved_config: bool = False
    opened: float = field(default_factory=time.time)

    @property
    def from_recipe(self) -> bool:
        return self.path != self.request.source

    @property
    def makes_package(self) -> bool:
        return makes_package(self.request)

    @property
    def folder(self) -> Overview | None:
        """What it offers for a GenAI package, once that is known."""
        return self.examination.folder if self.examination and self.makes_package else None

    @property
    def is_pipeline(self) -> bool:
        return self.request.package.pipeline

    @property
    def needs_fixed_shapes(self) -> bool:
        if self.makes_package:
            targets = [target for name, target in part_targets(self.request).items() if name != DECODER]
        else:
            targets = [TARGETS[each] for each in (self.request.target, *self.request.also_for)]
        return any(target.backend.needs_fixed_shapes for target in targets)

    @property
    def dimensions(self) -> tuple[Dimension, ...]:
        """Those that the user can give a size."""
        if self.is_pipeline or self.makes_package:
            return self.reading.part_dimensions
        described = self.reading.edited or self.reading.original
        return described.dimensions if described else ()

    def obstacles(self) -> Obstacles:
        """The job's refusals that are certain already. Those that take reading files are from the last examination."""
        request, reading = self.request, self.reading
        found = Obstacles()
        if not self.makes_package:
            with found.about("model"):
                if reading.original:
                    from workbench.stages.prepare import require_uncompiled  # the reading has loaded ONNX

                    require_uncompiled(reading.original.compiled)
            found.add("model", reading.error)
        found += setting_obstacles(request)
        with found.about("dims"):
            if self.needs_fixed_shapes and (reading.edited or self.makes_package):
                require_settled(self.dimensions, settle(self.dimensions, request.edits.dims, propose=True))
        if reading.samples and request.data.samples and not self.is_pipeline:
            is_used = OPTIONS["samples"] not in unused_options(request)
            found.add("samples", reading.samples.error if is_used else None)
        if self.has_unsaved_config:
            found.add("config", UnsavedConfig())
        for obstacle in self.examination.obstacles if self.examination else ():
            if not (obstacle.subject == "config" and self.has_unsaved_config):  # the changes may be its cure
                found.append(obstacle)
        return found

    def unready_target(self) -> str | None:
        errors = (each.error for each in self.obstacles())
        return next((error.status.id for error in errors if isinstance(error, NotReady)), None)

    def jobs(self) -> list[Request]:
        """One for each target."""
        return for_each_target(self.request)

    def job_request(self) -> Request:
        """Without what only other models' jobs use, and without sizes for dimensions that an edit has removed."""
        request = self.request
        if not self.from_recipe:
            request = request.without(option for option in unused_options(request) if not option.per_model)
        if not (self.from_recipe or self.makes_package):
            request = request.without([OPTIONS["parts"]])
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
