"""Read what an open model is, before and after the user's edits, and what its samples hold."""

import contextlib
from dataclasses import dataclass, field, replace

from workbench.app.preview.views import first_model
from workbench.base.errors import WorkbenchError
from workbench.base.files import absolute, shown
from workbench.base.wording import counted
from workbench.genai.config.sections import DECODER
from workbench.graph.model.description import Description, Dimension
from workbench.graph.model.finding import find_sources, is_genai_folder
from workbench.graph.model.pictures.preprocessor import UnknownPreprocessing
from workbench.graph.steps.spec import Step
from workbench.graph.transforms.edits import Edits
from workbench.plans.seq2seq.export import find_export, is_encoder_decoder
from workbench.records.request.request import OPTIONS, Request
from workbench.records.request.unused import makes_package, part_targets


@dataclass(frozen=True)
class SampleSummary:
    text: str
    error: WorkbenchError | None = None
    proposal: tuple[str, int] | None = None
    """A dimension, and the length that suits the samples."""
    needs_scaling: bool = False
    """Whether only the user can say how to scale these pictures."""


@dataclass(frozen=True)
class Reading:
    """`error` is why the first missing description is missing."""

    original: Description | None = None
    edited: Description | None = None
    error: WorkbenchError | None = None
    part_dimensions: tuple[Dimension, ...] = ()
    """Those to give a size for a pipeline's encoder, or for a GenAI folder's parts on an NPU but the decoder."""
    samples: SampleSummary | None = None
    step_values: dict[Step, dict[str, str]] = field(default_factory=dict)
    """What each step's parameters came to."""
    part: str = ""
    """The file that is described, if the source is a pipeline."""


def read_model(request: Request, original: Description | None) -> Reading:
    """`original` is an earlier reading of the same file, if there is one."""
    from workbench.graph.steps.run import values_in_effect
    from workbench.jobs.describe import describe, describe_model
    from workbench.plans.sources import source_of

    of_parts = _part_dimensions(request)
    has_encoder = request.package.pipeline and is_encoder_decoder(absolute(request.source))
    is_pipeline = request.package.pipeline
    try:
        request = first_model(request)
        source = source_of(request.source)
        original = original or describe(source)
        if has_encoder:
            of_parts = _encoder_dimensions(original)
        edited, values = original, {}
        if request.edits != Edits():
            model = source.open()
            edited = describe_model(model, source, request.edits)
            values = values_in_effect(model)
    except WorkbenchError as error:
        return Reading(original, error=error, part_dimensions=of_parts)
    part = absolute(request.source).name if is_pipeline else ""
    reading = Reading(original, edited, part_dimensions=of_parts, step_values=values, part=part)
    return replace(reading, samples=_summarise(request, original)) if request.data.samples else reading


def part_requests(request: Request) -> dict[str, Request]:
    """By section: each model of a GenAI folder or an export as a job of its own."""
    from workbench.genai.config.parts import list_parts

    of_the_whole = (option for option in OPTIONS.values() if option.group == "package" and option.per_model)
    plain = request.without(of_the_whole).replace(edits=Edits())
    folder = absolute(request.source)
    with contextlib.suppress(WorkbenchError):  # the config tab explains a broken config
        if is_genai_folder(folder):
            paths = {part.section: part.path for part in list_parts(folder)}
        else:
            paths = {path.stem: path for path in find_sources(find_export(folder).folder)}
        return {
            section: plain.replace(source=shown(path), name=f"{request.name}-{section.replace('/', '-')}")
            for section, path in paths.items()
        }
    return {}


def _part_dimensions(request: Request) -> tuple[Dimension, ...]:
    chosen = {name for name, target in part_targets(request).items() if target.is_npu} - {DECODER}
    if not (chosen and makes_package(request)):
        return ()
    described = (read_model(part, None).original for name, part in part_requests(request).items() if name in chosen)
    return tuple({dimension.name: dimension for each in described if each for dimension in each.dimensions}.values())


def _encoder_dimensions(encoder: Description) -> tuple[Dimension, ...]:
    from workbench.plans.seq2seq.graphs import batch_dimensions

    batch = batch_dimensions(encoder.inputs)
    return tuple(dimension for dimension in encoder.dimensions if dimension.name not in batch)


def _summarise(request: Request, original: Description) -> SampleSummary:
    from workbench.plans.sources import source_of
    from workbench.samples.prompts import read_prompts
    from workbench.stages.prepare import prepare

    try:
        if makes_package(request):
            prompts, notes = read_prompts(absolute(request.data.samples or ""), request.data.reading())
            return SampleSummary(" ".join([f"{counted(len(prompts), 'prompt')}.", *notes]))
        source = source_of(request.source)
        samples = request.data.open(prepare(source, request.edits, (), fixed_shapes=False).model, source.folder)
        assert samples is not None
        length = samples.survey()
    except WorkbenchError as error:
        return SampleSummary(str(error), error, needs_scaling=isinstance(error, UnknownPreprocessing))
    axes = (info.shape[-1] for info in original.inputs if info.shape and len(info.shape) == 2)
    name = next((axis for axis in axes if isinstance(axis, str)), None)
    proposal = (name, length) if name and length else None
    return SampleSummary(" ".join([f"{samples.counted}.", *samples.notes()]), proposal=proposal)
