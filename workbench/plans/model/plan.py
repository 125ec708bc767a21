"""The plan for an ONNX model, in one shape or several, for one chip or several.

Each shape is first compiled and checked on its own, for one chip. Where that build is not the output, it is the twin:
the emulator loads neither a shared binary nor a file for several chips. The output is then compiled from its graph.
"""

import itertools
import math
import shutil
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from msgspec import structs

from workbench.base.events import JobStep, in_part
from workbench.graph.model.source import Source
from workbench.plans.built import Built, with_latency
from workbench.plans.model.one_shape import CompiledShape, ShapePlan, plan_shape
from workbench.plans.placed import PartPlacement, judge_placement
from workbench.plans.steps import latency_step
from workbench.records.report.latency import Estimate
from workbench.records.report.report import Variant, Verification
from workbench.records.request.request import Request
from workbench.samples.interface import ModelInterface
from workbench.stages.compile.compiling import compile_units
from workbench.stages.compile.fitted import write_fitted
from workbench.stages.compile.unit import Artifact, Group
from workbench.stages.compile.weights import PlaceInitializer
from workbench.stages.context import Context
from workbench.stages.handoff.contents import Contents, Shape
from workbench.stages.handoff.loading import EMULATOR_FOLDER, Loading
from workbench.stages.handoff.model import hand_off_model, smallest_first
from workbench.stages.handoff.opening import loading_for, loading_of
from workbench.stages.handoff.programs import usage_lines
from workbench.stages.handoff.variants import Variants
from workbench.stages.verify.model import require_load, weakest
from workbench.stages.verify.stored_samples import write_samples
from workbench.targets.backend import Build
from workbench.targets.choice import TargetChoice


@dataclass(frozen=True)
class _Compiled:
    shapes: Sequence[CompiledShape]
    artifacts: Sequence[Artifact]
    """The output's: each chip's, shape by shape."""
    has_twins: bool = False
    chip_folders: tuple[str, ...] = ()
    """Newest first."""

    @property
    def checked(self) -> list[Artifact]:
        return [shape.artifact for shape in self.shapes]


@dataclass(frozen=True)
class ModelPlan:
    request: Request
    choice: TargetChoice
    shapes: Sequence[ShapePlan]
    is_shared: bool
    settled: Mapping[str, object] = field(default_factory=dict)

    @property
    def dims(self) -> dict[str, int]:
        return self.shapes[0].prepared.dims

    @property
    def changes(self) -> list[str]:
        return _merged(shape.prepared.changes for shape in self.shapes)

    @property
    def steps(self) -> list[JobStep]:
        steps = [step for _, shape in self._largest_first for step in in_part(shape.unit.label, shape.steps)]
        if self._needs_twins:
            steps.append(JobStep("Combine"))
        return steps + latency_step(self.request)

    @property
    def _largest_first(self) -> list[tuple[int, ShapePlan]]:
        return sorted(enumerate(self.shapes), key=lambda pair: -_size(pair[1]))

    @property
    def _needs_twins(self) -> bool:
        return self.is_shared or bool(self.choice.target.members)

    def build(self, context: Context, folder: Path) -> Built:
        compiled = self._compile(context, folder)
        placements = (each.placement for each in compiled.artifacts)
        worst = max(placements, key=lambda each: (not each.partitions, len(each.unplanned), each.partitions))
        built = Built(
            artifacts=compiled.artifacts,
            changes=_merged(shape.prepared.changes for shape in compiled.shapes),
            placed=judge_placement(self.request, context.log, [PartPlacement(worst, self.choice)]),
            quantization=max(compiled.shapes, key=_size).quantization,
        )
        if built.objection:
            return built
        variants = [
            Variant(shape.prepared.dims, "", each.placement.partitions, each.placement.cpu_nodes, _name(each, folder))
            for shape, each in zip(compiled.shapes, compiled.artifacts, strict=False)
        ]
        file = compiled.artifacts[0].path.name
        loading = loading_for(self.choice, self.request.compiler.session_options, {})
        built = replace(
            built,
            entry=variants[0].entry,
            variants=variants,
            usage_template=usage_lines(loading, [f"{chip}/{file}" for chip in compiled.chip_folders] or [file]),
            verification=self._verify(context, compiled),
            estimate=_estimate_from_search(compiled),
            hand_off=partial(self._hand_off, compiled),
        )
        runs = {shape.unit.label: [each] for shape, each in zip(self.shapes, compiled.checked, strict=True)}
        built = with_latency(context, self.request, built, runs)
        digests = {} if self.choice.in_package else write_fitted(context, compiled.artifacts, folder)
        if built.is_sound and self.request.shipping.handoff:
            self._hand_off(compiled, context, folder, self._write_manifest(compiled, folder, digests))
        return built

    def _compile(self, context: Context, folder: Path) -> _Compiled:
        choice, needs_twins = self.choice, self._needs_twins
        shapes = self._compile_shapes(context, context.new_folder() if needs_twins else folder)
        twins = [shape.artifact for shape in shapes]
        if not needs_twins or not all(each.placement.partitions for each in twins):
            return _Compiled(shapes, twins)
        context.step("Combine", "compile")
        if not choice.target.members or (not self.is_shared and choice.backend.joins_chips(twins[0].versions)):
            return _Compiled(shapes, self._from_twins(context, twins, choice, folder), has_twins=True)
        why = "shared weights cannot serve two chips" if self.is_shared else "this compiler cannot put both in one file"
        context.note(f"Each chip has a folder of its own, since {why}. The sample programs pick one.")
        chips = choice.for_chips()
        artifacts = [each for chip in chips for each in self._from_twins(context, twins, chip, folder / chip.target.id)]
        return _Compiled(shapes, artifacts, True, tuple(chip.target.id for chip in reversed(chips)))

    def _compile_shapes(self, context: Context, folder: Path) -> list[CompiledShape]:
        """In the order given. The largest shape chooses the precision for all, or they could not share weights."""
        quantize, compiled = self.request.quantization.quantize, {}
        for index, shape in self._largest_first:
            own = replace(shape, request=shape.request.replace(quantize=quantize))
            with context.part(shape.unit.label):
                compiled[index] = own.build(context, folder)
            chosen = compiled[index].quantization
            quantize = chosen.scheme if chosen and chosen.scheme != "float" else None
        return [compiled[index] for index in sorted(compiled)]

    def _from_twins(
        self, context: Context, twins: Sequence[Artifact], choice: TargetChoice, folder: Path
    ) -> list[Artifact]:
        folder.mkdir(exist_ok=True)
        group = Group("shapes", shares_weights=True) if self.is_shared else None
        made = compile_units(context, [replace(each.unit, choice=choice, group=group) for each in twins], folder)
        return [replace(each, repairs=twin.repairs) for each, twin in zip(made, twins, strict=True)]

    def _verify(self, context: Context, compiled: _Compiled) -> Verification | None:
        checks = [each.verification for each in compiled.checked if each.verification]
        if not checks:
            return None
        found = weakest(checks)
        if compiled.has_twins and found.ran_on == "device":
            for artifact in compiled.artifacts:
                require_load(context, artifact, found)
        return structs.replace(found, twin=compiled.has_twins, one_chip=bool(self.choice.target.members))

    def _write_manifest(self, compiled: _Compiled, folder: Path, digests: Mapping[str, str]) -> Loading:
        is_joined = bool(self.choice.target.members and not compiled.chip_folders)
        build, variants = Build(self.is_shared, is_joined), Variants(folder)
        for artifact in compiled.artifacts:
            variants.add_build(artifact, artifact.path, build)
        if is_joined and compiled.checked[0].runner:
            shutil.move(compiled.checked[0].path.parent, folder / EMULATOR_FOLDER)
            for twin in compiled.checked:
                variants.add_build(twin, folder / EMULATOR_FOLDER / twin.path.name, for_emulator=True)
        variants.add_fallbacks(compiled.artifacts, digests)
        variants.write()
        return loading_of(compiled.artifacts, build)

    def _hand_off(self, compiled: _Compiled, context: Context, folder: Path, loading: Loading) -> None:
        context.step("Publish", "publish")
        interfaces = [ModelInterface.of(each.prepared.model, each.prepared.source.folder) for each in self.shapes]
        shapes = [
            Shape(each.artifact.unit.component, each.prepared.dims, interface.inputs, interface.outputs)
            for each, interface in zip(compiled.shapes, interfaces, strict=True)
        ]
        samples = [each for shape in compiled.shapes for each in shape.samples_to_store()]
        chips = dict.fromkeys(each.chip or each.unit.choice.target.label for each in compiled.artifacts)
        contents = Contents(
            name=self.request.name or "model",
            chips=" and ".join(chips),
            loading=loading,
            shapes=smallest_first(shapes),
            check=context.compute(lambda: write_samples(folder, samples)),
        )
        hand_off_model(context, contents, interfaces[0].with_options(self.request.data.reading()), folder)


def plan_model(
    context: Context, request: Request, source: Source, choice: TargetChoice, place: PlaceInitializer | None
) -> ModelPlan:
    shapes = _plan_shapes(context, request, source, choice.for_chips()[0], place)
    wants_sharing = request.package.share_weights and len(shapes) > 1
    is_shared = wants_sharing and choice.backend.shares_weights(embedded=request.compiler.embed)
    if wants_sharing and not is_shared and not choice.in_package:
        why = (
            "embedded binaries cannot share"
            if choice.backend.shares_weights(embedded=False)
            else "this target shares none"
        )
        context.note(f"Each shape has weights of its own, since {why}.")
    unused = request.edits.dims.keys() - shapes[0].prepared.dims.keys()
    if unused and not request.edits.in_effect().steps:  # a step may have read a dimension that it then removed
        context.note(f"--dim {', '.join(sorted(unused))} had no effect, since this model has no such dimension.")
    return ModelPlan(request, choice, shapes, is_shared)


def _plan_shapes(
    context: Context, request: Request, source: Source, choice: TargetChoice, place: PlaceInitializer | None
) -> list[ShapePlan]:
    varying, plans = request.edits.more_sizes, []
    for edits in request.edits.each_shape():
        suffix = "".join(f"_{edits.dims[name]}" for name in varying)
        plan = plan_shape(context, request.replace(edits=edits), source, choice, place, suffix)
        if not varying.keys() <= plan.prepared.dims.keys():  # one of several models, which lacks that dimension
            own = request.replace(edits=request.edits.only_dims(plan.prepared.dims))
            return _plan_shapes(context, own, source, choice, place)
        label = ", ".join(f"{name}={edits.dims[name]}" for name in varying)
        plans.append(replace(plan, unit=replace(plan.unit, label=label)))
    return plans


def _size(shape: ShapePlan | CompiledShape) -> int:
    return math.prod(shape.prepared.dims.values())


def _name(artifact: Artifact, folder: Path) -> str:
    return artifact.path.relative_to(folder).as_posix()


def _merged(changes: Iterable[Sequence[str]]) -> list[str]:
    """Those of several shapes, in step, and each once."""
    return list(dict.fromkeys(each for row in itertools.zip_longest(*changes) for each in row if each))


def _estimate_from_search(compiled: _Compiled) -> Estimate | None:
    """The quantization search has timed the chosen candidate already, unless a repair has changed it since."""
    shape, *others = compiled.shapes
    if others or shape.artifact.repairs or not shape.quantization:
        return None
    return next((each.estimate for each in shape.quantization.candidates if each.chosen), None)
